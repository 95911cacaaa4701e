/* From the source's records to sightings, each with what the checkpoints say about it. */
#include <inttypes.h>

#include "audit/audit.h"
#include "base/quantity.h"
#include "console/console.h"
#include "kafka/topic_source.h"
#include "source/source_report.h"
#include "state/fields.h"

enum { MOST_PAUSES_A_WINDOW = 8 };

static audit_partition describe(const audit *job, const char *name, bool is_file) {
    const ledger *book = &job->book;
    const hxs_checkpoint *before = ledger_checkpoint(&book->before, name);
    const hxs_checkpoint *after = ledger_checkpoint(&book->after, name);
    const hxs_checkpoint *baseline = ledger_checkpoint(&job->baseline, name);
    audit_partition partition = {.baseline_to = baseline ? baseline->consumed : -1,
                                 .consumed = INT64_MAX,
                                 .attempted = INT64_MAX,
                                 .lowest = INT64_MAX};
    if (!after)
        return partition;
    partition.has_checkpoint = true;
    partition.is_file = is_file;
    partition.consumed = before ? before->consumed : -1;
    partition.attempted = after->attempted;
    partition.first = after->first >= 0 ? after->first : after->attempted + 1;
    partition.may_have_lost_ids = book->after.horizon_s > book->before.horizon_s &&
                                  book->after.horizon_s > (before ? before->caught_up_s : 0);
    return partition;
}

static hxs_status describe_partitions(audit *job, const source_info *info, hxs_error *err) {
    job->partition_count = HXS_MAX(info->partition_count, 1);
    HXS_TRY(HXS_NEW(job->partitions, job->partition_count, err));
    for (size_t i = 0; i < job->partition_count; i++)
        job->partitions[i] = describe(job, i < info->partition_count ? info->partitions[i] : NULL,
                                      info->topic_partitions == 0);
    return HXS_OK;
}

/* False for a record that is no part of the comparison. */
static bool classify(sighting_kind *kind, audit *job, const audit_partition *partition,
                     int64_t offset) {
    if (offset <= partition->baseline_to || (offset < partition->first && job->has_baseline))
        return false;
    job->unknown += !partition->has_checkpoint;
    job->unconsumed += offset > partition->attempted;
    job->early += offset < partition->first;
    if (offset < partition->first)
        *kind = SEEN_EARLY;
    else if (offset <= partition->consumed)
        *kind = SEEN_CONSUMED;
    else
        *kind = partition->may_have_lost_ids ? SEEN_IN_DOUBT : SEEN_IN_FLIGHT;
    return offset <= partition->attempted;
}

static hxs_status advance_clock(audit *job, uint32_t index, int64_t time_us, bool is_timestamp,
                                hxs_error *err) {
    int64_t from_s = job->partitions[index].clock_s, time_s = time_us / HXS_US_PER_S;
    if (time_s <= from_s || time_s > UINT32_MAX)
        return HXS_OK;
    job->partitions[index].clock_s = (uint32_t)time_s;
    bool is_long =
        (time_s - from_s) * MOST_PAUSES_A_WINDOW >= job->book.control.schema.retry_window_s;
    if (!is_timestamp || from_s == 0 || !is_long)
        return HXS_OK;
    return hxs_map_put(&job->pauses_s, audit_moment(index, (uint32_t)from_s),
                       (size_t)(time_s - from_s), err);
}

static hxs_status note_record(audit *job, uint32_t index, const hxs_events *events,
                              const int64_t *produced_us, size_t row, hxs_error *err) {
    audit_partition *partition = &job->partitions[index];
    if (partition->records++ == 0 && events->offset)
        partition->lowest = events->offset[row];
    const int64_t *times_us = produced_us ? produced_us : events->time_us;
    return times_us ? advance_clock(job, index, times_us[row], produced_us, err) : HXS_OK;
}

/* For each sum, its column; one that the source lacks is absent. */
static void find_sums(hxs_texts *columns, const hxs_schema *schema, const hxs_events *events) {
    for (size_t i = 0; i < events->field_count; i++) {
        int field = hxs_schema_find(schema, events->fields[i].name);
        if (field >= 0 && schema->fields[field].rule == HXS_RULE_SUM)
            columns[hxs_schema_sum_index(schema, (size_t)field)] = events->fields[i].values;
    }
}

hxs_status audit_add(audit *job, const hxs_events *events, const int64_t *produced_us,
                     hxs_error *err) {
    ledger *book = &job->book;
    HXS_AUTO_FREE uint8_t *outcomes = NULL;
    HXS_AUTO_FREE uint32_t *parts = NULL;
    if (!job->partitions)
        HXS_TRY(describe_partitions(job, &(source_info){0}, err));
    HXS_TRY(HXS_NEW(outcomes, events->count, err));
    HXS_TRY(HXS_NEW(parts, events->count, err));
    HXS_TRY(hxs_consumer_check(outcomes, &book->control.schema, events, err));
    HXS_TRY(ledger_locate(parts, book, events->lat_deg, events->lon_deg, events->count, err));
    hxs_texts sums[HXS_MAX_SUMS] = {0};
    find_sums(sums, &book->control.schema, events);

    for (size_t row = 0; row < events->count; row++) {
        uint32_t index = events->partition ? (uint32_t)events->partition[row] : 0;
        audit_partition *partition = &job->partitions[index];
        HXS_TRY(note_record(job, index, events, produced_us, row, err));
        job->rejected += outcomes[row] != HXS_ADMITTED;
        sighting_kind kind;
        if (outcomes[row] != HXS_ADMITTED ||
            !classify(&kind, job, partition, events->offset ? events->offset[row] : 0))
            continue;
        sighting *seen;
        hxs_cell region = book->regions[book->parts[parts[row]].region].cell;
        HXS_TRY(sightings_add(&seen, &job->seen, hxs_text_at(events->id, row),
                              audit_id_scope(job, region), err));
        seen->part = parts[row];
        seen->place = sighting_place(events->lat_deg[row], events->lon_deg[row]);
        seen->clock_s = partition->clock_s;
        seen->partition = index;
        seen->kind = (uint8_t)kind;
        seen->is_in_file = partition->is_file;
        hxs_number number;
        for (size_t i = 0; i < book->sum_count; i++)
            if (hxs_number_parse(&number, hxs_text_at(sums[i], row)))
                seen->sums[i] = (uint64_t)number.whole;
    }
    return HXS_OK;
}

/* Notes each partition whose first records the store has consumed and the source did not give. */
static hxs_status find_gaps(audit *job, const source_info *info, hxs_error *err) {
    const ledger_progress *progress = &job->book.before;
    HXS_AUTO_FREE const audit_partition **read = NULL;
    HXS_TRY(HXS_NEW(read, progress->count, err));
    for (size_t i = 0; i < info->partition_count; i++) {
        const hxs_checkpoint *checkpoint = ledger_checkpoint(progress, info->partitions[i]);
        if (checkpoint)
            read[checkpoint - progress->items] = &job->partitions[i];
    }
    for (size_t i = 0; i < progress->count; i++) {
        const hxs_checkpoint *checkpoint = &progress->items[i];
        const hxs_checkpoint *baseline = ledger_checkpoint(&job->baseline, checkpoint->name);
        int64_t from = HXS_MAX(checkpoint->first, baseline ? baseline->consumed + 1 : 0);
        int64_t to = HXS_MIN(read[i] ? read[i]->lowest - 1 : INT64_MAX, checkpoint->consumed);
        if (checkpoint->first >= 0 && from <= to && job->gaps++ == 0)
            snprintf(job->first_gap, sizeof job->first_gap,
                     "offsets %" PRId64 " to %" PRId64 " of %s", from, to, checkpoint->name);
    }
    return HXS_OK;
}

hxs_status audit_replay(audit *job, const source_options *options, hxs_error *err) {
    source_options reading = *options;
    reading.wanted = SOURCE_TIME | SOURCE_ASSET | SOURCE_ID | SOURCE_TILES | SOURCE_OFFSETS;
    reading.schema = &job->book.control.schema;
    HXS_AUTO(source_close) source *from = NULL;
    HXS_TRY(source_open(&from, &reading, err));
    HXS_TRY(describe_partitions(job, source_info_of(from), err));
    for (size_t records = 0;;) {
        source_batch batch;
        HXS_TRY(source_next(from, &batch, err));
        if (batch.events.count == 0)
            break;
        records += batch.events.count;
        hxs_status status = audit_add(job, &batch.events, batch.produced_us, err);
        source_release(from, &batch);
        HXS_TRY(status);
        cli_progress(source_progress(from), "Replayed %s records", HXS_COUNT_TEXT(records));
    }
    for (int32_t i = 0; i < source_info_of(from)->topic_partitions; i++)
        HXS_TRY(advance_clock(job, (uint32_t)i, hxs_wall_clock_us(), true, err));
    cli_progress_clear();
    source_report(source_info_of(from));
    return find_gaps(job, source_info_of(from), err);
}
