#include "state/slot.h"

#include "base/checksum.h"

enum {
    LONGEST_TAIL = 640,            /* two of them and the counts still share an LMDB leaf */
    PAGE_TARGET = 32 * 1024 - 128, /* leaves room for a last entry within a round size */
    FOLDING_SLACK = 2048,
};

void hxs_slot_free(hxs_slot *slot) {
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++)
        hxs_buffer_free(&slot->logs[kind].tail);
    hxs_buffer_free(&slot->new_pages);
    free(slot->received);
    *slot = HXS_SLOT_EMPTY;
}

void hxs_cursor_write(hxs_buffer *out, hxs_cursor cursor) {
    hxs_buffer_varint(out, cursor.page);
    hxs_buffer_varint(out, cursor.skip);
    hxs_buffer_varint(out, cursor.position);
}

hxs_cursor hxs_cursor_read(hxs_reader *in) {
    hxs_cursor cursor;
    cursor.page = hxs_read_varint(in);
    cursor.skip = hxs_read_varint(in);
    cursor.position = hxs_read_varint(in);
    return cursor;
}

static void read_log(hxs_log *log, hxs_reader *in) {
    log->stored_first_page = log->first_page = hxs_read_varint(in);
    log->next_page = hxs_read_varint(in);
    log->start = hxs_read_varint(in);
    log->tail_start = hxs_read_varint(in);
    hxs_span tail = hxs_read_sized(in);
    if (tail.size > 0)
        hxs_buffer_add(&log->tail, tail.data, tail.size);
    if (log->first_page > log->next_page || log->start > log->tail_start ||
        log->next_page - log->first_page > log->tail_start - log->start)
        hxs_reader_fail(in);
}

static void write_log(hxs_buffer *out, const hxs_log *log) {
    hxs_buffer_varint(out, log->first_page);
    hxs_buffer_varint(out, log->next_page);
    hxs_buffer_varint(out, log->start);
    hxs_buffer_varint(out, log->tail_start);
    hxs_buffer_sized(out, hxs_buffer_span(&log->tail));
}

static hxs_status memory_status(const hxs_slot *slot, hxs_error *err) {
    HXS_TRY(hxs_buffer_status(&slot->logs[HXS_IDS].tail, err));
    HXS_TRY(hxs_buffer_status(&slot->logs[HXS_FACTS].tail, err));
    return hxs_buffer_status(&slot->new_pages, err);
}

static void update_size(hxs_slot *slot) {
    slot->counts.bytes =
        (int64_t)(hxs_log_size(&slot->logs[HXS_IDS]) + hxs_log_size(&slot->logs[HXS_FACTS]));
}

hxs_status hxs_slot_decode(hxs_slot *slot, hxs_span head, hxs_error *err) {
    hxs_slot_free(slot);
    if (head.size == 0)
        return HXS_OK;
    hxs_reader in = hxs_checked_reader(head);
    uint64_t state = hxs_read_varint(&in);
    slot->state = (hxs_slot_state)(state & 3);
    slot->counts = hxs_counts_read(&in);
    slot->counts.id_count = hxs_read_signed(&in);
    slot->expired_before_s = (uint32_t)hxs_read_varint(&in);
    slot->folded_size = hxs_read_varint(&in);
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
        read_log(&slot->logs[kind], &in);
        if (slot->state == HXS_SLOT_SEALED)
            slot->copied[kind] = hxs_cursor_read(&in);
    }
    if (slot->state == HXS_SLOT_FILLING) {
        size_t count = hxs_read_count(&in);
        HXS_TRY(HXS_GROW(slot->received, slot->received_capacity, count, err));
        for (; slot->received_count < count; slot->received_count++)
            slot->received[slot->received_count] = hxs_read_varint(&in);
    }
    if (in.failed || in.at != in.end || state > HXS_SLOT_GONE)
        return HXS_FAIL_DAMAGED(err, "a cell's state");
    update_size(slot);
    return memory_status(slot, err);
}

static void spill_tail(hxs_slot *slot, hxs_log_kind kind) {
    hxs_log *log = &slot->logs[kind];
    hxs_buffer_varint(&slot->new_pages, hxs_page_number(kind, log->next_page++));
    hxs_buffer_varint(&slot->new_pages, log->tail.size + HXS_CHECKSUM_SIZE);
    size_t start = slot->new_pages.size;
    hxs_buffer_add(&slot->new_pages, log->tail.data, log->tail.size);
    hxs_checksum_add(&slot->new_pages, start);
    log->tail_start += log->tail.size;
    log->tail.size = 0;
    if (kind == HXS_IDS)
        slot->run = (hxs_id_writer){0};
}

hxs_status hxs_slot_encode(hxs_buffer *out, hxs_slot *slot, hxs_error *err) {
    size_t start = out->size;
    hxs_buffer_varint(out, slot->state);
    hxs_counts_write(out, &slot->counts);
    hxs_buffer_signed(out, slot->counts.id_count);
    hxs_buffer_varint(out, slot->expired_before_s);
    hxs_buffer_varint(out, slot->folded_size);
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
        if (slot->logs[kind].tail.size > LONGEST_TAIL)
            spill_tail(slot, kind);
        write_log(out, &slot->logs[kind]);
        if (slot->state == HXS_SLOT_SEALED)
            hxs_cursor_write(out, slot->copied[kind]);
    }
    if (slot->state == HXS_SLOT_FILLING) {
        hxs_buffer_varint(out, slot->received_count);
        for (size_t i = 0; i < slot->received_count; i++)
            hxs_buffer_varint(out, slot->received[i]);
    }
    hxs_checksum_add(out, start);
    HXS_TRY(memory_status(slot, err));
    return hxs_buffer_status(out, err);
}

void hxs_slot_saved(hxs_slot *slot) {
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
        hxs_log *log = &slot->logs[kind];
        log->stored_first_page = log->first_page;
        if (log->tail.size == 0)
            hxs_buffer_free(&log->tail);
    }
    hxs_buffer_free(&slot->new_pages);
    /* Readers may stop at this end and resume there, so the next id starts a run. */
    slot->run = (hxs_id_writer){0};
    slot->changed = false;
    update_size(slot);
}

static void appended(hxs_slot *slot, hxs_log_kind kind) {
    slot->changed = true;
    if (slot->logs[kind].tail.size >= PAGE_TARGET)
        spill_tail(slot, kind);
}

void hxs_slot_add_id(hxs_slot *slot, const hxs_id *id) {
    hxs_id_write(&slot->logs[HXS_IDS].tail, &slot->run, id);
    slot->counts.id_count++;
    appended(slot, HXS_IDS);
}

void hxs_slot_add_fact(hxs_slot *slot, const hxs_fact *fact) {
    hxs_buffer_add(&slot->logs[HXS_FACTS].tail, fact->whole.data, fact->whole.size);
    appended(slot, HXS_FACTS);
}

bool hxs_slot_wants_folding(const hxs_slot *slot) {
    return hxs_log_size(&slot->logs[HXS_FACTS]) > 2 * slot->folded_size + FOLDING_SLACK;
}

void hxs_slot_replace_facts(hxs_slot *slot, const hxs_fact_set *set) {
    hxs_slot_trim(slot, HXS_FACTS, hxs_log_end(&slot->logs[HXS_FACTS]));
    for (size_t i = 0; i < set->count; i++)
        hxs_slot_add_fact(slot, &set->facts[i]);
    slot->folded_size = hxs_log_size(&slot->logs[HXS_FACTS]);
}

void hxs_slot_trim(hxs_slot *slot, hxs_log_kind kind, hxs_cursor to) {
    hxs_log *log = &slot->logs[kind];
    log->first_page = to.page;
    log->start = to.position;
    if (to.skip > 0) {
        /* Cursors may point into the tail, so its page number is not used again. */
        log->first_page = ++log->next_page;
        log->tail_start = to.position;
        log->tail.size = 0;
    }
    slot->changed = true;
}

bool hxs_slot_is_empty(const hxs_slot *slot) {
    return hxs_counts_are_zero(&slot->counts) && slot->counts.last_seen_us == HXS_NO_TIME &&
           hxs_log_size(&slot->logs[HXS_IDS]) == 0 && hxs_log_size(&slot->logs[HXS_FACTS]) == 0;
}
