/* Putting right what a run left behind: moves that it did not end, and waves to take back. */
#ifndef HXS_REPAIR_H
#define HXS_REPAIR_H

#include <hexshift/migrate.h>

#include "cells/damage.h"
#include "store/control.h"

/* Ends the moves that a dead mover began, and gives producers what it did not get to publish. It
 * reads *control, and fails unless a migration is running. */
hxs_status hxs_migration_mend(hxs_store *store, hxs_control *control, hxs_error *err);

/* Rolls back all of the regions that can be, and adds the others to *damage. */
hxs_status hxs_regions_retreat(hxs_damage *damage, hxs_store *store, const hxs_control *control,
                               const hxs_cell *regions, size_t count, const hxs_progress *progress,
                               hxs_error *err);

#endif
