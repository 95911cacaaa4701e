/* Every loop here is free of branches, so that the compiler vectorises it. The entry points at the
 * end compile the same loops once for each instruction set. */
#include "grid/kernel.h"

#include <math.h>

#define INLINE static inline __attribute__((always_inline))

/* In steps of resolution 0: 0.14 mm from an edge, and 1.2 km from a face's centre. */
#define EDGE_MARGIN 0x1p-34
#define CENTRE_MARGIN 0x1p-11

/* Adding this rounds a double to a whole number, and leaves that number in its low bits. */
#define ROUNDER 0x1.8p52

#define SPOT_BITS 26
#define SPOT_BIAS (1U << (SPOT_BITS - 1))
#define SPOT_MASK ((1U << SPOT_BITS) - 1)

/* Points on their faces, in coordinates of resolution 0. A point that libh3 must decide has NaN. */
typedef struct {
    _Alignas(64) double i[HXS_KERNEL_BLOCK];
    double j[HXS_KERNEL_BLOCK];
    uint32_t face[HXS_KERNEL_BLOCK];
} projected;

typedef struct {
    _Alignas(64) double x[HXS_KERNEL_BLOCK];
    double y[HXS_KERNEL_BLOCK], z[HXS_KERNEL_BLOCK];
} directions;

/* Cells on their faces, in two's complement. */
typedef struct {
    _Alignas(64) uint32_t i[HXS_KERNEL_BLOCK];
    uint32_t j[HXS_KERNEL_BLOCK];
    uint32_t sure[HXS_KERNEL_BLOCK];
} located;

INLINE double nearest(double value) {
    return value + ROUNDER - ROUNDER;
}

/* The nearest whole number's low bits. Unlike a cast, this is defined for NaN. */
INLINE uint64_t nearest_bits(double value) {
    uint64_t bits;
    value += ROUNDER;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE double larger(double a, double b) {
    return a > b ? a : b;
}

/* Taylor series. Within a quarter turn they are off by less than 5e-14 and 4e-15. */
INLINE double sine(double x) {
    double s = x * x, sum = 1 / 355687428096000.0;
    sum = sum * s - 1 / 1307674368000.0;
    sum = sum * s + 1 / 6227020800.0;
    sum = sum * s - 1 / 39916800.0;
    sum = sum * s + 1 / 362880.0;
    sum = sum * s - 1 / 5040.0;
    sum = sum * s + 1 / 120.0;
    sum = sum * s - 1 / 6.0;
    return (sum * s + 1) * x;
}

INLINE double cosine(double x) {
    double s = x * x, sum = -1 / 6402373705728000.0;
    sum = sum * s + 1 / 20922789888000.0;
    sum = sum * s - 1 / 87178291200.0;
    sum = sum * s + 1 / 479001600.0;
    sum = sum * s - 1 / 3628800.0;
    sum = sum * s + 1 / 40320.0;
    sum = sum * s - 1 / 720.0;
    sum = sum * s + 1 / 24.0;
    sum = sum * s - 1 / 2.0;
    return sum * s + 1;
}

INLINE void find_directions(directions *restrict out, const double *restrict lat_deg,
                            const double *restrict lon_deg, size_t count) {
    for (size_t n = 0; n < count; n++) {
        double half_turns = nearest(lon_deg[n] * (1 / 180.0));
        double lat = lat_deg[n] * (M_PI / 180);
        double lon = (lon_deg[n] - 180 * half_turns) * (M_PI / 180);
        double radius = fabs(half_turns) == 1 ? -cosine(lat) : cosine(lat);
        bool valid = (fabs(lat_deg[n]) <= 90) & (lon_deg[n] >= -180) & (lon_deg[n] <= 360);
        out->x[n] = radius * cosine(lon);
        out->y[n] = radius * sine(lon);
        out->z[n] = valid ? sine(lat) : NAN;
    }
}

INLINE uint32_t nearest_face(const hxs_lattice *lattice, double x, double y, double z) {
    double best = 0, best_face = 0;
#pragma GCC unroll 10
    for (int face = 0; face < HXS_FACES / 2; face++) {
        const double *centre = lattice->centres[face];
        double along = x * centre[0] + y * centre[1] + z * centre[2];
        double side = along < 0 ? face + HXS_FACES / 2.0 : face;
        best_face = fabs(along) > best ? side : best_face;
        best = larger(fabs(along), best);
    }
    return (uint32_t)nearest_bits(best_face);
}

/* The gnomonic projection, as weights of the face's corners. True if the point is off the face. */
INLINE bool project_point(projected *restrict out, const directions *restrict in, size_t n,
                          const double *restrict frames, int at) {
    double x = in->x[n], y = in->y[n], z = in->z[n];
    double a = x * frames[at] + y * frames[at + 1] + z * frames[at + 2];
    double b = x * frames[at + 3] + y * frames[at + 4] + z * frames[at + 5];
    double c = x * frames[at + 6] + y * frames[at + 7] + z * frames[at + 8];
    double scale = 2 / (a + b + c), i = (a - c) * scale, j = (b - c) * scale;
    double outside = larger(larger(-a, -b), -c);
    bool sure = (outside < -EDGE_MARGIN) & (i * i - i * j + j * j > CENTRE_MARGIN * CENTRE_MARGIN);
    out->i[n] = sure ? i : NAN;
    out->j[n] = j;
    return outside > 0;
}

/* Traffic is mostly local, so the first point's face is tried for the whole block. */
INLINE void project(projected *restrict out, const hxs_lattice *restrict lattice,
                    const double *lat_deg, const double *lon_deg, size_t count) {
    directions in;
    find_directions(&in, lat_deg, lon_deg, count);
    uint32_t guess = nearest_face(lattice, in.x[0], in.y[0], in.z[0]);
    uint64_t strays = 0;
    for (size_t n = 0; n < count; n++)
        strays += project_point(out, &in, n, lattice->frames + (size_t)guess * 9, 0);
    for (size_t n = 0; n < count; n++)
        out->face[n] = guess;
    if (!strays)
        return;
    for (size_t n = 0; n < count; n++)
        out->face[n] = nearest_face(lattice, in.x[n], in.y[n], in.z[n]);
    for (size_t n = 0; n < count; n++)
        project_point(out, &in, n, lattice->frames, (int)out->face[n] * 9);
}

typedef struct {
    uint64_t i, j;
    bool sure;
} hexagon;

/* Three families of parallel lines cut the plane into triangles, each within one hexagon. The
 * answer is then checked against that hexagon's sides, so the margin is all that it relies on. */
INLINE hexagon round_to_hexagon(double i0, double j0, hxs_matrix scale, double inside) {
    double u = scale.ii * i0 + scale.ij * j0, v = scale.ji * i0 + scale.jj * j0;
    double across = nearest(u + v - 0.5) + 1;
    double near_i = (nearest(2 * u - v - 0.5) + across) * (1 / 3.0);
    double near_j = (nearest(2 * v - u - 0.5) + across) * (1 / 3.0);
    double du = u - nearest(near_i), dv = v - nearest(near_j);
    double reach = larger(larger(fabs(2 * du - dv), fabs(2 * dv - du)), fabs(du + dv));
    return (hexagon){nearest_bits(near_i), nearest_bits(near_j), reach < inside};
}

INLINE double inside_of(const hxs_lattice *lattice, int resolution) {
    return 1 - 2 * EDGE_MARGIN * lattice->spacings[resolution];
}

/* Lattice coordinates to H3 indexes. Each cell first goes down to its centre descendant at a
 * multiple of four resolutions, so that the digits come in whole steps. */
INLINE void index_cells(hxs_cell *restrict cells, located *restrict at,
                        const uint32_t *restrict faces, const hxs_lattice *restrict lattice,
                        size_t count, int resolution) {
    int steps = (resolution + HXS_STEP_DIGITS - 1) / HXS_STEP_DIGITS, depth = steps * 4;
    hxs_matrix down = hxs_lattice_between(lattice, resolution, depth);
    uint32_t ii = (uint32_t)(int)down.ii, ij = (uint32_t)(int)down.ij;
    uint32_t ji = (uint32_t)(int)down.ji, jj = (uint32_t)(int)down.jj;
    uint32_t bias = HXS_BASE_BIAS * (uint32_t)lattice->scales[depth].ii;
    _Alignas(64) uint32_t lead[HXS_KERNEL_BLOCK], entries[HXS_KERNEL_BLOCK];
    for (size_t n = 0; n < count; n++) {
        uint32_t i = at->i[n], j = at->j[n];
        at->i[n] = ii * i + ij * j + bias;
        at->j[n] = ji * i + jj * j + bias;
        cells[n] = lead[n] = 0;
    }
    for (int step = 0; step < steps; step++) {
        for (size_t n = 0; n < count; n++) {
            uint32_t i = at->i[n], j = at->j[n];
            entries[n] = i % HXS_STEP_SCALE * HXS_STEP_SCALE + j % HXS_STEP_SCALE;
            at->i[n] = i / HXS_STEP_SCALE;
            at->j[n] = j / HXS_STEP_SCALE;
        }
        for (size_t n = 0; n < count; n++)
            entries[n] = lattice->steps[entries[n]];
        for (size_t n = 0; n < count; n++) {
            uint32_t entry = entries[n];
            at->i[n] += entry >> HXS_STEP_CARRY_I & 1;
            at->j[n] += entry >> HXS_STEP_CARRY_J & 1;
            lead[n] = entry >> HXS_STEP_LEAD ? entry >> HXS_STEP_LEAD : lead[n];
            cells[n] |= (uint64_t)(entry & 07777) << 12 * step;
        }
    }
    for (size_t n = 0; n < count; n++)
        entries[n] = hxs_base_slot(faces[n], at->i[n], at->j[n], lead[n]);
    for (size_t n = 0; n < count; n++)
        entries[n] = lattice->bases[entries[n]];

    int unused_bits = 3 * (HXS_MAX_RESOLUTION - resolution),
        padding_bits = 3 * (depth - resolution);
    uint64_t fixed = UINT64_C(1) << 59 | (uint64_t)resolution << 52 | ~(UINT64_MAX << unused_bits);
    for (size_t n = 0; n < count; n++) {
        uint64_t base = entries[n] & (0 - at->sure[n]);
        uint64_t digits = hxs_rotate_digits(cells[n] >> padding_bits, base) << unused_bits;
        cells[n] = base ? fixed | (base & 127) << 45 | digits : HXS_UNSURE;
    }
}

INLINE void points_to_cells(hxs_cell *cells, const double *lat_deg, const double *lon_deg,
                            size_t count, int resolution) {
    const hxs_lattice *lattice = hxs_lattice_get();
    projected flat;
    located at;
    project(&flat, lattice, lat_deg, lon_deg, count);
    hxs_matrix scale = lattice->scales[resolution];
    double inside = inside_of(lattice, resolution);
    for (size_t n = 0; n < count; n++) {
        hexagon found = round_to_hexagon(flat.i[n], flat.j[n], scale, inside);
        at.i[n] = (uint32_t)found.i;
        at.j[n] = (uint32_t)found.j;
        at.sure[n] = found.sure;
    }
    index_cells(cells, &at, flat.face, lattice, count, resolution);
}

INLINE void points_to_places(uint64_t *restrict spots, uint32_t *restrict parities,
                             const double *lat_deg, const double *lon_deg, size_t count,
                             uint32_t resolutions) {
    const hxs_lattice *lattice = hxs_lattice_get();
    projected flat;
    project(&flat, lattice, lat_deg, lon_deg, count);
    _Alignas(64) uint64_t coarse[HXS_KERNEL_BLOCK]; /* all ones once a resolution is unsure */
    memset(coarse, 0, count * sizeof *coarse);
    int finest = hxs_finest_of(resolutions);
    for (int resolution = 0; resolution < finest; resolution++) {
        if (!(resolutions >> resolution & 1))
            continue;
        hxs_matrix scale = lattice->scales[resolution];
        double inside = inside_of(lattice, resolution);
        for (size_t n = 0; n < count; n++) {
            hexagon found = round_to_hexagon(flat.i[n], flat.j[n], scale, inside);
            uint64_t parity = (found.i & 1) | (found.j & 1) << 1;
            coarse[n] |= found.sure ? parity << 2 * resolution : UINT64_MAX;
        }
    }
    hxs_matrix scale = lattice->scales[finest];
    double inside = inside_of(lattice, finest);
    for (size_t n = 0; n < count; n++) {
        hexagon found = round_to_hexagon(flat.i[n], flat.j[n], scale, inside);
        uint64_t spot = (uint64_t)(flat.face[n] + 1) << 2 * SPOT_BITS |
                        ((found.i + SPOT_BIAS) & SPOT_MASK) << SPOT_BITS |
                        ((found.j + SPOT_BIAS) & SPOT_MASK);
        spots[n] = (found.sure & (coarse[n] != UINT64_MAX)) ? spot : HXS_UNSURE;
        parities[n] = (uint32_t)coarse[n];
    }
}

/* The finest cell's centre is less than one step, along each axis, from the centre of any coarser
 * cell that it overlaps. Only one whole number of each parity is that near. */
INLINE void places_to_cells(hxs_cell *cells, const uint64_t *restrict spots,
                            const uint32_t *restrict parities, size_t count, uint32_t resolutions,
                            int resolution) {
    const hxs_lattice *lattice = hxs_lattice_get();
    int finest = hxs_finest_of(resolutions);
    hxs_matrix up = hxs_lattice_between(lattice, finest, resolution);
    uint32_t is_finest = resolution == finest ? UINT32_MAX : 0;
    _Alignas(64) uint32_t faces[HXS_KERNEL_BLOCK];
    located at;
    for (size_t n = 0; n < count; n++) {
        uint32_t face = (uint32_t)(spots[n] >> 2 * SPOT_BITS) - 1;
        int32_t i = (int32_t)(spots[n] >> SPOT_BITS & SPOT_MASK) - (int32_t)SPOT_BIAS;
        int32_t j = (int32_t)(spots[n] & SPOT_MASK) - (int32_t)SPOT_BIAS;
        uint32_t parity = parities[n] >> 2 * resolution & ~is_finest;
        int32_t odd_i = (int32_t)((parity | ((uint32_t)i & is_finest)) & 1);
        int32_t odd_j = (int32_t)((parity >> 1 | ((uint32_t)j & is_finest)) & 1);
        at.i[n] = 2 * (uint32_t)nearest_bits((up.ii * i + up.ij * j - odd_i) / 2) + (uint32_t)odd_i;
        at.j[n] = 2 * (uint32_t)nearest_bits((up.ji * i + up.jj * j - odd_j) / 2) + (uint32_t)odd_j;
        at.sure[n] = face < HXS_FACES;
        faces[n] = face < HXS_FACES ? face : 0;
    }
    index_cells(cells, &at, faces, lattice, count, resolution);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `target` is an attribute. */
#define DEFINE_KERNEL(set, target)                                                                 \
    target static void set##_cells(hxs_cell *cells, const double *lat_deg, const double *lon_deg,  \
                                   size_t count, int resolution) {                                 \
        if (count == 1) /* with the loops compiled away */                                         \
            points_to_cells(cells, lat_deg, lon_deg, 1, resolution);                               \
        else if (count)                                                                            \
            points_to_cells(cells, lat_deg, lon_deg, count, resolution);                           \
    }                                                                                              \
    target static void set##_places(uint64_t *spots, uint32_t *parities, const double *lat_deg,    \
                                    const double *lon_deg, size_t count, uint32_t resolutions) {   \
        if (count)                                                                                 \
            points_to_places(spots, parities, lat_deg, lon_deg, count, resolutions);               \
    }                                                                                              \
    target static void set##_place_cells(hxs_cell *cells, const uint64_t *spots,                   \
                                         const uint32_t *parities, size_t count,                   \
                                         uint32_t resolutions, int resolution) {                   \
        places_to_cells(cells, spots, parities, count, resolutions, resolution);                   \
    }                                                                                              \
    static const hxs_kernel set##_kernel = {#set, set##_cells, set##_places, set##_place_cells}
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_KERNEL(baseline, );
#ifdef __x86_64__
DEFINE_KERNEL(avx2, __attribute__((target("avx2,fma"))));
DEFINE_KERNEL(avx512, __attribute__((target("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw"))));
#endif

const hxs_kernel *hxs_kernel_at(size_t rank) {
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    if (avx512 && rank-- == 0)
        return &avx512_kernel;
    if (avx2 && rank-- == 0)
        return &avx2_kernel;
#endif
    return rank == 0 ? &baseline_kernel : NULL;
}
