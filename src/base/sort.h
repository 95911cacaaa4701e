/* Order by radix, for the many cells on which qsort() would take longer than the work itself. */
#ifndef HXS_SORT_H
#define HXS_SORT_H

#include "base/base.h"

typedef struct {
    uint64_t key;
    union {
        uint64_t value;
        void *item;
    };
} hxs_pair;

/* By key, ascending. Pairs with equal keys keep their order. */
hxs_status hxs_sort_pairs(hxs_pair *pairs, size_t count, hxs_error *err);

/* The same for things that lie scattered in memory, with one visit to each. */
hxs_status hxs_sort_pointers(void **items, size_t count, uint64_t (*key_of)(const void *item),
                             hxs_error *err);

/* The value at index `rank`, below `count`, if they were sorted from high to low. */
uint64_t hxs_value_at_rank(const uint64_t *values, size_t count, size_t rank);

#endif
