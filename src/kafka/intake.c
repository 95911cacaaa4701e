#include "kafka/intake.h"

#include <inttypes.h>

hxs_status kafka_intake_open(kafka_intake *intake, kafka_topic *topic,
                             const source_options *options, const intake_options *handling,
                             kafka_reading reading, hxs_error *err) {
    HXS_TRY(row_rules_init(&intake->rules, options, err));
    intake->options = *options;
    intake->options.since_us = intake->options.until_us = HXS_NO_TIME;
    intake->rules.options = &intake->options;
    intake->context = reading.context;
    reading.since_us = options->since_us;
    reading.until_us = options->until_us;
    reading.until_end = options->kafka.until_end;
    reading.accept_gap = handling->accept_gap;
    HXS_TRY(payload_reader_new(&intake->payloads, &intake->rules, topic->identity, err));
    HXS_TRY(dead_letters_open(&intake->letters, &handling->dead_letters, &options->kafka, err));
    return kafka_reader_open(&intake->reader, topic, &options->kafka, &reading, err);
}

void kafka_intake_close(kafka_intake *intake) {
    kafka_batch_clear(&intake->records);
    kafka_reader_close(&intake->reader);
    payload_reader_free(&intake->payloads);
    dead_letters_close(&intake->letters);
}

static hxs_status find_reasons(kafka_intake *intake, const row_fault *faults, hxs_error *err) {
    uint8_t outcomes[KAFKA_BATCH_SIZE];
    const hxs_schema *schema = intake->options.schema;
    HXS_TRY(hxs_consumer_check(outcomes, schema ? schema : &(hxs_schema)HXS_SCHEMA_INIT,
                               &intake->events, err));
    for (size_t i = 0; i < intake->events.count; i++) {
        bool is_refused = faults[i] == FAULT_COUNT && outcomes[i] != HXS_ADMITTED;
        source_rejection *refused = &intake->refused[outcomes[i]];
        if (is_refused && refused->count++ == 0) {
            const rd_kafka_message_t *record = intake->records.records[i];
            refused->reason = hxs_outcome_text(outcomes[i]);
            payload_write_place(refused->first, sizeof refused->first,
                                (row_place){record->partition, record->offset}, NULL);
        }
        intake->reasons[i] = is_refused                 ? hxs_outcome_text(outcomes[i])
                             : faults[i] != FAULT_COUNT ? row_fault_reason(faults[i])
                                                        : NULL;
    }
    return HXS_OK;
}

static void stop_at(kafka_intake *intake, size_t index, row_fault fault) {
    const rd_kafka_message_t *record = intake->records.records[index];
    bool has_hint =
        *intake->findings.hint && (fault == FAULT_NO_POSITION || fault == FAULT_AMBIGUOUS_FIELDS);
    intake->events.count = index;
    hxs_error_set(
        &intake->stop, HXS_ERR_INPUT,
        "stopped before %s partition %d offset %" PRId64 ": %s%s%s%s. To set such records "
        "aside and go on, pass --dead-letter-topic TOPIC or --dead-letter-file FILE",
        intake->options.kafka.topic, record->partition, record->offset, intake->reasons[index],
        has_hint ? " (" : "", has_hint ? intake->findings.hint : "", has_hint ? ")" : "");
}

/* Flags that do not suit the topic must not send all of it to the dead letters. A few bad records
 * prove nothing, though, and must not bar the way to those behind them. */
static hxs_status prove_options(kafka_intake *intake, hxs_error *err) {
    const row_tally *tally = &intake->findings.tally;
    bool has_positions = tally->accepted || tally->faults[FAULT_NO_ID].count;
    enum { ENOUGH_RECORDS = 100 };
    int64_t misread =
        tally->faults[FAULT_NO_POSITION].count + tally->faults[FAULT_AMBIGUOUS_FIELDS].count;
    bool is_telling = has_positions || misread >= ENOUGH_RECORDS;
    HXS_TRY(payload_findings_judge(&intake->findings, is_telling, &intake->options, err));
    intake->is_proven = has_positions;
    return HXS_OK;
}

hxs_status kafka_intake_read(kafka_intake *intake, hxs_error *err) {
    row_fault faults[KAFKA_BATCH_SIZE] = {0};
    const payload_findings *findings;
    HXS_TRY(kafka_read(&intake->records, intake->reader, err));
    HXS_TRY(
        kafka_decode(&intake->events, &findings, faults, intake->payloads, &intake->records, err));
    payload_findings_add(&intake->findings, findings);
    if (!intake->is_proven)
        HXS_TRY(prove_options(intake, err));
    HXS_TRY(find_reasons(intake, faults, err));
    for (size_t i = 0; i < intake->events.count; i++) {
        const rd_kafka_message_t *record = intake->records.records[i];
        if (!intake->reasons[i] ||
            (intake->is_settled && intake->is_settled(record, intake->context)))
            continue;
        if (dead_letters_are_kept(&intake->letters))
            HXS_TRY(dead_letters_add(&intake->letters, record, intake->reasons[i], err));
        else
            stop_at(intake, i, faults[i]);
    }
    return dead_letters_save(&intake->letters, err);
}

int64_t kafka_intake_resume_offset(const kafka_intake *intake, int32_t partition) {
    for (size_t i = intake->events.count; i < intake->records.count; i++)
        if (intake->records.records[i]->partition == partition)
            return intake->records.records[i]->offset;
    int32_t count;
    return kafka_reader_partitions(&count, intake->reader)[partition].next;
}

const source_info *kafka_intake_info(kafka_intake *intake) {
    source_info *info = &intake->info;
    info->name = intake->options.kafka.topic;
    payload_findings_describe(info, intake->rejections, &intake->findings);
    for (size_t i = 0; i < HXS_COUNT_OF(intake->refused); i++)
        if (intake->refused[i].count)
            intake->rejections[info->rejection_count++] = intake->refused[i];
    return info;
}
