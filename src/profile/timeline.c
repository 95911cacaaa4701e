#include "profile/timeline.h"

#define DAY_US (86400 * HXS_US_PER_S)
#define STRAY_GAP_US (30 * DAY_US)

static int compare_starts(const void *a, const void *b) {
    int64_t left = ((const hxs_window *)a)->start_us, right = ((const hxs_window *)b)->start_us;
    return (left > right) - (left < right);
}

static int64_t events_in(const hxs_window *windows, size_t first, size_t end) {
    int64_t events = 0;
    while (first < end)
        events += windows[first++].events;
    return events;
}

/* Narrows [*first, *end) to the body of the sample. It grows from the median event, and stops at a
 * gap of over a month, and longer than itself, with at most 1% of the events beyond. Clocks that
 * were never set, which count from the epoch, are left out up to a half. */
static void find_body(const hxs_window *windows, size_t *first, size_t *end) {
    int64_t total = events_in(windows, *first, *end), before = 0;
    if (total == 0)
        return;
    int64_t few = total < 8 ? 0 : HXS_MAX(total / 100, 1);
    size_t low = *first;
    while (2 * (before + windows[low].events) <= total)
        before += windows[low++].events;
    size_t high = low + 1;
    int64_t after = total - before - windows[low].events;
    for (;;) {
        int64_t gap = HXS_MAX(STRAY_GAP_US, windows[high - 1].last_us - windows[low].first_us);
        bool unset = low > *first && llabs(windows[low - 1].last_us) < STRAY_GAP_US;
        if (low > *first &&
            (windows[low].first_us - windows[low - 1].last_us <= gap || (before > few && !unset)))
            before -= windows[--low].events;
        else if (high < *end &&
                 (windows[high].first_us - windows[high - 1].last_us <= gap || after > few))
            after -= windows[high++].events;
        else
            break;
    }
    *first = low;
    *end = high;
}

hxs_status hxs_timeline_order(hxs_timeline *out, const hxs_journal *journal, hxs_error *err) {
    size_t count = journal->windows.count;
    *out = (hxs_timeline){.window_count = count};
    HXS_AUTO_FREE hxs_window *sorted = NULL;
    HXS_TRY(HXS_NEW(sorted, count, err));
    HXS_TRY(HXS_NEW(out->windows, count, err));
    if (count == 0)
        return HXS_OK;
    memcpy(sorted, journal->windows.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_starts);

    size_t untimed = sorted[0].start_us == HXS_NO_TIME, first = untimed, end = count;
    find_body(sorted, &first, &end);
    out->timed_count = end - first;
    out->untimed_events = events_in(sorted, 0, untimed);
    out->stray_events = events_in(sorted, untimed, first) + events_in(sorted, end, count);
    out->stray_us = sorted[first > untimed ? untimed : count - 1].first_us;
    for (size_t n = 0; n < count; n++)
        out->windows[n] = sorted[(first + n) % count];
    return HXS_OK;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The step between timestamps, if no window holds more than two of them. Otherwise 0. Windows of
 * up to `few` events are passed over, as long as that leaves 99% of the events. */
static int64_t step_of(const hxs_timeline *timeline, int64_t few) {
    const hxs_window *windows = timeline->windows, *first = NULL, *last = NULL;
    int64_t tick = 0, spare = events_in(windows, 0, timeline->timed_count) / 100;
    for (const hxs_window *window = windows; window < windows + timeline->timed_count; window++) {
        if (window->events <= few) {
            spare -= window->events;
            continue;
        }
        if (window->varied)
            return 0;
        first = first ? first : window;
        last = window;
        tick = common_divisor(window->first_us - first->first_us, tick);
        tick = common_divisor(window->last_us - first->first_us, tick);
    }
    if (tick == 0 || spare < 0)
        return 0;
    /* Any two times are one step apart, so two alone must also look rounded. */
    return last->last_us - first->first_us == tick && first->first_us % tick ? 0 : tick;
}

/* A few finely stamped rows must not hide that all the others are rounded. */
static int64_t tick_of(const hxs_timeline *timeline, int64_t window_us) {
    int64_t tick = step_of(timeline, 0), most = 0;
    if (2 * tick > window_us)
        return tick;
    for (size_t n = 0; n < timeline->timed_count; n++)
        most = HXS_MAX(most, timeline->windows[n].events);
    return step_of(timeline, most / 100);
}

static hxs_window join(const hxs_window *windows, size_t first, size_t end) {
    hxs_window all = {.start_us = HXS_NO_TIME, .events = events_in(windows, first, end)};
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
                            rated ? "every event has the same timestamp"
                                  : "the events have no timestamps");
        rated = timeline->window_count;
        timeline->stray_events = timeline->untimed_events = 0;
    }
    timeline->one_bucket = true;
    timeline->used_duration = duration_us > 0;
    timeline->period_us = timeline->span_us = duration_us ? duration_us : timeline->span_us;
    timeline->period_count = 1;
    timeline->periods[0] = join(timeline->windows, 0, rated);
    timeline->periods[1] = join(timeline->windows, rated, timeline->window_count);
    return HXS_OK;
}

hxs_status hxs_timeline_divide(hxs_timeline *timeline, const hxs_profile_options *options,
                               hxs_error *err) {
    const hxs_window *windows = timeline->windows;
    size_t timed = timeline->timed_count;
    int64_t window_us = options->window_us, tick_us = timed ? tick_of(timeline, window_us) : 0;
    HXS_TRY(HXS_NEW(timeline->periods, timed + 2, err));
    timeline->span_us = timed ? windows[timed - 1].last_us - windows[0].first_us : 0;

    /* Two timestamps rounded to the window stand for two whole windows. */
    if (timeline->span_us <= window_us && tick_us != window_us)
        return make_one_bucket(timeline, options->duration_us, err);

    timeline->period_us = window_us;
    if (tick_us > 0 && 2 * tick_us > window_us) {
        /* The busiest windows hold all the events of this many whole ticks. */
        timeline->period_us = (window_us + tick_us - 1) / tick_us * tick_us;
        timeline->span_us += tick_us;
        timeline->tick_us = tick_us == window_us ? 0 : tick_us;
    }
    timeline->period_count = timed;
    memcpy(timeline->periods, windows, timed * sizeof *windows);
    timeline->periods[timed] = join(windows, timed, timeline->window_count);
    for (size_t n = 0; n < timed; n++)
        timeline->busiest =
            windows[n].events > windows[timeline->busiest].events ? n : timeline->busiest;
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
    size_t timed = timeline->timed_count;
    const hxs_window *busiest = &timeline->periods[timeline->busiest];
    result->events = events_in(timeline->windows, 0, timeline->window_count);
    result->first_us = timed ? timeline->windows[0].first_us : HXS_NO_TIME;
    result->last_us = timed ? timeline->windows[timed - 1].last_us : HXS_NO_TIME;
    result->span_us = timeline->span_us;
    result->window_us = timeline->period_us;
    result->rates_are_means = timeline->one_bucket;
    result->peak_rate = hxs_rate_of(result, (uint64_t)busiest->events);
    result->peak_time_us = busiest->start_us;
    result->mean_rate = (double)events_in(timeline->periods, 0, timeline->period_count) *
                        result->options.scale / ((double)result->span_us / 1e6);
    if (timed)
        describe_traffic(timeline, result);
}
