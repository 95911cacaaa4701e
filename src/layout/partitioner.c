/* The hashes by which Kafka clients choose a partition, bit for bit. */
#include <hexshift/key.h>

#include <endian.h>
#include <strings.h>

#include "base/base.h"

static uint32_t murmur2(const unsigned char *bytes, size_t length) {
    const uint32_t kafka_seed = 0x9747b28c, multiplier = 0x5bd1e995;
    uint32_t hash = kafka_seed ^ (uint32_t)length, word;
    for (; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        word = le32toh(word) * multiplier;
        hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
    }
    for (size_t i = 0; i < length; i++)
        hash ^= (uint32_t)bytes[i] << 8 * i;
    if (length > 0)
        hash *= multiplier;
    hash = (hash ^ hash >> 13) * multiplier;
    return hash ^ hash >> 15;
}

static uint32_t crc_of_byte[256];

__attribute__((constructor)) static void fill_crc_table(void) {
    const uint32_t ieee_polynomial = 0xedb88320;
    for (uint32_t byte = 0; byte < HXS_COUNT_OF(crc_of_byte); byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? ieee_polynomial : 0);
        crc_of_byte[byte] = crc;
    }
}

static uint32_t crc32(const unsigned char *bytes, size_t length) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < length; i++)
        crc = crc >> 8 ^ crc_of_byte[(crc ^ bytes[i]) & 0xff];
    return ~crc;
}

static uint32_t fnv1a(const unsigned char *bytes, size_t length) {
    uint32_t hash = 0x811c9dc5;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ bytes[i]) * 0x01000193;
    return hash;
}

static uint32_t hash_of(hxs_partitioner partitioner, const unsigned char *bytes, size_t length) {
    switch (partitioner) {
    case HXS_PARTITIONER_CRC32:
        return crc32(bytes, length);
    case HXS_PARTITIONER_FNV1A: {
        /* Sarama reads the hash as signed, and drops the sign. */
        uint32_t hash = fnv1a(bytes, length);
        return hash > INT32_MAX ? 0 - hash : hash;
    }
    case HXS_PARTITIONER_FNV1A_MASKED:
        return fnv1a(bytes, length) & INT32_MAX;
    default:
        return murmur2(bytes, length) & INT32_MAX;
    }
}

int32_t hxs_partition_of(hxs_partitioner partitioner, const char *key, size_t length,
                         int32_t partitions) {
    return (int32_t)(hash_of(partitioner, (const unsigned char *)key, length) %
                     (uint32_t)partitions);
}

int32_t hxs_asset_bucket(const char *asset, size_t length, int32_t buckets) {
    return hxs_partition_of(HXS_PARTITIONER_MURMUR2, asset, length, buckets);
}

static const char *const names[HXS_PARTITIONER_COUNT] = {"murmur2", "crc32", "fnv1a",
                                                         "fnv1a-masked"};

const char *hxs_partitioner_name(hxs_partitioner partitioner) {
    return (unsigned)partitioner < HXS_PARTITIONER_COUNT ? names[partitioner] : "unknown";
}

hxs_status hxs_partitioner_parse(hxs_partitioner *out, const char *name, hxs_error *err) {
    for (hxs_partitioner each = 0; each < HXS_PARTITIONER_COUNT; each++) {
        if (strcasecmp(name, names[each]) == 0) {
            *out = each;
            return HXS_OK;
        }
    }
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "unknown partitioner '%.64s'; use murmur2 (Java), crc32 (librdkafka), "
                    "fnv1a (Sarama) or fnv1a-masked",
                    name);
}
