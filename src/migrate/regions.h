/* How regions come into being, and how `finish` hands their state to the next epoch's. */
#ifndef HXS_REGIONS_H
#define HXS_REGIONS_H

#include "migrate/move.h"
#include "store/control.h"

/* Registers and creates those of the loaded records that do not exist. While a migration is
 * closing they inherit their state. It stops, and sets *outdated, if the epoch has ended. */
hxs_status hxs_regions_create(bool *outdated, hxs_store *store, const hxs_control *control,
                              hxs_record *const *records, size_t count, hxs_error *err);

/* Every cell that is a region, ascending. While a migration is closing, this first closes the old
 * regions, and lists the cells that inherit from them too. Release *out with free(). */
hxs_status hxs_regions_all(hxs_cell **out, size_t *count, hxs_store *store,
                           const hxs_control *control, hxs_error *err);

#endif
