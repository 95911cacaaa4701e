#include "kafka/keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "console/console.h"
#include "layout/cell_text.h"

#define RECENT_US (60 * HXS_US_PER_S)
enum { SAMPLE_RECORDS = 20000, LEAST_PER_PARTITION = 100 };

static struct known_key identify(key_survey *survey, const rd_kafka_message_t *record,
                                 int32_t partitions) {
    if (!record->key_len)
        return (struct known_key){0};
    uint64_t hash = XXH3_64bits(record->key, record->key_len) ^
                    hxs_mix((uint64_t)partitions << 32 | (uint32_t)record->partition);
    struct known_key *known = &survey->known[hash % HXS_COUNT_OF(survey->known)];
    if (known->hash == hash)
        return *known;
    *known = (struct known_key){hash};
    if (hxs_key_parse(&known->key, record->key, record->key_len, NULL) != HXS_OK)
        known->key.cell = HXS_NO_CELL;
    for (int i = 0; i < HXS_PARTITIONER_COUNT; i++)
        if (hxs_partition_of(i, record->key, record->key_len, partitions) == record->partition)
            known->partitioners |= 1U << i;
    return *known;
}

static void count(key_tally *tally, struct known_key known) {
    if (known.key.cell) {
        tally->by_resolution[hxs_cell_resolution(known.key.cell)]++;
        tally->bare += known.key.bare;
    } else {
        tally->other++;
    }
    tally->keyed += known.hash != 0;
    for (int i = 0; i < HXS_PARTITIONER_COUNT; i++)
        tally->explained[i] += known.partitioners >> i & 1;
}

hxs_key key_survey_add(key_survey *survey, const rd_kafka_message_t *record, int32_t partitions) {
    struct known_key known = identify(survey, record, partitions);
    count(&survey->tally, known);
    return known.key;
}

void key_tally_move(key_tally *total, key_tally *part) {
    for (int i = 0; i <= HXS_MAX_RESOLUTION; i++)
        total->by_resolution[i] += part->by_resolution[i];
    for (int i = 0; i < HXS_PARTITIONER_COUNT; i++)
        total->explained[i] += part->explained[i];
    total->bare += part->bare;
    total->other += part->other;
    total->keyed += part->keyed;
    *part = (key_tally){0};
}

static int index_of_largest(const int64_t *counts, int size) {
    int best = 0;
    for (int i = 1; i < size; i++)
        best = counts[i] > counts[best] ? i : best;
    return counts[best] ? best : -1;
}

int key_tally_resolution(const key_tally *tally) {
    return index_of_largest(tally->by_resolution, HXS_MAX_RESOLUTION + 1);
}

int key_tally_partitioner(const key_tally *tally, int32_t partitions) {
    int best = index_of_largest(tally->explained, HXS_PARTITIONER_COUNT);
    if (best < 0 || partitions < 2)
        return -1;
    /* Any partitioner explains one record in `partitions` by chance. */
    double share = (double)tally->explained[best] / (double)tally->keyed, chance = 1.0 / partitions;
    return share >= chance + (1 - chance) / 3 ? best : -1;
}

typedef struct {
    struct known_key known;
    int64_t time_us;
} sample;

/* Where each partition ended before the listening. */
typedef struct {
    int64_t *offsets;
    int32_t count;
} first_ends;

static hxs_status start_near_end(kafka_partition *partitions, int32_t size, void *context,
                                 hxs_error *err) {
    (void)err;
    const first_ends *ends = context;
    int64_t depth = HXS_MAX(SAMPLE_RECORDS / size, LEAST_PER_PARTITION);
    for (int32_t i = 0; i < ends->count; i++)
        if (partitions[i].starting)
            partitions[i].next = HXS_MAX(partitions[i].next, ends->offsets[i] - depth);
    return HXS_OK;
}

hxs_status kafka_recent_keys(key_tally *out, kafka_topic *topic, const kafka_options *options,
                             int64_t since_us, int64_t listen_us, hxs_error *err) {
    HXS_AUTO_FREE key_survey *survey = NULL;
    HXS_AUTO_FREE int64_t *ends = NULL;
    HXS_TRY(HXS_NEW(survey, 1, err));
    HXS_TRY(kafka_offsets_at(&ends, topic, KAFKA_END, err));
    int32_t partitions = topic->partition_count;
    hxs_sleep_us(listen_us);
    kafka_reading reading = KAFKA_READING_INIT;
    reading.until_end = true;
    reading.accept_gap = true;
    reading.place = start_near_end;
    reading.context = &(first_ends){ends, partitions};
    HXS_AUTO(kafka_reader_close) kafka_reader *reader = NULL;
    HXS_TRY(kafka_reader_open(&reader, topic, options, &reading, err));

    HXS_AUTO(kafka_batch_clear) kafka_batch batch = {0};
    HXS_AUTO_FREE sample *samples = NULL;
    size_t size = 0, capacity = 0;
    int64_t newest_us = 0;
    while (!kafka_reader_ended(reader)) {
        if (cli_interrupted())
            return HXS_FAIL(err, HXS_ERR_CANCELLED, "interrupted");
        HXS_TRY(kafka_read(&batch, reader, err));
        HXS_TRY(HXS_GROW(samples, capacity, size + batch.count, err));
        for (size_t i = 0; i < batch.count; i++) {
            const rd_kafka_message_t *record = batch.records[i];
            sample found = {identify(survey, record, partitions), kafka_record_time_us(record)};
            newest_us = HXS_MAX(newest_us, found.time_us);
            if (record->partition >= partitions || record->offset >= ends[record->partition])
                count(&survey->tally, found.known);
            else
                samples[size++] = found;
        }
    }
    for (size_t i = 0; i < size; i++)
        if (samples[i].time_us >= (since_us == HXS_NO_TIME ? newest_us - RECENT_US : since_us))
            count(&survey->tally, samples[i].known);
    *out = survey->tally;
    return HXS_OK;
}
