/* The fewest buckets that bring each hot cell within the limit, proved on the sample's assets.
 *
 * A cell's count rises whenever a period fails under it, and the sample is replayed until none
 * does. Every count passed over failed somewhere, so the last is the least that holds. */
#include <math.h>

#include "profile/shares.h"
#include "profile/study.h"
#include "profile/verdict.h"

typedef struct {
    const hxs_study *study;
    const hxs_level *level;
    uint32_t *buckets; /* by cell; 0 unless it is hot */
    uint64_t *loads;   /* by bucket */
    hxs_shares shares; /* of the hot cells, in the open period */
    uint32_t *hints;   /* for those, by asset */

    uint64_t hottest; /* of any key */
    bool raised, hopeless;
    uint64_t chatty_events;
    uint32_t chatty_asset;
} trial;

static void free_trial(trial *t) {
    free(t->buckets);
    free(t->loads);
    free(t->hints);
    hxs_shares_free(&t->shares);
}

static bool holds(const hxs_study *study, uint64_t events) {
    return hxs_within(hxs_rate_of(study->result, events), study->result->limit_per_s);
}

static bool wants_period(void *context, size_t period) {
    const trial *t = context;
    return (uint64_t)t->study->timeline.periods[period].events > t->hottest;
}

static hxs_status add_shares(void *context, size_t period, const hxs_rows *rows, hxs_error *err) {
    (void)period;
    trial *t = context;
    for (size_t n = 0; n < rows->count; n++) {
        uint32_t cell = t->level->cell_of_place[rows->columns[HXS_COLUMN_PLACE][n]];
        uint32_t asset = rows->columns[HXS_COLUMN_ASSET][n];
        if (t->buckets[cell])
            HXS_TRY(hxs_shares_add(&t->shares, &t->hints[asset], cell, asset,
                                   hxs_row_events(rows, n), err));
    }
    return HXS_OK;
}

static uint64_t fullest_bucket(trial *t, const hxs_share *shares, size_t count, uint32_t buckets) {
    uint64_t fullest = 0;
    memset(t->loads, 0, buckets * sizeof *t->loads);
    for (size_t n = 0; n < count; n++) {
        uint64_t *load =
            &t->loads[hxs_asset_bucket_of(t->study, hxs_share_asset(shares[n]), buckets)];
        *load += shares[n].value;
        fullest = HXS_MAX(fullest, *load);
    }
    return fullest;
}

static void note_chatty(trial *t, hxs_share own) {
    const hxs_assets *names = &t->study->profile->assets;
    uint32_t asset = hxs_share_asset(own);
    t->hopeless = true;
    if (own.value > t->chatty_events ||
        (own.value == t->chatty_events &&
         hxs_span_compare(hxs_asset_name(names, asset), hxs_asset_name(names, t->chatty_asset)) <
             0)) {
        t->chatty_events = own.value;
        t->chatty_asset = asset;
    }
}

static void settle_cell(trial *t, const hxs_share *shares, size_t count) {
    uint32_t *buckets = &t->buckets[hxs_share_where(shares[0])];
    for (size_t n = 0; n < count; n++) {
        if (!holds(t->study, shares[n].value))
            note_chatty(t, shares[n]);
    }
    while (!t->hopeless) {
        uint64_t fullest = fullest_bucket(t, shares, count, *buckets);
        if (holds(t->study, fullest)) {
            t->hottest = HXS_MAX(t->hottest, fullest);
            return;
        }
        *buckets += 1 + *buckets / 128;
        t->raised = true;
        t->hopeless = *buckets > HXS_MAX_BUCKETS;
    }
}

static hxs_status settle_period(void *context, size_t period, hxs_error *err) {
    (void)period;
    trial *t = context;
    hxs_share *shares = t->shares.items;
    size_t count = t->shares.count;
    HXS_TRY(hxs_sort_pairs(shares, count, err));
    for (size_t first = 0, end; first < count; first = end) {
        uint64_t cell = hxs_share_where(shares[first]), events = 0;
        for (end = first; end < count && hxs_share_where(shares[end]) == cell; end++)
            events += shares[end].value;
        if (events > t->hottest)
            settle_cell(t, shares + first, end - first);
    }
    hxs_shares_clear(&t->shares);
    return HXS_OK;
}

/* Starts each hot cell at the count that an even split would need. Returns the hottest other. */
static uint64_t start_buckets(trial *t) {
    const hxs_profile_result *result = t->study->result;
    uint64_t hottest_plain = 0;
    for (size_t cell = 0; cell < t->level->count; cell++) {
        uint64_t peak = t->level->peaks[cell];
        double even = floor(hxs_rate_of(result, peak) / result->limit_per_s);
        if (holds(t->study, peak))
            hottest_plain = HXS_MAX(hottest_plain, peak);
        else
            t->buckets[cell] = (uint32_t)fmin(fmax(even, 2), HXS_MAX_BUCKETS);
    }
    return hottest_plain;
}

/* The salted keys, or INT64_MAX if with the plain ones they pass the bound on cells. */
static int64_t salted_keys(const trial *t) {
    int64_t salted = 0, plain = 0;
    for (size_t cell = 0; cell < t->level->count; cell++) {
        salted += t->buckets[cell];
        plain += t->buckets[cell] == 0;
    }
    return salted + plain <= t->study->result->limits.max_cells ? salted : INT64_MAX;
}

static bool could_win(const trial *t) {
    const hxs_composite *best = &t->study->result->composite;
    int64_t keys = salted_keys(t);
    return !t->hopeless && keys < INT64_MAX && (!best->salts || keys <= best->salted_keys);
}

static hxs_status adopt(hxs_composite *out, const trial *t, int resolution, hxs_error *err) {
    free(out->salts);
    free(out->chatty_asset);
    *out = (hxs_composite){.resolution = resolution,
                           .salted_keys = salted_keys(t),
                           .hottest_rate = hxs_rate_of(t->study->result, t->hottest)};
    HXS_TRY(HXS_NEW(out->salts, out->salted_keys, err));
    for (size_t cell = 0; cell < t->level->count; cell++) {
        if (t->buckets[cell])
            out->salts[out->salt_count++] =
                (hxs_salt){t->level->cells[cell], (int32_t)t->buckets[cell]};
    }
    qsort(out->salts, out->salt_count, sizeof *out->salts, hxs_compare_u64);
    return HXS_OK;
}

static hxs_status try_level(hxs_study *study, size_t index, hxs_error *err) {
    static const hxs_visitor visitor = {HXS_COLUMN_ASSET, wants_period, add_shares, settle_period};
    hxs_composite *out = &study->result->composite;
    const hxs_timeline *timeline = &study->timeline;
    HXS_AUTO(free_trial) trial t = {.study = study, .level = &study->levels[index], .raised = true};
    HXS_TRY(HXS_NEW(t.buckets, t.level->count, err));
    HXS_TRY(HXS_NEW_UNSET(t.loads, HXS_MAX_BUCKETS, err));
    HXS_TRY(HXS_NEW(t.hints, study->profile->assets.ids.count, err));
    uint64_t hottest_plain = start_buckets(&t);
    while (t.raised && could_win(&t)) {
        t.raised = false;
        t.hottest = hottest_plain;
        HXS_TRY(hxs_replay(&study->history, timeline->periods, 0, timeline->period_count, &visitor,
                           &t, err));
    }
    if (could_win(&t))
        return adopt(out, &t, study->result->resolutions[index].resolution, err);
    if (t.chatty_events && !out->salts && !out->chatty_asset) {
        hxs_span name = hxs_asset_name(&study->profile->assets, t.chatty_asset);
        out->chatty_rate = hxs_rate_of(study->result, t.chatty_events);
        if (!(out->chatty_asset = strndup(name.data, name.size)))
            return HXS_FAIL_MEMORY(err);
    }
    return HXS_OK;
}

/* From the finest, which usually needs the fewest keys and so rules others out unseen. A coarser
 * one wins a tie. */
hxs_status hxs_study_salting(hxs_study *study, hxs_error *err) {
    for (size_t index = study->result->resolution_count; index-- > 0;) {
        if (study->levels[index].count > 0)
            HXS_TRY(try_level(study, index, err));
    }
    return HXS_OK;
}
