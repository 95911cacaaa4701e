#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "base/timestamp.h"
#include "source/degrees.h"
#include "source/payload.h"
#include "source/source.h"
#include "support/testing.h"

static hxs_span span_of(const char *text) {
    return (hxs_span){text, strlen(text)};
}

static void test_spellings_of_one_time(void **state) {
    (void)state;
    static const char *const spellings[] = {"2021-03-20T13:22:00Z",
                                            "2021-03-20 14:22+01",
                                            "2021-03-20 07:52:00.000 -0530",
                                            "2021-03-20T14:22:00+01:00[Europe/Paris]",
                                            "2021/3/20 1:22 pm",
                                            "20.03.2021 13:22",
                                            "3/20/21 1:22:00 PM",
                                            "20-Mar-2021 13:22:00 UTC",
                                            "Sat, 20 Mar 2021 13:22:00 GMT",
                                            "March 20, 2021, 1:22 PM",
                                            "20/Mar/2021:15:22:00 +0200",
                                            "20210320T132200Z",
                                            "20210320132200",
                                            " 1616246520 ",
                                            "1616246520.000",
                                            "1616246520000",
                                            "1616246520000000",
                                            "1616246520000000000",
                                            "1.61624652E9"};
    for (size_t i = 0; i < HXS_COUNT_OF(spellings); i++) {
        int64_t time_us = 0;
        if (!hxs_time_parse(&time_us, span_of(spellings[i])) || time_us != 1616246520000000)
            fail_msg("%s gave %lld", spellings[i], (long long)time_us);
    }
    static const char *const refused[] = {"",
                                          "-",
                                          "13:22:00",
                                          "2021-02-29",
                                          "2021-13-01",
                                          "2021-03-20T25:00:00Z",
                                          "2021-03-20T13:2x:00Z",
                                          "2021-03-20 13:22 CST",
                                          "01/02/2021",
                                          "2021-03-20T13:22:00Zx",
                                          "99999999999999999999",
                                          "1e400"};
    for (size_t i = 0; i < HXS_COUNT_OF(refused); i++)
        if (hxs_time_parse(&(int64_t){0}, span_of(refused[i])))
            fail_msg("%s was read", refused[i]);
}

static void test_times_agree_with_the_c_library(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 200000; i++) {
        static const int64_t steps_us[] = {1, 1000, HXS_US_PER_S};
        int64_t want_us = (int64_t)(hxs_random(&seed) % 16000000000000000) - 8000000000000000,
                got_us;
        want_us -= want_us % steps_us[i % 3];
        char text[HXS_TIME_SIZE];
        assert_true(hxs_time_parse(&got_us, span_of(hxs_time_format(text, want_us))));
        assert_int_equal(got_us, want_us);
    }
}

static void test_degrees_agree_with_strtod(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 500000; i++) {
        char text[64];
        snprintf(text, sizeof text, "%.*f", i % 22, hxs_random_unit(&seed) * 360 - 180);
        if (degrees_parse(span_of(text), "EW") != strtod(text, NULL))
            fail_msg("%s", text);
    }
    static const char *const refused[] = {"", "-", ".", "1.2.3", "0x10", "inf", "12N", "-12W"};
    for (size_t i = 0; i < HXS_COUNT_OF(refused); i++)
        assert_true(isnan(degrees_parse(span_of(refused[i]), "EW")));
}

typedef struct {
    char path[512];
    const char *operand;
    source_options options;
    source *from;
    source_batch batch;
} opened;

static void open_text(opened *file, const char *text, int repeats, source_options options) {
    snprintf(file->path, sizeof file->path, "%s/events", scratch_folder());
    FILE *out = fopen(file->path, "w");
    if (!out)
        abort();
    for (int i = 0; i < repeats; i++)
        fputs(text, out);
    fclose(out);
    file->operand = file->path;
    file->options = options;
    file->options.files = (text_list){&file->operand, 1};
    assert_ok(file_source_open(&file->from, &file->options, &test_error));
    assert_ok(source_next(file->from, &file->batch, &test_error));
}

static void close_text(opened *file) {
    source_release(file->from, &file->batch);
    source_close(&file->from);
}

static bool text_is(hxs_texts column, size_t row, const char *want) {
    hxs_span got = hxs_text_at(column, row);
    return got.size == strlen(want) && memcmp(got.data, want, got.size) == 0;
}

static void test_texts_are_kept_as_written(void **state) {
    (void)state;
    hxs_schema schema = {.field_count = 2,
                         .fields = {{"speed", HXS_RULE_MAX}, {"load.kg", HXS_RULE_SUM}}};
    source_options options = SOURCE_OPTIONS_INIT;
    options.wanted = SOURCE_ASSET | SOURCE_ID | SOURCE_TILES;
    options.schema = &schema;
    static const char *const files[] = {
        "id;Event_ID;MMSI;lat;lon;tile;tile_version;speed;load.kg\n"
        "9;007;\"Malm\u00f6 \"\"1\"\"\";1,5;2,5;a/b;3,0;7,5;12,0\n",
        "{\"id\":9,\"event_id\":\"007\",\"mmsi\":\"Malm\\u00f6 \\\"1\\\"\",\"lat\":1.5,\"lon\":2.5,"
        "\"tile\":\"a/b\",\"tile_version\":3,\"speed\":7.5,\"load\":{\"kg\":12}}\n"};
    for (size_t i = 0; i < HXS_COUNT_OF(files); i++) {
        opened file;
        open_text(&file, files[i], 1, options);
        const hxs_events *events = &file.batch.events;
        assert_true(text_is(events->id, 0, "007"));
        assert_true(text_is(events->asset, 0, "Malm\u00f6 \"1\""));
        assert_true(text_is(events->tile, 0, "a/b") && text_is(events->tile_version, 0, "3"));
        assert_true(text_is(events->fields[0].values, 0, "7.5"));
        assert_true(text_is(events->fields[1].values, 0, "12"));
        close_text(&file);
    }
}

static void test_ids_follow_the_contents_and_checkpoints_the_reading_too(void **state) {
    (void)state;
    static const char text[] = "id,lat,lon,time\n7,1,2,100\n7,1,2,200\n";
    source_options options = SOURCE_OPTIONS_INIT;
    options.wanted = SOURCE_TIME | SOURCE_ID | SOURCE_OFFSETS;
    opened plain, named, later, other;
    open_text(&plain, text, 1, options);
    open_text(&other, text, 2, options);
    options.lat = "LAT";
    open_text(&named, text, 1, options);
    options.since_us = 150 * HXS_US_PER_S;
    open_text(&later, text, 1, options);
    const char *partition = source_info_of(plain.from)->partitions[0];
    assert_null(source_info_of(plain.from)->id);
    assert_string_equal(partition, source_info_of(named.from)->partitions[0]);
    assert_string_not_equal(partition, source_info_of(later.from)->partitions[0]);
    assert_string_not_equal(partition, source_info_of(other.from)->partitions[0]);
    hxs_span id = hxs_text_at(plain.batch.events.id, 1);
    HXS_AUTO_FREE char *second = strndup(id.data, id.size);
    assert_true(text_is(later.batch.events.id, 0, second));
    assert_false(text_is(plain.batch.events.id, 0, second));
    assert_false(text_is(other.batch.events.id, 1, second));
    assert_int_equal(later.batch.events.offset[0], plain.batch.events.offset[1]);
    opened *all[] = {&plain, &named, &later, &other};
    for (size_t i = 0; i < HXS_COUNT_OF(all); i++)
        close_text(all[i]);
}

static _Atomic int64_t offset_sum;

static void sum_offsets(const hxs_events *events) {
    for (size_t i = 0; i < events->count; i++)
        offset_sum += events->offset[i];
}

static void *drain(void *from) {
    for (source_batch batch; source_next(from, &batch, NULL) == HXS_OK && batch.events.count;) {
        sum_offsets(&batch.events);
        source_release(from, &batch);
    }
    return NULL;
}

static void test_threads_share_the_rows(void **state) {
    (void)state;
    const int64_t rows = 400000;
    source_options options = SOURCE_OPTIONS_INIT;
    options.wanted = SOURCE_OFFSETS;
    opened file;
    open_text(&file, "{\"lat\":1,\"lon\":2}\n{\"lat\":91,\"lon\":181}\n", (int)rows / 2, options);
    sum_offsets(&file.batch.events);
    pthread_t threads[4];
    for (size_t i = 0; i < HXS_COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, drain, file.from), 0);
    for (size_t i = 0; i < HXS_COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(offset_sum, rows * (rows + 1) / 2);
    const source_info *info = source_info_of(file.from);
    assert_int_equal(info->rejected, rows / 2);
    assert_string_equal(strrchr(info->rejections->first, '/'), "/events line 2");
    assert_true(source_progress(file.from) == 1);
    close_text(&file);
}

static void test_a_payload_beyond_the_limit_is_rejected(void **state) {
    (void)state;
    static const char position[] = "{\"lat\":1,\"lon\":2}";
    static char padded[LONGEST_RECORD + 1];
    memset(padded, ' ', sizeof padded);
    memcpy(padded, position, sizeof position - 1);
    source_options options = SOURCE_OPTIONS_INIT;
    row_rules rules;
    HXS_AUTO(payload_reader_free) payload_reader *reader = NULL;
    assert_ok(row_rules_init(&rules, &options, &test_error));
    assert_ok(payload_reader_new(&reader, &rules, "topic", &test_error));
    payload_begin(reader);
    for (size_t extra = 0; extra <= 1; extra++) {
        row_fault fault;
        payload record = {.value = {padded, LONGEST_RECORD + extra}, .time_us = HXS_NO_TIME};
        assert_ok(payload_add(&fault, reader, &record, &test_error));
        assert_int_equal(fault, extra ? FAULT_TOO_LARGE : FAULT_COUNT);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings_of_one_time),
        cmocka_unit_test(test_times_agree_with_the_c_library),
        cmocka_unit_test(test_degrees_agree_with_strtod),
        cmocka_unit_test(test_texts_are_kept_as_written),
        cmocka_unit_test(test_ids_follow_the_contents_and_checkpoints_the_reading_too),
        cmocka_unit_test(test_threads_share_the_rows),
        cmocka_unit_test(test_a_payload_beyond_the_limit_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
