/* Counts for numbered keys, one period at a time, with each key's total and its peak. */
#ifndef HXS_TALLY_H
#define HXS_TALLY_H

#include "profile/history.h"

#define HXS_PERIOD_MASK ((UINT64_C(1) << HXS_WINDOW_BITS) - 1)

/* The period of events that count towards totals alone. */
#define HXS_UNRATED SIZE_MAX

typedef struct {
    uint64_t now;
    uint64_t total;
    uint64_t best; /* a count above its inverted period, so that the earliest wins a tie */
    uint32_t next; /* the key that this one feeds in another tally, such as its partition */
} hxs_counter;

/* Starts zeroed. */
typedef struct {
    hxs_counter *counters;
    size_t count;
    uint32_t *touched; /* the keys that have a count in this period */
    size_t touched_count;
} hxs_tally;

hxs_status hxs_tally_open(hxs_tally *tally, size_t count, hxs_error *err);
void hxs_tally_free(hxs_tally *tally);

static inline void hxs_tally_add(hxs_tally *tally, uint32_t key, uint64_t events) {
    tally->touched[tally->touched_count] = key;
    tally->touched_count += tally->counters[key].now == 0;
    tally->counters[key].now += events;
}

/* Adds each row under its value in the column, or under keys[value] unless `keys` is NULL. */
void hxs_tally_rows(hxs_tally *tally, const hxs_rows *rows, hxs_column column,
                    const uint32_t *keys);

/* Ends the period. Each count is also added to `next`, if that is open. */
void hxs_tally_close(hxs_tally *tally, size_t period, hxs_tally *next);

/* Forgets the period's counts. */
void hxs_tally_clear(hxs_tally *tally);

/* An event whose time is unknown was still in some window. */
static inline uint64_t hxs_peak_of(const hxs_counter *counter) {
    return HXS_MAX(counter->best >> HXS_WINDOW_BITS, (uint64_t)(counter->total > 0));
}

static inline size_t hxs_peak_period_of(const hxs_counter *counter) {
    return counter->best ? ~counter->best & HXS_PERIOD_MASK : HXS_UNRATED;
}

#endif
