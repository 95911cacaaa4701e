/* A rehearsal's topic, with its producers and consumers. Only the log is pretence: keys come from
 * the store's layout, and the consumers are the real ones. */
#ifndef HXS_AUDIT_STREAM_H
#define HXS_AUDIT_STREAM_H

#include "audit/sample.h"
#include "audit/scratch.h"

enum { STREAM_PARTITIONS = 12, STREAM_CONSUMERS = 3 };

typedef struct {
    int64_t retries;     /* events that were sent a second time */
    int64_t stale_keys;  /* records under another key than the layout gave at the time */
    int64_t redelivered; /* records that were handed to a consumer again after its crash */
    int64_t crashes;
} stream_totals;

/* Starts with the first two members. */
typedef struct {
    const sample *events;
    scratch_store *scratch;

    hxs_store *producer;
    hxs_layout layout, stale_layout;
    uint64_t seed;
    size_t sent;        /* events of the sample */
    hxs_buffer resends; /* indexes in the sample, as are a log's records */
    struct stream_log {
        hxs_buffer records;
        size_t next, committed;
        int32_t index; /* in its consumer */
    } logs[STREAM_PARTITIONS];
    struct stream_member {
        hxs_store *store;
        hxs_consumer *consumer;
        int polls;
    } members[STREAM_CONSUMERS];
    sample_batch batch;
    int64_t expiry_reads;
    stream_totals totals;
} stream;

/* The scratch store is set up. */
hxs_status stream_start(stream *s, hxs_error *err);
void stream_free(stream *s);

/* Sends the last call's retries, then the sample's events up to `end`. */
hxs_status stream_produce(stream *s, size_t end, hxs_error *err);

/* Lets one consumer catch up. If its store handle is doomed, it crashes and is replaced. */
hxs_status stream_consume(stream *s, int member, hxs_error *err);

/* Expires every id that is due, which consuming alone may put off. */
hxs_status stream_expire(stream *s, hxs_error *err);

#endif
