/* Order by radix, for the millions of cells on which qsort() would take longer than the profile. */
#ifndef HXS_SORT_H
#define HXS_SORT_H

#include "base/base.h"

typedef struct {
    uint64_t key;
    uint64_t value;
} hxs_pair;

/* By key, ascending. Pairs with equal keys keep their order. */
hxs_status hxs_sort_pairs(hxs_pair *pairs, size_t count, hxs_error *err);

/* The value at index `rank`, below `count`, if they were sorted from high to low. */
uint64_t hxs_value_at_rank(const uint64_t *values, size_t count, size_t rank);

#endif
