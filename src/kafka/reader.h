/* A topic's records, in order within each partition: alone, or as a member of a group. */
#ifndef HXS_KAFKA_READER_H
#define HXS_KAFKA_READER_H

#include "kafka/topic.h"

typedef struct {
    int64_t low, high;    /* the log's start and end */
    int64_t high_time_us; /* it ended there at this time or later */
    int64_t committed;    /* the group's offset when this member took the partition, or negative */
    int64_t since;        /* the first offset at or after `since_us`, or negative without one */
    int64_t next;         /* everything before it has been handed over */
    int64_t end;          /* reading stops here, or KAFKA_END */
    bool starting;        /* for `place`: it is about to be read */
    bool assigned;        /* this reader has it */
    bool ended;
} kafka_partition;

typedef struct {
    const char *group; /* NULL reads every partition, and leaves no trace in the cluster */
    const char *role;  /* with a group: see kafka_setup */
    int64_t since_us;  /* both by record timestamp, as one cut in each partition, or HXS_NO_TIME */
    int64_t until_us;
    bool until_end;  /* stop at the end that the topic has now */
    bool accept_gap; /* go on when records were deleted before they could be read */

    /* May change `next` and `end` of the partitions that are starting. `next` comes as the first
     * there is of `committed`, `since` and `low`. */
    hxs_status (*place)(kafka_partition *partitions, int32_t count, void *context, hxs_error *err);
    /* Finishes the work on all that was handed over, before partitions go to another member. */
    hxs_status (*settle)(void *context, hxs_error *err);
    void *context;
} kafka_reading;
#define KAFKA_READING_INIT {.since_us = HXS_NO_TIME, .until_us = HXS_NO_TIME}

#define KAFKA_BATCH_SIZE 2048

/* Starts zeroed. */
typedef struct {
    size_t count;
    rd_kafka_message_t *records[KAFKA_BATCH_SIZE];
} kafka_batch;

/* Release every batch before its reader is closed. */
void kafka_batch_clear(kafka_batch *batch);

/* Use it from one thread at a time. */
typedef struct kafka_reader kafka_reader;

/* Borrows the topic and the options. */
hxs_status kafka_reader_open(kafka_reader **out, kafka_topic *topic, const kafka_options *options,
                             const kafka_reading *reading, hxs_error *err);

/* Commits what was marked as done, and leaves the group. Accepts NULL, and suits HXS_AUTO. */
void kafka_reader_close(kafka_reader **reader);

/* Replaces the batch by the records that are ready, after a short wait if there are none. */
hxs_status kafka_read(kafka_batch *batch, kafka_reader *reader, hxs_error *err);

/* Borrowed until the next kafka_read(). */
const kafka_partition *kafka_reader_partitions(int32_t *count, const kafka_reader *reader);

/* Whether every partition has been read to its end, by this member or by another. */
bool kafka_reader_ended(const kafka_reader *reader);

/* Whether the brokers answered the latest question. One goes out every two seconds. */
bool kafka_reader_is_in_touch(const kafka_reader *reader);

/* The offsets between the start and the end of what is read, and the share of them that has been.
 * The share is negative if there is no end. Both are safe from any thread. */
int64_t kafka_reader_span(const kafka_reader *reader);
double kafka_reader_progress(const kafka_reader *reader);

/* Lets the group commit `next` for the partition. Safe from any thread. */
void kafka_reader_mark_done(kafka_reader *reader, int32_t partition, int64_t next);

/* The record's timestamp, or HXS_NO_TIME. */
int64_t kafka_record_time_us(const rd_kafka_message_t *record);

/* The last header of that name. Its size is 0 if there is none. */
hxs_span kafka_record_header(const rd_kafka_message_t *record, const char *name);

#endif
