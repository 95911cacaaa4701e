/* The vector kernel: points to cells, and to places.
 *
 * A place is the ground that lies in the same cell at every resolution of a set, so one lookup
 * counts an event at all of them. Its name is the finest cell's face and lattice coordinates, and
 * the parity of the coordinates at each coarser resolution. */
#ifndef HXS_KERNEL_H
#define HXS_KERNEL_H

#include "grid/lattice.h"

/* The most points in one call. */
#define HXS_KERNEL_BLOCK 256

/* In place of a cell or a spot: the point is not valid, or so near an edge that libh3 decides. */
#define HXS_UNSURE 0

/* Spots are below this, which leaves the top bits to callers. */
#define HXS_SPOT_LIMIT ((uint64_t)(HXS_FACES + 1) << 52)

typedef struct {
    const char *name;
    void (*points_to_cells)(hxs_cell *cells, const double *lat_deg, const double *lon_deg,
                            size_t count, int resolution);
    void (*points_to_places)(uint64_t *spots, uint32_t *parities, const double *lat_deg,
                             const double *lon_deg, size_t count, uint32_t resolutions);

    /* Any bits are safe to pass; those that name no place give some cell or HXS_NO_CELL. */
    void (*places_to_cells)(hxs_cell *cells, const uint64_t *spots, const uint32_t *parities,
                            size_t count, uint32_t resolutions, int resolution);
} hxs_kernel;

/* The builds of the kernel that this processor can run, fastest first, and then NULL. */
const hxs_kernel *hxs_kernel_at(size_t rank);

static inline int hxs_finest_of(uint32_t resolutions) {
    return 31 - __builtin_clz(resolutions);
}

#endif
