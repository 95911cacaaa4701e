/* Batches too large for the simulator: those that take two threads, or outgrow the cache. */
#include "base/sort.h"
#include "consume/consumer.h"
#include "support/fleet.h"
#include "support/tap.h"
#include "support/testing.h"

static void a_batch_of_several_pieces_recovers_from_lost_swaps(void **state) {
    (void)state;
    enum { SEEN = 1000, RIVALS = 3000, ALL = 120000 };
    hxs_store *store = new_store(7, NULL);
    fleet events = fleet_around(30.27, -97.74, 0.1, ALL, 1);
    hxs_consumer *stale;
    assert_ok(hxs_consumer_new(&stale, store, &test_error));
    fleet_apply(stale, &events, 0, SEEN);
    fleet_consume(store, &events, SEEN, RIVALS);
    assert_ok(hxs_migrate_start(store, 8, &test_error));
    move_all(store);
    assert_int_equal(fleet_apply(stale, &events, 0, ALL), ALL - RIVALS);
    hxs_consumer_free(stale);
    move_all(store);
    assert_ok(hxs_migrate_finish(store, NULL, &test_error));
    assert_counts_equal(store, &events, ALL, 8);
    fleet_free(&events);
    hxs_store_close(store);
}

static hxs_status count_down(void *calls_left) {
    return (*(int *)calls_left)-- == 0 ? HXS_ERR_UNAVAILABLE : HXS_OK;
}

static void a_store_that_fails_at_any_call_of_a_large_batch_loses_nothing(void **state) {
    (void)state;
    enum { ALL = 60000 };
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 0.1, ALL, 1);
    HXS_AUTO(text_column_free) text_column ids = {0};
    for (size_t i = 0; i < ALL; i++)
        text_column_add(&ids, "e%zu", i);
    hxs_events batch = {.count = ALL,
                        .lat_deg = events.lat_deg,
                        .lon_deg = events.lon_deg,
                        .id = text_column_texts(&ids)};
    hxs_status status = HXS_ERR_UNAVAILABLE;
    for (int call = 0; status != HXS_OK; call++) {
        int calls_left = -1;
        hxs_store *store = new_store(7, NULL);
        hxs_store *failing = tapped_store(store, (tap){count_down, NULL, &calls_left});
        hxs_consumer *consumer;
        assert_ok(hxs_consumer_new(&consumer, failing, &test_error));
        calls_left = call;
        status = hxs_consumer_apply(NULL, consumer, &batch, &test_error);
        assert_int_equal(status, calls_left < 0 ? HXS_ERR_UNAVAILABLE : HXS_OK);
        calls_left = -1;
        fleet_apply(consumer, &events, 0, ALL);
        assert_counts_equal(store, &events, ALL, 7);
        hxs_consumer_free(consumer);
        hxs_store_close(failing);
        hxs_store_close(store);
    }
}

typedef struct {
    hxs_store *store;
    int calls_left;
} mover;

static hxs_status move_when_due(void *context) {
    mover *rival = context;
    if (rival->calls_left-- == 0)
        move_all(rival->store);
    return HXS_OK;
}

static void busy_regions_may_move_before_any_call_of_a_large_batch(void **state) {
    (void)state;
    enum { SEEN = 5000, ALL = 60000 };
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 0.04, ALL, 1);
    mover rival = {.calls_left = -1};
    for (int call = 0; rival.calls_left < 0; call++) {
        rival = (mover){new_store(7, NULL), -1};
        hxs_store *watched = tapped_store(rival.store, (tap){move_when_due, NULL, &rival});
        hxs_consumer *consumer;
        assert_ok(hxs_consumer_new(&consumer, watched, &test_error));
        fleet_apply(consumer, &events, 0, SEEN);
        assert_ok(hxs_migrate_start(rival.store, 8, &test_error));
        rival.calls_left = call;
        assert_int_equal(fleet_apply(consumer, &events, 0, ALL), ALL - SEEN);
        move_all(rival.store);
        assert_counts_equal(rival.store, &events, ALL, 8);
        hxs_consumer_free(consumer);
        hxs_store_close(watched);
        hxs_store_close(rival.store);
    }
}

static void cells_with_few_ids_are_forgotten_and_still_catch_retries(void **state) {
    (void)state;
    enum { SPARSE = 140000, DENSE = 1000 };
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 5, SPARSE + DENSE, 1);
    for (size_t i = SPARSE; i < events.count; i++)
        events.lat_deg[i] = events.lon_deg[i] = 1;
    hxs_store *store = new_store(12, NULL);
    hxs_consumer *consumer;
    assert_ok(hxs_consumer_new(&consumer, store, &test_error));
    assert_int_equal(fleet_apply(consumer, &events, 0, events.count), events.count);
    assert_int_equal(consumer->cache.count, 1);
    assert_int_equal(consumer->cache.regions[0]->ids.count, DENSE);
    assert_int_equal(fleet_apply(consumer, &events, SPARSE - 5000, events.count), 0);
    hxs_consumer_free(consumer);
    hxs_store_close(store);
}

static uint64_t number_at(const void *item) {
    return *(const uint64_t *)item;
}

static void pointers_sort_by_any_bits_and_ties_keep_their_order(void **state) {
    (void)state;
    enum { COUNT = 500 };
    uint64_t seed = 1, keys[COUNT];
    void *items[COUNT];
    for (int round = 0; round < 100; round++) {
        uint64_t mask = UINT64_MAX;
        for (int i = 0; i < round % 8; i++)
            mask &= hxs_random(&seed);
        for (size_t i = 0; i < COUNT; i++) {
            keys[i] = hxs_random(&seed) & mask;
            items[i] = &keys[i];
        }
        assert_ok(hxs_sort_pointers(items, COUNT, number_at, &test_error));
        for (size_t i = 1; i < COUNT; i++) {
            const uint64_t *before = items[i - 1], *key = items[i];
            assert_true(*before < *key || (*before == *key && before < key));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_of_several_pieces_recovers_from_lost_swaps),
        cmocka_unit_test(a_store_that_fails_at_any_call_of_a_large_batch_loses_nothing),
        cmocka_unit_test(busy_regions_may_move_before_any_call_of_a_large_batch),
        cmocka_unit_test(cells_with_few_ids_are_forgotten_and_still_catch_retries),
        cmocka_unit_test(pointers_sort_by_any_bits_and_ties_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
