#include <stdio.h>

#include "cli/migrate/steps.h"
#include "layout/cell_text.h"

typedef struct {
    hxs_wave sum;
    int64_t soak_us;      /* of one wave */
    size_t first_too_big; /* the wave, from 1, that the store has no room for; or 0 */
} plan_totals;

static plan_totals total_up(const hxs_plan *plan, int64_t soak_us) {
    plan_totals totals = {.soak_us = soak_us < 0 ? HXS_LIVE_SOAK_US : soak_us};
    for (size_t i = 0; i < plan->wave_count; i++) {
        const hxs_wave *wave = &plan->waves[i];
        totals.sum.region_count += wave->region_count;
        totals.sum.traffic_share += wave->traffic_share;
        totals.sum.rate_per_s = HXS_MAX(totals.sum.rate_per_s, wave->rate_per_s);
        totals.sum.event_count += wave->event_count;
        totals.sum.estimated_count += wave->estimated_count;
        totals.sum.peak_bytes = HXS_MAX(totals.sum.peak_bytes, wave->peak_bytes);
        totals.sum.move_us += wave->move_us;
        if (!totals.first_too_big && plan->free_bytes >= 0 &&
            wave->peak_bytes > HXS_MAX(plan->used_bytes, 0) + plan->free_bytes)
            totals.first_too_big = i + 1;
    }
    return totals;
}

static json_t *costs_to_json(const hxs_wave *wave) {
    return json_pack("{sI sf sf sI sI sI sf}", "regions", (json_int_t)wave->region_count,
                     "traffic_share", wave->traffic_share, "hottest_rate", wave->rate_per_s,
                     "events", (json_int_t)wave->event_count, "estimated",
                     (json_int_t)wave->estimated_count, "peak_bytes", (json_int_t)wave->peak_bytes,
                     "move_s", (double)wave->move_us / HXS_US_PER_S);
}

static json_t *wave_to_json(const hxs_wave *wave) {
    json_auto_t *cells = json_array(), *object = costs_to_json(wave);
    char cell[HXS_CELL_SIZE];
    for (size_t i = 0; i < wave->region_count; i++)
        if (json_array_append_new(cells, json_string(hxs_cell_format(cell, wave->regions[i]))))
            return NULL;
    json_t *more = json_pack("{sI sb sO}", "room_bytes", (json_int_t)wave->room_bytes, "resumed",
                             wave->resumed, "cells", cells);
    return json_object_update_new(object, more) ? NULL : json_incref(object);
}

static json_t *size_to_json(int64_t bytes) {
    return bytes < 0 ? json_null() : json_integer(bytes);
}

static json_t *plan_to_json(const hxs_plan *plan, const plan_totals *totals) {
    json_auto_t *waves = json_array();
    for (size_t i = 0; i < plan->wave_count; i++)
        if (json_array_append_new(waves, wave_to_json(&plan->waves[i])))
            return NULL;
    return json_pack("{si si sI sI so so sb sf sf so sO}", "from", plan->from, "to", plan->to,
                     "regions", (json_int_t)plan->region_count, "moved",
                     (json_int_t)plan->moved_count, "used_bytes", size_to_json(plan->used_bytes),
                     "free_bytes", size_to_json(plan->free_bytes), "fits", !totals->first_too_big,
                     "round_trip_s", (double)plan->round_trip_us / HXS_US_PER_S, "soak_s",
                     (double)totals->soak_us / HXS_US_PER_S, "total", costs_to_json(&totals->sum),
                     "waves", waves);
}

static void print_row(const char *name, const hxs_wave *wave) {
    char cell[HXS_CELL_SIZE];
    double estimated = (double)wave->estimated_count / (double)HXS_MAX(wave->event_count, 1);
    printf("%5s %9s %7.1f%% %10.1f %15s %8.1f%% %11s %9s", name, HXS_COUNT_TEXT(wave->region_count),
           100 * wave->traffic_share, wave->rate_per_s, HXS_COUNT_TEXT(wave->event_count),
           100 * estimated, HXS_BYTES_TEXT(wave->peak_bytes),
           HXS_DURATION(HXS_MAX(wave->move_us, 1000)));
    if (wave->resumed)
        printf("  moved, to be checked");
    else if (wave->regions && wave->region_count == 1)
        printf("  %s", hxs_cell_format(cell, wave->regions[0]));
    putchar('\n');
}

static void print_plan(const hxs_plan *plan, const plan_totals *totals, bool soaks_if_live) {
    printf("From resolution %d to %d: %s of %s region%s moved, %s wave%s to go.\n", plan->from,
           plan->to, HXS_COUNT_TEXT(plan->moved_count), HXS_COUNTED(plan->region_count),
           HXS_COUNTED(plan->wave_count));
    if (plan->wave_count == 0)
        return;
    printf("\n%5s %9s %8s %10s %15s %9s %11s %9s\n", "wave", "regions", "traffic", "hottest/s",
           "events", "estimate", "peak store", "move");
    for (size_t i = 0; i < plan->wave_count; i++)
        print_row(HXS_COUNT_TEXT(i + 1), &plan->waves[i]);
    print_row("all", &totals->sum);
    putchar('\n');
    if (totals->soak_us > 0)
        printf("Each wave soaks for %s%s, which adds %s.\n", HXS_DURATION(totals->soak_us),
               soaks_if_live ? " if events are arriving" : "",
               HXS_DURATION(totals->soak_us * (int64_t)plan->wave_count));
    if (totals->sum.estimated_count > 0)
        printf("Events older than the retry window are split by estimate (%s of them). The total "
               "stays exact.\n",
               HXS_COUNT_TEXT(totals->sum.estimated_count));
    printf("The store holds %s", HXS_BYTES_TEXT(HXS_MAX(plan->used_bytes, 0)));
    if (plan->free_bytes < 0)
        puts(" and sets no limit, so check the peak against its machine's memory.");
    else
        printf(" and has room for %s more.\n", HXS_BYTES_TEXT(plan->free_bytes));
}

hxs_status migrate_plan(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    HXS_AUTO(hxs_plan_free) hxs_plan plan = {0};
    cli_progress(-1, "Reading the regions");
    HXS_TRY(hxs_migrate_plan(&plan, store, &args->waves, err));
    cli_progress_clear();
    plan_totals totals = total_up(&plan, args->waves.soak_us);
    if (args->json)
        HXS_TRY(cli_print_json(plan_to_json(&plan, &totals), err));
    else
        print_plan(&plan, &totals, args->waves.soak_us < 0);
    if (totals.first_too_big)
        cli_warning("the store has no room for wave %zu; give it more memory or disk first",
                    totals.first_too_big);
    return HXS_OK;
}
