/* Finding and counting bytes, a vector at a time. */
#ifndef HXS_SOURCE_BYTE_SEARCH_H
#define HXS_SOURCE_BYTE_SEARCH_H

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "base/base.h"

enum { SEARCH_BLOCK = 64 };

/* A bit for each of the SEARCH_BLOCK bytes that is `a` or `b`. */
static inline uint64_t find_either(const char *block, char a, char b) {
    uint64_t found = 0;
#if defined(__SSE2__)
    for (int i = 0; i < SEARCH_BLOCK; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(block + i));
        __m128i hits = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(a)),
                                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b)));
        found |= (uint64_t)_mm_movemask_epi8(hits) << i;
    }
#else
    uint8_t hits[SEARCH_BLOCK];
    for (int i = 0; i < SEARCH_BLOCK; i++)
        hits[i] = (block[i] == a) | (block[i] == b);
    for (int i = 0; i < SEARCH_BLOCK; i += 8) {
        uint64_t eight;
        memcpy(&eight, hits + i, sizeof eight);
        found |= (eight * UINT64_C(0x0102040810204080)) >> 56 << i;
    }
#endif
    return found;
}

/* Without spaces and control characters at either end. */
static inline hxs_span trim_spaces(hxs_span text) {
    while (text.size && (unsigned char)text.data[text.size - 1] <= ' ')
        text.size--;
    while (text.size && (unsigned char)*text.data <= ' ')
        text = (hxs_span){text.data + 1, text.size - 1};
    return text;
}

static inline size_t count_byte(const char *text, size_t size, char byte) {
    /* A block's count fits in a byte, so the compiler counts in the lanes of a vector. */
    enum { BLOCK = 240 };
    size_t count = 0, at = 0;
    for (; at + BLOCK <= size; at += BLOCK) {
        uint8_t in_block = 0;
        for (size_t i = 0; i < BLOCK; i++)
            in_block += text[at + i] == byte;
        count += in_block;
    }
    for (; at < size; at++)
        count += text[at] == byte;
    return count;
}

#endif
