/* Keying a batch of events by a layout. */
#include <hexshift/layout.h>

#include "layout/cell_text.h"
#include "layout/salts.h"

enum { BLOCK_ROWS = 512 };

/* For each cell, the last of the ascending `items` that is not above it, or the first. Items start
 * with a cell. All the searches take each step together, so their cache misses overlap and none
 * has a branch to mispredict. */
static void search_all(const char **found, const hxs_cell *cells, size_t rows, const void *items,
                       size_t count, size_t item_size) {
    for (size_t row = 0; row < rows; row++)
        found[row] = items;
    for (; count > 1; count -= count / 2) {
        size_t step = count / 2 * item_size;
        for (size_t row = 0; row < rows; row++)
            found[row] += *(const hxs_cell *)(found[row] + step) <= cells[row] ? step : 0;
    }
}

/* A moved region's point is indexed afresh, since children do not tile their parent. */
static hxs_status follow_cutover(hxs_cell *cells, const hxs_layout *layout, const double *lat_deg,
                                 const double *lon_deg, size_t rows, hxs_error *err) {
    const char *found[BLOCK_ROWS];
    search_all(found, cells, rows, layout->cutover, layout->cutover_count, sizeof(hxs_cell));
    uint16_t moved_rows[BLOCK_ROWS] = {0};
    size_t moved = 0;
    double moved_lat_deg[BLOCK_ROWS], moved_lon_deg[BLOCK_ROWS];
    for (size_t row = 0; row < rows; row++) {
        moved_rows[moved] = (uint16_t)row;
        moved_lat_deg[moved] = lat_deg[row];
        moved_lon_deg[moved] = lon_deg[row];
        moved += *(const hxs_cell *)found[row] == cells[row];
    }
    if (moved == 0)
        return HXS_OK;
    hxs_cell targets[BLOCK_ROWS];
    HXS_TRY(hxs_points_to_cells(targets, moved_lat_deg, moved_lon_deg, moved, layout->target, err));
    for (size_t i = 0; i < moved; i++)
        cells[moved_rows[i]] = targets[i];
    return HXS_OK;
}

static void add_buckets(hxs_key *keys, const hxs_layout *layout, const hxs_cell *cells,
                        hxs_texts assets, size_t first_row, size_t rows) {
    const char *found[BLOCK_ROWS];
    search_all(found, cells, rows, layout->salts, layout->salt_count, sizeof(hxs_salt));
    for (size_t row = 0; row < rows; row++) {
        const hxs_salt *salt = (const hxs_salt *)found[row];
        if (salt->cell == cells[row]) {
            hxs_span asset = hxs_text_at(assets, first_row + row);
            keys[row].bucket = hxs_asset_bucket(asset.data, asset.size, salt->buckets);
        }
    }
}

hxs_status hxs_layout_keys(hxs_key *keys, const hxs_layout *layout, const hxs_events *events,
                           hxs_error *err) {
    const hxs_texts *salt_values = hxs_layout_salt_values(layout, events);
    for (size_t first = 0; first < events->count; first += BLOCK_ROWS) {
        size_t rows = HXS_MIN(events->count - first, (size_t)BLOCK_ROWS);
        const double *lat_deg = events->lat_deg + first, *lon_deg = events->lon_deg + first;
        hxs_cell cells[BLOCK_ROWS];
        HXS_TRY(hxs_points_to_cells(cells, lat_deg, lon_deg, rows, layout->resolution, err));
        if (layout->cutover_count > 0)
            HXS_TRY(follow_cutover(cells, layout, lat_deg, lon_deg, rows, err));
        for (size_t row = 0; row < rows; row++) {
            bool bare = layout->bare_keys && hxs_cell_resolution(cells[row]) == layout->resolution;
            keys[first + row] = (hxs_key){cells[row], HXS_NO_BUCKET, bare};
        }
        if (layout->salt_count > 0)
            add_buckets(keys + first, layout, cells, salt_values ? *salt_values : events->asset,
                        first, rows);
    }
    return HXS_OK;
}
