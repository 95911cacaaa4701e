/* A topic's records as events, for `consume` and the relay, which may pass over none. An unusable
 * record is kept as a dead letter before its batch is handed on, or else ends the reading. */
#ifndef HXS_KAFKA_INTAKE_H
#define HXS_KAFKA_INTAKE_H

#include "kafka/dead_letters.h"
#include "kafka/decode.h"

typedef struct {
    dead_letter_options dead_letters;
    bool accept_gap;
} intake_options;

/* Starts zeroed, and stays where it is. */
typedef struct {
    source_options
        options; /* without the time range, which only sets where reading starts and ends */
    row_rules rules;
    kafka_reader *reader;
    payload_reader *payloads;
    dead_letters letters;
    payload_findings findings;
    source_rejection refused[HXS_REJECTED_VALUE + 1]; /* by the schema, after they were decoded */
    source_rejection rejections[FAULT_COUNT + HXS_REJECTED_VALUE + 1];
    source_info info;

    /* Whether an earlier run dealt with the record, or NULL. It takes the reading's context. */
    bool (*is_settled)(const rd_kafka_message_t *record, void *context);
    void *context;
    bool is_proven; /* the options are known to suit the topic */

    /* The latest batch: event i is record i, and is usable unless it has a reason. */
    kafka_batch records;
    hxs_events events;
    const char *reasons[KAFKA_BATCH_SIZE];
    hxs_error stop; /* unless HXS_OK, the events end before a record that cannot be passed */
} kafka_intake;

/* `reading` needs only its group, role, callbacks and context. */
hxs_status kafka_intake_open(kafka_intake *intake, kafka_topic *topic,
                             const source_options *options, const intake_options *handling,
                             kafka_reading reading, hxs_error *err);
void kafka_intake_close(kafka_intake *intake);

/* Replaces the batch, which may be empty. */
hxs_status kafka_intake_read(kafka_intake *intake, hxs_error *err);

/* Where to resume in the partition, once this batch and those before it have been dealt with. */
int64_t kafka_intake_resume_offset(const kafka_intake *intake, int32_t partition);

/* The fields that were read and the records that were rejected. Borrowed from the intake. */
const source_info *kafka_intake_info(kafka_intake *intake);

#endif
