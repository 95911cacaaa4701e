/* Commands as the wire spells them. hiredis would copy each one twice more. */
#ifndef HXS_VALKEY_RESP_H
#define HXS_VALKEY_RESP_H

#include "base/buffer.h"
#include "base/decimal.h"

enum { HXS_RESP_HEADER_SIZE = 1 + HXS_DECIMAL_SIZE + 2 };

/* Returns the end. */
static inline char *hxs_resp_put_header(char *at, char kind, size_t count) {
    char room[HXS_DECIMAL_SIZE];
    hxs_span digits = hxs_decimal(room, count);
    *at++ = kind;
    for (size_t i = 0; i < digits.size; i++)
        *at++ = digits.data[i];
    return mempcpy(at, "\r\n", 2);
}

static inline void hxs_resp_header(hxs_buffer *out, char kind, size_t count) {
    char *start = hxs_buffer_room(out, HXS_RESP_HEADER_SIZE);
    if (start)
        out->size += (size_t)(hxs_resp_put_header(start, kind, count) - start);
}

static inline void hxs_resp_bytes(hxs_buffer *out, hxs_span word) {
    char *start = hxs_buffer_room(out, HXS_RESP_HEADER_SIZE + word.size + 2);
    if (!start)
        return;
    char *at = hxs_resp_put_header(start, '$', word.size);
    at = word.size ? mempcpy(at, word.data, word.size) : at;
    out->size += (size_t)((char *)mempcpy(at, "\r\n", 2) - start);
}

static inline void hxs_resp_text(hxs_buffer *out, const char *word) {
    hxs_resp_bytes(out, (hxs_span){word, strlen(word)});
}

static inline void hxs_resp_number(hxs_buffer *out, uint64_t value) {
    char room[HXS_DECIMAL_SIZE];
    hxs_resp_bytes(out, hxs_decimal(room, value));
}

#endif
