/* Migrations through the public API, one step at a time. test_simulation.c adds races and faults.
 */
#include <h3/h3api.h>

#include "migrate/recount.h"
#include "state/slot.h"
#include "support/fleet.h"
#include "support/tap.h"
#include "support/testing.h"

static fleet austin(size_t count) {
    return fleet_around(30.27, -97.74, 0.05, count, 1);
}

static int64_t member(const json_t *cell, const char *name) {
    return json_integer_value(json_object_get(cell, name));
}

static void import_line(hxs_store *store, const char *line) {
    assert_ok(hxs_state_import(&(hxs_import_totals){0}, store, line, strlen(line), 1, &test_error));
}

/* Children do not tile their parent, and a new cell draws from several regions. */
static void recent_events_land_exactly_where_they_happened(void **state) {
    (void)state;
    static const struct {
        double lat_deg, lon_deg, radius_deg;
        int path[4];
    } cases[] = {
        {30.27, -97.74, 0.05, {7, 8, 7, 9}},   {30.27, -97.74, 0.05, {9, 6, 9, 8}},
        {64.7, 10.536199, 0.05, {6, 8, 5, 7}}, /* a pentagon, where five faces meet */
        {-17.0, 180.0, 0.05, {7, 8, 6, 7}},    {89.95, 0.0, 0.05, {7, 9, 8, 5}},
    };
    for (size_t i = 0; i < HXS_COUNT_OF(cases); i++) {
        HXS_AUTO(fleet_free)
        fleet events =
            fleet_around(cases[i].lat_deg, cases[i].lon_deg, cases[i].radius_deg, 4000, i);
        hxs_store *store = new_store(cases[i].path[0], NULL);
        hxs_consumer *running;
        assert_ok(hxs_consumer_new(&running, store, &test_error));
        assert_int_equal(fleet_apply(running, &events, 0, 1000), 1000);
        for (size_t step = 1; step < 4; step++) {
            size_t done = step * 1000;
            assert_ok(hxs_migrate_start(store, cases[i].path[step], &test_error));
            move_all(store);
            assert_counts_equal(store, &events, done, cases[i].path[step]);
            assert_int_equal(fleet_apply(running, &events, 0, done + 500), 500);
            assert_ok(hxs_migrate_finish(store, NULL, &test_error));
            assert_int_equal(fleet_apply(running, &events, 0, done + 1000), 500);
            assert_counts_equal(store, &events, done + 1000, cases[i].path[step]);
            assert_int_equal(fleet_consume(store, &events, 0, done + 1000), 0);
        }
        hxs_consumer_free(running);
        hxs_store_close(store);
    }
}

static void a_region_larger_than_a_chunk_moves_whole(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 0.02, 150000, 2);
    hxs_store *store = new_store(4, NULL);
    assert_int_equal(fleet_consume(store, &events, 0, events.count), events.count);
    migrate_to(store, 7);
    assert_counts_equal(store, &events, events.count, 7);
    assert_int_equal(fleet_consume(store, &events, 0, events.count), 0);
    hxs_store_close(store);
}

static void older_counts_are_split_to_the_unit_and_marked(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = austin(30000);
    hxs_store *store = new_store(7, NULL);
    hxs_consumer *consumer;
    assert_ok(hxs_consumer_new(&consumer, store, &test_error));
    fleet_apply(consumer, &events, 0, 20000);
    expire_ids(consumer);
    fleet_apply(consumer, &events, 20000, 30000);
    migrate_to(store, 8);
    json_auto_t *cells = export_cells(store, HXS_READ_FULL);
    assert_int_equal(total_of(cells, "event_count"), 30000);
    assert_int_equal(total_of(cells, "estimated_count"), 20000);
    assert_int_equal(total_of(cells, "dedup_keys"), 10000);

    hxs_store *direct = new_store(8, NULL);
    fleet_consume(direct, &events, 0, 30000);
    json_auto_t *truth = export_cells(direct, HXS_READ_COUNTS);
    const char *key;
    json_t *true_cell;
    json_object_foreach(truth, key, true_cell) {
        json_t *cell = json_object_get(cells, key);
        int64_t exact = member(cell, "event_count") - member(cell, "estimated_count");
        assert_int_in_range(member(true_cell, "event_count"), exact,
                            exact + member(cell, "estimate_pool"));
    }
    hxs_consumer_free(consumer);
    hxs_store_close(direct);
    hxs_store_close(store);
}

/* Their records name more slots than one chunk of records may. */
static void ids_expire_in_many_regions_with_wide_covers(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 3, 8000, 3);
    hxs_store *store = new_store(4, NULL);
    hxs_consumer *consumer;
    assert_ok(hxs_consumer_new(&consumer, store, &test_error));
    fleet_apply(consumer, &events, 0, events.count);
    assert_ok(hxs_migrate_start(store, 7, &test_error));
    move_all(store);
    expire_ids(consumer);
    json_auto_t *cells = export_cells(store, HXS_READ_STATE);
    assert_int_equal(total_of(cells, "dedup_keys"), 0);
    assert_counts_equal(store, &events, events.count, 7);
    hxs_consumer_free(consumer);
    hxs_store_close(store);
}

/* As when a retry came after its window, and a recount took it out again but left its id. */
static void a_region_with_more_ids_than_events_still_moves(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 0.05, 300, 4);
    hxs_store *store = new_store(3, NULL);
    fleet_consume(store, &events, 0, events.count);
    hxs_correction fewer = {fleet_cell(&events, 0, 3), 0, &(hxs_counts){.event_count = -1}};
    assert_ok(hxs_regions_correct(store, 0, &fewer, 1, &test_error));
    for (int resolution = 5; resolution <= 7; resolution += 2) {
        migrate_to(store, resolution);
        json_auto_t *cells = export_cells(store, HXS_READ_STATE);
        assert_int_equal(total_of(cells, "event_count"), 299);
        assert_int_equal(total_of(cells, "estimated_count"), 299);
        assert_int_equal(fleet_consume(store, &events, 0, events.count), 0);
    }
    hxs_store_close(store);
}

/* Integer division would drop a remainder, and a pentagon has only six children. */
static void note_place(const hxs_write *write, void *places) {
    HXS_AUTO(hxs_slot_free) hxs_slot slot = HXS_SLOT_EMPTY;
    if (strncmp(write->name, "s:", 2) == 0)
        assert_ok(hxs_slot_decode(&slot, write->head, &test_error));
    if (slot.received_count > 0)
        *(uint64_t *)places |= UINT64_C(1) << (slot.received_count - 1);
}

/* A process that looked elsewhere would copy the ids again. */
static void a_recount_notes_what_it_copied_at_each_sources_place(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = austin(3000);
    hxs_store *store = new_store(7, NULL);
    fleet_consume(store, &events, 0, events.count);
    assert_ok(hxs_migrate_start(store, 8, &test_error));
    move_all(store);
    hxs_cell region;
    hxs_region moved;
    assert_int_equal(latLngToCell(&(LatLng){degsToRads(30.27), degsToRads(-97.74)}, 7, &region), 0);
    assert_ok(hxs_regions_read(&moved, store, &region, 1, &test_error));
    uint64_t places = 0;
    hxs_store *watched = tapped_store(store, (tap){NULL, note_place, &places});
    hxs_correction none = {region, (uint64_t)moved.generation, (hxs_counts[64]){{0}}};
    assert_ok(hxs_regions_correct(watched, 0, &none, 1, &test_error));
    assert_int_equal(__builtin_popcountll(places), moved.slot_count);
    hxs_store_close(watched);
    hxs_store_close(store);
}

static void an_imported_count_is_shared_over_the_whole_cover(void **state) {
    (void)state;
    H3Index pentagons[12];
    assert_int_equal(getPentagons(7, pentagons), E_SUCCESS);
    const hxs_cell parents[] = {UINT64_C(0x871f1d489ffffff), pentagons[3]};
    for (size_t i = 0; i < HXS_COUNT_OF(parents); i++) {
        HXS_AUTO(hxs_buffer_free) hxs_buffer line = {0};
        hxs_buffer_printf(&line,
                          "{\"key\": \"7:%llx\", \"event_count\": 2100003, \"dedup_keys\": [\"a\", "
                          "\"b\"], \"tile_versions\": {\"t\": 4}, \"last_seen\": 1700000000}",
                          (unsigned long long)parents[i]);
        hxs_store *store = new_store(7, NULL);
        import_line(store, line.data);
        json_auto_t *before = export_cells(store, HXS_READ_FULL);
        assert_ok(hxs_migrate_start(store, 8, &test_error));
        move_all(store);
        json_auto_t *cells = export_cells(store, HXS_READ_STATE);
        json_auto_t *ids = json_pack("[ss]", "a", "b"), *tiles = json_pack("{si}", "t", 4);
        assert_int_equal(total_of(cells, "event_count"), 2100003);
        assert_int_equal(total_of(cells, "estimated_count"), 2100003);
        const char *key;
        json_t *cell;
        size_t counted = 0;
        json_object_foreach(cells, key, cell) {
            counted += member(cell, "event_count") > 0;
            assert_true(json_equal(json_object_get(cell, "dedup_keys"), ids));
            assert_true(json_equal(json_object_get(cell, "tile_versions"), tiles));
            assert_string_equal(json_string_value(json_object_get(cell, "last_seen")),
                                "2023-11-14T22:13:20Z");
        }
        assert_int_equal(counted, i == 0 ? 13 : 11);

        roll_back_all(store);
        assert_ok(hxs_migrate_abandon(store, &test_error));
        import_line(store, line.data);
        json_auto_t *after = export_cells(store, HXS_READ_FULL);
        assert_true(json_equal(before, after));
        hxs_store_close(store);
    }
}

static void sort_ids(json_t *cells) {
    const char *key;
    json_t *cell;
    json_object_foreach(cells, key, cell) {
        json_t *ids = json_object_get(cell, "dedup_keys"), *set = json_object();
        for (size_t i = 0; i < json_array_size(ids); i++)
            json_object_set_new(set, json_string_value(json_array_get(ids, i)), json_true());
        assert_int_equal(json_object_size(set), json_array_size(ids));
        json_object_set_new(cell, "dedup_keys", set);
    }
}

static void a_rollback_is_exact_with_the_events_since(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = austin(6000);
    json_t *exports[2];
    for (int moves = 0; moves < 2; moves++) {
        hxs_store *store = new_store(7, NULL);
        hxs_consumer *consumer;
        assert_ok(hxs_consumer_new(&consumer, store, &test_error));
        fleet_apply(consumer, &events, 0, 2000);
        expire_ids(consumer);
        fleet_apply(consumer, &events, 2000, 4000);
        assert_ok(hxs_migrate_start(store, 9, &test_error));
        if (moves)
            move_all(store);
        assert_int_equal(fleet_apply(consumer, &events, 3000, 6000), 2000);
        roll_back_all(store);
        assert_int_equal(fleet_apply(consumer, &events, 2000, 6000), 0);
        sort_ids(exports[moves] = export_cells(store, HXS_READ_STATE));
        hxs_consumer_free(consumer);
        hxs_store_close(store);
    }
    assert_true(json_equal(exports[0], exports[1]));
    json_decref(exports[0]);
    json_decref(exports[1]);
}

static void the_layout_and_readers_follow_each_region(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = austin(5000);
    hxs_store *store = new_store(7, NULL);
    fleet_consume(store, &events, 0, events.count);
    hxs_cell region;
    assert_ok(hxs_points_to_cells(&region, &(double){30.27}, &(double){-97.74}, 1, 7, &test_error));
    json_auto_t *before = export_cell(store, region);
    assert_ok(hxs_migrate_start(store, 8, &test_error));
    assert_ok(hxs_migrate_move(store, &region, 1, NULL, &test_error));

    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    assert_ok(hxs_store_refresh_layout(&layout, store, &test_error));
    assert_int_equal(layout.target, 8);
    assert_int_equal(layout.cutover_count, 1);
    assert_int_equal(layout.cutover[0], region);
    json_auto_t *moved = export_cell(store, region), *cells = export_cells(store, HXS_READ_COUNTS);
    assert_int_equal(member(moved, "event_count"), member(before, "event_count"));
    assert_int_equal(json_array_size(json_object_get(moved, "moved_to")), 19);
    assert_int_equal(total_of(cells, "event_count"), 5000);

    /* Only the middle child lies wholly within its parent. */
    H3Index children[7];
    assert_int_equal(cellToChildren(region, 8, children), E_SUCCESS);
    for (size_t i = 0; i < 7; i++) {
        json_auto_t *child = export_cell(store, children[i]);
        assert_int_equal(json_array_size(json_object_get(child, "pending_regions")) > 0, i > 0);
    }

    assert_ok(hxs_migrate_rollback(store, &region, 1, NULL, &test_error));
    assert_ok(hxs_store_refresh_layout(&layout, store, &test_error));
    assert_int_equal(layout.cutover_count, 0);
    move_all(store);
    assert_ok(hxs_migrate_finish(store, NULL, &test_error));
    assert_ok(hxs_store_refresh_layout(&layout, store, &test_error));
    assert_int_equal(layout.resolution, 8);
    assert_int_equal(layout.target, HXS_NO_TARGET);
    json_auto_t *retired = export_cell(store, region), *middle = export_cell(store, children[0]);
    assert_null(json_object_get(retired, "event_count"));
    assert_int_equal(json_array_size(json_object_get(retired, "moved_to")), 19);
    assert_int_equal(
        strtoull(json_string_value(json_array_get(json_object_get(middle, "migrated_from"), 0)),
                 NULL, 16),
        region);
    hxs_store_close(store);
}

/* At a region's corner, an event can lie in a new cell that shares no area with the region. */
static void a_cell_names_every_region_that_may_yet_bring_it_events(void **state) {
    (void)state;
    H3Index regions[37];
    assert_int_equal(gridDisk(UINT64_C(0x871f1d489ffffff), 3, regions), E_SUCCESS);
    for (size_t i = 0; i < 6 * HXS_COUNT_OF(regions); i++) {
        CellBoundary boundary;
        assert_int_equal(cellToBoundary(regions[i / 6], &boundary), E_SUCCESS);
        LatLng corner = boundary.verts[i % 6];
        fleet event = {1, &(double){radsToDegs(corner.lat)}, &(double){radsToDegs(corner.lng)}};
        hxs_store *store = new_store(7, NULL);
        fleet_consume(store, &event, 0, 1);
        assert_ok(hxs_migrate_start(store, 8, &test_error));
        json_auto_t *cell = export_cell(store, fleet_cell(&event, 0, 8));
        assert_int_equal(json_array_size(json_object_get(cell, "pending_regions")), 1);
        hxs_store_close(store);
    }
}

static void steps_out_of_order_are_refused(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = austin(500);
    hxs_store *store = new_store(7, NULL);
    fleet_consume(store, &events, 0, events.count);
    hxs_cell region = fleet_cell(&events, 0, 7), child = fleet_cell(&events, 0, 8);
    hxs_error *err = &test_error;
    assert_fails(hxs_migrate_move(store, &region, 1, NULL, err), HXS_ERR_STATE, "no migration");
    assert_fails(hxs_migrate_start(store, 7, err), HXS_ERR_STATE, "already at");
    assert_fails(hxs_migrate_start(store, 15, err), HXS_ERR_LIMIT, "at most 6");
    assert_ok(hxs_migrate_start(store, 8, err));
    assert_ok(hxs_migrate_start(store, 8, err));
    assert_fails(hxs_migrate_start(store, 9, err), HXS_ERR_STATE, "under way");
    assert_fails(hxs_migrate_move(store, &child, 1, NULL, err), HXS_ERR_INPUT, "resolution, 7");
    store_clock_us++;
    assert_ok(hxs_migrate_move(store, &region, 1, NULL, err));
    assert_fails(hxs_migrate_finish(store, NULL, err), HXS_ERR_STATE, "remain");
    assert_fails(hxs_migrate_abandon(store, err), HXS_ERR_STATE, "rollback --all");
    roll_back_all(store);
    assert_ok(hxs_migrate_abandon(store, err));
    migrate_to(store, 6);
    assert_fails(hxs_migrate_rollback(store, &region, 1, NULL, err), HXS_ERR_STATE, "no migration");
    assert_counts_equal(store, &events, events.count, 6);
    hxs_store_close(store);
}

static bool stop_at_once(void *context, size_t done, size_t total) {
    (void)context;
    return done == total;
}

static void a_finish_that_was_stopped_reads_whole_and_resumes(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = austin(9000);
    hxs_store *store = new_store(8, NULL);
    fleet_consume(store, &events, 0, 6000);
    assert_ok(hxs_migrate_start(store, 9, &test_error));
    move_all(store);
    assert_fails(hxs_migrate_finish(store, &(hxs_progress){stop_at_once}, &test_error),
                 HXS_ERR_CANCELLED, "resume");
    hxs_cell region = fleet_cell(&events, 0, 8);
    assert_fails(hxs_migrate_rollback(store, &region, 1, NULL, &test_error), HXS_ERR_STATE,
                 "point of no return");
    assert_counts_equal(store, &events, 6000, 9);
    assert_int_equal(fleet_consume(store, &events, 0, 9000), 3000);
    assert_ok(hxs_migrate_finish(store, NULL, &test_error));
    assert_counts_equal(store, &events, 9000, 9);
    hxs_store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recent_events_land_exactly_where_they_happened),
        cmocka_unit_test(a_region_larger_than_a_chunk_moves_whole),
        cmocka_unit_test(older_counts_are_split_to_the_unit_and_marked),
        cmocka_unit_test(ids_expire_in_many_regions_with_wide_covers),
        cmocka_unit_test(a_region_with_more_ids_than_events_still_moves),
        cmocka_unit_test(a_recount_notes_what_it_copied_at_each_sources_place),
        cmocka_unit_test(an_imported_count_is_shared_over_the_whole_cover),
        cmocka_unit_test(a_rollback_is_exact_with_the_events_since),
        cmocka_unit_test(the_layout_and_readers_follow_each_region),
        cmocka_unit_test(a_cell_names_every_region_that_may_yet_bring_it_events),
        cmocka_unit_test(steps_out_of_order_are_refused),
        cmocka_unit_test(a_finish_that_was_stopped_reads_whole_and_resumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
