/* The stream keyed by asset, and how often assets hop between cells and partitions. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/sort.h"
#include "profile/loads.h"
#include "profile/verdict.h"

/* Hops need each asset's events in order of time, so they are counted on this many events. */
#define MIN_SIGHTINGS 200000
#define MAX_SIGHTINGS 4000000
#define EVENTS_PER_SIGHTING 100

typedef struct {
    hxs_study *study;
    size_t *next; /* by asset: where its next sighting goes, plus one; 0 unless it was picked */
} picking;

/* Picks assets in the order of their hashes, which no order of the rows can change. */
static hxs_status pick_assets(picking *pick, size_t *picked_events, const hxs_tally *assets,
                              hxs_error *err) {
    hxs_profile_result *result = pick->study->result;
    HXS_AUTO_FREE hxs_pair *ranked = NULL;
    HXS_TRY(HXS_NEW(ranked, assets->count, err));
    size_t count = 0;
    for (uint32_t asset = 0; asset < assets->count; asset++) {
        hxs_span name = hxs_asset_name(&pick->study->profile->assets, asset);
        result->assets.count += name.size > 0;
        if (name.size > 0 && assets->counters[asset].total > 1)
            ranked[count++] = (hxs_pair){XXH3_64bits(name.data, name.size), .value = asset};
    }
    HXS_TRY(hxs_sort_pairs(ranked, count, err));
    size_t wanted = HXS_MAX((size_t)result->events / EVENTS_PER_SIGHTING, MIN_SIGHTINGS);
    for (size_t n = 0; n < count && *picked_events < wanted; n++) {
        size_t events = assets->counters[ranked[n].value].total;
        if (*picked_events + events > MAX_SIGHTINGS)
            continue;
        pick->next[ranked[n].value] = *picked_events + 1;
        *picked_events += events;
    }
    return HXS_OK;
}

static hxs_status add_sightings(void *context, size_t window, const hxs_rows *rows,
                                hxs_error *err) {
    (void)err;
    const picking *pick = context;
    hxs_study *study = pick->study;
    int64_t start_us = study->timeline.windows[window].start_us;
    int shift = study->profile->journal.moment_shift;
    const uint32_t *assets = rows->columns[HXS_COLUMN_ASSET];
    for (size_t n = 0; n < rows->count; n++) {
        size_t *next = &pick->next[assets[n]];
        if (*next == 0)
            continue;
        int64_t moment = rows->columns[HXS_COLUMN_MOMENT][n];
        study->sightings[(*next)++ - 1] = (hxs_sighting){
            start_us + (moment << shift), assets[n] + 1, rows->columns[HXS_COLUMN_PLACE][n]};
    }
    return HXS_OK;
}

static int compare_times(const void *a, const void *b) {
    int64_t left = ((const hxs_sighting *)a)->time_us, right = ((const hxs_sighting *)b)->time_us;
    return (left > right) - (left < right);
}

/* Closes the gaps that events without a usable time left, and sorts each asset's sightings. */
static void order_sightings(hxs_study *study, size_t room) {
    hxs_sighting *all = study->sightings;
    size_t count = 0;
    for (size_t n = 0; n < room; n++) {
        if (all[n].asset)
            all[count++] = all[n];
    }
    study->sighting_count = count;
    for (size_t first = 0, end; first < count; first = end) {
        bool ordered = true;
        for (end = first + 1; end < count && all[end].asset == all[first].asset; end++)
            ordered &= all[end - 1].time_us <= all[end].time_us;
        if (!ordered)
            qsort(all + first, end - first, sizeof *all, compare_times);
        int64_t steps = 0;
        for (size_t n = first + 1; n < end; n++)
            steps += all[n].time_us != all[n - 1].time_us;
        study->result->assets.hop_steps += steps;
        study->result->assets.hop_assets += steps > 0;
    }
}

static hxs_status gather_sightings(hxs_study *study, const hxs_tally *assets, hxs_error *err) {
    HXS_AUTO_FREE size_t *next = NULL;
    HXS_TRY(HXS_NEW(next, assets->count, err));
    picking pick = {study, next};
    size_t room = 0;
    HXS_TRY(pick_assets(&pick, &room, assets, err));
    if (study->profile->journal.weighted)
        return HXS_OK;
    HXS_TRY(HXS_NEW_LARGE(study->sightings, room, err));
    hxs_visitor visitor = {HXS_COLUMN_MOMENT, NULL, add_sightings, NULL};
    HXS_TRY(hxs_replay(&study->history, study->timeline.windows, 0, study->timeline.timed_count,
                       &visitor, &pick, err));
    order_sightings(study, room);
    return HXS_OK;
}

hxs_status hxs_study_assets(hxs_study *study, hxs_error *err) {
    const hxs_profile_options *options = &study->result->options;
    if (options->assets != HXS_ASSETS_MOVING || !options->partitions ||
        !hxs_study_has_assets(study))
        return HXS_OK;
    const hxs_assets *names = &study->profile->assets;
    HXS_AUTO(hxs_loads_free) hxs_loads loads = {0};
    HXS_TRY(hxs_loads_open(&loads, names->ids.count, options, err));
    for (uint32_t asset = 0; asset < loads.keys.count; asset++) {
        hxs_span name = hxs_asset_name(names, asset);
        loads.partition_of_key[asset] = (uint32_t)hxs_partition_of(options->partitioner, name.data,
                                                                   name.size, options->partitions);
    }
    HXS_TRY(hxs_loads_replay(&loads, study, HXS_COLUMN_ASSET, NULL, err));
    hxs_asset_profile *out = &study->result->assets;
    HXS_TRY(hxs_spread_of(&out->partitions, &loads.partitions, study, err));
    HXS_TRY(hxs_spread_of(&out->consumers, &loads.consumers, study, err));
    out->fits = hxs_within(HXS_MAX(out->partitions.hottest_rate, out->consumers.hottest_rate),
                           study->result->limit_per_s);
    return gather_sightings(study, &loads.keys, err);
}

void hxs_study_hops(hxs_study *study, size_t index) {
    const hxs_level *level = &study->levels[index];
    const hxs_sighting *all = study->sightings;
    double cell_hops = 0, partition_hops = 0;
    uint64_t watched_us = 0;
    uint32_t before = 0;
    for (size_t first = 0, end; first < study->sighting_count; first = end) {
        /* Sightings at one instant have no order, so the smallest of their cells stands for all. */
        uint32_t cell = level->cell_of_place[all[first].place];
        for (end = first + 1; end < study->sighting_count && all[end].asset == all[first].asset &&
                              all[end].time_us == all[first].time_us;
             end++) {
            uint32_t other = level->cell_of_place[all[end].place];
            cell = level->cells[other] < level->cells[cell] ? other : cell;
        }
        if (first > 0 && all[first - 1].asset == all[first].asset) {
            cell_hops += cell != before;
            partition_hops += level->partitions[cell] != level->partitions[before];
            watched_us += (uint64_t)(all[first].time_us - all[first - 1].time_us);
        }
        before = cell;
    }
    double steps = (double)study->result->assets.hop_steps;
    if (steps == 0)
        return;
    hxs_resolution_profile *row = &study->result->resolutions[index];
    row->cell_hop_share = cell_hops / steps;
    row->partition_hop_share = partition_hops / steps;
    row->partition_hops_per_hour = partition_hops / ((double)watched_us / 3600e6);
}
