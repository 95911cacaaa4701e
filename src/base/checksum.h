/* Stored bytes end in a checksum, so that damage is an error and never a different count. */
#ifndef HXS_CHECKSUM_H
#define HXS_CHECKSUM_H

#include "base/buffer.h"

enum { HXS_CHECKSUM_SIZE = 4 };

/* The error for a part of the store, which a format and its arguments name. */
#define HXS_FAIL_DAMAGED(err, format, ...)                                                         \
    HXS_FAIL((err), HXS_ERR_CORRUPT,                                                               \
             format " in the store is damaged; restore the store from a backup", ##__VA_ARGS__)

/* Appends the checksum of the buffer's bytes from `start` on. */
void hxs_checksum_add(hxs_buffer *buffer, size_t start);

/* The bytes before the checksum, or a span with NULL data if it is missing or wrong. */
hxs_span hxs_checked(hxs_span stored);

/* A reader of those bytes, which has already failed if there are none. */
static inline hxs_reader hxs_checked_reader(hxs_span stored) {
    hxs_reader in = hxs_reader_of(hxs_checked(stored));
    in.failed = !in.at;
    return in;
}

#endif
