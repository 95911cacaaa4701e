#include "profile/loads.h"

#include "base/skew.h"
#include "layout/cell_text.h"

uint32_t hxs_partition_of_cell(const hxs_profile_options *options, hxs_cell cell, int32_t bucket,
                               int32_t partitions) {
    char text[HXS_KEY_SIZE];
    bool bare = options->current_is_bare && hxs_cell_resolution(cell) == options->current;
    size_t length = hxs_key_format(text, (hxs_key){cell, bucket, bare});
    return (uint32_t)hxs_partition_of(options->partitioner, text, length, partitions);
}

uint32_t hxs_consumer_of(uint32_t partition, uint32_t partitions, uint32_t consumers) {
    uint32_t each = partitions / consumers, extra = partitions % consumers;
    return partition < extra * (each + 1) ? partition / (each + 1) : (partition - extra) / each;
}

hxs_status hxs_loads_open(hxs_loads *loads, size_t keys, const hxs_profile_options *options,
                          hxs_error *err) {
    uint32_t partitions = (uint32_t)options->partitions, consumers = (uint32_t)options->consumers;
    HXS_TRY(hxs_tally_open(&loads->keys, keys, err));
    if (partitions) {
        HXS_TRY(hxs_tally_open(&loads->partitions, partitions, err));
        HXS_TRY(HXS_NEW_UNSET(loads->partition_of_key, keys, err));
    }
    if (consumers) {
        HXS_TRY(hxs_tally_open(&loads->consumers, consumers, err));
        HXS_TRY(HXS_NEW_UNSET(loads->consumer_of_partition, partitions, err));
        for (uint32_t n = 0; n < partitions; n++)
            loads->consumer_of_partition[n] = hxs_consumer_of(n, partitions, consumers);
    }
    return HXS_OK;
}

void hxs_loads_free(hxs_loads *loads) {
    hxs_tally_free(&loads->keys);
    hxs_tally_free(&loads->partitions);
    hxs_tally_free(&loads->consumers);
    free(loads->partition_of_key);
    free(loads->consumer_of_partition);
}

typedef struct {
    hxs_loads *loads;
    hxs_column column;
    const uint32_t *keys;
    size_t rated_periods;
} routing;

static hxs_status add_rows(void *context, size_t period, const hxs_rows *rows, hxs_error *err) {
    (void)period, (void)err;
    const routing *route = context;
    hxs_tally_rows(&route->loads->keys, rows, route->column, route->keys);
    return HXS_OK;
}

static hxs_status close_period(void *context, size_t period, hxs_error *err) {
    (void)err;
    const routing *route = context;
    hxs_loads *loads = route->loads;
    period = period < route->rated_periods ? period : HXS_UNRATED;
    hxs_tally_close(&loads->keys, period, &loads->partitions, loads->partition_of_key);
    hxs_tally_close(&loads->partitions, period, &loads->consumers, loads->consumer_of_partition);
    hxs_tally_close(&loads->consumers, period, NULL, NULL);
    return HXS_OK;
}

hxs_status hxs_loads_replay(hxs_loads *loads, const hxs_study *study, hxs_column column,
                            const uint32_t *keys, hxs_error *err) {
    const hxs_timeline *timeline = &study->timeline;
    routing route = {loads, column, keys, timeline->period_count};
    hxs_visitor visitor = {HXS_MAX(column, HXS_COLUMN_WEIGHT), NULL, add_rows, close_period};
    bool unrated = timeline->periods[timeline->period_count].rows > 0;
    return hxs_replay(&study->history, timeline->periods, 0, timeline->period_count + unrated,
                      &visitor, &route, err);
}

hxs_status hxs_loads_revisit(hxs_loads *loads, const hxs_study *study, size_t period,
                             const uint32_t *cell_of_place, hxs_error *err) {
    routing route = {loads, HXS_COLUMN_PLACE, cell_of_place, 0};
    hxs_visitor visitor = {HXS_COLUMN_WEIGHT, NULL, add_rows, NULL};
    return hxs_replay(&study->history, study->timeline.periods, period, period + 1, &visitor,
                      &route, err);
}

hxs_status hxs_spread_of(hxs_spread *out, const hxs_tally *tally, const hxs_study *study,
                         hxs_error *err) {
    if (tally->count == 0)
        return HXS_OK;
    HXS_TRY(HXS_NEW(out->events, tally->count, err));
    HXS_TRY(HXS_NEW(out->peak_rates, tally->count, err));
    out->count = (int32_t)tally->count;
    for (int32_t n = 0; n < out->count; n++) {
        const hxs_counter *counter = &tally->counters[n];
        out->events[n] = (int64_t)counter->total;
        out->peak_rates[n] = hxs_rate_of(study->result, hxs_peak_of(counter));
        if (counter->best >> HXS_WINDOW_BITS > tally->counters[out->hottest].best >>
            HXS_WINDOW_BITS)
            out->hottest = n;
    }
    out->hottest_rate = out->peak_rates[out->hottest];
    out->peak_time_us = hxs_period_time(study, hxs_peak_period_of(&tally->counters[out->hottest]));
    return hxs_skew_of(&out->skew_cv, &out->skew_gini, out->events, out->count, err);
}

void hxs_spread_free(hxs_spread *spread) {
    free(spread->events);
    free(spread->peak_rates);
}
