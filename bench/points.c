/* Times points to cells on one core, ours and libh3's, and saves the points for other peers.
 * Usage: bench_points city|globe RESOLUTION COUNT FILE */
#include <h3/h3api.h>
#include <hexshift/grid.h>
#include <math.h>
#include <stdio.h>

#include "cli/traffic.h"

static hxs_status make_points(double *lat_deg, double *lon_deg, size_t count, bool city) {
    traffic_options options = {.events = (int64_t)count,
                               .assets = 5000,
                               .duration_us = 86400 * HXS_US_PER_S,
                               .centre = {52.52, 13.405},
                               .radius_km = 15};
    HXS_AUTO(traffic_free) traffic *model = NULL;
    HXS_TRY(traffic_new(&model, &options, NULL));
    uint64_t seed = 1;
    traffic_event event;
    for (size_t i = 0; i < count && traffic_next(model, &event); i++) {
        lat_deg[i] = city ? event.place.lat_deg : radsToDegs(asin(2 * hxs_random_unit(&seed) - 1));
        lon_deg[i] = city ? event.place.lon_deg : 360 * hxs_random_unit(&seed) - 180;
    }
    return HXS_OK;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    int resolution = (int)strtol(argv[2], NULL, 10);
    size_t count = strtoull(argv[3], NULL, 10), mismatches = 0;
    HXS_AUTO_FREE double *lat_deg = calloc(count, sizeof *lat_deg);
    HXS_AUTO_FREE double *lon_deg = calloc(count, sizeof *lon_deg);
    HXS_AUTO_FREE hxs_cell *cells = calloc(count, sizeof *cells);
    if (!lat_deg || !lon_deg || !cells ||
        make_points(lat_deg, lon_deg, count, strcmp(argv[1], "city") == 0) != HXS_OK)
        return 1;

    int64_t ours_us = INT64_MAX, libh3_us = INT64_MAX;
    for (int run = 0; run < 3; run++) {
        int64_t start_us = hxs_steady_clock_us();
        if (hxs_points_to_cells(cells, lat_deg, lon_deg, count, resolution, NULL) != HXS_OK)
            return 1;
        int64_t middle_us = hxs_steady_clock_us();
        for (size_t i = 0; i < count; i++) {
            hxs_cell cell = HXS_NO_CELL;
            latLngToCell(&(LatLng){degsToRads(lat_deg[i]), degsToRads(lon_deg[i])}, resolution,
                         &cell);
            mismatches += cell != cells[i];
        }
        int64_t end_us = hxs_steady_clock_us();
        ours_us = HXS_MIN(ours_us, middle_us - start_us);
        libh3_us = HXS_MIN(libh3_us, end_us - middle_us);
    }
    printf("{\"ours_s\": %f, \"libh3_s\": %f, \"mismatches\": %zu}\n", (double)ours_us / 1e6,
           (double)libh3_us / 1e6, mismatches);

    FILE *out = fopen(argv[4], "wb");
    if (!out)
        return 1;
    bool written = fwrite(lat_deg, sizeof *lat_deg, count, out) == count &&
                   fwrite(lon_deg, sizeof *lon_deg, count, out) == count &&
                   fwrite(cells, sizeof *cells, count, out) == count;
    return fclose(out) != 0 || !written;
}
