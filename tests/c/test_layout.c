#include <h3/h3api.h>
#include <librdkafka/rdkafka.h>
#include <math.h>
#include <stdio.h>

#include "layout/layout_json.h"
#include "layout/salts.h"
#include "support/testing.h"

#define REGION UINT64_C(0x871f1d489ffffff)

static hxs_cell cell_at(double lat_deg, double lon_deg, int resolution) {
    hxs_cell cell = HXS_NO_CELL;
    latLngToCell(&(LatLng){degsToRads(lat_deg), degsToRads(lon_deg)}, resolution, &cell);
    return cell;
}

/* Migrating from 7, with every other region within `rings` of REGION cut over. */
static hxs_layout half_moved(int target, int rings) {
    hxs_layout layout = {.version = 9, .resolution = 7, .target = target};
    int64_t count;
    maxGridDiskSize(rings, &count);
    assert_ok(HXS_NEW(layout.cutover, count, &test_error));
    gridDisk(REGION, rings, layout.cutover);
    hxs_salt salts[] = {{layout.cutover[1], 3}, {REGION, 8}};
    assert_ok(hxs_layout_set_salts(&layout, salts, HXS_COUNT_OF(salts), &test_error));
    for (int64_t i = 0; i < count; i += 2)
        layout.cutover[layout.cutover_count++] = layout.cutover[i];
    hxs_sort_unique_u64(layout.cutover, layout.cutover_count);
    return layout;
}

static hxs_key key_by_the_rules(const hxs_layout *layout, double lat_deg, double lon_deg,
                                const char *asset) {
    hxs_key key = {cell_at(lat_deg, lon_deg, 7), HXS_NO_BUCKET, layout->bare_keys};
    for (size_t i = 0; i < layout->cutover_count; i++)
        if (layout->cutover[i] == key.cell)
            key = (hxs_key){cell_at(lat_deg, lon_deg, layout->target), HXS_NO_BUCKET, false};
    for (size_t i = 0; i < layout->salt_count; i++)
        if (layout->salts[i].cell == key.cell)
            key.bucket = rd_kafka_msg_partitioner_murmur2(NULL, asset, 1, layout->salts[i].buckets,
                                                          NULL, NULL);
    return key;
}

static void keys_follow_cutover_salts_and_spelling(void **state) {
    (void)state;
    enum { ROWS = 3001 };
    static double lat_deg[ROWS], lon_deg[ROWS];
    static int32_t offsets[ROWS + 1];
    static char assets[ROWS];
    static hxs_key keys[ROWS];
    LatLng centre;
    cellToLatLng(REGION, &centre);
    uint64_t seed = 1;
    for (int row = 0; row < ROWS; row++) {
        lat_deg[row] = radsToDegs(centre.lat) + (hxs_random_unit(&seed) - 0.5) * 0.1;
        lon_deg[row] = row % 97 ? radsToDegs(centre.lng) + (hxs_random_unit(&seed) - 0.5) / 6 : NAN;
        assets[row] = (char)hxs_random(&seed);
        offsets[row + 1] = row + 1;
    }
    hxs_events events = {ROWS, lat_deg, lon_deg, .asset = {offsets, assets}};
    for (int trial = 0; trial < 6; trial++) {
        HXS_AUTO(hxs_layout_free)
        hxs_layout layout = half_moved((const int[]){6, 8, 9}[trial % 3], 1 + trial);
        layout.bare_keys = trial % 2;
        assert_ok(hxs_layout_keys(keys, &layout, &events, &test_error));
        for (int row = 0; row < ROWS; row++) {
            hxs_key want = key_by_the_rules(&layout, lat_deg[row], lon_deg[row], &assets[row]);
            assert_true(keys[row].cell == want.cell && keys[row].bucket == want.bucket);
            assert_true(want.cell == HXS_NO_CELL || keys[row].bare == want.bare);
            if (cell_at(lat_deg[row], lon_deg[row], 7) == REGION)
                assert_true(keys[row].bucket >= 0 && getResolution(want.cell) == layout.target);
        }
    }
}

static void salts_are_checked_merged_and_dropped(void **state) {
    (void)state;
    HXS_AUTO(hxs_layout_free) hxs_layout layout = HXS_LAYOUT_INIT(7);
    const hxs_salt twice[] = {{REGION, 2}, {REGION, 5}, {REGION, 3}};
    assert_ok(hxs_layout_set_salts(&layout, twice, 3, &test_error));
    assert_fails(hxs_layout_set_salts(&layout, &(hxs_salt){REGION, 0}, 1, &test_error),
                 HXS_ERR_INPUT, "buckets");
    assert_fails(hxs_layout_set_salts(&layout, &(hxs_salt){0x881f1d4d61fffff, 2}, 1, &test_error),
                 HXS_ERR_INPUT, "start a migration to 8");
    assert_true(layout.salt_count == 1 && layout.salts[0].buckets == 5);

    layout.target = 8;
    assert_ok(hxs_layout_set_salts(&layout, layout.salts, layout.salt_count, &test_error));
    layout.resolution = 8;
    hxs_layout_drop_stale_salts(&layout);
    assert_true(layout.salt_count == 13 && layout.salts[12].buckets == 5);
}

static void a_large_layout_survives_json(void **state) {
    (void)state;
    HXS_AUTO(hxs_layout_free) hxs_layout layout = half_moved(8, 260);
    HXS_AUTO(hxs_layout_free) hxs_layout back = {0};
    HXS_AUTO_FREE char *json = NULL;
    layout.partitioner = HXS_PARTITIONER_FNV1A_MASKED;
    layout.bare_keys = true;
    assert_ok(hxs_layout_to_json(&json, &layout, &test_error));
    assert_ok(hxs_layout_from_json(&back, json, strlen(json), &test_error));
    assert_true(back.version == 9 && back.resolution == 7 && back.target == 8 && back.bare_keys &&
                back.partitioner == layout.partitioner);
    assert_true(back.cutover_count == layout.cutover_count && back.cutover_count > 100000);
    assert_memory_equal(back.cutover, layout.cutover, back.cutover_count * sizeof(hxs_cell));
    assert_int_equal(back.salt_count, layout.salt_count);
    for (size_t i = 0; i < back.salt_count; i++)
        assert_true(back.salts[i].cell == layout.salts[i].cell &&
                    back.salts[i].buckets == layout.salts[i].buckets);
}

static void damage_is_named_and_extra_members_are_ignored(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"format", "2", "upgrade"},
        {"format", "null", "not a layout"},
        {"resolution", "16", "resolution"},
        {"resolution", "4294967303", "resolution"},
        {"target", "7", "differ"},
        {"target", "null", "cutover"},
        {"partitioner", "\"md5\"", "md5"},
        {"bare_keys", "1", "damaged"},
        {"cutover", "[7]", "item 1"},
        {"cutover", "[\"881f1d4d61fffff\"]", "resolution 7"},
        {"salts", "[]", "salted cells"},
        {"salts", "{\"x\": 2}", "'x'"},
        {"salts", "{\"871f1d489ffffff\": 4294967298}", "buckets"},
        {"comment", "{}", NULL},
    };
    HXS_AUTO(hxs_layout_free) hxs_layout layout = half_moved(8, 1);
    for (size_t i = 0; i < HXS_COUNT_OF(cases); i++) {
        json_auto_t *object = hxs_layout_to_object(&layout);
        json_object_set_new(object, cases[i][0], json_loads(cases[i][1], JSON_DECODE_ANY, NULL));
        HXS_AUTO(hxs_layout_free) hxs_layout back = {0};
        assert_fails(hxs_layout_from_object(&back, object, &test_error),
                     cases[i][2] ? HXS_ERR_CORRUPT : HXS_OK, cases[i][2]);
    }
    assert_fails(hxs_layout_from_json(&layout, "{\"for", 5, &test_error), HXS_ERR_CORRUPT, "JSON");
}

/* The vectors were worked out in Python, apart from this library. */
static void the_documented_vectors_hold(void **state) {
    (void)state;
    char path[4096], page[16384] = {0};
    snprintf(path, sizeof path, "%.*s/../../docs/formats.md",
             (int)(strrchr(__FILE__, '/') - __FILE__), __FILE__);
    FILE *file = fopen(path, "r");
    if (file) {
        assert_true(fread(page, 1, sizeof page - 1, file) > 0);
        fclose(file);
    }
    const char *json = strstr(page, "{\"format\"");
    assert_non_null(json);
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    assert_ok(hxs_layout_from_json(&layout, json, strcspn(json, "`"), &test_error));

    int checked = 0;
    char *lines = strstr(page, "| Latitude |");
    for (char *line; (line = strsep(&lines, "\n"));) {
        char *fields[9] = {0}, text[HXS_KEY_SIZE];
        for (size_t i = 0; i < HXS_COUNT_OF(fields); i++)
            fields[i] = strsep(&line, "|");
        if (!fields[8] || !strchr(fields[4], '`'))
            continue;
        double lat_deg = strtod(fields[1], NULL), lon_deg = strtod(fields[2], NULL);
        const int32_t between_spaces[] = {1, (int32_t)strlen(fields[3]) - 1};
        hxs_events event = {1, &lat_deg, &lon_deg, .asset = {between_spaces, fields[3]}};
        hxs_key key;
        assert_ok(hxs_layout_keys(&key, &layout, &event, &test_error));
        size_t length = hxs_key_format(text, key);
        assert_int_equal(length, strlen(fields[4]) - strlen(" `` "));
        assert_memory_equal(text, fields[4] + 2, length);
        for (hxs_partitioner each = 0; each < HXS_PARTITIONER_COUNT; each++)
            assert_int_equal(hxs_partition_of(each, text, length, 12),
                             strtol(fields[5 + each], NULL, 10));
        checked++;
    }
    assert_int_equal(checked, 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_follow_cutover_salts_and_spelling),
        cmocka_unit_test(salts_are_checked_merged_and_dropped),
        cmocka_unit_test(the_documented_vectors_hold),
        cmocka_unit_test(a_large_layout_survives_json),
        cmocka_unit_test(damage_is_named_and_extra_members_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
