/* A topic as a source: read once, to the end that it has now, in no group. */
#include "kafka/topic_source.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "console/console.h"
#include "kafka/decode.h"
#include "kafka/keys.h"

enum { MOST_NOTES = 3, NOTE_SIZE = 400 };

/* What one batch needs, from its reading to its release. */
typedef struct workspace {
    struct workspace *next_free, *next_made;
    kafka_batch records;
    payload_reader *payloads;
    key_survey keys;
    int64_t *produced_us;
} workspace;

typedef struct {
    source base;
    const source_options *options;
    row_rules rules;
    kafka_topic *topic;
    pthread_mutex_t reading; /* guards `reader` */
    kafka_reader *reader;

    pthread_mutex_t lock; /* guards the rest */
    workspace *free, *made;
    size_t decoding; /* batches whose findings are not in yet */
    payload_findings findings;
    key_tally keys;
    source_info info;
    char (*names)[HXS_PARTITION_NAME_SIZE];
    const char **name_list;
    source_rejection rejections[FAULT_COUNT];
    char notes[MOST_NOTES][NOTE_SIZE];
    const char *note_list[MOST_NOTES];
} topic_source;

static hxs_status take_workspace(workspace **out, topic_source *from, hxs_error *err) {
    if ((*out = from->free)) {
        from->free = from->free->next_free;
        return HXS_OK;
    }
    HXS_TRY(HXS_NEW(*out, 1, err));
    (*out)->next_made = from->made;
    from->made = *out;
    return payload_reader_new(&(*out)->payloads, &from->rules, from->topic->identity, err);
}

static void release(source *base, source_batch *batch) {
    topic_source *from = (topic_source *)base;
    workspace *space = batch->owner;
    pthread_mutex_lock(&from->lock);
    space->next_free = from->free;
    from->free = space;
    pthread_mutex_unlock(&from->lock);
}

static hxs_status read_records(kafka_batch *records, topic_source *from, hxs_error *err) {
    hxs_status status = HXS_OK;
    pthread_mutex_lock(&from->reading);
    while (status == HXS_OK && !records->count && !kafka_reader_ended(from->reader))
        status = cli_interrupted() ? HXS_FAIL(err, HXS_ERR_CANCELLED, "interrupted")
                                   : kafka_read(records, from->reader, err);
    pthread_mutex_lock(&from->lock);
    from->decoding++;
    pthread_mutex_unlock(&from->lock);
    pthread_mutex_unlock(&from->reading);
    return status;
}

/* The rows are the records in order, less those outside the time range. */
static hxs_status keep_timestamps(workspace *space, const hxs_events *events, hxs_error *err) {
    free(space->produced_us);
    HXS_TRY(HXS_NEW(space->produced_us, events->count, err));
    for (size_t i = 0, row = 0; i < space->records.count && row < events->count; i++) {
        const rd_kafka_message_t *record = space->records.records[i];
        if (record->partition == events->partition[row] && record->offset == events->offset[row])
            space->produced_us[row++] = kafka_record_time_us(record);
    }
    return HXS_OK;
}

static hxs_status read_events(hxs_events *events, bool *ended, workspace *space, topic_source *from,
                              hxs_error *err) {
    const payload_findings *findings = NULL;
    hxs_status status = read_records(&space->records, from, err);
    *ended = space->records.count == 0;
    if (status == HXS_OK)
        status = kafka_decode(events, &findings, NULL, space->payloads, &space->records, err);
    if (status == HXS_OK && from->options->wanted & SOURCE_OFFSETS)
        status = keep_timestamps(space, events, err);
    for (size_t i = 0; from->options->wanted & SOURCE_KEYS && i < space->records.count; i++)
        key_survey_add(&space->keys, space->records.records[i], from->info.topic_partitions);
    kafka_batch_clear(&space->records);

    pthread_mutex_lock(&from->lock);
    from->decoding--;
    if (status == HXS_OK) {
        payload_findings_add(&from->findings, findings);
        key_tally_move(&from->keys, &space->keys.tally);
        status =
            payload_findings_judge(&from->findings, *ended && !from->decoding, from->options, err);
    }
    pthread_mutex_unlock(&from->lock);
    return status;
}

static hxs_status next(source *base, source_batch *batch, hxs_error *err) {
    topic_source *from = (topic_source *)base;
    workspace *space;
    pthread_mutex_lock(&from->lock);
    hxs_status status = take_workspace(&space, from, err);
    pthread_mutex_unlock(&from->lock);
    HXS_TRY(status);
    *batch = (source_batch){.owner = space};
    for (bool ended = false; status == HXS_OK && !ended && !batch->events.count;)
        status = read_events(&batch->events, &ended, space, from, err);
    batch->produced_us = space->produced_us;
    if (status != HXS_OK || !batch->events.count)
        release(base, batch);
    return status;
}

static void add_note(topic_source *from, hxs_buffer *text) {
    size_t index = from->info.note_count++;
    snprintf(from->notes[index], NOTE_SIZE, "%s", text->failed ? "" : text->data);
    from->note_list[index] = from->notes[index];
    text->size = 0;
}

static void describe_keys(topic_source *from) {
    const key_tally *keys = &from->keys;
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    int64_t records = keys->other;
    int resolutions = 0;
    hxs_buffer_printf(&text, "Producers disagree on the resolution, or have changed it:");
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        records += keys->by_resolution[resolution];
        if (keys->by_resolution[resolution])
            hxs_buffer_printf(&text, "%s %" PRId64 " keys at %d", resolutions++ ? "," : "",
                              keys->by_resolution[resolution], resolution);
    }
    hxs_buffer_printf(&text, ".");
    if (resolutions > 1)
        add_note(from, &text);
    text.size = 0;
    if (keys->other) {
        hxs_buffer_printf(&text, "%" PRId64 " of %" PRId64 " records are not keyed by an H3 cell.",
                          keys->other, records);
        add_note(from, &text);
    }
    hxs_buffer_printf(&text, "Producers disagree on the partitioner, or partitions were added:");
    for (int i = 0; i < HXS_PARTITIONER_COUNT; i++) {
        if (keys->explained[i] == keys->keyed)
            return;
        hxs_buffer_printf(&text, "%s %s explains %" PRId64, i ? "," : "", hxs_partitioner_name(i),
                          keys->explained[i]);
    }
    hxs_buffer_printf(&text, " of %" PRId64 " keyed records.", keys->keyed);
    add_note(from, &text);
}

static const source_info *info(source *base) {
    topic_source *from = (topic_source *)base;
    pthread_mutex_lock(&from->lock);
    payload_findings_describe(&from->info, from->rejections, &from->findings);
    from->info.note_count = 0;
    describe_keys(from);
    pthread_mutex_unlock(&from->lock);
    return &from->info;
}

static double progress(source *base) {
    return kafka_reader_progress(((topic_source *)base)->reader);
}

static void close_source(source *base) {
    topic_source *from = (topic_source *)base;
    for (workspace *space; (space = from->made); free(space)) {
        from->made = space->next_made;
        payload_reader_free(&space->payloads);
        free(space->produced_us);
    }
    kafka_reader_close(&from->reader);
    kafka_topic_close(&from->topic);
    pthread_mutex_destroy(&from->reading);
    pthread_mutex_destroy(&from->lock);
    free(from->names);
    free(from->name_list);
    free(from);
}

static hxs_status describe_topic(topic_source *from, hxs_error *err) {
    key_tally recent = {0};
    if (from->options->wanted & SOURCE_KEYS)
        HXS_TRY(
            kafka_recent_keys(&recent, from->topic, &from->options->kafka, HXS_NO_TIME, 0, err));
    int32_t count = from->topic->partition_count;
    HXS_TRY(HXS_NEW(from->names, count, err));
    HXS_TRY(HXS_NEW(from->name_list, count, err));
    for (int32_t i = 0; i < count; i++)
        from->name_list[i] = kafka_checkpoint_name(from->names[i], from->topic, i);
    int resolution = key_tally_resolution(&recent);
    from->info = (source_info){
        .name = from->topic->name,
        .partitions = from->name_list,
        .partition_count = (size_t)count,
        .topic_partitions = count,
        .topic_resolution = resolution,
        .topic_partitioner = key_tally_partitioner(&recent, count),
        .topic_keys_are_bare =
            resolution >= 0 && recent.bare * 2 > recent.by_resolution[resolution],
        .notes = from->note_list,
    };
    return HXS_OK;
}

static hxs_status topic_source_open(source **out, const source_options *options, hxs_error *err) {
    static const source_calls calls = {next, release, info, progress, close_source};
    topic_source *from;
    HXS_TRY(HXS_NEW(from, 1, err));
    *from = (topic_source){
        {&calls}, options, .reading = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    HXS_AUTO(source_close) source *opened = &from->base;
    HXS_TRY(row_rules_init(&from->rules, options, err));
    HXS_TRY(kafka_topic_open(&from->topic, &options->kafka, err));
    HXS_TRY(describe_topic(from, err));

    /* Timestamps need not rise with offsets, so an event before --until may lie anywhere up to the
     * end. And the log's index knows nothing of a time that --time takes from the payload. */
    kafka_reading reading = KAFKA_READING_INIT;
    reading.since_us = options->time ? HXS_NO_TIME : options->since_us;
    reading.until_end = true;
    reading.accept_gap = !(options->wanted & SOURCE_OFFSETS);
    HXS_TRY(kafka_reader_open(&from->reader, from->topic, &options->kafka, &reading, err));
    cli_note("Reading up to %" PRId64 " records from %d partitions of %s.",
             kafka_reader_span(from->reader), from->info.topic_partitions, from->topic->name);
    *out = opened;
    opened = NULL;
    return HXS_OK;
}

hxs_status source_open(source **out, const source_options *options, hxs_error *err) {
    const kafka_options *kafka = &options->kafka;
    if (!kafka->topic && !kafka->brokers)
        return file_source_open(out, options, err);
    if (options->files.count)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "name either files, or a topic with -b and -t, not both");
    return topic_source_open(out, options, err);
}
