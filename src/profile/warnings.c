/* What about a sample should make its reader doubt the figures. */
#include "profile/study.h"
#include "profile/verdict.h"

#define HOUR_US (3600 * HXS_US_PER_S)
#define WEEK_US (168 * HOUR_US)

static hxs_status on_length(const hxs_timeline *timeline, hxs_profile_result *result,
                            hxs_error *err) {
    hxs_sentences *warnings = &result->warnings;
    if (timeline->one_bucket)
        HXS_TRY(hxs_say(warnings, err, "The rates are means over %s, %s, and not peaks.",
                        timeline->used_duration ? "the duration given" : "the sample's whole span",
                        HXS_DURATION(result->span_us)));
    else if (result->options.duration_us)
        HXS_TRY(hxs_say(warnings, err,
                        "The duration given was not used, since the timestamps span %s.",
                        HXS_DURATION(result->span_us)));
    if (result->span_us + HOUR_US < WEEK_US)
        HXS_TRY(hxs_say(warnings, err,
                        "The sample covers %s, under a week, so it may miss the weekly peak.",
                        HXS_DURATION(result->span_us)));
    return HXS_OK;
}

static hxs_status on_timestamps(const hxs_timeline *timeline, hxs_profile_result *result,
                                hxs_error *err) {
    hxs_sentences *warnings = &result->warnings;
    const hxs_rounding *rounding = &timeline->rounding;
    if (timeline->set_aside_events)
        HXS_TRY(hxs_say(warnings, err,
                        "%s event%s stamped in steps of %s, too coarse for a window of %s, counted "
                        "towards totals but not towards peaks, so true peaks may be higher.",
                        HXS_COUNTED(timeline->set_aside_events), HXS_DURATION(rounding->step_us),
                        HXS_DURATION(result->options.window_us)));
    else if (!timeline->one_bucket && result->window_us != result->options.window_us)
        HXS_TRY(hxs_say(warnings, err,
                        "%s come in steps of %s, too coarse for a window of %s. Rates are "
                        "taken over %s instead, and true peaks may be higher.",
                        rounding->is_partial ? "Many timestamps" : "Timestamps",
                        HXS_DURATION(rounding->step_us), HXS_DURATION(result->options.window_us),
                        HXS_DURATION(result->window_us)));
    if (timeline->stray_events)
        HXS_TRY(hxs_say(warnings, err,
                        "%s stray timestamp%s far from the rest, such as %s, counted towards "
                        "totals but not towards peaks or the sample's length.",
                        HXS_COUNTED(timeline->stray_events), HXS_TIME(timeline->stray_us)));
    if (timeline->untimed_events)
        HXS_TRY(hxs_say(warnings, err,
                        "%s event%s without a timestamp counted towards totals but not towards "
                        "peaks, so true peaks may be higher.",
                        HXS_COUNTED(timeline->untimed_events)));
    return HXS_OK;
}

/* A coarse grid has so few cells that any is among the hottest, so there it must lead. */
static hxs_status on_null_island(const hxs_study *study, hxs_error *err) {
    hxs_profile_result *result = study->result;
    for (size_t n = result->resolution_count; n-- > 0;) {
        const hxs_level *level = &study->levels[n];
        if (level->null_island && (level->null_island_leads || n + 1 == result->resolution_count))
            return hxs_say(&result->warnings, err,
                           "The cell at 0,0 is among the hottest at resolution %d, with %s "
                           "event%s, probably from receivers without a fix. They are counted, "
                           "because they load a partition; drop them at the producer.",
                           result->resolutions[n].resolution, HXS_COUNTED(level->null_island));
    }
    return HXS_OK;
}

hxs_status hxs_study_warn(hxs_study *study, hxs_error *err) {
    hxs_profile_result *result = study->result;
    HXS_TRY(on_length(&study->timeline, result, err));
    HXS_TRY(on_timestamps(&study->timeline, result, err));
    HXS_TRY(on_null_island(study, err));
    if (result->options.consumers > result->options.partitions)
        return hxs_say(&result->warnings, err, "Only %d of the %d consumers can have a partition.",
                       result->options.partitions, result->options.consumers);
    return HXS_OK;
}
