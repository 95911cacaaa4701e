/* Partitions' checkpoints in the store, and the horizon before which ids have expired. */
#ifndef HXS_CHECKPOINTS_H
#define HXS_CHECKPOINTS_H

#include <hexshift/consumer.h>

#include "store/store.h"

typedef struct {
    hxs_checkpoint value;
    uint64_t stamp;
    int64_t stored_attempted; /* as of the stamp */
    int64_t attempted_before; /* as it stood in the store before the latest merge */
} hxs_held_checkpoint;

/* One that records no progress. */
hxs_status hxs_held_checkpoint_init(hxs_held_checkpoint *held, const char *name, hxs_error *err);

/* Merges each `value` with the stored checkpoint of its name, in the store and in `value`. A
 * checkpoint only ever advances, so consumers that overlap do no harm. */
hxs_status hxs_checkpoints_merge(hxs_store *store, hxs_held_checkpoint *const *held, size_t count,
                                 hxs_error *err);

hxs_status hxs_horizon_load(uint32_t *horizon_s, uint64_t *stamp, hxs_store *store, hxs_error *err);
hxs_status hxs_horizon_save(bool *applied, hxs_store *store, uint64_t stamp, uint32_t horizon_s,
                            hxs_error *err);

#endif
