/* What a sample's timestamps can tell: its length, and the periods that peaks are taken over. */
#ifndef HXS_TIMELINE_H
#define HXS_TIMELINE_H

#include <hexshift/profile.h>

#include "profile/stamps.h"

typedef struct {
    /* The sample's own windows in order of time, then those that have no part in peaks. */
    hxs_window *windows;
    size_t window_count, timed_count;

    /* Usually one for each window; a short sample is one period. After them comes one more,
     * with the events that count towards totals and not towards peaks. */
    hxs_window *periods;
    size_t period_count;
    size_t busiest;

    int64_t stray_events, untimed_events; /* of that last period */
    int64_t stray_us;                     /* an example */
    hxs_rounding rounding;
    int64_t span_us, period_us;
    bool one_bucket, used_duration;
} hxs_timeline;

/* Fills in the windows, from a flushed journal. */
hxs_status hxs_timeline_order(hxs_timeline *out, const hxs_journal *journal, hxs_error *err);

/* Fills in the rest, once the windows have their rows. */
hxs_status hxs_timeline_divide(hxs_timeline *timeline, const hxs_profile_options *options,
                               hxs_error *err);
void hxs_timeline_free(hxs_timeline *timeline);

/* The result's times, the whole stream's rates and its traffic. */
void hxs_timeline_describe(const hxs_timeline *timeline, hxs_profile_result *result);

/* A count in one period, as a rate. */
static inline double hxs_rate_of(const hxs_profile_result *result, uint64_t events) {
    return (double)events * result->options.scale / ((double)result->window_us / 1e6);
}

#endif
