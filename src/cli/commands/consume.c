#include <inttypes.h>
#include <stdio.h>

#include "cli/consume/consume.h"
#include "cli/intake_flags.h"

typedef struct {
    source_options source;
    cli_store store;
    intake_options handling;
    const char *listen;
    bool json;
} arguments;

static hxs_status print_totals(hxs_consumer_totals totals, bool as_json, hxs_error *err) {
    if (as_json)
        return cli_print_json(
            json_pack("{s:I, s:I, s:I, s:f, s:f}", "admitted", (json_int_t)totals.admitted,
                      "duplicates", (json_int_t)totals.duplicates, "rejected",
                      (json_int_t)totals.rejected, "waited_s", (double)totals.waited_us / 1e6,
                      "longest_wait_s", (double)totals.longest_wait_us / 1e6),
            err);
    cli_progress_clear();
    printf("%" PRId64 " admitted, %" PRId64 " duplicates, %" PRId64 " rejected\n", totals.admitted,
           totals.duplicates, totals.rejected);
    return HXS_OK;
}

static hxs_status open_store(hxs_store **out, hxs_schema *schema, const cli_store *flags,
                             hxs_error *err) {
    if (!*out)
        HXS_TRY(cli_store_open(out, flags, false, err));
    return hxs_store_schema(schema, *out, err);
}

/* A service may start before its store. The warning repeats, since the address may be wrong. */
static hxs_status await_store(hxs_store **out, hxs_schema *schema, const cli_store *flags,
                              metrics_server *metrics, hxs_error *err) {
    enum { PAUSE_US = 100000, WARNING_INTERVAL_US = 10000000 };
    for (int64_t quiet_until_us = 0;; hxs_sleep_us(PAUSE_US)) {
        hxs_status status = open_store(out, schema, flags, err);
        if (status == HXS_OK && quiet_until_us)
            cli_note("The store has answered.");
        if (status != HXS_ERR_UNAVAILABLE || cli_interrupted())
            return status;
        if (hxs_steady_clock_us() < quiet_until_us)
            continue;
        quiet_until_us = hxs_steady_clock_us() + WARNING_INTERVAL_US;
        cli_warning("%s. Waiting for the store, which has not answered yet", err->message);
        metrics_publish_consumer(metrics, &(hxs_consumer_totals){0}, false);
    }
}

static hxs_status consume(const arguments *given, hxs_error *err) {
    const kafka_options *kafka = &given->source.kafka;
    const dead_letter_options *letters = &given->handling.dead_letters;
    bool reads_topic = kafka->topic && !given->source.files.count;
    if (!reads_topic && (letters->topic || letters->file))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "dead letters are for topics; a file's rejected rows are reported by line");
    if (!reads_topic && kafka->max_rate > 0)
        return HXS_FAIL(
            err, HXS_ERR_INPUT,
            "--max-rate is for topics; to pace a file, replay it with `hexshift produce`");
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_AUTO(metrics_close) metrics_server *metrics = NULL;
    hxs_schema schema;
    HXS_TRY(metrics_listen(&metrics, given->listen, err));
    cli_catch_interrupts();
    HXS_TRY(reads_topic && !cli_source_has_end(&given->source)
                ? await_store(&store, &schema, &given->store, metrics, err)
                : open_store(&store, &schema, &given->store, err));

    source_options options = given->source;
    options.wanted = SOURCE_TIME | SOURCE_ASSET | SOURCE_ID | SOURCE_TILES | SOURCE_OFFSETS;
    options.schema = &schema;
    applier_options applying = {store, &schema, metrics};
    applier_counts counts;
    HXS_TRY(reads_topic ? consume_topic(&counts, &options, &given->handling, applying, err)
                        : consume_files(&counts, &options, applying, err));
    HXS_TRY(print_totals(counts.totals, given->json, err));
    return cli_check_ended(&options, "The same command resumes", err);
}

static int run(void *parsed, text_list files) {
    arguments *given = parsed;
    given->source.files = files;
    hxs_error err;
    return cli_exit_code(consume(given, &err), &err);
}

static const cli_option options[] = {
    {"listen", "ADDR", OPTION_TEXT, offsetof(arguments, listen),
     "serve Prometheus metrics on this port or HOST:PORT"},
    {0},
};

const cli_command consume_command = {
    .name = "consume",
    .summary = "Count events into the store, once each",
    .usage = "FILE... | - | -b BROKERS -t TOPIC [-G GROUP]",
    .about =
        "The store remembers how far each file and partition has been read, so this is safe to\n"
        "stop, kill and repeat, and to run during a migration. With -G, several consumers share\n"
        "a topic. A topic is followed until Ctrl-C, --until-end or --until.",
    .example =
        "hexshift consume positions.csv --store state\n"
        "hexshift consume -b localhost:9092 -t positions -G cells --store valkey://localhost",
    .groups = (const cli_group[]){{cli_store_options, offsetof(arguments, store)},
                                  CLI_SOURCE_GROUPS(offsetof(arguments, source)),
                                  {cli_intake_options, offsetof(arguments, handling)},
                                  {options, 0},
                                  {cli_json_options, offsetof(arguments, json)},
                                  {0}},
    .defaults = &(const arguments){SOURCE_OPTIONS_INIT},
    .size = sizeof(arguments),
    .run = run,
};
