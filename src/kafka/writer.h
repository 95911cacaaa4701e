/* Sends records to a topic, each exactly once and in order, or says that it could not. */
#ifndef HXS_KAFKA_WRITER_H
#define HXS_KAFKA_WRITER_H

#include <hexshift/key.h>

#include "kafka/topic.h"

/* Use it from one thread at a time. */
typedef struct kafka_writer kafka_writer;

/* Borrows the topic, which has been opened to prove that it exists. */
hxs_status kafka_writer_open(kafka_writer **out, const kafka_topic *topic,
                             const kafka_options *options, hxs_partitioner partitioner,
                             hxs_error *err);

/* Drops whatever has not been flushed. Accepts NULL, and suits HXS_AUTO. */
void kafka_writer_close(kafka_writer **writer);

typedef struct {
    hxs_span key, value;         /* copied; a NULL pointer is Kafka's null */
    int64_t time_us;             /* HXS_NO_TIME is now */
    rd_kafka_headers_t *headers; /* taken over, even on failure */
} kafka_record;

/* Queues the record, after a wait if the queue is full. */
hxs_status kafka_write(kafka_writer *writer, kafka_record record, hxs_error *err);

/* Fails if any record so far could not be delivered. */
hxs_status kafka_writer_check(kafka_writer *writer, hxs_error *err);

/* The same, after waiting for the fate of them all. */
hxs_status kafka_writer_flush(kafka_writer *writer, hxs_error *err);

/* A copy of a record that was read, to change and to write. */
kafka_record kafka_record_copy(const rd_kafka_message_t *record);

/* Replaces any header of that name. */
void kafka_record_set_header(kafka_record *record, const char *name, hxs_span value);

#endif
