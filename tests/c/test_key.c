#include <h3/h3api.h>
#include <hexshift/key.h>
#include <librdkafka/rdkafka.h>
#include <stdio.h>

#include "support/testing.h"

static hxs_status parse(hxs_key *key, const char *text) {
    return hxs_key_parse(key, text, strlen(text), &test_error);
}

static void keys_are_spelled_as_libh3_spells_cells(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 4000; i++) {
        LatLng at = {hxs_random_unit(&seed) * 3 - 1.5, hxs_random_unit(&seed) * 6.3};
        hxs_key key = {.bucket = i % 3 ? (int32_t)(hxs_random(&seed) % 65536) >> i % 17 : -1,
                       .bare = i % 5 == 0},
                back;
        latLngToCell(&at, i % 16, &key.cell);
        char cell[17], prefix[8] = "", suffix[16] = "", expected[64], text[HXS_KEY_SIZE];
        h3ToString(key.cell, cell, sizeof cell);
        if (!key.bare)
            snprintf(prefix, sizeof prefix, "%d:", i % 16);
        if (key.bucket != HXS_NO_BUCKET)
            snprintf(suffix, sizeof suffix, "#%d", key.bucket);
        int length = snprintf(expected, sizeof expected, "%s%s%s", prefix, cell, suffix);
        assert_int_equal(hxs_key_format(text, key), length);
        assert_string_equal(text, expected);
        assert_ok(parse(&back, text));
        assert_true(back.cell == key.cell && back.bucket == key.bucket && back.bare == key.bare);
    }
}

static void bad_keys_are_refused_with_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "empty"},
        {"7:881f1d4d61fffff", "resolution 8"},
        {":881f1d4d61fffff", "prefix"},
        {"x:881f1d4d61fffff", "prefix"},
        {"7:871f1d4ffffffff", "H3 cell"},
        {"0x881f1d4d61fffff", "H3 cell"},
        {"881f1d4d61ffffg", "H3 cell"},
        {"8:881f1d4d61fffff ", "H3 cell"},
        {"8:", "H3 cell"},
        {"#1", "H3 cell"},
        {"8:881f1d4d61fffff#", "bucket"},
        {"8:881f1d4d61fffff#-1", "bucket"},
        {"8:881f1d4d61fffff#65536", "bucket"},
        {"8:881f1d4d61fffff#4294967297", "bucket"},
    };
    hxs_key key;
    for (size_t i = 0; i < HXS_COUNT_OF(cases); i++)
        assert_fails(parse(&key, cases[i][0]), HXS_ERR_INPUT, cases[i][1]);
    assert_ok(parse(&key, "8:881F1D4D61FFFFF"));
    assert_true(key.cell == 0x881f1d4d61fffff);
}

static void partitioners_agree_with_librdkafka(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 50000; i++) {
        char key[40];
        size_t length = (size_t)i % sizeof key;
        for (size_t at = 0; at < sizeof key; at++)
            key[at] = (char)hxs_random(&seed);
        int32_t count = 1 + (int32_t)(hxs_random(&seed) % (i % 2 ? 64 : INT32_MAX));
        assert_int_equal(hxs_partition_of(HXS_PARTITIONER_MURMUR2, key, length, count),
                         rd_kafka_msg_partitioner_murmur2(NULL, key, length, count, NULL, NULL));
        assert_int_equal(hxs_partition_of(HXS_PARTITIONER_CRC32, key, length, count),
                         rd_kafka_msg_partitioner_consistent(NULL, key, length, count, NULL, NULL));
        assert_int_equal(hxs_partition_of(HXS_PARTITIONER_FNV1A, key, length, count),
                         rd_kafka_msg_partitioner_fnv1a(NULL, key, length, count, NULL, NULL));
    }
}

static void hashes_match_the_published_vectors(void **state) {
    (void)state;
    static const struct {
        hxs_partitioner partitioner;
        const char *key;
        int64_t hash;
    } vectors[] = {
        {HXS_PARTITIONER_MURMUR2, "21", -973932308},
        {HXS_PARTITIONER_MURMUR2, "foobar", -790332482},
        {HXS_PARTITIONER_MURMUR2, "abc", 479470107},
        {HXS_PARTITIONER_MURMUR2, "kafka", 0xd067cf64},
        {HXS_PARTITIONER_MURMUR2, "1234", 0x9fc97b14},
        {HXS_PARTITIONER_MURMUR2, "", 0x106e08d9},
        {HXS_PARTITIONER_FNV1A_MASKED, "a", 0xe40c292c},
        {HXS_PARTITIONER_FNV1A_MASKED, "foobar", 0xbf9cf968},
    };
    for (size_t i = 0; i < HXS_COUNT_OF(vectors); i++)
        assert_int_equal(hxs_partition_of(vectors[i].partitioner, vectors[i].key,
                                          strlen(vectors[i].key), INT32_MAX),
                         vectors[i].hash & INT32_MAX);
    const int32_t of_twelve[] = {5, 0, 2, 6};
    for (hxs_partitioner each = 0; each < HXS_PARTITIONER_COUNT; each++) {
        hxs_partitioner parsed;
        assert_ok(hxs_partitioner_parse(&parsed, hxs_partitioner_name(each), &test_error));
        assert_int_equal(hxs_partition_of(parsed, "7:871f1d489ffffff", 17, 12), of_twelve[each]);
    }
    assert_fails(hxs_partitioner_parse(&(hxs_partitioner){0}, "md5", &test_error), HXS_ERR_INPUT,
                 "murmur2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_spelled_as_libh3_spells_cells),
        cmocka_unit_test(bad_keys_are_refused_with_the_cause),
        cmocka_unit_test(partitioners_agree_with_librdkafka),
        cmocka_unit_test(hashes_match_the_published_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
