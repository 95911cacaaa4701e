#include "profile/tally.h"

hxs_status hxs_tally_open(hxs_tally *tally, size_t count, hxs_error *err) {
    *tally = (hxs_tally){.count = count};
    HXS_TRY(HXS_NEW_LARGE(tally->counters, count, err));
    return HXS_NEW_UNSET(tally->touched, count + 1, err);
}

void hxs_tally_free(hxs_tally *tally) {
    free(tally->counters);
    free(tally->touched);
    *tally = (hxs_tally){0};
}

/* With more rows than keys, it is quicker to find the touched keys afterwards. */
static void find_touched(hxs_tally *tally) {
    size_t touched = 0;
    for (uint32_t key = 0; key < tally->count; key++) {
        tally->touched[touched] = key;
        touched += tally->counters[key].now > 0;
    }
    tally->touched_count = touched;
}

void hxs_tally_rows(hxs_tally *tally, const hxs_rows *rows, hxs_column column,
                    const uint32_t *keys) {
    enum { STRIDE = 256 };
    if (rows->count >= tally->count && !rows->columns[HXS_COLUMN_WEIGHT]) {
        const uint32_t *values = rows->columns[column];
        hxs_counter *counters = tally->counters;
        for (size_t n = 0, count = rows->count; n < count; n++)
            counters[keys ? keys[values[n]] : values[n]].now++;
        find_touched(tally);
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

void hxs_tally_close(hxs_tally *tally, size_t period, hxs_tally *next) {
    uint64_t rated = period == HXS_UNRATED ? 0 : UINT64_MAX, when = ~period & HXS_PERIOD_MASK;
    hxs_tally from = *tally, into = next ? *next : (hxs_tally){0};
    bool few = into.counters && into.count <= from.touched_count;
    for (size_t n = 0; n < from.touched_count; n++) {
        hxs_counter *counter = &from.counters[from.touched[n]];
        uint64_t events = counter->now, score = (events << HXS_WINDOW_BITS | when) & rated;
        counter->now = 0;
        counter->total += events;
        counter->best = HXS_MAX(counter->best, score);
        if (few)
            into.counters[counter->next].now += events;
        else if (into.counters)
            hxs_tally_add(&into, counter->next, events);
    }
    if (few)
        find_touched(&into);
    tally->touched_count = 0;
    if (next)
        *next = into;
}

void hxs_tally_clear(hxs_tally *tally) {
    while (tally->touched_count > 0)
        tally->counters[tally->touched[--tally->touched_count]].now = 0;
}
