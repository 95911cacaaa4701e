/* Points to H3 cells, and the cells of one resolution that overlap a cell of another.
 * Every function here may be called from any thread. */
#ifndef HEXSHIFT_GRID_H
#define HEXSHIFT_GRID_H

#include <hexshift/error.h>

HXS_BEGIN

typedef uint64_t hxs_cell;
#define HXS_NO_CELL ((hxs_cell)0)
#define HXS_MAX_RESOLUTION 15

/* Latitude in [-90, 90] and longitude in [-180, 360]. NaN fails every comparison. */
static inline bool hxs_position_is_valid(double lat_deg, double lon_deg) {
    return lat_deg >= -90 && lat_deg <= 90 && lon_deg >= -180 && lon_deg <= 360;
}

/* Writes libh3's cell for each point, or HXS_NO_CELL where the position is not valid. */
hxs_status hxs_points_to_cells(hxs_cell *cells, const double *lat_deg, const double *lon_deg,
                               size_t count, int resolution, hxs_error *err);

/* The cover of a cell: every cell of another resolution, finer or coarser, that overlaps or
 * touches it, so that any point of the cell lies in one of them. If b is in the cover of a, then
 * a is in the cover of b. At the cell's own resolution it is the cell alone. */
typedef struct {
    size_t count;
    hxs_cell *cells; /* ascending */
    double *areas;   /* the fraction of the covered cell that lies in each; 0 if it only touches */
} hxs_cover;

/* The most steps by which one cover, and so one migration, can change the resolution. */
#define HXS_MAX_COVER_STEPS 6

/* Release *out with hxs_cover_free(), which also accepts a zeroed cover. */
hxs_status hxs_cover_of(hxs_cover *out, hxs_cell cell, int resolution, hxs_error *err);
void hxs_cover_free(hxs_cover *cover);

HXS_END

#endif
