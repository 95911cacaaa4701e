#include "profile/tally.h"

hxs_status hxs_tally_open(hxs_tally *tally, size_t count, hxs_error *err) {
    *tally = (hxs_tally){.count = count};
    HXS_TRY(HXS_NEW_LARGE(tally->counters, count, err));
    HXS_TRY(HXS_NEW_UNSET(tally->open_keys, count + 1, err));
    return HXS_NEW_UNSET(tally->open_totals, count + 1, err);
}

void hxs_tally_free(hxs_tally *tally) {
    free(tally->counters);
    free(tally->open_keys);
    free(tally->open_totals);
    *tally = (hxs_tally){0};
}

/* With more rows than keys, it is quicker to open them all first. */
static void open_all(hxs_tally *tally) {
    hxs_tally local = *tally;
    for (uint32_t key = 0; local.open_count < local.count; key++)
        hxs_tally_add(&local, key, 0);
    *tally = local;
}

void hxs_tally_rows(hxs_tally *tally, const hxs_rows *rows, hxs_column column,
                    const uint32_t *keys) {
    enum { STRIDE = 256 };
    if (rows->count >= tally->count && !rows->columns[HXS_COLUMN_WEIGHT]) {
        const uint32_t *values = rows->columns[column];
        hxs_counter *counters = tally->counters;
        open_all(tally);
        for (size_t n = 0, count = rows->count; n < count; n++)
            counters[keys ? keys[values[n]] : values[n]].total++;
        return;
    }
    hxs_tally local = *tally; /* stays in registers */
    hxs_rows from = *rows;
    uint32_t found[STRIDE];
    for (size_t start = 0; start < from.count; start += STRIDE) {
        size_t count = HXS_MIN(from.count - start, STRIDE);
        const uint32_t *values = from.columns[column] + start;
        /* In a loop of their own, the cache misses overlap. */
        for (size_t n = 0; n < count; n++) {
            found[n] = keys ? keys[values[n]] : values[n];
            __builtin_prefetch(&local.counters[found[n]]);
        }
        for (size_t n = 0; n < count; n++)
            hxs_tally_add(&local, found[n], hxs_row_events(&from, start + n));
    }
    *tally = local;
}

void hxs_tally_close(hxs_tally *tally, size_t period, hxs_tally *next, const uint32_t *next_keys) {
    uint64_t rated = period == HXS_UNRATED ? 0 : UINT64_MAX, when = ~period & HXS_PERIOD_MASK;
    hxs_tally from = *tally, into = next_keys ? *next : (hxs_tally){0};
    bool few = next_keys && into.count <= from.open_count;
    if (few)
        open_all(&into);
    for (size_t n = 0; n < from.open_count; n++) {
        uint32_t key = from.open_keys[n];
        hxs_counter *counter = &from.counters[key];
        uint64_t events = hxs_open_events(&from, n),
                 score = (events << HXS_WINDOW_BITS | when) & rated;
        counter->total -= HXS_OPEN;
        counter->best = HXS_MAX(counter->best, score);
        if (few)
            into.counters[next_keys[key]].total += events;
        else if (next_keys)
            hxs_tally_add(&into, next_keys[key], events);
    }
    tally->open_count = 0;
    if (next_keys)
        *next = into;
}

void hxs_tally_clear(hxs_tally *tally) {
    for (size_t n = 0; n < tally->open_count; n++)
        tally->counters[tally->open_keys[n]].total = tally->open_totals[n];
    tally->open_count = 0;
}
