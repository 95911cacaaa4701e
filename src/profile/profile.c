/* Making a profile and adding events to it. */
#include <math.h>

#include "base/quantity.h"
#include "profile/jobs.h"
#include "profile/study.h"

#define ROWS_PER_JOB 65536
#define MAX_WINDOW_US (366 * 86400 * HXS_US_PER_S)

static bool is_amount(double value) {
    return value >= 0 && value <= 1e18;
}

static const char *fault_in(const hxs_profile_options *options) {
    const hxs_limits *limits = &options->limits;
    if (options->resolutions == 0 ||
        options->resolutions > HXS_RESOLUTIONS(0, HXS_MAX_RESOLUTION) ||
        options->current < HXS_NO_RESOLUTION || options->current > HXS_MAX_RESOLUTION)
        return "give at least one resolution, and only from 0 to 15";
    if (options->window_us <= 0 || options->window_us > MAX_WINDOW_US)
        return "the window must be above 0 and at most 366 days, such as 60s";
    if (options->duration_us < 0 || options->duration_us > HXS_MAX_TIME_US)
        return "the duration must be above 0, such as 60s";
    if (!is_amount(limits->capacity_per_s))
        return "the capacity must be a number of events a second above 0, such as 1200";
    if (!(limits->utilisation >= 0 && limits->utilisation <= 1))
        return "the utilisation must be above 0 and at most 1, such as 0.75";
    if (limits->max_cells < 0)
        return "the bound on cells must be above 0, such as 100000";
    if (!is_amount(options->scale) || options->scale == 0)
        return "the scale must be above 0, such as 100 for a sample of 1%";
    if (options->partitions < 0 || options->partitions > HXS_MAX_PARTITIONS ||
        options->consumers < 0 || options->consumers > HXS_MAX_PARTITIONS)
        return "partitions and consumers must number from 1 to 1,000,000";
    if (options->consumers && !options->partitions)
        return "consumers share partitions, so give the number of partitions too";
    if ((unsigned)options->partitioner >= HXS_PARTITIONER_COUNT ||
        (unsigned)options->assets > HXS_ASSETS_LABELS || options->threads < 0)
        return "the partitioner, the use of assets or the number of threads is out of range";
    return NULL;
}

hxs_status hxs_profile_new(hxs_profile **out, const hxs_profile_options *options, hxs_error *err) {
    *out = NULL;
    const char *fault = fault_in(options);
    if (fault)
        return HXS_FAIL(err, HXS_ERR_INPUT, "%s", fault);
    uint32_t current = options->current == HXS_NO_RESOLUTION ? 0 : 1U << options->current;
    hxs_profile *profile;
    HXS_TRY(HXS_NEW(profile, 1, err));
    profile->options = *options;
    profile->threads = hxs_threads_or_cores(options->threads);
    hxs_places_init(&profile->places, options->resolutions | current);
    hxs_assets_init(&profile->assets);

    /* The other half of the memory is for the sorted copy. */
    hxs_status status =
        hxs_journal_open(&profile->journal, options->window_us,
                         options->assets != HXS_ASSETS_IGNORED, options->spill_bytes / 2, err);
    if (status == HXS_OK)
        *out = profile;
    else
        free(profile);
    return status;
}

void hxs_profile_free(hxs_profile *profile) {
    if (!profile)
        return;
    hxs_places_free(&profile->places);
    hxs_assets_free(&profile->assets);
    hxs_journal_close(&profile->journal);
    free(profile);
}

hxs_status hxs_profile_outcome(hxs_status status, const hxs_profile *profile, hxs_error *err) {
    if (status != HXS_ERR_MEMORY)
        return status;
    return HXS_FAIL(err, status,
                    "out of memory at about %s active cell%s and %s asset%s; profile coarser "
                    "resolutions or a shorter time, or use fewer threads",
                    HXS_COUNTED(profile->places.ids.count), HXS_COUNTED(profile->assets.ids.count));
}

hxs_status hxs_profile_added(hxs_status status, hxs_profile *profile, hxs_error *err) {
    if (status != HXS_OK)
        profile->is_partial = true;
    return hxs_profile_outcome(status, profile, err);
}

static hxs_status add_batch(hxs_profile *profile, hxs_lane *lane, const hxs_events *events,
                            size_t first, size_t count, hxs_error *err) {
    uint32_t places[HXS_INTERN_BATCH], assets[HXS_INTERN_BATCH];
    HXS_TRY(hxs_places_add(&profile->places, places, events->lat_deg + first,
                           events->lon_deg + first, count, err));
    int64_t rejected = 0;
    for (size_t n = 0; n < count; n++)
        rejected += places[n] == HXS_NO_ID;
    if (rejected)
        profile->rejected += rejected;

    bool with_assets = profile->options.assets != HXS_ASSETS_IGNORED;
    if (with_assets) {
        hxs_span names[HXS_INTERN_BATCH];
        for (size_t n = 0; n < count; n++)
            names[n] =
                places[n] == HXS_NO_ID ? (hxs_span){"", 0} : hxs_text_at(events->asset, first + n);
        HXS_TRY(hxs_assets_add(&profile->assets, assets, names, count, err));
    }
    return hxs_lane_add(lane, &profile->journal, places, with_assets ? assets : NULL,
                        events->time_us ? events->time_us + first : NULL, count, err);
}

typedef struct {
    hxs_profile *profile;
    const hxs_events *events;
} addition;

static hxs_status add_share(void *context, size_t number, hxs_error *err) {
    const addition *job = context;
    hxs_lane *lane;
    HXS_TRY(hxs_lane_take(&lane, &job->profile->journal, err));
    hxs_status status = HXS_OK;
    size_t end = HXS_MIN(job->events->count, (number + 1) * ROWS_PER_JOB);
    for (size_t at = number * ROWS_PER_JOB; at < end && status == HXS_OK; at += HXS_INTERN_BATCH)
        status = add_batch(job->profile, lane, job->events, at, HXS_MIN(end - at, HXS_INTERN_BATCH),
                           err);
    hxs_lane_return(lane, &job->profile->journal);
    return status;
}

hxs_status hxs_profile_add(hxs_profile *profile, const hxs_events *events, hxs_error *err) {
    if (events->count && (!events->lat_deg || !events->lon_deg))
        return HXS_FAIL(err, HXS_ERR_INPUT, "the events need latitudes and longitudes");
    addition job = {profile, events};
    size_t shares = (events->count + ROWS_PER_JOB - 1) / ROWS_PER_JOB;
    return hxs_profile_added(hxs_run_jobs(add_share, &job, shares, profile->threads, err), profile,
                             err);
}
