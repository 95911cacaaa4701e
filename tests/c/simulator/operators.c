#include "simulator/operators.h"

#include <hexshift/waves.h>

#include "cells/views.h"
#include "migrate/recount.h"
#include "simulator/faults.h"
#include "simulator/readers.h"

typedef struct {
    hxs_cell *cells;
    size_t count;
} region_list;

static void region_list_free(region_list *list) {
    free(list->cells);
}

static hxs_status list_regions(region_list *out, hxs_store *store, unsigned thousandths,
                               hxs_error *err) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    HXS_TRY(hxs_regions_list(&regions, &count, store, err));
    HXS_TRY(HXS_NEW(out->cells, count, err));
    for (size_t i = 0; i < count; i++)
        if (sim_chance(thousandths))
            out->cells[out->count++] = regions[i].cell;
    return HXS_OK;
}

static bool stop_by_chance(void *context, size_t done, size_t total) {
    (void)context;
    SIM_REQUIRE(done <= total, "progress went past its total");
    return sim.is_calm || !sim_chance(30);
}

static const hxs_progress progress = {stop_by_chance};

static hxs_status steer(hxs_store *store, bool forward, unsigned thousandths, hxs_error *err) {
    HXS_AUTO(region_list_free) region_list list = {0};
    HXS_TRY(list_regions(&list, store, thousandths, err));
    return (forward ? hxs_migrate_move : hxs_migrate_rollback)(store, list.cells, list.count,
                                                               &progress, err);
}

typedef struct {
    hxs_correction *items;
    size_t count;
} correction_list;

static void correction_list_free(correction_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->items[i].differences);
    free(list->items);
}

static hxs_status work_out_correction(hxs_region_view *view, void *context, hxs_error *err) {
    correction_list *list = context;
    const hxs_record *record = view->record;
    const hxs_slot_set *set = &record->current;
    if (set->count == 0 || set->inherited)
        return HXS_OK;
    hxs_counts *differences;
    HXS_TRY(HXS_NEW(differences, set->count, err));
    list->items[list->count++] = (hxs_correction){record->region, record->generation, differences};
    for (const sim_event *event = sim.events; event < sim.events + sim.produced; event++) {
        if (!event->admitted_at ||
            event->cells[hxs_cell_resolution(record->region)] != record->region)
            continue;
        size_t at = hxs_slot_set_find(set, event->cells[set->resolution]);
        SIM_REQUIRE(at < set->count, "event %td lies outside its cover", event - sim.events);
        differences[at].event_count++;
        differences[at].sums[0] += event->weight;
    }
    for (const hxs_slot_view *slot = view->slots; slot < view->slots + view->slot_count; slot++) {
        differences[slot->at].event_count -= slot->held.slot.counts.event_count;
        differences[slot->at].sums[0] -= slot->held.slot.counts.sums[0];
    }
    return HXS_OK;
}

/* The model stands in for the source, and is compared with the store at one instant. */
static hxs_status recount(hxs_store *store, unsigned thousandths, hxs_error *err) {
    HXS_AUTO(region_list_free) region_list regions = {0};
    HXS_AUTO(correction_list_free) correction_list corrections = {0};
    hxs_store *instant = sim_open_store(NULL);
    hxs_control control;
    SIM_OK(hxs_control_load(&control, instant, &sim_error));
    SIM_OK(list_regions(&regions, instant, thousandths, &sim_error));
    SIM_OK(HXS_NEW(corrections.items, regions.count, &sim_error));
    hxs_view_walk walk = {instant,     &control, HXS_READ_COUNTS, false, work_out_correction,
                          &corrections};
    SIM_OK(hxs_views_each(&walk, regions.cells, regions.count, &sim_error));
    hxs_store_close(instant);
    return hxs_regions_correct(store, control.epoch, corrections.items, corrections.count, err);
}

static hxs_status finish(hxs_store *store, hxs_error *err) {
    HXS_TRY(hxs_migrate_finish(store, &progress, err));
    sim.seen[SIM_FINISH] += !sim.is_calm;
    return HXS_OK;
}

static hxs_status abandon(hxs_store *store, hxs_error *err) {
    HXS_TRY(hxs_migrate_abandon(store, err));
    sim.seen[SIM_ABANDON] += !sim.is_calm;
    return HXS_OK;
}

static hxs_status start(hxs_store *store, int from, hxs_error *err) {
    int to = sim.plan.coarsest + (int)sim_below((size_t)(sim.plan.finest - sim.plan.coarsest));
    return hxs_migrate_start(store, to + (to >= from), err);
}

/* As the commands do it. A wave's check must never fail, since nothing is ever lost. */
static hxs_status steer_in_waves(hxs_store *store, bool forward, hxs_error *err) {
    if (!forward)
        return hxs_migrate_rollback_all(&(size_t){0}, store, &progress, err);
    hxs_wave_options options = HXS_WAVE_OPTIONS_INIT;
    options.soak_us = (int64_t)sim_below(2) * HXS_MIN(sim.plan.longest_step_us * 20, HXS_US_PER_S);
    HXS_TRY(hxs_migrate_run(NULL, store, &options, NULL, err));
    sim.seen[SIM_RUN]++;
    return HXS_OK;
}

static hxs_status operate(hxs_store *store, hxs_error *err) {
    hxs_migration now;
    HXS_TRY(hxs_migration_of(&now, store, err));
    if (sim_chance(80))
        return recount(store, 600, err);
    if (now.phase == HXS_MIGRATION_NONE)
        return start(store, now.from, err);
    if (now.phase != HXS_MIGRATION_RUNNING)
        return (now.phase == HXS_MIGRATION_CLOSING ? finish : abandon)(store, err);
    uint64_t choice = sim_below(20);
    if (choice < 13)
        return steer(store, choice < 8, 600, err);
    bool forward = choice < 18;
    if (sim_chance(400))
        HXS_TRY(steer_in_waves(store, forward, err));
    else if (sim_chance(700))
        HXS_TRY(steer(store, forward, 1000, err));
    return (forward ? finish : abandon)(store, err);
}

void sim_operator(sim_actor *actor) {
    for (int64_t seen = 0; sim_lives_on(actor);) {
        /* A migration of nothing, or with no traffic beside it, shows little. */
        if (sim.calls < sim.plan.operators_wait || (sim.gained.events == seen && !sim_chance(30)))
            continue;
        seen = sim_chance(500) ? sim.gained.events : 0;
        uint64_t epoch = sim.epoch;
        hxs_status status = operate(actor->store, &actor->error);
        /* Regions that were listed before a finish are of the wrong resolution after it. */
        bool is_stale = status == HXS_ERR_INPUT && sim.epoch > epoch;
        if (!is_stale && status != HXS_ERR_CANCELLED)
            sim_succeeded(actor, status, HXS_ERR_STATE);
    }
}

static void steer_everything(hxs_store *store, const hxs_migration *migration, bool forward) {
    SIM_OK(hxs_migrate_start(store, migration->to, &sim_error));
    SIM_OK(steer(store, forward, 1000, &sim_error));
    HXS_AUTO_FREE hxs_region *regions = NULL;
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    size_t count;
    SIM_OK(hxs_regions_list(&regions, &count, store, &sim_error));
    SIM_OK(hxs_store_layout(&layout, store, &sim_error));
    for (size_t i = 0; i < count; i++)
        SIM_REQUIRE(regions[i].moved == forward && !regions[i].moving, "a region did not move");
    SIM_REQUIRE(layout.target == migration->to && layout.cutover_count == (forward ? count : 0),
                "the layout lists %zu of %zu regions", layout.cutover_count, count);
    sim_audit(store);
}

void sim_end_migration(hxs_store *store) {
    hxs_migration before, after;
    SIM_OK(hxs_migration_of(&before, store, &sim_error));
    bool is_running = before.phase == HXS_MIGRATION_RUNNING;
    bool forward = is_running ? sim_chance(600) : before.phase == HXS_MIGRATION_CLOSING;
    if (is_running)
        steer_everything(store, &before, forward);
    if (before.phase != HXS_MIGRATION_NONE)
        SIM_OK((forward ? finish : abandon)(store, &sim_error));

    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    SIM_OK(hxs_migration_of(&after, store, &sim_error));
    SIM_OK(hxs_store_layout(&layout, store, &sim_error));
    SIM_REQUIRE(after.phase == HXS_MIGRATION_NONE &&
                    after.from == (forward ? before.to : before.from),
                "the migration did not end");
    SIM_REQUIRE(layout.resolution == after.from && layout.target == HXS_NO_TARGET &&
                    layout.cutover_count == 0,
                "the layout still shows a migration");
}

void sim_recount_everything(hxs_store *store) {
    /* The first may only complete a recount that was cut short. */
    for (int pass = 0; pass < 2; pass++) {
        HXS_AUTO_FREE hxs_region *regions = NULL;
        size_t count;
        bool is_moving = false;
        SIM_OK(hxs_regions_list(&regions, &count, store, &sim_error));
        for (size_t i = 0; i < count; i++)
            is_moving |= regions[i].moving;
        SIM_OK(recount(store, 1000, &sim_error));
        if (!is_moving)
            return;
    }
}
