#include "kafka/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/timestamp.h"
#include "console/console.h"
#include "kafka/pace.h"

#define REFRESH_INTERVAL_US (2 * HXS_US_PER_S)
#define ENDING_INTERVAL_US (HXS_US_PER_S / 4)
enum { WAIT_MS = 50, REFRESH_TIMEOUT_MS = 2000 };

struct kafka_reader {
    kafka_client client;
    kafka_topic *topic;
    kafka_reading reading;
    pace pace;
    kafka_partition *partitions;
    size_t capacity;
    int32_t count;
    int64_t refresh_due_us, heard_us, stall_limit_us;
    bool is_out_of_touch;
    _Atomic int64_t span, passed;

    /* Alone. */
    rd_kafka_topic_t *handle;
    rd_kafka_queue_t *queue;

    /* In a group. */
    rd_kafka_topic_partition_list_t *change; /* a rebalance that has yet to be followed */
    bool change_assigns, has_joined, others_ended, closing;
};

void kafka_batch_clear(kafka_batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        rd_kafka_message_destroy(batch->records[i]);
    batch->count = 0;
}

/* ---- Where reading starts and ends ---- */

/* Takes in new partitions, and where each log now ends. */
static hxs_status measure(kafka_reader *reader, hxs_error *err) {
    HXS_AUTO_FREE int64_t *highs = NULL;
    int64_t now_us = hxs_wall_clock_us();
    HXS_TRY(kafka_offsets_at(&highs, reader->topic, KAFKA_END, err));
    int32_t count = reader->topic->partition_count;
    HXS_TRY(HXS_GROW(reader->partitions, reader->capacity, count, err));
    for (bool is_first = reader->count == 0; reader->count < count; reader->count++)
        reader->partitions[reader->count] = (kafka_partition){
            .end = !reader->reading.until_end ? KAFKA_END
                   : is_first                 ? highs[reader->count]
                                              : 0,
            .starting = !reader->reading.group,
        };
    for (int32_t i = 0; i < count; i++) {
        reader->partitions[i].high = highs[i];
        reader->partitions[i].high_time_us = now_us;
    }
    return HXS_OK;
}

static hxs_status check_start(kafka_reader *reader, int32_t number, hxs_error *err) {
    kafka_partition *partition = &reader->partitions[number];
    if (partition->next > partition->high)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "partition %d of %s was read to offset %" PRId64 " but now ends at %" PRId64
                        ": the cluster lost records, and new ones would pass for repeats. Send "
                        "the stream to a new topic, and consume that",
                        number, reader->topic->name, partition->next, partition->high);
    if (partition->next >= partition->low)
        return HXS_OK;
    hxs_error gap;
    hxs_error_set(&gap, HXS_ERR_STATE,
                  "offsets %" PRId64 " to %" PRId64
                  " of %s partition %d were deleted before they were read",
                  partition->next, partition->low - 1, reader->topic->name, number);
    if (!reader->reading.accept_gap)
        return HXS_FAIL(err, HXS_ERR_STATE, "%s. Pass --accept-gap to go on without them",
                        gap.message);
    cli_warning("%s", gap.message);
    partition->next = partition->low;
    return HXS_OK;
}

/* Decides `next` for the partitions that are starting. */
static hxs_status find_starts(kafka_reader *reader, hxs_error *err) {
    const kafka_reading *reading = &reader->reading;
    HXS_AUTO_FREE int64_t *lows = NULL;
    HXS_AUTO_FREE int64_t *committed = NULL;
    HXS_AUTO_FREE int64_t *since = NULL;
    HXS_TRY(kafka_offsets_at(&lows, reader->topic, KAFKA_START, err));
    if (reading->group)
        HXS_TRY(kafka_group_offsets(&committed, reader->topic, err));
    if (reading->since_us != HXS_NO_TIME)
        HXS_TRY(kafka_offsets_at(&since, reader->topic, reading->since_us, err));
    for (int32_t i = 0; i < reader->count; i++) {
        kafka_partition *partition = &reader->partitions[i];
        if (!partition->starting)
            continue;
        partition->low = lows[i];
        partition->committed = committed ? committed[i] : -1;
        partition->since = since ? since[i] : -1;
        partition->next = partition->committed >= 0 ? committed[i] : since ? since[i] : lows[i];
    }
    if (reading->place)
        HXS_TRY(reading->place(reader->partitions, reader->count, reading->context, err));
    /* Another reader may have passed the ends that were measured before. */
    HXS_TRY(measure(reader, err));
    for (int32_t i = 0; i < reader->count; i++)
        if (reader->partitions[i].starting)
            HXS_TRY(check_start(reader, i, err));
    return HXS_OK;
}

static void begin(kafka_reader *reader, kafka_partition *partition) {
    partition->starting = false;
    partition->assigned = true;
    partition->ended = partition->next >= partition->end;
    if (!partition->ended && partition->end != KAFKA_END)
        reader->span += partition->end - partition->next;
}

static hxs_status start_alone(kafka_reader *reader, hxs_error *err) {
    if (!reader->partitions[reader->count - 1].starting)
        return HXS_OK;
    HXS_TRY(find_starts(reader, err));
    for (int32_t i = 0; i < reader->count; i++) {
        kafka_partition *partition = &reader->partitions[i];
        if (!partition->starting)
            continue;
        begin(reader, partition);
        if (!partition->ended &&
            rd_kafka_consume_start_queue(reader->handle, i, partition->next, reader->queue) != 0)
            return HXS_FAIL(err, HXS_ERR_IO, "cannot read partition %d of %s: %s", i,
                            reader->topic->name, rd_kafka_err2str(rd_kafka_last_error()));
    }
    return HXS_OK;
}

/* ---- Rebalances ---- */

static hxs_status change_assignment(rd_kafka_t *handle, bool assigns,
                                    const rd_kafka_topic_partition_list_t *list, hxs_error *err) {
    rd_kafka_resp_err_t code;
    if (strcmp(rd_kafka_rebalance_protocol(handle), "COOPERATIVE") == 0) {
        rd_kafka_error_t *error = assigns ? rd_kafka_incremental_assign(handle, list)
                                          : rd_kafka_incremental_unassign(handle, list);
        code = rd_kafka_error_code(error);
        rd_kafka_error_destroy(error);
    } else {
        code = rd_kafka_assign(handle, assigns ? list : NULL);
    }
    return code ? HXS_FAIL(err, HXS_ERR_IO,
                           "cannot follow the group's rebalance: %s. Run this again",
                           rd_kafka_err2str(code))
                : HXS_OK;
}

/* Only notes the change: the records that this very poll gathered must be handed over first. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                         rd_kafka_topic_partition_list_t *list, void *opaque) {
    kafka_reader *reader = ((kafka_client *)opaque)->owner;
    reader->change_assigns = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    if (reader->closing) {
        change_assignment(handle, reader->change_assigns, list, NULL);
        return;
    }
    reader->change = rd_kafka_topic_partition_list_copy(list);
    rd_kafka_yield(handle);
}

static hxs_status take_partitions(kafka_reader *reader, hxs_error *err) {
    rd_kafka_topic_partition_list_t *list = reader->change;
    HXS_TRY(kafka_topic_refresh(reader->topic, err));
    HXS_TRY(measure(reader, err));
    for (int i = 0; i < list->cnt; i++) {
        if (list->elems[i].partition >= reader->count)
            return HXS_FAIL(err, HXS_ERR_UNAVAILABLE, "a new partition is not ready yet");
        reader->partitions[list->elems[i].partition].starting = true;
    }
    HXS_TRY(find_starts(reader, err));
    for (int i = 0; i < list->cnt; i++) {
        kafka_partition *partition = &reader->partitions[list->elems[i].partition];
        begin(reader, partition);
        list->elems[i].offset = partition->next;
    }
    reader->has_joined = true;
    return HXS_OK;
}

static hxs_status follow_change(kafka_reader *reader, hxs_error *err) {
    HXS_TRY(reader->reading.settle(reader->reading.context, err));
    if (reader->change_assigns)
        HXS_TRY(take_partitions(reader, err));
    else
        for (int i = 0; i < reader->change->cnt; i++)
            reader->partitions[reader->change->elems[i].partition].assigned = false;
    reader->others_ended = false;
    HXS_AUTO(kafka_list_free) rd_kafka_topic_partition_list_t *list = reader->change;
    reader->change = NULL;
    return change_assignment(reader->client.handle, reader->change_assigns, list, err);
}

static hxs_status check_others(kafka_reader *reader, hxs_error *err) {
    HXS_AUTO_FREE int64_t *committed = NULL;
    HXS_TRY(kafka_group_offsets(&committed, reader->topic, err));
    reader->others_ended = true;
    for (int32_t i = 0; i < reader->count; i++)
        if (!reader->partitions[i].assigned && HXS_MAX(committed[i], 0) < reader->partitions[i].end)
            reader->others_ended = false;
    return HXS_OK;
}

bool kafka_reader_ended(const kafka_reader *reader) {
    for (int32_t i = 0; i < reader->count; i++) {
        const kafka_partition *partition = &reader->partitions[i];
        if (partition->assigned ? !partition->ended : !reader->others_ended)
            return false;
    }
    return true;
}

/* ---- Reading ---- */

static hxs_status keep_up(kafka_reader *reader, hxs_error *err) {
    if (reader->change)
        HXS_TRY(follow_change(reader, err));
    if (hxs_steady_clock_us() < reader->refresh_due_us)
        return HXS_OK;
    bool awaits_others = reader->has_joined && reader->partitions[0].end != KAFKA_END;
    hxs_status status = kafka_topic_refresh(reader->topic, err);
    reader->refresh_due_us =
        hxs_steady_clock_us() + (awaits_others ? ENDING_INTERVAL_US : REFRESH_INTERVAL_US);
    reader->is_out_of_touch = status != HXS_OK;
    HXS_TRY(status);
    HXS_TRY(measure(reader, err));
    if (awaits_others)
        return check_others(reader, err);
    return reader->reading.group ? HXS_OK : start_alone(reader, err);
}

static size_t fetch(rd_kafka_message_t **records, size_t most, kafka_reader *reader) {
    size_t count = 0;
    if (reader->reading.group) {
        while (
            count < most && !reader->change &&
            (records[count] = rd_kafka_consumer_poll(reader->client.handle, count ? 0 : WAIT_MS)))
            count++;
        return count;
    }
    rd_kafka_poll(reader->client.handle, 0);
    if (rd_kafka_consume_batch_queue(reader->queue, WAIT_MS, records, 1) != 1)
        return 0;
    ssize_t more = rd_kafka_consume_batch_queue(reader->queue, 0, records + 1, most - 1);
    return 1 + (size_t)HXS_MAX(more, 0);
}

static void advance(kafka_reader *reader, int32_t number, int64_t next, bool is_log_end) {
    kafka_partition *partition = &reader->partitions[number];
    partition->next = HXS_MAX(partition->next, HXS_MIN(next, partition->end));
    /* An open transaction keeps the readable end short of the log's own. */
    if (next < partition->end && !(is_log_end && partition->end != KAFKA_END))
        return;
    partition->ended = true;
    if (!reader->reading.group)
        rd_kafka_consume_stop(reader->handle, number);
}

static hxs_status note_failure(kafka_reader *reader, const rd_kafka_message_t *message,
                               hxs_error *err) {
    hxs_status status = kafka_status_of(message->err);
    char text[512];
    if (!rd_kafka_fatal_error(reader->client.handle, text, sizeof text))
        snprintf(text, sizeof text, "%s", rd_kafka_message_errstr(message));
    if (status == HXS_ERR_UNAVAILABLE) {
        kafka_client_warn(&reader->client, text);
        return HXS_OK;
    }
    return HXS_FAIL(err, status, "cannot read %s: %s. %s", reader->topic->name, text,
                    message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET
                        ? "Records were deleted before they were read; run this again to see which"
                        : "Check -G, the -X settings and this user's ACLs");
}

/* Keeps the records that are wanted, and acts on the rest of what was fetched. */
static hxs_status sift(kafka_batch *batch, size_t fetched, kafka_reader *reader, hxs_error *err) {
    hxs_status status = HXS_OK;
    int64_t passed = 0;
    for (size_t i = 0; i < fetched; i++) {
        rd_kafka_message_t *message = batch->records[i];
        bool is_log_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF, wanted = false;
        if (status == HXS_OK && message->err && !is_log_end) {
            status = note_failure(reader, message, err);
        } else if (status == HXS_OK) {
            kafka_partition *partition = &reader->partitions[message->partition];
            int64_t before = partition->next;
            if (partition->assigned && !partition->ended) {
                wanted =
                    !is_log_end && message->offset >= before && message->offset < partition->end;
                advance(reader, message->partition, message->offset + !is_log_end, is_log_end);
            }
            passed += partition->next - before;
        }
        if (wanted)
            batch->records[batch->count++] = message;
        else
            rd_kafka_message_destroy(message);
    }
    reader->passed += passed;
    return status;
}

hxs_status kafka_read(kafka_batch *batch, kafka_reader *reader, hxs_error *err) {
    kafka_batch_clear(batch);
    hxs_error trouble;
    hxs_status status = keep_up(reader, &trouble);
    if (status == HXS_ERR_UNAVAILABLE)
        kafka_client_warn(&reader->client, trouble.message);
    else if (status != HXS_OK)
        return HXS_FAIL(err, status, "%s", trouble.message);
    if (reader->change)
        hxs_sleep_us(ENDING_INTERVAL_US);
    size_t most = kafka_reader_ended(reader) ? 0 : pace_allows(&reader->pace, KAFKA_BATCH_SIZE);
    size_t fetched = most ? fetch(batch->records, most, reader) : 0;
    HXS_TRY(sift(batch, fetched, reader, err));
    pace_spend(&reader->pace, batch->count);
    if (fetched || !most)
        reader->heard_us = hxs_steady_clock_us();
    if (reader->span && !reader->reading.group &&
        hxs_steady_clock_us() - reader->heard_us > reader->stall_limit_us)
        return HXS_FAIL(err, HXS_ERR_IO,
                        "%s has sent nothing for %s, so it was not read to its end. Check the "
                        "brokers, and run this again",
                        reader->topic->name, HXS_DURATION(reader->stall_limit_us));
    return HXS_OK;
}

/* ---- Opening and closing ---- */

static void watch_rebalances(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
}

static hxs_status open_client(kafka_reader *reader, const kafka_options *options, hxs_error *err) {
    const kafka_reading *reading = &reader->reading;
    /* clang-format off */
    const char *defaults[] = {
        "fetch.wait.max.ms", "100",
        "fetch.queue.backoff.ms", "2",
        "auto.commit.interval.ms", "250",
        "queued.min.messages", options->max_rate > 0 ? "1000" : "100000",
        NULL};
    const char *fixed[] = {
        "enable.auto.offset.store", "false",
        "enable.auto.commit", reading->group ? "true" : "false",
        "auto.offset.reset", reading->accept_gap ? "earliest" : "error",
        "enable.partition.eof", "true",
        NULL};
    /* clang-format on */
    kafka_setup setup = {RD_KAFKA_CONSUMER,
                         defaults,
                         fixed,
                         reading->group,
                         reading->group ? reading->role : "hexshift",
                         reading->group ? watch_rebalances : NULL,
                         reader};
    HXS_TRY(kafka_client_open(&reader->client, options, &setup, err));
    reader->client.connected = true;
    reader->stall_limit_us = 2 * kafka_client_timeout_us(&reader->client);
    return HXS_OK;
}

static hxs_status join(kafka_reader *reader, hxs_error *err) {
    rd_kafka_poll_set_consumer(reader->client.handle);
    HXS_AUTO(kafka_list_free)
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, reader->topic->name, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(reader->client.handle, topics);
    return code ? HXS_FAIL(err, HXS_ERR_INPUT, "cannot join group %s: %s. Check -G",
                           reader->reading.group, rd_kafka_err2str(code))
                : HXS_OK;
}

hxs_status kafka_reader_open(kafka_reader **out, kafka_topic *topic, const kafka_options *options,
                             const kafka_reading *reading, hxs_error *err) {
    if (reading->group)
        HXS_TRY(kafka_group_check_members(topic, reading->group, reading->role, err));
    HXS_AUTO(kafka_reader_close) kafka_reader *reader = NULL;
    HXS_TRY(HXS_NEW(reader, 1, err));
    *reader = (kafka_reader){.topic = topic, .reading = *reading, .pace = {options->max_rate}};
    HXS_TRY(open_client(reader, options, err));
    HXS_TRY(measure(reader, err));
    if (reading->until_us != HXS_NO_TIME) {
        HXS_AUTO_FREE int64_t *ends = NULL;
        HXS_TRY(kafka_offsets_at(&ends, topic, reading->until_us, err));
        for (int32_t i = 0; i < reader->count; i++)
            reader->partitions[i].end = ends[i];
        reader->reading.until_end = true;
    }
    if (reading->group) {
        HXS_TRY(join(reader, err));
    } else {
        reader->handle = rd_kafka_topic_new(reader->client.handle, topic->name, NULL);
        reader->queue = rd_kafka_queue_new(reader->client.handle);
        HXS_TRY(reader->handle ? start_alone(reader, err) : HXS_FAIL_MEMORY(err));
    }
    /* From here on, a question that goes unanswered is asked again, and must not hold up reading.
     */
    topic->timeout_ms = REFRESH_TIMEOUT_MS;
    reader->heard_us = hxs_steady_clock_us();
    reader->refresh_due_us = reader->heard_us + (reading->group ? 0 : REFRESH_INTERVAL_US);
    *out = reader;
    reader = NULL;
    return HXS_OK;
}

/* A broker that is down cannot hear the goodbye, and is not waited for long. */
static void leave(kafka_reader *reader) {
    rd_kafka_t *handle = reader->client.handle;
    reader->closing = true;
    if (reader->change)
        change_assignment(handle, reader->change_assigns, reader->change, NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(handle);
    rd_kafka_error_t *error = rd_kafka_consumer_close_queue(handle, queue);
    int64_t deadline_us = hxs_steady_clock_us() + 5 * HXS_US_PER_S;
    while (!error && !rd_kafka_consumer_closed(handle) && hxs_steady_clock_us() < deadline_us) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(handle, 5);
        if (message)
            rd_kafka_message_destroy(message);
    }
    rd_kafka_error_destroy(error);
    rd_kafka_queue_destroy(queue);
}

void kafka_reader_close(kafka_reader **closed) {
    kafka_reader *reader = *closed;
    if (!reader)
        return;
    if (reader->reading.group && reader->client.handle)
        leave(reader);
    for (int32_t i = 0; reader->handle && i < reader->count; i++)
        if (reader->partitions[i].assigned && !reader->partitions[i].ended)
            rd_kafka_consume_stop(reader->handle, i);
    if (reader->queue)
        rd_kafka_queue_destroy(reader->queue);
    if (reader->handle)
        rd_kafka_topic_destroy(reader->handle);
    reader->topic->timeout_ms = KAFKA_TIMEOUT_MS;
    kafka_list_free(&reader->change);
    kafka_client_close(&reader->client);
    free(reader->partitions);
    free(reader);
    *closed = NULL;
}

const kafka_partition *kafka_reader_partitions(int32_t *count, const kafka_reader *reader) {
    *count = reader->count;
    return reader->partitions;
}

bool kafka_reader_is_in_touch(const kafka_reader *reader) {
    return !reader->is_out_of_touch;
}

int64_t kafka_reader_span(const kafka_reader *reader) {
    return reader->span;
}

double kafka_reader_progress(const kafka_reader *reader) {
    return reader->span ? (double)reader->passed / (double)reader->span : -1;
}

void kafka_reader_mark_done(kafka_reader *reader, int32_t partition, int64_t next) {
    if (!reader->reading.group)
        return;
    HXS_AUTO(kafka_list_free)
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, reader->topic->name, partition)->offset = next;
    /* It fails only for a partition that has gone to another member, who commits it instead. */
    rd_kafka_offsets_store(reader->client.handle, list);
}

int64_t kafka_record_time_us(const rd_kafka_message_t *record) {
    int64_t time_ms = rd_kafka_message_timestamp(record, NULL);
    return time_ms >= 0 && time_ms < INT64_MAX / 1000 ? time_ms * 1000 : HXS_NO_TIME;
}

hxs_span kafka_record_header(const rd_kafka_message_t *record, const char *name) {
    rd_kafka_headers_t *headers;
    const void *value;
    size_t size;
    if (rd_kafka_message_headers(record, &headers) ||
        rd_kafka_header_get_last(headers, name, &value, &size) || !value)
        return (hxs_span){"", 0};
    return (hxs_span){value, size};
}
