/* Counts for numbered keys, one period at a time, with each key's total and its peak. */
#ifndef HXS_TALLY_H
#define HXS_TALLY_H

#include "profile/history.h"

#define HXS_PERIOD_MASK ((UINT64_C(1) << HXS_WINDOW_BITS) - 1)

/* The period of events that count towards totals alone. */
#define HXS_UNRATED SIZE_MAX

/* Set in a total while its key is open, which is from its first count in a period to the end. */
#define HXS_OPEN (UINT64_C(1) << 63)

/* There is one for every active cell, so the period's own count is not kept here. */
typedef struct {
    uint64_t total;
    uint64_t best; /* a count above its inverted period, so that the earliest wins a tie */
} hxs_counter;

/* Starts zeroed. */
typedef struct {
    hxs_counter *counters;
    size_t count;
    uint32_t *open_keys;
    uint64_t *open_totals; /* what those keys' totals were before this period */
    size_t open_count;
} hxs_tally;

hxs_status hxs_tally_open(hxs_tally *tally, size_t count, hxs_error *err);
void hxs_tally_free(hxs_tally *tally);

static inline void hxs_tally_add(hxs_tally *tally, uint32_t key, uint64_t events) {
    uint64_t total = tally->counters[key].total;
    tally->open_keys[tally->open_count] = key;
    tally->open_totals[tally->open_count] = total;
    tally->open_count += !(total & HXS_OPEN);
    tally->counters[key].total = (total | HXS_OPEN) + events;
}

/* The count of open_keys[n] in this period. It may be 0. */
static inline uint64_t hxs_open_events(const hxs_tally *tally, size_t n) {
    return tally->counters[tally->open_keys[n]].total - HXS_OPEN - tally->open_totals[n];
}

/* Adds each row under its value in the column, or under keys[value] unless `keys` is NULL. */
void hxs_tally_rows(hxs_tally *tally, const hxs_rows *rows, hxs_column column,
                    const uint32_t *keys);

/* Ends the period. Each count is also added to `next` under next_keys[key], unless that is NULL. */
void hxs_tally_close(hxs_tally *tally, size_t period, hxs_tally *next, const uint32_t *next_keys);

/* Forgets the period's counts. */
void hxs_tally_clear(hxs_tally *tally);

/* An event whose time is unknown was still in some window. */
static inline uint64_t hxs_peak_of(const hxs_counter *counter) {
    return HXS_MAX(counter->best >> HXS_WINDOW_BITS, (uint64_t)(counter->total > 0));
}

static inline size_t hxs_peak_period_of(const hxs_counter *counter) {
    return counter->best >> HXS_WINDOW_BITS ? ~counter->best & HXS_PERIOD_MASK : HXS_UNRATED;
}

#endif
