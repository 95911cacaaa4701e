/* Expiring ids. The horizon follows the slowest partition, not the clock, and whichever consumer
 * advances it sweeps the store. */
#ifndef HXS_EXPIRY_H
#define HXS_EXPIRY_H

#include "store/store.h"

/* Starts zeroed. */
typedef struct {
    int64_t next_check_us;

    uint64_t epoch;
    uint32_t horizon_s;
    hxs_cell *regions;
    size_t region_count, swept;
} hxs_expiry;

void hxs_expiry_free(hxs_expiry *expiry);

static inline bool hxs_expiry_is_sweeping(const hxs_expiry *expiry) {
    return expiry->swept < expiry->region_count;
}

static inline bool hxs_expiry_is_due(const hxs_expiry *expiry, int64_t now_us) {
    return !hxs_expiry_is_sweeping(expiry) && now_us >= expiry->next_check_us;
}

/* Begins a sweep if the horizon can advance by a quarter of the retry window. */
hxs_status hxs_expiry_check(hxs_expiry *expiry, hxs_store *store, hxs_error *err);

/* Does a few megabytes of the sweep, if there is one. */
hxs_status hxs_expiry_sweep(hxs_expiry *expiry, hxs_store *store, hxs_error *err);

#endif
