#include "base/buffer.h"
#include "source/json_record.h"
#include "support/testing.h"

static const char *const PATHS[] = {"lat", "at.lon", NULL, "at.list.1", "lat", "é", "whole"};

/* The values of PATHS joined by '|', or "invalid". */
static const char *values_of(const char *json, uint64_t *shape) {
    static hxs_buffer joined;
    HXS_AUTO(json_reader_free) json_reader *reader = NULL;
    HXS_AUTO(json_selection_free) json_selection *selection = NULL;
    assert_ok(json_reader_new(&reader, &test_error));
    assert_ok(json_selection_new(&selection, PATHS, HXS_COUNT_OF(PATHS), &test_error));
    size_t size = strlen(json);
    HXS_AUTO_FREE char *padded = malloc(size + JSON_PADDING);
    memset(stpcpy(padded, json), '}', JSON_PADDING);
    hxs_span values[HXS_COUNT_OF(PATHS)];
    if (!json_record_values(values, shape, reader, selection, (hxs_span){padded, size}))
        return "invalid";
    joined.size = 0;
    for (size_t i = 0; i < HXS_COUNT_OF(PATHS); i++)
        hxs_buffer_printf(&joined, "%.*s|", (int)values[i].size, values[i].data);
    return joined.data;
}

static void reads_values_by_path(void **state) {
    (void)state;
    assert_string_equal(values_of("{\"lat\": 1.50 , \"at\": {\"lon\": \"2\" , \"list\": [7, 8]},"
                                  "\"\\u00e9\": \"a\\\"b\", \"whole\": [1, 2] }",
                                  NULL),
                        "1.50|2||8|1.50|a\"b|[1, 2]|");
    assert_string_equal(values_of("{\"at.lon\": 3, \"lat\": null, \"\": 1}", NULL), "|3||||||");
    assert_string_equal(values_of("{\"speed\": NaN, \"lat\": NaN}", NULL), "NaN||||NaN|||");
}

static void refuses_what_is_not_one_record(void **state) {
    (void)state;
    const char *const broken[] = {"",
                                  "7",
                                  "\"text\"",
                                  "{\"lat\": 1",
                                  "{\"lat\" 1}",
                                  "{} {}",
                                  "{\"at\": {\"lon\": 1}",
                                  "{\"lat\": \"1}",
                                  "{\"lat\": 1,}",
                                  "{\"lat\": 1 2}"};
    uint64_t shape;
    for (size_t i = 0; i < HXS_COUNT_OF(broken); i++) {
        assert_string_equal(values_of(broken[i], NULL), "invalid");
        assert_string_equal(values_of(broken[i], &shape), "invalid");
    }
}

static void shape_follows_keys_alone(void **state) {
    (void)state;
    uint64_t first, same, other;
    values_of("{\"lat\": 1, \"x\": {\"a\": 1}, \"y\": [1]}", &first);
    values_of("{\"lat\": 2, \"x\": {\"a\": null}, \"y\": [1, 2]}", &same);
    values_of("{\"lat\": 1, \"x\": {\"b\": 1}, \"y\": [1]}", &other);
    assert_true(first == same && first != other);
}

static hxs_status join_path(void *context, hxs_span path, hxs_error *err) {
    hxs_buffer_printf(context, "%.*s ", (int)path.size, path.data);
    return hxs_buffer_status(context, err);
}

static void lists_paths(void **state) {
    (void)state;
    char json[256] = "{\"a\": {\"b\": null, \"c\": [1, 2, {\"d\": 3}, 4]}, \"e\": \"\"}";
    HXS_AUTO(json_reader_free) json_reader *reader = NULL;
    HXS_AUTO(hxs_buffer_free) hxs_buffer paths = {0};
    assert_ok(json_reader_new(&reader, &test_error));
    assert_ok(json_record_paths(reader, (hxs_span){json, strlen(json)}, join_path, &paths, NULL));
    assert_string_equal(paths.data, "a.b a.c.0 a.c.1 a.c.2.d e ");
    assert_fails(json_record_paths(reader, (hxs_span){json, 9}, join_path, &paths, &test_error),
                 HXS_ERR_INPUT, "not valid JSON");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_values_by_path),
        cmocka_unit_test(refuses_what_is_not_one_record),
        cmocka_unit_test(shape_follows_keys_alone),
        cmocka_unit_test(lists_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
