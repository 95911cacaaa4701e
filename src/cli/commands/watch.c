#include "cli/cli.h"
#include "cli/watch/report.h"
#include "kafka/decode.h"

#define NO_RESOLUTION (-1)
#define ASSUMED_RESOLUTION 7

typedef struct {
    source_options source;
    const char *listen;
    hxs_limits limits;
    int64_t window_us, active_us;
    int resolution;
    bool json;
} arguments;

typedef struct {
    const arguments *given;
    kafka_topic *topic;
    kafka_reader *reader;
    kafka_batch records, unkeyed;
    row_rules rules;
    payload_reader *payloads;
    key_survey keys;
    bool has_explained;
    traffic_window window;
    metrics_server *metrics;
} watcher;

static void watcher_free(watcher **freed) {
    watcher *self = *freed;
    if (!self)
        return;
    metrics_close(&self->metrics);
    kafka_batch_clear(&self->records);
    kafka_reader_close(&self->reader);
    kafka_topic_close(&self->topic);
    payload_reader_free(&self->payloads);
    traffic_window_free(&self->window);
    free(self);
}

static hxs_status start_at_end(kafka_partition *partitions, int32_t count, void *context,
                               hxs_error *err) {
    (void)context, (void)err;
    for (int32_t i = 0; i < count; i++)
        if (partitions[i].starting)
            partitions[i].next = partitions[i].high;
    return HXS_OK;
}

/* Only the records whose key is no cell have their payloads read. */
static hxs_status count_unkeyed(watcher *self, hxs_error *err) {
    int resolution = self->given->resolution;
    if (resolution == NO_RESOLUTION && (resolution = key_tally_resolution(&self->keys.tally)) < 0)
        resolution = ASSUMED_RESOLUTION;
    if (!self->has_explained)
        cli_note("Some keys are not H3 cells, so those records count by their payload's position, "
                 "at resolution %d%s.",
                 resolution, self->given->resolution < 0 ? " (assumed; see --resolution)" : "");
    self->has_explained = true;
    hxs_events events;
    hxs_cell cells[KAFKA_BATCH_SIZE];
    const payload_findings *findings;
    HXS_TRY(kafka_decode(&events, &findings, NULL, self->payloads, &self->unkeyed, err));
    HXS_TRY(
        hxs_points_to_cells(cells, events.lat_deg, events.lon_deg, events.count, resolution, err));
    for (size_t i = 0; i < events.count; i++)
        HXS_TRY(traffic_window_add(&self->window, (hxs_key){cells[i], HXS_NO_BUCKET},
                                   self->unkeyed.records[i]->partition, err));
    return HXS_OK;
}

static hxs_status count_records(watcher *self, hxs_error *err) {
    self->unkeyed.count = 0;
    for (size_t i = 0; i < self->records.count; i++) {
        rd_kafka_message_t *record = self->records.records[i];
        hxs_key key = key_survey_add(&self->keys, record, self->topic->partition_count);
        if (key.cell)
            HXS_TRY(traffic_window_add(&self->window, key, record->partition, err));
        else
            self->unkeyed.records[self->unkeyed.count++] = record;
    }
    return self->unkeyed.count ? count_unkeyed(self, err) : HXS_OK;
}

static hxs_status report(watcher *self, bool prints, hxs_error *err) {
    const char *group = self->given->source.kafka.group;
    HXS_AUTO(traffic_summary_free) traffic_summary traffic = {0};
    HXS_AUTO_FREE int64_t *lags = NULL;
    HXS_TRY(traffic_window_summarise(&traffic, &self->window, self->topic->partition_count,
                                     hxs_steady_clock_us(), err));
    /* While the brokers are out of reach, no lag is shown rather than an old one. */
    hxs_status status = group ? kafka_group_lags(&lags, self->topic, err) : HXS_OK;
    if (status != HXS_ERR_UNAVAILABLE)
        HXS_TRY(status);
    watch_report seen = {&traffic, &self->keys.tally, lags, self->given->limits,
                         kafka_reader_is_in_touch(self->reader)};
    watch_publish(self->metrics, &seen);
    return prints ? watch_print(&seen, self->given->json, err) : HXS_OK;
}

static hxs_status follow(watcher *self, hxs_error *err) {
    traffic_window *window = &self->window;
    *window = (traffic_window){self->given->active_us, .step_begun_us = {hxs_steady_clock_us()}};
    HXS_TRY(report(self, false, err));
    while (!cli_interrupted()) {
        HXS_TRY(kafka_read(&self->records, self->reader, err));
        HXS_TRY(count_records(self, err));
        int64_t now_us = hxs_steady_clock_us();
        if (now_us - window->step_begun_us[window->step] >= self->given->window_us / WINDOW_STEPS) {
            HXS_TRY(report(self, true, err));
            HXS_TRY(traffic_window_slide(window, now_us, err));
        }
    }
    return HXS_OK;
}

static hxs_status watch(const arguments *given, hxs_error *err) {
    const kafka_options *kafka = &given->source.kafka;
    if (given->window_us < HXS_US_PER_S)
        return HXS_FAIL(err, HXS_ERR_INPUT, "--window must be at least 1s");
    if (given->limits.utilisation > 1)
        return HXS_FAIL(err, HXS_ERR_INPUT, "--utilisation is a share, such as 0.75");
    if (kafka->until_end || kafka->max_rate)
        return HXS_FAIL(
            err, HXS_ERR_INPUT,
            "watch measures live traffic, all of it. For --until-end or --max-rate, use "
            "`hexshift profile`");
    HXS_AUTO(watcher_free) watcher *self = NULL;
    HXS_TRY(HXS_NEW(self, 1, err));
    self->given = given;
    HXS_TRY(row_rules_init(&self->rules, &given->source, err));
    HXS_TRY(kafka_topic_open(&self->topic, kafka, err));
    HXS_TRY(payload_reader_new(&self->payloads, &self->rules, self->topic->identity, err));
    kafka_reading reading = KAFKA_READING_INIT;
    reading.accept_gap = true;
    reading.place = start_at_end;
    HXS_TRY(kafka_reader_open(&self->reader, self->topic, kafka, &reading, err));
    cli_catch_interrupts();
    HXS_TRY(metrics_listen(&self->metrics, given->listen, err));
    return follow(self, err);
}

static int run(void *parsed, text_list operands) {
    (void)operands;
    hxs_error err;
    return cli_exit_code(watch(parsed, &err), &err);
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"listen", "ADDR", OPTION_TEXT, AT(listen), "a port or HOST:PORT (default: 127.0.0.1:9464)"},
    {"capacity", "N", OPTION_NUMBER, AT(limits.capacity_per_s),
     "events a second that one consumer handles (assumed: 1200)"},
    {"utilisation", "SHARE", OPTION_NUMBER, AT(limits.utilisation),
     "of that, the most for one cell (assumed: 0.75)"},
    {"max-cells", "N", OPTION_COUNT, AT(limits.max_cells),
     "the most active cells (assumed: 100000)"},
    {"window", "D", OPTION_DURATION, AT(window_us), "the span of each rate (default: 60s)"},
    {"active-for", "D", OPTION_DURATION, AT(active_us),
     "how long after an event its cell is active (default: 24h)"},
    {"resolution", "R", OPTION_RESOLUTION, AT(resolution), "for records whose key is not a cell"},
    {"lat", "C", OPTION_TEXT, AT(source.lat), "their latitude: a field's name or dotted path"},
    {"lon", "C", OPTION_TEXT, AT(source.lon), "their longitude"},
    {0},
};

const cli_command watch_command = {
    .name = "watch",
    .summary = "Follow a topic, and serve its hot cells and skew as Prometheus metrics",
    .about =
        "It reads only the keys where they are cells, so any payload format works. It joins no\n"
        "group: -G names the one whose lag to report. It prints a line twelve times a window.",
    .example = "hexshift watch -b localhost:9092 -t positions -G cells --capacity 2000",
    .groups =
        (const cli_group[]){
            {cli_kafka_options, AT(source.kafka)}, {options, 0}, {cli_json_options, AT(json)}, {0}},
    .defaults = &(const arguments){SOURCE_OPTIONS_INIT,
                                   "127.0.0.1:9464",
                                   {HXS_DEFAULT_CAPACITY_PER_S, HXS_DEFAULT_UTILISATION,
                                    HXS_DEFAULT_MAX_CELLS},
                                   60 * HXS_US_PER_S,
                                   86400 * HXS_US_PER_S,
                                   NO_RESOLUTION},
    .size = sizeof(arguments),
    .run = run,
};
