/* Applies events to the store on a thread of its own, while the caller reads the next ones.
 * Whatever is added during one write makes up the next, so batches grow with the load and a slow
 * stream is not delayed. It waits out a store that is down. */
#ifndef HXS_CLI_APPLIER_H
#define HXS_CLI_APPLIER_H

#include <hexshift/consumer.h>

#include "metrics/metrics.h"

/* What the reader knows of a partition, beside its events. */
typedef struct {
    int64_t next;             /* nothing before this offset is still to come, or 0 */
    int64_t end, end_time_us; /* where it ended and when, by this machine's clock, or 0 */
    bool complete;            /* it will never grow */
} partition_note;

/* The callbacks run on the applier's thread. */
typedef struct {
    hxs_store *store;
    const hxs_schema *schema;
    metrics_server *metrics; /* or NULL */
    int64_t linger_us;       /* how long a small batch waits to grow */
    int64_t patience_us;     /* how long the store may be down, or 0 for ever */
    void (*name)(char out[HXS_PARTITION_NAME_SIZE], int32_t partition, void *context);
    void (*committed)(int32_t partition, int64_t next, void *context); /* or NULL */
    void *context;
} applier_options;

typedef struct applier applier;

hxs_status applier_start(applier **out, const applier_options *options, hxs_error *err);

/* Drops whatever has not been settled. Accepts NULL, and suits HXS_AUTO. */
void applier_stop(applier **worker);

/* The next three fail once applying has. */

/* Copies the events, after a wait if too many are pending. */
hxs_status applier_add(applier *worker, const hxs_events *events, hxs_error *err);

/* Takes effect after the events that were added before. It declares the partition too. */
hxs_status applier_note(applier *worker, int32_t partition, partition_note note, hxs_error *err);

/* Waits until all that was added is in the state, and the checkpoints say so. Until the next call
 * that adds anything, the caller may then use the store. */
hxs_status applier_settle(applier *worker, hxs_error *err);

typedef struct {
    hxs_consumer_totals totals;
    int64_t outcomes[HXS_REJECTED_VALUE + 1];
} applier_counts;
applier_counts applier_counts_of(applier *worker);

#endif
