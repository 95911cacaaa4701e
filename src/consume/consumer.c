#include "consume/consumer.h"

hxs_status hxs_consumer_new(hxs_consumer **out, hxs_store *store, hxs_error *err) {
    hxs_control control;
    uint32_t horizon_s;
    *out = NULL;
    HXS_TRY(hxs_control_load(&control, store, err));
    HXS_TRY(hxs_horizon_load(&horizon_s, &(uint64_t){0}, store, err));
    HXS_TRY(HXS_NEW(*out, 1, err));
    (*out)->cache.store = store;
    (*out)->cache.control = control;
    (*out)->horizon_s = horizon_s;
    return HXS_OK;
}

void hxs_consumer_free(hxs_consumer *consumer) {
    if (!consumer)
        return;
    hxs_cache_free(&consumer->cache);
    hxs_partitions_free(&consumer->partitions);
    hxs_expiry_free(&consumer->expiry);
    hxs_buffer_free(&consumer->scratch);
    free(consumer);
}

hxs_status hxs_consumer_partition(int32_t *index, hxs_consumer *consumer, const char *name,
                                  hxs_error *err) {
    return hxs_partitions_add(index, &consumer->partitions, name, err);
}

void hxs_consumer_skip_to(hxs_consumer *consumer, int32_t partition, int64_t offset) {
    hxs_partition *changed = hxs_partitions_change(&consumer->partitions, partition);
    if (!changed || offset == INT64_MAX)
        return;
    hxs_checkpoint *checkpoint = &changed->held.value;
    checkpoint->consumed = HXS_MAX(checkpoint->consumed, offset);
    checkpoint->attempted = HXS_MAX(checkpoint->attempted, offset);
}

void hxs_consumer_mark_end(hxs_consumer *consumer, int32_t partition, int64_t end_offset,
                           int64_t time_us) {
    hxs_partition *changed = hxs_partitions_change(&consumer->partitions, partition);
    if (changed)
        hxs_partition_mark_end(changed, (hxs_end_mark){end_offset, time_us / HXS_US_PER_S});
}

void hxs_consumer_complete(hxs_consumer *consumer, int32_t partition) {
    hxs_partition *changed = hxs_partitions_change(&consumer->partitions, partition);
    if (!changed)
        return;
    changed->held.value.complete = true;
    consumer->expiry.next_check_us = 0;
}

hxs_status hxs_consumer_commit(hxs_consumer *consumer, hxs_error *err) {
    return hxs_partitions_save(&consumer->partitions, consumer->cache.store, err);
}

hxs_status hxs_consumer_expire(bool *more, hxs_consumer *consumer, hxs_error *err) {
    enum { FORGET_REGIONS_AFTER_S = 600 };
    hxs_cache *cache = &consumer->cache;
    int64_t now_us = hxs_store_now_us(cache->store);
    if (hxs_expiry_is_due(&consumer->expiry, now_us)) {
        hxs_cache_evict(cache, now_us - FORGET_REGIONS_AFTER_S * HXS_US_PER_S);
        HXS_TRY(hxs_consumer_commit(consumer, err));
        HXS_TRY(hxs_expiry_check(&consumer->expiry, cache->store, err));
    }
    HXS_TRY(hxs_expiry_sweep(&consumer->expiry, cache->store, err));
    if (more)
        *more = hxs_expiry_is_sweeping(&consumer->expiry);
    return HXS_OK;
}

const hxs_consumer_totals *hxs_consumer_totals_of(const hxs_consumer *consumer) {
    return &consumer->totals;
}
