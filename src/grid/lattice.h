/* H3 as twenty flat hexagon lattices, one for each face of the icosahedron. See docs/fast-path.md.
 *
 * Lattice coordinates (i, j) have axes 120 degrees apart. At resolution 0 a face's centre is
 * (0, 0) and its corners are (2, 0), (0, 2) and (-2, -2). */
#ifndef HXS_LATTICE_H
#define HXS_LATTICE_H

#include <hexshift/grid.h>

#include "base/base.h"

#define HXS_FACES 20

/* An index is read off four digits at a time: four resolutions apart, lattices scale by 49. */
#define HXS_STEP_DIGITS 4
#define HXS_STEP_SCALE 49

/* An entry of hxs_lattice.steps: twelve bits of digits, then these. */
enum { HXS_STEP_CARRY_I = 12, HXS_STEP_CARRY_J = 13, HXS_STEP_LEAD = 14 };

/* An entry of hxs_lattice.bases: seven bits of base cell, then these. */
enum { HXS_BASE_TURN_ONCE = 7, HXS_BASE_TURN_TWICE = 8, HXS_BASE_FLIP = 9, HXS_BASE_KNOWN = 10 };

/* Added to coordinates at resolution 0, so that they lie in 0 to 7. */
#define HXS_BASE_BIAS 4

/* Takes (i, j) to (ii * i + ij * j, ji * i + jj * j). */
typedef struct {
    double ii, ij, ji, jj;
} hxs_matrix;

typedef struct {
    /* Faces f and f + 10 are opposite each other, so ten centres tell all twenty apart. */
    double centres[HXS_FACES / 2][3];

    /* Nine numbers a face. Their dot products with a point weigh the face's three corners. */
    double frames[HXS_FACES * 9];

    hxs_matrix scales[HXS_MAX_RESOLUTION + 2]; /* from resolution 0; whole numbers */
    double spacings[HXS_MAX_RESOLUTION + 1];   /* cells to one step of resolution 0 */

    /* By (i mod 49, j mod 49): four digits, the first that is not 0, and the ancestor's offset. */
    uint32_t steps[HXS_STEP_SCALE * HXS_STEP_SCALE];

    /* By hxs_base_slot(): the base cell, and the rotation from the face's axes to its own. */
    uint32_t bases[HXS_FACES * 8 * 8 * 8];
} hxs_lattice;

/* Built on first use, from libh3's own answers. */
const hxs_lattice *hxs_lattice_get(void);

/* Takes coordinates at one resolution to those of the same point at another. */
hxs_matrix hxs_lattice_between(const hxs_lattice *lattice, int from, int to);

/* libh3's own answer, or HXS_NO_CELL if the position is not valid. */
hxs_cell hxs_reference_cell(double lat_deg, double lon_deg, int resolution);

/* `lead` is the first digit that is not 0. The masks keep any coordinates within the table. */
static inline uint32_t hxs_base_slot(uint32_t face, uint32_t biased_i, uint32_t biased_j,
                                     uint32_t lead) {
    return face << 9 | (biased_i & 7) << 6 | (biased_j & 7) << 3 | lead;
}

/* A digit's three bits stand for three axes. A turn of 120 degrees passes each bit on to the next
 * axis, and a half turn inverts every digit but 0, so all digits rotate at once. */
static inline uint64_t hxs_rotate_digits(uint64_t digits, uint64_t base) {
    const uint64_t low = UINT64_C(01111111111111111);
    uint64_t once = (digits >> 1 & low * 3) | (digits << 2 & low * 4);
    uint64_t twice = (digits >> 2 & low) | (digits << 1 & low * 6);
    uint64_t set = (digits | digits >> 1 | digits >> 2) & low;
    digits = base & 1 << HXS_BASE_TURN_ONCE ? once : digits;
    digits = base & 1 << HXS_BASE_TURN_TWICE ? twice : digits;
    return base & 1 << HXS_BASE_FLIP ? digits ^ ((set << 3) - set) : digits;
}

#endif
