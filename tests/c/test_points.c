/* Every build of the kernel against libh3. HEXSHIFT_POINTS and HEXSHIFT_SEED set the random run. */
#include <h3/h3api.h>
#include <math.h>
#include <stdio.h>

#include "grid/kernel.h"
#include "support/testing.h"

#define EVERY_RESOLUTION 0xffffU

/* Points wait here until they fill a block. */
typedef struct {
    double lat[HXS_KERNEL_BLOCK], lon[HXS_KERNEL_BLOCK];
    size_t count;
    uint32_t resolutions;
    size_t answers, unsure;
} checker;

static hxs_cell libh3_cell(double lat, double lon, int resolution) {
    H3Index cell;
    assert_int_equal(latLngToCell(&(LatLng){degsToRads(lat), degsToRads(lon)}, resolution, &cell),
                     E_SUCCESS);
    return cell;
}

static void expect_cell(const checker *c, size_t n, hxs_cell got, hxs_cell want, const char *how) {
    if (got != want)
        fail_msg("%s at %.17g, %.17g gave %jx, not %jx", how, c->lat[n], c->lon[n], (uintmax_t)got,
                 (uintmax_t)want);
}

static void check_resolution(checker *c, int resolution) {
    hxs_cell want[HXS_KERNEL_BLOCK] = {0}, got[HXS_KERNEL_BLOCK];
    assert_ok(hxs_points_to_cells(got, c->lat, c->lon, c->count, resolution, &test_error));
    for (size_t n = 0; n < c->count; n++) {
        want[n] = libh3_cell(c->lat[n], c->lon[n], resolution);
        expect_cell(c, n, got[n], want[n], "hxs_points_to_cells");
    }
    const hxs_kernel *kernel;
    for (size_t rank = 0; (kernel = hxs_kernel_at(rank)); rank++) {
        kernel->points_to_cells(got, c->lat, c->lon, c->count, resolution);
        kernel->points_to_cells(got, c->lat, c->lon, 1, resolution);
        for (size_t n = 0; n < c->count; n++) {
            c->answers++;
            c->unsure += got[n] == HXS_UNSURE;
            if (got[n] != HXS_UNSURE)
                expect_cell(c, n, got[n], want[n], kernel->name);
        }
        /* Alone, with the next finer resolution, and with all of them. */
        const uint32_t sets[] = {1U << resolution, 3U << resolution, EVERY_RESOLUTION};
        uint32_t set = sets[c->answers / HXS_KERNEL_BLOCK % 7 % 3] & EVERY_RESOLUTION;
        uint64_t spots[HXS_KERNEL_BLOCK];
        uint32_t parities[HXS_KERNEL_BLOCK];
        kernel->points_to_places(spots, parities, c->lat, c->lon, c->count, set);
        kernel->places_to_cells(got, spots, parities, c->count, set, resolution);
        for (size_t n = 0; n < c->count; n++) {
            if (spots[n] != HXS_UNSURE)
                expect_cell(c, n, got[n], want[n], "a place");
        }
    }
}

static void flush(checker *c) {
    for (int resolution = 0; c->count && resolution <= HXS_MAX_RESOLUTION; resolution++) {
        if (c->resolutions >> resolution & 1)
            check_resolution(c, resolution);
    }
    c->count = 0;
}

static void check(checker *c, double lat, double lon) {
    c->lat[c->count] = fmax(-90, fmin(90, lat));
    c->lon[c->count] = lon < -180 ? lon + 360 : lon;
    if (++c->count == HXS_KERNEL_BLOCK)
        flush(c);
}

/* The point itself, and others from a nanometre to `reach_deg` away in random directions. */
static void check_around(checker *c, LatLng at, double reach_deg, uint64_t *seed) {
    double lat = radsToDegs(at.lat), lon = radsToDegs(at.lng);
    check(c, lat, lon);
    for (int power = 0; 1e-14 * pow(3, power) < reach_deg; power++) {
        double away = 1e-14 * pow(3, power), angle = 2 * M_PI * hxs_random_unit(seed);
        check(c, lat + away * sin(angle), lon + away * cos(angle));
    }
}

static LatLng random_point(uint64_t *seed) {
    return (LatLng){asin(2 * hxs_random_unit(seed) - 1), M_PI * (2 * hxs_random_unit(seed) - 1)};
}

static LatLng weighted(const LatLng *points, const double *weights, size_t count) {
    double x = 0, y = 0, z = 0;
    for (size_t n = 0; n < count; n++) {
        x += weights[n] * cos(points[n].lat) * cos(points[n].lng);
        y += weights[n] * cos(points[n].lat) * sin(points[n].lng);
        z += weights[n] * sin(points[n].lat);
    }
    return (LatLng){atan2(z, hypot(x, y)), atan2(y, x)};
}

static void check_boundary(checker *c, LatLng inside, int resolution, uint64_t *seed) {
    H3Index cell;
    CellBoundary rim;
    latLngToCell(&inside, resolution, &cell);
    assert_int_equal(cellToBoundary(cell, &rim), E_SUCCESS);
    for (int n = 0; n < rim.numVerts; n++) {
        LatLng ends[2] = {rim.verts[n], rim.verts[(n + 1) % rim.numVerts]};
        double along = hxs_random_unit(seed);
        check_around(c, ends[0], 1e-7, seed);
        check_around(c, weighted(ends, (double[]){along, 1 - along}, 2), 1e-7, seed);
    }
}

static size_t number_from(const char *variable, size_t otherwise) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void random_points(void **state) {
    (void)state;
    uint64_t seed = number_from("HEXSHIFT_SEED", 1);
    size_t blocks = number_from("HEXSHIFT_POINTS", 400000) / HXS_KERNEL_BLOCK + 1;
    checker c = {0};
    for (size_t block = 0; block < blocks; block++) {
        c.resolutions = 1U << block % 16;
        bool local = block / 16 % 2; /* such blocks mostly lie on one face */
        LatLng centre = random_point(&seed);
        for (size_t n = 0; n < HXS_KERNEL_BLOCK; n++) {
            LatLng pair[2] = {random_point(&seed), centre};
            LatLng at = local ? weighted(pair, (double[]){0.02, 1}, 2) : pair[0];
            double lon = radsToDegs(at.lng);
            check(&c, radsToDegs(at.lat), lon < 0 && n % 4 == 0 ? lon + 360 : lon);
        }
    }
    print_message("%zu points; libh3 decided %.4f%%\n", blocks * HXS_KERNEL_BLOCK,
                  100.0 * (double)c.unsure / (double)c.answers);
    assert_true(c.unsure < c.answers / 2000);
}

static void cell_corners_and_edges(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        checker c = {.resolutions = 1U << resolution};
        for (int n = 0; n < 60; n++)
            check_boundary(&c, random_point(&seed), resolution, &seed);
        flush(&c);
        assert_true(c.unsure > 0 && c.unsure < c.answers);
    }
}

static void pentagon_centres(LatLng centres[12]) {
    H3Index pentagons[12];
    getPentagons(0, pentagons);
    for (int n = 0; n < 12; n++)
        cellToLatLng(pentagons[n], &centres[n]);
}

static void around_pentagons(void **state) {
    (void)state;
    uint64_t seed = 3;
    LatLng centres[12];
    pentagon_centres(centres);
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        checker c = {.resolutions = 1U << resolution};
        for (int n = 0; n < 12; n++) {
            check_boundary(&c, centres[n], resolution, &seed);
            for (int round = 0; round < 30; round++)
                check_around(&c, centres[n], 30, &seed);
        }
        flush(&c);
    }
}

static void check_face(const LatLng corners[3], uint64_t *seed) {
    checker c = {.resolutions = EVERY_RESOLUTION};
    LatLng centre = weighted(corners, (double[]){1, 1, 1}, 3);
    check_around(&c, centre, 10, seed);
    for (int n = 0; n < 18; n++) {
        double weights[3] = {hxs_random_unit(seed), hxs_random_unit(seed), hxs_random_unit(seed)};
        weights[n % 3] = 0;
        check_around(&c, weighted(corners, weights, 3), 1, seed);
    }
    flush(&c);

    /* libh3 is least accurate just outside the disc that is left to it. */
    c.resolutions = 1U << HXS_MAX_RESOLUTION;
    for (int n = 0; n < 10; n++) {
        LatLng pair[2] = {centre, corners[n % 3]};
        check_boundary(&c, weighted(pair, (double[]){1, 3.2e-4 + n * 2e-5}, 2), 15, seed);
    }
    flush(&c);
}

static void face_edges_and_centres(void **state) {
    (void)state;
    uint64_t seed = 4;
    LatLng at[12];
    pentagon_centres(at);
    int faces = 0;
    for (int n = 0; n < 12 * 12 * 12; n++) {
        int a = n / 144, b = n / 12 % 12, c = n % 12;
        double perimeter = greatCircleDistanceRads(&at[a], &at[b]) +
                           greatCircleDistanceRads(&at[b], &at[c]) +
                           greatCircleDistanceRads(&at[c], &at[a]);
        if (a < b && b < c && perimeter < 3.4) {
            check_face((LatLng[]){at[a], at[b], at[c]}, &seed);
            faces++;
        }
    }
    assert_int_equal(faces, HXS_FACES);
}

static void poles_and_meridians(void **state) {
    (void)state;
    uint64_t seed = 5;
    checker c = {.resolutions = EVERY_RESOLUTION};
    for (int lon = -180; lon <= 360; lon += 90) {
        for (int lat = -90; lat <= 90; lat += 10) {
            check(&c, lat, lon);
            if (lon < 360)
                check_around(&c, (LatLng){degsToRads(lat), degsToRads(lon)}, 1, &seed);
        }
    }
    flush(&c);
}

static void invalid_positions(void **state) {
    (void)state;
    const double lat[] = {NAN, 91, 30, -90.000001, 30, 30, INFINITY, 30, 30, 1e300};
    const double lon[] = {0, 181, -97, 0, NAN, 360.000001, 0, -180.000001, -INFINITY, 1e300};
    hxs_cell cells[HXS_COUNT_OF(lat)];
    const hxs_kernel *kernel;
    for (size_t rank = 0; (kernel = hxs_kernel_at(rank)); rank++) {
        kernel->points_to_cells(cells, lat, lon, HXS_COUNT_OF(lat), 9);
        for (size_t n = 0; n < HXS_COUNT_OF(lat); n++)
            assert_int_equal(cells[n], n == 2 ? libh3_cell(30, -97, 9) : HXS_UNSURE);
    }
    assert_ok(hxs_points_to_cells(cells, lat, lon, 2, 9, &test_error));
    assert_int_equal(cells[0] | cells[1], HXS_NO_CELL);
    assert_fails(hxs_points_to_cells(cells, lat, lon, 1, 16, &test_error), HXS_ERR_INPUT,
                 "0 to 15");
}

static void published_vectors(void **state) {
    (void)state;
    static const char *const names[] = {"bc14r10", "bc14r13", "rand05", "rand07",
                                        "rand08",  "rand10",  "rand12", "rand15"};
    const char *samples = getenv("HEXSHIFT_SAMPLES");
    if (!samples)
        skip();
    for (size_t n = 0; n < HXS_COUNT_OF(names); n++) {
        char line[1024], *rest;
        snprintf(line, sizeof line, "%s/h3/%scenters.txt", samples, names[n]);
        FILE *file = fopen(line, "r");
        assert_non_null(file);
        checker c = {0};
        while (fgets(line, sizeof line, file)) {
            hxs_cell want = strtoull(line, &rest, 16), got;
            double lat = strtod(rest, &rest), lon = strtod(rest, &rest);
            assert_ok(hxs_points_to_cells(&got, &lat, &lon, 1, getResolution(want), &test_error));
            assert_int_equal(got, want);
            c.resolutions = 1U << getResolution(want);
            check(&c, lat, lon);
        }
        fclose(file);
        flush(&c);
        assert_true(c.answers > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_points),       cmocka_unit_test(cell_corners_and_edges),
        cmocka_unit_test(around_pentagons),    cmocka_unit_test(face_edges_and_centres),
        cmocka_unit_test(poles_and_meridians), cmocka_unit_test(invalid_positions),
        cmocka_unit_test(published_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
