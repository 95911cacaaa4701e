/* The ids that a consumer knows a region to hold. The store keeps ids as a compact log, and this
 * index over it answers each event without a round trip. */
#ifndef HXS_ID_INDEX_H
#define HXS_ID_INDEX_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/base.h"

/* 96 bits of hash: among three million ids, a new one is mistaken for one of them once in 10^22. */
typedef struct {
    uint64_t hash;
    uint32_t more_hash;
    uint32_t admitted_s; /* zero where the entry is free */
} hxs_id_print;

static inline hxs_id_print hxs_id_print_of(hxs_span id, uint32_t admitted_s) {
    XXH128_hash_t hash = XXH3_128bits(id.data, id.size);
    return (hxs_id_print){hash.high64, (uint32_t)hash.low64, admitted_s};
}

/* Starts zeroed. */
typedef struct {
    hxs_id_print *entries;
    size_t count, mask;
    unsigned shift;
} hxs_id_index;

void hxs_id_index_free(hxs_id_index *index);

/* Makes room for `extra` more, and may forget those admitted before `horizon_s` to do so. */
hxs_status hxs_id_index_reserve(hxs_id_index *index, size_t extra, uint32_t horizon_s,
                                hxs_error *err);

static inline hxs_id_print *hxs_id_index_home(const hxs_id_index *index, hxs_id_print print) {
    return &index->entries[print.hash >> index->shift];
}

/* The entry that holds the print, or the free one where it belongs. */
static inline hxs_id_print *hxs_id_index_find(const hxs_id_index *index, hxs_id_print print) {
    for (size_t at = print.hash >> index->shift;; at = (at + 1) & index->mask) {
        hxs_id_print *entry = &index->entries[at];
        if (!entry->admitted_s ||
            (entry->hash == print.hash && entry->more_hash == print.more_hash))
            return entry;
    }
}

/* Whether it was new. Room is reserved. */
static inline bool hxs_id_index_add(hxs_id_index *index, hxs_id_print print) {
    hxs_id_print *entry = hxs_id_index_find(index, print);
    if (entry->admitted_s)
        return false;
    *entry = print;
    index->count++;
    return true;
}

void hxs_id_index_remove(hxs_id_index *index, hxs_id_print print);

/* Adds every id of a log. */
hxs_status hxs_id_index_learn(hxs_id_index *index, hxs_span log, uint32_t horizon_s,
                              hxs_error *err);

#endif
