/* The figures that page/profile.js draws. */
#include <hexshift/report.h>

#include "layout/cell_text.h"
#include "report/map_layer.h"
#include "report/page.h"

enum { MAX_BARS = 256, MAX_LISTED = 50 };

/* Too many partitions to draw are grouped, and each bar shows the hottest of its group. */
static json_t *spread_of(const hxs_spread *spread) {
    if (spread->count == 0)
        return json_null();
    int32_t per_bar = (spread->count + MAX_BARS - 1) / MAX_BARS;
    json_t *bars = json_array();
    for (int32_t first = 0; first < spread->count; first += per_bar) {
        int32_t hottest = first;
        for (int32_t i = first; i < HXS_MIN(first + per_bar, spread->count); i++)
            if (spread->peak_rates[i] > spread->peak_rates[hottest] || i == spread->hottest)
                hottest = i;
        hxs_page_append(&bars, json_pack("{si so sI}", "index", hottest, "rate",
                                         hxs_page_real(spread->peak_rates[hottest]), "events",
                                         (json_int_t)spread->events[hottest]));
    }
    return json_pack("{si si so si so so so so}", "count", spread->count, "perBar", per_bar, "bars",
                     bars, "hottest", spread->hottest, "hottestRate",
                     hxs_page_real(spread->hottest_rate), "peakTime",
                     hxs_page_time(spread->peak_time_us), "cv", hxs_page_real(spread->skew_cv),
                     "gini", hxs_page_real(spread->skew_gini));
}

static json_t *cells_behind(const hxs_resolution_profile *row) {
    json_t *cells = json_array();
    for (size_t i = 0; i < row->behind_count; i++)
        hxs_page_append(&cells,
                        json_pack("{so so}", "cell", json_string(HXS_CELL(row->behind[i].cell)),
                                  "rate", hxs_page_real(row->behind[i].peak_rate)));
    return cells;
}

/* Each cell's detail is its peak time in seconds, or 0 if it has none. */
static json_t *layer_of(const hxs_resolution_profile *row, size_t most) {
    size_t count = row->cells ? (size_t)row->active_cells : 0;
    HXS_AUTO_FREE hxs_map_cell *cells = NULL;
    if (HXS_NEW_UNSET(cells, count, NULL) != HXS_OK)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const hxs_cell_load *load = &row->cells[i];
        int64_t time_s = load->peak_time_us == HXS_NO_TIME ? 0 : load->peak_time_us / HXS_US_PER_S;
        cells[i] = (hxs_map_cell){load->cell, (float)load->peak_rate, load->events, time_s};
    }
    return hxs_map_layer(cells, count, most);
}

static json_t *row_of(const hxs_resolution_profile *row, size_t most_cells) {
    return json_pack(
        "{si sI sb so so so so so so so so so so so}", "resolution", row->resolution, "activeCells",
        (json_int_t)row->active_cells, "fits", row->fits, "hottestCell",
        json_string(HXS_CELL(row->hottest_cell)), "hottestRate", hxs_page_real(row->hottest_rate),
        "meanRate", hxs_page_real(row->hottest_mean_rate), "p99Rate", hxs_page_real(row->p99_rate),
        "headroom", hxs_page_real(row->headroom), "hopShare",
        hxs_page_real(row->partition_hop_share), "peakTime", hxs_page_time(row->peak_time_us),
        "partitions", spread_of(&row->partitions), "consumers", spread_of(&row->consumers),
        "behind", cells_behind(row), "layer", layer_of(row, most_cells));
}

/* Coarse resolutions come first and have few cells, so what they leave goes to the finer ones. */
static json_t *rows_of(const hxs_profile_result *result) {
    json_t *rows = json_array();
    size_t cells_left = HXS_MAP_CELLS;
    for (size_t i = 0; i < result->resolution_count; i++) {
        const hxs_resolution_profile *row = &result->resolutions[i];
        size_t most =
            HXS_MIN(cells_left / (result->resolution_count - i), (size_t)row->active_cells);
        cells_left -= most;
        hxs_page_append(&rows, row_of(row, most));
    }
    return rows;
}

static json_t *traffic_of(const hxs_traffic *traffic) {
    json_t *steps = json_array();
    for (size_t i = 0; i < traffic->count; i++)
        hxs_page_append(&steps, json_pack("{so so}", "peak", hxs_page_real(traffic->peak_rates[i]),
                                          "mean", hxs_page_real(traffic->mean_rates[i])));
    return json_pack("{so sf so}", "start", hxs_page_time(traffic->start_us), "stepMs",
                     (double)traffic->step_us / 1000, "steps", steps);
}

static json_t *input_of(const hxs_profile_input *input) {
    return json_pack("{so so so so so so}", "name", hxs_page_text(input->name), "latitude",
                     hxs_page_text(input->lat), "longitude", hxs_page_text(input->lon), "time",
                     hxs_page_text(input->time), "asset", hxs_page_text(input->asset), "rejections",
                     hxs_page_rejections(input, MAX_LISTED));
}

static json_t *composite_of(const hxs_composite *composite) {
    if (composite->resolution == HXS_NO_RESOLUTION || composite->salt_count == 0)
        return json_null();
    json_t *salts = json_array();
    for (size_t i = 0; i < HXS_MIN(composite->salt_count, (size_t)MAX_LISTED); i++)
        hxs_page_append(&salts, json_pack("{so si}", "cell",
                                          json_string(HXS_CELL(composite->salts[i].cell)),
                                          "buckets", composite->salts[i].buckets));
    return json_pack("{si sI sI so so}", "resolution", composite->resolution, "cells",
                     (json_int_t)composite->salt_count, "keys", (json_int_t)composite->salted_keys,
                     "hottestRate", hxs_page_real(composite->hottest_rate), "salts", salts);
}

static json_t *verdict_of(const hxs_profile_result *result) {
    const hxs_recommendation *advised = &result->recommendation;
    return json_pack("{si so si si sb so si sb so}", "chosen", result->choice.resolution, "reason",
                     hxs_page_text(result->choice.reason), "resolution", advised->resolution,
                     "partitions", advised->partitions, "salted", advised->salted, "headroom",
                     hxs_page_real(advised->headroom), "current", result->options.current,
                     "currentFits", result->current_fits, "command",
                     hxs_page_text(result->next_command));
}

static json_t *limits_of(const hxs_profile_result *result) {
    const hxs_limits *given = &result->options.limits, *used = &result->limits;
    return json_pack("{so so so sI sb sb sb}", "rate", hxs_page_real(result->limit_per_s),
                     "capacity", hxs_page_real(used->capacity_per_s), "utilisation",
                     hxs_page_real(used->utilisation), "cells", (json_int_t)used->max_cells,
                     "capacityAssumed", given->capacity_per_s == 0, "utilisationAssumed",
                     given->utilisation == 0, "cellsAssumed", given->max_cells == 0);
}

static json_t *sample_of(const hxs_profile_result *result) {
    return json_pack("{sI sI so so sf sf sb so so so so}", "events", (json_int_t)result->events,
                     "rejected", (json_int_t)result->rejected, "first",
                     hxs_page_time(result->first_us), "last", hxs_page_time(result->last_us),
                     "spanMs", (double)result->span_us / 1000, "windowMs",
                     (double)result->window_us / 1000, "means", result->rates_are_means, "scale",
                     hxs_page_real(result->options.scale), "peakRate",
                     hxs_page_real(result->peak_rate), "meanRate", hxs_page_real(result->mean_rate),
                     "peakTime", hxs_page_time(result->peak_time_us));
}

hxs_status hxs_profile_to_html(char **out, const hxs_profile_result *result, hxs_error *err) {
    json_t *data = json_pack(
        "{ss ss so so so so so so so so so}", "version", hxs_version(), "partitioner",
        hxs_partitioner_name(result->options.partitioner), "verdict", verdict_of(result), "limits",
        limits_of(result), "input", input_of(&result->input), "sample", sample_of(result), "rows",
        rows_of(result), "traffic", traffic_of(&result->traffic), "composite",
        composite_of(&result->composite), "advice", hxs_page_sentences(&result->advice, MAX_LISTED),
        "warnings", hxs_page_sentences(&result->warnings, MAX_LISTED));
    return hxs_page_render(out, HXS_PAGE_PROFILE, data, err);
}
