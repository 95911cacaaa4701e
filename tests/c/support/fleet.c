#include "support/fleet.h"

#include <h3/h3api.h>
#include <math.h>
#include <stdio.h>

#include "store/store.h"
#include "support/testing.h"

fleet fleet_around(double lat_deg, double lon_deg, double radius_deg, size_t count, uint64_t seed) {
    fleet events = {count};
    if (HXS_NEW(events.lat_deg, count, NULL) || HXS_NEW(events.lon_deg, count, NULL))
        abort();
    for (size_t i = 0; i < count; i++) {
        double lat = lat_deg + (2 * hxs_random_unit(&seed) - 1) * radius_deg;
        double lon = remainder(lon_deg + (2 * hxs_random_unit(&seed) - 1) * radius_deg, 360);
        events.lat_deg[i] = i % 2 ? lat : round(lat * 1e6) / 1e6;
        events.lon_deg[i] = i % 2 ? lon : round(lon * 1e6) / 1e6;
    }
    return events;
}

void fleet_free(fleet *events) {
    free(events->lat_deg);
    free(events->lon_deg);
}

hxs_cell fleet_cell(const fleet *events, size_t index, int resolution) {
    LatLng point = {degsToRads(events->lat_deg[index]), degsToRads(events->lon_deg[index])};
    H3Index cell;
    assert_int_equal(latLngToCell(&point, resolution, &cell), E_SUCCESS);
    return cell;
}

void text_column_add(text_column *column, const char *format, ...) {
    if (column->offsets.size == 0)
        hxs_buffer_add(&column->offsets, &(int32_t){0}, sizeof(int32_t));
    char text[2 * HXS_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    hxs_buffer_add(&column->bytes, text, (size_t)vsnprintf(text, sizeof text, format, arguments));
    va_end(arguments);
    hxs_buffer_add(&column->offsets, &(int32_t){(int32_t)column->bytes.size}, sizeof(int32_t));
}

hxs_texts text_column_texts(const text_column *column) {
    return (hxs_texts){(const int32_t *)column->offsets.data, column->bytes.data};
}

void text_column_free(text_column *column) {
    hxs_buffer_free(&column->offsets);
    hxs_buffer_free(&column->bytes);
}

int64_t fleet_apply(hxs_consumer *consumer, const fleet *events, size_t first, size_t end) {
    HXS_AUTO(text_column_free) text_column ids = {0}, assets = {0};
    HXS_AUTO(hxs_buffer_free) hxs_buffer times = {0};
    for (size_t i = first; i < end; i++) {
        text_column_add(&ids, "e%zu", i);
        text_column_add(&assets, "bus-%zu", i % 50);
        hxs_buffer_add(&times, &(int64_t){FLEET_START_US + (int64_t)i * HXS_US_PER_S},
                       sizeof(int64_t));
    }
    hxs_events batch = {end - first,
                        events->lat_deg + first,
                        events->lon_deg + first,
                        (const int64_t *)times.data,
                        text_column_texts(&assets),
                        text_column_texts(&ids)};
    int64_t before = hxs_consumer_totals_of(consumer)->admitted;
    assert_ok(hxs_consumer_apply(NULL, consumer, &batch, &test_error));
    return hxs_consumer_totals_of(consumer)->admitted - before;
}

int64_t fleet_consume(hxs_store *store, const fleet *events, size_t first, size_t end) {
    hxs_consumer *consumer;
    assert_ok(hxs_consumer_new(&consumer, store, &test_error));
    int64_t admitted = fleet_apply(consumer, events, first, end);
    hxs_consumer_free(consumer);
    return admitted;
}

void assert_counts_equal(hxs_store *store, const fleet *events, size_t end, int resolution) {
    json_auto_t *cells = export_cells(store, HXS_READ_COUNTS), *direct = json_object();
    for (size_t i = 0; i < end; i++) {
        char key[HXS_KEY_SIZE];
        hxs_key_format(key, (hxs_key){fleet_cell(events, i, resolution), HXS_NO_BUCKET});
        json_object_set_new(direct, key,
                            json_integer(json_integer_value(json_object_get(direct, key)) + 1));
    }
    assert_int_equal(json_object_size(cells), json_object_size(direct));
    const char *key;
    json_t *count;
    json_object_foreach(direct, key, count) {
        assert_true(json_equal(count, json_object_get(json_object_get(cells, key), "event_count")));
    }
    assert_int_equal(total_of(cells, "estimated_count"), 0);
}

int64_t store_clock_us = INT64_C(1800000000000000);

static int64_t test_clock(hxs_backend *backend) {
    (void)backend;
    return store_clock_us;
}

hxs_store *empty_store(void) {
    static hxs_backend_calls calls;
    hxs_store *store;
    assert_ok(hxs_store_open_memory(&store, &test_error));
    calls = *store->backend->calls;
    calls.now_us = test_clock;
    store->backend->calls = &calls;
    return store;
}

hxs_store *new_store(int resolution, const hxs_schema *schema) {
    hxs_store *store = empty_store();
    assert_ok(hxs_store_init(store, &(hxs_layout)HXS_LAYOUT_INIT(resolution),
                             schema ? schema : &(hxs_schema)HXS_SCHEMA_INIT, &test_error));
    return store;
}

static hxs_status keep_cell(const hxs_state *state, void *cells, hxs_error *err) {
    HXS_AUTO_FREE char *line = NULL;
    HXS_TRY(hxs_state_to_json(&line, state, err));
    json_t *cell = json_loads(line, 0, NULL);
    const char *key = json_string_value(json_object_get(cell, "key"));
    assert_null(json_object_get(cells, key));
    assert_int_equal(json_object_set_new(cells, key, cell), 0);
    return HXS_OK;
}

json_t *export_cells(hxs_store *store, hxs_read_depth depth) {
    json_t *cells = json_object();
    assert_ok(hxs_state_each(store, depth, keep_cell, cells, &test_error));
    return cells;
}

json_t *export_cell(hxs_store *store, hxs_cell cell) {
    json_auto_t *cells = json_object();
    assert_ok(hxs_state_get(store, cell, HXS_READ_STATE, keep_cell, cells, &test_error));
    assert_int_equal(json_object_size(cells), 1);
    return json_incref(json_object_iter_value(json_object_iter(cells)));
}

int64_t total_of(const json_t *cells, const char *member) {
    int64_t total = 0;
    const char *key;
    json_t *cell;
    json_object_foreach((json_t *)cells, key, cell) {
        json_t *value = json_object_get(cell, member);
        assert_non_null(value);
        total += json_is_array(value) ? (int64_t)json_array_size(value) : json_integer_value(value);
    }
    return total;
}

static void steer_all(hxs_store *store, bool forward) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    HXS_AUTO(hxs_buffer_free) hxs_buffer cells = {0};
    size_t count;
    assert_ok(hxs_regions_list(&regions, &count, store, &test_error));
    for (size_t i = 0; i < count; i++)
        hxs_buffer_add(&cells, &regions[i].cell, sizeof(hxs_cell));
    assert_ok((forward ? hxs_migrate_move : hxs_migrate_rollback)(store, (hxs_cell *)cells.data,
                                                                  count, NULL, &test_error));
}

void move_all(hxs_store *store) {
    steer_all(store, true);
}

void roll_back_all(hxs_store *store) {
    steer_all(store, false);
}

void migrate_to(hxs_store *store, int resolution) {
    assert_ok(hxs_migrate_start(store, resolution, &test_error));
    move_all(store);
    assert_ok(hxs_migrate_finish(store, NULL, &test_error));
}

void expire_ids(hxs_consumer *consumer) {
    store_clock_us += 2 * 3600 * HXS_US_PER_S;
    for (bool more = true; more;)
        assert_ok(hxs_consumer_expire(&more, consumer, &test_error));
}
