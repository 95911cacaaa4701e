#include "kafka/adoption.h"

#include <hexshift/migrate.h>
#include <stdio.h>

#include "console/console.h"
#include "kafka/overlap.h"
#include "store/store.h"

#define OBJECT_NAME "adoption"
enum { FORMAT = 1 };

typedef enum { NOT_ADOPTED, SCANNING, SCANNED, PROVEN } adoption_phase;

/* Starts zeroed. */
typedef struct {
    uint64_t stamp;
    adoption_phase phase;
    char identity[sizeof(kafka_topic){0}.identity];
    char group[256];
    overlap_range *ranges; /* by partition */
    int32_t count;
} adoption;

static void adoption_free(adoption *record) {
    free(record->ranges);
}

static void read_text(char *out, size_t size, hxs_reader *in) {
    hxs_span text = hxs_read_sized(in);
    snprintf(out, size, "%.*s", (int)text.size, text.data);
}

static hxs_status load(adoption *out, hxs_store *store, hxs_error *err) {
    hxs_read read = {.name = OBJECT_NAME};
    HXS_TRY(hxs_store_read(store, &read, 1, err));
    if ((out->stamp = read.stamp) == HXS_ABSENT)
        return HXS_OK;
    hxs_reader in = hxs_reader_of(read.head);
    bool is_known = hxs_read_varint(&in) == FORMAT;
    out->phase = (adoption_phase)hxs_read_varint(&in);
    read_text(out->identity, sizeof out->identity, &in);
    read_text(out->group, sizeof out->group, &in);
    out->count = (int32_t)hxs_read_count(&in);
    HXS_TRY(HXS_NEW(out->ranges, out->count, err));
    for (int32_t i = 0; i < out->count; i++) {
        out->ranges[i].start = hxs_read_signed(&in);
        out->ranges[i].end = hxs_read_signed(&in);
    }
    if (!is_known || in.failed)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "the store's record of its import is damaged, or from a newer hexshift; "
                        "upgrade, or import into a new store");
    return HXS_OK;
}

/* Losing the swap to a consumer that has just proven the same thing does no harm. */
static hxs_status save(adoption *record, hxs_store *store, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer head = {0};
    hxs_buffer_varint(&head, FORMAT);
    hxs_buffer_varint(&head, record->phase);
    hxs_buffer_sized(&head, hxs_span_of(record->identity));
    hxs_buffer_sized(&head, hxs_span_of(record->group));
    hxs_buffer_varint(&head, (uint64_t)record->count);
    for (int32_t i = 0; i < record->count; i++) {
        hxs_buffer_signed(&head, record->ranges[i].start);
        hxs_buffer_signed(&head, record->ranges[i].end);
    }
    HXS_TRY(hxs_buffer_status(&head, err));
    bool applied;
    HXS_TRY(
        hxs_store_swap(&applied, store, OBJECT_NAME, &record->stamp, hxs_buffer_span(&head), err));
    if (!applied && record->phase != PROVEN)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "another import is writing to this store. Let it end first");
    return HXS_OK;
}

static hxs_status refuse_if_consumed(hxs_store *store, const kafka_topic *topic, hxs_error *err) {
    HXS_AUTO_FREE hxs_checkpoint *checkpoints = NULL;
    size_t count;
    HXS_TRY(hxs_store_checkpoints(&checkpoints, &count, store, err));
    for (int32_t i = 0; i < topic->partition_count; i++) {
        const hxs_checkpoint *found = kafka_checkpoint_of(checkpoints, count, topic, i);
        if (found && HXS_MAX(found->attempted, found->consumed) >= 0)
            return HXS_FAIL(err, HXS_ERR_STATE,
                            "this store has already consumed %s, so an import would count events "
                            "twice. Import into a new store or --namespace",
                            topic->name);
    }
    return HXS_OK;
}

hxs_status adoption_begin(hxs_store *store, kafka_topic *topic, const char *group, bool from_file,
                          hxs_error *err) {
    hxs_error running;
    hxs_status idle = from_file ? kafka_group_check_members(topic, group, NULL, &running) : HXS_OK;
    if (idle != HXS_OK && idle != HXS_ERR_STATE)
        return HXS_FAIL(err, idle, "%s", running.message);
    if (idle == HXS_ERR_STATE)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "%s, so its offsets are newer than the file. Import from its server's URL, "
                        "or stop it before you write the file",
                        running.message);
    HXS_AUTO(adoption_free) adoption record = {0};
    HXS_TRY(load(&record, store, err));
    HXS_TRY(refuse_if_consumed(store, topic, err));
    if (record.phase != NOT_ADOPTED) {
        if (strcmp(record.identity, topic->identity) != 0 || strcmp(record.group, group) != 0)
            return HXS_FAIL(
                err, HXS_ERR_STATE,
                "this store was imported from another topic or group (%s). Use a new one",
                record.group);
        record.phase = SCANNING;
        return save(&record, store, err);
    }
    HXS_AUTO_FREE int64_t *committed = NULL;
    HXS_AUTO_FREE int64_t *lows = NULL;
    HXS_TRY(kafka_group_total_lag(&(int64_t){0}, topic, err));
    HXS_TRY(kafka_group_offsets(&committed, topic, err));
    HXS_TRY(kafka_offsets_at(&lows, topic, KAFKA_START, err));
    record = (adoption){.phase = SCANNING, .count = topic->partition_count};
    snprintf(record.identity, sizeof record.identity, "%s", topic->identity);
    snprintf(record.group, sizeof record.group, "%s", group);
    HXS_TRY(HXS_NEW(record.ranges, record.count, err));
    for (int32_t i = 0; i < record.count; i++)
        record.ranges[i].start = committed[i] >= 0 ? committed[i] : lows[i];
    return save(&record, store, err);
}

hxs_status adoption_end(hxs_store *store, kafka_topic *topic, hxs_error *err) {
    HXS_AUTO(adoption_free) adoption record = {0};
    HXS_AUTO_FREE int64_t *ends = NULL;
    HXS_TRY(load(&record, store, err));
    HXS_TRY(kafka_offsets_at(&ends, topic, KAFKA_END, err));
    for (int32_t i = 0; i < record.count; i++)
        record.ranges[i].end = ends[i];
    record.phase = SCANNED;
    return save(&record, store, err);
}

static hxs_status set_checkpoints(hxs_store *store, const kafka_topic *topic,
                                  const adoption *record, hxs_error *err) {
    hxs_consumer *consumer;
    HXS_TRY(hxs_consumer_new(&consumer, store, err));
    hxs_status status = HXS_OK;
    for (int32_t i = 0; status == HXS_OK && i < record->count; i++) {
        char name[HXS_PARTITION_NAME_SIZE];
        int32_t index;
        status =
            hxs_consumer_partition(&index, consumer, kafka_checkpoint_name(name, topic, i), err);
        if (status == HXS_OK)
            hxs_consumer_skip_to(consumer, index, record->ranges[i].start - 1);
    }
    if (status == HXS_OK)
        status = hxs_consumer_commit(consumer, err);
    hxs_consumer_free(consumer);
    return status;
}

static hxs_status has_progress(bool *out, hxs_store *store, hxs_error *err) {
    HXS_AUTO_FREE hxs_checkpoint *checkpoints = NULL;
    size_t count;
    HXS_TRY(hxs_store_checkpoints(&checkpoints, &count, store, err));
    *out = false;
    for (size_t i = 0; i < count; i++)
        *out = *out || checkpoints[i].attempted >= 0;
    return HXS_OK;
}

static hxs_status check_state_without_offsets(hxs_store *store, kafka_topic *topic,
                                              const source_options *options, hxs_error *err) {
    bool has_offsets;
    HXS_TRY(has_progress(&has_offsets, store, err));
    if (has_offsets || options->since_us != HXS_NO_TIME)
        return HXS_OK;
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t region_count;
    HXS_TRY(hxs_regions_list(&regions, &region_count, store, err));
    /* Again, since the regions may be those of a consumer that started a moment before. */
    HXS_TRY(has_progress(&has_offsets, store, err));
    if (has_offsets || region_count == 0)
        return HXS_OK;
    HXS_AUTO_FREE int64_t *ends = NULL;
    HXS_AUTO_FREE overlap_range *ranges = NULL;
    HXS_TRY(kafka_offsets_at(&ends, topic, KAFKA_END, err));
    HXS_TRY(HXS_NEW(ranges, topic->partition_count, err));
    for (int32_t i = 0; i < topic->partition_count; i++)
        ranges[i].end = ends[i];
    return overlap_check(store, topic, options,
                         (overlap_ranges){ranges, topic->partition_count, false}, err);
}

hxs_status adoption_check(hxs_store *store, kafka_topic *topic, const source_options *options,
                          hxs_error *err) {
    HXS_AUTO(adoption_free) adoption record = {0};
    HXS_TRY(load(&record, store, err));
    if (record.phase == NOT_ADOPTED)
        return check_state_without_offsets(store, topic, options, err);
    if (options->kafka.group && strcmp(options->kafka.group, record.group) == 0)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "group %s is the old consumer's, and its offsets are your way back. Use a "
                        "new group with -G",
                        record.group);
    if (record.phase == PROVEN)
        return HXS_OK;
    if (strcmp(record.identity, topic->identity) != 0)
        return HXS_FAIL(
            err, HXS_ERR_STATE,
            "this store was imported at the offsets of another topic (%s). Consume that",
            record.identity);
    if (record.phase == SCANNING)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "`state import` has not run to its end on this store. Run it again, or "
                        "import into a new store");
    HXS_TRY(overlap_check(store, topic, options,
                          (overlap_ranges){record.ranges, record.count, true}, err));
    HXS_TRY(set_checkpoints(store, topic, &record, err));
    cli_note("Resuming from the offsets that group %s had before the import.", record.group);
    record.phase = PROVEN;
    return save(&record, store, err);
}
