#include "state/record.h"

#include <h3/h3api.h>
#include <inttypes.h>

#include "base/checksum.h"

void hxs_slot_set_free(hxs_slot_set *set) {
    free(set->refs);
    free(set->counts);
    *set = (hxs_slot_set){0};
}

void hxs_record_free(hxs_record *record) {
    hxs_slot_set_free(&record->current);
    hxs_slot_set_free(&record->previous);
}

/* The low bits of a cell are all ones, below the digits of its resolution. */
static unsigned unused_bits(int resolution) {
    return 3 * (unsigned)(HXS_MAX_RESOLUTION - resolution);
}

static void write_set(hxs_buffer *out, const hxs_slot_set *set) {
    hxs_buffer_varint(out, (unsigned)set->resolution << 2 | (unsigned)set->inherited << 1 |
                               (set->counts != NULL));
    hxs_buffer_varint(out, set->count);
    uint64_t before = 0;
    for (size_t i = 0; i < set->count; i++) {
        const hxs_slot_ref *ref = &set->refs[i];
        uint64_t digits = ref->match >> unused_bits(set->resolution);
        hxs_buffer_varint(out, digits - before);
        before = digits;
        bool has_ids = ref->id_end.position > 0;
        hxs_buffer_varint(out, ref->generation << 3 | (unsigned)ref->in_use << 2 |
                                   (unsigned)has_ids << 1 | ref->has_share);
        if (has_ids)
            hxs_cursor_write(out, ref->id_end);
        if (set->counts)
            hxs_counts_write(out, &set->counts[i]);
    }
}

static hxs_status read_set(hxs_slot_set *set, hxs_reader *in, hxs_error *err) {
    uint64_t shape = hxs_read_varint(in), digits = 0;
    set->resolution = (int)(shape >> 2 & HXS_MAX_RESOLUTION);
    set->inherited = shape & 2;
    set->count = hxs_read_count(in);
    HXS_TRY(HXS_NEW(set->refs, set->count, err));
    if (shape & 1)
        HXS_TRY(HXS_NEW(set->counts, set->count, err));
    for (size_t i = 0; i < set->count; i++) {
        hxs_slot_ref *ref = &set->refs[i];
        digits += hxs_read_varint(in);
        ref->match = ((digits + 1) << unused_bits(set->resolution)) - 1;
        uint64_t bits = hxs_read_varint(in);
        ref->generation = bits >> 3;
        ref->in_use = bits & 4;
        ref->has_share = bits & 1;
        if (bits & 2)
            ref->id_end = hxs_cursor_read(in);
        if (set->counts)
            set->counts[i] = hxs_counts_read(in);
    }
    return HXS_OK;
}

void hxs_record_encode(hxs_buffer *out, const hxs_record *record) {
    size_t start = out->size;
    hxs_buffer_varint(out,
                      (unsigned)record->to_resolution << 3 | record->stage << 1 | record->closed);
    hxs_buffer_varint(out, record->generation);
    hxs_buffer_signed(out, record->born_us);
    hxs_buffer_signed(out, record->move_began_us);
    hxs_buffer_varint(out, record->expired_before_s);
    hxs_counts_write(out, &record->before_move);
    write_set(out, &record->current);
    write_set(out, &record->previous);
    hxs_checksum_add(out, start);
}

hxs_status hxs_record_decode(hxs_record *record, hxs_span head, hxs_error *err) {
    hxs_record_free(record);
    *record = (hxs_record){.epoch = record->epoch,
                           .region = record->region,
                           .move_began_us = HXS_NO_TIME,
                           .before_move = HXS_COUNTS_EMPTY};
    if (head.size == 0)
        return HXS_OK;
    hxs_reader in = hxs_checked_reader(head);
    uint64_t shape = hxs_read_varint(&in);
    record->to_resolution = (int)(shape >> 3 & HXS_MAX_RESOLUTION);
    record->stage = (hxs_stage)HXS_MIN(shape >> 1 & 3, (uint64_t)HXS_COMMITTED);
    record->closed = shape & 1;
    record->generation = hxs_read_varint(&in);
    record->born_us = hxs_read_signed(&in);
    record->move_began_us = hxs_read_signed(&in);
    record->expired_before_s = (uint32_t)hxs_read_varint(&in);
    record->before_move = hxs_counts_read(&in);
    HXS_TRY(read_set(&record->current, &in, err));
    HXS_TRY(read_set(&record->previous, &in, err));
    bool lacks_counts =
        record->stage == HXS_COMMITTED && (!record->current.counts || !record->previous.counts);
    if (in.failed || in.at != in.end || lacks_counts)
        return HXS_FAIL_DAMAGED(err, "the record of region %" PRIx64, record->region);
    return HXS_OK;
}

bool hxs_record_is_moved(const hxs_record *record) {
    const hxs_slot_set *set = &record->current;
    return set->count > 0 && !set->inherited &&
           set->resolution != hxs_cell_resolution(record->region);
}

size_t hxs_slot_set_find(const hxs_slot_set *set, hxs_cell match) {
    size_t low = 0;
    for (size_t size = set->count; size > 1; size -= size / 2)
        low += set->refs[low + size / 2].match <= match ? size / 2 : 0;
    return low < set->count && set->refs[low].match == match ? low : set->count;
}

size_t hxs_slot_set_in_use(const hxs_slot_set *set) {
    size_t count = 0;
    for (size_t at = 0; at < set->count; at++)
        count += set->refs[at].in_use;
    return count;
}

hxs_status hxs_region_check(hxs_cell cell, int resolution, hxs_error *err) {
    if (isValidCell(cell) && hxs_cell_resolution(cell) == resolution)
        return HXS_OK;
    return HXS_FAIL(
        err, HXS_ERR_INPUT,
        "%" PRIx64
        " is not a cell of the store's resolution, %d; `hexshift key` gives the cell at a position",
        cell, resolution);
}

hxs_status hxs_record_disagrees(const hxs_record *record, hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_CORRUPT,
                    "the state of region %" PRIx64 " disagrees with its record, so the store has "
                    "lost or changed data; restore it from a backup",
                    record->region);
}

hxs_status hxs_slot_open(hxs_slot *slot, bool is_stored, const hxs_record *record, size_t at,
                         hxs_error *err) {
    bool has_share = record->current.refs[at].has_share;
    if (is_stored ? slot->state != HXS_SLOT_FILLING : !has_share)
        return HXS_OK;
    if (has_share && record->stage != HXS_COMMITTED)
        return hxs_record_disagrees(record, err);
    int64_t id_count = slot->counts.id_count;
    slot->counts = has_share ? record->current.counts[at] : HXS_COUNTS_EMPTY;
    slot->counts.id_count = id_count;
    slot->counts.bytes =
        (int64_t)(hxs_log_size(&slot->logs[HXS_IDS]) + hxs_log_size(&slot->logs[HXS_FACTS]));
    /* A mover that fell behind may have added ids after the commit. They had all expired at their
     * source, and this keeps the next move from counting them. */
    slot->expired_before_s = record->expired_before_s;
    slot->state = HXS_SLOT_OPEN;
    slot->changed = true;
    return HXS_OK;
}
