/* From what a profile holds to its result. */
#include "profile/jobs.h"
#include "profile/loads.h"
#include "profile/verdict.h"

/* For less to read than this, starting a thread costs more than it saves. */
#define THREADED_BYTES 200000
#define PLACE_BYTES 32

static int threads_for(const hxs_profile *profile) {
    size_t bytes = profile->journal.size + profile->places.ids.count * PLACE_BYTES;
    return bytes < THREADED_BYTES ? 1 : profile->threads;
}

hxs_status hxs_study_open(hxs_study *study, hxs_profile *profile, hxs_mixed_times mixed,
                          hxs_error *err) {
    study->profile = profile;
    if (profile->is_partial)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "an earlier failure lost some of this profile's events; start a new one");
    hxs_interner_rest(&profile->places.ids);
    HXS_TRY(hxs_profile_added(hxs_journal_flush(&profile->journal, err), profile, err));
    int64_t events = 0;
    for (size_t n = 0; n < profile->journal.window_count; n++) {
        if ((events += profile->journal.windows[n].events) >= HXS_MAX_EVENTS)
            return HXS_FAIL(err, HXS_ERR_LIMIT,
                            "a profile holds at most 274 billion events; profile a shorter time");
    }
    HXS_TRY(hxs_timeline_order(&study->timeline, &profile->journal, mixed, err));
    return hxs_history_sort(&study->history, &profile->journal, study->timeline.windows,
                            profile->options.spill_bytes / 2, threads_for(profile), err);
}

void hxs_study_free(hxs_study *study) {
    for (size_t n = 0; n < HXS_COUNT_OF(study->levels); n++)
        hxs_level_free(&study->levels[n]);
    free(study->sightings);
    hxs_history_free(&study->history);
    hxs_timeline_free(&study->timeline);
    hxs_profile_result_free(study->result);
}

/* The longest jobs come first: the assets, then the resolutions from the finest. */
static hxs_status measure(void *context, size_t number, hxs_error *err) {
    hxs_study *study = context;
    return number == 0 ? hxs_study_assets(study, err)
                       : hxs_study_level(study, study->result->resolution_count - number, err);
}

static hxs_status count_hops(void *context, size_t level, hxs_error *err) {
    (void)err;
    hxs_study_hops(context, level);
    return HXS_OK;
}

static hxs_status start_result(hxs_study *study, hxs_error *err) {
    const hxs_profile *profile = study->profile;
    HXS_TRY(HXS_NEW(study->result, 1, err));
    hxs_profile_result *result = study->result;
    result->options = profile->options;
    result->limits = hxs_limits_filled(&profile->options.limits);
    result->limit_per_s = result->limits.capacity_per_s * result->limits.utilisation;
    result->rejected = profile->rejected;
    result->composite.resolution = result->recommendation.resolution = HXS_NO_RESOLUTION;
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        if (profile->places.resolutions >> resolution & 1)
            result->resolutions[result->resolution_count++].resolution = resolution;
    }
    hxs_timeline_describe(&study->timeline, result);
    return HXS_OK;
}

static hxs_status study_once(hxs_profile_result **out, bool *has_mixed_times, hxs_profile *profile,
                             hxs_mixed_times mixed, hxs_error *err) {
    HXS_AUTO(hxs_study_free) hxs_study study = {0};
    HXS_TRY(hxs_study_open(&study, profile, mixed, err));
    *has_mixed_times = study.timeline.rounding.is_partial;
    if (study.timeline.window_count == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "there are no events to profile: %s",
                        profile->rejected ? "no row has a usable position; check --lat and --lon"
                                          : "the sample has no rows");
    HXS_TRY(hxs_timeline_divide(&study.timeline, &profile->options, err));
    HXS_TRY(start_result(&study, err));

    hxs_profile_result *result = study.result;
    size_t levels = result->resolution_count;
    HXS_TRY(hxs_run_jobs(measure, &study, levels + 1, threads_for(profile), err));
    if (study.sighting_count)
        HXS_TRY(hxs_run_jobs(count_hops, &study, levels, threads_for(profile), err));
    HXS_TRY(hxs_profile_choose(&result->choice, result->resolutions, levels, &result->limits, err));
    const hxs_resolution_profile *current = hxs_profile_at(result, result->options.current);
    result->current_fits = current && current->fits;
    if (result->choice.cause == HXS_CAUSE_POINT_SOURCE && hxs_study_has_assets(&study))
        HXS_TRY(hxs_study_salting(&study, err));
    HXS_TRY(hxs_study_recommend(&study, err));
    HXS_TRY(hxs_study_advise(&study, err));
    HXS_TRY(hxs_study_warn(&study, err));
    *out = result;
    study.result = NULL;
    return HXS_OK;
}

/* Judged at the coarsest resolution that either would choose. */
static bool leaves_less_room(const hxs_profile_result *one, const hxs_profile_result *other) {
    size_t n = 0;
    while (n + 1 < one->resolution_count && !one->resolutions[n].fits &&
           !other->resolutions[n].fits)
        n++;
    return one->resolutions[n].headroom < other->resolutions[n].headroom;
}

static void free_result(hxs_profile_result **result) {
    hxs_profile_result_free(*result);
}

/* Whole steps flatten a rush of finely stamped events, and fine times alone miss a cell whose
 * events are rounded. Neither can overstate a peak, so the higher is nearer the truth. */
static hxs_status finish(hxs_profile_result **out, hxs_profile *profile, hxs_error *err) {
    HXS_AUTO(free_result) hxs_profile_result *by_steps = NULL;
    HXS_AUTO(free_result) hxs_profile_result *by_fine = NULL;
    bool has_mixed_times;
    HXS_TRY(study_once(&by_steps, &has_mixed_times, profile, HXS_WHOLE_STEPS, err));
    if (has_mixed_times)
        HXS_TRY(study_once(&by_fine, &has_mixed_times, profile, HXS_FINE_TIMES_ONLY, err));
    hxs_profile_result **kept =
        by_fine && leaves_less_room(by_fine, by_steps) ? &by_fine : &by_steps;
    *out = *kept;
    *kept = NULL;
    return HXS_OK;
}

hxs_status hxs_profile_finish(hxs_profile_result **out, hxs_profile *profile, hxs_error *err) {
    *out = NULL;
    return hxs_profile_outcome(finish(out, profile, err), profile, err);
}

const hxs_resolution_profile *hxs_profile_at(const hxs_profile_result *result, int resolution) {
    for (size_t n = 0; n < result->resolution_count; n++) {
        if (result->resolutions[n].resolution == resolution)
            return &result->resolutions[n];
    }
    return NULL;
}

static void free_sentences(hxs_sentences *sentences) {
    for (size_t n = 0; n < sentences->count; n++)
        free(sentences->items[n]);
    free(sentences->items);
}

void hxs_profile_result_free(hxs_profile_result *result) {
    if (!result)
        return;
    for (size_t n = 0; n < result->resolution_count; n++) {
        hxs_spread_free(&result->resolutions[n].partitions);
        hxs_spread_free(&result->resolutions[n].consumers);
        free(result->resolutions[n].cells);
    }
    hxs_spread_free(&result->assets.partitions);
    hxs_spread_free(&result->assets.consumers);
    free(result->composite.salts);
    free(result->composite.chatty_asset);
    free_sentences(&result->advice);
    free_sentences(&result->warnings);
    free(result);
}
