#include "cells/summary.h"

#include "cells/views.h"
#include "store/register.h"

typedef struct {
    hxs_region *next;
    bool skips_absent;
} summary;

static hxs_status summarise(hxs_region_view *view, void *context, hxs_error *err) {
    (void)err;
    summary *list = context;
    const hxs_record *record = view->record;
    if (record->stamp == HXS_ABSENT && list->skips_absent)
        return HXS_OK;
    *list->next++ = (hxs_region){.cell = record->region,
                                 .moved = hxs_record_is_moved(record),
                                 .moving = record->stage != HXS_SETTLED,
                                 .moving_since_us = record->move_began_us,
                                 .generation = (int64_t)record->generation,
                                 .slot_count = view->slot_count,
                                 .counts = hxs_region_view_counts(view)};
    return HXS_OK;
}

hxs_status hxs_regions_read(hxs_region *out, hxs_store *store, const hxs_cell *regions,
                            size_t count, hxs_error *err) {
    hxs_control control;
    HXS_TRY(hxs_control_load(&control, store, err));
    for (size_t i = 0; i < count; i++)
        HXS_TRY(hxs_region_check(regions[i], control.resolution, err));
    hxs_view_walk walk = {store, &control, HXS_READ_COUNTS, false, summarise, &(summary){out}};
    HXS_TRY(hxs_views_each(&walk, regions, count, err));
    return hxs_view_walk_status(&walk, err);
}

static hxs_status summarise_some(const hxs_cell *regions, size_t count, void *context,
                                 hxs_error *err) {
    hxs_view_walk *walk = context;
    summary *list = walk->context, before = *list;
    hxs_status status = walk->overtaken ? HXS_OK : hxs_views_each(walk, regions, count, err);
    if (status != HXS_OK)
        *list = before;
    return status;
}

hxs_status hxs_regions_list_sound(hxs_region **out, size_t *count, hxs_damage *damage,
                                  hxs_store *store, hxs_error *err) {
    for (;;) {
        hxs_control control;
        HXS_AUTO_FREE hxs_cell *cells = NULL;
        HXS_AUTO_FREE hxs_region *regions = NULL;
        HXS_TRY(hxs_control_load(&control, store, err));
        HXS_TRY(hxs_register_list(&cells, count, store, hxs_region_register(control.epoch), err));
        HXS_TRY(HXS_NEW(regions, *count, err));
        summary list = {regions, true};
        hxs_view_walk walk = {store, &control, HXS_READ_COUNTS, false, summarise, &list};
        HXS_TRY(hxs_work_round_damage(damage, summarise_some, cells, *count, &walk, err));
        if (walk.overtaken)
            continue;
        *count = (size_t)(list.next - regions);
        *out = regions;
        regions = NULL;
        return HXS_OK;
    }
}

hxs_status hxs_regions_list(hxs_region **out, size_t *count, hxs_store *store, hxs_error *err) {
    return hxs_regions_list_sound(out, count, NULL, store, err);
}
