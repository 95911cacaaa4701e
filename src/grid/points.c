#include <h3/h3api.h>
#include <hexshift/grid.h>

#include "base/base.h"

hxs_status hxs_points_to_cells(hxs_cell *cells, const double *lat_deg, const double *lon_deg,
                               size_t count, int resolution, hxs_error *err) {
    if (resolution < 0 || resolution > HXS_MAX_RESOLUTION)
        return HXS_FAIL(err, HXS_ERR_INPUT, "a resolution is from 0 to 15, not %d", resolution);
    for (size_t i = 0; i < count; i++) {
        LatLng point = {degsToRads(lat_deg[i]), degsToRads(lon_deg[i])};
        if (!hxs_position_is_valid(lat_deg[i], lon_deg[i]) ||
            latLngToCell(&point, resolution, &cells[i]) != E_SUCCESS)
            cells[i] = HXS_NO_CELL;
    }
    return HXS_OK;
}
