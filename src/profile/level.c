/* The figures of one resolution. */
#include <h3/h3api.h>

#include "base/sort.h"
#include "profile/loads.h"

#define NULL_ISLAND_RANK 10
#define LOOK_AHEAD 32

static hxs_status number_cells(hxs_level *level, const hxs_study *study, int resolution,
                               hxs_error *err) {
    const hxs_places *places = &study->profile->places;
    HXS_AUTO(hxs_interner_free)
    hxs_interner ids = HXS_INTERNER_INIT(64, places->ids.most, places->ids.excess);
    size_t all = places->ids.count;
    HXS_TRY(HXS_NEW_UNSET(level->cell_of_place, all, err));
    for (size_t first = 0; first < all; first += HXS_INTERN_BATCH) {
        _Alignas(64) hxs_cell cells[HXS_INTERN_BATCH];
        size_t count = HXS_MIN(all - first, HXS_INTERN_BATCH);
        /* Growing a large table is slow, so its size is foretold from the first sixteenth. */
        if (first == all / 16 / HXS_INTERN_BATCH * HXS_INTERN_BATCH)
            HXS_TRY(hxs_interner_reserve(&ids, first ? HXS_MIN(all, ids.count * (size_t)16) : all,
                                         err));
        hxs_places_cells(cells, places, first, count, resolution);
        HXS_TRY(hxs_intern(&ids, level->cell_of_place + first, NULL, cells, NULL, count, err));
    }
    level->count = ids.count;
    level->cells = ids.wide;
    ids.wide = NULL;
    return HXS_OK;
}

static hxs_cell_load load_of(const hxs_study *study, hxs_cell cell, const hxs_counter *counter) {
    return (hxs_cell_load){cell, (int64_t)counter->total,
                           hxs_rate_of(study->result, hxs_peak_of(counter)),
                           hxs_period_time(study, hxs_peak_period_of(counter))};
}

static hxs_status describe_hottest(hxs_resolution_profile *row, hxs_level *level, hxs_loads *loads,
                                   const hxs_study *study, hxs_error *err) {
    hxs_tally *tally = &loads->keys;
    size_t top = 0;
    uint64_t *peaks = level->peaks, most = 0;
    for (size_t n = 0, count = level->count; n < count; n++) {
        uint64_t peak = peaks[n] = hxs_peak_of(&tally->counters[n]);
        if (peak > most || (peak == most && level->cells[n] < level->cells[top])) {
            top = n;
            most = peak;
        }
    }
    const hxs_profile_result *result = study->result;
    hxs_cell_load hottest = load_of(study, level->cells[top], &tally->counters[top]);

    /* Events without a usable time lie outside the span that the mean is over. */
    HXS_TRY(hxs_loads_revisit(loads, study, study->timeline.period_count + 1, level->cell_of_place,
                              err));
    for (size_t n = 0; n < tally->open_count; n++)
        hottest.events -= tally->open_keys[n] == top ? (int64_t)hxs_open_events(tally, n) : 0;
    hxs_tally_clear(tally);

    LatLng centre = {0};
    cellToLatLng(hottest.cell, &centre);
    row->active_cells = (int64_t)level->count;
    row->hottest_cell = hottest.cell;
    row->hottest_lat_deg = radsToDegs(centre.lat);
    row->hottest_lon_deg = radsToDegs(centre.lng);
    row->hottest_rate = hottest.peak_rate;
    row->hottest_mean_rate =
        (double)hottest.events * result->options.scale / ((double)result->span_us / 1e6);
    row->peak_time_us = hottest.peak_time_us;
    row->p99_rate =
        hxs_rate_of(result, hxs_value_at_rank(level->peaks, level->count, level->count / 100));
    return HXS_OK;
}

/* Receivers without a fix report 0,0. It matters if it is in the top 1%, by peak or by events. */
static void look_at_null_island(hxs_level *level, const hxs_resolution_profile *row,
                                const hxs_tally *tally) {
    hxs_cell cell = hxs_reference_cell(0, 0, row->resolution);
    size_t at = 0, as_hot = 0, as_full = 0;
    while (at < level->count && level->cells[at] != cell)
        at++;
    if (at == level->count)
        return;
    for (size_t n = 0; n < level->count; n++) {
        as_hot += level->peaks[n] >= level->peaks[at];
        as_full += tally->counters[n].total >= tally->counters[at].total;
    }
    level->null_island_leads = cell == row->hottest_cell;
    if (level->null_island_leads ||
        HXS_MIN(as_hot, as_full) <= HXS_MAX(level->count / 100, NULL_ISLAND_RANK))
        level->null_island = (int64_t)tally->counters[at].total;
}

static void rank_behind(hxs_resolution_profile *row, hxs_cell_load load) {
    size_t at = row->behind_count;
    row->behind_count += row->behind_count < HXS_TOP_CELLS;
    for (; at > 0; at--) {
        hxs_cell_load above = row->behind[at - 1];
        if (above.events > load.events || (above.events == load.events && above.cell < load.cell))
            break;
        if (at < HXS_TOP_CELLS)
            row->behind[at] = above;
    }
    if (at < HXS_TOP_CELLS)
        row->behind[at] = load;
}

static hxs_status find_cells_behind(hxs_resolution_profile *row, const hxs_level *level,
                                    hxs_loads *loads, const hxs_study *study, hxs_error *err) {
    uint32_t partition = (uint32_t)row->partitions.hottest;
    size_t period = hxs_peak_period_of(&loads->partitions.counters[partition]);
    HXS_TRY(hxs_loads_revisit(loads, study, period, level->cell_of_place, err));
    for (size_t n = 0; n < loads->keys.open_count; n++) {
        uint32_t key = loads->keys.open_keys[n];
        uint64_t events = hxs_open_events(&loads->keys, n);
        if (events > 0 && loads->partition_of_key[key] == partition)
            rank_behind(row, (hxs_cell_load){level->cells[key], (int64_t)events,
                                             hxs_rate_of(study->result, events),
                                             row->partitions.peak_time_us});
    }
    hxs_tally_clear(&loads->keys);
    return HXS_OK;
}

static hxs_status keep_cells(hxs_resolution_profile *row, const hxs_level *level,
                             const hxs_tally *tally, const hxs_study *study, hxs_error *err) {
    HXS_AUTO_FREE hxs_pair *order = NULL;
    HXS_TRY(HXS_NEW_UNSET(order, level->count, err));
    for (size_t n = 0; n < level->count; n++)
        order[n] = (hxs_pair){level->cells[n], .value = n};
    HXS_TRY(hxs_sort_pairs(order, level->count, err));
    HXS_TRY(HXS_NEW_UNSET(row->cells, level->count, err));
    for (size_t n = 0; n < level->count; n++) {
        __builtin_prefetch(
            &tally->counters[order[HXS_MIN(n + LOOK_AHEAD, level->count - 1)].value]);
        row->cells[n] = load_of(study, order[n].key, &tally->counters[order[n].value]);
    }
    return HXS_OK;
}

hxs_status hxs_study_level(hxs_study *study, size_t index, hxs_error *err) {
    const hxs_profile_options *options = &study->result->options;
    hxs_resolution_profile *row = &study->result->resolutions[index];
    hxs_level *level = &study->levels[index];
    HXS_AUTO(hxs_loads_free) hxs_loads loads = {0};
    HXS_TRY(number_cells(level, study, row->resolution, err));
    HXS_TRY(hxs_loads_open(&loads, level->count, options, err));
    for (size_t n = 0; options->partitions && n < level->count; n++)
        loads.partition_of_key[n] =
            hxs_partition_of_cell(options, level->cells[n], HXS_NO_BUCKET, options->partitions);
    HXS_TRY(hxs_loads_replay(&loads, study, HXS_COLUMN_PLACE, level->cell_of_place, err));

    HXS_TRY(HXS_NEW_UNSET(level->peaks, level->count, err));
    HXS_TRY(describe_hottest(row, level, &loads, study, err));
    look_at_null_island(level, row, &loads.keys);
    HXS_TRY(hxs_spread_of(&row->partitions, &loads.partitions, study, err));
    HXS_TRY(hxs_spread_of(&row->consumers, &loads.consumers, study, err));
    hxs_profile_judge(row, &options->limits);
    if (options->partitions)
        HXS_TRY(find_cells_behind(row, level, &loads, study, err));
    if (options->keep_cells)
        HXS_TRY(keep_cells(row, level, &loads.keys, study, err));
    level->partitions = loads.partition_of_key;
    loads.partition_of_key = NULL;

    /* With too many cells it can be neither recommended nor salted, so only hops need it. */
    bool hops = options->partitions && options->assets == HXS_ASSETS_MOVING;
    if (row->active_cells > study->result->limits.max_cells && !hops)
        hxs_level_free(level);
    return HXS_OK;
}

void hxs_level_free(hxs_level *level) {
    free(level->cells);
    free(level->cell_of_place);
    free(level->peaks);
    free(level->partitions);
    *level = (hxs_level){.null_island = level->null_island,
                         .null_island_leads = level->null_island_leads};
}
