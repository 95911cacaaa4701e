/* Counting events into the store, once each, whether or not a migration is under way. */
#ifndef HEXSHIFT_CONSUMER_H
#define HEXSHIFT_CONSUMER_H

#include <hexshift/store.h>

HXS_BEGIN

/* Use it from one thread at a time, together with its store handle. For a batch of tens of
 * thousands of events, it runs a second thread until the call returns. */
typedef struct hxs_consumer hxs_consumer;

typedef enum {
    HXS_ADMITTED,    /* counted by this call */
    HXS_DUPLICATE,   /* a retry: its id came before, at another offset */
    HXS_REDELIVERED, /* this very offset was applied before, as after a crash */
    HXS_REJECTED_POSITION,
    HXS_REJECTED_NO_ID,
    HXS_REJECTED_TOO_LONG, /* a text is longer than HXS_MAX_TEXT */
    HXS_REJECTED_VALUE,    /* a time, a tile version or a field's value does not suit its rule */
} hxs_outcome;

/* "admitted", "duplicate", "redelivered", or the reason for the rejection. */
const char *hxs_outcome_text(hxs_outcome outcome);

typedef struct {
    int64_t admitted;
    int64_t duplicates; /* redelivered events too */
    int64_t rejected;
    int64_t waited_us;       /* spent following and helping moves */
    int64_t longest_wait_us; /* the most that one batch spent so */
} hxs_consumer_totals;

/* Borrows the store until hxs_consumer_free(), which does not commit. */
hxs_status hxs_consumer_new(hxs_consumer **out, hxs_store *store, hxs_error *err);
void hxs_consumer_free(hxs_consumer *consumer);

/* Declares an ordered, replayable source, and gives the index for hxs_events.partition. The name
 * must change whenever offsets start over: include the cluster's and the topic's ids. Declare
 * every partition of a topic, assigned or not, so that no id expires while one of them lags. */
hxs_status hxs_consumer_partition(int32_t *index, hxs_consumer *consumer, const char *name,
                                  hxs_error *err);

/* Applies a batch, durably. Offsets rise within each partition. An event that has an offset but
 * no id uses its partition and offset as the id. `outcomes` takes one hxs_outcome an event, or is
 * NULL. After any failure, the same batch is safe to apply again, and must be before a later one.
 */
hxs_status hxs_consumer_apply(uint8_t *outcomes, hxs_consumer *consumer, const hxs_events *events,
                              hxs_error *err);

/* Says which events hxs_consumer_apply() would reject, and calls the others HXS_ADMITTED. It does
 * not touch the store, so it can run before a checkpoint passes them, and from any thread. */
hxs_status hxs_consumer_check(uint8_t *outcomes, const hxs_schema *schema, const hxs_events *events,
                              hxs_error *err);

/* Notes that nothing at or below `offset` remains to be applied, as after a transaction marker. */
void hxs_consumer_skip_to(hxs_consumer *consumer, int32_t partition, int64_t offset);

/* Notes that the partition ended just before `end_offset` at `time_us` or later. Ids expire only
 * as consumption passes such marks in every partition, so give one every few seconds. */
void hxs_consumer_mark_end(hxs_consumer *consumer, int32_t partition, int64_t end_offset,
                           int64_t time_us);

/* Notes that the partition has been applied to its end and will never grow, as a file does. */
void hxs_consumer_complete(hxs_consumer *consumer, int32_t partition);

/* Advances the checkpoints past all that was applied or noted. The next batch does so too. */
hxs_status hxs_consumer_commit(hxs_consumer *consumer, hxs_error *err);

/* Does a bounded piece of the work of expiring ids, if any is due. Call it between batches and
 * when idle. *more, unless NULL, says whether some is left. */
hxs_status hxs_consumer_expire(bool *more, hxs_consumer *consumer, hxs_error *err);

/* Borrowed from the consumer. */
const hxs_consumer_totals *hxs_consumer_totals_of(const hxs_consumer *consumer);

#define HXS_PARTITION_NAME_SIZE 512

typedef struct {
    char name[HXS_PARTITION_NAME_SIZE];
    int64_t first;       /* the first offset applied, or -1 */
    int64_t consumed;    /* everything at or below it is in the state, or -1 */
    int64_t attempted;   /* nothing above it is in the state, or -1 */
    int64_t caught_up_s; /* it has been consumed past the end that it had at this time */
    bool complete;       /* it no longer holds back expiry */
} hxs_checkpoint;

/* Every partition's checkpoint. Release *out with free(). */
hxs_status hxs_store_checkpoints(hxs_checkpoint **out, size_t *count, hxs_store *store,
                                 hxs_error *err);

HXS_END

#endif
