/* A consumer's progress through its partitions. */
#ifndef HXS_PARTITIONS_H
#define HXS_PARTITIONS_H

#include "base/map.h"
#include "store/checkpoints.h"

typedef struct {
    int64_t end_offset;
    int64_t time_s;
} hxs_end_mark;

typedef struct {
    hxs_held_checkpoint held;
    uint64_t name_hash;
    bool is_unsaved;
    int64_t redelivered_to; /* during a batch: offsets up to here were attempted before it */
    int64_t batch_last;     /* during a batch: its last offset here, or -1 */
    hxs_end_mark marks[32]; /* ends that consumption has yet to pass, oldest first */
    size_t mark_count;
} hxs_partition;

/* Starts zeroed. */
typedef struct {
    hxs_partition *items;
    size_t count, capacity;
    hxs_map by_name;
    size_t *unsaved, *in_batch; /* indexes */
    size_t unsaved_count, unsaved_capacity, in_batch_count, in_batch_capacity;
} hxs_partitions;

void hxs_partitions_free(hxs_partitions *partitions);
hxs_status hxs_partitions_add(int32_t *index, hxs_partitions *partitions, const char *name,
                              hxs_error *err);

/* The partition, which will be saved next time; NULL if there is no such index. */
hxs_partition *hxs_partitions_change(hxs_partitions *partitions, int32_t index);

void hxs_partition_mark_end(hxs_partition *partition, hxs_end_mark mark);
hxs_status hxs_partitions_save(hxs_partitions *partitions, hxs_store *store, hxs_error *err);

/* Records, durably, that these offsets are about to be applied, and learns the checkpoints. */
hxs_status hxs_partitions_begin_batch(hxs_partitions *partitions, hxs_store *store,
                                      const hxs_events *events, hxs_error *err);

/* Learns the batch's checkpoints again. */
hxs_status hxs_partitions_renew_batch(hxs_partitions *partitions, hxs_store *store, hxs_error *err);

/* Notes that the batch is applied, for the next save. */
void hxs_partitions_end_batch(hxs_partitions *partitions);

#endif
