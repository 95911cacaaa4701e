#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <hexshift/migrate.h>

#include "cli/cli.h"
#include "cli/import.h"
#include "kafka/adoption.h"
#include "store/valkey/url.h"

typedef struct {
    cli_store store;
    kafka_options kafka;
    bool full;
    bool counts;
    bool json;
} arguments;

static hxs_status print_state(const hxs_state *state, void *context, hxs_error *err) {
    (void)context;
    HXS_AUTO_FREE char *line = NULL;
    HXS_TRY(hxs_state_to_json(&line, state, err));
    if (puts(line) == EOF)
        return HXS_FAIL(err, HXS_ERR_IO, "could not write the output: %s", strerror(errno));
    return HXS_OK;
}

static hxs_status print_backup(hxs_store *store, hxs_error *err) {
    hxs_migration migration;
    HXS_TRY(hxs_migration_of(&migration, store, err));
    if (migration.phase == HXS_MIGRATION_RUNNING)
        cli_note("A migration is under way. The backup has every region at resolution %d, as a "
                 "rollback would leave it.",
                 migration.from);
    return hxs_state_backup(store, print_state, NULL, err);
}

/* Prints the cells that the keys name, or all of them. */
static hxs_status print_cells(const arguments *args, text_list keys, hxs_error *err) {
    if (args->full && args->counts)
        return HXS_FAIL(err, HXS_ERR_INPUT, "give --full or --counts, not both");
    hxs_read_depth depth = args->full     ? HXS_READ_FULL
                           : args->counts ? HXS_READ_COUNTS
                                          : HXS_READ_STATE;
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_TRY(cli_store_open(&store, &args->store, false, err));
    if (keys.count == 0 && args->full)
        return print_backup(store, err);
    if (keys.count == 0)
        return hxs_state_each(store, depth, print_state, NULL, err);
    for (size_t i = 0; i < keys.count; i++) {
        hxs_key key;
        HXS_TRY(hxs_key_parse(&key, keys.items[i], strlen(keys.items[i]), err));
        HXS_TRY(hxs_state_get(store, key.cell, depth, print_state, NULL, err));
    }
    return HXS_OK;
}

static int run_export(void *args, text_list operands) {
    hxs_error err;
    return cli_exit_code(print_cells(args, operands, &err), &err);
}

static int run_get(void *args, text_list operands) {
    if (operands.count == 0)
        return cli_usage_error("name a key, as in `hexshift state get 8:881f1d4d61fffff`");
    return run_export(args, operands);
}

static hxs_status import_from(hxs_import_totals *totals, const arguments *args, const char *origin,
                              hxs_error *err) {
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_TRY(cli_store_open(&store, &args->store, false, err));
    const kafka_options *kafka = &args->kafka;
    bool is_server = hxs_is_valkey_url(origin);
    HXS_AUTO(kafka_topic_close) kafka_topic *topic = NULL;
    if (kafka->brokers || kafka->topic || kafka->group) {
        if (!kafka->group)
            return HXS_FAIL(err, HXS_ERR_INPUT, "name the old consumer's group with -G");
        HXS_TRY(kafka_topic_open(&topic, kafka, err));
        HXS_TRY(adoption_begin(store, topic, kafka->group, !is_server, err));
    }
    HXS_TRY((is_server ? import_server : import_file)(totals, store, origin, err));
    if (topic)
        HXS_TRY(adoption_end(store, topic, err));
    if (args->json)
        return cli_print_json(json_pack("{sIsI}", "imported", (json_int_t)totals->imported,
                                        "unchanged", (json_int_t)totals->unchanged),
                              err);
    cli_progress_clear();
    printf("imported   %" PRId64 "\nunchanged  %" PRId64 "\n", totals->imported, totals->unchanged);
    return HXS_OK;
}

static int run_import(void *args, text_list operands) {
    if (operands.count != 1)
        return cli_usage_error(
            "name one file of JSON lines, - for standard input, or a server's URL");
    hxs_error err;
    hxs_import_totals totals = {0};
    int code = cli_exit_code(import_from(&totals, args, operands.items[0], &err), &err);
    if (code != EXIT_DONE && totals.imported > 0)
        cli_note("%" PRId64 " cells were imported before that; running the import again skips them",
                 totals.imported);
    return code;
}

#define AT(member) offsetof(arguments, member)
static const cli_option depth_options[] = {
    {"full", NULL, OPTION_FLAG, AT(full), "add what a backup needs: ids' positions, checkpoints"},
    {"counts", NULL, OPTION_FLAG, AT(counts), "print only counts and sums, which is much faster"},
    {"json", NULL, OPTION_FLAG, AT(json), "changes nothing: the output is always JSON"},
    {0},
};

static const cli_group reading_groups[] = {{depth_options, 0}, {cli_store_options, AT(store)}, {0}};
static const arguments defaults;

static const cli_command export_command = {
    .name = "export",
    .summary = "Print every cell's state, one JSON line a cell",
    .about = "With --full and with consumers stopped, it is a backup that `state import` restores\n"
             "with nothing lost. During a migration, a backup is at the old resolution.",
    .example = "hexshift state export --store fleet --full > backup.jsonl",
    .groups = reading_groups,
    .defaults = &defaults,
    .size = sizeof defaults,
    .run = run_export,
};

static const cli_command get_command = {
    .name = "get",
    .summary = "Print the state of the cells that these keys name",
    .usage = "KEY...",
    .about = "During a migration a key of either resolution works. A moved one gives moved_to.",
    .example = "hexshift state get 8:881f1d4d61fffff --store fleet",
    .groups = reading_groups,
    .defaults = &defaults,
    .size = sizeof defaults,
    .run = run_get,
};

static const cli_command import_command = {
    .name = "import",
    .summary = "Adopt state from JSON lines, or from the documents in a Valkey or Redis server",
    .usage = "FILE | - | URL",
    .about =
        "A line has \"key\" and any of the members that `state export` prints. A server has one\n"
        "such document under each <resolution>:<cell> key, and is only read; its password can\n"
        "come from HEXSHIFT_IMPORT_PASSWORD. Importing twice changes nothing. With -b, -t and -G, "
        "the\n"
        "old consumer may keep running: `consume` will resume at its offsets from before the scan.",
    .example =
        "hexshift state import backup.jsonl --store fleet\n"
        "hexshift state import redis://old-server --store state -b kafka:9092 -t positions -G old",
    .groups = (const cli_group[]){{cli_store_options, AT(store)},
                                  {cli_kafka_options, AT(kafka)},
                                  {cli_json_options, AT(json)},
                                  {0}},
    .defaults = &defaults,
    .size = sizeof defaults,
    .run = run_import,
};

extern const cli_command state_checkpoints_command;

const cli_command state_command = {
    .name = "state",
    .summary = "Read, back up and import the state of cells",
    .example = "hexshift state export --store fleet\nhexshift state import --help",
    .subcommands = (const cli_command *const[]){&export_command, &get_command, &import_command,
                                                &state_checkpoints_command, NULL},
};
