#include "grid/kernel.h"

hxs_status hxs_points_to_cells(hxs_cell *cells, const double *lat_deg, const double *lon_deg,
                               size_t count, int resolution, hxs_error *err) {
    if (resolution < 0 || resolution > HXS_MAX_RESOLUTION)
        return HXS_FAIL(err, HXS_ERR_INPUT, "resolution %d does not exist; use 0 to %d", resolution,
                        HXS_MAX_RESOLUTION);
    const hxs_kernel *kernel = hxs_kernel_at(0);
    for (size_t start = 0; start < count; start += HXS_KERNEL_BLOCK) {
        size_t end = HXS_MIN(count, start + HXS_KERNEL_BLOCK);
        kernel->points_to_cells(cells + start, lat_deg + start, lon_deg + start, end - start,
                                resolution);
        for (size_t n = start; n < end; n++) {
            if (cells[n] == HXS_UNSURE)
                cells[n] = hxs_reference_cell(lat_deg[n], lon_deg[n], resolution);
        }
    }
    return HXS_OK;
}
