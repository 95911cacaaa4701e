/* Covers against libh3's own points and boundaries, which know nothing of the flat lattice. */
#include <h3/h3api.h>
#include <hexshift/grid.h>
#include <math.h>

#include "support/testing.h"

typedef struct {
    double x, y, z;
} vector;

static vector vector_of(LatLng at) {
    return (vector){cos(at.lat) * cos(at.lng), cos(at.lat) * sin(at.lng), sin(at.lat)};
}

static vector between(vector a, vector b, double along) {
    return (vector){a.x + along * (b.x - a.x), a.y + along * (b.y - a.y),
                    a.z + along * (b.z - a.z)};
}

static double distance(vector a, vector b) {
    return sqrt(pow(a.x - b.x, 2) + pow(a.y - b.y, 2) + pow(a.z - b.z, 2));
}

static hxs_cell cell_at(vector at, int resolution) {
    LatLng place = {atan2(at.z, hypot(at.x, at.y)), atan2(at.y, at.x)};
    hxs_cell cell;
    assert_int_equal(latLngToCell(&place, resolution, &cell), E_SUCCESS);
    return cell;
}

typedef struct {
    int count;
    vector centre, corners[MAX_CELL_BNDRY_VERTS];
} outline;

static outline outline_of(hxs_cell cell) {
    CellBoundary boundary;
    LatLng centre;
    cellToBoundary(cell, &boundary);
    cellToLatLng(cell, &centre);
    outline shape = {boundary.numVerts, vector_of(centre)};
    for (int i = 0; i < shape.count; i++)
        shape.corners[i] = vector_of(boundary.verts[i]);
    return shape;
}

static vector random_vector(uint64_t *seed) {
    return vector_of(
        (LatLng){asin(2 * hxs_random_unit(seed) - 1), 2 * M_PI * hxs_random_unit(seed)});
}

static const double *area_in(const hxs_cover *cover, hxs_cell cell) {
    const hxs_cell *found =
        bsearch(&cell, cover->cells, cover->count, sizeof cell, hxs_compare_u64);
    return found ? &cover->areas[found - cover->cells] : NULL;
}

static hxs_cover checked_cover(hxs_cell cell, int resolution) {
    hxs_cover cover;
    assert_ok(hxs_cover_of(&cover, cell, resolution, &test_error));
    double total = 0;
    for (size_t i = 0; i < cover.count; i++) {
        assert_true(isValidCell(cover.cells[i]) && getResolution(cover.cells[i]) == resolution);
        assert_true(cover.areas[i] >= 0 && (i == 0 || cover.cells[i - 1] < cover.cells[i]));
        total += cover.areas[i];
    }
    assert_true(fabs(total - 1) < 1e-9);
    return cover;
}

/* Points inside, on corners and on edges, most of them nudged by a hair. */
static void check_points(hxs_cell cell, const hxs_cover *cover, int resolution, uint64_t *seed) {
    outline shape = outline_of(cell);
    int inside = 0;
    for (int i = 0; i < 30 * shape.count; i++) {
        int side = i % shape.count, kind = i / shape.count % 3;
        vector at = between(shape.corners[side], shape.corners[(side + 1) % shape.count],
                            kind == 0 ? 0 : hxs_random_unit(seed));
        at = kind == 2 ? between(at, shape.centre, pow(hxs_random_unit(seed), 3))
                       : between(at, random_vector(seed), pow(10, -17 + 4 * hxs_random_unit(seed)));
        if (cell_at(at, getResolution(cell)) != cell)
            continue;
        inside++;
        if (!area_in(cover, cell_at(at, resolution)))
            fail_msg("the cover of %llx lacks %llx", (unsigned long long)cell,
                     (unsigned long long)cell_at(at, resolution));
    }
    assert_true(inside >= shape.count);
}

/* Every member covers the cell in return, and overlaps it in return. */
static void check_symmetry(hxs_cell cell, const hxs_cover *cover) {
    for (size_t i = 0; i < cover->count; i++) {
        HXS_AUTO(hxs_cover_free)
        hxs_cover back = checked_cover(cover->cells[i], getResolution(cell));
        const double *area = area_in(&back, cell);
        assert_true(area && (*area > 0) == (cover->areas[i] > 0));
    }
}

static void check_cell(hxs_cell cell, int most_steps, uint64_t *seed) {
    int own = getResolution(cell);
    for (int to = HXS_MAX(own - HXS_MAX_COVER_STEPS, 0);
         to <= HXS_MIN(own + most_steps, HXS_MAX_RESOLUTION); to++) {
        HXS_AUTO(hxs_cover_free) hxs_cover cover = checked_cover(cell, to);
        check_points(cell, &cover, to, seed);
        if (abs(to - own) <= 2)
            check_symmetry(cell, &cover);
    }
}

static void check_around(hxs_cell cell, int most_steps, uint64_t *seed) {
    hxs_cell disk[7] = {0};
    gridDisk(cell, 1, disk);
    for (size_t i = 0; i < HXS_COUNT_OF(disk); i++)
        if (disk[i])
            check_cell(disk[i], most_steps, seed);
}

static void every_base_cell_and_child(void **state) {
    (void)state;
    uint64_t seed = 1;
    hxs_cell bases[122], children[7] = {0};
    getRes0Cells(bases);
    for (size_t i = 0; i < HXS_COUNT_OF(bases); i++) {
        check_cell(bases[i], 2, &seed);
        cellToChildren(bases[i], 1, children);
        for (int child = 0; child < 7 - isPentagon(bases[i]); child++)
            check_cell(children[child], 1, &seed);
    }
}

static void round_every_pentagon(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int resolution = 2; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        hxs_cell pentagons[12];
        getPentagons(resolution, pentagons);
        for (size_t i = 0; i < HXS_COUNT_OF(pentagons); i++)
            if (resolution == 6 || resolution == 7 || (int)i == resolution % 12)
                check_around(pentagons[i], 3, &seed);
    }
}

static void on_face_edges_poles_and_the_antimeridian(void **state) {
    (void)state;
    uint64_t seed = 3;
    hxs_cell pentagons[12];
    getPentagons(0, pentagons);
    int face_edges = 0;
    for (size_t i = 0; i < HXS_COUNT_OF(pentagons); i++) {
        for (size_t j = 0; j < i; j++) {
            vector a = outline_of(pentagons[i]).centre, b = outline_of(pentagons[j]).centre;
            if (distance(a, b) < 1.1)
                check_around(cell_at(between(a, b, hxs_random_unit(&seed)), 2 + face_edges++ % 14),
                             2, &seed);
        }
    }
    assert_int_equal(face_edges, 30);
    for (int resolution = 2; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        check_cell(cell_at((vector){0, 0, 1}, resolution), 2, &seed);
        check_cell(cell_at((vector){0, 0, -1}, resolution), 2, &seed);
        check_cell(cell_at((vector){-1, 0, 4 * hxs_random_unit(&seed) - 2}, resolution), 2, &seed);
    }
}

static void anywhere_up_to_the_most_steps(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int i = 0; i < 160; i++)
        check_cell(cell_at(random_vector(&seed), i % 16), 2, &seed);
    hxs_cell pentagons[12];
    for (int resolution = 8; resolution <= 9; resolution++) {
        getPentagons(resolution, pentagons);
        check_cell(pentagons[resolution], HXS_MAX_COVER_STEPS, &seed);
        check_cell(cell_at(random_vector(&seed), resolution), HXS_MAX_COVER_STEPS, &seed);
    }
}

static void has_the_known_sizes(void **state) {
    (void)state;
    const size_t overlapping[] = {1, 13, 55, 379};
    for (int own = 6; own <= 7; own++) {
        for (int steps = 0; steps < 4; steps++) {
            HXS_AUTO(hxs_cover_free)
            hxs_cover cover = checked_cover(cell_at((vector){0.6, 0.1, 0.8}, own), own + steps);
            size_t count = 0;
            for (size_t i = 0; i < cover.count; i++)
                count += cover.areas[i] > 0;
            assert_int_equal(count, overlapping[steps]);
        }
    }
}

/* A member without area shares a corner with the cell or has one on its edge. */
static void members_without_area_touch(void **state) {
    (void)state;
    hxs_cell cell = cell_at((vector){0.6, 0.1, 0.8}, 7);
    outline shape = outline_of(cell);
    for (int resolution = 8; resolution <= 11; resolution++) {
        HXS_AUTO(hxs_cover_free) hxs_cover cover = checked_cover(cell, resolution);
        for (size_t i = 0; i < cover.count; i++) {
            outline member = outline_of(cover.cells[i]);
            double least_detour = INFINITY;
            for (int k = 0; k < shape.count * member.count; k++) {
                vector a = shape.corners[k % shape.count], b = shape.corners[(k + 1) % shape.count];
                vector at = member.corners[k / shape.count];
                least_detour =
                    fmin(least_detour, distance(a, at) + distance(at, b) - distance(a, b));
            }
            assert_true(cover.areas[i] > 0 || least_detour < 1e-11);
        }
    }
}

static void check_areas(hxs_cell cell, int resolution, uint64_t *seed) {
    HXS_AUTO(hxs_cover_free) hxs_cover cover = checked_cover(cell, resolution);
    outline shape = outline_of(cell);
    double radius = 1.3 * distance(shape.centre, shape.corners[0]), hits[19] = {0}, total = 0;
    while (total < 40000) {
        /* Even over a cap: a chord's square is proportional to the area within it. */
        double angle = 2 * asin(radius * sqrt(hxs_random_unit(seed)) / 2);
        vector c = shape.centre, r = random_vector(seed);
        vector side = {c.y * r.z - c.z * r.y, c.z * r.x - c.x * r.z, c.x * r.y - c.y * r.x};
        double scale = tan(angle) / distance(side, (vector){0});
        vector at = {c.x + scale * side.x, c.y + scale * side.y, c.z + scale * side.z};
        if (cell_at(at, getResolution(cell)) == cell) {
            hits[area_in(&cover, cell_at(at, resolution)) - cover.areas]++;
            total++;
        }
    }
    for (size_t i = 0; i < cover.count; i++)
        assert_true(fabs(hits[i] / total - cover.areas[i]) <= 0.025 * sqrt(cover.areas[i]));
}

static void areas_are_those_on_the_globe(void **state) {
    (void)state;
    uint64_t seed = 5;
    hxs_cell pentagons[12], disk[7];
    for (int resolution = 0; resolution <= 7; resolution += 7) {
        getPentagons(resolution, pentagons);
        gridDisk(pentagons[3], 1, disk);
        check_areas(pentagons[3], resolution + 1, &seed);
        check_areas(disk[0] == pentagons[3] ? disk[2] : disk[0], resolution + 1, &seed);
    }
    check_areas(0x881f1d4d63fffff, 7, &seed);
}

static void refuses_what_it_cannot_cover(void **state) {
    (void)state;
    hxs_cover cover;
    assert_fails(hxs_cover_of(&cover, 0x871f1d4ffffffff, 8, &test_error), HXS_ERR_INPUT,
                 "not an H3");
    assert_fails(hxs_cover_of(&cover, 0x881f1d4d61fffff, 16, &test_error), HXS_ERR_INPUT,
                 "0 to 15");
    assert_fails(hxs_cover_of(&cover, 0x881f1d4d61fffff, 1, &test_error), HXS_ERR_LIMIT, "stages");
    assert_int_equal(cover.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_base_cell_and_child),
        cmocka_unit_test(round_every_pentagon),
        cmocka_unit_test(on_face_edges_poles_and_the_antimeridian),
        cmocka_unit_test(anywhere_up_to_the_most_steps),
        cmocka_unit_test(has_the_known_sizes),
        cmocka_unit_test(members_without_area_touch),
        cmocka_unit_test(areas_are_those_on_the_globe),
        cmocka_unit_test(refuses_what_it_cannot_cover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
