/* The events of one window by where they were, a place or a cell, and by asset. */
#ifndef HXS_SHARES_H
#define HXS_SHARES_H

#include "base/map.h"
#include "base/sort.h"

/* The key sorts by where, then by asset. The value is the number of events. */
typedef hxs_pair hxs_share;

/* Starts zeroed. */
typedef struct {
    hxs_share *items;
    size_t count, capacity;
    hxs_map index;
} hxs_shares;

static inline uint32_t hxs_share_where(hxs_share share) {
    return (uint32_t)(share.key >> 32) - 1;
}

static inline uint32_t hxs_share_asset(hxs_share share) {
    return (uint32_t)share.key;
}

/* `hint` is any number, and becomes the share's index. Keeping one for each asset or place spares
 * most lookups. */
static inline hxs_status hxs_shares_add(hxs_shares *shares, uint32_t *hint, uint32_t where,
                                        uint32_t asset, uint64_t events, hxs_error *err) {
    uint64_t key = ((uint64_t)where + 1) << 32 | asset;
    size_t at = *hint < shares->count && shares->items[*hint].key == key
                    ? *hint
                    : hxs_map_get(&shares->index, key);
    *hint = (uint32_t)HXS_MIN(at, shares->count);
    if (at != HXS_MAP_MISSING) {
        shares->items[at].value += events;
        return HXS_OK;
    }
    HXS_TRY(HXS_GROW(shares->items, shares->capacity, shares->count + 1, err));
    shares->items[shares->count] = (hxs_share){key, .value = events};
    return hxs_map_put(&shares->index, key, shares->count++, err);
}

/* The index is kept for the next window, unless wiping it would cost more than filling it did. */
static inline void hxs_shares_clear(hxs_shares *shares) {
    hxs_map *index = &shares->index;
    if (index->entries && index->mask / 16 <= shares->count) {
        memset(index->entries, 0, (index->mask + 1) * sizeof *index->entries);
        index->count = 0;
    } else {
        hxs_map_free(index);
        *index = (hxs_map){0};
    }
    shares->count = 0;
}

static inline void hxs_shares_free(hxs_shares *shares) {
    free(shares->items);
    hxs_map_free(&shares->index);
}

#endif
