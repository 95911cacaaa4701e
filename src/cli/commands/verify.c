#include <stdio.h>

#include "audit/audit.h"
#include "audit/recount.h"
#include "base/quantity.h"
#include "cli/cli.h"

enum { MOST_CELLS_SHOWN = 20 };

typedef struct {
    source_options source;
    cli_store store;
    const char *baseline, *record;
    bool json;
} arguments;

static const char *sum_name(const audit *job, int sum) {
    const hxs_field *field = job->book.control.schema.fields;
    while (field->rule != HXS_RULE_SUM || sum-- > 0)
        field++;
    return field->name;
}

static const char *key_of(char out[HXS_KEY_SIZE], hxs_cell cell) {
    hxs_key_format(out, (hxs_key){cell, HXS_NO_BUCKET});
    return cell == HXS_NO_CELL ? "total" : out;
}

static json_t *difference_to_json(const audit *job, const audit_cell *cell) {
    char key[HXS_KEY_SIZE];
    const ledger_tally *tally = &cell->tally;
    if (!cell->count_differs)
        return json_pack("{ss ss sI sI}", "key", key_of(key, cell->cell), "field",
                         sum_name(job, cell->differing_sum), "stored", (json_int_t)cell->stored_sum,
                         "expected", (json_int_t)cell->expected_sum);
    return json_pack("{ss ss sI sI sI sI}", "key", key_of(key, cell->cell), "field", "event_count",
                     "stored", (json_int_t)tally->stored, "expected", (json_int_t)tally->sure,
                     "estimated", (json_int_t)tally->estimated, "uncertain",
                     (json_int_t)tally->maybe);
}

static json_t *verdict_to_json(const audit *job, const audit_verdict *verdict) {
    json_auto_t *differences = json_array();
    for (size_t i = 0; i < verdict->difference_count; i++)
        if (json_array_append_new(differences, difference_to_json(job, &verdict->differences[i])))
            return NULL;
    const ledger_tally *total = &verdict->total;
    return json_pack("{sb sI sI sI sI sI sI sI sI sI so sO}", "matches", audit_agrees(verdict),
                     "stored", (json_int_t)total->stored, "expected", (json_int_t)total->sure,
                     "uncertain", (json_int_t)total->maybe, "estimated",
                     (json_int_t)total->estimated, "misplaced", (json_int_t)verdict->misplaced,
                     "cells", (json_int_t)verdict->cell_count, "duplicates",
                     (json_int_t)verdict->repeats, "rejected", (json_int_t)job->rejected,
                     "unconsumed", (json_int_t)job->unconsumed, "total_difference",
                     audit_cell_differs(&verdict->whole) ? difference_to_json(job, &verdict->whole)
                                                         : json_null(),
                     "differences", differences);
}

static void print_difference(const audit *job, const audit_cell *cell) {
    char key[HXS_KEY_SIZE];
    const ledger_tally *tally = &cell->tally;
    if (cell->count_differs)
        printf("%-18s %15s %15s %12s  event_count\n", key_of(key, cell->cell),
               HXS_COUNT_TEXT(tally->stored), HXS_COUNT_TEXT(tally->sure),
               HXS_COUNT_TEXT(tally->estimated));
    else
        printf("%-18s %15s %15s %12s  %s\n", key_of(key, cell->cell),
               HXS_COUNT_TEXT(cell->stored_sum), HXS_COUNT_TEXT(cell->expected_sum), "",
               sum_name(job, cell->differing_sum));
}

static void print_verdict(const audit *job, const audit_verdict *verdict) {
    const ledger_tally *total = &verdict->total;
    if (audit_agrees(verdict)) {
        printf("The store matches the source%s: %s event%s in %s cell%s.\n",
               job->has_baseline ? " since the baseline" : "", HXS_COUNTED(total->stored),
               HXS_COUNTED(verdict->cell_count));
        if (total->estimated > 0 && !job->has_baseline)
            printf("%s are estimates, within their bounds, and %s of those lie in the wrong cell. "
                   "`hexshift recount` makes them exact.\n",
                   HXS_COUNT_TEXT(total->estimated), HXS_COUNT_TEXT(verdict->misplaced));
        return;
    }
    if (verdict->difference_count == 0)
        puts("The store's total differs from the source's.\n");
    else
        printf("The store differs from the source in %s of %s cell%s.\n\n",
               HXS_COUNT_TEXT(verdict->difference_count), HXS_COUNTED(verdict->cell_count));
    printf("%-18s %15s %15s %12s  field\n", "key", "store", "source", "estimated");
    for (size_t i = 0; i < HXS_MIN(verdict->difference_count, MOST_CELLS_SHOWN); i++)
        print_difference(job, &verdict->differences[i]);
    if (verdict->difference_count > MOST_CELLS_SHOWN)
        printf("and %s more, which --json lists\n",
               HXS_COUNT_TEXT(verdict->difference_count - MOST_CELLS_SHOWN));
    audit_cell whole = verdict->whole;
    whole.count_differs |= whole.differing_sum < 0;
    whole.tally = *total;
    print_difference(job, &whole);
}

static hxs_status add_notes(hxs_store *store, const audit *job, const audit_verdict *verdict,
                            hxs_error *err) {
    if (job->unconsumed > 0)
        cli_note("Left out: %s record%s that the store has not consumed yet.",
                 HXS_COUNTED(job->unconsumed));
    if (job->early > 0 && !verdict->reading.counts_early)
        cli_note("Left out: %s record%s from before the first that the store consumed.",
                 HXS_COUNTED(job->early));
    if (verdict->total.maybe > 0)
        cli_warning("%s repeated id%s may or may not count again, having come after the retry "
                    "window or at another position; the store holds %s of them",
                    HXS_COUNTED(verdict->total.maybe),
                    HXS_COUNT_TEXT(HXS_MIN(HXS_MAX(verdict->total.stored - verdict->total.sure, 0),
                                           verdict->total.maybe)));
    if (audit_agrees(verdict))
        return HXS_OK;
    bool is_recounting;
    HXS_TRY(recount_is_unfinished(&is_recounting, store, err));
    if (is_recounting) {
        cli_note("A recount has not ended, which leaves the total off. Run it again.");
        return HXS_OK;
    }
    HXS_AUTO(hxs_buffer_free) hxs_buffer causes = {0};
    audit_explain(&causes, job, verdict);
    for (char *rest = causes.data, *line; (line = strsep(&rest, "\n")) && *line;)
        cli_note("%s", line);
    if (verdict->surplus > 0 && !job->has_baseline)
        cli_note("For state that is older than the source, save a baseline with --record FILE, and "
                 "later compare with --baseline FILE.");
    return hxs_buffer_status(&causes, err);
}

static hxs_status report_baseline(const audit *job, const arguments *args, hxs_error *err) {
    int64_t events = 0;
    for (size_t i = 0; i < job->book.part_count; i++)
        events += job->book.parts[i].tally.stored;
    if (args->json)
        return cli_print_json(json_pack("{sI sI}", "stored", (json_int_t)events, "partitions",
                                        (json_int_t)job->book.before.count),
                              err);
    printf("Recorded a baseline of %s event%s and %s checkpoint%s.\n", HXS_COUNTED(events),
           HXS_COUNTED(job->book.before.count));
    return HXS_OK;
}

static hxs_status verify(bool *agrees, const arguments *args, hxs_error *err) {
    const source_options *from = &args->source;
    bool has_source = from->files.count > 0 || from->kafka.topic || from->kafka.brokers;
    if (!has_source && (!args->record || args->baseline))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "name the source to compare with: files, - or -b BROKERS -t TOPIC");
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_AUTO(audit_free) audit job = {0};
    HXS_AUTO(audit_verdict_free) audit_verdict verdict = {0};
    HXS_TRY(cli_store_open(&store, &args->store, false, err));
    HXS_TRY(audit_begin(&job, store, args->baseline, args->record, err));
    if (!has_source)
        return report_baseline(&job, args, err);
    HXS_TRY(audit_replay(&job, from, err));
    HXS_TRY(audit_judge(&verdict, &job, DOUBTS_OPEN, err));
    *agrees = audit_agrees(&verdict);
    if (args->json)
        HXS_TRY(cli_print_json(verdict_to_json(&job, &verdict), err));
    else
        print_verdict(&job, &verdict);
    HXS_TRY(cli_flush(err));
    return add_notes(store, &job, &verdict, err);
}

static int run(void *context, text_list operands) {
    arguments *args = context;
    args->source.files = operands;
    /* The old one is the only evidence if this comparison fails, or is cut short. */
    if (args->baseline && args->record && strcmp(args->baseline, args->record) == 0)
        return cli_usage_error("give --record another file than --baseline");
    hxs_error err;
    bool agrees = true;
    int code = cli_exit_code(verify(&agrees, args, &err), &err);
    return code == EXIT_DONE && !agrees ? EXIT_NO : code;
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"record", "FILE", OPTION_TEXT, AT(record), "save the store's counts and ids as a baseline"},
    {"baseline", "FILE", OPTION_TEXT, AT(baseline), "compare only the change since that baseline"},
    {0},
};

const cli_command verify_command = {
    .name = "verify",
    .summary = "Compare the store with a replay of its source",
    .usage = "(FILE... | - | -b BROKERS -t TOPIC)",
    .about =
        "It lists the cells that differ beyond their stated estimate, and exits 3 if any do or\n"
        "if the totals differ. It is safe beside running consumers and migrations.",
    .example = "hexshift verify day.csv --store state\n"
               "hexshift verify --record monday.baseline --store state\n"
               "hexshift verify -b localhost:9092 -t positions --baseline monday.baseline "
               "--store state",
    .groups = (const cli_group[]){{cli_store_options, AT(store)},
                                  {options, 0},
                                  {cli_json_options, AT(json)},
                                  CLI_SOURCE_GROUPS(AT(source)),
                                  {0}},
    .defaults = &(const arguments){SOURCE_OPTIONS_INIT},
    .size = sizeof(arguments),
    .run = run,
};
