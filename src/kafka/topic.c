#include "kafka/topic.h"

#include <stdio.h>

#include "console/console.h"

/* One call to librdkafka's admin interface, from its options to its answer. */
typedef struct {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *answer;
} request;

static request request_new(kafka_topic *topic, rd_kafka_admin_op_t kind) {
    rd_kafka_t *handle = topic->client.handle;
    rd_kafka_poll(handle, 0);
    request made = {rd_kafka_AdminOptions_new(handle, kind), rd_kafka_queue_new(handle)};
    rd_kafka_AdminOptions_set_request_timeout(made.options, topic->timeout_ms, NULL, 0);
    return made;
}

static void request_free(request *call) {
    rd_kafka_event_destroy(call->answer);
    rd_kafka_queue_destroy(call->queue);
    rd_kafka_AdminOptions_destroy(call->options);
}

static hxs_status checked(rd_kafka_resp_err_t code, const char *what, const char *name,
                          hxs_error *err) {
    hxs_status status = kafka_status_of(code);
    if (status == HXS_OK)
        return HXS_OK;
    return HXS_FAIL(err, status, "cannot read %s %s: %s. Check the brokers and this user's ACLs",
                    what, name, rd_kafka_err2str(code));
}

static hxs_status request_wait(request *call, const char *what, const char *name, hxs_error *err) {
    while (!call->answer)
        call->answer = rd_kafka_queue_poll(call->queue, -1);
    return checked(rd_kafka_event_error(call->answer), what, name, err);
}

/* A leader or a coordinator that has just started refuses questions for a moment. A reader that
 * has shortened the timeout asks again by itself. */
static bool asks_again(hxs_status status, int64_t begun_us, const kafka_topic *topic) {
    enum { PAUSE_US = 100000 };
    if (status != HXS_ERR_UNAVAILABLE || topic->timeout_ms < KAFKA_TIMEOUT_MS ||
        cli_interrupted() || hxs_steady_clock_us() - begun_us > KAFKA_TIMEOUT_MS * INT64_C(1000))
        return false;
    hxs_sleep_us(PAUSE_US);
    return true;
}

#define RETURN_PATIENTLY(question, topic)                                                          \
    for (int64_t begun_us = hxs_steady_clock_us();;) {                                             \
        hxs_status answer = (question);                                                            \
        if (!asks_again(answer, begun_us, (topic)))                                                \
            return answer;                                                                         \
    }

static hxs_status take_description(kafka_topic *topic, const rd_kafka_TopicDescription_t *found,
                                   hxs_error *err) {
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(found));
    bool is_unknown = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                      code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    if (is_unknown && !*topic->identity)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the cluster has no topic %s. Check the name, or create it", topic->name);
    HXS_TRY(checked(code, "the topic", topic->name, err));
    char *cluster_id = rd_kafka_clusterid(topic->client.handle, topic->timeout_ms);
    if (!cluster_id)
        return checked(RD_KAFKA_RESP_ERR__TIMED_OUT, "the cluster id for", topic->name, err);
    char identity[sizeof topic->identity];
    snprintf(identity, sizeof identity, "kafka:%s:%s:%s", cluster_id, topic->name,
             rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(found)));
    rd_kafka_mem_free(topic->client.handle, cluster_id);
    if (!*topic->identity)
        memcpy(topic->identity, identity, sizeof identity);
    else if (strcmp(identity, topic->identity) != 0)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "topic %s was deleted and made again. Run this again to read the new one",
                        topic->name);
    size_t count;
    rd_kafka_TopicDescription_partitions(found, &count);
    topic->partition_count = HXS_MAX(topic->partition_count, (int32_t)count);
    return HXS_OK;
}

hxs_status kafka_topic_refresh(kafka_topic *topic, hxs_error *err) {
    HXS_AUTO(request_free) request call = request_new(topic, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
    rd_kafka_TopicCollection_t *names = rd_kafka_TopicCollection_of_topic_names(&topic->name, 1);
    rd_kafka_DescribeTopics(topic->client.handle, names, call.options, call.queue);
    rd_kafka_TopicCollection_destroy(names);
    HXS_TRY(request_wait(&call, "the topic", topic->name, err));
    size_t count;
    const rd_kafka_TopicDescription_t **found = rd_kafka_DescribeTopics_result_topics(
        rd_kafka_event_DescribeTopics_result(call.answer), &count);
    return take_description(topic, found[0], err);
}

hxs_status kafka_topic_open(kafka_topic **out, const kafka_options *options, hxs_error *err) {
    if (!options->topic || !*options->topic)
        return HXS_FAIL(err, HXS_ERR_INPUT, "name the topic with -t TOPIC");
    if (options->group && !*options->group)
        return HXS_FAIL(err, HXS_ERR_INPUT, "name a group after -G, or leave -G out");
    HXS_AUTO(kafka_topic_close) kafka_topic *topic = NULL;
    HXS_TRY(HXS_NEW(topic, 1, err));
    topic->name = options->topic;
    topic->group = options->group;
    topic->timeout_ms = KAFKA_TIMEOUT_MS;
    /* The end of a partition includes the records of transactions that are still open. The
     * group is only asked about: a client joins none until it subscribes. */
    kafka_setup setup = {RD_KAFKA_CONSUMER, .role = "hexshift",
                         .fixed = (const char *[]){"isolation.level", "read_uncommitted",
                                                   options->group ? "group.id" : NULL,
                                                   options->group, NULL}};
    HXS_TRY(kafka_client_open(&topic->client, options, &setup, err));
    HXS_TRY(kafka_client_connect(&topic->client, err));
    HXS_TRY(kafka_topic_refresh(topic, err));
    *out = topic;
    topic = NULL;
    return HXS_OK;
}

void kafka_topic_close(kafka_topic **topic) {
    if (*topic)
        kafka_client_close(&(*topic)->client);
    free(*topic);
    *topic = NULL;
}

char *kafka_checkpoint_name(char out[HXS_PARTITION_NAME_SIZE], const kafka_topic *topic,
                            int32_t partition) {
    snprintf(out, HXS_PARTITION_NAME_SIZE, "%s:%d", topic->identity, partition);
    return out;
}

const hxs_checkpoint *kafka_checkpoint_of(const hxs_checkpoint *checkpoints, size_t count,
                                          const kafka_topic *topic, int32_t partition) {
    char name[HXS_PARTITION_NAME_SIZE];
    kafka_checkpoint_name(name, topic, partition);
    for (size_t i = 0; i < count; i++)
        if (strcmp(checkpoints[i].name, name) == 0)
            return &checkpoints[i];
    return NULL;
}

static rd_kafka_topic_partition_list_t *every_partition(const kafka_topic *topic, int64_t offset) {
    rd_kafka_topic_partition_list_t *list =
        rd_kafka_topic_partition_list_new(topic->partition_count);
    for (int32_t partition = 0; partition < topic->partition_count; partition++)
        rd_kafka_topic_partition_list_add(list, topic->name, partition)->offset = offset;
    return list;
}

static hxs_status take_offsets(int64_t **out, const kafka_topic *topic,
                               const rd_kafka_topic_partition_list_t *list, hxs_error *err) {
    for (int i = 0; i < list->cnt; i++)
        HXS_TRY(checked(list->elems[i].err, "the offsets of", topic->name, err));
    HXS_TRY(HXS_NEW(*out, topic->partition_count, err));
    for (int i = 0; i < list->cnt; i++)
        if (list->elems[i].partition < topic->partition_count)
            (*out)[list->elems[i].partition] = list->elems[i].offset;
    return HXS_OK;
}

static hxs_status ask_offsets(int64_t **out, kafka_topic *topic, int64_t query, hxs_error *err) {
    HXS_AUTO(kafka_list_free) rd_kafka_topic_partition_list_t *list = every_partition(topic, query);
    rd_kafka_poll(topic->client.handle, 0);
    HXS_TRY(checked(rd_kafka_offsets_for_times(topic->client.handle, list, topic->timeout_ms),
                    "the offsets of", topic->name, err));
    /* A partition that no leader answered for keeps the query, which must not pass for an offset.
     */
    for (int i = 0; i < list->cnt; i++)
        if (list->elems[i].offset == query && query < 0 && !list->elems[i].err)
            list->elems[i].err = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    return take_offsets(out, topic, list, err);
}

static hxs_status list_offsets(int64_t **out, kafka_topic *topic, int64_t query, hxs_error *err) {
    RETURN_PATIENTLY(ask_offsets(out, topic, query, err), topic);
}

hxs_status kafka_offsets_at(int64_t **out, kafka_topic *topic, int64_t time_us, hxs_error *err) {
    if (time_us <= 0)
        return list_offsets(out, topic, RD_KAFKA_OFFSET_BEGINNING, err);
    /* The end comes first, so that a record that arrives between the two answers is after it. */
    HXS_TRY(list_offsets(out, topic, RD_KAFKA_OFFSET_END, err));
    if (time_us == KAFKA_END)
        return HXS_OK;
    HXS_AUTO_FREE int64_t *found = NULL;
    HXS_TRY(list_offsets(&found, topic, time_us / 1000, err));
    for (int32_t partition = 0; partition < topic->partition_count; partition++)
        if (found[partition] >= 0)
            (*out)[partition] = HXS_MIN(found[partition], (*out)[partition]);
    return HXS_OK;
}

/* The admin call for this crashes librdkafka 2.14 when the group's coordinator has moved. */
static hxs_status ask_group_offsets(int64_t **out, kafka_topic *topic, hxs_error *err) {
    rd_kafka_t *handle = topic->client.handle;
    HXS_AUTO(kafka_list_free) rd_kafka_topic_partition_list_t *list = every_partition(topic, -1);
    rd_kafka_poll(handle, 0);
    rd_kafka_resp_err_t code = rd_kafka_committed(handle, list, topic->timeout_ms);
    /* A refusal to name the coordinator comes as a message, while the call times out. */
    for (rd_kafka_message_t *message; code && (message = rd_kafka_consumer_poll(handle, 0));) {
        code = message->err;
        rd_kafka_message_destroy(message);
    }
    HXS_TRY(checked(code, "the offsets of group", topic->group, err));
    return take_offsets(out, topic, list, err);
}

hxs_status kafka_group_offsets(int64_t **out, kafka_topic *topic, hxs_error *err) {
    RETURN_PATIENTLY(ask_group_offsets(out, topic, err), topic);
}

static hxs_status find_lags(int64_t **out, bool *has_committed, kafka_topic *topic,
                            hxs_error *err) {
    HXS_AUTO_FREE int64_t *committed = NULL;
    HXS_AUTO_FREE int64_t *starts = NULL;
    HXS_TRY(kafka_group_offsets(&committed, topic, err));
    HXS_TRY(kafka_offsets_at(&starts, topic, KAFKA_START, err));
    HXS_TRY(kafka_offsets_at(out, topic, KAFKA_END, err));
    *has_committed = false;
    for (int32_t i = 0; i < topic->partition_count; i++) {
        *has_committed = *has_committed || committed[i] >= 0;
        (*out)[i] = HXS_MAX((*out)[i] - HXS_MAX(committed[i], starts[i]), 0);
    }
    return HXS_OK;
}

hxs_status kafka_group_lags(int64_t **out, kafka_topic *topic, hxs_error *err) {
    bool has_committed;
    return find_lags(out, &has_committed, topic, err);
}

hxs_status kafka_group_total_lag(int64_t *out, kafka_topic *topic, hxs_error *err) {
    HXS_AUTO_FREE int64_t *lags = NULL;
    bool has_committed;
    HXS_TRY(kafka_topic_refresh(topic, err));
    HXS_TRY(find_lags(&lags, &has_committed, topic, err));
    if (!has_committed)
        return HXS_FAIL(
            err, HXS_ERR_INPUT,
            "group %s has no offsets on topic %s. Check -G, or start its consumers first",
            topic->group, topic->name);
    *out = 0;
    for (int32_t i = 0; i < topic->partition_count; i++)
        *out += lags[i];
    return HXS_OK;
}

static hxs_status ask_members(kafka_topic *topic, const char *group, const char *role,
                              hxs_error *err) {
    HXS_AUTO(request_free)
    request call = request_new(topic, RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS);
    rd_kafka_DescribeConsumerGroups(topic->client.handle, &group, 1, call.options, call.queue);
    HXS_TRY(request_wait(&call, "group", group, err));
    size_t count;
    const rd_kafka_ConsumerGroupDescription_t *found =
        rd_kafka_DescribeConsumerGroups_result_groups(
            rd_kafka_event_DescribeConsumerGroups_result(call.answer), &count)[0];
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(found));
    if (code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND)
        return HXS_OK;
    HXS_TRY(checked(code, "group", group, err));
    for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(found); i++) {
        const rd_kafka_MemberDescription_t *member =
            rd_kafka_ConsumerGroupDescription_member(found, i);
        const char *id = rd_kafka_MemberDescription_client_id(member);
        if (!role)
            return HXS_FAIL(err, HXS_ERR_STATE, "group %s is still running (client %s on %s)",
                            group, id, rd_kafka_MemberDescription_host(member));
        if (strlen(id) < strlen(role) || strcmp(id + strlen(id) - strlen(role), role) != 0)
            return HXS_FAIL(err, HXS_ERR_STATE,
                            "group %s has a foreign member (client %s on %s), and each would miss "
                            "the partitions given to the other. Use a new group with -G",
                            group, id, rd_kafka_MemberDescription_host(member));
    }
    return HXS_OK;
}

hxs_status kafka_group_check_members(kafka_topic *topic, const char *group, const char *role,
                                     hxs_error *err) {
    RETURN_PATIENTLY(ask_members(topic, group, role, err), topic);
}

/* The setting's value, or `otherwise` if the broker is too old to have it or will not tell. */
static const char *setting_of(const rd_kafka_ConfigResource_t *resource, const char *name,
                              const char *otherwise) {
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries =
        resource ? rd_kafka_ConfigResource_configs(resource, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), name) == 0 &&
            rd_kafka_ConfigEntry_value(entries[i]))
            return rd_kafka_ConfigEntry_value(entries[i]);
    return otherwise;
}

/* NULL on failure. It lasts as long as the call. */
static const rd_kafka_ConfigResource_t *ask_settings(request *call, kafka_topic *topic) {
    rd_kafka_ConfigResource_t *asked =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic->name);
    rd_kafka_DescribeConfigs(topic->client.handle, &asked, 1, call->options, call->queue);
    rd_kafka_ConfigResource_destroy(asked);
    if (request_wait(call, "the settings of", topic->name, NULL) != HXS_OK)
        return NULL;
    return rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(call->answer), &(size_t){0})[0];
}

void kafka_topic_settings(int64_t *values, kafka_topic *topic, const char *const *names,
                          size_t count) {
    HXS_AUTO(request_free) request call = request_new(topic, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    const rd_kafka_ConfigResource_t *found = ask_settings(&call, topic);
    for (size_t i = 0; i < count; i++) {
        const char *text = setting_of(found, names[i], NULL);
        values[i] = text ? strtoll(text, NULL, 10) : values[i];
    }
}

kafka_time_limits kafka_topic_time_limits(kafka_topic *topic) {
    HXS_AUTO(request_free) request call = request_new(topic, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    const rd_kafka_ConfigResource_t *found = ask_settings(&call, topic);
    if (strcmp(setting_of(found, "message.timestamp.type", ""), "CreateTime") != 0)
        return (kafka_time_limits){-1, -1};
    const char *either_ms = setting_of(found, "message.timestamp.difference.max.ms", "0");
    int64_t retention_ms = strtoll(setting_of(found, "retention.ms", "0"), NULL, 10);
    int64_t behind_ms =
        strtoll(setting_of(found, "message.timestamp.before.max.ms", either_ms), NULL, 10);
    int64_t ahead_ms =
        strtoll(setting_of(found, "message.timestamp.after.max.ms", either_ms), NULL, 10);
    /* The halves leave room for the broker's clock and for time in the queue. */
    return (kafka_time_limits){
        HXS_MIN(retention_ms < 0 ? INT64_MAX : retention_ms / 10, behind_ms / 2), ahead_ms / 2};
}
