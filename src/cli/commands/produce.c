#include <inttypes.h>
#include <stdio.h>

#include "cli/intake_flags.h"
#include "cli/produce/produce.h"
#include "cli/salt_column.h"

#define NO_RESOLUTION (-1)

typedef struct {
    source_options source;
    cli_store store;
    int resolution;
    const char *from;
    replay_options replay;
    intake_options handling;
    bool json;
} arguments;

static void producer_close(producer *self) {
    kafka_writer_close(&self->writer);
    kafka_topic_close(&self->topic);
    live_layout_stop(&self->layout);
}

static hxs_status check_arguments(const arguments *given, hxs_error *err) {
    if (!given->from == !given->source.files.count)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "name either the files to send, or a topic with --from");
    if (given->resolution != NO_RESOLUTION && given->store.location)
        return HXS_FAIL(err, HXS_ERR_INPUT, "give either --store or --resolution, not both");
    if (given->from && (given->replay.speed || given->replay.restamp))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "--speed and --restamp are for files; slow a relay with --max-rate");
    const dead_letter_options *letters = &given->handling.dead_letters;
    if (!given->from && (letters->topic || letters->file))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "dead letters are for --from; a file's rejected rows are reported by line");
    return HXS_OK;
}

static hxs_status print_totals(const producer *self, bool as_json, hxs_error *err) {
    if (!as_json) {
        cli_progress_clear();
        printf("%" PRId64 " produced, %" PRId64 " rejected\n", producer_total(self),
               self->rejected);
        return HXS_OK;
    }
    json_t *by_resolution = json_object();
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        char name[16];
        snprintf(name, sizeof name, "%d", resolution);
        if (self->produced[resolution])
            json_object_set_new(by_resolution, name, json_integer(self->produced[resolution]));
    }
    return cli_print_json(json_pack("{s:I, s:I, s:o}", "produced", (json_int_t)producer_total(self),
                                    "rejected", (json_int_t)self->rejected, "by_resolution",
                                    by_resolution),
                          err);
}

static hxs_status produce(const arguments *given, hxs_error *err) {
    HXS_TRY(check_arguments(given, err));
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    hxs_schema schema = HXS_SCHEMA_INIT;
    if (given->resolution == NO_RESOLUTION) {
        HXS_TRY(cli_store_open(&store, &given->store, false, err));
        if (!given->from)
            HXS_TRY(hxs_store_schema(&schema, store, err));
    }
    HXS_AUTO(producer_close) producer self = {0};
    hxs_store *polled = store;
    store = NULL;
    HXS_TRY(live_layout_start(&self.layout, polled, given->resolution, err));
    HXS_TRY(kafka_topic_open(&self.topic, &given->source.kafka, err));
    HXS_TRY(kafka_writer_open(&self.writer, self.topic, &given->source.kafka,
                              live_layout_now(self.layout)->partitioner, err));
    source_options options = given->source;
    options.wanted = SOURCE_ASSET | SOURCE_ID;
    options.schema = &schema;
    HXS_TRY(cli_want_salt_column(&schema, live_layout_now(self.layout), err));
    cli_catch_interrupts();
    hxs_status status;
    if (given->from) {
        options.kafka.topic = given->from;
        status = produce_relay(&self, &options, &given->handling, err);
    } else {
        options.wanted |= SOURCE_TIME | SOURCE_TILES;
        status = produce_files(&self, &options, given->replay, err);
    }
    HXS_TRY(status);
    HXS_TRY(kafka_writer_flush(self.writer, err));
    HXS_TRY(print_totals(&self, given->json, err));
    return cli_check_ended(&options,
                           "Run this again: ids keep consumers from counting any event twice", err);
}

static int run(void *parsed, text_list files) {
    arguments *given = parsed;
    given->source.files = files;
    hxs_error err;
    return cli_exit_code(produce(given, &err), &err);
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"resolution", "R", OPTION_RESOLUTION, AT(resolution), "key at this resolution, with no store"},
    {"speed", "N", OPTION_NUMBER, AT(replay.speed),
     "replay N times as fast as the events happened"},
    {"restamp", NULL, OPTION_FLAG, AT(replay.restamp), "give each event the time it is sent"},
    {"from", "TOPIC", OPTION_TEXT, AT(from), "relay this topic's records under new keys"},
    {0},
};

const cli_command produce_command = {
    .name = "produce",
    .summary = "Send events to a topic, keyed by the store's current layout",
    .usage = "(FILE... | - | --from TOPIC) -b BROKERS -t TOPIC",
    .about =
        "It follows a migration within a second, and keeps its last layout while the store is\n"
        "down. Each event has a stable id, so sending a file again within the retry window\n"
        "counts nothing twice.",
    .example = "hexshift produce positions.csv -b localhost:9092 -t positions --store state\n"
               "hexshift produce --from raw -b localhost:9092 -t positions --store state",
    .groups = (const cli_group[]){{cli_store_options, AT(store)},
                                  {options, 0},
                                  CLI_SOURCE_GROUPS(AT(source)),
                                  {cli_intake_options, AT(handling)},
                                  {cli_json_options, AT(json)},
                                  {0}},
    .defaults = &(const arguments){SOURCE_OPTIONS_INIT, .resolution = NO_RESOLUTION},
    .size = sizeof(arguments),
    .run = run,
};
