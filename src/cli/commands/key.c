#include <hexshift/layout.h>

#include "cli/cli.h"
#include "cli/salt_column.h"
#include "kafka/topic_source.h"
#include "profile/jobs.h"
#include "source/source_report.h"

#define NO_RESOLUTION (-1)

/* A store's layout is read again this often, so that a pipe follows a migration. */
#define LAYOUT_REFRESH_US HXS_US_PER_S

typedef struct {
    source_options source;
    cli_store store;
    int resolution;
} arguments;

/* The source gives out one batch at a time, so its holder has all of this to itself. */
typedef struct {
    source *from;
    hxs_store *store;
    hxs_layout layout;
    int64_t refresh_due_us;
    bool has_failed;
} keying;

static void keying_free(keying *self) {
    source_close(&self->from);
    hxs_layout_free(&self->layout);
    cli_store_close(&self->store);
}

static hxs_status refresh_layout(keying *self, hxs_error *err) {
    if (!self->store || hxs_steady_clock_us() < self->refresh_due_us)
        return HXS_OK;
    hxs_layout fresh;
    HXS_TRY(hxs_store_layout(&fresh, self->store, err));
    hxs_layout_free(&self->layout);
    self->layout = fresh;
    self->refresh_due_us = hxs_steady_clock_us() + LAYOUT_REFRESH_US;
    return HXS_OK;
}

static hxs_status print_keys(keying *self, const hxs_events *events, hxs_error *err) {
    HXS_AUTO_FREE hxs_key *keys = malloc(events->count * sizeof *keys);
    HXS_AUTO_FREE char *text = malloc(events->count * HXS_KEY_SIZE);
    if (!keys || !text)
        return HXS_FAIL_MEMORY(err);
    HXS_TRY(refresh_layout(self, err));
    HXS_TRY(cli_layout_keys(keys, &self->layout, events, err));
    size_t size = 0;
    for (size_t i = 0; i < events->count; i++) {
        size += hxs_key_format(text + size, keys[i]);
        text[size++] = '\n';
    }
    return cli_write((hxs_span){text, size}, err);
}

static hxs_status key_batches(void *context, size_t thread, hxs_error *err) {
    (void)thread;
    keying *self = context;
    for (source_batch batch;;) {
        HXS_TRY(source_next(self->from, &batch, err));
        if (batch.events.count == 0)
            return HXS_OK;
        hxs_status status = self->has_failed ? HXS_OK : print_keys(self, &batch.events, err);
        bool stops = self->has_failed |= status != HXS_OK;
        source_release(self->from, &batch);
        if (stops)
            return status;
    }
}

static hxs_status key_source(const arguments *args, hxs_error *err) {
    hxs_schema fields = HXS_SCHEMA_INIT;
    source_options options = args->source;
    options.schema = &fields;
    options.wanted = SOURCE_IN_TURN;
    HXS_AUTO(keying_free) keying self = {.layout = HXS_LAYOUT_INIT(args->resolution)};
    if (args->resolution == NO_RESOLUTION) {
        HXS_TRY(cli_store_open(&self.store, &args->store, false, err));
        options.wanted |= SOURCE_ASSET;
    }
    HXS_TRY(refresh_layout(&self, err));
    HXS_TRY(cli_want_salt_column(&fields, &self.layout, err));
    HXS_TRY(source_open(&self.from, &options, err));
    /* A thread that waits for a pipe or a topic could not be told of another's failure. */
    bool may_wait = !options.files.count || source_progress(self.from) < 0;
    int threads = may_wait ? 1 : hxs_threads_or_cores((int)options.threads);
    HXS_TRY(hxs_run_jobs(key_batches, &self, (size_t)threads, threads, err));
    source_report(source_info_of(self.from));
    return HXS_OK;
}

static int run(void *parsed, text_list operands) {
    arguments *args = parsed;
    bool has_resolution = args->resolution != NO_RESOLUTION;
    if (has_resolution ? args->store.location != NULL
                       : !args->store.location && !getenv("HEXSHIFT_STORE"))
        return cli_usage_error("give either --resolution R or --store STORE");
    args->source.files = operands;
    hxs_error err;
    return cli_exit_code(key_source(args, &err), &err);
}

static const cli_option options[] = {
    {"resolution", "R", OPTION_RESOLUTION, offsetof(arguments, resolution),
     "key every row at this resolution", 'r'},
    {0},
};

const cli_command key_command = {
    .name = "key",
    .summary = "Print the record key of each row",
    .usage = "SOURCE (--resolution R | --store STORE)",
    .about = "Prints a line for each row, in order. A rejected row gives an empty line.\n"
             "With a store, keys follow its layout: the regions that have moved, and salted cells.",
    .example = "hexshift key positions.csv --resolution 8\n"
               "tail -n +1 -f positions.jsonl | hexshift key - --store state",
    .groups = (const cli_group[]){{options, 0},
                                  {cli_store_options, offsetof(arguments, store)},
                                  CLI_SOURCE_GROUPS(offsetof(arguments, source)),
                                  {0}},
    .defaults = &(const arguments){.source = SOURCE_OPTIONS_INIT, .resolution = NO_RESOLUTION},
    .size = sizeof(arguments),
    .run = run,
};
