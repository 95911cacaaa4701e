/* Questions to the cluster about one topic and its groups. Asking changes nothing there. */
#ifndef HXS_KAFKA_TOPIC_H
#define HXS_KAFKA_TOPIC_H

#include "kafka/client.h"

#define KAFKA_TIMEOUT_MS 15000

/* Use it from one thread at a time. */
typedef struct {
    kafka_client client;
    const char *name;
    const char *group;  /* the one whose offsets can be asked for, or NULL */
    char identity[400]; /* the cluster's id, the topic's name and the topic's id */
    int32_t partition_count;
    int timeout_ms; /* for each question */
} kafka_topic;

/* Connects, and fails if there is no such topic. The options must outlive it. */
hxs_status kafka_topic_open(kafka_topic **out, const kafka_options *options, hxs_error *err);
void kafka_topic_close(kafka_topic **topic); /* accepts NULL, and suits HXS_AUTO */

/* Updates the partition count. HXS_ERR_STATE if the topic has been deleted and made again. */
hxs_status kafka_topic_refresh(kafka_topic *topic, hxs_error *err);

/* The name of a partition's checkpoint in the store. Safe from any thread. Returns `out`. */
char *kafka_checkpoint_name(char out[HXS_PARTITION_NAME_SIZE], const kafka_topic *topic,
                            int32_t partition);

/* The partition's among those from hxs_store_checkpoints(), or NULL. */
const hxs_checkpoint *kafka_checkpoint_of(const hxs_checkpoint *checkpoints, size_t count,
                                          const kafka_topic *topic, int32_t partition);

/* The calls below give one offset for each partition. Release *out with free(). */

/* The first offset with a timestamp at or after `time_us`, or the end if there is none. */
#define KAFKA_START INT64_MIN
#define KAFKA_END INT64_MAX
hxs_status kafka_offsets_at(int64_t **out, kafka_topic *topic, int64_t time_us, hxs_error *err);

/* Negative where the group has committed nothing. */
hxs_status kafka_group_offsets(int64_t **out, kafka_topic *topic, hxs_error *err);

/* The offsets that the group has yet to commit, from the log's start where it has none. */
hxs_status kafka_group_lags(int64_t **out, kafka_topic *topic, hxs_error *err);

/* Their sum. HXS_ERR_INPUT if the group has never committed to this topic, as after a typo. */
hxs_status kafka_group_total_lag(int64_t *out, kafka_topic *topic, hxs_error *err);

/* HXS_ERR_STATE if the group has a member whose client id does not end in `role`. With
 * NULL, any member is one too many. */
hxs_status kafka_group_check_members(kafka_topic *topic, const char *group, const char *role,
                                     hxs_error *err);

/* Replaces each value by the topic's numeric setting of that name, if the cluster will tell it. */
void kafka_topic_settings(int64_t *values, kafka_topic *topic, const char *const *names,
                          size_t count);

/* How far from the present a record's timestamp may lie, for the topic to take it and keep it for
 * nearly its whole retention. Both are negative if the broker stamps records itself, or will not
 * tell. */
typedef struct {
    int64_t behind_ms, ahead_ms;
} kafka_time_limits;
kafka_time_limits kafka_topic_time_limits(kafka_topic *topic);

#endif
