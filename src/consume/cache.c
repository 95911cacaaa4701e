#include "consume/cache.h"

#include "base/sort.h"
#include "migrate/regions.h"

/* A slot takes about 2 KB, however few ids it has. */
enum { MOST_SLOTS = 128 * 1024, IDS_WORTH_A_SLOT = 16 };

enum { EVENTS_A_LOOK = 128 };

static void free_slots(hxs_cached_region *region) {
    for (size_t at = 0; region->slots && at < region->slot_count; at++) {
        if (region->slots[at])
            hxs_held_slot_free(&region->slots[at]->held);
        free(region->slots[at]);
    }
    free(region->slots);
    region->slots = NULL;
    region->slot_count = region->held_count = 0;
}

static void evict(hxs_cache *cache, int64_t unused_since_us, size_t least_ids_a_slot) {
    size_t kept = 0;
    hxs_map_free(&cache->by_cell);
    for (size_t i = 0; i < cache->count; i++) {
        hxs_cached_region *region = cache->regions[i];
        if (region->used_us >= unused_since_us &&
            region->ids.count >= least_ids_a_slot * region->held_count &&
            hxs_map_put(&cache->by_cell, region->record.region, kept, NULL) == HXS_OK) {
            cache->regions[kept++] = region;
            continue;
        }
        free_slots(region);
        hxs_id_index_free(&region->ids);
        hxs_record_free(&region->record);
        free(region);
    }
    cache->count = cache->loaded_count = kept;
}

void hxs_cache_evict(hxs_cache *cache, int64_t unused_since_us) {
    evict(cache, unused_since_us, 0);
}

void hxs_cache_trim(hxs_cache *cache, size_t touched) {
    cache->touches += touched;
    if (cache->touches < MOST_SLOTS)
        return;
    cache->touches = 0;
    size_t light = 0;
    for (size_t i = 0; i < cache->count; i++) {
        const hxs_cached_region *region = cache->regions[i];
        if (region->ids.count < IDS_WORTH_A_SLOT * region->held_count)
            light += region->held_count;
    }
    if (light > MOST_SLOTS)
        evict(cache, INT64_MIN, IDS_WORTH_A_SLOT);
}

void hxs_cache_free(hxs_cache *cache) {
    hxs_cache_evict(cache, INT64_MAX);
    free(cache->regions);
}

hxs_status hxs_cache_refresh_control(hxs_cache *cache, hxs_error *err) {
    hxs_control control;
    HXS_TRY(hxs_control_load(&control, cache->store, err));
    if (control.epoch != cache->control.epoch)
        hxs_cache_evict(cache, INT64_MAX);
    cache->control = control;
    return HXS_OK;
}

static hxs_status add_region(hxs_cache *cache, hxs_cell cell, hxs_error *err) {
    hxs_cached_region *region;
    HXS_TRY(HXS_GROW(cache->regions, cache->capacity, cache->count + 1, err));
    HXS_TRY(HXS_NEW(region, 1, err));
    region->record = (hxs_record){.epoch = cache->control.epoch, .region = cell};
    cache->regions[cache->count] = region;
    return hxs_map_put(&cache->by_cell, cell, cache->count++, err);
}

/* New regions are added in the store's order, so that every later pass walks memory in order. */
hxs_status hxs_cache_regions(hxs_cached_region **out, hxs_cache *cache, const hxs_cell *cells,
                             size_t count, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer missing = {0};
    for (size_t i = 0; i < count; i++) {
        size_t index = hxs_map_get(&cache->by_cell, cells[i]);
        if (index == HXS_MAP_MISSING)
            hxs_buffer_add(&missing, &(hxs_pair){cells[i], .value = i}, sizeof(hxs_pair));
        else
            out[i] = cache->regions[index];
    }
    HXS_TRY(hxs_buffer_status(&missing, err));
    hxs_pair *sorted = (hxs_pair *)missing.data;
    size_t missing_count = missing.size / sizeof *sorted;
    HXS_TRY(hxs_sort_pairs(sorted, missing_count, err));
    for (size_t i = 0; i < missing_count; i++) {
        if (i == 0 || sorted[i].key != sorted[i - 1].key)
            HXS_TRY(add_region(cache, sorted[i].key, err));
        out[sorted[i].value] = cache->regions[cache->count - 1];
    }
    return HXS_OK;
}

hxs_status hxs_cache_slot(hxs_cached_slot **out, hxs_cached_region *region, size_t at,
                          hxs_error *err) {
    if (!region->slots[at]) {
        hxs_cached_slot *slot;
        HXS_TRY(HXS_NEW(slot, 1, err));
        hxs_held_slot_init(&slot->held, &region->record, &region->record.current, at);
        slot->held.follows[HXS_IDS] = true;
        /* A new region's first slot is taken to be absent, until a lost save shows otherwise. */
        slot->held.loaded =
            region->is_new && region->record.generation == 0 && !region->record.current.inherited;
        slot->region = region;
        slot->at = at;
        region->slots[at] = slot;
        region->held_count++;
    }
    *out = region->slots[at];
    return HXS_OK;
}

/* Whether the index holds every id that the latest move carried over. */
static bool knows_moved_ids(const hxs_cached_region *region) {
    const hxs_slot_set *sources = &region->record.previous;
    if (region->record.generation != region->generation + 1 || region->slot_count != sources->count)
        return false;
    for (size_t at = 0; at < sources->count; at++) {
        const hxs_cached_slot *slot = region->slots[at];
        if (sources->refs[at].id_end.position > (slot ? slot->held.read_to[HXS_IDS].position : 0))
            return false;
    }
    return true;
}

/* Brings the slots in line with a record that was just read. After a move the index is kept if it
 * can be, so that a region's events do not wait while its ids are read again. */
static hxs_status follow_record(hxs_cached_region *region, hxs_error *err) {
    const hxs_slot_set *set = &region->record.current;
    if (region->slots && region->generation == region->record.generation) {
        /* Whether a slot needs opening can be told only from a head read after the record. */
        for (size_t at = 0; at < region->slot_count; at++)
            if (region->slots[at])
                region->slots[at]->held.loaded = false;
        return HXS_OK;
    }
    bool keeps_index = region->slots && knows_moved_ids(region);
    free_slots(region);
    if (!keeps_index)
        hxs_id_index_free(&region->ids);
    HXS_TRY(HXS_NEW(region->slots, set->count, err));
    region->slot_count = set->count;
    region->generation = region->record.generation;
    for (size_t at = 0; at < set->count && keeps_index; at++) {
        hxs_cached_slot *slot;
        if (set->refs[at].id_end.position == 0)
            continue;
        HXS_TRY(hxs_cache_slot(&slot, region, at, err));
        slot->held.read_to[HXS_IDS] = set->refs[at].id_end;
    }
    /* An only slot is sure to be needed, and made now it lies in the same order as its region. */
    return set->count == 1 ? hxs_cache_slot(&(hxs_cached_slot *){NULL}, region, 0, err) : HXS_OK;
}

static hxs_status follow_records(hxs_record *const *records, size_t count, hxs_error *err) {
    for (size_t i = 0; i < count; i++)
        HXS_TRY(follow_record((hxs_cached_region *)records[i], err));
    return HXS_OK;
}

static hxs_status enter_next_epoch(hxs_cache *cache, const hxs_record *closed, hxs_error *err) {
    hxs_record witness = {.epoch = closed->epoch, .region = closed->region};
    HXS_TRY(hxs_cache_refresh_control(cache, err));
    return cache->control.epoch > witness.epoch ? HXS_OK : hxs_record_disagrees(&witness, err);
}

hxs_status hxs_cache_load(bool *outdated, hxs_cache *cache, hxs_error *err) {
    size_t count = cache->count - cache->loaded_count;
    *outdated = false;
    if (count == 0)
        return HXS_OK;
    HXS_AUTO_FREE hxs_record **records = NULL;
    HXS_TRY(HXS_NEW(records, count, err));
    for (size_t i = 0; i < count; i++)
        records[i] = &cache->regions[cache->loaded_count + i]->record;
    HXS_TRY(hxs_records_load(cache->store, records, count, err));
    for (size_t i = 0; i < count; i++)
        ((hxs_cached_region *)records[i])->is_new = records[i]->stamp == HXS_ABSENT;
    HXS_TRY(hxs_regions_create(outdated, cache->store, &cache->control, records, count, err));
    cache->loaded_count = cache->count;
    return *outdated ? enter_next_epoch(cache, records[0], err)
                     : follow_records(records, count, err);
}

static uint64_t region_of(const void *record) {
    return ((const hxs_record *)record)->region;
}

hxs_status hxs_cache_look_ahead(hxs_cache *cache, hxs_cached_region *const *regions, size_t count,
                                hxs_error *err) {
    HXS_AUTO_FREE hxs_record **records = NULL;
    HXS_TRY(HXS_NEW(records, count / EVENTS_A_LOOK, err));
    size_t sampled = 0, distinct = 0;
    for (size_t i = EVENTS_A_LOOK - 1; i < count; i += EVENTS_A_LOOK)
        if (regions[i]->slots)
            records[sampled++] = &regions[i]->record;
    HXS_TRY(hxs_sort_pointers((void **)records, sampled, region_of, err));
    for (size_t i = 0; i < sampled; i++)
        if (distinct == 0 || records[i] != records[distinct - 1])
            records[distinct++] = records[i];
    HXS_TRY(hxs_records_renew(cache->store, records, &distinct, err));
    return follow_records(records, distinct, err);
}

hxs_status hxs_cache_mark_stale(hxs_cache *cache, const hxs_slot_list *slots, hxs_error *err) {
    HXS_AUTO_FREE hxs_read *reads = NULL;
    HXS_TRY(HXS_NEW(reads, slots->count, err));
    for (size_t i = 0; i < slots->count; i++)
        reads[i] = (hxs_read){slots->items[i]->name, .stamp_only = true};
    HXS_TRY(hxs_store_read(cache->store, reads, slots->count, err));
    for (size_t i = 0; i < slots->count; i++)
        ((hxs_cached_slot *)slots->items[i])->is_stale = reads[i].stamp != slots->items[i]->stamp;
    return HXS_OK;
}

static hxs_status claim_slots(hxs_cache *cache, hxs_record *const *records, size_t count,
                              hxs_error *err) {
    for (size_t i = 0; i < count; i++) {
        const hxs_cached_region *region = (hxs_cached_region *)records[i];
        for (size_t at = 0; at < region->slot_count; at++)
            records[i]->current.refs[at].in_use |= region->slots[at] != NULL;
    }
    HXS_TRY(hxs_records_save(NULL, cache->store, records, count, err));
    return follow_records(records, count, err);
}

static hxs_status follow_moves(hxs_cache *cache, hxs_record **records, size_t count,
                               hxs_error *err) {
    HXS_TRY(hxs_records_load(cache->store, records, count, err));
    /* Only a move that still stands in the way is helped, not one that began after it. */
    size_t stalled = 0;
    for (size_t i = 0; i < count; i++) {
        hxs_record *record = records[i];
        if (record->generation != ((hxs_cached_region *)record)->generation)
            continue;
        if (record->stage != HXS_MOVING)
            return record->closed ? enter_next_epoch(cache, record, err)
                                  : hxs_record_disagrees(record, err);
        records[i] = records[stalled];
        records[stalled++] = record;
    }
    HXS_TRY(hxs_moves_commit(cache->store, records, stalled, err));
    return follow_records(records, count, err);
}

hxs_status hxs_cache_unblock(hxs_cache *cache, hxs_cached_region *const *regions, size_t count,
                             hxs_error *err) {
    HXS_AUTO_FREE hxs_record **records = NULL;
    HXS_TRY(HXS_NEW(records, count, err));
    size_t blocked = 0, claiming = count;
    for (size_t i = 0; i < count; i++) {
        hxs_cached_region *region = regions[i];
        bool is_blocked = region->is_blocked || region->record.closed;
        records[is_blocked ? blocked++ : --claiming] = &region->record;
        region->is_blocked = region->needs_slot = false;
    }
    HXS_TRY(claim_slots(cache, records + claiming, count - claiming, err));
    return follow_moves(cache, records, blocked, err);
}
