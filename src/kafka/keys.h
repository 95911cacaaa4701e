/* What records' keys show about their producers: the resolution and the partitioner. */
#ifndef HXS_KAFKA_KEYS_H
#define HXS_KAFKA_KEYS_H

#include "kafka/reader.h"

/* Starts zeroed. */
typedef struct {
    int64_t by_resolution[HXS_MAX_RESOLUTION + 1];
    int64_t bare;                             /* of those, the keys without a prefix */
    int64_t other;                            /* records with no key, or one that is no cell */
    int64_t keyed;                            /* records with any key */
    int64_t explained[HXS_PARTITIONER_COUNT]; /* of those, the ones where each would put them */
} key_tally;

/* A tally, and a memory of recent keys that spares parsing and hashing most. Starts zeroed. */
typedef struct {
    key_tally tally;
    struct known_key {
        uint64_t hash;
        hxs_key key;
        uint8_t partitioners;
    } known[4096];
} key_survey;

/* Counts the record, and returns its key. The cell is HXS_NO_CELL if it has none. */
hxs_key key_survey_add(key_survey *survey, const rd_kafka_message_t *record, int32_t partitions);

/* Adds `part` to `total`, and zeroes it. */
void key_tally_move(key_tally *total, key_tally *part);

/* The commonest resolution, or -1 if no key is a cell. */
int key_tally_resolution(const key_tally *tally);

/* The partitioner that explains the most records, or -1 if none explains a fair share. */
int key_tally_partitioner(const key_tally *tally, int32_t partitions);

/* Tallies the newest records of each partition whose timestamps are at or after `since_us`, and
 * whatever arrives in the next `listen_us`, of any timestamp. With HXS_NO_TIME, "since" is a
 * minute before the newest record. */
hxs_status kafka_recent_keys(key_tally *out, kafka_topic *topic, const kafka_options *options,
                             int64_t since_us, int64_t listen_us, hxs_error *err);

#endif
