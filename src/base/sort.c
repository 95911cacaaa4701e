#include "base/sort.h"

typedef struct {
    uint64_t key;
    void *item;
} keyed;

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void sort_by_digit(keyed *to, const keyed *from, size_t count, int shift) {
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* A radix sort over the bits that differ, which in cells are few. */
hxs_status hxs_sort_pointers(void **items, size_t count, uint64_t (*key_of)(const void *item),
                             hxs_error *err) {
    HXS_AUTO_FREE keyed *room = NULL;
    HXS_TRY(HXS_NEW(room, 2 * count, err));
    keyed *sorted = room, *spare = room + count;
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = (keyed){key_of(items[i]), items[i]};
        differing |= sorted[i].key ^ sorted[0].key;
    }
    while (differing) {
        int shift = __builtin_ctzll(differing);
        keyed *result = spare;
        sort_by_digit(result, sorted, count, shift);
        spare = sorted;
        sorted = result;
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    for (size_t i = 0; i < count; i++)
        items[i] = sorted[i].item;
    return HXS_OK;
}
