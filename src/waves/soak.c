/* Watching between waves: the counts, the stream's pulse and the consumers' lag. */
#include <stdio.h>

#include "waves/runner.h"

#define HEARTBEAT_US (5 * HXS_US_PER_S)
#define NAP_US 50000
#define SHORTEST_LAG_WATCH_US (3 * HXS_US_PER_S)
#define LONGEST_HOLD_WATCH_US (60 * HXS_US_PER_S)

enum { LEAST_LOOKS = 12, REST_PER_CHECK = 20 };

hxs_status hxs_runner_report(hxs_runner *run, hxs_mover_stage stage, hxs_error *err) {
    hxs_mover *mover = &run->note.mover;
    int64_t now_us = hxs_steady_clock_us();
    bool is_news = stage != mover->stage;
    mover->stage = stage;
    if (stage != HXS_MOVER_HELD)
        mover->reason[0] = '\0';
    if (is_news || now_us - run->noted_us > HEARTBEAT_US) {
        hxs_mover_note note = run->note;
        HXS_TRY(hxs_mover_note_save(&note, run->store, &run->control, err));
        if (note.halts > run->note.halts)
            return HXS_FAIL(err, HXS_ERR_STATE, "another command has stopped this run: %s",
                            note.mover.reason);
        run->note = note;
        run->noted_us = now_us;
    }
    if (run->hooks.report && !run->hooks.report(run->hooks.context, mover, run->wave))
        return HXS_FAIL(err, HXS_ERR_CANCELLED, "stopped; run the same command to resume");
    return HXS_OK;
}

hxs_status hxs_runner_check(hxs_runner *run, bool exactly, hxs_error *err) {
    HXS_TRY(hxs_wave_check_look(&run->check, exactly, err));
    if (run->check.moved_count < run->check.count)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "somebody has rolled back regions of wave %zu, so this run stops; run it "
                        "again to move them",
                        run->note.mover.wave);
    return HXS_OK;
}

static hxs_status read_lag(hxs_runner *run, hxs_error *err) {
    int64_t lag;
    hxs_status status = run->hooks.lag(&lag, run->hooks.context, err);
    if (status == HXS_OK)
        hxs_trend_add(&run->lag_now, hxs_steady_clock_us(), lag);
    run->is_at_rest = status == HXS_OK && lag == 0 && run->pulse.state == HXS_PULSE_IDLE;
    return status == HXS_ERR_UNAVAILABLE ? HXS_OK : status;
}

static hxs_status take_pulse(hxs_runner *run, hxs_error *err) {
    HXS_TRY(hxs_pulse_take(&run->pulse, err));
    if (run->pulse.state == HXS_PULSE_LOST)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "events were arriving, and none has for a minute; check the producers and "
                        "consumers, then roll back or run the same command to go on");
    return HXS_OK;
}

/* Watches for `least_us`, and for up to `most_us` while the stream is live. A stream at rest has no
 * lag to watch, so then only a soak that was asked for is waited out. */
static hxs_status watch(hxs_runner *run, hxs_mover_stage stage, int64_t least_us, int64_t most_us,
                        hxs_error *err) {
    int64_t began_us = hxs_steady_clock_us(), next_look_us = began_us, next_check_us = began_us;
    int64_t look_every_us = HXS_MIN(least_us ? least_us : most_us, 6 * HXS_US_PER_S) / LEAST_LOOKS;
    run->lag_now = (hxs_trend){0};
    for (int64_t now_us = began_us;; now_us = hxs_steady_clock_us()) {
        if (now_us >= next_look_us) {
            HXS_TRY(take_pulse(run, err));
            if (run->hooks.lag)
                HXS_TRY(read_lag(run, err));
            next_look_us = now_us + look_every_us;
        }
        int64_t length_us = run->pulse.state == HXS_PULSE_LIVE ? most_us : least_us;
        if (run->is_at_rest)
            length_us = stage == HXS_MOVER_SOAKING ? run->options->soak_us : 0;
        int64_t left_us = length_us - (now_us - began_us);
        run->note.mover.soak_left_us = HXS_MAX(left_us, 0);
        if (left_us <= 0)
            return HXS_OK;
        HXS_TRY(hxs_runner_report(run, stage, err));
        if (now_us >= next_check_us) {
            HXS_TRY(hxs_runner_check(run, false, err));
            int64_t took_us = hxs_steady_clock_us() - now_us;
            next_check_us = now_us + HXS_MAX(HXS_US_PER_S, REST_PER_CHECK * took_us);
        }
        int64_t nap_began_us = hxs_steady_clock_us();
        hxs_sleep_us(HXS_MIN(left_us, NAP_US));
        hxs_pace_rested(&run->pace, nap_began_us);
    }
}

static int64_t soak_of(const hxs_runner *run) {
    return run->options->soak_us < 0 ? HXS_LIVE_SOAK_US : run->options->soak_us;
}

hxs_status hxs_runner_soak(hxs_runner *run, hxs_error *err) {
    int64_t least_us = HXS_MAX(run->options->soak_us, run->hooks.lag ? SHORTEST_LAG_WATCH_US : 0);
    int64_t most_us = HXS_MAX(least_us, soak_of(run));
    return most_us > 0 ? watch(run, HXS_MOVER_SOAKING, least_us, most_us, err) : HXS_OK;
}

static bool must_hold(hxs_runner *run) {
    hxs_mover *mover = &run->note.mover;
    if (run->is_at_rest)
        return false;
    if (!hxs_trend_is_known(&run->lag_now)) {
        snprintf(mover->reason, sizeof mover->reason, "%s",
                 run->wave ? "the group's lag cannot be read; check the brokers"
                           : "measuring how the group's lag grows before the first wave");
        return true;
    }
    if (!hxs_trend_is_known(&run->lag_before) ||
        !hxs_trend_is_worse(&run->lag_now, &run->lag_before))
        return false;
    snprintf(mover->reason, sizeof mover->reason,
             "the group's lag grows by %.0f records a second, against %.0f before wave %zu",
             hxs_trend_per_s(&run->lag_now), hxs_trend_per_s(&run->lag_before), mover->wave);
    return true;
}

hxs_status hxs_runner_hold(hxs_runner *run, hxs_error *err) {
    int64_t most_us = HXS_MAX(HXS_MIN(soak_of(run), LONGEST_HOLD_WATCH_US), SHORTEST_LAG_WATCH_US);
    while (run->hooks.lag && must_hold(run)) {
        run->noted_us = 0;
        HXS_TRY(watch(run, HXS_MOVER_HELD, SHORTEST_LAG_WATCH_US, most_us, err));
    }
    run->lag_before = run->lag_now;
    return HXS_OK;
}
