#include "kafka/writer.h"

#include <inttypes.h>
#include <malloc.h>

#include "console/console.h"
#include "kafka/reader.h"

enum { WAIT_MS = 1, GRACE_US = 5000000 };

struct kafka_writer {
    kafka_client client;
    rd_kafka_topic_t *handle;
    const char *name;
    hxs_partitioner partitioner;
    int64_t failures;
    rd_kafka_resp_err_t first_failure;
    int64_t give_up_us; /* 0 until Ctrl-C */
};

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *record, void *opaque) {
    (void)handle;
    kafka_writer *writer = ((kafka_client *)opaque)->owner;
    if (record->err && writer->failures++ == 0)
        writer->first_failure = record->err;
}

static int32_t choose_partition(const rd_kafka_topic_t *handle, const void *key, size_t size,
                                int32_t partitions, void *opaque, void *record_opaque) {
    (void)handle, (void)record_opaque;
    return hxs_partition_of(((kafka_writer *)opaque)->partitioner, key ? key : "", size,
                            partitions);
}

static void watch_deliveries(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
}

static hxs_status open_topic(kafka_writer *writer, hxs_error *err) {
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(writer->client.handle);
    rd_kafka_topic_conf_set_opaque(conf, writer);
    rd_kafka_topic_conf_set_partitioner_cb(conf, choose_partition);
    if (!(writer->handle = rd_kafka_topic_new(writer->client.handle, writer->name, conf)))
        return HXS_FAIL(err, HXS_ERR_INPUT, "cannot write to %s: %s. Check the -X and -F settings",
                        writer->name, rd_kafka_err2str(rd_kafka_last_error()));
    HXS_TRY(kafka_client_connect(&writer->client, err));
    /* Metadata prompts librdkafka to ask for its producer id, for which it would otherwise wait
     * half a second. */
    const struct rd_kafka_metadata *metadata;
    if (!rd_kafka_metadata(writer->client.handle, false, writer->handle, &metadata, 1000))
        rd_kafka_metadata_destroy(metadata);
    return HXS_OK;
}

hxs_status kafka_writer_open(kafka_writer **out, const kafka_topic *topic,
                             const kafka_options *options, hxs_partitioner partitioner,
                             hxs_error *err) {
    HXS_AUTO(kafka_writer_close) kafka_writer *writer = NULL;
    HXS_TRY(HXS_NEW(writer, 1, err));
    writer->name = topic->name;
    writer->partitioner = partitioner;
    /* A record is five allocations. With a short queue, and with those blocks merged as they are
     * freed, they stay in the cache, which more than doubles the rate. */
    const char *defaults[] = {
        "queue.buffering.max.messages", "10000", "linger.ms", "1",
        /* The topic's own limit decides, which may be higher than a client's. */
        "message.max.bytes", "1000000000", NULL};
#ifdef M_MXFAST
    mallopt(M_MXFAST, 0);
#endif
    const char *fixed[] = {"enable.idempotence", "true", NULL};
    kafka_setup setup = {RD_KAFKA_PRODUCER,           defaults,       fixed, .role = "hexshift",
                         .prepare = watch_deliveries, .owner = writer};
    HXS_TRY(kafka_client_open(&writer->client, options, &setup, err));
    HXS_TRY(open_topic(writer, err));
    *out = writer;
    writer = NULL;
    return HXS_OK;
}

void kafka_writer_close(kafka_writer **closed) {
    kafka_writer *writer = *closed;
    if (!writer)
        return;
    if (writer->handle)
        rd_kafka_topic_destroy(writer->handle);
    kafka_client_close(&writer->client);
    free(writer);
    *closed = NULL;
}

static hxs_status delivery_status(const kafka_writer *writer, hxs_error *err) {
    if (!writer->failures)
        return HXS_OK;
    bool is_too_large = writer->first_failure == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
    return HXS_FAIL(err, HXS_ERR_IO,
                    "at least %" PRId64 " records were not delivered to %s: %s. %s, and run this "
                    "again: their ids keep consumers from counting the rest twice",
                    writer->failures, writer->name, rd_kafka_err2str(writer->first_failure),
                    is_too_large
                        ? "Raise the topic's max.message.bytes or pass -X compression.type=zstd"
                        : "Check the brokers and this user's ACLs");
}

/* After Ctrl-C, a broker that is down is not waited for long. */
static bool keeps_waiting(kafka_writer *writer) {
    if (cli_interrupted() && !writer->failures) {
        if (!writer->give_up_us)
            writer->give_up_us = hxs_steady_clock_us() + GRACE_US;
        if (hxs_steady_clock_us() > writer->give_up_us) {
            writer->failures = rd_kafka_outq_len(writer->client.handle);
            writer->first_failure = RD_KAFKA_RESP_ERR__TIMED_OUT;
        }
    }
    return !writer->failures;
}

hxs_status kafka_writer_check(kafka_writer *writer, hxs_error *err) {
    rd_kafka_poll(writer->client.handle, 0);
    return delivery_status(writer, err);
}

hxs_status kafka_write(kafka_writer *writer, kafka_record record, hxs_error *err) {
    /* librdkafka takes a timestamp of 0 for "now". */
    int64_t time_ms = record.time_us == HXS_NO_TIME ? 0 : record.time_us / 1000;
    rd_kafka_resp_err_t code;
    while ((code = rd_kafka_producev(writer->client.handle, RD_KAFKA_V_RKT(writer->handle),
                                     RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                     RD_KAFKA_V_KEY(record.key.data, record.key.size),
                                     RD_KAFKA_V_VALUE((void *)record.value.data, record.value.size),
                                     RD_KAFKA_V_TIMESTAMP(time_ms),
                                     RD_KAFKA_V_HEADERS(record.headers), RD_KAFKA_V_END)) ==
               RD_KAFKA_RESP_ERR__QUEUE_FULL &&
           keeps_waiting(writer))
        rd_kafka_poll(writer->client.handle, WAIT_MS);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
        return HXS_OK;
    rd_kafka_headers_destroy(record.headers);
    if (writer->failures++ == 0) {
        rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(writer->client.handle, NULL, 0);
        writer->first_failure = fatal ? fatal : code;
    }
    return delivery_status(writer, err);
}

hxs_status kafka_writer_flush(kafka_writer *writer, hxs_error *err) {
    while (rd_kafka_flush(writer->client.handle, WAIT_MS) == RD_KAFKA_RESP_ERR__TIMED_OUT)
        if (!keeps_waiting(writer))
            break;
    return kafka_writer_check(writer, err);
}

kafka_record kafka_record_copy(const rd_kafka_message_t *record) {
    rd_kafka_headers_t *headers;
    bool has_headers = rd_kafka_message_headers(record, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR;
    return (kafka_record){{record->key, record->key_len},
                          {record->payload, record->len},
                          kafka_record_time_us(record),
                          has_headers ? rd_kafka_headers_copy(headers) : rd_kafka_headers_new(2)};
}

void kafka_record_set_header(kafka_record *record, const char *name, hxs_span value) {
    rd_kafka_header_remove(record->headers, name);
    rd_kafka_header_add(record->headers, name, -1, value.data, (ssize_t)value.size);
}
