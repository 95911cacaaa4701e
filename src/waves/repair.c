#include "waves/repair.h"

#include "cells/slices.h"
#include "cells/summary.h"
#include "migrate/move.h"
#include "migrate/phase.h"
#include "store/layouts.h"
#include "waves/mover.h"

typedef struct {
    hxs_store *store;
    const hxs_control *control;
    const hxs_progress *progress;
} repair;

static hxs_status settle_chunk(hxs_record *const *records, size_t count, void *store,
                               hxs_error *err) {
    return hxs_moves_settle(store, records, count, err);
}

static hxs_status settle(const hxs_cell *regions, size_t count, void *context, hxs_error *err) {
    const repair *job = context;
    return hxs_records_each(job->store, job->control->epoch, regions, count, settle_chunk,
                            job->store, err);
}

/* `moved` and `damage` may be NULL. The first takes the regions that were moved or on the way. */
static hxs_status mend(hxs_buffer *moved, hxs_damage *damage, hxs_store *store,
                       hxs_control *control, hxs_error *err) {
    HXS_TRY(hxs_control_load(control, store, err));
    if (control->phase != HXS_MIGRATION_RUNNING)
        return hxs_phase_refuse(control, err);
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    HXS_AUTO_FREE hxs_region *regions = NULL;
    HXS_AUTO_FREE hxs_cell *astray = NULL;
    size_t count, astray_count = 0;
    HXS_TRY(hxs_store_layout(&layout, store, err));
    HXS_TRY(hxs_regions_list_sound(&regions, &count, damage, store, err));
    HXS_TRY(HXS_NEW(astray, count, err));
    for (const hxs_region *region = regions; region < regions + count; region++) {
        if (region->moving ||
            region->moved != hxs_contains_u64(layout.cutover, layout.cutover_count, region->cell))
            astray[astray_count++] = region->cell;
        if (moved && (region->moved || region->moving))
            hxs_buffer_add(moved, &region->cell, sizeof region->cell);
    }
    if (astray_count == 0 && layout.target == control->target)
        return HXS_OK;
    HXS_TRY(hxs_work_round_damage(damage, settle, astray, astray_count, &(repair){store, control},
                                  err));
    return hxs_layout_publish(store, astray, astray_count, err);
}

hxs_status hxs_migration_mend(hxs_store *store, hxs_control *control, hxs_error *err) {
    return mend(NULL, NULL, store, control, err);
}

static hxs_status ignore(hxs_region_view *view, void *context, hxs_error *err) {
    (void)view, (void)context, (void)err;
    return HXS_OK;
}

static hxs_status read_through(const hxs_cell *regions, size_t count, void *context,
                               hxs_error *err) {
    const repair *job = context;
    hxs_view_walk walk = {job->store, job->control, HXS_READ_STATE, false, ignore};
    return hxs_views_each_sliced(&walk, regions, count, err);
}

static hxs_status roll_back(const hxs_cell *regions, size_t count, void *context, hxs_error *err) {
    const repair *job = context;
    return count ? hxs_migrate_rollback(job->store, regions, count, job->progress, err) : HXS_OK;
}

/* A rollback that cannot end would leave its region sealed, so what cannot be read stays put. */
hxs_status hxs_regions_retreat(hxs_damage *damage, hxs_store *store, const hxs_control *control,
                               const hxs_cell *regions, size_t count, const hxs_progress *progress,
                               hxs_error *err) {
    repair job = {store, control, progress};
    HXS_AUTO_FREE hxs_cell *sound = NULL;
    HXS_TRY(HXS_NEW(sound, count, err));
    HXS_TRY(hxs_work_round_damage(damage, read_through, regions, count, &job, err));
    for (size_t i = 0; i < count; i++)
        sound[i] = regions[i];
    count = hxs_damage_leave_out(damage, sound, count);
    return hxs_work_round_damage(damage, roll_back, sound, count, &job, err);
}

static hxs_status halt_runs(hxs_store *store, hxs_error *err) {
    hxs_control control;
    hxs_mover_note note;
    HXS_TRY(hxs_control_load(&control, store, err));
    if (control.phase != HXS_MIGRATION_RUNNING)
        return hxs_phase_refuse(&control, err);
    HXS_TRY(hxs_mover_note_load(&note, store, &control, err));
    note.halts++;
    note.mover = (hxs_mover){HXS_MOVER_STOPPED, .reason = "all regions were to be rolled back"};
    return hxs_mover_note_save(&note, store, &control, err);
}

hxs_status hxs_migrate_rollback_all(size_t *count, hxs_store *store, const hxs_progress *progress,
                                    hxs_error *err) {
    HXS_AUTO(hxs_damage_free) hxs_damage damage = {0};
    HXS_TRY(halt_runs(store, err));
    /* A run may move more before it sees that. */
    for (;;) {
        HXS_AUTO(hxs_buffer_free) hxs_buffer moved = {0};
        hxs_control control;
        HXS_TRY(mend(&moved, &damage, store, &control, err));
        HXS_TRY(hxs_buffer_status(&moved, err));
        hxs_cell *regions = (hxs_cell *)moved.data;
        size_t found =
            regions ? hxs_damage_leave_out(&damage, regions, moved.size / sizeof *regions) : 0;
        if (found == 0)
            return hxs_damage_status(&damage, err);
        HXS_TRY(hxs_regions_retreat(&damage, store, &control, regions, found, progress, err));
        *count += hxs_damage_leave_out(&damage, regions, found);
    }
}
