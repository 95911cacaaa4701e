/* Fails each allocation of a store's life, of a profile's and of reading files, in turn. The linker
 * sends malloc() and its kin here. */
#include <hexshift/report.h>

#include <errno.h>
#include <stdio.h>
#include <zstd.h>

#include "source/duckdb.h"
#include "source/source.h"
#include "support/lifetime.h"
#include "support/testing.h"

static int64_t allocations_left = -1;
static bool has_failed, keeps_failing;

static bool may_allocate(void) {
    if (allocations_left-- != 0 && !keeps_failing)
        return true;
    has_failed = true;
    errno = ENOMEM;
    return false;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size), *__wrap_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size) {
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *memory, size_t size) {
    return may_allocate() ? __real_realloc(memory, size) : NULL;
}
// NOLINTEND(bugprone-reserved-identifier)

/* jansson's lexer skips a byte that it cannot store, so here memory stays short for the step. */
static void *allocate_for_jansson(size_t size) {
    void *memory = malloc(size);
    keeps_failing |= !memory;
    return memory;
}

/* Runs the step with one allocation failing, then again. False once it makes fewer than that. */
static bool survives_a_failure(lifetime *life, size_t step, int64_t allocation) {
    allocations_left = allocation;
    has_failed = false;
    hxs_status status = lifetime_step(life, step, &test_error);
    allocations_left = -1;
    keeps_failing = false;
    if (status != HXS_OK && (status != HXS_ERR_MEMORY || !has_failed))
        fail_msg("allocation %d of step %zu: %s", (int)allocation, step, test_error.message);
    if (status != HXS_OK)
        assert_ok(lifetime_step(life, step, &test_error));
    return has_failed;
}

static void a_failed_allocation_is_reported_and_loses_nothing(void **state) {
    (void)state;
    json_set_alloc_funcs(allocate_for_jansson, free);
    int64_t failures = 0;
    for (size_t step = 0; step < lifetime_step_count; step++) {
        HXS_AUTO(lifetime_free) lifetime sound = {lifetime_store()};
        HXS_AUTO(lifetime_free) lifetime life = {0};
        size_t last = lifetime_export_after(step);
        for (size_t each = 0; each <= last; each++)
            assert_ok(lifetime_step(&sound, each, &test_error));

        bool failed = true;
        for (int64_t allocation = 0; failed; allocation++, failures++) {
            /* An export changes nothing, so one store serves for all its failures. */
            bool is_ready = step == last && life.store;
            if (!is_ready) {
                lifetime_free(&life);
                life.store = lifetime_store();
            }
            for (size_t each = is_ready ? step : 0; each <= last; each++) {
                if (each == step)
                    failed = survives_a_failure(&life, each, allocation);
                else
                    assert_ok(lifetime_step(&life, each, &test_error));
            }
            assert_string_equal(life.export.data, sound.export.data);
        }
    }
    print_message("failed %d allocations\n", (int)failures);
    assert_true(failures > 1000);
}

/* A depot that needs salting, the globe, and a face's centre, which libh3 decides. */
static hxs_status add_events(hxs_profile *profile, uint64_t seed) {
    enum { COUNT = 90 };
    double lat[COUNT], lon[COUNT];
    int64_t time_us[COUNT];
    int32_t offsets[COUNT + 1] = {0};
    char assets[COUNT];
    for (int n = 0; n < COUNT; n++) {
        lat[n] = n == 0 ? 46.0419 : n % 3 ? 52.5 : 160 * hxs_random_unit(&seed) - 80;
        lon[n] = n == 0 ? 71.5279 : n % 3 ? 13.4 : 360 * hxs_random_unit(&seed);
        time_us[n] = 1767571200 * HXS_US_PER_S + (int64_t)(hxs_random(&seed) % 150000000);
        assets[n] = (char)('a' + hxs_random(&seed) % 26);
        offsets[n + 1] = n + 1;
    }
    hxs_events events = {COUNT, lat, lon, time_us, .asset = {offsets, assets}};
    return hxs_profile_add(profile, &events, &test_error);
}

static void free_profile(hxs_profile **profile) {
    hxs_profile_free(*profile);
}

static hxs_status make_result(hxs_profile_result **out, bool with_merge) {
    hxs_profile_options options = HXS_PROFILE_OPTIONS_INIT;
    options.resolutions = HXS_RESOLUTIONS(6, 7);
    options.limits.capacity_per_s = 0.3;
    options.assets = HXS_ASSETS_MOVING;
    options.partitions = 3;
    options.consumers = 2;
    options.keep_cells = true;
    options.threads = 1;
    options.spill_bytes = 1 << 16;
    HXS_AUTO(free_profile) hxs_profile *profile = NULL;
    HXS_AUTO_FREE char *saved = NULL;
    size_t size = 0;
    HXS_TRY(hxs_profile_new(&profile, &options, &test_error));
    HXS_TRY(add_events(profile, 1));
    if (with_merge) {
        HXS_TRY(hxs_profile_save(&saved, &size, profile, &test_error));
        HXS_TRY(hxs_profile_merge(profile, saved, size, &test_error));
    }
    return hxs_profile_finish(out, profile, &test_error);
}

enum { PROFILED, MERGED, JSON, TABLE, HTML, GEOJSON, CSV, PROFILE_STEPS };

static hxs_status profile_step(char **text, int step, const hxs_profile_result *result) {
    if (step >= JSON)
        return step == JSON    ? hxs_profile_to_json(text, result, &test_error)
               : step == TABLE ? hxs_profile_to_table(text, result, &test_error)
               : step == HTML  ? hxs_profile_to_html(text, result, &test_error)
               : step == CSV   ? hxs_profile_to_csv(text, result, 7, &test_error)
                               : hxs_profile_to_geojson(text, result, 7, &test_error);
    hxs_profile_result *own = NULL;
    hxs_status status = make_result(&own, step == MERGED);
    allocations_left = -1;
    if (status == HXS_OK)
        assert_ok(hxs_profile_to_json(text, own, &test_error));
    hxs_profile_result_free(own);
    return status;
}

static void *allocate_once(size_t size) {
    return malloc(size);
}

static void a_failed_allocation_gives_no_part_of_a_profile(void **state) {
    (void)state;
    json_set_alloc_funcs(allocate_once, free);
    hxs_profile_result *result = NULL;
    assert_ok(make_result(&result, false));
    assert_true(result->composite.salt_count > 0 && result->assets.hop_steps > 0);
    result->input = (hxs_profile_input){"caf\xe9.csv", "breite", "l\u00e4nge"};
    for (int step = 0; step < PROFILE_STEPS; step++) {
        HXS_AUTO_FREE char *whole = NULL;
        assert_ok(profile_step(&whole, step, result));
        int64_t allocation = 0;
        do {
            HXS_AUTO_FREE char *text = NULL;
            has_failed = false;
            allocations_left = allocation++;
            hxs_status status = profile_step(&text, step, result);
            allocations_left = -1;
            if (status == HXS_OK ? strcmp(text, whole) != 0
                                 : status != HXS_ERR_MEMORY || !has_failed)
                fail_msg("allocation %d of step %d: status %d", (int)allocation, step, status);
        } while (has_failed);
        assert_true(allocation > 3);
    }
    hxs_profile_result_free(result);
}

static void write_file(const char *folder, const char *name, hxs_span bytes) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    if (!file || fwrite(bytes.data, bytes.size, 1, file) != 1 || fclose(file) != 0)
        abort();
}

static const char *folder_of_text(void) {
    const char *folder = scratch_folder();
    write_file(folder, "a", hxs_span_of("Title\nlat,lon,time,mmsi\n1,2,01/02/2026,\"a\"\"b\"\n"));
    write_file(folder, "b", hxs_span_of("{\"rows\": [{\"lat\": 3, \"lon\": 4, \"time\": 5}]}"));
    static const char points[] = "at,time\nPOINT (5 6),20/02/2026\n";
    char packed[256];
    size_t size = ZSTD_compress(packed, sizeof packed, points, strlen(points), 1);
    write_file(folder, "c", (hxs_span){packed, size});
    return folder;
}

static const char *folder_of_parquet(void) {
    const char *folder = scratch_folder();
    HXS_AUTO(duckdb_stop) duckdb *database = NULL;
    assert_ok(duckdb_start(&database, 1, &test_error));
    for (int i = 0; i < 2; i++) {
        char sql[1024];
        snprintf(sql, sizeof sql,
                 "COPY (SELECT 1 AS lat, 2 AS lon, 3 AS time, 'v' AS mmsi) TO '%s/%d.parquet'",
                 folder, i);
        assert_ok(duckdb_run(database, sql, &test_error));
    }
    return folder;
}

static hxs_status sum_files(double *sum, const char *folder) {
    source_options options = SOURCE_OPTIONS_INIT;
    options.files = (text_list){&folder, 1};
    options.wanted = SOURCE_TIME | SOURCE_ASSET | SOURCE_ID;
    options.threads = 1;
    HXS_AUTO(source_close) source *from = NULL;
    HXS_TRY(file_source_open(&from, &options, &test_error));
    for (source_batch batch;; source_release(from, &batch)) {
        HXS_TRY(source_next(from, &batch, &test_error));
        const hxs_events *events = &batch.events;
        if (events->count == 0)
            return HXS_OK;
        for (size_t row = 0; row < events->count; row++)
            *sum +=
                events->lat_deg[row] + (double)events->time_us[row] / HXS_US_PER_S +
                (double)(hxs_text_at(events->asset, row).size + hxs_text_at(events->id, row).size);
    }
}

static void files_are_read_whole_or_not_at_all(void **state) {
    (void)state;
    const char *folders[] = {folder_of_text(), folder_of_parquet()};
    for (size_t i = 0; i < HXS_COUNT_OF(folders); i++) {
        double sound = 0;
        assert_ok(sum_files(&sound, folders[i]));
        int64_t allocation = 0;
        do {
            double sum = 0;
            allocations_left = allocation++;
            has_failed = false;
            hxs_status status = sum_files(&sum, folders[i]);
            allocations_left = -1;
            if (status == HXS_OK ? sum != sound : status != HXS_ERR_MEMORY)
                fail_msg("allocation %d: %s", (int)allocation - 1, test_error.message);
        } while (has_failed);
        assert_true(allocation > 20);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_allocation_is_reported_and_loses_nothing),
        cmocka_unit_test(a_failed_allocation_gives_no_part_of_a_profile),
        cmocka_unit_test(files_are_read_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
