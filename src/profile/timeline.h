/* What a sample's timestamps can tell: its length, and the periods that peaks are taken over. */
#ifndef HXS_TIMELINE_H
#define HXS_TIMELINE_H

#include <hexshift/profile.h>

#include "profile/stamps.h"

typedef struct {
    /* The windows that make peaks, in order of time. Then come those set aside as rounded, and
     * from `body_count` those of strays and of events without a time. */
    hxs_window *windows;
    size_t window_count, timed_count, body_count;

    /* Usually one for each window; a short sample is one period. After them come two more:
     * the events that make no peaks, and those of them that make no means either. */
    hxs_window *periods;
    size_t period_count;
    size_t busiest;

    int64_t stray_events, untimed_events, set_aside_events;
    int64_t stray_us;          /* an example */
    int64_t first_us, last_us; /* of the body, or HXS_NO_TIME */
    hxs_rounding rounding;
    int64_t span_us, period_us;
    bool one_bucket, used_duration;
} hxs_timeline;

/* How to take peaks where rounded timestamps are mixed with fine ones. */
typedef enum { HXS_WHOLE_STEPS, HXS_FINE_TIMES_ONLY } hxs_mixed_times;

/* Fills in the windows, from a flushed journal. */
hxs_status hxs_timeline_order(hxs_timeline *out, const hxs_journal *journal, hxs_mixed_times mixed,
                              hxs_error *err);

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
