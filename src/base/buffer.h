/* Building and reading bytes. Both sides remember a failure, so check once at the end. */
#ifndef HXS_BUFFER_H
#define HXS_BUFFER_H

#include "base/base.h"

/* Starts zeroed. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
    bool failed; /* an allocation failed, and the contents are incomplete */
} hxs_buffer;

void hxs_buffer_free(hxs_buffer *buffer);
bool hxs_buffer_grow(hxs_buffer *buffer, size_t extra);
void hxs_buffer_printf(hxs_buffer *buffer, const char *format, ...) HXS_PRINTF(2);

/* Hands the contents over as a string for free(), and leaves the buffer empty. */
hxs_status hxs_buffer_take(char **out, hxs_buffer *buffer, hxs_error *err);

static inline hxs_status hxs_buffer_status(const hxs_buffer *buffer, hxs_error *err) {
    return buffer->failed ? HXS_FAIL_MEMORY(err) : HXS_OK;
}

static inline hxs_span hxs_buffer_span(const hxs_buffer *buffer) {
    return (hxs_span){buffer->data ? buffer->data : "", buffer->size};
}

/* Room for `extra` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *hxs_buffer_room(hxs_buffer *buffer, size_t extra) {
    if ((!buffer->data || buffer->capacity - buffer->size < extra) &&
        !hxs_buffer_grow(buffer, extra))
        return NULL;
    return buffer->data + buffer->size;
}

static inline void hxs_buffer_add(hxs_buffer *buffer, const void *data, size_t size) {
    char *room = hxs_buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, data, size);
        buffer->size += size;
    }
}

#define HXS_VARINT_SIZE 10

/* Writes LEB128 and returns the end. */
static inline char *hxs_put_varint(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at = (char)value;
    return at + 1;
}

static inline void hxs_buffer_varint(hxs_buffer *buffer, uint64_t value) {
    char *room = hxs_buffer_room(buffer, HXS_VARINT_SIZE);
    if (room)
        buffer->size += (size_t)(hxs_put_varint(room, value) - room);
}

/* Zigzag, so that small negative numbers stay short. */
static inline void hxs_buffer_signed(hxs_buffer *buffer, int64_t value) {
    hxs_buffer_varint(buffer, ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0));
}

/* The length, then the bytes. */
static inline void hxs_buffer_sized(hxs_buffer *buffer, hxs_span bytes) {
    hxs_buffer_varint(buffer, bytes.size);
    hxs_buffer_add(buffer, bytes.data, bytes.size);
}

/* Reads what the functions above wrote. Past the end it fails, and yields zeros and empty spans. */
typedef struct {
    const char *at;
    const char *end;
    bool failed;
} hxs_reader;

static inline hxs_reader hxs_reader_of(hxs_span bytes) {
    const char *start = bytes.data ? bytes.data : "";
    return (hxs_reader){start, start + bytes.size, false};
}

static inline size_t hxs_reader_left(const hxs_reader *reader) {
    return (size_t)(reader->end - reader->at);
}

static inline void hxs_reader_fail(hxs_reader *reader) {
    reader->failed = true;
    reader->at = reader->end;
}

static inline hxs_span hxs_read_bytes(hxs_reader *reader, size_t size) {
    if (size > hxs_reader_left(reader))
        hxs_reader_fail(reader);
    if (reader->failed || size == 0)
        return (hxs_span){"", 0};
    reader->at += size;
    return (hxs_span){reader->at - size, size};
}

static inline uint64_t hxs_read_varint(hxs_reader *reader) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = (uint8_t)*reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    hxs_reader_fail(reader);
    return 0;
}

static inline int64_t hxs_read_signed(hxs_reader *reader) {
    uint64_t value = hxs_read_varint(reader);
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

static inline hxs_span hxs_read_sized(hxs_reader *reader) {
    return hxs_read_bytes(reader, hxs_read_varint(reader));
}

/* A count of items that take at least a byte each, so that damage cannot ask for huge arrays. */
static inline size_t hxs_read_count(hxs_reader *reader) {
    uint64_t count = hxs_read_varint(reader);
    if (count <= hxs_reader_left(reader))
        return count;
    hxs_reader_fail(reader);
    return 0;
}

#endif
