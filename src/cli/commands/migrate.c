#include "cli/migrate/steps.h"

static hxs_status perform(migrate_arguments *args, text_list named, hxs_error *err) {
    HXS_AUTO_FREE hxs_cell *regions = NULL;
    HXS_TRY(HXS_NEW(regions, named.count, err));
    for (size_t i = 0; i < named.count; i++) {
        hxs_key key;
        HXS_TRY(hxs_key_parse(&key, named.items[i], strlen(named.items[i]), err));
        regions[i] = key.cell;
    }
    migrate_arguments full = *args;
    full.waves.regions = regions;
    full.waves.region_count = named.count;
    full.waves.most_regions = (size_t)args->most_regions;
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_TRY(cli_store_open(&store, &args->store, false, err));
    return args->step(store, &full, err);
}

static int run(void *args, text_list operands) {
    hxs_error err;
    return cli_exit_code(perform(args, operands, &err), &err);
}

#define AT(member) offsetof(migrate_arguments, member)
static const cli_option target_options[] = {
    {"to", "R", OPTION_RESOLUTION, AT(waves.to), "the new resolution"},
    {0},
};
static const cli_option wave_options[] = {
    {"regions", "N", OPTION_COUNT, AT(most_regions), "only the N quietest of those that remain"},
    {"above", "RATE", OPTION_NUMBER, AT(waves.above_per_s), "only regions above RATE events/s"},
    {"soak", "D", OPTION_DURATION, AT(waves.soak_us),
     "watch each wave this long (default: 5m, if events are arriving)"},
    {"duty", "SHARE", OPTION_NUMBER, AT(waves.duty),
     "while events arrive, work this share of the time (default: 0.4)"},
    {0},
};
static const cli_option run_options[] = {
    {"listen", "ADDR", OPTION_TEXT, AT(listen), "serve Prometheus metrics at PORT or HOST:PORT"},
    {0},
};
static const cli_option status_options[] = {
    {"html", "FILE", OPTION_TEXT, AT(html), "also write a page with a map of the regions"},
    {0},
};
static const cli_option rollback_options[] = {
    {"all", NULL, OPTION_FLAG, AT(all), "every region that has moved"},
    {0},
};
static const cli_option finish_options[] = {
    {"force", NULL, OPTION_FLAG, AT(force), "finish although producers still send old keys"},
    {0},
};

/* The members that run `function` with the store's flags, --json and these groups. */
#define STEP(function, ...)                                                                        \
    .groups = (const cli_group[]){{cli_store_options, AT(store)},                                  \
                                  {cli_json_options, AT(json)},                                    \
                                  __VA_ARGS__},                                                    \
    .defaults = &(const migrate_arguments){(function), .waves = HXS_WAVE_OPTIONS_INIT,             \
                                           .most_regions = INT64_MAX},                             \
    .size = sizeof(migrate_arguments), .run = run

static const cli_command start_step = {
    .name = "start",
    .summary = "Begin a migration; nothing moves yet",
    .example = "hexshift migrate start --to 8 --store state",
    STEP(migrate_start, {target_options}, {0}),
};

static const cli_command plan_step = {
    .name = "plan",
    .summary = "List the waves and what each will cost; this changes nothing",
    .usage = "[REGION...]",
    .about = "Traffic is a wave's share of the events whose ids the store still holds. A region's\n"
             "rate is the most that it admitted in one minute of those, a second. With --to, it\n"
             "plans before `start`.",
    .example = "hexshift migrate plan --to 8 --store state",
    STEP(migrate_plan, {target_options}, {wave_options}, {0}),
};

static const cli_command run_step = {
    .name = "run",
    .summary = "Move the regions in waves, quietest first",
    .usage = "[REGION...]",
    .about = "After each wave it soaks, then checks that the counts were conserved; a wave that\n"
             "fails is rolled back. With -b, -t and -G it holds the next wave while the group's\n"
             "lag grows faster than before. Ctrl-C stops it, and the same command resumes.",
    .example = "hexshift migrate run --store state\n"
               "hexshift migrate run --above 900 --soak 10m --store state\n"
               "hexshift migrate run --store state -b localhost:9092 -t positions -G counters",
    STEP(migrate_run, {wave_options}, {run_options}, {cli_kafka_options, AT(kafka)}, {0}),
};

static const cli_command status_step = {
    .name = "status",
    .summary = "Show how far the migration is, what is stuck, and what to run next",
    .about = "With -b and -t, the topic's own retention says until when old keys stay in the log.",
    .example = "hexshift migrate status --store state --html progress.html",
    STEP(migrate_status, {status_options}, {cli_kafka_options, AT(kafka)}, {0}),
};

static const cli_command rollback_step = {
    .name = "rollback",
    .summary = "Move regions back, with every event that has arrived since",
    .usage = "(REGION... | --all)",
    .example = "hexshift migrate rollback 871f1d489ffffff --store state\n"
               "hexshift migrate rollback --all --store state",
    STEP(migrate_rollback, {rollback_options}, {0}),
};

static const cli_command abandon_step = {
    .name = "abandon",
    .summary = "End a migration that is wholly rolled back",
    .example = "hexshift migrate abandon --store state",
    STEP(migrate_abandon, {0}),
};

static const cli_command finish_step = {
    .name = "finish",
    .summary = "End the migration for good; there is no rollback after this",
    .about = "It refuses while regions remain. With -b and -t, it also refuses while producers\n"
             "still send old keys.",
    .example = "hexshift migrate finish --store state -b localhost:9092 -t positions",
    STEP(migrate_finish, {finish_options}, {cli_kafka_options, AT(kafka)}, {0}),
};

const cli_command migrate_command = {
    .name = "migrate",
    .summary = "Move a live stream and its state to another resolution",
    .example = "hexshift migrate start --to 8 --store state\n"
               "hexshift migrate run --store state\n"
               "hexshift migrate finish --store state",
    .subcommands = (const cli_command *const[]){&start_step, &plan_step, &run_step, &status_step,
                                                &rollback_step, &abandon_step, &finish_step, NULL},
};
