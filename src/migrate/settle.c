/* Steps 5 and 6 of the move: open the targets, and drop the sources. */
#include <inttypes.h>

#include "migrate/move.h"
#include "store/slots.h"

/* So that freeing a large slot never holds up the store. */
enum { PAGES_DROPPED_AT_ONCE = 128 };

typedef struct {
    hxs_held_slot held;
    const hxs_record *record;
    bool is_source;
    size_t at;
} chore;

typedef struct {
    chore *items;
    size_t count, capacity;
    hxs_slot_list slots;
} chores;

static void chores_free(chores *list) {
    for (size_t i = 0; i < list->count; i++)
        hxs_held_slot_free(&list->items[i].held);
    free(list->items);
    hxs_slot_list_free(&list->slots);
}

static hxs_status add_chores(chores *list, const hxs_record *record, bool are_sources,
                             hxs_error *err) {
    const hxs_slot_set *set = are_sources ? &record->previous : &record->current;
    for (size_t at = 0; at < set->count; at++) {
        if (!(are_sources ? set->refs[at].in_use : set->refs[at].has_share))
            continue;
        HXS_TRY(HXS_GROW(list->items, list->capacity, list->count + 1, err));
        chore *added = &list->items[list->count++];
        *added = (chore){.record = record, .is_source = are_sources, .at = at};
        hxs_held_slot_init(&added->held, record, set, at);
    }
    return HXS_OK;
}

/* What stays behind is a fence, against a writer or mover that still believes in this slot. */
static hxs_status drop_some(chore *source, hxs_error *err) {
    hxs_slot *slot = &source->held.slot;
    int64_t recorded = source->record->previous.counts[source->at].event_count;
    if (slot->state != HXS_SLOT_GONE) {
        if (slot->state != HXS_SLOT_SEALED || slot->counts.event_count != recorded)
            return HXS_FAIL(err, HXS_ERR_CORRUPT,
                            "region %" PRIx64 " moved %" PRId64 " events out of %s, which holds "
                            "%" PRId64 " or is not sealed; it was kept, so check it with "
                            "`hexshift verify`",
                            source->record->region, recorded, source->held.name,
                            slot->counts.event_count);
        slot->state = HXS_SLOT_GONE;
        slot->counts = HXS_COUNTS_EMPTY;
        slot->changed = true;
    }
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
        const hxs_log *log = &slot->logs[kind];
        /* Nobody reads a slot that is gone, so its start need not be exact. */
        hxs_cursor to = {log->first_page + PAGES_DROPPED_AT_ONCE, 0,
                         log->start + PAGES_DROPPED_AT_ONCE};
        if (hxs_log_size(log) > 0)
            hxs_slot_trim(slot, kind, to.page < log->next_page ? to : hxs_log_end(log));
    }
    return HXS_OK;
}

static hxs_status do_chores(hxs_store *store, chores *list, hxs_error *err) {
    for (size_t i = 0; i < list->count; i++)
        HXS_TRY(hxs_slot_list_add(&list->slots, &list->items[i].held, err));
    HXS_TRY(hxs_slots_read(store, &list->slots, err));
    for (bool changed = true; changed;) {
        changed = false;
        for (chore *each = list->items; each < list->items + list->count; each++) {
            HXS_TRY(each->is_source ? drop_some(each, err)
                                    : hxs_held_slot_open(&each->held, each->record, each->at, err));
            changed |= each->held.slot.changed;
        }
        HXS_TRY(hxs_slots_save(store, &list->slots, err));
    }
    return HXS_OK;
}

static void mark_settled(hxs_record *record) {
    free(record->current.counts);
    free(record->previous.counts);
    record->current.counts = record->previous.counts = NULL;
    record->stage = HXS_SETTLED;
}

/* Writers keep claiming slots of a wide cover, so a swap that is lost to one is tried again at
 * once. To do the chores again first would lose the next swap too. It reorders the records. */
static hxs_status save_settled(hxs_store *store, hxs_record **records, size_t count,
                               hxs_error *err) {
    HXS_AUTO_FREE uint64_t *generations = NULL;
    HXS_TRY(HXS_NEW(generations, count, err));
    while (count > 0) {
        for (size_t i = 0; i < count; i++) {
            generations[i] = records[i]->generation;
            mark_settled(records[i]);
        }
        HXS_TRY(hxs_records_save(NULL, store, records, count, err));
        size_t lost = 0;
        for (size_t i = 0; i < count; i++)
            if (records[i]->stage == HXS_COMMITTED && records[i]->generation == generations[i])
                records[lost++] = records[i];
        count = lost;
    }
    return HXS_OK;
}

static hxs_status settle_committed(hxs_store *store, hxs_record **records, size_t count,
                                   hxs_error *err) {
    HXS_AUTO(chores_free) chores list = {0};
    for (size_t i = 0; i < count; i++) {
        HXS_TRY(add_chores(&list, records[i], false, err));
        HXS_TRY(add_chores(&list, records[i], true, err));
    }
    if (list.count > 0)
        HXS_TRY(do_chores(store, &list, err));
    return save_settled(store, records, count, err);
}

hxs_status hxs_moves_settle(hxs_store *store, hxs_record *const *records, size_t count,
                            hxs_error *err) {
    HXS_AUTO_FREE hxs_record **committed = NULL;
    HXS_TRY(HXS_NEW(committed, count, err));
    for (;;) {
        HXS_TRY(hxs_moves_commit(store, records, count, err));
        size_t unsettled = 0;
        for (size_t i = 0; i < count; i++)
            if (records[i]->stage == HXS_COMMITTED)
                committed[unsettled++] = records[i];
        if (unsettled == 0)
            return HXS_OK;
        HXS_TRY(settle_committed(store, committed, unsettled, err));
    }
}
