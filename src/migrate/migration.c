/* A migration from start to finish, as the operator steers it. */
#include <inttypes.h>

#include "migrate/phase.h"
#include "migrate/regions.h"
#include "store/layouts.h"

hxs_status hxs_migration_of(hxs_migration *out, hxs_store *store, hxs_error *err) {
    hxs_control control;
    HXS_TRY(hxs_control_load(&control, store, err));
    bool closing = control.phase == HXS_MIGRATION_CLOSING;
    *out = (hxs_migration){control.phase, closing ? control.previous : control.resolution,
                           closing ? control.resolution : control.target, control.started_us};
    return hxs_layout_cutover_time(&out->cutover_us, store, err);
}

hxs_status hxs_phase_refuse(const hxs_control *control, hxs_error *err) {
    switch (control->phase) {
    case HXS_MIGRATION_NONE:
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "no migration is under way, and the store is at resolution %d; begin one "
                        "with `hexshift migrate start --to R`",
                        control->resolution);
    case HXS_MIGRATION_RUNNING:
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "a migration from resolution %d to %d is under way; finish it, or roll it "
                        "back and abandon it, first",
                        control->resolution, control->target);
    case HXS_MIGRATION_ABANDONING:
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "the migration is being abandoned; run `hexshift migrate abandon` to "
                        "complete that");
    default:
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "the migration to resolution %d is past the point of no return; run "
                        "`hexshift migrate finish` to complete it",
                        control->resolution);
    }
}

hxs_status hxs_phase_check_target(const hxs_control *control, int target, hxs_error *err) {
    if (target < 0 || target > HXS_MAX_RESOLUTION)
        return HXS_FAIL(err, HXS_ERR_INPUT, "a resolution is from 0 to 15, not %d", target);
    if (control->phase != HXS_MIGRATION_NONE)
        return hxs_phase_refuse(control, err);
    if (target == control->resolution)
        return HXS_FAIL(err, HXS_ERR_STATE, "the store is already at resolution %d; name another",
                        target);
    if (abs(target - control->resolution) > HXS_MAX_COVER_STEPS)
        return HXS_FAIL(err, HXS_ERR_LIMIT,
                        "one migration changes the resolution by at most %d steps; go from %d to "
                        "%d in several",
                        HXS_MAX_COVER_STEPS, control->resolution, target);
    return HXS_OK;
}

hxs_status hxs_migrate_start(hxs_store *store, int to_resolution, hxs_error *err) {
    for (bool applied = false; !applied;) {
        hxs_control control;
        HXS_TRY(hxs_control_load(&control, store, err));
        if (control.phase == HXS_MIGRATION_RUNNING && control.target == to_resolution)
            break;
        HXS_TRY(hxs_phase_check_target(&control, to_resolution, err));
        control.phase = HXS_MIGRATION_RUNNING;
        control.target = to_resolution;
        control.started_us = hxs_store_now_us(store);
        HXS_TRY(hxs_control_save(&applied, &control, store, err));
    }
    return hxs_layout_publish(store, NULL, 0, err);
}

/* One pass over regions. */
typedef struct {
    hxs_store *store;
    hxs_control control; /* as the pass began */
    int to_resolution;
    const hxs_progress *progress;
    size_t done, total;

    int64_t last_cutover_us;
    size_t moved, remaining;
} pass;

static hxs_status report(pass *p, size_t count, hxs_error *err) {
    p->done += count;
    if (p->progress && !p->progress->report(p->progress->context, p->done, p->total))
        return HXS_FAIL(err, HXS_ERR_CANCELLED, "stopped; run the same command to resume");
    return HXS_OK;
}

static bool is_same_phase(const hxs_control *a, const hxs_control *b) {
    return a->epoch == b->epoch && a->phase == b->phase && a->target == b->target &&
           a->started_us == b->started_us;
}

/* Checked after records are read and before they are saved. `abandon` and `finish` change the phase
 * and then rewrite every record, so a mover that they overtake loses its swap or stops here. */
static hxs_status check_phase(const pass *p, hxs_error *err) {
    hxs_control now;
    HXS_TRY(hxs_control_load(&now, p->store, err));
    return is_same_phase(&now, &p->control) ? HXS_OK : hxs_phase_refuse(&now, err);
}

static hxs_status steer(const pass *p, hxs_record *const *records, size_t count, hxs_error *err) {
    for (;;) {
        HXS_TRY(hxs_moves_settle(p->store, records, count, err));
        hxs_record *astray[HXS_RECORD_CHUNK];
        size_t astray_count = 0;
        for (size_t i = 0; i < count; i++) {
            if (records[i]->current.count > 0 &&
                records[i]->current.resolution != p->to_resolution) {
                hxs_move_begin(records[i], p->to_resolution, p->store);
                astray[astray_count++] = records[i];
            }
        }
        if (astray_count == 0)
            return HXS_OK;
        HXS_TRY(check_phase(p, err));
        HXS_TRY(hxs_records_save(NULL, p->store, astray, astray_count, err));
    }
}

static hxs_status steer_chunk(hxs_record *const *records, size_t count, void *context,
                              hxs_error *err) {
    pass *p = context;
    bool outdated = false;
    if (p->to_resolution == p->control.target)
        HXS_TRY(hxs_regions_create(&outdated, p->store, &p->control, records, count, err));
    HXS_TRY(outdated ? check_phase(p, err) : steer(p, records, count, err));
    return report(p, count, err);
}

/* Records that are about to move do not show yet how many slots they will name. */
static size_t regions_a_chunk(const hxs_control *control) {
    size_t most = HXS_CHUNK_SLOTS;
    for (int resolution = control->resolution; resolution < control->target; resolution++)
        most /= 7;
    return HXS_MAX(HXS_MIN(most, HXS_RECORD_CHUNK), 1);
}

static hxs_status steer_regions(hxs_store *store, const hxs_cell *regions, size_t count,
                                bool forward, const hxs_progress *progress, hxs_error *err) {
    pass p = {store, .progress = progress};
    HXS_TRY(hxs_control_load(&p.control, store, err));
    if (p.control.phase != HXS_MIGRATION_RUNNING)
        return hxs_phase_refuse(&p.control, err);
    p.to_resolution = forward ? p.control.target : p.control.resolution;
    HXS_AUTO_FREE hxs_cell *sorted = NULL;
    HXS_TRY(HXS_NEW(sorted, count, err));
    for (size_t i = 0; i < count; i++) {
        HXS_TRY(hxs_region_check(regions[i], p.control.resolution, err));
        sorted[i] = regions[i];
    }
    p.total = hxs_sort_unique_u64(sorted, count);
    size_t most = forward ? regions_a_chunk(&p.control) : p.total;
    hxs_status status = HXS_OK;
    while (p.done < p.total && status == HXS_OK)
        status = hxs_records_each(store, p.control.epoch, sorted + p.done,
                                  HXS_MIN(p.total - p.done, most), steer_chunk, &p, err);
    if (status == HXS_OK || status == HXS_ERR_CANCELLED)
        HXS_TRY(hxs_layout_publish(store, sorted, p.done, err));
    return status;
}

hxs_status hxs_migrate_move(hxs_store *store, const hxs_cell *regions, size_t count,
                            const hxs_progress *progress, hxs_error *err) {
    return steer_regions(store, regions, count, true, progress, err);
}

hxs_status hxs_migrate_rollback(hxs_store *store, const hxs_cell *regions, size_t count,
                                const hxs_progress *progress, hxs_error *err) {
    return steer_regions(store, regions, count, false, progress, err);
}

static hxs_status over_all_regions(pass *p, hxs_records_visitor visit, hxs_error *err) {
    HXS_AUTO_FREE hxs_cell *regions = NULL;
    HXS_TRY(hxs_regions_all(&regions, &p->total, p->store, &p->control, err));
    return hxs_records_each(p->store, p->control.epoch, regions, p->total, visit, p, err);
}

/* A straggler first had traffic after the latest cutover, so no run could have moved it. */
static hxs_status survey(hxs_record *const *records, size_t count, void *context, hxs_error *err) {
    (void)err;
    pass *p = context;
    for (size_t i = 0; i < count; i++) {
        const hxs_record *record = records[i];
        bool is_straggler = p->last_cutover_us >= p->control.started_us &&
                            record->born_us >= p->last_cutover_us && record->generation == 0;
        p->moved += hxs_record_is_moved(record);
        p->remaining +=
            record->stamp != HXS_ABSENT && !hxs_record_is_moved(record) && !is_straggler;
    }
    return HXS_OK;
}

static hxs_status check_ending(pass *p, hxs_migration_phase ending, hxs_error *err) {
    const hxs_control *control = &p->control;
    HXS_TRY(hxs_layout_cutover_time(&p->last_cutover_us, p->store, err));
    p->moved = p->remaining = 0;
    HXS_TRY(over_all_regions(p, survey, err));
    if (ending == HXS_MIGRATION_ABANDONING && p->moved > 0)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "%zu of %zu regions are at resolution %d; run `hexshift migrate rollback "
                        "--all` first",
                        p->moved, p->total, control->target);
    if (ending == HXS_MIGRATION_CLOSING && p->remaining > 0)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "%zu of %zu regions remain at resolution %d; run `hexshift migrate run` "
                        "first",
                        p->remaining, p->total, control->resolution);
    return HXS_OK;
}

hxs_status hxs_phase_check_finish(hxs_store *store, hxs_error *err) {
    pass p = {store};
    HXS_TRY(hxs_control_load(&p.control, store, err));
    return p.control.phase == HXS_MIGRATION_RUNNING ? check_ending(&p, HXS_MIGRATION_CLOSING, err)
                                                    : HXS_OK;
}

static hxs_status try_to_end(pass *p, hxs_migration_phase ending, hxs_error *err) {
    hxs_control *control = &p->control;
    HXS_TRY(check_ending(p, ending, err));
    control->phase = ending;
    if (ending == HXS_MIGRATION_CLOSING) {
        control->epoch++;
        control->previous = control->resolution;
        control->resolution = control->target;
        control->target = HXS_NO_TARGET;
        control->bare_keys = false;
    }
    return hxs_control_save(&(bool){0}, control, p->store, err);
}

/* Enters the phase, takes every region through `visit`, and ends the migration. */
static hxs_status end_migration(pass *p, hxs_migration_phase ending, hxs_records_visitor visit,
                                hxs_error *err) {
    for (;;) {
        HXS_TRY(hxs_control_load(&p->control, p->store, err));
        if (p->control.phase == ending)
            break;
        if (p->control.phase != HXS_MIGRATION_RUNNING)
            return hxs_phase_refuse(&p->control, err);
        HXS_TRY(try_to_end(p, ending, err));
    }
    p->to_resolution = p->control.resolution;
    HXS_TRY(hxs_layout_publish(p->store, NULL, 0, err));
    HXS_TRY(over_all_regions(p, visit, err));
    for (bool applied = false; !applied;) {
        hxs_control now;
        HXS_TRY(hxs_control_load(&now, p->store, err));
        if (!is_same_phase(&now, &p->control))
            break;
        now.phase = HXS_MIGRATION_NONE;
        now.target = HXS_NO_TARGET;
        HXS_TRY(hxs_control_save(&applied, &now, p->store, err));
    }
    return HXS_OK;
}

/* Brings back what a racing mover moved, and gives each record a new stamp. */
static hxs_status fence_chunk(hxs_record *const *records, size_t count, void *context,
                              hxs_error *err) {
    pass *p = context;
    hxs_record *left[HXS_RECORD_CHUNK];
    size_t left_count = 0;
    for (size_t i = 0; i < count; i++)
        if (records[i]->stamp != HXS_ABSENT)
            left[left_count++] = records[i];
    while (left_count > 0) {
        bool applied[HXS_RECORD_CHUNK];
        HXS_TRY(steer(p, left, left_count, err));
        HXS_TRY(hxs_records_save(applied, p->store, left, left_count, err));
        size_t lost = 0;
        for (size_t i = 0; i < left_count; i++)
            if (!applied[i])
                left[lost++] = left[i];
        left_count = lost;
    }
    return HXS_OK;
}

hxs_status hxs_migrate_abandon(hxs_store *store, hxs_error *err) {
    return end_migration(&(pass){store}, HXS_MIGRATION_ABANDONING, fence_chunk, err);
}

static hxs_status merge_chunk(hxs_record *const *records, size_t count, void *context,
                              hxs_error *err) {
    pass *p = context;
    bool outdated;
    HXS_TRY(hxs_regions_create(&outdated, p->store, &p->control, records, count, err));
    HXS_TRY(hxs_moves_settle(p->store, records, count, err));
    return report(p, count, err);
}

hxs_status hxs_migrate_finish(hxs_store *store, const hxs_progress *progress, hxs_error *err) {
    return end_migration(&(pass){store, .progress = progress}, HXS_MIGRATION_CLOSING, merge_chunk,
                         err);
}
