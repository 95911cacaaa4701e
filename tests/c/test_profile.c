/* The profile API: spilling, threads, partial profiles and the choice. */
#include <hexshift/profile.h>

#include <h3/h3api.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "profile/study.h"
#include "support/testing.h"

#define EVENTS 150000
#define START_US INT64_C(1767571200000000)
#define WINDOW_US 60000000
#define WINDOWS 700

static struct {
    double lat[EVENTS], lon[EVENTS];
    int64_t time_us[EVENTS];
    int32_t offsets[EVENTS + 1];
    char assets[EVENTS * 4];
} sample;

/* A city in no order, with a depot, a cell's corner, the globe, bad rows and bad clocks. */
static int make_sample(void **state) {
    (void)state;
    uint64_t seed = 1;
    CellBoundary rim;
    cellToBoundary(0x881f1d4d61fffff, &rim);
    for (int n = 0; n < EVENTS; n++) {
        int kind = (int)(hxs_random(&seed) % 100);
        double across = hxs_random_unit(&seed) - 0.5, along = hxs_random_unit(&seed) - 0.5;
        sample.lat[n] = kind < 30 ? 52.5 : kind < 97 ? 52.5 + across / 9 : 180 * across;
        sample.lon[n] = kind < 30 ? 13.4 : kind < 97 ? 13.4 + along / 9 : 360 * along;
        if (kind == 30) {
            sample.lat[n] = n % 2 ? NAN : radsToDegs(rim.verts[n % 6].lat);
            sample.lon[n] = radsToDegs(rim.verts[n % 6].lng);
        }
        uint64_t span_us = (uint64_t)WINDOW_US * (n % 2 ? WINDOWS : 1);
        sample.time_us[n] = START_US + (int64_t)(hxs_random(&seed) % span_us);
        if (n % 5000 == 7)
            sample.time_us[n] = (const int64_t[]){HXS_NO_TIME, 0, INT64_MAX}[n % 3];
        sample.offsets[n + 1] = sample.offsets[n] + snprintf(sample.assets + sample.offsets[n], 4,
                                                             "%d", (int)(hxs_random(&seed) % 300));
    }
    return 0;
}

static hxs_profile_options usual_options(void) {
    hxs_profile_options options = HXS_PROFILE_OPTIONS_INIT;
    options.limits.capacity_per_s = 100;
    options.partitions = 6;
    options.consumers = 4;
    options.assets = HXS_ASSETS_LABELS;
    options.threads = 1;
    return options;
}

static hxs_status try_rows(hxs_profile *profile, size_t first, size_t end) {
    hxs_events events = {.count = end - first,
                         .lat_deg = sample.lat + first,
                         .lon_deg = sample.lon + first,
                         .time_us = sample.time_us + first,
                         .asset = {sample.offsets + first, sample.assets}};
    return hxs_profile_add(profile, &events, &test_error);
}

static void add_rows(hxs_profile *profile, size_t first, size_t end) {
    assert_ok(try_rows(profile, first, end));
}

static hxs_profile *profile_of(hxs_profile_options options, size_t first, size_t end) {
    hxs_profile *profile;
    assert_ok(hxs_profile_new(&profile, &options, &test_error));
    add_rows(profile, first, end);
    return profile;
}

static char *json_of(hxs_profile *profile) {
    hxs_profile_result *result;
    char *json;
    assert_ok(hxs_profile_finish(&result, profile, &test_error));
    assert_ok(hxs_profile_to_json(&json, result, &test_error));
    hxs_profile_result_free(result);
    return json;
}

/* Frees both. */
static void assert_same(hxs_profile *a, hxs_profile *b) {
    HXS_AUTO_FREE char *left = json_of(a);
    HXS_AUTO_FREE char *right = json_of(b);
    assert_string_equal(left, right);
    hxs_profile_free(a);
    hxs_profile_free(b);
}

typedef struct {
    hxs_cell cell;
    int64_t window; /* -1 without a usable time */
} counted;

static void assert_recount(const hxs_resolution_profile *row) {
    static counted all[EVENTS];
    size_t count = 0, cells = 0;
    for (size_t n = 0; n < EVENTS; n++) {
        LatLng at = {degsToRads(sample.lat[n]), degsToRads(sample.lon[n])};
        all[count].window = n % 5000 == 7 ? -1 : (sample.time_us[n] - START_US) / WINDOW_US;
        count += latLngToCell(&at, row->resolution, &all[count].cell) == E_SUCCESS;
    }
    qsort(all, count, sizeof *all, hxs_compare_u64);
    for (size_t first = 0, end; first < count; first = end, cells++) {
        int counts[WINDOWS + 1] = {0}, peak = 0;
        for (end = first; end < count && all[end].cell == all[first].cell; end++)
            counts[all[end].window < 0 ? WINDOWS : all[end].window]++;
        for (int window = 0; window < WINDOWS; window++)
            peak = counts[window] > counts[peak] ? window : peak;
        const hxs_cell_load *load = &row->cells[cells];
        assert_int_equal(load->cell, all[first].cell);
        assert_int_equal(load->events, end - first);
        assert_true(load->peak_rate == HXS_MAX(counts[peak], 1) / 60.0);
        assert_int_equal(load->peak_time_us,
                         counts[peak] ? START_US + (int64_t)peak * WINDOW_US : HXS_NO_TIME);
    }
    assert_int_equal(row->active_cells, cells);
}

static void every_cell_equals_a_recount(void **state) {
    (void)state;
    hxs_profile_options options = usual_options();
    options.keep_cells = true;
    hxs_profile *profile = profile_of(options, 0, EVENTS);
    hxs_profile_result *result;
    assert_ok(hxs_profile_finish(&result, profile, &test_error));
    for (size_t n = 0; n < result->resolution_count; n++)
        assert_recount(&result->resolutions[n]);
    assert_int_equal(result->events + result->rejected, EVENTS);
    assert_int_equal(result->traffic.count, WINDOWS);
    assert_true(result->traffic.peak_rates[0] == result->peak_rate);
    assert_true(result->composite.salt_count > 0);
    hxs_profile_result_free(result);
    hxs_profile_free(profile);
}

static void spilling_and_threads_change_nothing(void **state) {
    (void)state;
    hxs_profile_options options = usual_options();
    options.assets = HXS_ASSETS_MOVING;
    for (size_t spill_bytes = 0; spill_bytes < 2000000; spill_bytes += 1000003) {
        hxs_profile_options other = options;
        other.spill_bytes = spill_bytes;
        other.threads = 5;
        assert_same(profile_of(options, 0, EVENTS), profile_of(other, 0, EVENTS));
    }
}

static void a_missing_temporary_folder_is_named(void **state) {
    (void)state;
    hxs_profile_options options = usual_options();
    options.spill_bytes = 0;
    hxs_profile *profile = profile_of(options, 0, 10);
    char missing[4096];
    const char *scratch = scratch_folder();
    snprintf(missing, sizeof missing, "%s/missing", scratch);
    setenv("TMPDIR", missing, true);
    hxs_profile_result *result;
    assert_fails(hxs_profile_finish(&result, profile, &test_error), HXS_ERR_IO, "TMPDIR");
    setenv("TMPDIR", scratch, true);
    hxs_profile_free(profile);
}

static hxs_status try_result(hxs_profile *profile) {
    hxs_profile_result *result;
    hxs_status status = hxs_profile_finish(&result, profile, &test_error);
    assert_true((status == HXS_OK) == (result != NULL));
    hxs_profile_result_free(result);
    return status;
}

/* As a disk that is full once a file has that many bytes. */
static void limit_files(rlim_t size) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = HXS_MIN(size, limit.rlim_max);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void a_full_disk_gives_no_part_of_a_result(void **state) {
    (void)state;
    hxs_profile_options options = usual_options();
    options.spill_bytes = 0;
    hxs_profile *adding = profile_of(options, 0, 0), *sorting = profile_of(options, 0, EVENTS);
    assert_ok(try_result(sorting));
    limit_files(100000);
    hxs_status sorted = try_result(sorting), added = try_rows(adding, 0, EVENTS);
    limit_files(RLIM_INFINITY);
    assert_int_equal(sorted, HXS_ERR_IO);
    assert_fails(added, HXS_ERR_IO, "set TMPDIR to a folder with room");
    assert_fails(try_result(adding), HXS_ERR_STATE, "start a new one");
    hxs_profile_free(adding);
    assert_same(sorting, profile_of(options, 0, EVENTS));
}

/* The real limits take gigabytes to reach, so each is lowered to just what the sample has. */
static void one_more_than_a_limit_is_refused(void **state) {
    (void)state;
    static const char *const nouns[] = {"active cells", "assets", "windows"};
    hxs_profile_options options = usual_options();
    options.threads = 3;
    for (size_t n = 0; n < HXS_COUNT_OF(nouns); n++) {
        uint32_t most = 0;
        for (int round = 0; round < 3; round++) {
            hxs_profile *profile = profile_of(options, 0, 0);
            hxs_interner *ids = (hxs_interner *[]){&profile->places.ids, &profile->assets.ids,
                                                   &profile->journal.window_ids}[n];
            ids->most = round == 0 ? ids->most : most + 1 - (uint32_t)round;
            if (round < 2)
                add_rows(profile, 0, EVENTS);
            else
                assert_fails(try_rows(profile, 0, EVENTS), HXS_ERR_LIMIT, nouns[n]);
            assert_int_equal(try_result(profile), round < 2 ? HXS_OK : HXS_ERR_STATE);
            most = ids->count;
            hxs_profile_free(profile);
        }
    }
}

static void adding_goes_on_after_a_result(void **state) {
    (void)state;
    hxs_profile *profile = profile_of(usual_options(), 0, 5000);
    free(json_of(profile));
    add_rows(profile, 5000, 20000);
    assert_same(profile, profile_of(usual_options(), 0, 20000));
}

/* Frees `part`. */
static void merge_into(hxs_profile *whole, hxs_profile *part) {
    HXS_AUTO_FREE char *saved = NULL;
    size_t size;
    assert_ok(hxs_profile_save(&saved, &size, part, &test_error));
    assert_ok(hxs_profile_merge(whole, saved, size, &test_error));
    hxs_profile_free(part);
}

static void partial_profiles_merge_exactly(void **state) {
    (void)state;
    static const size_t cuts[] = {0, 0, 1, 900, 40000, 40001, EVENTS};
    for (int with_assets = 0; with_assets < 2; with_assets++) {
        hxs_profile_options options = usual_options();
        options.assets = with_assets ? HXS_ASSETS_LABELS : HXS_ASSETS_IGNORED;
        hxs_profile *whole = profile_of(options, 0, 0);
        for (size_t n = HXS_COUNT_OF(cuts) - 1; n > 0; n--) {
            hxs_profile *next = profile_of(options, cuts[n - 1], cuts[n]);
            merge_into(next, whole);
            whole = next;
        }
        assert_same(whole, profile_of(options, 0, EVENTS));
    }
}

static void a_partial_profile_holds_counts_not_events(void **state) {
    (void)state;
    hxs_profile *profile = profile_of((hxs_profile_options)HXS_PROFILE_OPTIONS_INIT, 0, 0);
    for (int round = 0; round < 10000; round++)
        add_rows(profile, 0, 4);
    HXS_AUTO_FREE char *saved = NULL;
    size_t size;
    assert_ok(hxs_profile_save(&saved, &size, profile, &test_error));
    assert_true(size < 200);
    hxs_profile_free(profile);
}

static void damage_is_refused(void **state) {
    (void)state;
    hxs_profile_options options = usual_options();
    options.spill_bytes = 1 << 16;
    hxs_profile *part = profile_of(options, 0, 12), *target = profile_of(options, 100, 200);
    HXS_AUTO_FREE char *saved = NULL;
    size_t size, refused = 0;
    assert_ok(hxs_profile_save(&saved, &size, part, &test_error));
    for (size_t at = 0; at < size; at++) {
        assert_fails(hxs_profile_merge(target, saved, at, &test_error), HXS_ERR_CORRUPT, "partial");
        saved[at] ^= 0x15;
        assert_fails(hxs_profile_merge(target, saved, size, &test_error), HXS_ERR_CORRUPT,
                     "partial");

        /* With a checksum that matches, only the parser's own checks stand in the way. */
        HXS_AUTO_FREE char *forged = malloc(size);
        memcpy(forged, saved, size);
        XXH64_canonicalFromHash((void *)(forged + size - 8), XXH3_64bits(forged, size - 8));
        hxs_profile *other = profile_of(options, 100, 200);
        refused += hxs_profile_merge(other, forged, size, NULL) != HXS_OK;
        free(json_of(other));
        hxs_profile_free(other);
        saved[at] ^= 0x15;
    }
    assert_true(refused > 20);
    assert_same(target, profile_of(options, 100, 200));

    options.window_us *= 2;
    target = profile_of(options, 0, 0);
    assert_fails(hxs_profile_merge(target, saved, size, &test_error), HXS_ERR_INPUT, "window");
    hxs_profile_free(target);
    hxs_profile_free(part);
}

static hxs_choice choose(hxs_resolution_profile rows[3], hxs_limits limits) {
    hxs_choice choice;
    for (int n = 0; n < 3; n++)
        hxs_profile_judge(&rows[n], &limits);
    assert_ok(hxs_profile_choose(&choice, rows, 3, &limits, &test_error));
    return choice;
}

static void the_coarsest_that_fits_is_chosen(void **state) {
    (void)state;
    hxs_resolution_profile rows[] = {{.resolution = 8, .active_cells = 40000, .hottest_rate = 900},
                                     {.resolution = 6, .active_cells = 900, .hottest_rate = 14000},
                                     {.resolution = 7, .active_cells = 6000, .hottest_rate = 3200}};
    assert_int_equal(choose(rows, (hxs_limits){0}).resolution, 8);
    assert_int_equal(choose(rows, (hxs_limits){.capacity_per_s = 5000}).resolution, 7);
    assert_int_equal(choose(rows, (hxs_limits){.max_cells = 39999}).cause,
                     HXS_CAUSE_TOO_MANY_CELLS);
    hxs_choice choice = choose(rows, (hxs_limits){.utilisation = 0.7});
    assert_int_equal(choice.resolution, HXS_NO_RESOLUTION);
    assert_non_null(strstr(choice.reason, "second component"));
    rows[0].partitions = (hxs_spread){.count = 4, .hottest_rate = 901};
    assert_int_equal(choose(rows, (hxs_limits){0}).cause, HXS_CAUSE_TOO_FEW_PARTITIONS);
    assert_fails(hxs_profile_choose(&choice, rows, 0, &(hxs_limits){0}, &test_error), HXS_ERR_INPUT,
                 "no resolutions");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cell_equals_a_recount),
        cmocka_unit_test(spilling_and_threads_change_nothing),
        cmocka_unit_test(a_missing_temporary_folder_is_named),
        cmocka_unit_test(a_full_disk_gives_no_part_of_a_result),
        cmocka_unit_test(one_more_than_a_limit_is_refused),
        cmocka_unit_test(adding_goes_on_after_a_result),
        cmocka_unit_test(partial_profiles_merge_exactly),
        cmocka_unit_test(a_partial_profile_holds_counts_not_events),
        cmocka_unit_test(damage_is_refused),
        cmocka_unit_test(the_coarsest_that_fits_is_chosen),
    };
    return cmocka_run_group_tests(tests, make_sample, NULL);
}
