/* Cells as users read them: each is the sum of its regions' parts. */
#include <h3/h3api.h>
#include <inttypes.h>

#include "base/map.h"
#include "cells/views.h"
#include "migrate/regions.h"
#include "state/document.h"

/* Up to this much is held back, so that a walk which `finish` overtakes can start again. */
enum { HELD_BACK_BYTES = 256 << 20 };

typedef struct {
    hxs_store *store;
    hxs_read_depth depth;
    hxs_state_visitor visit;
    void *context;
    hxs_cell only;  /* the one cell that is asked for, or HXS_NO_CELL */
    bool by_region; /* a moved region is given as one cell */

    hxs_control control;
    hxs_state *states;
    size_t count, capacity;
    hxs_map by_cell;
    hxs_buffer unmoved; /* regions, ascending */
    size_t bytes;
    bool has_visited;
    hxs_checkpoint *checkpoints;
    size_t checkpoint_count;
    int64_t backup_cells;
} reading;

static void reading_free(reading *r) {
    for (size_t i = 0; i < r->count; i++)
        hxs_state_free(&r->states[i]);
    free(r->states);
    free(r->checkpoints);
    hxs_map_free(&r->by_cell);
    hxs_buffer_free(&r->unmoved);
}

static hxs_state empty_state(const reading *r, hxs_cell cell) {
    hxs_state state = {HXS_COUNTS_EMPTY, .depth = r->depth, .schema = &r->control.schema};
    state.counts.cell = cell;
    return state;
}

static hxs_status state_of(hxs_state **out, reading *r, hxs_cell cell, hxs_error *err) {
    size_t index = hxs_map_get(&r->by_cell, cell);
    if (index == HXS_MAP_MISSING) {
        index = r->count;
        HXS_TRY(HXS_GROW(r->states, r->capacity, index + 1, err));
        HXS_TRY(hxs_map_put(&r->by_cell, cell, index, err));
        r->states[r->count++] = empty_state(r, cell);
    }
    *out = &r->states[index];
    return HXS_OK;
}

static void add_part(hxs_state *state, const hxs_record *record, hxs_slot_view *part) {
    hxs_held_slot *held = &part->held;
    hxs_counts_add(&state->counts, &held->slot.counts);
    state->expired_before_s = HXS_MAX(state->expired_before_s, held->slot.expired_before_s);
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
        if (state->logs[kind].data || state->logs[kind].failed) {
            hxs_buffer_add(&state->logs[kind], held->fresh[kind].data, held->fresh[kind].size);
        } else {
            state->logs[kind] = held->fresh[kind];
            held->fresh[kind] = (hxs_buffer){0};
        }
    }
    const hxs_slot_set *set = &record->current;
    if (!hxs_slot_is_empty(&held->slot) && (set->inherited || state->counts.cell != record->region))
        hxs_buffer_add(&state->migrated_from,
                       set->inherited ? &set->refs[part->at].match : &record->region,
                       sizeof(hxs_cell));
}

/* A cell that only borders on traffic has nothing to show, but a backup keeps all. */
static bool is_worth_showing(const hxs_state *state) {
    hxs_counts counted = state->counts;
    counted.estimate_pool *= state->depth == HXS_READ_FULL;
    if (!hxs_counts_are_zero(&counted) || counted.id_count > 0)
        return true;
    hxs_reader in = hxs_reader_of(hxs_buffer_span(&state->logs[HXS_FACTS]));
    for (hxs_fact fact; hxs_fact_read(&fact, &in);)
        if (fact.kind != HXS_FACT_ORIGIN)
            return true;
    return false;
}

static hxs_status note_pending_regions(const reading *r, hxs_state *state, hxs_error *err) {
    size_t unmoved = r->unmoved.size / sizeof(hxs_cell);
    if (unmoved == 0 || hxs_cell_resolution(state->counts.cell) == r->control.resolution)
        return HXS_OK;
    HXS_AUTO(hxs_cover_free) hxs_cover regions = {0};
    HXS_TRY(hxs_cover_of(&regions, state->counts.cell, r->control.resolution, err));
    /* One that only touches the cell counts too: an event on the edge can lie in both. */
    for (size_t i = 0; i < regions.count; i++)
        if (hxs_contains_u64((const hxs_cell *)r->unmoved.data, unmoved, regions.cells[i]))
            hxs_buffer_add(&state->pending_regions, &regions.cells[i], sizeof(hxs_cell));
    return HXS_OK;
}

static hxs_status show(reading *r, hxs_state *state, hxs_error *err) {
    if (r->only == HXS_NO_CELL && !is_worth_showing(state))
        return HXS_OK;
    HXS_TRY(note_pending_regions(r, state, err));
    if (state->logs[HXS_IDS].failed || state->logs[HXS_FACTS].failed || state->moved_to.failed ||
        state->migrated_from.failed || state->pending_regions.failed || r->unmoved.failed)
        return HXS_FAIL_MEMORY(err);
    state->checkpoints = r->checkpoints;
    state->checkpoint_count = r->checkpoint_count;
    state->backup_cells = r->has_visited ? 0 : r->backup_cells;
    r->checkpoints = NULL;
    r->checkpoint_count = 0;
    r->has_visited = true;
    return r->visit(state, r->context, err);
}

/* A cell of the target resolution is whole only when every region has been read. */
static hxs_status show_whole_cells(reading *r, bool all_are_whole, hxs_error *err) {
    if (r->count > 0)
        qsort(r->states, r->count, sizeof *r->states, hxs_compare_u64);
    hxs_map_free(&r->by_cell);
    size_t kept = 0;
    for (size_t i = 0; i < r->count; i++) {
        hxs_state state = r->states[i];
        r->states[i] = (hxs_state){0};
        if (all_are_whole || hxs_cell_resolution(state.counts.cell) == r->control.resolution) {
            hxs_status status = show(r, &state, err);
            hxs_state_free(&state);
            HXS_TRY(status);
        } else {
            r->states[kept] = state;
            HXS_TRY(hxs_map_put(&r->by_cell, state.counts.cell, kept++, err));
        }
    }
    r->count = kept;
    r->bytes = 0;
    return HXS_OK;
}

static hxs_status gather(hxs_region_view *view, void *context, hxs_error *err) {
    reading *r = context;
    const hxs_record *record = view->record;
    bool is_moved = hxs_record_is_moved(record),
         whole_region = r->by_region || r->only == record->region;
    if (!is_moved && record->current.count > 0)
        hxs_buffer_add(&r->unmoved, &record->region, sizeof record->region);
    hxs_state *state;
    for (hxs_slot_view *part = view->slots; part < view->slots + view->slot_count; part++) {
        hxs_cell cell = whole_region ? record->region : part->cell;
        if (r->only != HXS_NO_CELL && cell != r->only)
            continue;
        HXS_TRY(state_of(&state, r, cell, err));
        r->bytes += part->held.fresh[HXS_IDS].size + part->held.fresh[HXS_FACTS].size;
        add_part(state, record, part);
    }
    /* A moved key still answers with its whole state, as a rollback would restore it. */
    if (whole_region && is_moved) {
        HXS_TRY(state_of(&state, r, record->region, err));
        hxs_counts_copy_estimates(&state->counts, &record->before_move);
        for (size_t at = 0; at < record->current.count && !r->by_region; at++)
            hxs_buffer_add(&state->moved_to, &record->current.refs[at].match, sizeof(hxs_cell));
    }
    return r->bytes > HELD_BACK_BYTES ? show_whole_cells(r, false, err) : HXS_OK;
}

static hxs_status show_retired(reading *r, hxs_error *err) {
    HXS_AUTO(hxs_cover_free) hxs_cover cover = {0};
    HXS_AUTO(hxs_state_free) hxs_state state = empty_state(r, r->only);
    HXS_TRY(hxs_cover_of(&cover, r->only, r->control.resolution, err));
    state.is_retired = true;
    hxs_buffer_add(&state.moved_to, cover.cells, cover.count * sizeof *cover.cells);
    return show(r, &state, err);
}

static hxs_status count_cell(const hxs_state *state, void *count, hxs_error *err) {
    (void)state, (void)err;
    ++*(int64_t *)count;
    return HXS_OK;
}

static hxs_status read_until_whole(const reading *request, hxs_error *err);

static hxs_status count_lines(bool *overtaken, reading *r, hxs_error *err) {
    reading counting = {r->store, HXS_READ_COUNTS, count_cell, &r->backup_cells, HXS_NO_CELL, true};
    hxs_control after;
    HXS_TRY(read_until_whole(&counting, err));
    HXS_TRY(hxs_control_load(&after, r->store, err));
    *overtaken = after.epoch != r->control.epoch;
    return HXS_OK;
}

static hxs_status read_cells(bool *overtaken, reading *r, hxs_error *err) {
    HXS_AUTO(hxs_cover_free) hxs_cover cover = {0};
    HXS_AUTO_FREE hxs_cell *all = NULL;
    size_t count;
    if (r->only == HXS_NO_CELL) {
        /* Read first, so that they never claim more than the backup holds. */
        if (r->depth == HXS_READ_FULL)
            HXS_TRY(hxs_store_checkpoints(&r->checkpoints, &r->checkpoint_count, r->store, err));
        HXS_TRY(hxs_control_load(&r->control, r->store, err));
        if (r->depth == HXS_READ_FULL && (r->by_region || r->control.phase == HXS_MIGRATION_NONE))
            HXS_TRY(count_lines(overtaken, r, err));
        if (*overtaken)
            return HXS_OK;
        HXS_TRY(hxs_regions_all(&all, &count, r->store, &r->control, err));
    } else {
        HXS_TRY(hxs_control_load(&r->control, r->store, err));
        int resolution = hxs_cell_resolution(r->only);
        if (resolution != r->control.target && resolution == r->control.previous)
            return show_retired(r, err);
        if (resolution != r->control.target)
            HXS_TRY(hxs_region_check(r->only, r->control.resolution, err));
        HXS_TRY(hxs_cover_of(&cover, r->only, r->control.resolution, err));
        HXS_TRY(state_of(&(hxs_state *){NULL}, r, r->only, err));
        count = cover.count;
    }
    hxs_view_walk walk = {r->store, &r->control, r->depth, true, gather, r};
    HXS_TRY(hxs_views_each(&walk, all ? all : cover.cells, count, err));
    *overtaken = walk.overtaken;
    if (walk.overtaken && r->has_visited)
        return HXS_FAIL(err, HXS_ERR_UNAVAILABLE,
                        "the migration was finished during this read, so what it gave is "
                        "incomplete; read again");
    return walk.overtaken ? HXS_OK : show_whole_cells(r, true, err);
}

static hxs_status read_until_whole(const reading *request, hxs_error *err) {
    for (bool overtaken = true; overtaken;) {
        HXS_AUTO(reading_free) reading r = *request;
        overtaken = false;
        HXS_TRY(read_cells(&overtaken, &r, err));
    }
    return HXS_OK;
}

hxs_status hxs_state_each(hxs_store *store, hxs_read_depth depth, hxs_state_visitor visit,
                          void *context, hxs_error *err) {
    return read_until_whole(&(reading){store, depth, visit, context, HXS_NO_CELL}, err);
}

hxs_status hxs_state_backup(hxs_store *store, hxs_state_visitor visit, void *context,
                            hxs_error *err) {
    return read_until_whole(&(reading){store, HXS_READ_FULL, visit, context, HXS_NO_CELL, true},
                            err);
}

hxs_status hxs_state_get(hxs_store *store, hxs_cell cell, hxs_read_depth depth,
                         hxs_state_visitor visit, void *context, hxs_error *err) {
    if (!isValidCell(cell))
        return HXS_FAIL(err, HXS_ERR_INPUT, "%" PRIx64 " is not a valid cell", cell);
    return read_until_whole(&(reading){store, depth, visit, context, cell}, err);
}
