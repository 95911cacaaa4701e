/* What `hexshift profile` prints for people. */
#include <stdio.h>

#include "base/buffer.h"
#include "profile/verdict.h"

#define SALTS_SHOWN 10

/* Control characters, which an asset's name may hold, become '?'. */
static void add_sentence(hxs_buffer *out, const char *text) {
    for (; *text; text++)
        hxs_buffer_add(out, (unsigned char)*text < ' ' || *text == 0x7f ? "?" : text, 1);
    hxs_buffer_add(out, "\n", 1);
}

static const char *short_time(char out[HXS_TIME_SIZE], int64_t time_us) {
    if (time_us == HXS_NO_TIME)
        return "-";
    return hxs_time_format(out, time_us - time_us % HXS_US_PER_S);
}
#define SHORT_TIME(time_us) short_time((char[HXS_TIME_SIZE]){0}, (time_us))

static const char *assumed(bool is) {
    return is ? " (assumed)" : "";
}

static void add_heading(hxs_buffer *out, const hxs_profile_result *result) {
    const hxs_limits *given = &result->options.limits;
    hxs_buffer_printf(out, "Sample   %s event%s over %s", HXS_COUNTED(result->events),
                      HXS_DURATION(result->span_us));
    if (result->first_us != HXS_NO_TIME)
        hxs_buffer_printf(out, " from %s", SHORT_TIME(result->first_us));
    if (result->rejected)
        hxs_buffer_printf(out, ", %s rejected", HXS_NUMBER(result->rejected));
    hxs_buffer_printf(out, "\nTraffic  mean %s/s", HXS_NUMBER(result->mean_rate));
    if (result->rates_are_means)
        hxs_buffer_printf(out, "; all rates below are means");
    else
        hxs_buffer_printf(out, ", peak %s/s in the %s from %s", HXS_NUMBER(result->peak_rate),
                          HXS_DURATION(result->window_us), SHORT_TIME(result->peak_time_us));
    if (result->options.scale != 1)
        hxs_buffer_printf(out, ", scaled by %s", HXS_NUMBER(result->options.scale));
    hxs_buffer_printf(out, "\nLimits   %s/s = capacity %s/s%s x utilisation %g%s; %s cells%s\n",
                      HXS_NUMBER(result->limit_per_s), HXS_NUMBER(result->limits.capacity_per_s),
                      assumed(given->capacity_per_s == 0), result->limits.utilisation,
                      assumed(given->utilisation == 0), HXS_NUMBER(result->limits.max_cells),
                      assumed(given->max_cells == 0));
}

static const char *verdict_on(const hxs_resolution_profile *row, const hxs_profile_result *result) {
    if (row->fits)
        return row->resolution == result->choice.resolution ? "yes, chosen" : "yes";
    if (!hxs_within(row->hottest_rate, result->limit_per_s))
        return "no: hot cell";
    if (row->active_cells > result->limits.max_cells)
        return "no: cells";
    return hxs_within(row->partitions.hottest_rate, result->limit_per_s) ? "no: consumer"
                                                                         : "no: partition";
}

static void add_cells(hxs_buffer *out, const hxs_profile_result *result) {
#define ROW "%3s %10s  %-15s  %-17s  %-20s %8s %8s %8s %9s  %s\n"
    hxs_buffer_printf(out, "\n" ROW, "res", "cells", "hottest cell", "place", "peak time", "peak/s",
                      "mean/s", "p99/s", "headroom", "fits");
    for (size_t n = 0; n < result->resolution_count; n++) {
        const hxs_resolution_profile *row = &result->resolutions[n];
        char place[32];
        snprintf(place, sizeof place, "%.4f,%.4f", row->hottest_lat_deg, row->hottest_lon_deg);
        hxs_buffer_printf(out, ROW, HXS_NUMBER(row->resolution), HXS_NUMBER(row->active_cells),
                          HXS_CELL(row->hottest_cell), place, SHORT_TIME(row->peak_time_us),
                          HXS_NUMBER(row->hottest_rate), HXS_NUMBER(row->hottest_mean_rate),
                          HXS_NUMBER(row->p99_rate), HXS_NUMBER(row->headroom),
                          verdict_on(row, result));
    }
#undef ROW
}

static void add_partitions(hxs_buffer *out, const hxs_profile_result *result) {
    const hxs_profile_options *options = &result->options;
    bool hops = result->assets.hop_steps > 0;
    hxs_buffer_printf(out, "\n%s partition%s by %s\nres  hottest   peak/s     cv   gini",
                      HXS_COUNTED(options->partitions), hxs_partitioner_name(options->partitioner));
    hxs_buffer_printf(out, "%s%s  busiest cells in its peak\n",
                      options->consumers ? "  consumer/s" : "", hops ? "  asset hops/h" : "");
    for (size_t n = 0; n < result->resolution_count; n++) {
        const hxs_resolution_profile *row = &result->resolutions[n];
        const hxs_spread *spread = &row->partitions;
        hxs_buffer_printf(out, "%3d %8d %8s %6.2f %6.2f", row->resolution, spread->hottest,
                          HXS_NUMBER(spread->hottest_rate), spread->skew_cv, spread->skew_gini);
        if (options->consumers)
            hxs_buffer_printf(out, " %11s", HXS_NUMBER(row->consumers.hottest_rate));
        if (hops)
            hxs_buffer_printf(out, " %13s", HXS_NUMBER(row->partition_hops_per_hour));
        for (size_t rank = 0; rank < HXS_MIN(row->behind_count, 2); rank++)
            hxs_buffer_printf(out, "%s %s %s/s", rank ? "," : " ", HXS_CELL(row->behind[rank].cell),
                              HXS_NUMBER(row->behind[rank].peak_rate));
        hxs_buffer_printf(out, "\n");
    }
}

static void add_salts(hxs_buffer *out, const hxs_composite *composite) {
    hxs_buffer_printf(out, "\nsalted cell      buckets\n");
    for (size_t n = 0; n < HXS_MIN(composite->salt_count, SALTS_SHOWN); n++)
        hxs_buffer_printf(out, "%s %8d\n", HXS_CELL(composite->salts[n].cell),
                          composite->salts[n].buckets);
    if (composite->salt_count > SALTS_SHOWN)
        hxs_buffer_printf(out, "and %zu more, which --json lists\n",
                          composite->salt_count - SALTS_SHOWN);
}

hxs_status hxs_profile_to_table(char **out, const hxs_profile_result *result, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    add_heading(&text, result);
    add_cells(&text, result);
    if (result->options.partitions)
        add_partitions(&text, result);
    if (result->composite.salt_count)
        add_salts(&text, &result->composite);
    hxs_buffer_printf(&text, "\n%s\n", result->choice.reason);
    for (size_t n = 0; n < result->advice.count; n++)
        add_sentence(&text, result->advice.items[n]);
    if (result->next_command[0])
        hxs_buffer_printf(&text, "\nNext: %s\n", result->next_command);
    return hxs_buffer_take(out, &text, err);
}
