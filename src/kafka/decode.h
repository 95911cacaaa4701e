/* Records as the payload reader takes them. */
#ifndef HXS_KAFKA_DECODE_H
#define HXS_KAFKA_DECODE_H

#include "kafka/reader.h"
#include "source/payload.h"

static inline hxs_span kafka_payload_header(const void *record, const char *name) {
    return kafka_record_header(record, name);
}

static inline payload kafka_payload_of(const rd_kafka_message_t *record) {
    return (payload){{record->payload, record->len},
                     kafka_record_time_us(record),
                     {record->partition, record->offset},
                     kafka_payload_header,
                     record};
}

/* `faults`, unless NULL, takes what payload_add() says of each record. */
static inline hxs_status kafka_decode(hxs_events *events, const payload_findings **findings,
                                      row_fault *faults, payload_reader *reader,
                                      const kafka_batch *batch, hxs_error *err) {
    payload_begin(reader);
    for (size_t i = 0; i < batch->count; i++) {
        payload record = kafka_payload_of(batch->records[i]);
        HXS_TRY(payload_add(faults ? &faults[i] : NULL, reader, &record, err));
    }
    return payload_finish(events, findings, reader, err);
}

#endif
