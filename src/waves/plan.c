/* Which regions move, in which waves, and at what cost. */
#include <hexshift/waves.h>

#include "migrate/phase.h"
#include "store/records.h"
#include "waves/mover.h"
#include "waves/survey.h"

#define MOST_TRAFFIC_A_WAVE 0.1

enum {
    ENOUGH_IDS = 1000, /* to tell traffic by */
    SAMPLES = 3,       /* of a time, of which the least counts */
    HEAD_BYTES = 48,   /* of a slot, beside its logs */
    REF_BYTES = 40,    /* of a slot in its region's record, with its share */

    /* The cost of a move, in what the survey's reads cost. An object weighs as so many bytes. */
    OBJECT_WEIGHT = 400,
    WRITE_WEIGHT = 3,
    TOUCHES_A_TARGET = 10,
    ROUND_TRIPS_A_CHUNK = 20,
};

typedef struct {
    hxs_store *store;
    const hxs_wave_options *options;
    hxs_control control;
    hxs_space space;
    hxs_region *all;
    size_t all_count;
    bool weighs_ids;
    double total_weight;

    hxs_surveyed *chosen;
    size_t chosen_count;
    int64_t cover_size, cover_us;
    double us_per_weight;
    int64_t size_bytes; /* of the store, after the waves so far */
} planner;

static void planner_free(planner *p) {
    free(p->all);
    free(p->chosen);
}

void hxs_plan_free(hxs_plan *plan) {
    free(plan->waves);
    free(plan->regions);
    *plan = (hxs_plan){0};
}

static hxs_status find_target(int *to, const planner *p, hxs_error *err) {
    const hxs_control *control = &p->control;
    bool is_running = control->phase == HXS_MIGRATION_RUNNING;
    *to = p->options->to == HXS_NO_TARGET ? control->target : p->options->to;
    if (is_running && *to == control->target)
        return HXS_OK;
    return p->options->to == HXS_NO_TARGET ? hxs_phase_refuse(control, err)
                                           : hxs_phase_check_target(control, *to, err);
}

static void choose_weights(planner *p) {
    double ids = 0, events = 0;
    for (size_t i = 0; i < p->all_count; i++) {
        ids += (double)p->all[i].counts.id_count;
        events += (double)p->all[i].counts.event_count;
    }
    p->weighs_ids = ids >= HXS_MIN(events, ENOUGH_IDS);
    p->total_weight = HXS_MAX(p->weighs_ids ? ids : events, 1);
}

static double share_of(const planner *p, const hxs_region *region) {
    return (double)(p->weighs_ids ? region->counts.id_count : region->counts.event_count) /
           p->total_weight;
}

/* A named region that has had no traffic moves too, so that its traffic finds it moved. */
static hxs_status choose_regions(planner *p, hxs_error *err) {
    size_t count = p->options->region_count;
    HXS_AUTO_FREE hxs_cell *cells = NULL;
    HXS_TRY(HXS_NEW(cells, count ? count : p->all_count, err));
    for (size_t i = 0; i < count; i++) {
        HXS_TRY(hxs_region_check(p->options->regions[i], p->control.resolution, err));
        cells[i] = p->options->regions[i];
    }
    for (; p->options->region_count == 0 && count < p->all_count; count++)
        cells[count] = p->all[count].cell;
    count = hxs_sort_unique_u64(cells, count);
    HXS_TRY(HXS_NEW(p->chosen, count, err));
    for (size_t i = 0; i < count; i++) {
        const hxs_region *known =
            bsearch(&cells[i], p->all, p->all_count, sizeof *p->all, hxs_compare_u64);
        if (!known || !known->moved)
            p->chosen[p->chosen_count++] = (hxs_surveyed){cells[i], known ? share_of(p, known) : 0};
    }
    return HXS_OK;
}

static hxs_status measure_round_trip(int64_t *least_us, hxs_store *store, hxs_error *err) {
    *least_us = INT64_MAX;
    for (int i = 0; i < SAMPLES; i++) {
        int64_t began_us = hxs_steady_clock_us();
        HXS_TRY(hxs_control_load(&(hxs_control){0}, store, err));
        int64_t took_us = hxs_steady_clock_us() - began_us;
        *least_us = HXS_MIN(*least_us, took_us);
    }
    return HXS_OK;
}

static hxs_status survey(planner *p, int to, hxs_error *err) {
    if (p->chosen_count == 0)
        return HXS_OK;
    int64_t began_us = hxs_steady_clock_us(), weight = 0;
    HXS_TRY(hxs_survey_regions(p->chosen, p->chosen_count, p->store, &p->control, to, err));
    for (size_t i = 0; i < p->chosen_count; i++)
        weight += p->chosen[i].bytes + INT64_C(4) * OBJECT_WEIGHT; /* record and head, twice */
    p->us_per_weight = (double)(hxs_steady_clock_us() - began_us) / (double)weight;

    p->cover_us = INT64_MAX;
    for (size_t i = 0; i < HXS_MIN(p->chosen_count, SAMPLES); i++) {
        HXS_AUTO(hxs_cover_free) hxs_cover cover = {0};
        began_us = hxs_steady_clock_us();
        HXS_TRY(hxs_cover_of(&cover, p->chosen[i].cell, to, err));
        int64_t took_us = hxs_steady_clock_us() - began_us;
        p->cover_us = HXS_MIN(p->cover_us, took_us);
        p->cover_size = HXS_MAX(p->cover_size, (int64_t)cover.count);
    }
    return HXS_OK;
}

static int quietest_first(const void *a, const void *b) {
    const hxs_surveyed *left = a, *right = b;
    if (left->traffic_share != right->traffic_share)
        return left->traffic_share < right->traffic_share ? -1 : 1;
    if (left->event_count != right->event_count)
        return left->event_count < right->event_count ? -1 : 1;
    return hxs_compare_u64(a, b);
}

static void put_in_order(planner *p) {
    size_t kept = 0;
    for (size_t i = 0; i < p->chosen_count; i++)
        if (p->options->above_per_s <= 0 || p->chosen[i].rate_per_s > p->options->above_per_s)
            p->chosen[kept++] = p->chosen[i];
    p->chosen_count = kept;
    qsort(p->chosen, kept, sizeof *p->chosen, quietest_first);
}

/* The wave's state exists twice while it moves, and twice again while it rolls back. The slots of
 * the cover, and the fences that they become, stay. */
static void price_wave(hxs_wave *wave, planner *p, const hxs_surveyed *regions,
                       int64_t round_trip_us) {
    int64_t slot_bytes = HXS_MAX(p->space.object_overhead_bytes, 0) + HEAD_BYTES;
    int64_t growth_bytes = 0, weight = 0;
    for (const hxs_surveyed *region = regions; region < regions + wave->region_count; region++) {
        int64_t older = region->event_count - region->placed_count;
        bool fills_cover = older > 0 || region->copied_bytes > 0;
        int64_t targets =
            fills_cover ? p->cover_size : HXS_MIN(p->cover_size, region->placed_count);
        int64_t copies_bytes = region->copied_bytes * (p->cover_size - 1);
        growth_bytes += targets * slot_bytes + p->cover_size * REF_BYTES + copies_bytes;
        weight += region->bytes + WRITE_WEIGHT * (region->bytes + copies_bytes) +
                  (targets + 2) * TOUCHES_A_TARGET * OBJECT_WEIGHT;
        wave->room_bytes += region->bytes + slot_bytes;
        wave->traffic_share += region->traffic_share;
        wave->rate_per_s = HXS_MAX(wave->rate_per_s, region->rate_per_s);
        wave->event_count += region->event_count;
        wave->estimated_count += region->estimated_count;
    }
    int64_t chunks = (int64_t)((wave->region_count - 1) / HXS_RECORD_CHUNK + 1);
    wave->move_us = (int64_t)((double)weight * p->us_per_weight) +
                    chunks * ROUND_TRIPS_A_CHUNK * round_trip_us +
                    (int64_t)wave->region_count * p->cover_us;
    wave->room_bytes += growth_bytes;
    wave->peak_bytes = p->size_bytes + wave->room_bytes;
    p->size_bytes += growth_bytes;
}

/* Sizes go on from the regions that are moved, so a run that resumes does not start small again. */
static size_t wave_size(const planner *p, size_t first, size_t most) {
    size_t count = 1;
    double share = p->chosen[first].traffic_share;
    for (; count < most && first + count + 1 < p->chosen_count; count++) {
        share += p->chosen[first + count].traffic_share;
        if (share > MOST_TRAFFIC_A_WAVE)
            break;
    }
    return count;
}

static hxs_status add_unchecked(hxs_wave *wave, hxs_plan *plan, const planner *p, hxs_error *err) {
    hxs_mover_note note;
    HXS_TRY(hxs_mover_note_load(&note, p->store, &p->control, err));
    *wave = (hxs_wave){plan->regions, .resumed = true, .peak_bytes = p->size_bytes};
    for (const hxs_region *region = p->all; region < p->all + p->all_count; region++) {
        plan->moved_count += region->moved;
        if (!region->moved || region->moving_since_us <= note.checked_us)
            continue;
        plan->regions[wave->region_count++] = region->cell;
        wave->traffic_share += share_of(p, region);
        wave->event_count += region->counts.event_count;
        wave->estimated_count += region->counts.estimated_count;
    }
    return HXS_OK;
}

static hxs_status make_waves(hxs_plan *plan, planner *p, hxs_error *err) {
    size_t capacity = 0, end = HXS_MIN(p->chosen_count, p->options->most_regions);
    HXS_TRY(HXS_NEW(plan->regions, p->all_count + end, err));
    HXS_TRY(HXS_GROW(plan->waves, capacity, 1, err));
    HXS_TRY(add_unchecked(plan->waves, plan, p, err));
    plan->wave_count = plan->waves[0].region_count > 0;
    hxs_cell *cells = plan->regions + plan->waves[0].region_count;
    for (size_t i = 0; i < end; i++)
        cells[i] = p->chosen[i].cell;
    for (size_t first = 0; first < end;) {
        HXS_TRY(HXS_GROW(plan->waves, capacity, plan->wave_count + 1, err));
        hxs_wave *wave = &plan->waves[plan->wave_count++];
        size_t most = HXS_MIN(plan->moved_count + first + 1, end - first);
        *wave = (hxs_wave){cells + first, wave_size(p, first, most)};
        price_wave(wave, p, p->chosen + first, plan->round_trip_us);
        first += wave->region_count;
    }
    return HXS_OK;
}

static hxs_status make_plan(hxs_plan *plan, planner *p, hxs_error *err) {
    hxs_store *store = p->store;
    if (p->options->version != 1)
        return HXS_FAIL(err, HXS_ERR_INPUT, "start the options from HXS_WAVE_OPTIONS_INIT");
    if (!(p->options->duty > 0 && p->options->duty <= 1))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the duty is a share of the time, above 0 and up to 1, not %g",
                        p->options->duty);
    HXS_TRY(hxs_control_load(&p->control, store, err));
    HXS_TRY(find_target(&plan->to, p, err));
    HXS_TRY(measure_round_trip(&plan->round_trip_us, store, err));
    HXS_TRY(store->backend->calls->space(store->backend, &p->space, err));
    HXS_TRY(hxs_regions_list(&p->all, &p->all_count, store, err));
    plan->from = p->control.resolution;
    plan->region_count = p->all_count;
    plan->used_bytes = p->space.used_bytes;
    plan->free_bytes = p->space.free_bytes;
    p->size_bytes = HXS_MAX(p->space.used_bytes, 0);
    choose_weights(p);
    HXS_TRY(choose_regions(p, err));
    HXS_TRY(survey(p, plan->to, err));
    put_in_order(p);
    return make_waves(plan, p, err);
}

hxs_status hxs_migrate_plan(hxs_plan *out, hxs_store *store, const hxs_wave_options *options,
                            hxs_error *err) {
    HXS_AUTO(planner_free) planner p = {store, options};
    *out = (hxs_plan){0};
    hxs_status status = make_plan(out, &p, err);
    if (status != HXS_OK)
        hxs_plan_free(out);
    return status;
}
