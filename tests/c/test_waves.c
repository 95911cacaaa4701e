/* What stops or holds a run, where a test of the command would have to forge a slot or wait. */
#include "cells/views.h"
#include "support/fleet.h"
#include "support/testing.h"
#include "waves/mover.h"
#include "waves/pace.h"
#include "waves/trend.h"

typedef struct {
    hxs_store *store;
    fleet events;
    int64_t error; /* to add to a count */
    bool has_struck;
} saboteur;

static hxs_status miscount(hxs_region_view *view, void *context, hxs_error *err) {
    const saboteur *plot = context;
    hxs_held_slot *held = &view->slots[0].held;
    held->slot.counts.event_count += plot->error;
    held->slot.changed = true;
    return hxs_slots_save(plot->store, &(hxs_slot_list){&held, 1}, err);
}

/* Between two looks of the check, so that no count is ever seen to fall. */
static bool strike_amid_traffic(void *context, const hxs_mover *mover, const hxs_wave *wave) {
    saboteur *plot = context;
    if (mover->stage != HXS_MOVER_MOVING || mover->moving_count > 0 || plot->has_struck)
        return true;
    plot->has_struck = true;
    assert_int_equal(fleet_consume(plot->store, &plot->events, 500, 1000), 500);
    hxs_control control;
    assert_ok(hxs_control_load(&control, plot->store, &test_error));
    hxs_view_walk walk = {plot->store, &control, HXS_READ_COUNTS, false, miscount, plot};
    assert_ok(hxs_views_each(&walk, wave->regions, 1, &test_error));
    return true;
}

static void an_error_of_one_event_shows_beside_traffic(void **state) {
    (void)state;
    for (int64_t error = -1; error <= 1; error++) {
        saboteur plot = {new_store(5, NULL), fleet_around(30.27, -97.74, 0.001, 1000, 1), error};
        fleet_consume(plot.store, &plot.events, 0, 500);
        assert_ok(hxs_migrate_start(plot.store, 8, &test_error));
        hxs_wave_options options = HXS_WAVE_OPTIONS_INIT;
        options.soak_us = 0;
        hxs_mover mover;
        hxs_status status =
            hxs_migrate_run(&mover, plot.store, &options,
                            &(hxs_run_hooks){strike_amid_traffic, NULL, &plot}, &test_error);
        if (error == 0)
            assert_ok(status);
        else
            assert_fails(status, HXS_ERR_CORRUPT, "moved 500 events and has admitted 500 since");
        hxs_region region;
        hxs_cell cell = fleet_cell(&plot.events, 0, 5);
        assert_ok(hxs_regions_read(&region, plot.store, &cell, 1, &test_error));
        assert_int_equal(region.moved, error == 0);
        assert_ok(hxs_mover_of(&mover, plot.store, &test_error));
        assert_int_equal(mover.stage, error == 0 ? HXS_MOVER_DONE : HXS_MOVER_FAILED);
        /* Nor does the next run move it. */
        if (error < 0)
            assert_fails(hxs_migrate_run(NULL, plot.store, &options, NULL, &test_error),
                         HXS_ERR_CORRUPT, "ids of 1000 events but counts 999");
        fleet_free(&plot.events);
        hxs_store_close(plot.store);
    }
}

static bool expire_mid_wave(void *context, const hxs_mover *mover, const hxs_wave *wave) {
    (void)wave;
    saboteur *plot = context;
    if (mover->moving_count > 0 || plot->has_struck)
        return true;
    plot->has_struck = true;
    hxs_consumer *consumer;
    assert_ok(hxs_consumer_new(&consumer, plot->store, &test_error));
    fleet_apply(consumer, &plot->events, 3000, 6000);
    expire_ids(consumer);
    fleet_apply(consumer, &plot->events, 6000, 9000);
    hxs_consumer_free(consumer);
    return true;
}

static void ids_that_expire_during_a_wave_are_no_alarm(void **state) {
    (void)state;
    saboteur plot = {new_store(5, NULL), fleet_around(30.27, -97.74, 0.01, 9000, 1)};
    fleet_consume(plot.store, &plot.events, 0, 3000);
    assert_ok(hxs_migrate_start(plot.store, 7, &test_error));
    hxs_wave_options options = HXS_WAVE_OPTIONS_INIT;
    options.soak_us = 0;
    assert_ok(hxs_migrate_run(NULL, plot.store, &options,
                              &(hxs_run_hooks){expire_mid_wave, NULL, &plot}, &test_error));
    assert_true(plot.has_struck);
    fleet_free(&plot.events);
    hxs_store_close(plot.store);
}

typedef struct {
    hxs_store *store;
    fleet events;
    size_t sent, burst, pauses;
} bystander;

/* A consumer has to help a sealed move along, so the time that it waits shows any seal. */
static void consume_in_pause(void *context) {
    bystander *by = context;
    hxs_pause pause = by->store->pause;
    by->store->pause = (hxs_pause){0};
    hxs_consumer *consumer;
    assert_ok(hxs_consumer_new(&consumer, by->store, &test_error));
    assert_uint_in_range(by->sent + by->burst, 0, by->events.count);
    fleet_apply(consumer, &by->events, by->sent, by->sent + by->burst);
    assert_int_equal(hxs_consumer_totals_of(consumer)->waited_us, 0);
    hxs_consumer_free(consumer);
    by->sent += by->burst;
    by->pauses++;
    by->store->pause = pause;
}

static void a_move_pauses_unless_events_wait_or_outrun_it(void **state) {
    (void)state;
    enum { HELD = 100000 }; /* more than one chunk */
    static const size_t bursts[] = {10, HELD * 3 / 2};
    for (size_t i = 0; i < HXS_COUNT_OF(bursts); i++) {
        bystander by = {new_store(5, NULL), fleet_around(30.27, -97.74, 0.001, 4 * HELD, 1), HELD,
                        bursts[i]};
        fleet_consume(by.store, &by.events, 0, HELD);
        assert_ok(hxs_migrate_start(by.store, 6, &test_error));
        by.store->pause = (hxs_pause){consume_in_pause, &by};
        hxs_cell cell = fleet_cell(&by.events, 0, 5);
        assert_ok(hxs_migrate_move(by.store, &cell, 1, NULL, &test_error));
        assert_true(by.burst > HELD ? by.pauses == 1 : by.pauses > 1);
        hxs_region region;
        assert_ok(hxs_regions_read(&region, by.store, &cell, 1, &test_error));
        assert_true(region.moved);
        assert_int_equal(region.counts.event_count, by.sent);
        fleet_free(&by.events);
        hxs_store_close(by.store);
    }
}

static int64_t rest_after_working(hxs_pace *pace, int64_t worked_us) {
    int64_t rest_us;
    pace->counted_us = hxs_steady_clock_us() - worked_us;
    pace->owed_us = pace->pulse_due_us = 0;
    assert_ok(hxs_pace_rest_due(&rest_us, pace, &test_error));
    return rest_us;
}

static void a_mover_rests_only_while_events_arrive(void **state) {
    (void)state;
    hxs_store *store = new_store(5, NULL);
    fleet events = fleet_around(30.27, -97.74, 0.001, 10, 1);
    hxs_cell cell = fleet_cell(&events, 0, 5);
    hxs_pace pace = {0.25, {store, &cell, 1}};
    assert_int_equal(rest_after_working(&pace, 20000), 0);
    assert_int_equal(rest_after_working(&pace, 20000), 0);
    fleet_consume(store, &events, 0, 10);
    assert_int_in_range(rest_after_working(&pace, 20000), 60000, 250000);
    pace.duty = 1;
    assert_int_equal(rest_after_working(&pace, 20000), 0);
    pace.duty = 0.25;
    pace.pulse.changed_us -= 2 * HXS_US_PER_S;
    assert_int_equal(rest_after_working(&pace, 20000), 0);

    hxs_wave_options options = HXS_WAVE_OPTIONS_INIT;
    options.duty = 25;
    assert_ok(hxs_migrate_start(store, 6, &test_error));
    assert_fails(hxs_migrate_run(NULL, store, &options, NULL, &test_error), HXS_ERR_INPUT,
                 "up to 1");
    fleet_free(&events);
    hxs_store_close(store);
}

static void a_run_that_gives_no_sign_of_life_is_lost(void **state) {
    (void)state;
    hxs_store *store = new_store(7, NULL);
    hxs_control control;
    hxs_mover mover;
    assert_ok(hxs_migrate_start(store, 8, &test_error));
    assert_ok(hxs_control_load(&control, store, &test_error));
    assert_ok(
        hxs_mover_note_save(&(hxs_mover_note){{HXS_MOVER_SOAKING}}, store, &control, &test_error));
    for (int seconds = 20; seconds <= 40; seconds += 20) {
        store_clock_us += 20 * HXS_US_PER_S;
        assert_ok(hxs_mover_of(&mover, store, &test_error));
        assert_int_equal(mover.stage, seconds < 30 ? HXS_MOVER_SOAKING : HXS_MOVER_LOST);
    }
    hxs_store_close(store);
}

static hxs_pulse_state after_silence(hxs_pulse *pulse, int seconds) {
    assert_ok(hxs_pulse_take(pulse, &test_error));
    pulse->changed_us -= seconds * HXS_US_PER_S;
    assert_ok(hxs_pulse_take(pulse, &test_error));
    return pulse->state;
}

static void a_stream_that_falls_silent_is_not_taken_for_idle(void **state) {
    (void)state;
    hxs_store *store = new_store(7, NULL);
    hxs_pulse pulse = {store};
    assert_int_equal(after_silence(&pulse, 2), HXS_PULSE_IDLE);

    /* A consumer is waiting, so the next burst may be on its way. */
    hxs_consumer *consumer;
    int32_t partition;
    assert_ok(hxs_consumer_new(&consumer, store, &test_error));
    assert_ok(hxs_consumer_partition(&partition, consumer, "topic:0", &test_error));
    hxs_consumer_mark_end(consumer, partition, 0, store_clock_us);
    assert_ok(hxs_consumer_commit(consumer, &test_error));
    assert_int_equal(after_silence(&pulse, 2), HXS_PULSE_LIVE);
    assert_int_equal(after_silence(&pulse, 60), HXS_PULSE_IDLE);

    hxs_consumer_skip_to(consumer, partition, 10);
    assert_ok(hxs_consumer_commit(consumer, &test_error));
    assert_int_equal(after_silence(&pulse, 2), HXS_PULSE_LIVE);
    assert_int_equal(after_silence(&pulse, 60), HXS_PULSE_LOST);

    hxs_consumer_complete(consumer, partition);
    assert_ok(hxs_consumer_commit(consumer, &test_error));
    assert_int_equal(after_silence(&pulse, 0), HXS_PULSE_IDLE);
    hxs_consumer_free(consumer);
    hxs_store_close(store);
}

/* A minute of a 10,000/s topic whose group commits every five seconds. */
static hxs_trend lag_growing_by(int64_t per_s, int phase) {
    hxs_trend trend = {0};
    for (int64_t half_s = 0; half_s < 120; half_s++)
        hxs_trend_add(&trend, half_s * HXS_US_PER_S / 2,
                      INT64_C(1000000000000) + per_s * half_s / 2 + (half_s + phase) % 10 * 5000);
    return trend;
}

static void only_lag_that_grows_faster_than_before_holds_a_wave(void **state) {
    (void)state;
    static const struct {
        int64_t before_per_s, now_per_s;
        bool holds;
    } cases[] = {
        {0, 0, false},      {0, 1000, true},    {2000, 2000, false},
        {2000, 500, false}, {2000, 3500, true}, {-3000, -10, false},
    };
    for (size_t i = 0; i < HXS_COUNT_OF(cases); i++) {
        for (int phase = 0; phase < 10; phase++) {
            hxs_trend before = lag_growing_by(cases[i].before_per_s, 5);
            hxs_trend now = lag_growing_by(cases[i].now_per_s, phase);
            assert_int_equal(hxs_trend_is_worse(&now, &before), cases[i].holds);
        }
    }
}

static hxs_status no_lag(int64_t *records, void *looks, hxs_error *err) {
    (void)err;
    ++*(size_t *)looks;
    *records = 0;
    return HXS_OK;
}

static void a_stream_at_rest_is_not_watched_for_lag(void **state) {
    (void)state;
    HXS_AUTO(fleet_free) fleet events = fleet_around(30.27, -97.74, 0.1, 2000, 1);
    hxs_store *store = new_store(7, NULL);
    fleet_consume(store, &events, 0, events.count);
    assert_ok(hxs_migrate_start(store, 8, &test_error));
    size_t looks = 0;
    hxs_mover mover;
    assert_ok(hxs_migrate_run(&mover, store, &(hxs_wave_options)HXS_WAVE_OPTIONS_INIT,
                              &(hxs_run_hooks){.lag = no_lag, .context = &looks}, &test_error));
    assert_true(mover.wave_count > 10 && looks < mover.wave_count + 10);
    assert_counts_equal(store, &events, events.count, 8);
    hxs_store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_of_one_event_shows_beside_traffic),
        cmocka_unit_test(ids_that_expire_during_a_wave_are_no_alarm),
        cmocka_unit_test(a_move_pauses_unless_events_wait_or_outrun_it),
        cmocka_unit_test(a_mover_rests_only_while_events_arrive),
        cmocka_unit_test(a_run_that_gives_no_sign_of_life_is_lost),
        cmocka_unit_test(a_stream_that_falls_silent_is_not_taken_for_idle),
        cmocka_unit_test(a_stream_at_rest_is_not_watched_for_lag),
        cmocka_unit_test(only_lag_that_grows_faster_than_before_holds_a_wave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
