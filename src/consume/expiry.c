#include "consume/expiry.h"

#include "base/checksum.h"
#include "store/checkpoints.h"
#include "store/control.h"
#include "store/records.h"
#include "store/register.h"
#include "store/slots.h"

enum { LONGEST_CHECK_INTERVAL_S = 60, SWEEP_BUDGET = 16 << 20, MOST_PAGES_AT_ONCE = 32 };

void hxs_expiry_free(hxs_expiry *expiry) {
    free(expiry->regions);
    expiry->regions = NULL;
    expiry->region_count = expiry->swept = 0;
}

hxs_status hxs_expiry_check(hxs_expiry *expiry, hxs_store *store, hxs_error *err) {
    hxs_control control;
    HXS_TRY(hxs_control_load(&control, store, err));
    int64_t now_us = hxs_store_now_us(store), window_s = control.schema.retry_window_s;
    int64_t step_s = HXS_MAX(window_s / 4, 1), caught_up_s = now_us / HXS_US_PER_S;
    expiry->next_check_us = now_us + HXS_MIN(step_s, LONGEST_CHECK_INTERVAL_S) * HXS_US_PER_S;
    uint32_t horizon_s;
    uint64_t stamp;
    HXS_TRY(hxs_horizon_load(&horizon_s, &stamp, store, err));
    if (caught_up_s - window_s < horizon_s + step_s)
        return HXS_OK;

    HXS_AUTO_FREE hxs_checkpoint *checkpoints = NULL;
    size_t count;
    HXS_TRY(hxs_store_checkpoints(&checkpoints, &count, store, err));
    for (size_t i = 0; i < count; i++)
        if (!checkpoints[i].complete)
            caught_up_s = HXS_MIN(caught_up_s, HXS_MAX(checkpoints[i].caught_up_s, 0));
    if (caught_up_s - window_s < horizon_s + step_s)
        return HXS_OK;
    bool applied;
    HXS_TRY(hxs_horizon_save(&applied, store, stamp, (uint32_t)(caught_up_s - window_s), err));
    if (!applied)
        return HXS_OK;
    hxs_expiry_free(expiry);
    expiry->epoch = control.epoch;
    expiry->horizon_s = (uint32_t)(caught_up_s - window_s);
    return hxs_register_list(&expiry->regions, &expiry->region_count, store,
                             hxs_region_register(control.epoch), err);
}

/* A slot whose oldest ids are being looked through. */
typedef struct {
    hxs_held_slot held;
    hxs_cursor from, to; /* what is known to have expired */
    int64_t expired;
    bool is_done;
    hxs_page pages[MOST_PAGES_AT_ONCE];
} trimming;

typedef struct {
    hxs_store *store;
    uint32_t horizon_s;
    int64_t budget;
    trimming *slots;
    size_t count, capacity;
    hxs_slot_list list;
    hxs_read *reads;
} sweep;

static void sweep_free(sweep *s) {
    for (size_t i = 0; i < s->count; i++)
        hxs_held_slot_free(&s->slots[i].held);
    free(s->slots);
    free(s->reads);
    hxs_slot_list_free(&s->list);
}

/* Passes the piece if every id in it has expired. */
static bool pass_piece(sweep *s, trimming *slot, hxs_span piece) {
    hxs_id_reader reader;
    int64_t count = 0;
    s->budget -= (int64_t)piece.size;
    for (hxs_id_reader_start(&reader, piece); hxs_id_read(&reader); count++)
        if (reader.id.admitted_s >= s->horizon_s)
            return false;
    if (count == 0 || reader.in.failed)
        return false;
    slot->expired += count;
    slot->to.position += piece.size;
    return true;
}

static hxs_status look_further(bool *any_left, sweep *s, size_t pages_each, hxs_error *err) {
    size_t count = 0;
    for (trimming *slot = s->slots; slot < s->slots + s->count; slot++) {
        const hxs_log *log = &slot->held.slot.logs[HXS_IDS];
        if (!slot->is_done && slot->to.page == log->next_page) {
            if (pass_piece(s, slot, hxs_buffer_span(&log->tail)))
                slot->to.skip = log->tail.size;
            slot->is_done = true;
        }
        if (slot->is_done)
            continue;
        hxs_read *read = &s->reads[count++];
        *read = (hxs_read){slot->held.name, slot->pages,
                           HXS_MIN(pages_each, log->next_page - slot->to.page), .stamp_only = true};
        for (size_t i = 0; i < read->page_count; i++)
            slot->pages[i].number = hxs_page_number(HXS_IDS, slot->to.page + i);
    }
    HXS_TRY(hxs_store_read(s->store, s->reads, count, err));
    *any_left = count > 0;
    for (size_t i = 0, next = 0; next < count; i++) {
        trimming *slot = &s->slots[i];
        size_t page_count = slot->is_done ? 0 : s->reads[next++].page_count;
        for (size_t p = 0; p < page_count && !slot->is_done; p++) {
            slot->is_done = !pass_piece(s, slot, hxs_checked(slot->pages[p].bytes));
            slot->to.page += !slot->is_done;
        }
    }
    return HXS_OK;
}

/* Writers only append, so what had expired stays valid on a newer head, but for the tail. */
static hxs_status trim(sweep *s, hxs_error *err) {
    for (bool first_try = true, any = true; any; first_try = false) {
        any = false;
        for (trimming *slot = s->slots; slot < s->slots + s->count; slot++) {
            hxs_slot *state = &slot->held.slot;
            if (slot->expired == 0 || state->state != HXS_SLOT_OPEN ||
                state->logs[HXS_IDS].start != slot->from.position ||
                (!first_try && slot->to.skip > 0))
                continue;
            hxs_slot_trim(state, HXS_IDS, slot->to);
            state->counts.id_count -= slot->expired;
            state->expired_before_s = HXS_MAX(state->expired_before_s, s->horizon_s);
            any = true;
        }
        HXS_TRY(hxs_slots_save(s->store, &s->list, err));
    }
    return HXS_OK;
}

static hxs_status sweep_slots(sweep *s, hxs_record *const *records, size_t count, hxs_error *err) {
    for (size_t i = 0; i < count; i++) {
        const hxs_slot_set *set = &records[i]->current;
        for (size_t at = 0; at < set->count; at++) {
            if (!set->refs[at].in_use)
                continue;
            HXS_TRY(HXS_GROW(s->slots, s->capacity, s->count + 1, err));
            hxs_held_slot_init(&s->slots[s->count++].held, records[i], set, at);
        }
    }
    if (s->count == 0)
        return HXS_OK;
    HXS_TRY(HXS_NEW(s->reads, s->count, err));
    for (size_t i = 0; i < s->count; i++)
        HXS_TRY(hxs_slot_list_add(&s->list, &s->slots[i].held, err));
    HXS_TRY(hxs_slots_read(s->store, &s->list, err));
    for (trimming *slot = s->slots; slot < s->slots + s->count; slot++) {
        slot->from = slot->to = hxs_log_start(&slot->held.slot.logs[HXS_IDS]);
        slot->expired = 0;
        slot->is_done = slot->held.slot.state != HXS_SLOT_OPEN;
    }
    /* The first look at each slot is free, so that a chunk with nothing to trim always ends. */
    bool any_left;
    HXS_TRY(look_further(&any_left, s, 1, err));
    s->budget = SWEEP_BUDGET;
    for (size_t pages = 2; any_left && s->budget > 0;
         pages = HXS_MIN(2 * pages, MOST_PAGES_AT_ONCE))
        HXS_TRY(look_further(&any_left, s, pages, err));
    return trim(s, err);
}

/* One call's regions, which wide covers cut into several chunks. */
typedef struct {
    hxs_store *store;
    uint32_t horizon_s;
    bool has_more; /* a chunk spent its budget */
} stretch;

static hxs_status sweep_chunk(hxs_record *const *records, size_t count, void *context,
                              hxs_error *err) {
    stretch *regions = context;
    HXS_AUTO(sweep_free) sweep s = {regions->store, regions->horizon_s, SWEEP_BUDGET};
    HXS_TRY(sweep_slots(&s, records, count, err));
    for (size_t i = 0; i < s.count; i++)
        regions->has_more |= s.budget <= 0 && s.slots[i].expired > 0;
    return HXS_OK;
}

hxs_status hxs_expiry_sweep(hxs_expiry *expiry, hxs_store *store, hxs_error *err) {
    if (!hxs_expiry_is_sweeping(expiry))
        return HXS_OK;
    stretch regions = {store, expiry->horizon_s};
    size_t count = HXS_MIN(expiry->region_count - expiry->swept, HXS_RECORD_CHUNK);
    HXS_TRY(hxs_records_each(store, expiry->epoch, expiry->regions + expiry->swept, count,
                             sweep_chunk, &regions, err));
    if (!regions.has_more)
        expiry->swept += count;
    return HXS_OK;
}
