#include <stdio.h>

#include "audit/recount.h"
#include "base/quantity.h"
#include "cli/cli.h"

typedef struct {
    source_options source;
    cli_store store;
    bool json;
} arguments;

static hxs_status recount(const arguments *args, hxs_error *err) {
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_TRY(cli_store_open(&store, &args->store, false, err));
    recount_totals totals;
    HXS_TRY(recount_store(&totals, store, &args->source, err));
    if (args->json)
        return cli_print_json(json_pack("{sI sI sI sI}", "events", (json_int_t)totals.events,
                                        "regions", (json_int_t)totals.regions, "recounted",
                                        (json_int_t)totals.estimated, "misplaced",
                                        (json_int_t)totals.misplaced),
                              err);
    cli_progress_clear();
    if (totals.regions > 0)
        printf("Recounted %s estimated event%s in %s region%s; %s had been in the wrong cell.\n",
               HXS_COUNTED(totals.estimated), HXS_COUNTED(totals.regions),
               HXS_COUNT_TEXT(totals.misplaced));
    printf("Every count is exact, and the total is %s.\n", HXS_COUNT_TEXT(totals.events));
    return HXS_OK;
}

static int run(void *context, text_list operands) {
    arguments *args = context;
    args->source.files = operands;
    hxs_error err;
    return cli_exit_code(recount(args, &err), &err);
}

const cli_command recount_command = {
    .name = "recount",
    .summary = "Replace estimated counts and sums with exact ones from the source",
    .usage = "(FILE... | - | -b BROKERS -t TOPIC)",
    .about = "It is safe beside running consumers, and changes nothing unless the source accounts\n"
             "for every event in the store. If it is killed, run it again.",
    .example = "hexshift recount 'archive/*.parquet' --store state",
    .groups = (const cli_group[]){{cli_store_options, offsetof(arguments, store)},
                                  {cli_json_options, offsetof(arguments, json)},
                                  CLI_SOURCE_GROUPS(offsetof(arguments, source)),
                                  {0}},
    .defaults = &(const arguments){SOURCE_OPTIONS_INIT},
    .size = sizeof(arguments),
    .run = run,
};
