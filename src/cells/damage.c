#include "cells/damage.h"

#include "base/quantity.h"
#include "layout/cell_text.h"

void hxs_damage_free(hxs_damage *damage) {
    hxs_buffer_free(&damage->regions);
}

size_t hxs_damage_leave_out(const hxs_damage *damage, hxs_cell *regions, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!hxs_contains_u64(hxs_damage_regions(damage), hxs_damage_count(damage), regions[i]))
            regions[kept++] = regions[i];
    return kept;
}

hxs_status hxs_damage_status(const hxs_damage *damage, hxs_error *err) {
    if (hxs_damage_count(damage) == 0)
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_CORRUPT, "left out %s damaged region%s, such as %s",
                    HXS_COUNTED(hxs_damage_count(damage)), damage->first.message);
}

static hxs_status work_by_halves(hxs_damage *damage, hxs_region_work work, const hxs_cell *regions,
                                 size_t count, void *context, hxs_error *err) {
    hxs_error cause;
    hxs_status status = work(regions, count, context, &cause);
    if (status == HXS_OK)
        return HXS_OK;
    if (status != HXS_ERR_CORRUPT || count == 0)
        return HXS_FAIL(err, status, "%s", cause.message);
    if (count > 1) {
        HXS_TRY(work_by_halves(damage, work, regions, count / 2, context, err));
        return work_by_halves(damage, work, regions + count / 2, count - count / 2, context, err);
    }
    if (hxs_damage_count(damage) == 0)
        hxs_error_set(&damage->first, status, "%s: %s", HXS_CELL(*regions), cause.message);
    hxs_buffer_add(&damage->regions, regions, sizeof *regions);
    return hxs_buffer_status(&damage->regions, err);
}

hxs_status hxs_work_round_damage(hxs_damage *damage, hxs_region_work work, const hxs_cell *regions,
                                 size_t count, void *context, hxs_error *err) {
    if (!damage)
        return work(regions, count, context, err);
    hxs_status status = work_by_halves(damage, work, regions, count, context, err);
    damage->regions.size = sizeof(hxs_cell) * hxs_sort_unique_u64((hxs_cell *)damage->regions.data,
                                                                  hxs_damage_count(damage));
    return status;
}
