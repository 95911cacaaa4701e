/* Whether a wave's counts are conserved, told exactly while events go on arriving. */
#ifndef HXS_CHECK_H
#define HXS_CHECK_H

#include "store/control.h"

typedef struct {
    int64_t event_count;
    uint64_t generation;
} hxs_region_mark;

typedef struct {
    hxs_store *store;
    const hxs_control *control;
    const hxs_cell *regions;
    size_t count;
    hxs_region_mark *marks; /* each region as last seen */
    size_t moved_count;     /* how many of them were moved then */
} hxs_wave_check;

/* Reads the heads: a count never falls, and is at least what its move sealed. With `exactly`, it
 * reads the ids admitted since the move too, which have to account for the whole difference.
 * HXS_ERR_CORRUPT names a region that fails. The first look only notes the counts. */
hxs_status hxs_wave_check_look(hxs_wave_check *check, bool exactly, hxs_error *err);
void hxs_wave_check_free(hxs_wave_check *check);

#endif
