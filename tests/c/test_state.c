/* Admitting events, the fold rules, expiry, and importing. */
#include "state/fields.h"
#include "support/fleet.h"
#include "support/testing.h"

#define BERLIN UINT64_C(0x871f1d489ffffff)

/* An event near the middle of that cell. */
typedef struct {
    const char *id;
    int64_t offset;
    int64_t time_s;
    const char *asset, *tile, *version, *litres, *speed, *route;
} row;

/* Returns a letter for each outcome: admitted, duplicate, redelivered, and the rejections. */
static const char *apply_rows(hxs_consumer *consumer, int32_t partition, const row *rows,
                              size_t count, bool with_fields) {
    enum { MOST = 16, COLUMNS = 7 };
    static char letters[MOST + 1];
    double lat_deg[MOST], lon_deg[MOST];
    int64_t times_us[MOST], offsets[MOST];
    int32_t partitions[MOST];
    text_column columns[COLUMNS] = {0};
    for (size_t i = 0; i < count; i++) {
        const row *r = &rows[i];
        const char *texts[COLUMNS] = {r->id,     r->asset, r->tile, r->version,
                                      r->litres, r->speed, r->route};
        for (size_t c = 0; c < COLUMNS; c++)
            text_column_add(&columns[c], "%s", texts[c] ? texts[c] : "");
        lat_deg[i] = r->time_s < 0 ? 91 : 52.52;
        lon_deg[i] = 13.405 + (double)(r->time_s % 7) * 1e-3;
        times_us[i] = r->time_s ? r->time_s * HXS_US_PER_S : HXS_NO_TIME;
        offsets[i] = r->offset;
        partitions[i] = partition;
    }
    hxs_texts speed = text_column_texts(&columns[5]), route = text_column_texts(&columns[6]);
    hxs_field_column fields[] = {{"litres", text_column_texts(&columns[4])},
                                 {"top", speed},
                                 {"low", speed},
                                 {"routes", route},
                                 {"route", route}};
    hxs_events events = {.count = count,
                         .lat_deg = lat_deg,
                         .lon_deg = lon_deg,
                         .time_us = times_us,
                         .id = text_column_texts(&columns[0]),
                         .asset = text_column_texts(&columns[1]),
                         .tile = text_column_texts(&columns[2]),
                         .tile_version = text_column_texts(&columns[3]),
                         .fields = fields,
                         .field_count = with_fields ? HXS_COUNT_OF(fields) : 0,
                         .partition = partition >= 0 ? partitions : NULL,
                         .offset = partition >= 0 ? offsets : NULL};
    uint8_t outcomes[MOST];
    assert_ok(hxs_consumer_apply(outcomes, consumer, &events, &test_error));
    for (size_t i = 0; i < count; i++)
        letters[i] = "adrPILV"[outcomes[i]];
    letters[count] = '\0';
    for (size_t c = 0; c < COLUMNS; c++)
        text_column_free(&columns[c]);
    return letters;
}

#define APPLY(consumer, partition, with_fields, ...)                                               \
    apply_rows(consumer, partition, (row[]){__VA_ARGS__}, HXS_COUNT_OF(((row[]){__VA_ARGS__})),    \
               with_fields)

static hxs_consumer *new_consumer(hxs_store *store, int partitions) {
    hxs_consumer *consumer;
    assert_ok(hxs_consumer_new(&consumer, store, &test_error));
    for (int i = 0; i < partitions; i++)
        assert_ok(hxs_consumer_partition(&(int32_t){0}, consumer, i ? "t/1" : "t/0", &test_error));
    return consumer;
}

static hxs_store *store_with_fields(void) {
    hxs_schema schema = HXS_SCHEMA_INIT;
    const char *names[HXS_RULE_COUNT] = {"litres", "top", "low", "routes", "route"};
    for (hxs_rule rule = 0; rule < HXS_RULE_COUNT; rule++)
        assert_ok(hxs_schema_add(&schema, names[rule], rule, &test_error));
    return new_store(7, &schema);
}

static void assert_member(const json_t *cell, const char *name, const char *expected) {
    HXS_AUTO_FREE char *text = json_dumps(json_object_get(cell, name), JSON_ENCODE_ANY);
    assert_string_equal(text ? text : "missing", expected);
}

static int64_t stored_total(hxs_store *store, const char *member) {
    json_auto_t *cells = export_cells(store, HXS_READ_STATE);
    return total_of(cells, member);
}

static void retries_and_redeliveries_are_told_apart(void **state) {
    (void)state;
    hxs_store *store = new_store(7, NULL);
    hxs_consumer *crashed = new_consumer(store, 2), *next = new_consumer(store, 2);
    assert_string_equal(APPLY(crashed, 0, false, {"x", 0}, {"y", 1}, {"x", 2}), "aad");
    assert_string_equal(APPLY(crashed, 0, false, {"z", 3}, {NULL, 4}), "aa");
    assert_string_equal(APPLY(next, 0, false, {"y", 1}, {"z", 3}, {NULL, 4}, {"z", 5}, {NULL, 6}),
                        "rrrda");
    assert_string_equal(APPLY(next, 1, false, {"y", 0}, {NULL, 4}), "da");
    assert_int_equal(stored_total(store, "event_count"), 6);
    hxs_consumer_free(crashed);
    hxs_consumer_free(next);
    hxs_store_close(store);
}

static void unusable_events_are_rejected_with_their_reason(void **state) {
    (void)state;
    char long_id[HXS_MAX_TEXT + 2] = {0};
    memset(long_id, 'x', HXS_MAX_TEXT + 1);
    hxs_store *store = store_with_fields();
    hxs_consumer *consumer = new_consumer(store, 0);
    assert_string_equal(APPLY(consumer, -1, true, {"a", .time_s = -1}, {NULL}, {long_id},
                              {long_id + 1}, {"b", .litres = "1.5"}, {"c", .speed = "fast"},
                              {"d", .tile = "t", .version = "v2"}, {"e", .litres = "2.0"}),
                        "PILaVVVa");
    assert_int_equal(stored_total(store, "litres"), 2);
    /* Milliseconds taken for seconds: no backup could hold the year 55840. */
    assert_string_equal(APPLY(consumer, -1, true, {"f", .time_s = 1700000000000}), "V");
    hxs_consumer_free(consumer);
    hxs_store_close(store);
}

static void every_field_follows_its_rule_through_moves(void **state) {
    (void)state;
    hxs_store *store = store_with_fields();
    hxs_consumer *consumer = new_consumer(store, 0);
    APPLY(consumer, -1, true, {"a", 0, 1700000003, "bus", "t1", "9", "7", "12.5", "007"},
          {"b", 0, 1700000002, "bus", "t1", "10", "-20", "-3", "12"});
    APPLY(consumer, -1, true, {"b", 0, 1700000009, "bus", "t1", "99", "1000", "99", "retry"},
          {"c", 0, 1700000001, "b\xff", "t2", "-1", "100", "-2.5", "N\"1"});
    for (int round = 0; round < 2; round++) {
        json_auto_t *cell = export_cell(store, BERLIN);
        assert_member(cell, "event_count", "3");
        assert_member(cell, "last_seen", "\"2023-11-14T22:13:23Z\"");
        assert_member(json_object_get(json_object_get(cell, "positions"), "bus"), "time",
                      "\"2023-11-14T22:13:23Z\"");
        assert_non_null(json_object_get(json_object_get(cell, "positions"), "\xef\xbf\xbd"
                                                                            "62ff"));
        assert_member(cell, "tile_versions", "{\"t1\": 10, \"t2\": -1}");
        assert_member(cell, "litres", "87");
        assert_member(cell, "estimated_sums", "{\"litres\": 0}");
        assert_member(cell, "top", "12.5");
        assert_member(cell, "low", "-3");
        assert_member(cell, "routes", "[\"007\", 12, \"N\\\"1\"]");
        assert_member(cell, "route", "\"007\"");
        assert_ok(hxs_migrate_start(store, 10, &test_error));
        move_all(store);
        assert_int_equal(stored_total(store, "litres"), 87);
        roll_back_all(store);
    }
    hxs_consumer_free(consumer);
    hxs_store_close(store);
}

static void ids_outlive_the_window_while_a_partition_lags(void **state) {
    (void)state;
    hxs_store *store = new_store(7, NULL);
    hxs_consumer *consumer = new_consumer(store, 2), *stalled = new_consumer(store, 2);
    assert_string_equal(APPLY(consumer, 0, false, {"x", 0}), "a");
    store_clock_us += 5 * 3600 * HXS_US_PER_S;
    hxs_consumer_mark_end(consumer, 0, 1, store_clock_us);
    hxs_consumer_mark_end(consumer, 1, 1, store_clock_us);
    expire_ids(consumer);
    assert_int_equal(stored_total(store, "dedup_keys"), 1);
    assert_string_equal(APPLY(consumer, 1, false, {"x", 0}), "d");
    expire_ids(consumer);
    assert_int_equal(stored_total(store, "dedup_keys"), 0);
    assert_string_equal(APPLY(stalled, 0, false, {"x", 0}), "r");
    assert_int_equal(stored_total(store, "event_count"), 1);
    hxs_consumer_free(stalled);
    hxs_consumer_free(consumer);
    hxs_store_close(store);
}

static int64_t stored_bytes(hxs_store *store) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    int64_t bytes = 0;
    assert_ok(hxs_regions_list(&regions, &count, store, &test_error));
    for (size_t i = 0; i < count; i++)
        bytes += regions[i].counts.bytes;
    return bytes;
}

static void state_stays_bounded_on_an_endless_stream(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 0.01, 60000, 3);
    hxs_store *store = new_store(7, NULL);
    hxs_consumer *consumer = new_consumer(store, 0);
    int64_t largest[2] = {0};
    for (size_t first = 0; first < events.count; first += 200) {
        assert_int_equal(fleet_apply(consumer, &events, first, first + 200), 200);
        store_clock_us += 300 * HXS_US_PER_S;
        assert_ok(hxs_consumer_expire(NULL, consumer, &test_error));
        int64_t bytes = stored_bytes(store), *peak = &largest[first > events.count / 5];
        *peak = HXS_MAX(*peak, bytes);
    }
    assert_true(largest[1] < largest[0] * 5 / 4);
    assert_int_equal(fleet_consume(store, &events, events.count - 2400, events.count), 0);
    assert_counts_equal(store, &events, events.count, 7);
    hxs_consumer_free(consumer);
    hxs_store_close(store);
}

static hxs_status import_text(hxs_import_totals *totals, hxs_store *store, const char *lines) {
    *totals = (hxs_import_totals){0};
    return hxs_state_import(totals, store, lines, strlen(lines), 1, &test_error);
}

static void a_backup_restores_everything_once(void **state) {
    (void)state;
    hxs_store *store = store_with_fields(), *restored = store_with_fields();
    hxs_consumer *consumer = new_consumer(store, 1);
    APPLY(consumer, 0, true, {"old", 0, 1700000003, "bus", "t1", "9", "7", "12.5", "A"});
    hxs_consumer_complete(consumer, 0);
    expire_ids(consumer);
    APPLY(consumer, -1, true, {"\x80", 0, 1700000001, "van", "t2", "1", "5", "3", "B"});
    migrate_to(store, 8);
    migrate_to(store, 7);

    json_auto_t *backup = export_cells(store, HXS_READ_FULL);
    HXS_AUTO(hxs_buffer_free) hxs_buffer lines = {0};
    const char *key;
    json_t *cell;
    json_object_foreach(backup, key, cell) {
        HXS_AUTO_FREE char *line = json_dumps(cell, 0);
        hxs_buffer_printf(&lines, "%s\r\n\n", line);
    }
    hxs_import_totals totals;
    assert_ok(import_text(&totals, restored, hxs_buffer_span(&lines).data));
    assert_int_equal(totals.imported, json_object_size(backup));
    assert_ok(import_text(&totals, restored, hxs_buffer_span(&lines).data));
    assert_int_equal(totals.unchanged, json_object_size(backup));
    json_auto_t *again = export_cells(restored, HXS_READ_FULL);
    assert_true(json_equal(backup, again));

    hxs_consumer *resumed = new_consumer(restored, 1);
    assert_string_equal(APPLY(resumed, 0, false, {"old", 0, 1700000003}, {"\x80", 1, 1700000001}),
                        "rd");
    hxs_consumer_free(resumed);
    hxs_consumer_free(consumer);
    hxs_store_close(restored);
    hxs_store_close(store);
}

static void an_import_refuses_what_it_cannot_keep(void **state) {
    (void)state;
#define LINE(members) "{\"key\": \"7:871f1d489ffffff\", " members "}\n"
    static const struct {
        const char *lines, *words;
    } cases[] = {
        {LINE("\"fuel\": 3"), "line 1: field \"fuel\" has no fold rule"},
        {"\n" LINE("\"event_count\": -1"), "line 2: \"event_count\""},
        {LINE("\"event_count\": 1.5"), "a whole number"},
        {LINE("\"last_seen\": \"soon\""), "last_seen"},
        {LINE("\"positions\": {\"a\": {\"lat\": 1, \"lon\": 2, \"speed\": 3}}"), "positions"},
        {LINE("\"dedup_keys\": [\"a\"], \"dedup_positions\": [[52.52, 13.405]]"), "counted"},
        {"{\"key\": \"8:881f1d4d61fffff\"}", "resolution, 7"},
        {"[]", "not a JSON object"},
    };
    hxs_store *store = new_store(7, NULL);
    hxs_import_totals totals;
    for (size_t i = 0; i < HXS_COUNT_OF(cases); i++)
        assert_fails(import_text(&totals, store, cases[i].lines), HXS_ERR_INPUT, cases[i].words);
    assert_fails(import_text(&totals, store, LINE("\"event_count\": 4") LINE("\"event_count\": 5")),
                 HXS_ERR_STATE, "line 2: cell 871f1d489ffffff already has other state");
    assert_int_equal(stored_total(store, "event_count"), 4);
    hxs_store_close(store);
}

static void short_numbers_read_as_the_c_library_reads_them(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 200000; round++) {
        char text[20] = {0}, *end;
        for (size_t at = 0, size = hxs_random(&seed) % 19; at < size; at++)
            text[at] = "0000123456789123456789.-"[hxs_random(&seed) % (at == 0 ? 24 : 23)];
        double real = strtod(text, &end);
        hxs_number number;
        bool is_number = end > text && !*end;
        assert_int_equal(hxs_number_parse(&number, hxs_span_of(text)), is_number);
        assert_true(!is_number || number.real == real);
        if (is_number && !strchr(text, '.'))
            assert_true(number.is_whole && number.whole == strtoll(text, NULL, 10));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_numbers_read_as_the_c_library_reads_them),
        cmocka_unit_test(retries_and_redeliveries_are_told_apart),
        cmocka_unit_test(unusable_events_are_rejected_with_their_reason),
        cmocka_unit_test(every_field_follows_its_rule_through_moves),
        cmocka_unit_test(ids_outlive_the_window_while_a_partition_lags),
        cmocka_unit_test(state_stays_bounded_on_an_endless_stream),
        cmocka_unit_test(a_backup_restores_everything_once),
        cmocka_unit_test(an_import_refuses_what_it_cannot_keep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
