/* What librdkafka does with no work of ours: the ceilings for `profile` and `produce`.
 *
 *   read BROKERS TOPIC PARTITIONS   counts the records to the end
 *   write BROKERS TOPIC FILE        sends each line, "KEY<tab>ID<tab>PAYLOAD", with our headers
 *
 * The settings are those that hexshift uses, since librdkafka's own are slower. */
#include <librdkafka/rdkafka.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 2048 };

static long failures;

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *record, void *opaque) {
    (void)client, (void)opaque;
    failures += record->err != 0;
}

static rd_kafka_t *client_new(rd_kafka_type_t type, const char *brokers, const char *const *pairs) {
    char reason[256];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", brokers, NULL, 0);
    for (; *pairs; pairs += 2)
        rd_kafka_conf_set(conf, pairs[0], pairs[1], NULL, 0);
    if (type == RD_KAFKA_PRODUCER)
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    rd_kafka_t *client = rd_kafka_new(type, conf, reason, sizeof reason);
    if (!client) {
        fprintf(stderr, "%s\n", reason);
        exit(1);
    }
    return client;
}

static long read_all(const char *brokers, const char *name, int partitions) {
    const char *settings[] = {"enable.partition.eof",
                              "true",
                              "fetch.wait.max.ms",
                              "100",
                              "fetch.queue.backoff.ms",
                              "2",
                              NULL};
    rd_kafka_t *client = client_new(RD_KAFKA_CONSUMER, brokers, settings);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    for (int i = 0; i < partitions; i++)
        rd_kafka_consume_start_queue(topic, i, 0, queue);
    long count = 0;
    while (partitions > 0) {
        rd_kafka_message_t *records[BATCH];
        ssize_t fetched = rd_kafka_consume_batch_queue(queue, 1, records, BATCH);
        for (ssize_t i = 0; i < fetched; i++) {
            count += records[i]->err == 0;
            partitions -= records[i]->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
            rd_kafka_message_destroy(records[i]);
        }
    }
    return count;
}

static long write_all(const char *brokers, const char *name, const char *path) {
    const char *settings[] = {"enable.idempotence",
                              "true",
                              "partitioner",
                              "murmur2",
                              "queue.buffering.max.messages",
                              "10000",
                              "linger.ms",
                              "1",
                              NULL};
    mallopt(M_MXFAST, 0);
    rd_kafka_t *client = client_new(RD_KAFKA_PRODUCER, brokers, settings);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    rd_kafka_mem_free(client, rd_kafka_clusterid(client, 10000));
    const struct rd_kafka_metadata *metadata;
    if (!rd_kafka_metadata(client, 0, topic, &metadata, 1000))
        rd_kafka_metadata_destroy(metadata);
    FILE *file = fopen(path, "r");
    char line[1024];
    long count = 0;
    for (; file && fgets(line, sizeof line, file); count++) {
        char *rest = line, *key = strsep(&rest, "\t"), *id = strsep(&rest, "\t");
        while (rest && rd_kafka_producev(client, RD_KAFKA_V_RKT(topic),
                                         RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                         RD_KAFKA_V_KEY(key, strlen(key)),
                                         RD_KAFKA_V_VALUE(rest, strlen(rest) - 1),
                                         RD_KAFKA_V_HEADER("h3_resolution", key, 1),
                                         RD_KAFKA_V_HEADER("event_id", id, -1),
                                         RD_KAFKA_V_END) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
            rd_kafka_poll(client, 1);
    }
    if (file)
        fclose(file);
    while (rd_kafka_flush(client, 1) == RD_KAFKA_RESP_ERR__TIMED_OUT)
        continue;
    return count - failures;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    printf("%ld\n", strcmp(argv[1], "read") == 0
                        ? read_all(argv[2], argv[3], (int)strtol(argv[4], NULL, 10))
                        : write_all(argv[2], argv[3], argv[4]));
    return 0;
}
