#include "layout/salts.h"

#include <h3/h3api.h>

#include "layout/cell_text.h"

static hxs_status check_salt(const hxs_layout *layout, hxs_salt salt, hxs_error *err) {
    char name[HXS_CELL_SIZE];
    int resolution = hxs_cell_resolution(salt.cell);
    if (!isValidCell(salt.cell))
        return HXS_FAIL(err, HXS_ERR_INPUT, "%llx is not an H3 cell, so it cannot be salted",
                        (unsigned long long)salt.cell);
    if (resolution != layout->resolution && resolution != layout->target)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "salted cell %s has resolution %d, but keys have resolution %d; profile "
                        "with --resolutions %d, or start a migration to %d first",
                        hxs_cell_format(name, salt.cell), resolution, layout->resolution,
                        layout->resolution, resolution);
    if (salt.buckets < 1 || salt.buckets > HXS_MAX_BUCKETS)
        return HXS_FAIL(err, HXS_ERR_INPUT, "salted cell %s needs from 1 to %d buckets",
                        hxs_cell_format(name, salt.cell), HXS_MAX_BUCKETS);
    return HXS_OK;
}

hxs_status hxs_layout_settle_salts(hxs_layout *layout, hxs_error *err) {
    if (layout->salt_count == 0)
        return HXS_OK;
    hxs_salt *salts = layout->salts;
    for (size_t i = 0; i < layout->salt_count; i++)
        HXS_TRY(check_salt(layout, salts[i], err));
    qsort(salts, layout->salt_count, sizeof *salts, hxs_compare_u64);
    size_t last = 0;
    for (size_t i = 1; i < layout->salt_count; i++) {
        if (salts[i].cell != salts[last].cell)
            salts[++last] = salts[i];
        salts[last].buckets = HXS_MAX(salts[last].buckets, salts[i].buckets);
    }
    layout->salt_count = last + 1;
    return HXS_OK;
}

static hxs_status inherit(hxs_layout *layout, size_t *capacity, hxs_salt region, hxs_error *err) {
    HXS_AUTO(hxs_cover_free) hxs_cover cover = {0};
    HXS_TRY(hxs_cover_of(&cover, region.cell, layout->target, err));
    HXS_TRY(HXS_GROW(layout->salts, *capacity, layout->salt_count + cover.count, err));
    for (size_t i = 0; i < cover.count; i++)
        if (cover.areas[i] > 0)
            layout->salts[layout->salt_count++] = (hxs_salt){cover.cells[i], region.buckets};
    return HXS_OK;
}

hxs_status hxs_layout_set_salts(hxs_layout *layout, const hxs_salt *salts, size_t count,
                                hxs_error *err) {
    HXS_AUTO(hxs_layout_free)
    hxs_layout next = {.resolution = layout->resolution, .target = layout->target};
    size_t capacity = 0;
    for (size_t i = 0; i < count; i++) {
        HXS_TRY(HXS_GROW(next.salts, capacity, next.salt_count + 1, err));
        next.salts[next.salt_count++] = salts[i];
        if (next.target != HXS_NO_TARGET && hxs_cell_resolution(salts[i].cell) == next.resolution)
            HXS_TRY(inherit(&next, &capacity, salts[i], err));
    }
    HXS_TRY(hxs_layout_settle_salts(&next, err));
    hxs_salt *replaced = layout->salts;
    layout->salts = next.salts;
    layout->salt_count = next.salt_count;
    next.salts = replaced;
    return HXS_OK;
}

hxs_status hxs_layout_set_salt_by(hxs_layout *layout, const char *name, hxs_error *err) {
    size_t size = name ? strlen(name) : 0;
    if (size >= sizeof layout->salt_by)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the column to salt by has a name of over %zu bytes; rename it",
                        sizeof layout->salt_by - 1);
    memcpy(layout->salt_by, name ? name : "", size + 1);
    return HXS_OK;
}

const hxs_texts *hxs_layout_salt_values(const hxs_layout *layout, const hxs_events *events) {
    if (!layout->salt_by[0])
        return events->asset.offsets ? &events->asset : NULL;
    for (size_t i = 0; i < events->field_count; i++)
        if (strcmp(events->fields[i].name, layout->salt_by) == 0)
            return &events->fields[i].values;
    return NULL;
}

void hxs_layout_drop_stale_salts(hxs_layout *layout) {
    size_t kept = 0;
    for (size_t i = 0; i < layout->salt_count; i++)
        if (hxs_cell_resolution(layout->salts[i].cell) == layout->resolution)
            layout->salts[kept++] = layout->salts[i];
    layout->salt_count = kept;
}
