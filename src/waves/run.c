/* Carrying out a plan, wave by wave. */
#include <stdio.h>

#include "base/quantity.h"
#include "store/register.h"
#include "waves/repair.h"
#include "waves/runner.h"

/* Where new regions never stop coming, `finish` moves the last of them. */
enum { MOST_CATCH_UPS = 50 };

static hxs_status check_room(hxs_runner *run, const hxs_wave *wave, hxs_error *err) {
    hxs_space space;
    HXS_TRY(run->store->backend->calls->space(run->store->backend, &space, err));
    if (space.free_bytes < 0 || wave->room_bytes <= space.free_bytes)
        return HXS_OK;
    return HXS_FAIL(
        err, HXS_ERR_STATE,
        "wave %zu needs %s to move and roll back, and the store has room for %s; give it "
        "more memory or disk, then run the same command",
        run->note.mover.wave + 1, HXS_BYTES_TEXT(wave->room_bytes),
        HXS_BYTES_TEXT(space.free_bytes));
}

typedef struct {
    hxs_runner *run;
    hxs_status status;
    hxs_error error;
} moving;

/* After a failure or a request to stop, the chunk at hand is ended at full speed. */
static void rest(void *context) {
    moving *m = context;
    int64_t rest_us = 0;
    if (m->status == HXS_OK)
        m->status = hxs_pace_rest_due(&rest_us, &m->run->pace, &m->error);
    if (rest_us == 0)
        return;
    int64_t began_us = hxs_steady_clock_us();
    hxs_sleep_us(rest_us);
    hxs_pace_rested(&m->run->pace, began_us);
    m->status = hxs_runner_report(m->run, HXS_MOVER_MOVING, &m->error);
}

static bool report_moves(void *context, size_t done, size_t total) {
    moving *m = context;
    hxs_mover *mover = &m->run->note.mover;
    size_t more = mover->moving_count - HXS_MIN(total - done, mover->moving_count);
    mover->moving_count -= more;
    mover->moved_count += more;
    mover->done += more;
    if (m->status == HXS_OK)
        m->status = hxs_runner_report(m->run, HXS_MOVER_MOVING, &m->error);
    return m->status == HXS_OK;
}

static hxs_status move_and_watch(hxs_runner *run, bool soaks, hxs_error *err) {
    const hxs_wave *wave = run->wave;
    HXS_TRY(hxs_wave_check_look(&run->check, false, err));
    if (!wave->resumed) {
        moving m = {run};
        run->store->pause = (hxs_pause){rest, &m};
        hxs_status status = hxs_migrate_move(run->store, wave->regions, wave->region_count,
                                             &(hxs_progress){report_moves, &m}, err);
        run->store->pause = (hxs_pause){0};
        if (m.status != HXS_OK)
            return HXS_FAIL(err, m.status, "%s", m.error.message);
        HXS_TRY(status);
    }
    int64_t moved_us = hxs_store_now_us(run->store);
    if (soaks)
        HXS_TRY(hxs_runner_soak(run, err));
    HXS_TRY(hxs_runner_check(run, true, err));
    run->note.checked_us = HXS_MAX(run->note.checked_us, moved_us);
    return HXS_OK;
}

static hxs_status run_wave(hxs_runner *run, const hxs_wave *wave, bool soaks, hxs_error *err) {
    hxs_mover *mover = &run->note.mover;
    if (soaks && !wave->resumed)
        HXS_TRY(hxs_runner_hold(run, err));
    HXS_TRY(check_room(run, wave, err));
    hxs_wave_check_free(&run->check);
    run->check = (hxs_wave_check){run->store, &run->control, wave->regions, wave->region_count};
    run->wave = wave;
    run->noted_us = 0;
    mover->wave++;
    mover->moving_count = wave->resumed ? 0 : wave->region_count;
    HXS_TRY(hxs_runner_report(run, HXS_MOVER_MOVING, err));
    return move_and_watch(run, soaks, err);
}

/* Takes the wave back after a failed check, whose message *err holds. */
static hxs_status retreat(hxs_runner *run, hxs_error *err) {
    hxs_mover *mover = &run->note.mover;
    hxs_error cause = *err, second;
    HXS_AUTO(hxs_damage_free) hxs_damage damage = {0};
    size_t count = run->check.count;
    hxs_status status = hxs_regions_retreat(&damage, run->store, &run->control, run->check.regions,
                                            count, NULL, &second);
    size_t stuck = hxs_damage_count(&damage);
    if (status != HXS_OK)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "wave %zu failed its check: %s; so did its rollback: %s", mover->wave,
                        cause.message, second.message);
    size_t back = count - HXS_MAX(stuck, mover->moving_count);
    mover->moved_count -= HXS_MIN(back, mover->moved_count);
    mover->done -= HXS_MIN(back, mover->done);
    char left[96] = "";
    if (stuck > 0)
        snprintf(left, sizeof left, ", but for %zu of its %zu regions that are too damaged", stuck,
                 count);
    return HXS_FAIL(err, HXS_ERR_CORRUPT,
                    "wave %zu failed its check: %s. The wave was rolled back%s; find what differs "
                    "with `hexshift verify`",
                    mover->wave, cause.message, left);
}

static hxs_status run_plan(hxs_runner *run, const hxs_plan *plan, bool soaks, hxs_error *err) {
    hxs_mover *mover = &run->note.mover;
    size_t listed = 0;
    for (size_t i = 0; i < plan->wave_count; i++) {
        listed += plan->waves[i].region_count;
        mover->total += plan->waves[i].resumed ? 0 : plan->waves[i].region_count;
    }
    mover->wave_count += plan->wave_count;
    size_t busiest = HXS_MIN(listed, HXS_PULSE_REGIONS);
    run->pulse = (hxs_pulse){run->store, plan->regions + listed - busiest, busiest};
    run->pace = (hxs_pace){soaks ? run->options->duty : 1, run->pulse, hxs_steady_clock_us()};
    hxs_status status = HXS_OK;
    for (size_t i = 0; i < plan->wave_count && status == HXS_OK; i++)
        status = run_wave(run, &plan->waves[i], soaks, err);
    if (status == HXS_ERR_CORRUPT && run->wave)
        status = retreat(run, err);
    hxs_wave_check_free(&run->check);
    run->check = (hxs_wave_check){run->store, &run->control};
    run->wave = NULL;
    return status;
}

typedef struct {
    hxs_cell *cells;
    size_t count;
} cell_list;

static void cell_list_free(cell_list *list) {
    free(list->cells);
}

static hxs_status list_regions(cell_list *out, const hxs_runner *run, hxs_error *err) {
    return hxs_register_list(&out->cells, &out->count, run->store,
                             hxs_region_register(run->control.epoch), err);
}

/* Moves the regions that are not among the `known` ones. An older region that is unmoved was
 * rolled back on purpose. New regions hold next to nothing, and waiting would only bring more. */
static hxs_status catch_up(bool *found, hxs_runner *run, cell_list *known, hxs_error *err) {
    HXS_AUTO(cell_list_free) cell_list before = *known;
    HXS_AUTO_FREE hxs_cell *fresh = NULL;
    *known = (cell_list){0};
    HXS_TRY(list_regions(known, run, err));
    HXS_TRY(HXS_NEW(fresh, known->count, err));
    hxs_wave wave = {fresh};
    hxs_mover *mover = &run->note.mover;
    for (size_t i = 0; i < known->count; i++)
        if (!hxs_contains_u64(before.cells, before.count, known->cells[i]) &&
            mover->done + wave.region_count < run->options->most_regions)
            fresh[wave.region_count++] = known->cells[i];
    mover->region_count = known->count;
    *found = wave.region_count > 0;
    hxs_plan plan = {.waves = &wave, .wave_count = *found, .regions = fresh};
    HXS_TRY(run_plan(run, &plan, false, err));
    mover->moved_count = HXS_MIN(mover->moved_count, mover->region_count);
    return HXS_OK;
}

static hxs_status run_all(hxs_runner *run, hxs_error *err) {
    const hxs_wave_options *options = run->options;
    HXS_AUTO(cell_list_free) cell_list known = {0};
    HXS_AUTO(hxs_plan_free) hxs_plan plan = {0};
    HXS_TRY(list_regions(&known, run, err));
    HXS_TRY(hxs_migrate_plan(&plan, run->store, options, err));
    run->note.mover.region_count = plan.region_count;
    run->note.mover.moved_count = plan.moved_count;
    HXS_TRY(run_plan(run, &plan, true, err));
    bool wants_more = options->region_count == 0 && options->above_per_s <= 0;
    for (int round = 0; wants_more && round < MOST_CATCH_UPS; round++)
        HXS_TRY(catch_up(&wants_more, run, &known, err));
    return HXS_OK;
}

static void note_the_end(hxs_runner *run, hxs_status status, const hxs_error *why) {
    hxs_mover *mover = &run->note.mover;
    mover->moving_count = 0;
    mover->soak_left_us = 0;
    mover->stage = status == HXS_OK            ? HXS_MOVER_DONE
                   : status == HXS_ERR_CORRUPT ? HXS_MOVER_FAILED
                                               : HXS_MOVER_STOPPED;
    snprintf(mover->reason, sizeof mover->reason, "%.*s", (int)sizeof mover->reason - 1,
             status == HXS_OK ? "" : why->message);
    run->note.halts += mover->stage == HXS_MOVER_FAILED;
    /* A note that is not saved only makes the next run check this one's last wave again. */
    hxs_mover_note note = run->note;
    if (status != HXS_ERR_UNAVAILABLE && status != HXS_ERR_INPUT)
        hxs_mover_note_save(&note, run->store, &run->control, NULL);
}

hxs_status hxs_migrate_run(hxs_mover *out, hxs_store *store, const hxs_wave_options *options,
                           const hxs_run_hooks *hooks, hxs_error *err) {
    hxs_runner run = {store, options, hooks ? *hooks : (hxs_run_hooks){0}};
    if (out)
        *out = (hxs_mover){0};
    HXS_TRY(hxs_migration_mend(store, &run.control, err));
    HXS_TRY(hxs_mover_note_load(&run.note, store, &run.control, err));
    run.note.mover = (hxs_mover){0};
    run.check = (hxs_wave_check){store, &run.control};
    hxs_error why;
    hxs_status status = run_all(&run, &why);
    note_the_end(&run, status, &why);
    if (out)
        *out = run.note.mover;
    if (status != HXS_OK && err)
        *err = why;
    return status;
}
