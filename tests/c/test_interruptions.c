/* Something happens just before each call that the library makes on the store, one run for each. */
#include "state/slot.h"
#include "support/fleet.h"
#include "support/tap.h"
#include "support/testing.h"

typedef struct {
    hxs_store *store;
    hxs_consumer *consumer;
    fleet events;
    size_t consumed;
    int calls_left;
} scene;

static scene scene_before_a_move(int calls) {
    scene s = {new_store(7, NULL), .events = fleet_around(30.27, -97.74, 0.01, 400, 3), 200, calls};
    assert_ok(hxs_consumer_new(&s.consumer, s.store, &test_error));
    fleet_apply(s.consumer, &s.events, 0, s.consumed);
    assert_ok(hxs_migrate_start(s.store, 8, &test_error));
    return s;
}

static void scene_free(scene *s) {
    hxs_consumer_free(s->consumer);
    hxs_store_close(s->store);
    fleet_free(&s->events);
}

/* The consumer knows nothing of the migration, and every event so far comes again as a retry. */
static hxs_status let_events_land(void *context) {
    scene *s = context;
    if (s->calls_left-- == 0) {
        assert_int_equal(fleet_apply(s->consumer, &s->events, 0, 400), 200);
        s->consumed = 400;
    }
    return HXS_OK;
}

static void events_that_land_in_the_middle_of_a_move_are_counted_once(void **state) {
    (void)state;
    for (int call = 0;; call++) {
        HXS_AUTO(scene_free) scene s = scene_before_a_move(call);
        hxs_store *mover = tapped_store(s.store, (tap){let_events_land, .context = &s});
        move_all(mover);
        move_all(s.store); /* the events may have brought a new region */
        assert_ok(hxs_migrate_finish(mover, NULL, &test_error));
        hxs_store_close(mover);
        assert_counts_equal(s.store, &s.events, s.consumed, 8);
        if (s.calls_left >= 0) {
            assert_true(call > 30);
            break;
        }
    }
}

static hxs_status die(void *context) {
    return --((scene *)context)->calls_left < 0 ? HXS_ERR_UNAVAILABLE : HXS_OK;
}

/* Nothing of a migration, its cutover set included, lives only in the mover's memory. */
static void another_mover_takes_over_from_one_that_died(void **state) {
    (void)state;
    for (int call = 0;; call++) {
        HXS_AUTO(scene_free) scene s = scene_before_a_move(call);
        hxs_cell region = fleet_cell(&s.events, 0, 7);
        hxs_store *dying = tapped_store(s.store, (tap){die, .context = &s});
        hxs_status status = hxs_migrate_move(dying, &region, 1, NULL, NULL);
        hxs_store_close(dying);
        assert_int_equal(fleet_apply(s.consumer, &s.events, 0, 400), 200);
        json_auto_t *cells = export_cells(s.store, HXS_READ_COUNTS);
        assert_int_equal(total_of(cells, "event_count"), 400);

        HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
        if (status != HXS_OK)
            assert_ok(hxs_migrate_move(s.store, &region, 1, NULL, &test_error));
        assert_ok(hxs_store_layout(&layout, s.store, &test_error));
        assert_int_equal(layout.cutover_count, 1);
        migrate_to(s.store, 8);
        assert_counts_equal(s.store, &s.events, 400, 8);
        if (status == HXS_OK) {
            assert_true(call > 10);
            break;
        }
    }
}

/* As a writer that ignored the seal would, just after the commit. */
static void add_to_the_sealed_slot(const hxs_write *write, void *context) {
    static char sealed[HXS_NAME_SIZE];
    scene *s = context;
    HXS_AUTO(hxs_slot_free) hxs_slot slot = HXS_SLOT_EMPTY;
    if (write->name[0] == 's') {
        assert_ok(hxs_slot_decode(&slot, write->head, &test_error));
        if (slot.state == HXS_SLOT_SEALED)
            memcpy(sealed, write->name, strlen(write->name) + 1);
    } else if (*sealed && s->calls_left-- == 0) {
        hxs_read read = {sealed};
        HXS_AUTO(hxs_buffer_free) hxs_buffer head = {0};
        assert_ok(hxs_store_read(s->store, &read, 1, &test_error));
        assert_ok(hxs_slot_decode(&slot, read.head, &test_error));
        slot.counts.event_count++;
        assert_ok(hxs_slot_encode(&head, &slot, &test_error));
        assert_ok(hxs_store_swap(&(bool){0}, s->store, sealed, &read.stamp, hxs_buffer_span(&head),
                                 &test_error));
    }
}

static void a_source_that_changed_after_its_seal_is_kept(void **state) {
    (void)state;
    HXS_AUTO(scene_free) scene s = scene_before_a_move(0);
    hxs_cell region = fleet_cell(&s.events, 0, 7);
    hxs_store *mover = tapped_store(s.store, (tap){NULL, add_to_the_sealed_slot, &s});
    assert_fails(hxs_migrate_move(mover, &region, 1, NULL, &test_error), HXS_ERR_CORRUPT,
                 "it was kept");
    hxs_store_close(mover);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_that_land_in_the_middle_of_a_move_are_counted_once),
        cmocka_unit_test(another_mover_takes_over_from_one_that_died),
        cmocka_unit_test(a_source_that_changed_after_its_seal_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
