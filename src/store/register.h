/* Registers list what the store holds, since a scan of a cluster can miss keys that are moving.
 * Whatever has state is registered first. */
#ifndef HXS_REGISTER_H
#define HXS_REGISTER_H

#include "store/store.h"

typedef struct {
    char name[HXS_NAME_SIZE];
} hxs_register;

/* An epoch's regions, and the hashes of partitions' names. */
hxs_register hxs_region_register(uint64_t epoch);
#define HXS_PARTITION_REGISTER ((hxs_register){"partitions"})

/* Adds nothing, and clears *added, if the register is frozen. */
hxs_status hxs_register_add(bool *added, hxs_store *store, hxs_register which,
                            const uint64_t *entries, size_t count, hxs_error *err);

hxs_status hxs_register_freeze(hxs_store *store, hxs_register which, hxs_error *err);

/* Every entry once, ascending. Release *out with free(). */
hxs_status hxs_register_list(uint64_t **out, size_t *count, hxs_store *store, hxs_register which,
                             hxs_error *err);

#endif
