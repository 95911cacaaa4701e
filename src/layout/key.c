#include <hexshift/key.h>

#include "layout/cell_text.h"

static char *put_number(char *at, unsigned value) {
    char *end = at + 1;
    for (unsigned rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > at; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

size_t hxs_key_format(char out[HXS_KEY_SIZE], hxs_key key) {
    char *at = out;
    if (key.cell != HXS_NO_CELL) {
        if (!key.bare) {
            at = put_number(at, (unsigned)hxs_cell_resolution(key.cell));
            *at++ = ':';
        }
        at = hxs_cell_format(at, key.cell) + HXS_CELL_DIGITS;
        if (key.bucket >= 0) {
            *at++ = '#';
            at = put_number(at, (unsigned)key.bucket);
        }
    }
    *at = '\0';
    return (size_t)(at - out);
}

/* The number in [start, end), or -1 unless that is one to five decimal digits. */
static int32_t small_number(const char *start, const char *end) {
    if (end == start || end - start > 5)
        return -1;
    int32_t value = 0;
    for (; start < end; start++) {
        if (*start < '0' || *start > '9')
            return -1;
        value = value * 10 + (*start - '0');
    }
    return value;
}

hxs_status hxs_key_parse(hxs_key *out, const char *text, size_t length, hxs_error *err) {
    if (length == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "the key is empty; write one like 8:881f1d4d61fffff");
    const char *end = text + length, *colon = memchr(text, ':', length);
    const char *digits = colon ? colon + 1 : text;
    const char *hash = memchr(digits, '#', (size_t)(end - digits));
    int shown = (int)HXS_MIN(length, 2 * (size_t)HXS_KEY_SIZE);

    hxs_key key = {.bucket = hash ? small_number(hash + 1, end) : HXS_NO_BUCKET, .bare = !colon};
    if (!hxs_cell_parse(&key.cell, (hxs_span){digits, (size_t)((hash ? hash : end) - digits)}))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "key '%.*s' does not name an H3 cell; write one like 8:881f1d4d61fffff",
                        shown, text);
    if (colon && small_number(text, colon) != hxs_cell_resolution(key.cell))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the prefix of key '%.*s' disagrees with its cell, which has resolution %d",
                        shown, text, hxs_cell_resolution(key.cell));
    if (hash && (key.bucket < 0 || key.bucket >= HXS_MAX_BUCKETS))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the bucket of key '%.*s' must be a number from 0 to %d", shown, text,
                        HXS_MAX_BUCKETS - 1);
    *out = key;
    return HXS_OK;
}
