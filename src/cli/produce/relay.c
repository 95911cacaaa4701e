/* Copies one topic into another under new keys. Payloads, timestamps and headers stay as they are.
 */
#include <inttypes.h>
#include <stdio.h>

#include "cli/produce/produce.h"
#include "cli/salt_column.h"
#include "console/console.h"
#include "source/source_report.h"

#define COMMIT_INTERVAL_US (HXS_US_PER_S / 2)

typedef struct {
    producer *sender;
    kafka_topic *origin;
    kafka_intake intake;
} relay;

static void relay_close(relay *self) {
    kafka_intake_close(&self->intake);
    kafka_topic_close(&self->origin);
}

/* An offset is committed only when every record before it has been delivered. */
static hxs_status settle(void *context, hxs_error *err) {
    relay *self = context;
    HXS_TRY(kafka_writer_flush(self->sender->writer, err));
    int32_t count;
    const kafka_partition *partitions = kafka_reader_partitions(&count, self->intake.reader);
    for (int32_t i = 0; i < count; i++)
        if (partitions[i].assigned)
            kafka_reader_mark_done(self->intake.reader, i,
                                   kafka_intake_resume_offset(&self->intake, i));
    return HXS_OK;
}

static hxs_status place(kafka_partition *partitions, int32_t count, void *context, hxs_error *err) {
    (void)err;
    for (int32_t i = 0; i < count; i++)
        ((relay *)context)->intake.is_proven |=
            partitions[i].starting && partitions[i].committed > 0;
    return HXS_OK;
}

static hxs_status forward_batch(relay *self, hxs_error *err) {
    const kafka_intake *intake = &self->intake;
    hxs_key keys[KAFKA_BATCH_SIZE];
    HXS_TRY(cli_layout_keys(keys, live_layout_now(self->sender->layout), &intake->events, err));
    for (size_t i = 0; i < intake->events.count; i++) {
        if (intake->reasons[i])
            self->sender->rejected++;
        else
            HXS_TRY(producer_send(self->sender, kafka_record_copy(intake->records.records[i]),
                                  keys[i], hxs_text_at(intake->events.id, i), err));
    }
    return kafka_writer_check(self->sender->writer, err);
}

hxs_status produce_relay(producer *sender, const source_options *options,
                         const intake_options *handling, hxs_error *err) {
    if (strcmp(options->kafka.topic, sender->topic->name) == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "--from and -t must name different topics");
    char own_group[300];
    snprintf(own_group, sizeof own_group, "hexshift-relay-%s", sender->topic->name);
    HXS_AUTO(relay_close) relay self = {sender};
    kafka_intake *intake = &self.intake;
    kafka_options origin = options->kafka;
    origin.group = origin.group ? origin.group : own_group;
    kafka_reading reading = {origin.group, "hexshift-relay", .place = place, .settle = settle,
                             .context = &self};
    HXS_TRY(kafka_topic_open(&self.origin, &origin, err));
    HXS_TRY(kafka_intake_open(intake, self.origin, options, handling, reading, err));
    int64_t commit_due_us = 0;
    while (!cli_interrupted() && !kafka_reader_ended(intake->reader) && !intake->stop.status) {
        HXS_TRY(kafka_intake_read(intake, err));
        HXS_TRY(forward_batch(&self, err));
        if (hxs_steady_clock_us() >= commit_due_us) {
            HXS_TRY(settle(&self, err));
            commit_due_us = hxs_steady_clock_us() + COMMIT_INTERVAL_US;
        }
        cli_progress(kafka_reader_progress(intake->reader), "%" PRId64 " relayed",
                     producer_total(sender));
    }
    HXS_TRY(settle(&self, err));
    if (intake->stop.status != HXS_OK)
        return HXS_FAIL(err, intake->stop.status, "%s", intake->stop.message);
    source_report(kafka_intake_info(intake));
    return HXS_OK;
}
