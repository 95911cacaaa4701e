/* Keeping a layout's salted cells valid, and carrying them through a migration. */
#ifndef HXS_SALTS_H
#define HXS_SALTS_H

#include <hexshift/layout.h>

/* Replaces the salts with a sorted copy. Each needs a cell of the layout's resolution or target,
 * and 1 to HXS_MAX_BUCKETS buckets. A cell named twice takes the larger count. During a migration
 * each salted region's cover inherits its count, so call this again when the target is set. */
hxs_status hxs_layout_set_salts(hxs_layout *layout, const hxs_salt *salts, size_t count,
                                hxs_error *err);

/* Drops the salts of other resolutions than the layout's own, for when a migration has ended. */
void hxs_layout_drop_stale_salts(hxs_layout *layout);

/* Checks the salts as above, then sorts them and merges repeats in place. */
hxs_status hxs_layout_settle_salts(hxs_layout *layout, hxs_error *err);

/* NULL and "" stand for the asset. */
hxs_status hxs_layout_set_salt_by(hxs_layout *layout, const char *name, hxs_error *err);

/* The events' values of the field that picks a bucket, or NULL if they do not have it. */
const hxs_texts *hxs_layout_salt_values(const hxs_layout *layout, const hxs_events *events);

#endif
