/* Adopting state. Each cell is one swap on an empty slot, so an import can be repeated. */
#include <inttypes.h>

#include "migrate/regions.h"
#include "state/document.h"
#include "store/checkpoints.h"
#include "store/slots.h"

typedef struct {
    int64_t number;
    hxs_state state;
    hxs_held_slot held;
} line;

typedef struct {
    hxs_store *store;
    hxs_control control;
    hxs_import_totals *totals;
    line lines[HXS_RECORD_CHUNK];
    hxs_cell cells[HXS_RECORD_CHUNK];
    size_t count, done;
    hxs_slot_list slots;
    hxs_held_checkpoint *checkpoints; /* saved last, once their state is in */
    size_t checkpoint_count, checkpoint_capacity;
} import;

static void clear_lines(import *job) {
    for (size_t i = 0; i < job->count; i++) {
        hxs_state_free(&job->lines[i].state);
        hxs_held_slot_free(&job->lines[i].held);
    }
    job->count = job->done = 0;
}

static void import_free(import **job) {
    if (!*job)
        return;
    clear_lines(*job);
    hxs_slot_list_free(&(*job)->slots);
    free((*job)->checkpoints);
    free(*job);
}

static hxs_status refuse_migrating(hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_STATE,
                    "state cannot be imported during a migration; finish or abandon it first");
}

static hxs_status fill(line *from, hxs_error *err) {
    hxs_slot *slot = &from->held.slot;
    slot->counts = from->state.counts;
    slot->changed = true;
    hxs_id_reader ids;
    for (hxs_id_reader_start(&ids, hxs_buffer_span(&from->state.logs[HXS_IDS])); hxs_id_read(&ids);)
        hxs_slot_add_id(slot, &ids.id);
    HXS_AUTO(hxs_fact_set_free) hxs_fact_set facts = {0};
    HXS_TRY(hxs_facts_fold(&facts, hxs_buffer_span(&from->state.logs[HXS_FACTS]), err));
    hxs_slot_replace_facts(slot, &facts);
    return HXS_OK;
}

static bool was_imported(const line *from) {
    hxs_fact mark, fact;
    hxs_reader own = hxs_reader_of(hxs_buffer_span(&from->state.logs[HXS_FACTS]));
    hxs_reader stored = hxs_reader_of(hxs_buffer_span(&from->held.fresh[HXS_FACTS]));
    for (bool marked = hxs_fact_read(&mark, &own); marked && hxs_fact_read(&fact, &stored);)
        if (hxs_span_compare(fact.whole, mark.whole) == 0)
            return true;
    return false;
}

static hxs_status plan_line(import *job, line *from, const hxs_record *record, hxs_error *err) {
    HXS_TRY(hxs_held_slot_open(&from->held, record, 0, err));
    if (from->held.slot.state != HXS_SLOT_OPEN)
        return refuse_migrating(err);
    if (hxs_slot_is_empty(&from->held.slot))
        return fill(from, err);
    if (!was_imported(from))
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "line %" PRId64 ": cell %" PRIx64 " already has other state, with %" PRId64
                        " events; import into a store that has not seen this cell",
                        from->number, record->region, from->held.slot.counts.event_count);
    job->totals->unchanged++;
    return HXS_OK;
}

static hxs_status import_chunk(hxs_record *const *records, size_t count, void *context,
                               hxs_error *err) {
    import *job = context;
    bool outdated, pending[HXS_RECORD_CHUNK], writes[HXS_RECORD_CHUNK];
    HXS_TRY(hxs_regions_create(&outdated, job->store, &job->control, records, count, err));
    HXS_TRY(hxs_moves_settle(job->store, records, count, err));
    hxs_record *unused[HXS_RECORD_CHUNK];
    size_t unused_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (outdated || records[i]->closed || hxs_record_is_moved(records[i]))
            return refuse_migrating(err);
        if (!records[i]->current.refs[0].in_use)
            unused[unused_count++] = records[i];
        records[i]->current.refs[0].in_use = true;
    }
    HXS_TRY(hxs_records_save(writes, job->store, unused, unused_count, err));
    for (size_t i = 0; i < unused_count; i++)
        if (!writes[i])
            return import_chunk(records, count, context, err);

    line *lines = job->lines + job->done;
    job->done += count;
    job->slots.count = 0;
    for (size_t i = 0; i < count; i++) {
        hxs_held_slot_init(&lines[i].held, records[i], &records[i]->current, 0);
        lines[i].held.follows[HXS_FACTS] = pending[i] = true;
        HXS_TRY(hxs_slot_list_add(&job->slots, &lines[i].held, err));
    }
    for (bool any_lost = true; any_lost;) {
        HXS_TRY(hxs_slots_read(job->store, &job->slots, err));
        for (size_t i = 0; i < count; i++) {
            if (pending[i])
                HXS_TRY(plan_line(job, &lines[i], records[i], err));
            writes[i] = lines[i].held.slot.changed;
        }
        HXS_TRY(hxs_slots_save(job->store, &job->slots, err));
        any_lost = false;
        for (size_t i = 0; i < count; i++) {
            hxs_held_slot *held = &lines[i].held;
            held->follows[HXS_FACTS] = pending[i] = held->lost;
            job->totals->imported += writes[i] && !held->lost;
            any_lost |= held->lost;
        }
    }
    return HXS_OK;
}

static hxs_status flush(import *job, hxs_error *err) {
    HXS_TRY(hxs_records_each(job->store, job->control.epoch, job->cells, job->count, import_chunk,
                             job, err));
    clear_lines(job);
    return HXS_OK;
}

static hxs_status keep_checkpoints(import *job, const hxs_state *state, hxs_error *err) {
    for (size_t i = 0; i < state->checkpoint_count; i++) {
        HXS_TRY(
            HXS_GROW(job->checkpoints, job->checkpoint_capacity, job->checkpoint_count + 1, err));
        hxs_held_checkpoint *held = &job->checkpoints[job->checkpoint_count++];
        HXS_TRY(hxs_held_checkpoint_init(held, state->checkpoints[i].name, err));
        held->value = state->checkpoints[i];
    }
    return HXS_OK;
}

static hxs_status add_line(import *job, hxs_span text, int64_t number, hxs_error *err) {
    HXS_AUTO(hxs_state_free) hxs_state state = {0};
    hxs_status status =
        hxs_state_from_json(&state, text, &job->control.schema, hxs_store_now_s(job->store), err);
    if (status == HXS_OK)
        status = hxs_region_check(state.counts.cell, job->control.resolution, err);
    if (status != HXS_OK) {
        hxs_error_prefix(err, "line %" PRId64, number);
        return status;
    }
    HXS_TRY(keep_checkpoints(job, &state, err));
    /* A second line for a cell has to meet the first in the store. */
    bool repeats = false;
    for (size_t i = 0; i < job->count; i++)
        repeats |= job->cells[i] == state.counts.cell;
    if (repeats || job->count == HXS_RECORD_CHUNK)
        HXS_TRY(flush(job, err));
    job->cells[job->count] = state.counts.cell;
    job->lines[job->count++] = (line){number, state};
    state = (hxs_state){0};
    return HXS_OK;
}

static bool is_blank(hxs_span text) {
    while (text.size > 0 && strchr(" \t\r", text.data[text.size - 1]))
        text.size--;
    return text.size == 0;
}

hxs_status hxs_state_import(hxs_import_totals *totals, hxs_store *store, const char *lines,
                            size_t length, int64_t first_line, hxs_error *err) {
    HXS_AUTO(import_free) import *job = NULL;
    HXS_TRY(HXS_NEW(job, 1, err));
    job->store = store;
    job->totals = totals;
    HXS_TRY(hxs_control_load(&job->control, store, err));
    if (job->control.phase != HXS_MIGRATION_NONE)
        return refuse_migrating(err);
    for (size_t at = 0; at < length; first_line++) {
        const char *end = memchr(lines + at, '\n', length - at);
        hxs_span text = {lines + at, end ? (size_t)(end - lines) - at : length - at};
        at += text.size + 1;
        if (!is_blank(text))
            HXS_TRY(add_line(job, text, first_line, err));
    }
    HXS_TRY(flush(job, err));
    HXS_AUTO_FREE hxs_held_checkpoint **held = NULL;
    HXS_TRY(HXS_NEW(held, job->checkpoint_count, err));
    for (size_t i = 0; i < job->checkpoint_count; i++)
        held[i] = &job->checkpoints[i];
    return hxs_checkpoints_merge(store, held, job->checkpoint_count, err);
}
