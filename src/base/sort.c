#include "base/sort.h"

#define FEW_PAIRS 24
#define MAX_DIGIT_BITS 10

/* `from` may be `to`. */
static void insert_each(hxs_pair *to, const hxs_pair *from, size_t count) {
    for (size_t n = 0; n < count; n++) {
        hxs_pair pair = from[n];
        size_t at = n;
        for (; at > 0 && to[at - 1].key > pair.key; at--)
            to[at] = to[at - 1];
        to[at] = pair;
    }
}

/* Deals the pairs into `spare` by the highest bits that differ, and sorts each heap back. Small
 * heaps are left to one insertion sort over them all. */
/* NOLINTNEXTLINE(misc-no-recursion): each call uses up some of the 64 bits. */
static void sort_with(hxs_pair *pairs, hxs_pair *spare, size_t count) {
    uint64_t differing = 0;
    for (size_t n = 1; n < count; n++)
        differing |= pairs[n].key ^ pairs[0].key;
    if (differing == 0)
        return;
    int bits = HXS_MIN(65 - __builtin_clzll(count), MAX_DIGIT_BITS);
    int shift = HXS_MAX(64 - __builtin_clzll(differing) - bits, 0);
    size_t heaps = (size_t)1 << bits, ends[1 << MAX_DIGIT_BITS], largest = 0;
    memset(ends, 0, heaps * sizeof *ends);
    for (size_t n = 0; n < count; n++)
        ends[pairs[n].key >> shift & (heaps - 1)]++;
    for (size_t heap = 0, start = 0; heap < heaps; heap++) {
        size_t size = ends[heap];
        largest = HXS_MAX(largest, size);
        ends[heap] = start;
        start += size;
    }
    for (size_t n = 0; n < count; n++)
        spare[ends[pairs[n].key >> shift & (heaps - 1)]++] = pairs[n];
    for (size_t heap = 0, start = 0; largest > FEW_PAIRS && heap < heaps; start = ends[heap++]) {
        if (ends[heap] - start > FEW_PAIRS)
            sort_with(spare + start, pairs + start, ends[heap] - start);
    }
    insert_each(pairs, spare, count);
}

hxs_status hxs_sort_pairs(hxs_pair *pairs, size_t count, hxs_error *err) {
    if (count <= FEW_PAIRS) {
        insert_each(pairs, pairs, count);
        return HXS_OK;
    }
    HXS_AUTO_FREE hxs_pair *spare = NULL;
    HXS_TRY(HXS_NEW_UNSET(spare, count, err));
    sort_with(pairs, spare, count);
    return HXS_OK;
}

hxs_status hxs_sort_pointers(void **items, size_t count, uint64_t (*key_of)(const void *item),
                             hxs_error *err) {
    HXS_AUTO_FREE hxs_pair *pairs = NULL;
    HXS_TRY(HXS_NEW_UNSET(pairs, count, err));
    for (size_t n = 0; n < count; n++)
        pairs[n] = (hxs_pair){key_of(items[n]), .item = items[n]};
    HXS_TRY(hxs_sort_pairs(pairs, count, err));
    for (size_t n = 0; n < count; n++)
        items[n] = pairs[n].item;
    return HXS_OK;
}

/* Found a byte at a time, passing over the bytes that all values share. */
uint64_t hxs_value_at_rank(const uint64_t *values, size_t count, size_t rank) {
    uint64_t found = values[0], differing = 0;
    for (size_t n = 1; n < count; n++)
        differing |= values[n] ^ found;
    for (int shift = 56; shift >= 0; shift -= 8) {
        if ((differing >> shift & 255) == 0)
            continue;
        /* Most values may be the same, and then one count would wait for itself. */
        size_t counts[256][4] = {0};
        for (size_t n = 0; n < count; n++)
            counts[values[n] >> shift & 255][n % 4] += (values[n] ^ found) >> shift >> 8 == 0;
        uint64_t byte = 255;
        for (;; byte--) {
            size_t here = counts[byte][0] + counts[byte][1] + counts[byte][2] + counts[byte][3];
            if (rank < here)
                break;
            rank -= here;
        }
        found = (found & ~(UINT64_C(255) << shift)) | byte << shift;
    }
    return found;
}
