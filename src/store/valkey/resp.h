/* Commands as the wire spells them. hiredis would copy each one twice more. */
#ifndef HXS_VALKEY_RESP_H
#define HXS_VALKEY_RESP_H

#include "base/buffer.h"

#define HXS_DECIMAL_SIZE 20

/* Writes the digits at the end of `room`. */
static inline hxs_span hxs_decimal(char room[HXS_DECIMAL_SIZE], uint64_t value) {
    size_t at = HXS_DECIMAL_SIZE;
    do
        room[--at] = (char)('0' + value % 10);
    while (value /= 10);
    return (hxs_span){room + at, HXS_DECIMAL_SIZE - at};
}

static inline void hxs_resp_header(hxs_buffer *out, char kind, size_t count) {
    char room[HXS_DECIMAL_SIZE];
    hxs_span digits = hxs_decimal(room, count);
    hxs_buffer_add(out, &kind, 1);
    hxs_buffer_add(out, digits.data, digits.size);
    hxs_buffer_add(out, "\r\n", 2);
}

static inline void hxs_resp_bytes(hxs_buffer *out, hxs_span word) {
    hxs_resp_header(out, '$', word.size);
    hxs_buffer_add(out, word.data, word.size);
    hxs_buffer_add(out, "\r\n", 2);
}

static inline void hxs_resp_text(hxs_buffer *out, const char *word) {
    hxs_resp_bytes(out, (hxs_span){word, strlen(word)});
}

static inline void hxs_resp_number(hxs_buffer *out, uint64_t value) {
    char room[HXS_DECIMAL_SIZE];
    hxs_resp_bytes(out, hxs_decimal(room, value));
}

#endif
