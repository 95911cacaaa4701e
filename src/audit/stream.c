#include "audit/stream.h"

#include <stdio.h>

#define RETRY_SHARE 0.05
#define STALE_SHARE 0.2 /* of records come from a producer that never reads the layout again */

enum { POLLS_A_COMMIT = 4, FREE_EXPIRY_READS = 200000 };

static void leave(struct stream_member *member) {
    hxs_consumer_free(member->consumer);
    hxs_store_close(member->store);
    *member = (struct stream_member){0};
}

void stream_free(stream *s) {
    for (int i = 0; i < STREAM_CONSUMERS; i++)
        leave(&s->members[i]);
    for (int i = 0; i < STREAM_PARTITIONS; i++)
        hxs_buffer_free(&s->logs[i].records);
    hxs_store_close(s->producer);
    hxs_layout_free(&s->layout);
    hxs_layout_free(&s->stale_layout);
    hxs_buffer_free(&s->resends);
    sample_batch_free(&s->batch);
}

static hxs_status join(stream *s, int number, hxs_error *err) {
    struct stream_member *member = &s->members[number];
    HXS_TRY(scratch_connect(&member->store, s->scratch, err));
    HXS_TRY(hxs_consumer_new(&member->consumer, member->store, err));
    for (int i = number; i < STREAM_PARTITIONS; i += STREAM_CONSUMERS) {
        struct stream_log *log = &s->logs[i];
        char name[32];
        snprintf(name, sizeof name, "rehearsal:%d", i);
        HXS_TRY(hxs_consumer_partition(&log->index, member->consumer, name, err));
        s->totals.redelivered += (int64_t)(log->next - log->committed);
        log->next = log->committed;
    }
    return hxs_consumer_commit(member->consumer, err);
}

hxs_status stream_start(stream *s, hxs_error *err) {
    HXS_TRY(scratch_connect(&s->producer, s->scratch, err));
    HXS_TRY(hxs_store_layout(&s->stale_layout, s->producer, err));
    for (int i = 0; i < STREAM_CONSUMERS; i++)
        HXS_TRY(join(s, i, err));
    return HXS_OK;
}

static hxs_status send_records(stream *s, const uint32_t *indexes, size_t count, hxs_error *err) {
    sample_batch_clear(&s->batch);
    for (size_t i = 0; i < count; i++)
        sample_batch_add(&s->batch, s->events, indexes[i], 0, 0);
    hxs_events events;
    HXS_AUTO_FREE hxs_key *keys = NULL;
    HXS_TRY(HXS_NEW(keys, 2 * count, err));
    hxs_key *stale_keys = keys + count;
    HXS_TRY(sample_batch_events(&events, &s->batch, err));
    HXS_TRY(hxs_layout_keys(keys, &s->layout, &events, err));
    HXS_TRY(hxs_layout_keys(stale_keys, &s->stale_layout, &events, err));
    for (size_t i = 0; i < count; i++) {
        hxs_key key = hxs_random_unit(&s->seed) < STALE_SHARE ? stale_keys[i] : keys[i];
        s->totals.stale_keys += key.cell != keys[i].cell;
        char text[HXS_KEY_SIZE];
        size_t length = hxs_key_format(text, key);
        int32_t partition =
            hxs_partition_of(s->layout.partitioner, text, length, STREAM_PARTITIONS);
        hxs_buffer_add(&s->logs[partition].records, &indexes[i], sizeof *indexes);
        HXS_TRY(hxs_buffer_status(&s->logs[partition].records, err));
    }
    return HXS_OK;
}

hxs_status stream_produce(stream *s, size_t end, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer due = s->resends;
    s->resends = (hxs_buffer){0};
    s->totals.retries += (int64_t)(due.size / sizeof(uint32_t));
    for (; s->sent < end; s->sent++) {
        uint32_t index = (uint32_t)s->sent;
        hxs_buffer_add(&due, &index, sizeof index);
        if (hxs_random_unit(&s->seed) < RETRY_SHARE)
            hxs_buffer_add(&s->resends, &index, sizeof index);
    }
    HXS_TRY(hxs_buffer_status(&due, err));
    HXS_TRY(hxs_store_refresh_layout(&s->layout, s->producer, err));
    size_t count = due.size / sizeof(uint32_t);
    return count ? send_records(s, (const uint32_t *)due.data, count, err) : HXS_OK;
}

static hxs_status expire(stream *s, hxs_consumer *consumer, hxs_error *err) {
    int64_t reads_before = s->scratch->objects_read;
    for (bool more = true; more;)
        HXS_TRY(hxs_consumer_expire(&more, consumer, err));
    s->expiry_reads += s->scratch->objects_read - reads_before;
    return HXS_OK;
}

hxs_status stream_expire(stream *s, hxs_error *err) {
    for (int i = 0; i < STREAM_CONSUMERS; i++)
        HXS_TRY(expire(s, s->members[i].consumer, err));
    return HXS_OK;
}

static hxs_status poll_logs(stream *s, int number, hxs_error *err) {
    struct stream_member *member = &s->members[number];
    sample_batch_clear(&s->batch);
    for (int i = number; i < STREAM_PARTITIONS; i += STREAM_CONSUMERS) {
        struct stream_log *log = &s->logs[i];
        const uint32_t *records = (const uint32_t *)log->records.data;
        for (; log->next < log->records.size / sizeof *records; log->next++)
            sample_batch_add(&s->batch, s->events, records[log->next], log->index,
                             (int64_t)log->next);
    }
    hxs_events events;
    HXS_TRY(sample_batch_events(&events, &s->batch, err));
    if (events.count > 0)
        HXS_TRY(hxs_consumer_apply(NULL, member->consumer, &events, err));
    member->polls++;
    for (int i = number; i < STREAM_PARTITIONS; i += STREAM_CONSUMERS) {
        struct stream_log *log = &s->logs[i];
        hxs_consumer_mark_end(member->consumer, log->index, (int64_t)log->next, s->scratch->now_us);
        log->committed = member->polls % POLLS_A_COMMIT ? log->committed : log->next;
    }
    HXS_TRY(hxs_consumer_commit(member->consumer, err));
    /* Each step of expiry reads every slot. Where cells are as many as events, a day of steps would
     * take far longer than the migration. */
    bool is_affordable = s->expiry_reads < FREE_EXPIRY_READS + (int64_t)s->sent;
    return is_affordable ? expire(s, member->consumer, err) : HXS_OK;
}

hxs_status stream_consume(stream *s, int member, hxs_error *err) {
    hxs_status status = poll_logs(s, member, err);
    if (!scratch_is_dead(s->members[member].store))
        return status;
    s->totals.crashes++;
    leave(&s->members[member]);
    HXS_TRY(join(s, member, err));
    return poll_logs(s, member, err);
}
