#include "state/ids.h"

#include "base/checksum.h"

/* An entry is: a byte of (shared prefix << 2 | position size / 8); a varint of (suffix size << 1
 * | has time); the admission time if it changed; the suffix; the position. */

void hxs_id_write(hxs_buffer *log, hxs_id_writer *run, const hxs_id *id) {
    char *start = hxs_buffer_room(log, 8 + id->text.size + id->position.size), *at = start;
    if (!at)
        return;
    size_t shared = 0, most = HXS_MIN(id->text.size, run->previous_size);
    while (shared < most && run->previous[shared] == id->text.data[shared])
        shared++;
    size_t suffix = id->text.size - shared;
    bool has_time = id->admitted_s != run->admitted_s;
    *at++ = (char)(shared << 2 | id->position.size / HXS_POSITION_SHORT);
    at = hxs_put_varint(at, suffix << 1 | has_time);
    if (has_time)
        at = mempcpy(at, &id->admitted_s, sizeof id->admitted_s);
    at = mempcpy(at, id->text.data + shared, suffix);
    if (id->position.size)
        at = mempcpy(at, id->position.data, id->position.size);
    log->size += (size_t)(at - start);

    run->admitted_s = id->admitted_s;
    run->previous_size = (uint8_t)HXS_MIN(id->text.size, sizeof run->previous);
    memcpy(run->previous, id->text.data, run->previous_size);
}

bool hxs_id_read(hxs_id_reader *reader) {
    hxs_reader *in = &reader->in;
    hxs_id *id = &reader->id;
    if (in->at == in->end)
        return false;
    uint8_t shape = (uint8_t)*in->at++;
    uint64_t sizes = hxs_read_varint(in);
    size_t shared = shape >> 2;
    if (sizes & 1) {
        hxs_span time = hxs_read_bytes(in, sizeof id->admitted_s);
        memcpy(&id->admitted_s, time.data, time.size);
    }
    hxs_span suffix = hxs_read_bytes(in, sizes >> 1);
    id->position = hxs_read_bytes(in, (size_t)(shape & 3) * HXS_POSITION_SHORT);
    if (shared > id->text.size || shared + suffix.size > HXS_MAX_TEXT || (shape & 3) == 3)
        hxs_reader_fail(in);
    if (in->failed)
        return false;
    memcpy(reader->text + shared, suffix.data, suffix.size);
    id->text = (hxs_span){reader->text, shared + suffix.size};
    return true;
}

hxs_status hxs_id_reader_status(const hxs_id_reader *reader, hxs_error *err) {
    return reader->in.failed ? HXS_FAIL_DAMAGED(err, "a list of ids") : HXS_OK;
}
