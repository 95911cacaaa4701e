#include "cli/watch/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/timestamp.h"
#include "cli/cli.h"

static void add_numbered(hxs_buffer *page, const char *name, const char *label, int number,
                         double value) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    metrics_labelled(page, name, label, text, value);
}

static void add_cells(hxs_buffer *page, const traffic_summary *traffic, hxs_limits limits) {
    double hottest = traffic->top[0].rate;
    metrics_add(page, "h3_hottest_cell_rate", "Events a second under the busiest key.", hottest);
    metrics_add(page, "h3_hottest_cell_utilisation", "That rate over one consumer's capacity.",
                hottest / limits.capacity_per_s);
    metrics_add(page, "h3_target_utilisation", "The utilisation to stay within.",
                limits.utilisation);
    metrics_add(page, "h3_active_cells", "Cells that have had an event lately.",
                (double)traffic->active_cells);
    metrics_add(page, "h3_max_cells", "The active cells to stay within.", (double)limits.max_cells);
    const char *name = "h3_top_cell_rate";
    metrics_heading(page, name, "Events a second under each of the few busiest keys.");
    for (size_t i = 0; i < WINDOW_TOP_KEYS && traffic->top[i].key.cell; i++) {
        char key[HXS_KEY_SIZE];
        hxs_key_format(key, traffic->top[i].key);
        metrics_labelled(page, name, "key", key, traffic->top[i].rate);
    }
}

static void add_partitions(hxs_buffer *page, const traffic_summary *traffic, const int64_t *lags) {
    const char *rate = "h3_partition_rate", *lag = "h3_partition_lag";
    metrics_heading(page, rate, "Events a second in each partition.");
    for (int32_t i = 0; i < traffic->partition_count; i++)
        add_numbered(page, rate, "partition", i, traffic->partition_rates[i]);
    if (lags)
        metrics_heading(page, lag, "Offsets that the group has yet to commit.");
    for (int32_t i = 0; lags && i < traffic->partition_count; i++)
        add_numbered(page, lag, "partition", i, (double)lags[i]);
    metrics_add(page, "h3_partition_skew_cov", "The coefficient of variation of partition rates.",
                traffic->skew_cov);
    metrics_add(page, "h3_partition_skew_gini", "The Gini coefficient of partition rates.",
                traffic->skew_gini);
}

void watch_publish(metrics_server *server, const watch_report *report) {
    hxs_buffer page = {0};
    metrics_add(&page, "h3_kafka_up", "0 while the brokers are out of reach, and rates read low.",
                report->is_in_touch);
    add_cells(&page, report->traffic, report->limits);
    add_partitions(&page, report->traffic, report->lags);
    const char *name = "h3_events_total";
    metrics_heading(&page, name, "Records by the resolution of their key.");
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++)
        add_numbered(&page, name, "resolution", resolution,
                     (double)report->keys->by_resolution[resolution]);
    metrics_labelled(&page, name, "resolution", "none", (double)report->keys->other);
    metrics_publish(server, &page);
}

hxs_status watch_print(const watch_report *report, bool as_json, hxs_error *err) {
    const traffic_summary *traffic = report->traffic;
    char time[HXS_TIME_SIZE], key[HXS_KEY_SIZE];
    hxs_time_format(time, hxs_wall_clock_us() / HXS_US_PER_S * HXS_US_PER_S);
    bool has_key = hxs_key_format(key, traffic->top[0].key) > 0;
    double hottest = traffic->top[0].rate, utilisation = hottest / report->limits.capacity_per_s;
    int64_t lag = 0;
    for (int32_t i = 0; report->lags && i < traffic->partition_count; i++)
        lag += report->lags[i];
    if (as_json) {
        HXS_TRY(cli_print_json(
            json_pack("{s:s, s:f, s:s?, s:f, s:f, s:I, s:f, s:f, s:o}", "time", time, "rate",
                      traffic->rate, "hottest_key", has_key ? key : NULL, "hottest_rate", hottest,
                      "utilisation", utilisation, "active_cells", (json_int_t)traffic->active_cells,
                      "skew_cov", traffic->skew_cov, "skew_gini", traffic->skew_gini, "lag",
                      report->lags ? json_integer(lag) : json_null()),
            err));
    } else {
        printf("%s  %.0f/s  hottest %s at %.0f/s (%.0f%% of capacity)  %" PRId64
               " cells  skew %.2f",
               time, traffic->rate, has_key ? key : "-", hottest, utilisation * 100,
               traffic->active_cells, traffic->skew_cov);
        if (report->lags)
            printf("  lag %" PRId64, lag);
        putchar('\n');
    }
    return cli_flush(err);
}
