#include "profile/timeline.h"

#include "base/sort.h"

hxs_status hxs_timeline_order(hxs_timeline *out, const hxs_journal *journal, hxs_mixed_times mixed,
                              hxs_error *err) {
    size_t count = journal->window_count;
    *out = (hxs_timeline){.window_count = count};
    if (count == 0)
        return HXS_OK;
    HXS_AUTO_FREE hxs_pair *order = NULL;
    HXS_TRY(HXS_NEW_UNSET(order, count, err));
    for (size_t n = 0; n < count; n++)
        order[n] =
            (hxs_pair){(uint64_t)journal->windows[n].last_us + (UINT64_C(1) << 63), .value = n};
    HXS_TRY(hxs_sort_pairs(order, count, err));
    HXS_TRY(HXS_NEW_UNSET(out->windows, count, err));
    hxs_window *windows = out->windows;
    for (size_t n = 0; n < count; n++)
        windows[n] = journal->windows[order[n].value];

    size_t untimed = windows[0].start_us == HXS_NO_TIME, first = untimed, end = count;
    hxs_find_body(windows, &first, &end);
    out->untimed_events = hxs_events_in(windows, 0, untimed);
    out->stray_events = hxs_events_in(windows, untimed, first) + hxs_events_in(windows, end, count);
    out->stray_us = windows[first > untimed ? untimed : count - 1].first_us;
    out->rounding = hxs_rounding_of(windows + first, end - first, journal->window_us);
    out->body_count = end - first;
    out->first_us = first < end ? windows[first].first_us : HXS_NO_TIME;
    out->last_us = first < end ? windows[end - 1].last_us : HXS_NO_TIME;

    bool sets_aside = out->rounding.is_partial && mixed == HXS_FINE_TIMES_ONLY;
    for (size_t n = 0, aside = out->body_count, stray = count; n < count; n++) {
        const hxs_window *window = &journal->windows[order[n].value];
        if (n < first || n >= end)
            windows[--stray] = *window;
        else if (sets_aside && hxs_is_on_step(&out->rounding, window))
            windows[--aside] = *window;
        else
            windows[out->timed_count++] = *window;
    }
    out->set_aside_events = hxs_events_in(windows, out->timed_count, out->body_count);
    return HXS_OK;
}

static hxs_window join(const hxs_window *windows, size_t first, size_t end) {
    hxs_window all = {.start_us = HXS_NO_TIME, .events = hxs_events_in(windows, first, end)};
    if (first < end) {
        all.start_us = windows[first].first_us;
        all.first_row = windows[first].first_row;
        all.rows = windows[end - 1].first_row + windows[end - 1].rows - all.first_row;
    }
    return all;
}

static hxs_status make_one_bucket(hxs_timeline *timeline, int64_t duration_us, hxs_error *err) {
    size_t rated = timeline->timed_count;
    if (timeline->span_us == 0) {
        if (duration_us == 0)
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "%s, so the sample has no length; say how long it is with --duration, "
                            "as in --duration 60s, or name its time column with --time",
                            !rated ? "the events have no timestamps"
                            : timeline->stray_events
                                ? "but for strays, every event has the same timestamp"
                                : "every event has the same timestamp");
        rated = timeline->window_count;
        timeline->stray_events = timeline->untimed_events = 0;
    }
    timeline->one_bucket = true;
    timeline->used_duration = duration_us > 0;
    timeline->period_us = timeline->span_us = duration_us ? duration_us : timeline->span_us;
    timeline->period_count = 1;
    timeline->periods[0] = join(timeline->windows, 0, rated);
    timeline->periods[1] = timeline->periods[2] =
        join(timeline->windows, rated, timeline->window_count);
    return HXS_OK;
}

/* Joins the windows into periods of `length_us`, one of which starts at `origin_us`. */
static void make_periods(hxs_timeline *timeline, int64_t origin_us, int64_t length_us) {
    const hxs_window *windows = timeline->windows;
    hxs_window *periods = timeline->periods;
    size_t timed = timeline->timed_count, count = 0;
    for (size_t first = 0, end = 0; first < timed; first = end, count++) {
        int64_t into_us = (windows[first].start_us - origin_us) % length_us;
        int64_t start_us = windows[first].start_us - into_us - (into_us < 0 ? length_us : 0);
        while (end < timed && windows[end].start_us - start_us < length_us)
            end++;
        periods[count] = join(windows, first, end);
        periods[count].start_us = start_us;
        if (periods[count].events > periods[timeline->busiest].events)
            timeline->busiest = count;
    }
    timeline->period_count = count;
    periods[count] = join(windows, timed, timeline->window_count);
    periods[count + 1] = join(windows, timeline->body_count, timeline->window_count);
}

hxs_status hxs_timeline_divide(hxs_timeline *timeline, const hxs_profile_options *options,
                               hxs_error *err) {
    const hxs_rounding *rounding = &timeline->rounding;
    size_t timed = timeline->timed_count;
    int64_t window_us = options->window_us;
    int64_t step_us = timeline->set_aside_events ? 0 : rounding->step_us;
    HXS_TRY(HXS_NEW_UNSET(timeline->periods, timed + 3, err));
    timeline->span_us = timeline->last_us - timeline->first_us;

    /* Two timestamps rounded to the window stand for two whole windows. */
    if (timeline->span_us <= window_us && step_us != window_us)
        return make_one_bucket(timeline, options->duration_us, err);

    /* The busiest windows hold all the events of this many whole steps. */
    timeline->period_us = step_us ? (window_us + step_us - 1) / step_us * step_us : window_us;
    if (step_us && step_us % window_us == 0) {
        make_periods(timeline, rounding->origin_us, step_us);
        timeline->span_us =
            timeline->periods[timeline->period_count - 1].start_us - timeline->periods[0].start_us;
    } else {
        make_periods(timeline, 0, window_us);
    }
    timeline->span_us += step_us;
    return HXS_OK;
}

void hxs_timeline_free(hxs_timeline *timeline) {
    free(timeline->windows);
    free(timeline->periods);
}

static void describe_traffic(const hxs_timeline *timeline, hxs_profile_result *result) {
    hxs_traffic *traffic = &result->traffic;
    const hxs_window *periods = timeline->periods;
    int64_t unit_us = timeline->period_us;
    int64_t units =
        (periods[timeline->period_count - 1].start_us - periods[0].start_us) / unit_us + 1;
    int64_t units_a_step = (units + HXS_MAX_TRAFFIC_STEPS - 1) / HXS_MAX_TRAFFIC_STEPS;
    traffic->start_us = periods[0].start_us;
    traffic->step_us = units_a_step * unit_us;
    for (size_t n = 0; n < timeline->period_count; n++) {
        int64_t step = (periods[n].start_us - traffic->start_us) / traffic->step_us;
        double rate = hxs_rate_of(result, (uint64_t)periods[n].events);
        traffic->peak_rates[step] = HXS_MAX(traffic->peak_rates[step], rate);
        traffic->mean_rates[step] +=
            rate / (double)HXS_MIN(units_a_step, units - step * units_a_step);
        traffic->count = (size_t)step + 1;
    }
}

void hxs_timeline_describe(const hxs_timeline *timeline, hxs_profile_result *result) {
    const hxs_window *busiest = &timeline->periods[timeline->busiest];
    result->events = hxs_events_in(timeline->windows, 0, timeline->window_count);
    result->first_us = timeline->first_us;
    result->last_us = timeline->last_us;
    result->span_us = timeline->span_us;
    result->window_us = timeline->period_us;
    result->rates_are_means = timeline->one_bucket;
    result->peak_rate = hxs_rate_of(result, (uint64_t)busiest->events);
    result->peak_time_us = busiest->start_us;
    result->mean_rate =
        (double)(result->events - timeline->stray_events - timeline->untimed_events) *
        result->options.scale / ((double)result->span_us / 1e6);
    if (timeline->timed_count)
        describe_traffic(timeline, result);
}
