/* What a consumer remembers of the regions that it writes. It may be out of date: every write is a
 * swap on the slot as remembered, and a lost one brings the truth back. */
#ifndef HXS_CACHE_H
#define HXS_CACHE_H

#include <stdatomic.h>

#include "base/map.h"
#include "consume/id_index.h"
#include "store/control.h"
#include "store/slots.h"

typedef struct hxs_cached_region hxs_cached_region;

typedef struct {
    hxs_held_slot held; /* first, so that an hxs_slot_list can lead back here */
    hxs_cached_region *region;
    size_t at;             /* in the record's current set */
    uint32_t first, count; /* its events in this round */
    atomic_bool is_stale;  /* seen to have changed in this round, so that its swap would be lost */
} hxs_cached_slot;

struct hxs_cached_region {
    hxs_record record;             /* first, for the same reason */
    uint64_t generation;           /* that `slots` belong to */
    hxs_cached_slot **slots;       /* NULL where a slot has not been needed */
    size_t slot_count, held_count; /* all, and those that are not NULL */
    hxs_id_index ids;
    int64_t used_us;
    bool is_new;     /* had no record a moment ago */
    bool needs_slot; /* has events for a slot that is not in use */
    bool is_blocked; /* has events for a slot that is sealed, or for none */
};

typedef struct {
    hxs_store *store;
    hxs_control control;
    hxs_map by_cell;
    hxs_cached_region **regions;
    size_t count, capacity;
    size_t loaded_count; /* the regions after these were just added */
    size_t touches;      /* of slots, since they were last counted */
} hxs_cache;

/* Forgets the regions that have not been used since then. */
void hxs_cache_evict(hxs_cache *cache, int64_t unused_since_us);

/* Call it after writing so many slots. Where most events have a cell to themselves, it forgets the
 * regions that are cheap to read again, so that memory follows the ids and not the cells. */
void hxs_cache_trim(hxs_cache *cache, size_t touched);
void hxs_cache_free(hxs_cache *cache);

/* Reads the control object again, and forgets everything if the epoch has changed. */
hxs_status hxs_cache_refresh_control(hxs_cache *cache, hxs_error *err);

/* Finds the region of each cell, and adds those that are missing. */
hxs_status hxs_cache_regions(hxs_cached_region **out, hxs_cache *cache, const hxs_cell *cells,
                             size_t count, hxs_error *err);

/* Reads or creates the records of regions just added. *outdated means that the cache was emptied
 * instead, since the epoch has ended. */
hxs_status hxs_cache_load(bool *outdated, hxs_cache *cache, hxs_error *err);

/* Follows the moves of the busiest among these regions, one for each event of a batch. That is
 * cheaper than to admit their events for a swap that is lost. */
hxs_status hxs_cache_look_ahead(hxs_cache *cache, hxs_cached_region *const *regions, size_t count,
                                hxs_error *err);

/* Sets `is_stale` on those of the slots that have changed in the store. Of the rest of a slot it
 * reads only the name and the stamp, so another thread may be filling it. */
hxs_status hxs_cache_mark_stale(hxs_cache *cache, const hxs_slot_list *slots, hxs_error *err);

hxs_status hxs_cache_slot(hxs_cached_slot **out, hxs_cached_region *region, size_t at,
                          hxs_error *err);

/* Makes the regions that need a slot or are blocked writable, helping their moves along. It may
 * empty the cache. */
hxs_status hxs_cache_unblock(hxs_cache *cache, hxs_cached_region *const *regions, size_t count,
                             hxs_error *err);

#endif
