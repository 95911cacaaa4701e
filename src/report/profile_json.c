/* What `hexshift profile --json` prints. */
#include "base/json.h"
#include "profile/verdict.h"
#include "report/page.h"

static json_t *time_or_null(int64_t time_us) {
    return time_us == HXS_NO_TIME ? json_null() : json_string(HXS_TIME(time_us));
}

static json_t *integer_if(bool known, int64_t value) {
    return known ? json_integer(value) : json_null();
}

static json_t *real_if(bool known, double value) {
    return known ? hxs_page_real(value) : json_null();
}

/* Adds the members of `more`, and releases it. If anything is NULL, so is the result. */
static json_t *merged(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* `noun` is "partition" or "consumer". */
static json_t *spread_of(const hxs_spread *spread, const char *noun) {
    json_t *events = json_array(), *rates = json_array();
    for (int32_t n = 0; n < spread->count; n++) {
        hxs_page_append(&events, json_integer(spread->events[n]));
        hxs_page_append(&rates, json_real(spread->peak_rates[n]));
    }
    bool known = spread->count > 0;
    return json_pack("{s+o, s+o, s+o, s++o, s++o, s+o, s+o}",                         //
                     noun, "_events", events,                                         //
                     noun, "_peak_rates", rates,                                      //
                     "hottest_", noun, integer_if(known, spread->hottest),            //
                     "hottest_", noun, "_rate", real_if(known, spread->hottest_rate), //
                     "hottest_", noun, "_time",                                       //
                     time_or_null(known ? spread->peak_time_us : HXS_NO_TIME),        //
                     noun, "_cv", real_if(known, spread->skew_cv),                    //
                     noun, "_gini", real_if(known, spread->skew_gini));
}

static json_t *with_spreads(json_t *object, const hxs_spread *partitions,
                            const hxs_spread *consumers) {
    object = merged(object, spread_of(partitions, "partition"));
    return consumers->count ? merged(object, spread_of(consumers, "consumer")) : object;
}

static json_t *resolution_of(const hxs_resolution_profile *row, bool hops) {
    json_t *behind = json_array();
    for (const hxs_cell_load *load = row->behind; load < row->behind + row->behind_count; load++)
        hxs_page_append(
            &behind, json_pack("{ss, sf}", "cell", HXS_CELL(load->cell), "rate", load->peak_rate));
    json_t *object =
        json_pack("{si, sI, ss, sf, sf, sf, so, sf, sf, sb, so, so, so, so, so}", //
                  "resolution", row->resolution,                                  //
                  "active_cells", (json_int_t)row->active_cells,                  //
                  "hottest_cell", HXS_CELL(row->hottest_cell),                    //
                  "hottest_lat", row->hottest_lat_deg,                            //
                  "hottest_lon", row->hottest_lon_deg,                            //
                  "hottest_rate", row->hottest_rate,                              //
                  "peak_time", time_or_null(row->peak_time_us),                   //
                  "hottest_mean_rate", row->hottest_mean_rate,                    //
                  "p99_rate", row->p99_rate,                                      //
                  "fits", row->fits,                                              //
                  "headroom", hxs_page_real(row->headroom),                       //
                  "cell_hop_share", real_if(hops, row->cell_hop_share),           //
                  "partition_hop_share", real_if(hops, row->partition_hop_share), //
                  "partition_hops_per_hour", real_if(hops, row->partition_hops_per_hour),
                  "hottest_partition_cells", behind);
    return with_spreads(object, &row->partitions, &row->consumers);
}

static json_t *composite_of(const hxs_profile_result *result) {
    const hxs_composite *composite = &result->composite;
    if (composite->resolution == HXS_NO_RESOLUTION)
        return json_null();
    json_t *buckets = json_object();
    for (const hxs_salt *salt = composite->salts; salt < composite->salts + composite->salt_count;
         salt++)
        buckets = merged(buckets, json_pack("{si}", HXS_CELL(salt->cell), salt->buckets));
    return json_pack("{si, so, so, sb, sI, sf}", "resolution", composite->resolution, "buckets",
                     buckets, "by", hxs_page_text(result->input.asset), "by_asset",
                     result->options.assets != HXS_ASSETS_LABELS, "salted_keys",
                     (json_int_t)composite->salted_keys, "hottest_rate", composite->hottest_rate);
}

static json_t *chatty_of(const hxs_composite *composite) {
    return composite->chatty_asset
               ? json_pack("{so, sf}", "name", hxs_page_text(composite->chatty_asset), "rate",
                           composite->chatty_rate)
               : json_null();
}

static json_t *recommendation_of(const hxs_recommendation *plan) {
    if (plan->resolution == HXS_NO_RESOLUTION)
        return json_null();
    return json_pack("{si, si, si, sb, sf, so}", "resolution", plan->resolution, "partitions",
                     plan->partitions, "consumers", plan->consumers, "salted", plan->salted,
                     "hottest_rate", plan->hottest_rate, "headroom", hxs_page_real(plan->headroom));
}

static json_t *by_asset_of(const hxs_asset_profile *assets) {
    if (assets->count == 0)
        return json_null();
    json_t *object = json_pack("{sI, sb, sI, sI}", "assets", (json_int_t)assets->count, "fits",
                               assets->fits, "hop_assets", (json_int_t)assets->hop_assets,
                               "hop_steps", (json_int_t)assets->hop_steps);
    return with_spreads(object, &assets->partitions, &assets->consumers);
}

static json_t *limits_of(const hxs_profile_result *result) {
    const hxs_limits *given = &result->options.limits;
    const char *names[] = {"capacity", "utilisation", "max_cells"};
    const bool defaults[] = {given->capacity_per_s == 0, given->utilisation == 0,
                             given->max_cells == 0};
    json_t *assumed = json_array();
    for (size_t n = 0; n < HXS_COUNT_OF(names); n++) {
        if (defaults[n])
            hxs_page_append(&assumed, json_string(names[n]));
    }
    return json_pack("{sf, sf, sI, sf, so}", names[0], result->limits.capacity_per_s, names[1],
                     result->limits.utilisation, names[2], (json_int_t)result->limits.max_cells,
                     "rate", result->limit_per_s, "assumed", assumed);
}

static json_t *sample_of(const hxs_profile_result *result) {
    const hxs_profile_input *input = &result->input;
    return json_pack("{so, s{so, so, so, so}, so, so, sf, sf, sb, sf, sf, so, sf}", //
                     "rejections", hxs_page_rejections(input, SIZE_MAX),            //
                     "columns", "lat", hxs_page_text(input->lat), "lon", hxs_page_text(input->lon),
                     "time", hxs_page_text(input->time), "asset", hxs_page_text(input->asset),
                     "first_time", time_or_null(result->first_us),      //
                     "last_time", time_or_null(result->last_us),        //
                     "span_seconds", (double)result->span_us / 1e6,     //
                     "window_seconds", (double)result->window_us / 1e6, //
                     "rates_are_means", result->rates_are_means,        //
                     "scale", result->options.scale,                    //
                     "peak_rate", result->peak_rate,                    //
                     "peak_time", time_or_null(result->peak_time_us),   //
                     "mean_rate", result->mean_rate);
}

hxs_status hxs_profile_to_json(char **out, const hxs_profile_result *result, hxs_error *err) {
    const hxs_profile_options *options = &result->options;
    json_t *rows = json_array();
    for (size_t n = 0; n < result->resolution_count; n++)
        hxs_page_append(&rows,
                        resolution_of(&result->resolutions[n], result->assets.hop_steps > 0));
    json_t *current =
        options->current == HXS_NO_RESOLUTION
            ? json_null()
            : json_pack("{si, sb}", "resolution", options->current, "fits", result->current_fits);
    json_t *document =
        json_pack("{sI, sI, so, ss?, ss, so, so, ss?, so, so, so, so, so, so, ss, so, so}", //
                  "events", (json_int_t)result->events,                                     //
                  "rejected", (json_int_t)result->rejected,                                 //
                  "chosen", integer_if(!result->choice.cause, result->choice.resolution),   //
                  "cause", hxs_cause_name(result->choice.cause),                            //
                  "reason", result->choice.reason,                                          //
                  "advice", hxs_page_sentences(&result->advice, SIZE_MAX),                  //
                  "warnings", hxs_page_sentences(&result->warnings, SIZE_MAX),              //
                  "next_command", result->next_command[0] ? result->next_command : NULL,    //
                  "recommendation", recommendation_of(&result->recommendation),             //
                  "current", current,                                                       //
                  "composite", composite_of(result),                                        //
                  "chatty_asset", chatty_of(&result->composite),                            //
                  "keyed_by_asset", by_asset_of(&result->assets),                           //
                  "limits", limits_of(result),                                              //
                  "partitioner", hxs_partitioner_name(options->partitioner),                //
                  "partitions", integer_if(options->partitions > 0, options->partitions),   //
                  "resolutions", rows);
    json_auto_t *whole = merged(document, sample_of(result));
    return hxs_json_dump(out, whole, JSON_COMPACT, err);
}
