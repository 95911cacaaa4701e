#include "cells/views.h"

#include "migrate/regions.h"

hxs_counts hxs_region_view_counts(const hxs_region_view *view) {
    hxs_counts counts = HXS_COUNTS_EMPTY;
    counts.cell = view->record->region;
    for (size_t i = 0; i < view->slot_count; i++)
        hxs_counts_add(&counts, &view->slots[i].held.slot.counts);
    return counts;
}

static void view_clear(hxs_region_view *view) {
    for (size_t i = 0; i < view->slot_count; i++)
        hxs_held_slot_free(&view->slots[i].held);
    free(view->slots);
    *view = (hxs_region_view){view->record};
}

typedef struct {
    hxs_region_view views[HXS_RECORD_CHUNK];
    hxs_slot_list unread;
} chunk;

static void chunk_free(chunk *c) {
    for (size_t i = 0; i < HXS_RECORD_CHUNK; i++)
        view_clear(&c->views[i]);
    hxs_slot_list_free(&c->unread);
}

static hxs_status name_slots(chunk *c, hxs_region_view *view, const hxs_view_walk *walk,
                             hxs_error *err) {
    const hxs_record *record = view->record;
    view_clear(view);
    HXS_TRY(HXS_NEW(view->slots, hxs_slot_set_in_use(&record->current), err));
    for (size_t at = 0; at < record->current.count; at++) {
        if (!record->current.refs[at].in_use)
            continue;
        hxs_slot_view *slot = &view->slots[view->slot_count++];
        hxs_held_slot_init(&slot->held, record, &record->current, at);
        slot->held.follows[HXS_IDS] = walk->depth != HXS_READ_COUNTS;
        slot->held.follows[HXS_FACTS] = walk->depth != HXS_READ_COUNTS && !walk->only_new_ids;
        if (walk->only_new_ids)
            slot->held.read_to[HXS_IDS] = record->current.refs[at].id_end;
        slot->at = at;
        slot->cell = hxs_slot_cell(record, &record->current, at);
        HXS_TRY(hxs_slot_list_add(&c->unread, &slot->held, err));
    }
    return HXS_OK;
}

/* A sealed slot still holds the truth. One that is gone means that the record has moved on. */
static bool has_lost_a_slot(const hxs_region_view *view) {
    for (size_t i = 0; i < view->slot_count; i++)
        if (view->slots[i].held.slot.state == HXS_SLOT_GONE)
            return true;
    return false;
}

static hxs_status read_whole(hxs_view_walk *walk, chunk *c, hxs_region_view *view, hxs_error *err) {
    while (has_lost_a_slot(view)) {
        uint64_t generation = view->record->generation;
        HXS_TRY(hxs_records_load(walk->store, &view->record, 1, err));
        if (view->record->generation == generation) {
            walk->overtaken = view->record->closed;
            return walk->overtaken ? HXS_ERR_CANCELLED : hxs_record_disagrees(view->record, err);
        }
        c->unread.count = 0;
        HXS_TRY(name_slots(c, view, walk, err));
        HXS_TRY(hxs_slots_read(walk->store, &c->unread, err));
    }
    for (size_t i = 0; i < view->slot_count; i++)
        HXS_TRY(hxs_held_slot_open(&view->slots[i].held, view->record, view->slots[i].at, err));
    return HXS_OK;
}

static hxs_status visit_chunk(hxs_record *const *records, size_t count, void *context,
                              hxs_error *err) {
    hxs_view_walk *walk = context;
    if (walk->inherits && walk->control->phase == HXS_MIGRATION_CLOSING) {
        HXS_TRY(
            hxs_regions_create(&walk->overtaken, walk->store, walk->control, records, count, err));
        if (walk->overtaken)
            return HXS_ERR_CANCELLED;
    }
    HXS_AUTO(chunk_free) chunk c = {0};
    for (size_t i = 0; i < count; i++) {
        c.views[i].record = records[i];
        HXS_TRY(name_slots(&c, &c.views[i], walk, err));
    }
    HXS_TRY(hxs_slots_read(walk->store, &c.unread, err));
    for (size_t i = 0; i < count; i++) {
        HXS_TRY(read_whole(walk, &c, &c.views[i], err));
        HXS_TRY(walk->visit(&c.views[i], walk->context, err));
        view_clear(&c.views[i]);
    }
    return HXS_OK;
}

hxs_status hxs_views_each(hxs_view_walk *walk, const hxs_cell *regions, size_t count,
                          hxs_error *err) {
    walk->overtaken = false;
    hxs_status status =
        hxs_records_each(walk->store, walk->control->epoch, regions, count, visit_chunk, walk, err);
    return walk->overtaken ? HXS_OK : status;
}

hxs_status hxs_view_walk_status(const hxs_view_walk *walk, hxs_error *err) {
    if (!walk->overtaken)
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_STATE,
                    "the migration has just been finished; see `hexshift migrate status`");
}
