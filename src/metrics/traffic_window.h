/* Recent traffic by key and by partition, over a window that slides in steps. */
#ifndef HXS_METRICS_TRAFFIC_WINDOW_H
#define HXS_METRICS_TRAFFIC_WINDOW_H

#include <hexshift/key.h>

#include "base/map.h"

#define WINDOW_STEPS 12
#define WINDOW_TOP_KEYS 5

/* Keys beyond these are left out, so that memory stays bounded whatever producers send. */
#define WINDOW_MOST_KEYS 4000000

typedef struct {
    uint32_t steps[WINDOW_STEPS];
} step_counts;

typedef struct {
    hxs_key key;
    step_counts counts;
    int64_t seen_us;
} key_traffic;

/* Zero it, then set `active_us` and `step_begun_us[0]`. */
typedef struct {
    int64_t active_us; /* how long a cell counts as active after its last event */
    size_t step;
    int64_t step_begun_us[WINDOW_STEPS]; /* 0 for one that has not begun */
    hxs_map index;
    key_traffic *keys;
    size_t key_count, key_capacity;
    step_counts *partitions;
    size_t partition_count, partition_capacity;
} traffic_window;

void traffic_window_free(traffic_window *window);

/* A key without a cell counts for its partition alone. */
hxs_status traffic_window_add(traffic_window *window, hxs_key key, int32_t partition,
                              hxs_error *err);

/* Drops the oldest step, and begins a new one. */
hxs_status traffic_window_slide(traffic_window *window, int64_t now_us, hxs_error *err);

/* Rates are events a second. */
typedef struct {
    struct {
        hxs_key key;
        double rate;
    } top[WINDOW_TOP_KEYS]; /* the hottest first; unused ones have no cell */
    int64_t active_cells;
    double *partition_rates;
    int32_t partition_count;
    double rate, skew_cov, skew_gini;
} traffic_summary;

/* Release *out with traffic_summary_free(). */
hxs_status traffic_window_summarise(traffic_summary *out, const traffic_window *window,
                                    int32_t partitions, int64_t now_us, hxs_error *err);

static inline void traffic_summary_free(traffic_summary *summary) {
    free(summary->partition_rates);
}

#endif
