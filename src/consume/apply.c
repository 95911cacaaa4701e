/* Applying a batch, in rounds: route the events that are left to slots, read what is new in those,
 * write each by one swap, and unblock the rest. Without a move or a rival, one round does it. */
#include <inttypes.h>
#include <stdio.h>

#include "base/sort.h"
#include "consume/consumer.h"
#include "consume/effects.h"
#include "consume/pipeline.h"

enum {
    PENDING = UINT8_MAX,
    OFFSET_ID_SIZE = 40,
    PREFETCH_AHEAD = 8,
    BLOCK = 512, /* events that are routed together, within the processor's nearest cache */
    EVENTS_LIKE_A_SLOT = 8,
    BUSY_SLOT_EVENTS = 1024,
    EVENTS_WATCHED = 128 * 1024,
};

typedef struct {
    hxs_consumer *consumer;
    const hxs_events *events;
    hxs_effects effects;
    uint8_t *outcomes; /* by row */
    bool *maybe_ours;  /* by row: a write whose reply was lost may have admitted it */
    int64_t now_us;

    /* By place among the events that are left. */
    size_t left;
    uint32_t *rows;
    hxs_cached_region **regions;
    hxs_cached_slot **slots; /* NULL if blocked */
    hxs_cell *cells;         /* at the regions' resolution */

    size_t placed; /* how many have a slot */
    uint32_t *rows_by_slot;
    hxs_id_print *prints; /* in the same order */
    hxs_slot_list touched, writing;
    size_t slots_written; /* in all rounds */
    hxs_cached_region **blocked;
    size_t blocked_count;
    hxs_buffer facts;
    hxs_fact_set folded;
} batch;

static void batch_free(batch *b) {
    hxs_slot_list_free(&b->touched);
    hxs_slot_list_free(&b->writing);
    hxs_buffer_free(&b->facts);
    hxs_fact_set_free(&b->folded);
}

static void *carve(char **at, size_t size) {
    *at += size;
    return *at - size;
}

static hxs_status allocate(batch *b, hxs_error *err) {
    size_t n = b->events->count;
    b->consumer->scratch.failed = false;
    char *at =
        hxs_buffer_room(&b->consumer->scratch, n * (sizeof(hxs_id_print) + 4 * sizeof(uint64_t) +
                                                    2 * sizeof(uint32_t) + 2));
    if (!at)
        return HXS_FAIL_MEMORY(err);
    b->prints = carve(&at, n * sizeof(hxs_id_print));
    b->cells = carve(&at, n * sizeof(hxs_cell));
    b->regions = carve(&at, n * sizeof(void *));
    b->slots = carve(&at, n * sizeof(void *));
    b->blocked = carve(&at, n * sizeof(void *));
    b->rows = carve(&at, n * sizeof(uint32_t));
    b->rows_by_slot = carve(&at, n * sizeof(uint32_t));
    b->outcomes = carve(&at, n);
    b->maybe_ours = memset(carve(&at, n), 0, n);
    return HXS_OK;
}

static const hxs_partition *partition_of(const batch *b, size_t row) {
    return b->events->offset ? &b->consumer->partitions.items[b->events->partition[row]] : NULL;
}

/* Drops the events that are settled, or that a checkpoint covers. */
static void keep_pending(batch *b) {
    size_t kept = 0;
    for (size_t i = 0; i < b->left; i++) {
        uint32_t row = b->rows[i];
        if (b->outcomes[row] != PENDING)
            continue;
        const hxs_partition *partition = partition_of(b, row);
        if (partition && b->events->offset[row] <= partition->held.value.consumed)
            b->outcomes[row] = HXS_REDELIVERED;
        else
            b->rows[kept++] = row;
    }
    b->left = kept;
}

/* At most a block of rows. */
static hxs_status locate(hxs_cell *cells, const batch *b, const uint32_t *rows, size_t count,
                         int resolution, hxs_error *err) {
    double lat_deg[BLOCK], lon_deg[BLOCK];
    if (count == 0)
        return HXS_OK;
    for (size_t i = 0; i < count; i++) {
        lat_deg[i] = b->events->lat_deg[rows[i]];
        lon_deg[i] = b->events->lon_deg[rows[i]];
    }
    return hxs_points_to_cells(cells, lat_deg, lon_deg, count, resolution, err);
}

static hxs_status find_regions(bool *outdated, batch *b, hxs_error *err) {
    hxs_cache *cache = &b->consumer->cache;
    for (size_t i = 0; i < b->left; i += BLOCK)
        HXS_TRY(locate(b->cells + i, b, b->rows + i, HXS_MIN(b->left - i, BLOCK),
                       cache->control.resolution, err));
    HXS_TRY(hxs_cache_regions(b->regions, cache, b->cells, b->left, err));
    HXS_TRY(hxs_cache_look_ahead(cache, b->regions, b->left, err));
    return hxs_cache_load(outdated, cache, err);
}

static void block(batch *b, hxs_cached_region *region, bool needs_slot) {
    if (!region->is_blocked && !region->needs_slot)
        b->blocked[b->blocked_count++] = region;
    *(needs_slot ? &region->needs_slot : &region->is_blocked) = true;
}

static inline hxs_status assign_slot(batch *b, size_t i, size_t at, hxs_error *err) {
    hxs_cached_region *region = b->regions[i];
    const hxs_slot_set *set = &region->record.current;
    hxs_cached_slot *slot = at < set->count ? region->slots[at] : NULL;
    b->slots[i] = NULL;
    if (!slot || slot->count == 0) {
        region->used_us = b->now_us;
        if (at < set->count)
            HXS_TRY(hxs_cache_slot(&slot, region, at, err));
        if (!slot || !set->refs[at].in_use) {
            block(b, region, slot != NULL);
            return HXS_OK;
        }
        HXS_TRY(hxs_slot_list_add(&b->touched, &slot->held, err));
    }
    slot->count++;
    b->slots[i] = slot;
    return HXS_OK;
}

static hxs_status assign_unmoved(batch *b, const uint32_t *places, size_t count, hxs_error *err) {
    for (const uint32_t *i = places; i < places + count; i++) {
        const hxs_slot_set *set = &b->regions[*i]->record.current;
        HXS_TRY(assign_slot(b, *i, hxs_slot_set_find_at(set, b->cells[*i], &(uint32_t){0}), err));
    }
    return HXS_OK;
}

static hxs_status assign_moved(batch *b, const uint32_t *places, size_t count, int resolution,
                               hxs_error *err) {
    hxs_consumer *consumer = b->consumer;
    uint32_t rows[BLOCK];
    hxs_cell cells[BLOCK];
    for (size_t k = 0; k < count; k++)
        rows[k] = b->rows[places[k]];
    HXS_TRY(locate(cells, b, rows, count, resolution, err));
    for (size_t k = 0; k < count; k++) {
        const hxs_slot_set *set = &b->regions[places[k]]->record.current;
        size_t hash = hxs_mix(cells[k] + (uintptr_t)set) % HXS_COUNT_OF(consumer->guesses);
        size_t at = hxs_slot_set_find_at(set, cells[k], &consumer->guesses[hash]);
        HXS_TRY(assign_slot(b, places[k], at, err));
    }
    return HXS_OK;
}

/* The position decides the slot, at whichever resolution its region's state now has. */
static hxs_status find_slots(batch *b, size_t first, size_t end, hxs_error *err) {
    unsigned resolutions = 0;
    for (size_t i = first; i < end; i++)
        resolutions |= 1U << b->regions[i]->record.current.resolution;
    for (; resolutions; resolutions &= resolutions - 1) {
        int resolution = __builtin_ctz(resolutions);
        uint32_t places[BLOCK];
        size_t count = 0;
        /* Without a branch, since moved and unmoved regions' events alternate at random. */
        for (size_t i = first; i < end; i++) {
            places[count] = (uint32_t)i;
            count += b->regions[i]->record.current.resolution == resolution;
        }
        HXS_TRY(resolution == b->consumer->cache.control.resolution
                    ? assign_unmoved(b, places, count, err)
                    : assign_moved(b, places, count, resolution, err));
    }
    return HXS_OK;
}

static hxs_span id_of(const batch *b, size_t row, char made[OFFSET_ID_SIZE]) {
    hxs_span id = hxs_text_at(b->events->id, row);
    const hxs_partition *partition = partition_of(b, row);
    if (id.size > 0 || !partition)
        return id;
    return (hxs_span){made, (size_t)snprintf(made, OFFSET_ID_SIZE, "%016" PRIx64 ":%" PRId64,
                                             partition->name_hash, b->events->offset[row])};
}

static hxs_cached_slot *slot_at(const hxs_slot_list *list, size_t i) {
    return (hxs_cached_slot *)list->items[i];
}

/* Neighbours in the store share its pages, and a region's slots share its index. */
static uint64_t store_order(const void *item) {
    const hxs_cached_slot *slot = item;
    return slot->region->record.region + slot->at;
}

static void group_by_slot(batch *b, uint32_t now_s) {
    b->placed = 0;
    for (size_t i = 0; i < b->touched.count; i++) {
        hxs_cached_slot *slot = slot_at(&b->touched, i);
        slot->first = (uint32_t)b->placed;
        b->placed += slot->count;
        slot->count = 0;
    }
    for (size_t i = 0; i < b->left; i++) {
        hxs_cached_slot *slot = b->slots[i];
        if (!slot)
            continue;
        char made[OFFSET_ID_SIZE];
        size_t place = slot->first + slot->count++;
        b->rows_by_slot[place] = b->rows[i];
        b->prints[place] = hxs_id_print_of(id_of(b, b->rows[i], made), now_s);
    }
}

/* Learns the ids that others have added, and fetches facts that are due to be folded. */
static hxs_status read_slots(batch *b, hxs_error *err) {
    HXS_AUTO(hxs_slot_list_free) hxs_slot_list unread = {0};
    for (size_t i = 0; i < b->touched.count; i++) {
        hxs_held_slot *held = b->touched.items[i];
        held->follows[HXS_FACTS] = held->loaded && hxs_slot_wants_folding(&held->slot);
        held->read_to[HXS_FACTS] = (hxs_cursor){0};
        held->fresh[HXS_FACTS].size = 0;
        if (!hxs_held_slot_is_read(held))
            HXS_TRY(hxs_slot_list_add(&unread, held, err));
    }
    while (unread.count > 0) {
        HXS_TRY(hxs_slots_read_some(b->consumer->cache.store, &unread, HXS_READ_BYTES, err));
        size_t kept = 0;
        for (size_t i = 0; i < unread.count; i++) {
            hxs_cached_slot *slot = slot_at(&unread, i);
            hxs_buffer *ids = &slot->held.fresh[HXS_IDS];
            if (ids->size > 0)
                HXS_TRY(hxs_id_index_learn(&slot->region->ids, hxs_buffer_span(ids),
                                           b->consumer->horizon_s, err));
            hxs_buffer_free(ids);
            if (!hxs_held_slot_is_read(&slot->held))
                unread.items[kept++] = &slot->held;
        }
        unread.count = kept;
    }
    return HXS_OK;
}

/* A consumer that stalled may find that others consumed its batch and that the ids have expired
 * since. So when the horizon has moved, the checkpoints are read again before anything is added. */
static hxs_status check_horizon(bool *moved, batch *b, hxs_error *err) {
    hxs_consumer *consumer = b->consumer;
    uint32_t horizon_s;
    HXS_TRY(hxs_horizon_load(&horizon_s, &(uint64_t){0}, consumer->cache.store, err));
    *moved = horizon_s > consumer->horizon_s;
    if (*moved)
        HXS_TRY(hxs_partitions_renew_batch(&consumer->partitions, consumer->cache.store, err));
    consumer->horizon_s = HXS_MAX(consumer->horizon_s, horizon_s);
    return HXS_OK;
}

static hxs_outcome repeat_outcome(const batch *b, size_t row) {
    const hxs_partition *partition = partition_of(b, row);
    bool came_before = partition && b->events->offset[row] <= partition->redelivered_to;
    return came_before || b->maybe_ours[row] ? HXS_REDELIVERED : HXS_DUPLICATE;
}

static hxs_status add_facts(batch *b, hxs_held_slot *held, hxs_buffer *facts, hxs_error *err) {
    HXS_TRY(hxs_buffer_status(facts, err));
    if (facts->size == 0)
        return HXS_OK;
    HXS_TRY(hxs_facts_fold(&b->folded, hxs_buffer_span(facts), err));
    if (held->follows[HXS_FACTS])
        hxs_slot_replace_facts(&held->slot, &b->folded);
    else
        for (size_t i = 0; i < b->folded.count; i++)
            hxs_slot_add_fact(&held->slot, &b->folded.facts[i]);
    hxs_buffer_free(&held->fresh[HXS_FACTS]);
    return HXS_OK;
}

/* The ids enter the index at once, so that it also catches retries within the batch. */
static hxs_status admit(batch *b, hxs_cached_slot *slot, hxs_error *err) {
    hxs_consumer *consumer = b->consumer;
    hxs_id_index *index = &slot->region->ids;
    hxs_held_slot *held = &slot->held;
    HXS_TRY(hxs_id_index_reserve(index, slot->count, consumer->horizon_s, err));
    b->facts.size = 0;
    hxs_buffer *facts = held->follows[HXS_FACTS] ? &held->fresh[HXS_FACTS] : &b->facts;
    size_t end = (size_t)slot->first + slot->count;
    for (size_t place = slot->first; place < HXS_MIN(end, slot->first + PREFETCH_AHEAD); place++)
        __builtin_prefetch(hxs_id_index_home(index, b->prints[place]), 1);
    for (size_t place = slot->first; place < end; place++) {
        if (place + PREFETCH_AHEAD < end)
            __builtin_prefetch(hxs_id_index_home(index, b->prints[place + PREFETCH_AHEAD]), 1);
        if (place + 2 * PREFETCH_AHEAD < b->placed) {
            hxs_effects_prefetch_row(b->events, b->rows_by_slot[place + 2 * PREFETCH_AHEAD]);
            hxs_effects_prefetch_texts(b->events, b->rows_by_slot[place + PREFETCH_AHEAD]);
        }
        uint32_t row = b->rows_by_slot[place];
        if (!hxs_id_index_add(index, b->prints[place])) {
            b->outcomes[row] = (uint8_t)repeat_outcome(b, row);
            continue;
        }
        char made[OFFSET_ID_SIZE];
        hxs_id id = {id_of(b, row, made), .admitted_s = b->prints[place].admitted_s};
        hxs_effects_apply(&b->effects, row, id, consumer->next_arrival + row, &held->slot, facts);
        b->outcomes[row] = HXS_ADMITTED;
    }
    return add_facts(b, held, facts, err);
}

static void take_back(batch *b, const hxs_cached_slot *slot) {
    size_t end = (size_t)slot->first + slot->count;
    for (size_t place = slot->first; place < end; place++) {
        if (place + PREFETCH_AHEAD < end)
            __builtin_prefetch(
                hxs_id_index_home(&slot->region->ids, b->prints[place + PREFETCH_AHEAD]), 1);
        uint32_t row = b->rows_by_slot[place];
        if (b->outcomes[row] == HXS_ADMITTED) {
            hxs_id_index_remove(&slot->region->ids, b->prints[place]);
            b->maybe_ours[row] |= slot->held.uncertain;
        }
        b->outcomes[row] = PENDING;
    }
}

static size_t weight_of(size_t events, size_t slots) {
    return events + EVENTS_LIKE_A_SLOT * slots;
}

/* The events of a slot that is stale stay for the next round. */
static hxs_status fill_slot(size_t *weight, void *context, size_t i, hxs_error *err) {
    batch *b = context;
    hxs_cached_slot *slot = slot_at(&b->writing, i);
    *weight = weight_of(slot->count, 1);
    return slot->is_stale ? HXS_OK : admit(b, slot, err);
}

/* A large batch takes long enough for regions to move meanwhile, so the busy slots that are next to
 * be filled are checked once more. */
static hxs_status watch_slots(const batch *b, size_t first, hxs_error *err) {
    HXS_AUTO(hxs_slot_list_free) hxs_slot_list busy = {0};
    for (size_t i = first, events = 0; i < b->writing.count && events < EVENTS_WATCHED; i++) {
        hxs_cached_slot *slot = slot_at(&b->writing, i);
        events += slot->count;
        if (slot->count >= BUSY_SLOT_EVENTS)
            HXS_TRY(hxs_slot_list_add(&busy, &slot->held, err));
    }
    return busy.count ? hxs_cache_mark_stale(&b->consumer->cache, &busy, err) : HXS_OK;
}

static hxs_status save_slots(void *context, size_t first, size_t count, hxs_error *err) {
    const batch *b = context;
    hxs_slot_list piece = {b->writing.items + first, count};
    HXS_TRY(hxs_slots_save(b->consumer->cache.store, &piece, err));
    return watch_slots(b, first + count, err);
}

static hxs_status write_slots(batch *b, hxs_error *err) {
    b->writing.count = 0;
    for (size_t i = 0; i < b->touched.count; i++) {
        hxs_cached_slot *slot = slot_at(&b->touched, i);
        HXS_TRY(hxs_held_slot_open(&slot->held, &slot->region->record, slot->at, err));
        if (slot->held.slot.state == HXS_SLOT_OPEN)
            HXS_TRY(hxs_slot_list_add(&b->writing, &slot->held, err));
        else
            block(b, slot->region, false);
    }
    hxs_pipeline work = {b->writing.count, weight_of(b->placed, b->writing.count), fill_slot,
                         save_slots, b};
    HXS_TRY(watch_slots(b, 0, err));
    HXS_TRY(hxs_pipeline_run(&work, err));
    b->slots_written += b->writing.count;
    for (size_t i = 0; i < b->writing.count; i++) {
        hxs_cached_slot *slot = slot_at(&b->writing, i);
        if (slot->held.lost)
            take_back(b, slot);
        else
            slot->held.read_to[HXS_IDS] = hxs_log_end(&slot->held.slot.logs[HXS_IDS]);
        if (slot->is_stale)
            slot->held.loaded = slot->is_stale = false;
    }
    return HXS_OK;
}

static hxs_status run_round(batch *b, hxs_error *err) {
    hxs_cache *cache = &b->consumer->cache;
    bool start_over;
    b->touched.count = b->blocked_count = 0;
    HXS_TRY(find_regions(&start_over, b, err));
    if (start_over)
        return HXS_OK;
    for (size_t i = 0; i < b->left; i += BLOCK)
        HXS_TRY(find_slots(b, i, HXS_MIN(i + BLOCK, b->left), err));
    HXS_TRY(hxs_sort_pointers((void **)b->touched.items, b->touched.count, store_order, err));
    HXS_TRY(read_slots(b, err));
    HXS_TRY(check_horizon(&start_over, b, err));
    if (!start_over) {
        group_by_slot(b, hxs_store_now_s(cache->store));
        HXS_TRY(write_slots(b, err));
    }
    for (size_t i = 0; i < b->touched.count; i++)
        slot_at(&b->touched, i)->count = 0;
    return b->blocked_count ? hxs_cache_unblock(cache, b->blocked, b->blocked_count, err) : HXS_OK;
}

static hxs_status run_rounds(batch *b, hxs_error *err) {
    hxs_consumer_totals *totals = &b->consumer->totals;
    int64_t waited_us = 0;
    bool was_blocked = false;
    for (keep_pending(b); b->left > 0; keep_pending(b)) {
        int64_t began_us = hxs_steady_clock_us();
        HXS_TRY(run_round(b, err));
        was_blocked |= b->blocked_count > 0;
        waited_us += was_blocked ? hxs_steady_clock_us() - began_us : 0;
    }
    totals->waited_us += waited_us;
    totals->longest_wait_us = HXS_MAX(totals->longest_wait_us, waited_us);
    return HXS_OK;
}

static hxs_status prepare(batch *b, hxs_error *err) {
    hxs_cache *cache = &b->consumer->cache;
    /* A field may have been declared since the schema was read. */
    if (hxs_effects_init(&b->effects, &cache->control.schema, b->events, NULL) != HXS_OK) {
        HXS_TRY(hxs_cache_refresh_control(cache, err));
        HXS_TRY(hxs_effects_init(&b->effects, &cache->control.schema, b->events, err));
    }
    HXS_TRY(allocate(b, err));
    hxs_effects_check(b->outcomes, &b->effects);
    for (size_t row = 0; row < b->events->count; row++) {
        if (b->outcomes[row] == HXS_ADMITTED) {
            b->outcomes[row] = PENDING;
            b->rows[b->left++] = (uint32_t)row;
        }
    }
    /* The checkpoints are about to be read, so a horizon that this consumer set needs no second go.
     */
    b->consumer->horizon_s = HXS_MAX(b->consumer->horizon_s, b->consumer->expiry.horizon_s);
    return hxs_partitions_begin_batch(&b->consumer->partitions, cache->store, b->events, err);
}

hxs_status hxs_consumer_apply(uint8_t *outcomes, hxs_consumer *consumer, const hxs_events *events,
                              hxs_error *err) {
    HXS_AUTO(batch_free) batch b = {consumer, events};
    b.now_us = hxs_store_now_us(consumer->cache.store);
    consumer->next_arrival = HXS_MAX(consumer->next_arrival, b.now_us);
    HXS_TRY(prepare(&b, err));
    hxs_status status = run_rounds(&b, err);
    consumer->next_arrival += (int64_t)events->count;
    if (status != HXS_OK) {
        /* Any of the writes may have happened. */
        hxs_cache_evict(&consumer->cache, INT64_MAX);
        return status;
    }
    hxs_cache_trim(&consumer->cache, b.slots_written);
    hxs_partitions_end_batch(&consumer->partitions);
    for (size_t row = 0; row < events->count; row++) {
        uint8_t outcome = b.outcomes[row];
        consumer->totals.admitted += outcome == HXS_ADMITTED;
        consumer->totals.duplicates += outcome == HXS_DUPLICATE || outcome == HXS_REDELIVERED;
        consumer->totals.rejected += outcome > HXS_REDELIVERED;
    }
    if (outcomes)
        memcpy(outcomes, b.outcomes, events->count);
    return HXS_OK;
}
