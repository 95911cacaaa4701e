/* Sorting things that lie scattered in memory, with one visit to each. */
#ifndef HXS_SORT_H
#define HXS_SORT_H

#include "base/base.h"

/* Ascending. Those with equal keys keep their order. */
hxs_status hxs_sort_pointers(void **items, size_t count, uint64_t (*key_of)(const void *item),
                             hxs_error *err);

#endif
