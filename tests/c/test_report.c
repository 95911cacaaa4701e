/* The bounds of the pages. tests/cli/test_report.py looks at them in a browser. */
#include <h3/h3api.h>
#include <hexshift/report.h>
#include <jansson.h>
#include <math.h>

#include "support/testing.h"

enum { PAGE_LIMIT = 5000000 };

/* Distinct cells, scattered over the globe, which is what packs worst. */
static size_t scatter(hxs_cell *cells, size_t count, int resolution) {
    uint64_t seed = 1;
    hxs_cell bases[122];
    getRes0Cells(bases);
    int64_t children;
    cellToChildrenSize(bases[4], resolution, &children); /* a pentagon, which has the fewest */
    for (size_t i = 0; i < count; i++)
        childPosToCell((int64_t)(hxs_random(&seed) % (uint64_t)children), bases[i % 122],
                       resolution, &cells[i]);
    return hxs_sort_unique_u64(cells, count);
}

static void add_row(hxs_profile_result *result, int resolution, size_t count) {
    HXS_AUTO_FREE hxs_cell *cells = calloc(count, sizeof *cells);
    hxs_cell_load *loads = calloc(count, sizeof *loads);
    assert_true(cells && loads);
    count = scatter(cells, count, resolution);
    for (size_t i = 0; i < count; i++)
        loads[i] = (hxs_cell_load){cells[i], (int64_t)(hxs_mix(i) >> 30), (double)(i * 7 % count),
                                   (int64_t)(hxs_mix(i) >> 14)};
    result->resolutions[result->resolution_count++] = (hxs_resolution_profile){
        .resolution = resolution, .active_cells = (int64_t)count, .cells = loads};
}

static void free_rows(hxs_profile_result *result) {
    for (size_t i = 0; i < result->resolution_count; i++)
        free(result->resolutions[i].cells);
}

static json_t *data_of(const char *page) {
    const char *start = strchr(strstr(page, "<script id=\"data\""), '>') + 1;
    json_t *data = json_loadb(start, strcspn(start, "<"), 0, NULL);
    assert_non_null(data);
    return data;
}

static double number_in(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

static void a_million_cells_fit_and_the_hottest_are_kept(void **state) {
    (void)state;
    HXS_AUTO(free_rows) hxs_profile_result result = {.span_us = 1};
    add_row(&result, 3, 500);
    add_row(&result, 9, 90001);
    add_row(&result, 15, 1000000);
    enum { PARTITIONS = 100003 };
    static int64_t events[PARTITIONS];
    static double rates[PARTITIONS];
    for (size_t i = 0; i < result.resolution_count; i++)
        result.resolutions[i].partitions = (hxs_spread){PARTITIONS, events, rates};
    HXS_AUTO_FREE char *page = NULL;
    assert_ok(hxs_profile_to_html(&page, &result, &test_error));
    assert_true(strlen(page) < PAGE_LIMIT);

    json_auto_t *data = data_of(page);
    const json_t *rows = json_object_get(data, "rows");
    const json_t *coarse = json_object_get(json_array_get(rows, 0), "layer");
    const json_t *fine = json_object_get(json_array_get(rows, 2), "layer");
    assert_true(number_in(coarse, "shown") == number_in(coarse, "total"));
    assert_true(number_in(fine, "total") == 1e6 && number_in(fine, "shown") > 20000);
    /* The rates are 0 to 999,999, once each. */
    assert_true(number_in(fine, "hiddenMost") == 1e6 - 1 - number_in(fine, "shown"));
}

static void many_regions_fit_and_all_are_counted(void **state) {
    (void)state;
    enum { REGIONS = 150000 };
    static hxs_cell cells[REGIONS];
    static hxs_region regions[REGIONS];
    assert_int_equal(scatter(cells, REGIONS, 14), REGIONS);
    for (size_t i = 0; i < REGIONS; i++)
        regions[i] = (hxs_region){cells[i], .moved = i % 3 == 0, .counts.event_count = 2};
    hxs_migration_report report = {{HXS_MIGRATION_RUNNING, 14, 15}, regions, REGIONS};
    HXS_AUTO_FREE char *page = NULL;
    assert_ok(hxs_migration_to_html(&page, &report, &test_error));
    assert_true(strlen(page) < PAGE_LIMIT);
    json_auto_t *data = data_of(page);
    assert_true(number_in(json_array_get(json_object_get(data, "stages"), 2), "events") == 100000);
    assert_true(number_in(json_object_get(data, "layer"), "shown") > 20000);
}

static void any_text_and_any_number_give_a_page(void **state) {
    (void)state;
    static char long_name[9001] = "x";
    for (size_t i = 1; i + 2 < sizeof long_name; i += 2)
        memcpy(long_name + i, "\xc3\xa9", 3);
    HXS_AUTO(free_rows)
    hxs_profile_result result = {.input = {"caf\xe9.csv", "</script>{{data}}", long_name},
                                 .recommendation.headroom = INFINITY};
    add_row(&result, 0, 1);
    HXS_AUTO_FREE char *page = NULL;
    assert_ok(hxs_profile_to_html(&page, &result, &test_error));
    json_auto_t *data = data_of(page);
    const json_t *input = json_object_get(data, "input");
    assert_string_equal(json_string_value(json_object_get(input, "name")), "caf?.csv");
    assert_string_equal(json_string_value(json_object_get(input, "latitude")), result.input.lat);
    assert_memory_equal(json_string_value(json_object_get(input, "longitude")), long_name, 2000);
}

static void exports_say_what_is_missing(void **state) {
    (void)state;
    hxs_profile_result result = {.resolutions = {{.resolution = 7}}, .resolution_count = 1};
    char *text;
    assert_fails(hxs_profile_to_csv(&text, &result, 8, &test_error), HXS_ERR_INPUT, "not profiled");
    assert_fails(hxs_profile_to_geojson(&text, &result, 7, &test_error), HXS_ERR_INPUT,
                 "keep_cells");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_cells_fit_and_the_hottest_are_kept),
        cmocka_unit_test(many_regions_fit_and_all_are_counted),
        cmocka_unit_test(any_text_and_any_number_give_a_page),
        cmocka_unit_test(exports_say_what_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
