/* A radix sort, for the millions of cells on which qsort() would take longer than the profile. */
#ifndef HXS_SORT_H
#define HXS_SORT_H

#include "base/base.h"

typedef struct {
    uint64_t key;
    uint64_t value;
} hxs_pair;

/* By key, ascending. Pairs with equal keys keep their order. */
hxs_status hxs_sort_pairs(hxs_pair *pairs, size_t count, hxs_error *err);

#endif
