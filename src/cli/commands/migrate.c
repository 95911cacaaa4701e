#include <inttypes.h>
#include <stdio.h>

#include <hexshift/migrate.h>

#include "cli/cli.h"

typedef struct {
    cli_store store;
    bool json, all;
    int to;
    int64_t regions, soak_us;
} arguments;

typedef hxs_status (*action)(hxs_store *store, const arguments *args, text_list operands,
                             hxs_error *err);

static hxs_status show(hxs_store *store, const arguments *args, hxs_error *err) {
    static const char *const phases[] = {"none", "running", "abandoning", "closing"};
    hxs_migration migration;
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    HXS_TRY(hxs_migration_of(&migration, store, err));
    HXS_TRY(hxs_regions_list(&regions, &count, store, err));
    json_int_t moved = 0, events = 0;
    for (size_t i = 0; i < count; i++) {
        moved += regions[i].moved;
        events += regions[i].counts.event_count;
    }
    if (args->json)
        return cli_print_json(
            json_pack("{ss si so sI sI sI}", "phase", phases[migration.phase], "from",
                      migration.from, "to",
                      migration.to < 0 ? json_null() : json_integer(migration.to), "regions",
                      (json_int_t)count, "moved", moved, "events", events),
            err);
    printf("%s: %lld of %zu regions moved, %lld events\n", phases[migration.phase], moved, count,
           events);
    return HXS_OK;
}

static int perform(action act, const arguments *args, text_list operands) {
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    hxs_error err;
    hxs_status status = cli_store_open(&store, &args->store, false, &err);
    if (status == HXS_OK && act)
        status = act(store, args, operands, &err);
    return cli_exit_code(status == HXS_OK ? show(store, args, &err) : status, &err);
}

static hxs_status choose(hxs_cell **out, size_t *count, hxs_store *store, text_list named,
                         bool moved, hxs_error *err) {
    *count = 0;
    if (named.count > 0) {
        HXS_TRY(HXS_NEW(*out, named.count, err));
        for (hxs_key key; *count < named.count; (*out)[(*count)++] = key.cell)
            HXS_TRY(hxs_key_parse(&key, named.items[*count], strlen(named.items[*count]), err));
        return HXS_OK;
    }
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t all;
    HXS_TRY(hxs_regions_list(&regions, &all, store, err));
    HXS_TRY(HXS_NEW(*out, all, err));
    for (size_t i = 0; i < all; i++)
        if (regions[i].moved == moved || regions[i].moving)
            (*out)[(*count)++] = regions[i].cell;
    return HXS_OK;
}

static hxs_status start(hxs_store *store, const arguments *args, text_list named, hxs_error *err) {
    (void)named;
    return hxs_migrate_start(store, args->to, err);
}

static hxs_status run(hxs_store *store, const arguments *args, text_list named, hxs_error *err) {
    HXS_AUTO_FREE hxs_cell *cells = NULL;
    size_t count;
    HXS_TRY(choose(&cells, &count, store, named, false, err));
    return hxs_migrate_move(store, cells, HXS_MIN(count, (size_t)args->regions), NULL, err);
}

static hxs_status rollback(hxs_store *store, const arguments *args, text_list named,
                           hxs_error *err) {
    if (args->all == (named.count > 0))
        return HXS_FAIL(err, HXS_ERR_INPUT, "name the regions to roll back, or give --all");
    HXS_AUTO_FREE hxs_cell *cells = NULL;
    size_t count;
    HXS_TRY(choose(&cells, &count, store, named, true, err));
    return hxs_migrate_rollback(store, cells, count, NULL, err);
}

static hxs_status abandon(hxs_store *store, const arguments *args, text_list named,
                          hxs_error *err) {
    (void)args, (void)named;
    return hxs_migrate_abandon(store, err);
}

static hxs_status finish(hxs_store *store, const arguments *args, text_list named, hxs_error *err) {
    (void)args, (void)named;
    return hxs_migrate_finish(store, NULL, err);
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"to", "R", OPTION_RESOLUTION, AT(to), "the new resolution"},
    {"regions", "N", OPTION_COUNT, AT(regions), "stop after N regions"},
    {"soak", "D", OPTION_DURATION, AT(soak_us), "how long to watch each wave"},
    {"all", NULL, OPTION_FLAG, AT(all), "every region"},
    {0},
};
static const cli_group groups[] = {
    {options, 0}, {cli_store_options, AT(store)}, {cli_json_options, AT(json)}, {0}};
static const arguments defaults = {.to = -1, .regions = INT64_MAX};

#define SUBCOMMAND(word, act, text)                                                                \
    static int word##_main(void *args, text_list operands) {                                       \
        return perform(act, args, operands);                                                       \
    }                                                                                              \
    static const cli_command word##_sub = {                                                        \
        #word,  text,      "[REGION...]",   NULL,       "hexshift migrate " #word " --store state", \
        groups, &defaults, sizeof defaults, word##_main}
SUBCOMMAND(start, start, "Begin a migration");
SUBCOMMAND(run, run, "Move regions");
SUBCOMMAND(status, NULL, "Show progress");
SUBCOMMAND(rollback, rollback, "Move regions back");
SUBCOMMAND(abandon, abandon, "End a migration that is rolled back");
SUBCOMMAND(finish, finish, "End a migration for good");

const cli_command migrate_command = {
    .name = "migrate",
    .summary = "Move the stream and its state to another resolution",
    .example = "hexshift migrate start --to 8 --store state",
    .subcommands = (const cli_command *const[]){&start_sub, &run_sub, &status_sub, &rollback_sub,
                                                &abandon_sub, &finish_sub, NULL},
};
