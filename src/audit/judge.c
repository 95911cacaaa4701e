/* Comparing the ledger's two sides: by part, by region and in all. */
#include "audit/audit.h"
#include "base/quantity.h"

void audit_verdict_free(audit_verdict *verdict) {
    free(verdict->differences);
    *verdict = (audit_verdict){0};
}

static void add_tally(ledger_tally *total, const ledger_tally *part) {
    total->stored += part->stored;
    total->estimated += part->estimated;
    total->pool += part->pool;
    total->sure += part->sure;
    total->maybe += part->maybe;
}

/* By how much the store's range lies above the source's, or below it if negative. */
static int64_t excess_of(const ledger_tally *tally) {
    int64_t least = tally->stored - tally->estimated, most = least + tally->pool;
    if (least > tally->sure + tally->maybe)
        return least - tally->sure - tally->maybe;
    return most < tally->sure ? most - tally->sure : 0;
}

static void compare_sums(audit_cell *cell, const uint64_t *stored, const uint64_t *expected,
                         size_t count) {
    for (size_t i = 0; i < count && cell->differing_sum < 0; i++) {
        if (stored[i] != expected[i]) {
            cell->differing_sum = (int)i;
            cell->stored_sum = (int64_t)stored[i];
            cell->expected_sum = (int64_t)expected[i];
        }
    }
}

static int64_t unplaced_near(const audit *job, hxs_cell cell) {
    size_t most = hxs_map_get(&job->unplaced_near, cell);
    return most == HXS_MAP_MISSING ? 0 : (int64_t)most;
}

/* A split shares out sums by weight, even where it places every event. */
static bool has_exact_sums(const audit *job, const ledger_region *region, bool as_a_whole) {
    if (region->history == REGION_UNCHANGED)
        return true;
    if (job->is_other_epoch || region->history == REGION_RESHAPED)
        return false;
    return region->recounted ||
           (!job->book.inherits_sum_estimates && (as_a_whole || !region->moved));
}

typedef struct {
    const audit *job;
    audit_verdict *verdict;
    audit_cell *cells;
    size_t cell_count, cell_capacity;
    hxs_map cell_of;
    struct region_total {
        ledger_tally tally;
        bool is_listed; /* through one of its cells */
    } *regions;
    uint64_t *region_sums; /* stored and expected, for each region and last for the total */
} judging;

static void judging_free(judging *j) {
    free(j->cells);
    free(j->regions);
    free(j->region_sums);
    hxs_map_free(&j->cell_of);
}

static uint64_t *sums_of(const judging *j, size_t region, ledger_sums_row row) {
    return j->region_sums + (2 * region + row) * j->job->book.sum_count;
}

static hxs_status cell_of(audit_cell **out, judging *j, hxs_cell cell, hxs_error *err) {
    size_t index = hxs_map_get(&j->cell_of, cell);
    if (index == HXS_MAP_MISSING) {
        index = j->cell_count;
        HXS_TRY(HXS_GROW(j->cells, j->cell_capacity, index + 1, err));
        HXS_TRY(hxs_map_put(&j->cell_of, cell, index, err));
        j->cells[j->cell_count++] = (audit_cell){cell, .differing_sum = -1};
    }
    *out = &j->cells[index];
    return HXS_OK;
}

static hxs_status judge_part(judging *j, size_t index, hxs_error *err) {
    const ledger *book = &j->job->book;
    const ledger_part *part = &book->parts[index];
    const ledger_region *region = &book->regions[part->region];
    add_tally(&j->regions[part->region].tally, &part->tally);
    add_tally(&j->verdict->total, &part->tally);
    for (ledger_sums_row row = SUMS_STORED; row <= SUMS_EXPECTED; row++) {
        for (size_t i = 0; i < book->sum_count; i++) {
            sums_of(j, part->region, row)[i] += ledger_sums(book, index, row)[i];
            sums_of(j, book->region_count, row)[i] += ledger_sums(book, index, row)[i];
        }
    }

    ledger_tally tally = part->tally;
    if (region->history == REGION_UNCHANGED)
        tally.estimated = tally.pool = 0;
    else
        tally.maybe += unplaced_near(j->job, part->cell);
    audit_cell *cell;
    HXS_TRY(cell_of(&cell, j, part->cell, err));
    add_tally(&cell->tally, &tally);
    cell->count_differs |= excess_of(&tally) != 0;
    if (tally.maybe == 0 && has_exact_sums(j->job, region, false))
        compare_sums(cell, ledger_sums(book, index, SUMS_STORED),
                     ledger_sums(book, index, SUMS_EXPECTED), book->sum_count);
    j->regions[part->region].is_listed |= audit_cell_differs(cell);
    return HXS_OK;
}

/* However its move has spread a region's events, it has kept their number. */
static hxs_status judge_region(judging *j, size_t index, hxs_error *err) {
    const ledger_region *region = &j->job->book.regions[index];
    audit_cell whole = {region->cell, j->regions[index].tally, .differing_sum = -1};
    bool keeps_estimates = region->history != REGION_UNCHANGED;
    whole.tally.estimated = keeps_estimates ? region->estimated : 0;
    whole.tally.pool = keeps_estimates ? region->pool : 0;
    whole.tally.sure += region->older_least;
    whole.tally.maybe += j->job->is_other_epoch ? unplaced_near(j->job, region->cell)
                                                : region->older_most - region->older_least;
    int64_t excess = excess_of(&whole.tally);
    j->verdict->surplus += HXS_MAX(excess, 0);
    j->verdict->missing += HXS_MAX(-excess, 0);
    whole.count_differs = excess != 0;
    if (whole.tally.maybe == 0 && has_exact_sums(j->job, region, true))
        compare_sums(&whole, sums_of(j, index, SUMS_STORED), sums_of(j, index, SUMS_EXPECTED),
                     j->job->book.sum_count);
    if (audit_cell_differs(&whole) && !j->regions[index].is_listed) {
        audit_cell *cell;
        HXS_TRY(cell_of(&cell, j, region->cell, err));
        *cell = whole;
    }
    return HXS_OK;
}

static void judge_total(judging *j) {
    const ledger *book = &j->job->book;
    audit_verdict *verdict = j->verdict;
    verdict->total.sure += j->job->unplaced;
    verdict->whole = (audit_cell){.tally = verdict->total, .differing_sum = -1};
    verdict->whole.tally.estimated = verdict->whole.tally.pool = 0;
    int64_t excess = excess_of(&verdict->whole.tally);
    verdict->whole.count_differs = excess != 0;
    verdict->surplus = HXS_MAX(verdict->surplus, excess);
    verdict->missing = HXS_MAX(verdict->missing, -excess);
    uint64_t *expected = sums_of(j, book->region_count, SUMS_EXPECTED);
    for (size_t i = 0; i < book->sum_count; i++)
        expected[i] += j->job->unplaced_sums[i];
    if (verdict->total.maybe == 0)
        compare_sums(&verdict->whole, sums_of(j, book->region_count, SUMS_STORED), expected,
                     book->sum_count);
}

static int largest_first(const void *a, const void *b) {
    int64_t left = llabs(excess_of(&((const audit_cell *)a)->tally));
    int64_t right = llabs(excess_of(&((const audit_cell *)b)->tally));
    return left != right ? (left < right) - (left > right) : hxs_compare_u64(a, b);
}

hxs_status audit_judge_as(audit_verdict *out, audit *job, audit_reading reading, hxs_error *err) {
    const ledger *book = &job->book;
    *out = (audit_verdict){reading};
    HXS_TRY(audit_tally(&out->repeats, job, reading, err));
    HXS_AUTO(judging_free) judging j = {job, out};
    HXS_TRY(HXS_NEW(j.regions, book->region_count, err));
    HXS_TRY(HXS_NEW(j.region_sums, 2 * (book->region_count + 1) * book->sum_count, err));
    HXS_TRY(HXS_GROW(j.cells, j.cell_capacity, 1, err));
    for (size_t i = 0; i < book->part_count; i++)
        HXS_TRY(judge_part(&j, i, err));
    for (const audit_cell *cell = j.cells; cell < j.cells + j.cell_count; cell++) {
        const ledger_tally *tally = &cell->tally;
        out->cell_count += tally->stored != 0 || tally->sure != 0;
        out->misplaced +=
            HXS_MIN(HXS_MAX(tally->stored - tally->sure - tally->maybe, 0), tally->estimated);
    }
    for (size_t i = 0; i < book->region_count; i++)
        HXS_TRY(judge_region(&j, i, err));
    judge_total(&j);

    for (size_t i = 0; i < j.cell_count; i++)
        if (audit_cell_differs(&j.cells[i]))
            j.cells[out->difference_count++] = j.cells[i];
    qsort(j.cells, out->difference_count, sizeof *j.cells, largest_first);
    out->differences = j.cells;
    j.cells = NULL;
    return HXS_OK;
}

/* Takes the other reading's verdict if `is_better` says so, and leaves the ledger tallied to suit.
 */
static hxs_status try_reading(audit_verdict *verdict, audit *job, audit_reading reading,
                              bool (*is_better)(const audit_verdict *, int64_t excess_before),
                              hxs_error *err) {
    audit_reading before = verdict->reading;
    int64_t excess = excess_of(&verdict->whole.tally);
    audit_verdict_free(verdict);
    HXS_TRY(audit_judge_as(verdict, job, reading, err));
    if (is_better(verdict, excess))
        return HXS_OK;
    audit_verdict_free(verdict);
    return audit_judge_as(verdict, job, before, err);
}

static bool comes_closer(const audit_verdict *verdict, int64_t excess_before) {
    return llabs(excess_of(&verdict->whole.tally)) <= excess_before;
}

static bool agrees(const audit_verdict *verdict, int64_t excess_before) {
    (void)excess_before;
    return audit_agrees(verdict);
}

hxs_status audit_judge(audit_verdict *out, audit *job, audit_doubts doubts, hxs_error *err) {
    HXS_TRY(audit_judge_as(out, job, (audit_reading){doubts}, err));
    if (job->early > 0 && excess_of(&out->whole.tally) > 0)
        HXS_TRY(try_reading(out, job, (audit_reading){doubts, true}, comes_closer, err));
    if (out->surplus > 0 && out->repeats > 0 && job->book.after.horizon_s > 0)
        HXS_TRY(try_reading(out, job, (audit_reading){doubts, out->reading.counts_early, true},
                            agrees, err));
    return HXS_OK;
}

void audit_explain(hxs_buffer *out, const audit *job, const audit_verdict *verdict) {
    if (verdict->missing > 0 && job->unknown > 0)
        hxs_buffer_printf(out,
                          "The store has no checkpoint for %s of the source's records, so it may "
                          "never have consumed them.\n",
                          HXS_COUNT_TEXT(job->unknown));
    if (verdict->surplus == 0)
        return;
    if (job->gaps > 0)
        hxs_buffer_printf(out, "The store has consumed records that the source lacks: %s%s.\n",
                          job->first_gap, job->gaps > 1 ? ", and more" : "");
    else if (job->book.after.horizon_s > 0 && verdict->surplus <= verdict->repeats)
        hxs_buffer_printf(out, "A retry that is produced after the retry window counts again.\n");
    else
        hxs_buffer_printf(out, "The store may hold imported state, or events from elsewhere.\n");
}
