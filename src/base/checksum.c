#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

void hxs_checksum_add(hxs_buffer *buffer, size_t start) {
    hxs_span bytes = hxs_buffer_span(buffer);
    uint32_t checksum = (uint32_t)XXH3_64bits(bytes.data + start, bytes.size - start);
    hxs_buffer_add(buffer, &checksum, sizeof checksum);
}

hxs_span hxs_checked(hxs_span stored) {
    if (stored.size < HXS_CHECKSUM_SIZE)
        return (hxs_span){0};
    hxs_span bytes = {stored.data, stored.size - HXS_CHECKSUM_SIZE};
    uint32_t checksum = (uint32_t)XXH3_64bits(bytes.data, bytes.size);
    return memcmp(bytes.data + bytes.size, &checksum, sizeof checksum) ? (hxs_span){0} : bytes;
}
