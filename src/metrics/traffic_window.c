#include "metrics/traffic_window.h"

#include "base/skew.h"

void traffic_window_free(traffic_window *window) {
    hxs_map_free(&window->index);
    free(window->keys);
    free(window->partitions);
}

static uint64_t hash_of(hxs_key key) {
    return key.cell ^ hxs_mix((uint64_t)key.bucket + 1);
}

hxs_status traffic_window_add(traffic_window *window, hxs_key key, int32_t partition,
                              hxs_error *err) {
    HXS_TRY(HXS_GROW(window->partitions, window->partition_capacity, partition + 1, err));
    while (window->partition_count <= (size_t)partition)
        window->partitions[window->partition_count++] = (step_counts){0};
    window->partitions[partition].steps[window->step]++;
    if (!key.cell)
        return HXS_OK;
    size_t index = hxs_map_get(&window->index, hash_of(key));
    if (index == HXS_MAP_MISSING) {
        if ((index = window->key_count) == WINDOW_MOST_KEYS)
            return HXS_OK;
        HXS_TRY(HXS_GROW(window->keys, window->key_capacity, index + 1, err));
        HXS_TRY(hxs_map_put(&window->index, hash_of(key), index, err));
        window->keys[window->key_count++] = (key_traffic){key};
    }
    window->keys[index].counts.steps[window->step]++;
    window->keys[index].seen_us = window->step_begun_us[window->step];
    return HXS_OK;
}

static int64_t total_of(const step_counts *counts) {
    int64_t total = 0;
    for (size_t step = 0; step < WINDOW_STEPS; step++)
        total += counts->steps[step];
    return total;
}

hxs_status traffic_window_slide(traffic_window *window, int64_t now_us, hxs_error *err) {
    size_t step = window->step = (window->step + 1) % WINDOW_STEPS, kept = 0;
    window->step_begun_us[step] = now_us;
    for (size_t i = 0; i < window->partition_count; i++)
        window->partitions[i].steps[step] = 0;
    for (size_t i = 0; i < window->key_count; i++) {
        key_traffic *each = &window->keys[i];
        each->counts.steps[step] = 0;
        if (now_us - each->seen_us < window->active_us || total_of(&each->counts))
            window->keys[kept++] = *each;
    }
    if (kept == window->key_count)
        return HXS_OK;
    window->key_count = kept;
    hxs_map_free(&window->index);
    for (size_t i = 0; i < kept; i++)
        HXS_TRY(hxs_map_put(&window->index, hash_of(window->keys[i].key), i, err));
    return HXS_OK;
}

static void rank(traffic_summary *summary, hxs_key key, double rate) {
    size_t place = WINDOW_TOP_KEYS;
    for (; place > 0 && rate > summary->top[place - 1].rate; place--)
        if (place < WINDOW_TOP_KEYS)
            summary->top[place] = summary->top[place - 1];
    if (place < WINDOW_TOP_KEYS) {
        summary->top[place].key = key;
        summary->top[place].rate = rate;
    }
}

hxs_status traffic_window_summarise(traffic_summary *out, const traffic_window *window,
                                    int32_t partitions, int64_t now_us, hxs_error *err) {
    int64_t oldest_us = window->step_begun_us[(window->step + 1) % WINDOW_STEPS];
    double span_s =
        (double)HXS_MAX(now_us - (oldest_us ? oldest_us : window->step_begun_us[0]), 1) / 1e6;
    *out = (traffic_summary){.partition_count = partitions};
    HXS_AUTO(hxs_map_free) hxs_map salted = {0};
    for (const key_traffic *each = window->keys; each < window->keys + window->key_count; each++) {
        rank(out, each->key, (double)total_of(&each->counts) / span_s);
        if (each->key.bucket == HXS_NO_BUCKET)
            out->active_cells++;
        else if (hxs_map_get(&window->index, each->key.cell) == HXS_MAP_MISSING)
            HXS_TRY(hxs_map_put(&salted, each->key.cell, 0, err));
    }
    out->active_cells += (int64_t)salted.count;

    HXS_AUTO_FREE int64_t *events = NULL;
    HXS_TRY(HXS_NEW(events, partitions, err));
    HXS_TRY(HXS_NEW(out->partition_rates, partitions, err));
    for (size_t i = 0; i < HXS_MIN((size_t)partitions, window->partition_count); i++) {
        events[i] = total_of(&window->partitions[i]);
        out->rate += out->partition_rates[i] = (double)events[i] / span_s;
    }
    return hxs_skew_of(&out->skew_cov, &out->skew_gini, events, partitions, err);
}
