/* The store's root: its format, schema, resolution and migration. It is small and rarely changes.
 * The layout, which may be megabytes, is derived from it and from the regions' records. */
#ifndef HXS_CONTROL_H
#define HXS_CONTROL_H

#include <hexshift/migrate.h>

#include "store/store.h"

#define HXS_STORE_FORMAT 1

typedef struct {
    uint64_t stamp;
    uint64_t epoch; /* how many migrations have passed the point of no return */
    int resolution; /* of this epoch's regions; while closing, that is already the new one */
    int target;     /* while running or abandoning, or HXS_NO_TARGET */
    int previous;   /* the resolution of the epoch before, or HXS_NO_TARGET */
    hxs_migration_phase phase;
    int64_t started_us;
    hxs_partitioner partitioner;
    bool bare_keys;
    hxs_schema schema;
} hxs_control;

/* Fails if the store is not set up. */
hxs_status hxs_control_load(hxs_control *out, hxs_store *store, hxs_error *err);

/* The same, but a store that is not set up gives a zero stamp. */
hxs_status hxs_control_peek(hxs_control *out, hxs_store *store, hxs_error *err);

/* Applies only if nobody has saved since it was loaded. */
hxs_status hxs_control_save(bool *applied, hxs_control *control, hxs_store *store, hxs_error *err);

#endif
