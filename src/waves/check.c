#include "waves/check.h"

#include <inttypes.h>

#include "cells/slices.h"

void hxs_wave_check_free(hxs_wave_check *check) {
    free(check->marks);
    check->marks = NULL;
}

/* Whether its slots come straight from the split that `before_move` records, and not a recount. */
static bool is_split(const hxs_record *record) {
    return hxs_record_is_moved(record) && record->previous.resolution != record->current.resolution;
}

/* How many bytes of ids a slot has gained since the commit, or -1 if some of them have expired. */
static int64_t bytes_since_commit(const hxs_record *record, const hxs_slot_view *slot) {
    const hxs_log *log = &slot->held.slot.logs[HXS_IDS];
    uint64_t committed = record->current.refs[slot->at].id_end.position;
    if (log->start > committed)
        return -1;
    return (int64_t)(hxs_log_end(log).position - HXS_MIN(committed, hxs_log_end(log).position));
}

static hxs_status count_ids_since(int64_t *count, const hxs_record *record,
                                  const hxs_slot_view *slot, size_t bytes, hxs_error *err) {
    hxs_span log = hxs_buffer_span(&slot->held.fresh[HXS_IDS]);
    size_t skipped = log.size - HXS_MIN(bytes, log.size);
    hxs_id_reader reader;
    hxs_id_reader_start(&reader, (hxs_span){log.data + skipped, log.size - skipped});
    /* A mover that fell behind may have added expired ids after the commit. */
    while (hxs_id_read(&reader))
        *count += reader.id.admitted_s >= record->expired_before_s;
    return hxs_id_reader_status(&reader, err);
}

typedef struct {
    hxs_wave_check *check;
    hxs_region_mark *next;
    hxs_buffer busy; /* regions with events since their move */
} look;

static hxs_status check_balance(hxs_region_view *view, void *context, hxs_error *err) {
    look *heads = context; /* NULL once the ids have been read */
    const hxs_record *record = view->record;
    if (!is_split(record))
        return HXS_OK;
    int64_t since = 0;
    bool is_known = true, is_busy = false;
    for (const hxs_slot_view *slot = view->slots; slot < view->slots + view->slot_count; slot++) {
        int64_t bytes = bytes_since_commit(record, slot);
        is_busy |= bytes > 0;
        is_known &= bytes == 0 || (bytes > 0 && !heads);
        if (bytes > 0 && !heads)
            HXS_TRY(count_ids_since(&since, record, slot, (size_t)bytes, err));
    }
    if (heads && is_busy)
        hxs_buffer_add(&heads->busy, &record->region, sizeof record->region);

    hxs_counts counts = hxs_region_view_counts(view);
    int64_t surplus = counts.event_count - record->before_move.event_count - since;
    if (surplus < 0 || (surplus > 0 && is_known))
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "region %" PRIx64 " moved %" PRId64 " events and has admitted %s%" PRId64
                        " since, but counts %" PRId64,
                        record->region, record->before_move.event_count,
                        is_known ? "" : "at least ", since, counts.event_count);
    if (is_known && since == 0 &&
        memcmp(counts.sums, record->before_move.sums, sizeof counts.sums) != 0)
        return HXS_FAIL(err, HXS_ERR_CORRUPT, "the sums of region %" PRIx64 " changed in its move",
                        record->region);
    return HXS_OK;
}

static hxs_status check_heads(hxs_region_view *view, void *context, hxs_error *err) {
    look *heads = context;
    const hxs_record *record = view->record;
    hxs_region_mark before = *heads->next;
    hxs_region_mark now = {hxs_region_view_counts(view).event_count, record->generation};
    *heads->next++ = now;
    heads->check->moved_count += hxs_record_is_moved(record);
    /* Only a recount takes events away from a region, and it makes a generation of its own. */
    bool is_comparable = now.generation == before.generation ||
                         (now.generation == before.generation + 1 && is_split(record));
    if (is_comparable && now.event_count < before.event_count)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "the count of region %" PRIx64 " fell from %" PRId64 " to %" PRId64,
                        record->region, before.event_count, now.event_count);
    return check_balance(view, heads, err);
}

static hxs_status look_over(look *heads, bool exactly, hxs_error *err) {
    hxs_wave_check *check = heads->check;
    hxs_view_walk walk = {check->store, check->control, HXS_READ_COUNTS, false, check_heads, heads};
    HXS_TRY(hxs_views_each(&walk, check->regions, check->count, err));
    HXS_TRY(hxs_buffer_status(&heads->busy, err));
    if (exactly && !walk.overtaken) {
        walk = (hxs_view_walk){check->store, check->control, HXS_READ_STATE, false, check_balance};
        walk.only_new_ids = true;
        HXS_TRY(hxs_views_each_sliced(&walk, (const hxs_cell *)heads->busy.data,
                                      heads->busy.size / sizeof(hxs_cell), err));
    }
    return hxs_view_walk_status(&walk, err);
}

hxs_status hxs_wave_check_look(hxs_wave_check *check, bool exactly, hxs_error *err) {
    if (!check->marks)
        HXS_TRY(HXS_NEW(check->marks, check->count, err));
    look heads = {check, check->marks};
    check->moved_count = 0;
    hxs_status status = look_over(&heads, exactly, err);
    hxs_buffer_free(&heads.busy);
    return status;
}
