#include "consume/partitions.h"

#include <inttypes.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void hxs_partitions_free(hxs_partitions *partitions) {
    free(partitions->items);
    free(partitions->unsaved);
    free(partitions->in_batch);
    hxs_map_free(&partitions->by_name);
}

hxs_partition *hxs_partitions_change(hxs_partitions *partitions, int32_t index) {
    if (index < 0 || (size_t)index >= partitions->count)
        return NULL;
    hxs_partition *partition = &partitions->items[index];
    if (!partition->is_unsaved)
        partitions->unsaved[partitions->unsaved_count++] = (size_t)index;
    partition->is_unsaved = true;
    return partition;
}

hxs_status hxs_partitions_add(int32_t *index, hxs_partitions *partitions, const char *name,
                              hxs_error *err) {
    uint64_t hash = XXH3_64bits(name, strlen(name));
    size_t at = hxs_map_get(&partitions->by_name, HXS_MAX(hash, 1));
    if (at == HXS_MAP_MISSING) {
        at = partitions->count;
        HXS_TRY(HXS_GROW(partitions->items, partitions->capacity, at + 1, err));
        HXS_TRY(HXS_GROW(partitions->unsaved, partitions->unsaved_capacity, at + 1, err));
        HXS_TRY(HXS_GROW(partitions->in_batch, partitions->in_batch_capacity, at + 1, err));
        partitions->items[at] = (hxs_partition){.name_hash = hash, .batch_last = -1};
        HXS_TRY(hxs_held_checkpoint_init(&partitions->items[at].held, name, err));
        HXS_TRY(hxs_map_put(&partitions->by_name, HXS_MAX(hash, 1), at, err));
        partitions->count++;
        hxs_partitions_change(partitions, (int32_t)at);
    }
    *index = (int32_t)at;
    return HXS_OK;
}

void hxs_partition_mark_end(hxs_partition *partition, hxs_end_mark mark) {
    /* Thinning out keeps marks across the whole of a long lag, and only delays expiry. */
    if (partition->mark_count == HXS_COUNT_OF(partition->marks)) {
        partition->mark_count /= 2;
        for (size_t i = 0; i < partition->mark_count; i++)
            partition->marks[i] = partition->marks[2 * i];
    }
    partition->marks[partition->mark_count++] = mark;
}

static void pass_marks(hxs_partition *partition) {
    hxs_checkpoint *checkpoint = &partition->held.value;
    size_t kept = 0;
    for (size_t i = 0; i < partition->mark_count; i++) {
        hxs_end_mark mark = partition->marks[i];
        if (mark.end_offset <= checkpoint->consumed + 1)
            checkpoint->caught_up_s = HXS_MAX(checkpoint->caught_up_s, mark.time_s);
        else
            partition->marks[kept++] = mark;
    }
    partition->mark_count = kept;
}

static hxs_status save_once(hxs_partitions *partitions, hxs_store *store, hxs_error *err) {
    HXS_AUTO_FREE hxs_held_checkpoint **held = NULL;
    HXS_TRY(HXS_NEW(held, partitions->unsaved_count, err));
    for (size_t i = 0; i < partitions->unsaved_count; i++) {
        hxs_partition *partition = &partitions->items[partitions->unsaved[i]];
        pass_marks(partition);
        held[i] = &partition->held;
    }
    HXS_TRY(hxs_checkpoints_merge(store, held, partitions->unsaved_count, err));

    /* The store may know of progress that passes more marks. */
    size_t count = partitions->unsaved_count;
    partitions->unsaved_count = 0;
    for (size_t i = 0; i < count; i++) {
        hxs_partition *partition = &partitions->items[partitions->unsaved[i]];
        int64_t saved_s = partition->held.value.caught_up_s;
        pass_marks(partition);
        partition->is_unsaved = partition->held.value.caught_up_s > saved_s;
        if (partition->is_unsaved)
            partitions->unsaved[partitions->unsaved_count++] = partitions->unsaved[i];
    }
    return HXS_OK;
}

hxs_status hxs_partitions_save(hxs_partitions *partitions, hxs_store *store, hxs_error *err) {
    while (partitions->unsaved_count > 0)
        HXS_TRY(save_once(partitions, store, err));
    return HXS_OK;
}

static void forget_batch(hxs_partitions *partitions) {
    while (partitions->in_batch_count > 0)
        partitions->items[partitions->in_batch[--partitions->in_batch_count]].batch_last = -1;
}

hxs_status hxs_partitions_begin_batch(hxs_partitions *partitions, hxs_store *store,
                                      const hxs_events *events, hxs_error *err) {
    forget_batch(partitions);
    for (size_t row = 0; events->offset && row < events->count; row++) {
        int32_t index = events->partition[row];
        int64_t offset = events->offset[row];
        if (index < 0 || (size_t)index >= partitions->count || offset < 0 || offset == INT64_MAX)
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "event %zu has partition %" PRId32 " and offset %" PRId64
                            "; declare each partition first, and count offsets from 0",
                            row, index, offset);
        hxs_partition *partition = &partitions->items[index];
        hxs_checkpoint *checkpoint = &partition->held.value;
        if (partition->batch_last < 0)
            partitions->in_batch[partitions->in_batch_count++] = (size_t)index;
        if (checkpoint->first < 0)
            checkpoint->first = offset;
        partition->batch_last = HXS_MAX(partition->batch_last, offset);
    }
    for (size_t i = 0; i < partitions->in_batch_count; i++) {
        hxs_partition *partition =
            hxs_partitions_change(partitions, (int32_t)partitions->in_batch[i]);
        hxs_checkpoint *checkpoint = &partition->held.value;
        checkpoint->complete &= partition->batch_last <= checkpoint->attempted;
        checkpoint->attempted = HXS_MAX(checkpoint->attempted, partition->batch_last);
    }
    if (partitions->unsaved_count > 0)
        HXS_TRY(save_once(partitions, store, err));
    for (size_t i = 0; i < partitions->in_batch_count; i++) {
        hxs_partition *partition = &partitions->items[partitions->in_batch[i]];
        partition->redelivered_to = partition->held.attempted_before;
    }
    return HXS_OK;
}

hxs_status hxs_partitions_renew_batch(hxs_partitions *partitions, hxs_store *store,
                                      hxs_error *err) {
    for (size_t i = 0; i < partitions->in_batch_count; i++)
        hxs_partitions_change(partitions, (int32_t)partitions->in_batch[i]);
    return hxs_partitions_save(partitions, store, err);
}

void hxs_partitions_end_batch(hxs_partitions *partitions) {
    for (size_t i = 0; i < partitions->in_batch_count; i++) {
        hxs_partition *partition =
            hxs_partitions_change(partitions, (int32_t)partitions->in_batch[i]);
        hxs_checkpoint *checkpoint = &partition->held.value;
        checkpoint->consumed = HXS_MAX(checkpoint->consumed, partition->batch_last);
    }
    forget_batch(partitions);
}
