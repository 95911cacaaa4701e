#include <inttypes.h>

#include "cli/consume/consume.h"
#include "console/console.h"
#include "kafka/adoption.h"
#include "source/source_report.h"

typedef struct {
    int64_t settled; /* the store's checkpoint when this process took the partition */
    partition_note noted;
} partition_view;

typedef struct {
    hxs_store *store;
    kafka_topic *topic;
    kafka_intake intake;
    applier *worker;
    partition_view *views;
    size_t view_count, view_capacity;
} topic_consumer;

static void name_partition(char out[HXS_PARTITION_NAME_SIZE], int32_t partition, void *context) {
    kafka_checkpoint_name(out, ((topic_consumer *)context)->topic, partition);
}

static void commit_offset(int32_t partition, int64_t next, void *context) {
    kafka_reader_mark_done(((topic_consumer *)context)->intake.reader, partition, next);
}

static hxs_status settle(void *context, hxs_error *err) {
    return applier_settle(((topic_consumer *)context)->worker, err);
}

static bool is_settled(const rd_kafka_message_t *record, void *context) {
    return record->offset <= ((topic_consumer *)context)->views[record->partition].settled;
}

/* The store takes everything up to its checkpoint for applied, so reading may repeat offsets but
 * must never jump over any. The group's offsets and --since are only wishes beside that. */
static hxs_status choose_start(kafka_partition *partition, int32_t number,
                               const hxs_checkpoint *checkpoint, bool in_group, hxs_error *err) {
    if (!checkpoint || checkpoint->attempted < 0) {
        partition->next = partition->since >= 0 ? partition->since : partition->low;
        if (!checkpoint || checkpoint->consumed < 0)
            return HXS_OK;
    }
    int64_t resume = checkpoint->consumed >= 0 ? checkpoint->consumed + 1 : checkpoint->first;
    int64_t first = checkpoint->first >= 0 ? checkpoint->first : resume;
    if (partition->since > HXS_MAX(resume, partition->low))
        return HXS_FAIL(
            err, HXS_ERR_STATE,
            "--since would skip offsets %" PRId64 " to %" PRId64 " of partition %d, "
            "which could then never be counted. Leave it out to resume, or use a new store",
            resume, partition->since - 1, number);
    if (partition->since >= 0 && partition->since < first)
        cli_warning("this store began at offset %" PRId64 " of partition %d. To count the records "
                    "before that, use a new store",
                    first, number);
    int64_t wished = partition->committed >= 0 ? partition->committed
                     : partition->since >= 0   ? partition->since
                     : in_group                ? partition->low
                                               : resume;
    partition->next = HXS_MIN(HXS_MAX(wished, HXS_MAX(first, partition->low)), resume);
    return HXS_OK;
}

static hxs_status place(kafka_partition *partitions, int32_t count, void *context, hxs_error *err) {
    topic_consumer *self = context;
    HXS_TRY(settle(self, err));
    HXS_AUTO_FREE hxs_checkpoint *checkpoints = NULL;
    size_t checkpoint_count;
    HXS_TRY(hxs_store_checkpoints(&checkpoints, &checkpoint_count, self->store, err));
    HXS_TRY(HXS_GROW(self->views, self->view_capacity, count, err));
    for (int32_t i = 0; i < count; i++) {
        if ((size_t)i == self->view_count)
            self->views[self->view_count++] = (partition_view){-1, {.next = -1}};
        if (!partitions[i].starting)
            continue;
        const hxs_checkpoint *found =
            kafka_checkpoint_of(checkpoints, checkpoint_count, self->topic, i);
        HXS_TRY(choose_start(&partitions[i], i, found, self->intake.options.kafka.group, err));
        self->views[i] = (partition_view){found ? found->consumed : -1, {.next = -1}};
        self->intake.is_proven |= found && found->first >= 0;
    }
    return HXS_OK;
}

/* Every partition is declared, so that no id expires while one of another member's lags. */
static hxs_status note_positions(topic_consumer *self, hxs_error *err) {
    int32_t count;
    const kafka_partition *partitions = kafka_reader_partitions(&count, self->intake.reader);
    for (int32_t i = 0; (size_t)i < self->view_count; i++) {
        partition_note note = {0}, *noted = &self->views[i].noted;
        if (partitions[i].assigned)
            note = (partition_note){kafka_intake_resume_offset(&self->intake, i),
                                    partitions[i].high, partitions[i].high_time_us};
        if (note.next != noted->next || note.end_time_us != noted->end_time_us)
            HXS_TRY(applier_note(self->worker, i, note, err));
        *noted = note;
    }
    return HXS_OK;
}

static hxs_status feed(topic_consumer *self, hxs_error *err) {
    kafka_intake *intake = &self->intake;
    HXS_TRY(note_positions(self, err));
    while (!cli_interrupted() && !kafka_reader_ended(intake->reader)) {
        HXS_TRY(kafka_intake_read(intake, err));
        HXS_TRY(applier_add(self->worker, &intake->events, err));
        HXS_TRY(note_positions(self, err));
        if (intake->stop.status != HXS_OK)
            return HXS_FAIL(err, intake->stop.status, "%s", intake->stop.message);
        consume_show_progress(kafka_reader_progress(intake->reader), self->worker);
    }
    return HXS_OK;
}

static void topic_consumer_close(topic_consumer *self) {
    applier_stop(&self->worker);
    kafka_intake_close(&self->intake);
    kafka_topic_close(&self->topic);
    free(self->views);
}

hxs_status consume_topic(applier_counts *counts, const source_options *options,
                         const intake_options *handling, applier_options applying, hxs_error *err) {
    HXS_AUTO(topic_consumer_close) topic_consumer self = {applying.store};
    HXS_TRY(kafka_topic_open(&self.topic, &options->kafka, err));
    HXS_TRY(adoption_check(self.store, self.topic, options, err));
    applying.name = name_partition;
    applying.committed = commit_offset;
    applying.context = &self;
    HXS_TRY(applier_start(&self.worker, &applying, err));
    self.intake.is_settled = is_settled;
    kafka_reading reading = {options->kafka.group, "hexshift-consume", .place = place,
                             .settle = settle, .context = &self};
    HXS_TRY(kafka_intake_open(&self.intake, self.topic, options, handling, reading, err));
    HXS_TRY(consume_finish(counts, self.worker, feed(&self, err), err));
    source_report(kafka_intake_info(&self.intake));
    return HXS_OK;
}
