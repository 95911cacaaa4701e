#include "kafka/overlap.h"

#include <hexshift/state.h>
#include <inttypes.h>
#include <jansson.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "console/console.h"
#include "kafka/decode.h"
#include "layout/cell_text.h"

/* The records just before the overlap were counted for certain, so their ids show whether the
 * imported ones are the same kind of id at all. */
enum { LOOK_BACK = 2000 };

/* Where an imported id was first met. */
enum { NOT_MET, BEFORE_OVERLAP, IN_OVERLAP, FIRST_OF_ITS_CELL };

typedef struct {
    overlap_ranges ranges;
    hxs_layout layout;
    hxs_map ids;   /* the imported ones, so that memory does not grow with the overlap */
    hxs_map cells; /* with records in the overlap: the earliest time, as an index into `times` */
    int64_t *times_us;
    size_t time_capacity;

    int64_t matches;  /* imported ids that some record has */
    int64_t doubtful; /* cells that may have counted a record and dropped its id */
    int64_t reliant;  /* cells that are covered only if the ids are of the right kind */
    hxs_cell example;
} overlap;

static void overlap_free(overlap *self) {
    hxs_layout_free(&self->layout);
    hxs_map_free(&self->ids);
    hxs_map_free(&self->cells);
    free(self->times_us);
}

static uint64_t hash_of(hxs_span id) {
    return XXH3_64bits(id.data, id.size) | 1;
}

static hxs_status place(kafka_partition *partitions, int32_t count, void *context, hxs_error *err) {
    (void)err;
    const overlap *self = context;
    for (int32_t i = 0; i < count; i++) {
        overlap_range range = i < self->ranges.count ? self->ranges.items[i] : (overlap_range){0};
        partitions[i].next = HXS_MAX(range.start - LOOK_BACK, partitions[i].low);
        partitions[i].end = range.end;
    }
    return HXS_OK;
}

static hxs_status add_event(overlap *self, hxs_cell cell, const hxs_events *events, size_t row,
                            hxs_error *err) {
    uint64_t id = hash_of(hxs_text_at(events->id, row));
    bool is_match = hxs_map_get(&self->ids, id) == NOT_MET;
    self->matches += is_match;
    if (events->offset[row] < self->ranges.items[events->partition[row]].start)
        return is_match ? hxs_map_put(&self->ids, id, BEFORE_OVERLAP, err) : HXS_OK;
    size_t index = hxs_map_get(&self->cells, cell);
    bool is_first = index == HXS_MAP_MISSING;
    if (is_first) {
        index = self->cells.count;
        HXS_TRY(HXS_GROW(self->times_us, self->time_capacity, index + 1, err));
        HXS_TRY(hxs_map_put(&self->cells, cell, index, err));
        self->times_us[index] = INT64_MAX;
    }
    self->times_us[index] = HXS_MIN(self->times_us[index], events->time_us[row]);
    if (!is_match)
        return HXS_OK;
    return hxs_map_put(&self->ids, id, is_first ? FIRST_OF_ITS_CELL : IN_OVERLAP, err);
}

static hxs_status read_records(overlap *self, kafka_topic *topic, const source_options *given,
                               hxs_error *err) {
    source_options options = *given;
    options.since_us = options.until_us = HXS_NO_TIME;
    row_rules rules;
    HXS_AUTO(payload_reader_free) payload_reader *payloads = NULL;
    HXS_AUTO(kafka_reader_close) kafka_reader *reader = NULL;
    HXS_AUTO(kafka_batch_clear) kafka_batch batch = {0};
    HXS_TRY(row_rules_init(&rules, &options, err));
    HXS_TRY(payload_reader_new(&payloads, &rules, topic->identity, err));
    kafka_reading reading = KAFKA_READING_INIT;
    reading.until_end = true;
    reading.place = place;
    reading.context = self;
    HXS_TRY(kafka_reader_open(&reader, topic, &options.kafka, &reading, err));
    payload_findings total = {0};
    while (!kafka_reader_ended(reader)) {
        hxs_events events;
        hxs_key keys[KAFKA_BATCH_SIZE];
        const payload_findings *findings;
        if (cli_interrupted())
            return HXS_FAIL(err, HXS_ERR_CANCELLED, "interrupted");
        HXS_TRY(kafka_read(&batch, reader, err));
        HXS_TRY(kafka_decode(&events, &findings, NULL, payloads, &batch, err));
        payload_findings_add(&total, findings);
        HXS_TRY(hxs_layout_keys(keys, &self->layout, &events, err));
        for (size_t i = 0; i < events.count; i++)
            if (keys[i].cell)
                HXS_TRY(add_event(self, keys[i].cell, &events, i, err));
        cli_progress(kafka_reader_progress(reader), "checking the overlap");
    }
    return payload_findings_judge(&total, true, &options, err);
}

/* Adds the cell's ids to the map, and says whether they reach back to the start of the overlap. */
static hxs_status take_ids(bool *reach_back, overlap *self, const hxs_state *state,
                           hxs_error *err) {
    HXS_AUTO_FREE char *line = NULL;
    HXS_TRY(hxs_state_to_json(&line, state, err));
    json_auto_t *document = json_loads(line, JSON_ALLOW_NUL, NULL);
    if (!document)
        return HXS_FAIL_MEMORY(err);
    size_t index;
    json_t *id;
    *reach_back = false;
    json_array_foreach(json_object_get(document, "dedup_keys"), index, id) {
        uint64_t hash = hash_of((hxs_span){json_string_value(id), json_string_length(id)});
        size_t met = hxs_map_get(&self->ids, hash);
        if (met == HXS_MAP_MISSING)
            HXS_TRY(hxs_map_put(&self->ids, hash, NOT_MET, err));
        *reach_back = *reach_back || met != IN_OVERLAP;
    }
    return HXS_OK;
}

static hxs_status gather_ids(const hxs_state *state, void *context, hxs_error *err) {
    return take_ids(&(bool){0}, context, state, err);
}

static hxs_status judge_cell(const hxs_state *state, void *context, hxs_error *err) {
    overlap *self = context;
    const hxs_counts *counts = hxs_state_counts(state);
    size_t index = hxs_map_get(&self->cells, counts->cell);
    if (index == HXS_MAP_MISSING || counts->event_count == 0)
        return HXS_OK;
    bool is_older = counts->last_seen_us != HXS_NO_TIME &&
                    counts->last_seen_us + HXS_US_PER_S <= self->times_us[index];
    if (is_older && !self->ranges.is_recorded)
        return HXS_OK;
    bool reach_back;
    HXS_TRY(take_ids(&reach_back, self, state, err));
    /* A quiet cell may have let all its ids expire, and still have seen none of the overlap. */
    if (reach_back || (is_older && counts->id_count == 0) ||
        counts->id_count >= counts->event_count)
        self->reliant++;
    else if (self->doubtful++ == 0)
        self->example = counts->cell;
    return HXS_OK;
}

hxs_status overlap_check(hxs_store *store, kafka_topic *topic, const source_options *options,
                         overlap_ranges ranges, hxs_error *err) {
    int64_t size = 0;
    for (int32_t i = 0; i < ranges.count; i++)
        size += ranges.items[i].end - ranges.items[i].start;
    if (size == 0)
        return HXS_OK;
    HXS_AUTO(overlap_free) overlap self = {ranges};
    HXS_TRY(hxs_store_layout(&self.layout, store, err));
    HXS_TRY(hxs_state_each(store, HXS_READ_STATE, gather_ids, &self, err));
    HXS_TRY(read_records(&self, topic, options, err));
    HXS_TRY(hxs_state_each(store, HXS_READ_STATE, judge_cell, &self, err));
    if (!self.doubtful && (self.matches || !self.reliant))
        return HXS_OK;
    if (!ranges.is_recorded)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "the store has state but no offsets, and its ids cannot tell which records "
                        "of %s it has counted. Import with -b, -t and -G into a new store, or say "
                        "where the state ends with --since",
                        topic->name);
    char cause[200] = "no record has any of them. Give --id the field that dedup_keys holds";
    char example[HXS_CELL_SIZE];
    if (self.matches)
        snprintf(cause, sizeof cause,
                 "%" PRId64 " cells, such as %s, kept too few. Make the old consumer keep more",
                 self.doubtful, hxs_cell_format(example, self.example));
    return HXS_FAIL(err, HXS_ERR_STATE,
                    "the imported ids cannot cover the %" PRId64
                    " records that overlap the import: "
                    "%s. Or stop the producers, let it catch up, and import into a new store",
                    size, cause);
}
