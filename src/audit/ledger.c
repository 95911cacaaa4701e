#include "audit/ledger.h"

#include "cells/slices.h"
#include "migrate/regions.h"
#include "store/checkpoints.h"

void ledger_free(ledger *book) {
    free(book->before.items);
    free(book->after.items);
    free(book->regions);
    free(book->parts);
    free(book->sums);
    hxs_map_free(&book->region_of);
    hxs_map_free(&book->part_of);
    *book = (ledger){0};
}

static hxs_status region_index(size_t *index, ledger *book, hxs_cell cell, hxs_error *err) {
    *index = hxs_map_get(&book->region_of, cell);
    if (*index != HXS_MAP_MISSING)
        return HXS_OK;
    *index = book->region_count;
    HXS_TRY(HXS_GROW(book->regions, book->region_capacity, *index + 1, err));
    book->regions[book->region_count++] = (ledger_region){cell};
    return hxs_map_put(&book->region_of, cell, *index, err);
}

static uint64_t part_key(hxs_cell region, hxs_cell cell) {
    return HXS_MAX(hxs_mix(region) ^ cell, 1);
}

hxs_status ledger_part_of(uint32_t *index, ledger *book, hxs_cell region, hxs_cell cell,
                          hxs_error *err) {
    size_t found = hxs_map_get(&book->part_of, part_key(region, cell)), owner;
    if (found == HXS_MAP_MISSING) {
        found = book->part_count;
        size_t width = SUMS_ROWS * book->sum_count;
        HXS_TRY(region_index(&owner, book, region, err));
        HXS_TRY(HXS_GROW(book->parts, book->part_capacity, found + 1, err));
        HXS_TRY(HXS_GROW(book->sums, book->sums_capacity, (found + 1) * width + 1, err));
        HXS_TRY(hxs_map_put(&book->part_of, part_key(region, cell), found, err));
        book->parts[book->part_count++] = (ledger_part){cell, (uint32_t)owner, LEDGER_NO_SLOT};
        memset(book->sums + found * width, 0, width * sizeof *book->sums);
    }
    *index = (uint32_t)found;
    return HXS_OK;
}

hxs_status ledger_locate(uint32_t *indexes, ledger *book, const double *lat_deg,
                         const double *lon_deg, size_t count, hxs_error *err) {
    HXS_AUTO_FREE hxs_cell *regions = NULL;
    HXS_TRY(HXS_NEW(regions, 2 * count, err));
    hxs_cell *targets = regions + count;
    const hxs_control *control = &book->control;
    HXS_TRY(hxs_points_to_cells(regions, lat_deg, lon_deg, count, control->resolution, err));
    if (control->target != HXS_NO_TARGET)
        HXS_TRY(hxs_points_to_cells(targets, lat_deg, lon_deg, count, control->target, err));
    for (size_t i = 0; i < count; i++) {
        indexes[i] = LEDGER_NO_SLOT;
        if (regions[i] == HXS_NO_CELL)
            continue;
        size_t region = targets[i] ? hxs_map_get(&book->region_of, regions[i]) : HXS_MAP_MISSING;
        bool moved = region != HXS_MAP_MISSING && book->regions[region].moved;
        HXS_TRY(
            ledger_part_of(&indexes[i], book, regions[i], moved ? targets[i] : regions[i], err));
    }
    return HXS_OK;
}

static bool has_estimated_sums(const hxs_counts *counts) {
    static const int64_t none[HXS_MAX_SUMS];
    return memcmp(counts->estimated_sums, none, sizeof none) != 0;
}

static hxs_status enter_slot(ledger *book, const hxs_record *record, const hxs_slot_view *slot,
                             hxs_error *err) {
    uint32_t index;
    HXS_TRY(ledger_part_of(&index, book, record->region, slot->cell, err));
    const hxs_counts *counts = &slot->held.slot.counts;
    ledger_part *part = &book->parts[index];
    part->at = (uint32_t)slot->at;
    part->tally.stored += counts->event_count;
    part->tally.estimated += counts->estimated_count;
    part->tally.pool += counts->estimate_pool;
    part->has_estimated_sums |= has_estimated_sums(counts);
    for (size_t i = 0; i < book->sum_count; i++)
        ledger_sums(book, index, SUMS_STORED)[i] += (uint64_t)counts->sums[i];
    return HXS_OK;
}

typedef struct {
    ledger *book;
    hxs_view_visitor visit;
    void *context;
} reading;

static hxs_status enter_region(hxs_region_view *view, void *context, hxs_error *err) {
    const reading *r = context;
    ledger *book = r->book;
    const hxs_record *record = view->record;
    size_t index;
    HXS_TRY(region_index(&index, book, record->region, err));
    bool moved = hxs_record_is_moved(record);
    hxs_counts whole = moved ? record->before_move : hxs_region_view_counts(view);
    book->inherits_sum_estimates |= has_estimated_sums(&whole);
    book->regions[index] = (ledger_region){
        .cell = record->region,
        .generation = record->generation,
        .slot_count = record->current.count,
        .moved = moved,
        .recounted = record->previous.count > 0 && !record->previous.inherited &&
                     record->previous.resolution == record->current.resolution,
        .estimated = whole.estimated_count,
        .pool = whole.estimate_pool,
    };
    for (size_t i = 0; i < view->slot_count; i++)
        HXS_TRY(enter_slot(book, record, &view->slots[i], err));
    return r->visit ? r->visit(view, r->context, err) : HXS_OK;
}

hxs_status ledger_read(ledger *book, hxs_store *store, hxs_view_visitor visit, void *context,
                       hxs_error *err) {
    const hxs_control *control = &book->control;
    HXS_TRY(hxs_horizon_load(&book->before.horizon_s, &(uint64_t){0}, store, err));
    HXS_TRY(hxs_store_checkpoints(&book->before.items, &book->before.count, store, err));
    HXS_TRY(hxs_control_load(&book->control, store, err));
    for (size_t i = 0; i < control->schema.field_count; i++)
        book->sum_count += control->schema.fields[i].rule == HXS_RULE_SUM;
    /* A share that rounded to zero does not show that it is an estimate. */
    book->inherits_sum_estimates = control->epoch > 0;

    HXS_AUTO_FREE hxs_cell *regions = NULL;
    size_t count;
    HXS_TRY(hxs_regions_all(&regions, &count, store, control, err));
    hxs_view_walk walk = {store, control,      visit ? HXS_READ_STATE : HXS_READ_COUNTS,
                          true,  enter_region, &(reading){book, visit, context}};
    HXS_TRY(hxs_views_each_sliced(&walk, regions, count, err));
    HXS_TRY(hxs_store_checkpoints(&book->after.items, &book->after.count, store, err));
    HXS_TRY(hxs_horizon_load(&book->after.horizon_s, &(uint64_t){0}, store, err));

    hxs_control now;
    HXS_TRY(hxs_control_load(&now, store, err));
    if (walk.overtaken || now.epoch != control->epoch || now.target != control->target)
        return HXS_FAIL(err, HXS_ERR_UNAVAILABLE,
                        "a migration began or ended while the store was being read; run the same "
                        "command again");
    return HXS_OK;
}

static int by_name(const void *name, const void *checkpoint) {
    return strcmp(name, ((const hxs_checkpoint *)checkpoint)->name);
}

const hxs_checkpoint *ledger_checkpoint(const ledger_progress *progress, const char *name) {
    if (!name || progress->count == 0)
        return NULL;
    return bsearch(name, progress->items, progress->count, sizeof *progress->items, by_name);
}

bool ledger_has_events_in_flight(const ledger *book) {
    for (size_t i = 0; i < book->after.count; i++) {
        const hxs_checkpoint *after = &book->after.items[i];
        const hxs_checkpoint *before = ledger_checkpoint(&book->before, after->name);
        if (after->attempted > (before ? before->consumed : -1))
            return true;
    }
    return false;
}
