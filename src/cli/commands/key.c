#include <errno.h>
#include <hexshift/layout.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/salt_column.h"
#include "kafka/topic_source.h"
#include "source/source_report.h"

#define NO_RESOLUTION (-1)

/* A store's layout is read again this often, so that a pipe follows a migration. */
#define LAYOUT_REFRESH_US HXS_US_PER_S

typedef struct {
    source_options source;
    cli_store store;
    int resolution;
} arguments;

static hxs_status print_keys(const hxs_layout *layout, const hxs_events *events, hxs_error *err) {
    HXS_AUTO_FREE hxs_key *keys = malloc(events->count * sizeof *keys);
    HXS_AUTO_FREE char *text = malloc(events->count * HXS_KEY_SIZE);
    if (!keys || !text)
        return HXS_FAIL_MEMORY(err);
    HXS_TRY(cli_layout_keys(keys, layout, events, err));
    size_t size = 0;
    for (size_t i = 0; i < events->count; i++) {
        size += hxs_key_format(text + size, keys[i]);
        text[size++] = '\n';
    }
    if (fwrite(text, 1, size, stdout) < size || fflush(stdout) != 0)
        return HXS_FAIL(err, HXS_ERR_IO, "could not write the keys: %s", strerror(errno));
    return HXS_OK;
}

static hxs_status refresh_layout(hxs_layout *layout, int64_t *due_us, hxs_store *store,
                                 hxs_error *err) {
    if (!store || hxs_steady_clock_us() < *due_us)
        return HXS_OK;
    hxs_layout fresh;
    HXS_TRY(hxs_store_layout(&fresh, store, err));
    hxs_layout_free(layout);
    *layout = fresh;
    *due_us = hxs_steady_clock_us() + LAYOUT_REFRESH_US;
    return HXS_OK;
}

static hxs_status key_source(arguments *args, hxs_error *err) {
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_AUTO(hxs_layout_free) hxs_layout layout = HXS_LAYOUT_INIT(args->resolution);
    int64_t due_us = 0;
    if (args->resolution == NO_RESOLUTION) {
        HXS_TRY(cli_store_open(&store, &args->store, false, err));
        args->source.wanted = SOURCE_ASSET;
    }
    HXS_TRY(refresh_layout(&layout, &due_us, store, err));
    hxs_schema fields = HXS_SCHEMA_INIT;
    HXS_TRY(cli_want_salt_column(&fields, &layout, err));
    source_options options = args->source;
    options.schema = &fields;
    HXS_AUTO(source_close) source *from = NULL;
    HXS_TRY(source_open(&from, &options, err));
    for (source_batch batch;;) {
        HXS_TRY(source_next(from, &batch, err));
        if (batch.events.count == 0)
            break;
        hxs_status status = refresh_layout(&layout, &due_us, store, err);
        if (status == HXS_OK)
            status = print_keys(&layout, &batch.events, err);
        source_release(from, &batch);
        HXS_TRY(status);
    }
    source_report(source_info_of(from));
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
