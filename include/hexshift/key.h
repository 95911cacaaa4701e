/* Record keys, and the partitions that Kafka clients send them to. Safe from any thread. */
#ifndef HEXSHIFT_KEY_H
#define HEXSHIFT_KEY_H

#include <hexshift/grid.h>

HXS_BEGIN

#define HXS_NO_BUCKET (-1)
#define HXS_MAX_BUCKETS 65536

/* Room for the longest key, "15:8f2830828052d25#65535", and a NUL. */
#define HXS_KEY_SIZE 32

typedef struct {
    hxs_cell cell;
    int32_t bucket; /* HXS_NO_BUCKET unless salted */
    bool bare;      /* spelled without the resolution */
} hxs_key;

/* Writes the key and a NUL, and returns the key's length. */
size_t hxs_key_format(char out[HXS_KEY_SIZE], hxs_key key);

/* Accepts "8:881f1d4d61fffff" and a bare cell, each with or without "#<bucket>". */
hxs_status hxs_key_parse(hxs_key *out, const char *text, size_t length, hxs_error *err);

/* The bucket of an asset in a cell that is salted into `buckets`. */
int32_t hxs_asset_bucket(const char *asset, size_t length, int32_t buckets);

typedef enum {
    HXS_PARTITIONER_MURMUR2,      /* Java, kafka-python, franz-go, KafkaJS */
    HXS_PARTITIONER_CRC32,        /* librdkafka and the clients built on it */
    HXS_PARTITIONER_FNV1A,        /* Sarama */
    HXS_PARTITIONER_FNV1A_MASKED, /* Sarama's and kafka-go's reference hash */
    HXS_PARTITIONER_COUNT,
} hxs_partitioner;

const char *hxs_partitioner_name(hxs_partitioner partitioner);
hxs_status hxs_partitioner_parse(hxs_partitioner *out, const char *name, hxs_error *err);

/* `partitions` is at least 1. */
int32_t hxs_partition_of(hxs_partitioner partitioner, const char *key, size_t length,
                         int32_t partitions);

HXS_END

#endif
