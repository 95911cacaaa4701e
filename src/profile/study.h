/* A profile's state, and the steps that turn it into a result. */
#ifndef HXS_STUDY_H
#define HXS_STUDY_H

#include "profile/names.h"
#include "profile/tally.h"
#include "profile/timeline.h"

struct hxs_profile {
    hxs_profile_options options;
    int threads;
    hxs_places places;
    hxs_assets assets;
    hxs_journal journal;
    _Atomic int64_t rejected;
    atomic_bool is_partial; /* a failure lost some of its events */
};

/* Passes the status on. If memory ran out, the message then says what filled it. */
hxs_status hxs_profile_outcome(hxs_status status, const hxs_profile *profile, hxs_error *err);

/* The same for a step that adds events. After its failure the profile gives no result. */
hxs_status hxs_profile_added(hxs_status status, hxs_profile *profile, hxs_error *err);

/* The active cells of one resolution. */
typedef struct {
    size_t count;
    hxs_cell *cells;
    uint32_t *cell_of_place;
    uint64_t *peaks;
    uint32_t *partitions;   /* NULL without partitions */
    int64_t null_island;    /* the events of the cell at 0,0, if it is among the hottest */
    bool null_island_leads; /* it is the hottest */
} hxs_level;

/* Leaves it without cells. */
void hxs_level_free(hxs_level *level);

/* An event of an asset whose hops are counted. */
typedef struct {
    int64_t time_us;
    uint32_t asset, place;
} hxs_sighting;

typedef struct {
    hxs_profile *profile;
    hxs_timeline timeline;
    hxs_history history;

    hxs_profile_result *result;
    hxs_level levels[HXS_MAX_RESOLUTION + 1]; /* beside result->resolutions */
    hxs_sighting *sightings;                  /* by asset, then by time */
    size_t sighting_count;
} hxs_study;

/* Sorts what the profile holds. A study that starts zeroed may be freed whatever happens. */
hxs_status hxs_study_open(hxs_study *study, hxs_profile *profile, hxs_mixed_times mixed,
                          hxs_error *err);
void hxs_study_free(hxs_study *study);

/* Each fills in its part of the result; the first two may run at once. */
hxs_status hxs_study_level(hxs_study *study, size_t level, hxs_error *err);
hxs_status hxs_study_assets(hxs_study *study, hxs_error *err);
void hxs_study_hops(hxs_study *study, size_t level);
hxs_status hxs_study_salting(hxs_study *study, hxs_error *err);
hxs_status hxs_study_recommend(hxs_study *study, hxs_error *err);
hxs_status hxs_study_advise(hxs_study *study, hxs_error *err);
hxs_status hxs_study_warn(hxs_study *study, hxs_error *err);

/* Whether any event had an asset. */
static inline bool hxs_study_has_assets(const hxs_study *study) {
    const hxs_assets *assets = &study->profile->assets;
    return assets->text.size > 0;
}

static inline int64_t hxs_period_time(const hxs_study *study, size_t period) {
    return period == HXS_UNRATED ? HXS_NO_TIME : study->timeline.periods[period].start_us;
}

static inline uint32_t hxs_asset_bucket_of(const hxs_study *study, uint32_t asset,
                                           uint32_t buckets) {
    hxs_span name = hxs_asset_name(&study->profile->assets, asset);
    return (uint32_t)hxs_asset_bucket(name.data, name.size, (int32_t)buckets);
}

#endif
