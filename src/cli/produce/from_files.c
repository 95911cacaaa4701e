#include <inttypes.h>

#include "cli/produce/produce.h"
#include "cli/salt_column.h"
#include "console/console.h"
#include "kafka/pace.h"
#include "source/json_record.h"
#include "source/source_report.h"

/* Events are keyed this many at a time, just before they go, so that a cutover shows at once. */
enum { SLICE = 1024, LONGEST_SLEEP_US = 100000 };

typedef struct {
    producer *sender;
    replay_options options;
    pace pace;
    int64_t first_event_us, first_sent_us; /* what --speed counts from */
    kafka_time_limits limits;
    hxs_buffer payload;
} replay;

/* Retention goes by timestamp, so a record from last year would be deleted within minutes. */
static bool topic_keeps(const replay *self, int64_t time_us, int64_t now_us) {
    int64_t age_ms = (now_us - time_us) / 1000;
    return time_us >= 1000 && age_ms <= self->limits.behind_ms && -age_ms <= self->limits.ahead_ms;
}

static char *put(char *at, const char *text) {
    return mempcpy(at, text, strlen(text));
}

/* False if the text is not UTF-8. */
static bool add_member(hxs_buffer *out, const char *name, hxs_span text) {
    size_t name_size = strlen(name);
    char *at = text.size ? hxs_buffer_room(out, JSON_STRING_SIZE(name_size + text.size) + 8) : NULL;
    if (!at)
        return true;
    at = json_put_string(put(at, ","), (hxs_span){name, name_size});
    if (!at || !(at = json_put_string(put(at, ":"), text)))
        return false;
    out->size = (size_t)(at - out->data);
    return true;
}

static bool write_payload(hxs_buffer *out, const hxs_events *events, size_t row, int64_t time_us,
                          bool needs_exact_time) {
    out->size = 0;
    char *at = hxs_buffer_room(out, 8 * JSON_NUMBER_SIZE);
    if (!at)
        return true;
    at = json_put_number(put(at, "{\"lat\":"), events->lat_deg[row]);
    at = json_put_number(put(at, ",\"lon\":"), events->lon_deg[row]);
    at = json_put_integer(put(at, ",\"timestamp\":"), time_us / 1000);
    if (needs_exact_time)
        at = json_put_integer(put(at, ",\"" TIME_FIELD "\":"), time_us);
    out->size = (size_t)(at - out->data);
    bool is_text = add_member(out, "event_id", hxs_text_at(events->id, row)) &&
                   add_member(out, "asset", hxs_text_at(events->asset, row)) &&
                   add_member(out, "tile", hxs_text_at(events->tile, row)) &&
                   add_member(out, "tile_version", hxs_text_at(events->tile_version, row));
    for (size_t i = 0; is_text && i < events->field_count; i++)
        is_text =
            add_member(out, events->fields[i].name, hxs_text_at(events->fields[i].values, row));
    hxs_buffer_add(out, "}", 1);
    return is_text;
}

static hxs_status send_event(replay *self, const hxs_events *events, size_t row, hxs_key key,
                             int64_t now_us, hxs_error *err) {
    int64_t time_us =
        events->time_us && !self->options.restamp ? events->time_us[row] : HXS_NO_TIME;
    if (time_us == HXS_NO_TIME)
        time_us = now_us - now_us % 1000;
    bool is_kept = topic_keeps(self, time_us, now_us);
    if (!write_payload(&self->payload, events, row, time_us, !is_kept || time_us % 1000))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "event %" PRId64 " has text that is not UTF-8, which JSON cannot carry. "
                        "Convert the file, as with iconv -t UTF-8, and run this again",
                        producer_total(self->sender) + 1);
    HXS_TRY(hxs_buffer_status(&self->payload, err));
    kafka_record record = {.value = hxs_buffer_span(&self->payload),
                           .time_us = is_kept ? time_us : now_us,
                           .headers = rd_kafka_headers_new(2)};
    return producer_send(self->sender, record, key, hxs_text_at(events->id, row), err);
}

/* How many of the next events --speed lets go, after a short wait if it is none. */
static size_t count_due(replay *self, const int64_t *times_us, size_t most) {
    int64_t now_us = hxs_steady_clock_us();
    for (size_t i = 0; i < most; i++) {
        if (times_us[i] == HXS_NO_TIME)
            continue;
        if (!self->first_sent_us) {
            self->first_event_us = times_us[i];
            self->first_sent_us = now_us;
        }
        double wait_us = (double)(times_us[i] - self->first_event_us) / self->options.speed -
                         (double)(now_us - self->first_sent_us);
        if (wait_us > 0 && i == 0)
            hxs_sleep_us((int64_t)HXS_MIN(wait_us + 1000, LONGEST_SLEEP_US));
        if (wait_us > 0)
            return i;
    }
    return most;
}

static hxs_status send_batch(replay *self, const hxs_events *events, source *from, hxs_error *err) {
    if (self->options.speed && !events->time_us)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "--speed needs a time column. Name it with --time, or use --max-rate");
    for (size_t first = 0, count; first < events->count && !cli_interrupted(); first += count) {
        count = pace_allows(&self->pace, HXS_MIN(events->count - first, SLICE));
        if (self->options.speed)
            count = count_due(self, events->time_us + first, count);
        pace_spend(&self->pace, count);
        hxs_events slice = {count, events->lat_deg + first, events->lon_deg + first};
        if (events->asset.offsets)
            slice.asset = (hxs_texts){events->asset.offsets + first, events->asset.bytes};
        hxs_field_column fields[HXS_MAX_FIELDS];
        for (slice.fields = fields; slice.field_count < events->field_count; slice.field_count++) {
            fields[slice.field_count] = events->fields[slice.field_count];
            fields[slice.field_count].values.offsets += first;
        }
        hxs_key keys[SLICE];
        HXS_TRY(cli_layout_keys(keys, live_layout_now(self->sender->layout), &slice, err));
        int64_t now_us = hxs_wall_clock_us();
        for (size_t i = 0; i < count; i++)
            if (keys[i].cell)
                HXS_TRY(send_event(self, events, first + i, keys[i], now_us, err));
        HXS_TRY(kafka_writer_check(self->sender->writer, err));
        cli_progress(source_progress(from), "%" PRId64 " produced", producer_total(self->sender));
    }
    return HXS_OK;
}

static hxs_status send_all(replay *self, source *from, hxs_error *err) {
    while (!cli_interrupted()) {
        source_batch batch;
        HXS_TRY(source_next(from, &batch, err));
        if (!batch.events.count)
            break;
        hxs_status status = send_batch(self, &batch.events, from, err);
        source_release(from, &batch);
        HXS_TRY(status);
    }
    return HXS_OK;
}

hxs_status produce_files(producer *self, const source_options *options, replay_options pacing,
                         hxs_error *err) {
    HXS_AUTO(source_close) source *from = NULL;
    HXS_TRY(file_source_open(&from, options, err));
    replay state = {self, pacing, {options->kafka.max_rate}};
    state.limits = kafka_topic_time_limits(self->topic);
    hxs_status status = send_all(&state, from, err);
    hxs_buffer_free(&state.payload);
    if (status != HXS_ERR_CANCELLED)
        HXS_TRY(status);
    self->rejected = source_info_of(from)->rejected;
    source_report(source_info_of(from));
    return HXS_OK;
}
