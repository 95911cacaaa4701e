/* Going on with the other regions when some cannot be read. */
#ifndef HXS_DAMAGE_H
#define HXS_DAMAGE_H

#include <hexshift/grid.h>

#include "base/buffer.h"

/* Starts zeroed. */
typedef struct {
    hxs_buffer regions; /* an array of hxs_cell, ascending */
    hxs_error first;
} hxs_damage;

void hxs_damage_free(hxs_damage *damage);

static inline size_t hxs_damage_count(const hxs_damage *damage) {
    return damage->regions.size / sizeof(hxs_cell);
}

static inline const hxs_cell *hxs_damage_regions(const hxs_damage *damage) {
    return (const hxs_cell *)damage->regions.data;
}

/* Takes the damaged regions out of the list, and returns how many are left. */
size_t hxs_damage_leave_out(const hxs_damage *damage, hxs_cell *regions, size_t count);

/* HXS_ERR_CORRUPT, with the first cause, if any region is damaged. */
hxs_status hxs_damage_status(const hxs_damage *damage, hxs_error *err);

/* Work on some regions, which is safe to repeat. */
typedef hxs_status (*hxs_region_work)(const hxs_cell *regions, size_t count, void *context,
                                      hxs_error *err);

/* Does the work, by halves where it meets damage, and adds the regions for which it fails to
 * *damage. If that is NULL, damage is an error like any other. */
hxs_status hxs_work_round_damage(hxs_damage *damage, hxs_region_work work, const hxs_cell *regions,
                                 size_t count, void *context, hxs_error *err);

#endif
