#include "grid/lattice.h"

#include <h3/h3api.h>
#include <math.h>
#include <pthread.h>

#define CORNERS 12
#define DELETED_DIGIT 1 /* the direction that a pentagon lacks */

typedef struct {
    double x, y, z;
} vector;

typedef struct {
    int i, j;
} coordinates;

static hxs_lattice shared;

static double dot(vector a, vector b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static vector cross(vector a, vector b) {
    return (vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static vector blend(const vector corners[3], double a, double b, double c) {
    return (vector){a * corners[0].x + b * corners[1].x + c * corners[2].x,
                    a * corners[0].y + b * corners[1].y + c * corners[2].y,
                    a * corners[0].z + b * corners[1].z + c * corners[2].z};
}

hxs_cell hxs_reference_cell(double lat_deg, double lon_deg, int resolution) {
    LatLng point = {degsToRads(lat_deg), degsToRads(lon_deg)};
    H3Index cell;
    bool found =
        hxs_position_is_valid(lat_deg, lon_deg) && !latLngToCell(&point, resolution, &cell);
    return found ? cell : HXS_NO_CELL;
}

/* Odd resolutions turn the lattice one way, and even ones turn it back. */
static hxs_matrix step_down_to(int resolution) {
    return resolution % 2 ? (hxs_matrix){2, 1, -1, 3} : (hxs_matrix){3, -1, 1, 2};
}

static hxs_matrix multiply(hxs_matrix a, hxs_matrix b) {
    return (hxs_matrix){a.ii * b.ii + a.ij * b.ji, a.ii * b.ij + a.ij * b.jj,
                        a.ji * b.ii + a.jj * b.ji, a.ji * b.ij + a.jj * b.jj};
}

hxs_matrix hxs_lattice_between(const hxs_lattice *lattice, int from, int to) {
    hxs_matrix back = lattice->scales[from];
    double area = back.ii * back.jj - back.ij * back.ji;
    hxs_matrix m =
        multiply(lattice->scales[to], (hxs_matrix){back.jj, -back.ij, -back.ji, back.ii});
    return (hxs_matrix){m.ii / area, m.ij / area, m.ji / area, m.jj / area};
}

/* Moves a cell of `resolution` to its ancestor `levels` up, and returns the digits on the way. */
static uint32_t climb(coordinates *at, int resolution, int levels, uint32_t *lead) {
    static const coordinates offsets[7] = {{0, 0}, {-1, -1}, {0, 1}, {-1, 0},
                                           {1, 0}, {0, -1},  {1, 1}};
    uint32_t digits = 0;
    *lead = 0;
    for (int level = 0; level < levels; level++) {
        hxs_matrix up = step_down_to(resolution - level + 1); /* seven times the inverse */
        for (uint32_t digit = 0; digit < 7; digit++) {
            int i = at->i - offsets[digit].i, j = at->j - offsets[digit].j;
            coordinates parent = {(int)up.ii * i + (int)up.ij * j, (int)up.ji * i + (int)up.jj * j};
            if (parent.i % 7)
                continue;
            *at = (coordinates){parent.i / 7, parent.j / 7};
            digits |= digit << 3 * level;
            *lead = digit ? digit : *lead;
            break;
        }
    }
    return digits;
}

static void build_steps(hxs_lattice *lattice) {
    for (int slot = 0; slot < HXS_STEP_SCALE * HXS_STEP_SCALE; slot++) {
        coordinates at = {slot / HXS_STEP_SCALE, slot % HXS_STEP_SCALE};
        uint32_t lead, digits = climb(&at, HXS_STEP_DIGITS, HXS_STEP_DIGITS, &lead);
        lattice->steps[slot] = digits | (uint32_t)at.i << HXS_STEP_CARRY_I |
                               (uint32_t)at.j << HXS_STEP_CARRY_J | lead << HXS_STEP_LEAD;
    }
}

/* The digit `turns` sixths of a circle on, or as many fifths around a pentagon. */
static uint32_t turn_digit(uint32_t digit, int turns, bool pentagon) {
    static const uint32_t next[7] = {0, 5, 3, 1, 6, 4, 2};
    for (turns += turns < 0 ? 6 - pentagon : 0; turns > 0; turns--) {
        digit = next[digit];
        digit = pentagon && digit == DELETED_DIGIT ? next[digit] : digit;
    }
    return digit;
}

static uint32_t rotation_between(uint32_t from, uint32_t to) {
    static const uint32_t turns[3] = {0, 1 << HXS_BASE_TURN_ONCE, 1 << HXS_BASE_TURN_TWICE};
    uint32_t rotation = 0;
    for (uint32_t n = 1; hxs_rotate_digits(from, rotation) != to; n++)
        rotation = turns[n % 3] | n / 3 << HXS_BASE_FLIP;
    return rotation;
}

/* One of libh3's cells of resolution 2 shows how the face's axes lie in its base cell. */
static void learn_base(uint32_t slots[8], uint32_t lead, H3Index cell) {
    H3Index parent = 0;
    cellToParent(cell, 0, &parent);
    uint32_t first = cell >> 42 & 7, true_lead = first ? first : cell >> 39 & 7;
    slots[0] = (uint32_t)getBaseCellNumber(cell) | 1 << HXS_BASE_KNOWN;
    for (int turns = -2; turns <= 3; turns++) {
        uint32_t from = turn_digit(lead, turns, false);
        slots[from] =
            slots[0] | rotation_between(from, turn_digit(true_lead, turns, isPentagon(parent)));
    }
}

/* The cells of resolution 2 on a face, its rim included, descend from every base cell that any
 * finer cell there does. */
static void learn_bases(hxs_lattice *lattice, uint32_t face, const vector corners[3]) {
    enum { REACH = 14 };
    for (int i = -REACH; i <= REACH; i++) {
        for (int j = -REACH; j <= REACH; j++) {
            int a = REACH + 2 * i - j, b = REACH + 2 * j - i, c = REACH - i - j;
            if (a < 0 || b < 0 || c < 0)
                continue;
            coordinates at = {i, j};
            uint32_t lead;
            climb(&at, 2, 2, &lead);
            uint32_t *slots = &lattice->bases[hxs_base_slot(face, (uint32_t)(at.i + HXS_BASE_BIAS),
                                                            (uint32_t)(at.j + HXS_BASE_BIAS), 0)];
            if (!lead || slots[0])
                continue;
            const double inwards = 0.01;
            vector point = blend(corners, a + inwards, b + inwards, c + inwards);
            LatLng place = {atan2(point.z, hypot(point.x, point.y)), atan2(point.y, point.x)};
            H3Index cell = 0;
            latLngToCell(&place, 2, &cell);
            learn_base(slots, lead, cell);
        }
    }
}

static void build_face(hxs_lattice *lattice, uint32_t face, vector a, vector b, vector c) {
    bool anticlockwise = dot(a, cross(b, c)) > 0;
    const vector corners[3] = {a, anticlockwise ? b : c, anticlockwise ? c : b};
    for (size_t corner = 0; corner < 3; corner++) {
        vector weight = cross(corners[(corner + 1) % 3], corners[(corner + 2) % 3]);
        memcpy(&lattice->frames[face * 9 + corner * 3], &weight, sizeof weight);
    }
    learn_bases(lattice, face, corners);
}

static vector opposite(vector a) {
    return (vector){-a.x, -a.y, -a.z};
}

/* The pentagons' centres are the icosahedron's corners, and three neighbours make a face. */
static void build_faces(hxs_lattice *lattice) {
    H3Index pentagons[CORNERS];
    vector at[CORNERS];
    getPentagons(0, pentagons);
    for (int n = 0; n < CORNERS; n++) {
        LatLng p;
        cellToLatLng(pentagons[n], &p);
        at[n] = (vector){cos(p.lat) * cos(p.lng), cos(p.lat) * sin(p.lng), sin(p.lat)};
    }
    uint32_t face = 0;
    for (int n = 0; n < CORNERS * CORNERS * CORNERS; n++) {
        int a = n / CORNERS / CORNERS, b = n / CORNERS % CORNERS, c = n % CORNERS;
        if (a >= b || b >= c || dot(at[a], at[b]) < 0 || dot(at[b], at[c]) < 0 ||
            dot(at[a], at[c]) < 0)
            continue;
        vector centre = blend((vector[]){at[a], at[b], at[c]}, 1, 1, 1);
        if (centre.z < 0)
            continue;
        memcpy(lattice->centres[face], &centre, sizeof centre);
        build_face(lattice, face, at[a], at[b], at[c]);
        build_face(lattice, face + HXS_FACES / 2, opposite(at[a]), opposite(at[b]),
                   opposite(at[c]));
        face++;
    }
}

static void build(void) {
    shared.scales[0] = (hxs_matrix){1, 0, 0, 1};
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        shared.scales[resolution + 1] =
            multiply(step_down_to(resolution + 1), shared.scales[resolution]);
        shared.spacings[resolution] = pow(7, resolution / 2.0);
    }
    build_steps(&shared);
    build_faces(&shared);
}

const hxs_lattice *hxs_lattice_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
    return &shared;
}
