#include <math.h>
#include <stdio.h>

#include "audit/rehearsal.h"
#include "base/quantity.h"
#include "cli/cli.h"
#include "migrate/phase.h"

enum { UNSET = -1, DEFAULT_EVENTS = 5000000, DEFAULT_SLOTS = 1000000 };

typedef struct {
    source_options source;
    int from, to;
    int64_t retry_window_us, most_events;
    bool json;
} arguments;

static bool has_passed(const rehearsal_report *report) {
    return report->lost == 0 && report->admitted_twice == 0 && report->wrong_cells == 0;
}

static json_t *report_to_json(const rehearsal_report *r, const arguments *args, int64_t rejected) {
    const struct {
        const char *name;
        int64_t value;
    } figures[] = {
        {"from", args->from},
        {"to", args->to},
        {"events", r->events},
        {"stored", r->stored},
        {"lost", r->lost},
        {"admitted_twice", r->admitted_twice},
        {"wrong_cells", r->wrong_cells},
        {"estimated", r->estimated},
        {"misplaced", r->misplaced},
        {"rejected", rejected},
        {"sample_duplicates", r->repeats},
        {"counted_again", r->counted_again},
        {"retries", r->stream.retries},
        {"stale_keys", r->stream.stale_keys},
        {"redelivered", r->stream.redelivered},
        {"consumer_crashes", r->stream.crashes},
        {"mover_crashes", r->mover_crashes},
        {"rolled_back", r->rolled_back},
        {"regions", r->regions},
        {"cells", r->cells},
        {"peak_bytes", r->peak_bytes},
    };
    json_auto_t *object = json_pack("{sb}", "passed", has_passed(r));
    for (size_t i = 0; i < HXS_COUNT_OF(figures); i++)
        if (json_object_set_new(object, figures[i].name, json_integer(figures[i].value)))
            return NULL;
    return json_incref(object);
}

static void print_report(const rehearsal_report *r, const arguments *args) {
    printf("Rehearsed resolution %d to %d on %s event%s: %s region%s became %s cell%s.\n\n",
           args->from, args->to, HXS_COUNTED(r->events), HXS_COUNTED(r->regions),
           HXS_COUNTED(r->cells));
    printf("  %13s  retries\n", HXS_COUNT_TEXT(r->stream.retries + r->repeats));
    printf("  %13s  old keys from a stale producer\n", HXS_COUNT_TEXT(r->stream.stale_keys));
    printf("  %13s  consumer crashes, after which %s records came again\n",
           HXS_COUNT_TEXT(r->stream.crashes), HXS_COUNT_TEXT(r->stream.redelivered));
    printf("  %13s  mover crashes\n", HXS_COUNT_TEXT(r->mover_crashes));
    printf("  %13s  regions rolled back and moved again\n\n", HXS_COUNT_TEXT(r->rolled_back));
    double percent = 100.0 / (double)HXS_MAX(r->stored, 1);
    printf("  %13s  lost\n", HXS_COUNT_TEXT(r->lost));
    printf("  %13s  admitted twice\n", HXS_COUNT_TEXT(r->admitted_twice));
    printf("  %13s  estimated (%.1f%%), being older than the retry window\n",
           HXS_COUNT_TEXT(r->estimated), percent * (double)r->estimated);
    printf("  %13s  of those in the wrong cell (%.1f%% of all)\n", HXS_COUNT_TEXT(r->misplaced),
           percent * (double)r->misplaced);
    printf("  %13s  of state at the peak, before a store's own overhead\n\n",
           HXS_BYTES_TEXT(r->peak_bytes));
    if (has_passed(r))
        puts("Passed: the totals match, and every cell is within its stated estimate.");
    else
        printf(
            "Failed, with %s cell%s beyond the stated estimate. Do not migrate with this build.\n",
            HXS_COUNTED(r->wrong_cells));
}

static hxs_status check_arguments(const arguments *args, hxs_error *err) {
    if (args->from == HXS_NO_TARGET || args->to == HXS_NO_TARGET || args->from == args->to)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "give today's resolution with --from R, and another with --to R");
    if (args->most_events == 0 || args->most_events > SAMPLE_MOST_EVENTS)
        return HXS_FAIL(err, HXS_ERR_LIMIT, "--events is from 1 to %s",
                        HXS_COUNT_TEXT(SAMPLE_MOST_EVENTS));
    return hxs_phase_check_target(&(hxs_control){.resolution = args->from}, args->to, err);
}

/* Time and memory go by the slots that regions move into, at over a kilobyte each. Sparse traffic
 * has almost a region an event. */
static sample_limits limits_of(const arguments *args) {
    if (args->most_events != UNSET)
        return (sample_limits){(size_t)args->most_events, SIZE_MAX, args->from};
    double cover = 12 + pow(7, HXS_MAX(args->to - args->from, 0));
    return (sample_limits){DEFAULT_EVENTS, (size_t)(DEFAULT_SLOTS / cover), args->from};
}

static hxs_status rehearse(bool *passed, const arguments *args, hxs_error *err) {
    HXS_TRY(check_arguments(args, err));
    HXS_AUTO(sample_free) sample events = {0};
    HXS_TRY(sample_load(&events, &args->source, limits_of(args), err));
    if (events.is_cut_short)
        cli_warning("only the first %s events are rehearsed; --events N takes more",
                    HXS_COUNT_TEXT(events.count));
    int64_t window_s = (args->retry_window_us + HXS_US_PER_S - 1) / HXS_US_PER_S;
    rehearsal_report report;
    HXS_TRY(
        rehearsal_run(&report, &events, &(rehearsal_options){args->from, args->to, window_s}, err));
    *passed = has_passed(&report);
    if (report.counted_again > 0)
        cli_warning(
            "%s of the sample's own repeated ids counted again, having come after the retry "
            "window or at another position; check --id and --retry-window",
            HXS_COUNT_TEXT(report.counted_again));
    if (args->json)
        return cli_print_json(report_to_json(&report, args, events.rejected), err);
    cli_progress_clear();
    print_report(&report, args);
    return HXS_OK;
}

static int run(void *context, text_list operands) {
    arguments *args = context;
    args->source.files = operands;
    hxs_error err;
    bool passed = true;
    int code = cli_exit_code(rehearse(&passed, args, &err), &err);
    return code == EXIT_DONE && !passed ? EXIT_NO : code;
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"from", "R", OPTION_RESOLUTION, AT(from), "today's resolution"},
    {"to", "R", OPTION_RESOLUTION, AT(to), "the new one"},
    {"retry-window", "D", OPTION_DURATION, AT(retry_window_us), "as given to init (default 1h)"},
    {"events", "N", OPTION_COUNT, AT(most_events),
     "take N events (default: 5000000, fewer if they are sparse)"},
    {0},
};

const cli_command rehearse_command = {
    .name = "rehearse",
    .summary = "Try a whole migration on a sample, with crashes and a rollback",
    .usage = "(FILE... | - | -b BROKERS -t TOPIC)",
    .about = "The real consumers and mover work on a scratch store in memory, whose clock follows\n"
             "the sample's. It exits 3 if any event is lost or admitted twice.",
    .example = "hexshift rehearse day.parquet --from 7 --to 8",
    .groups =
        (const cli_group[]){
            {options, 0}, {cli_json_options, AT(json)}, CLI_SOURCE_GROUPS(AT(source)), {0}},
    .defaults = &(const arguments){SOURCE_OPTIONS_INIT, HXS_NO_TARGET, HXS_NO_TARGET,
                                   3600 * HXS_US_PER_S, UNSET},
    .size = sizeof(arguments),
    .run = run,
};
