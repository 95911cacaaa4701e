/* Times the C API's calls on the events of a file, for bench/suite_scale.py. Reading is not timed.
 *
 * Usage: bench_calls FILE [FOLDER]. With a folder, the calls that need a store; else the others.
 * Prints {"events": how many the results hold, "seconds": {call: all its time}}. */
#include <hexshift/hexshift.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/json.h"
#include "source/source.h"

enum { FROM = 2, TO = 3, KEYED_AT = 9, PARTITIONS = 24 };

static hxs_error error;
static json_t *seconds;

static void check(hxs_status status) {
    if (status == HXS_OK)
        return;
    fprintf(stderr, "bench_calls: %s\n", error.message);
    exit(1);
}

static void charge(const char *name, int64_t start_us) {
    double spent = (double)(hxs_steady_clock_us() - start_us) / 1e6;
    json_object_set_new(seconds, name,
                        json_real(json_real_value(json_object_get(seconds, name)) + spent));
}

#define TIMED(call, ...)                                                                           \
    do {                                                                                           \
        int64_t began_us = hxs_steady_clock_us();                                                  \
        check(call(__VA_ARGS__, &error));                                                          \
        charge(#call, began_us);                                                                   \
    } while (0)

static source *open_file(const char **path, unsigned wanted) {
    static source_options options = SOURCE_OPTIONS_INIT;
    options.files = (text_list){path, 1};
    options.wanted = wanted;
    options.threads = 1;
    source *from;
    check(file_source_open(&from, &options, &error));
    return from;
}

static bool next_batch(source *from, source_batch *batch) {
    if (batch->events.count)
        source_release(from, batch);
    check(source_next(from, batch, &error));
    return batch->events.count > 0;
}

static void key_batch(const hxs_events *events) {
    size_t count = events->count;
    HXS_AUTO_FREE hxs_cell *cells = NULL;
    HXS_AUTO_FREE hxs_key *keys = NULL;
    HXS_AUTO_FREE char *texts = NULL;
    check(HXS_NEW(cells, count, &error));
    check(HXS_NEW(keys, count, &error));
    check(HXS_NEW(texts, count * HXS_KEY_SIZE, &error));
    TIMED(hxs_points_to_cells, cells, events->lat_deg, events->lon_deg, count, KEYED_AT);
    TIMED(hxs_layout_keys, keys, &(hxs_layout)HXS_LAYOUT_INIT(KEYED_AT), events);

    size_t length = 0;
    int64_t start_us = hxs_steady_clock_us();
    for (size_t i = 0; i < count; i++)
        length = hxs_key_format(texts + i * HXS_KEY_SIZE, keys[i]);
    charge("hxs_key_format", start_us);
    start_us = hxs_steady_clock_us();
    for (size_t i = 0; i < count; i++)
        check(hxs_key_parse(&keys[i], texts + i * HXS_KEY_SIZE, length, &error));
    charge("hxs_key_parse", start_us);
    start_us = hxs_steady_clock_us();
    for (size_t i = 0; i < count; i++)
        cells[i] = (hxs_cell)hxs_partition_of(HXS_PARTITIONER_MURMUR2, texts + i * HXS_KEY_SIZE,
                                              length, PARTITIONS);
    charge("hxs_partition_of", start_us);
}

static int64_t key_and_profile(const char *path) {
    hxs_profile_options options = HXS_PROFILE_OPTIONS_INIT;
    options.resolutions = HXS_RESOLUTIONS(2, 7);
    options.keep_cells = true;
    hxs_profile *profile, *merged;
    check(hxs_profile_new(&profile, &options, &error));
    check(hxs_profile_new(&merged, &options, &error));
    HXS_AUTO(source_close) source *from = open_file(&path, SOURCE_TIME);
    for (source_batch batch = {0}; next_batch(from, &batch);) {
        key_batch(&batch.events);
        TIMED(hxs_profile_add, profile, &batch.events);
    }
    HXS_AUTO_FREE char *saved = NULL, *json = NULL, *page = NULL, *map = NULL, *table = NULL;
    size_t size;
    hxs_profile_result *result;
    TIMED(hxs_profile_finish, &result, profile);
    TIMED(hxs_profile_save, &saved, &size, profile);
    TIMED(hxs_profile_merge, merged, saved, size);
    TIMED(hxs_profile_to_json, &json, result);
    TIMED(hxs_profile_to_html, &page, result);
    TIMED(hxs_profile_to_geojson, &map, result, TO);
    TIMED(hxs_profile_to_csv, &table, result, TO);
    int64_t events = result->events;
    hxs_profile_result_free(result);
    hxs_profile_free(profile);
    hxs_profile_free(merged);
    return events;
}

static hxs_store *new_store(const char *folder, const char *name, int resolution) {
    hxs_store_options options = HXS_STORE_OPTIONS_INIT;
    options.create = true;
    options.name = name;
    hxs_store *store;
    check(hxs_store_open(&store, folder, &options, &error));
    check(hxs_store_init(store, &(hxs_layout)HXS_LAYOUT_INIT(resolution),
                         &(hxs_schema)HXS_SCHEMA_INIT, &error));
    return store;
}

static hxs_status append_line(const hxs_state *state, void *lines, hxs_error *err) {
    HXS_AUTO_FREE char *line = NULL;
    HXS_TRY(hxs_state_to_json(&line, state, err));
    hxs_buffer_printf(lines, "%s\n", line);
    return hxs_buffer_status(lines, err);
}

static int64_t consume_and_migrate(const char *path, const char *folder) {
    hxs_store *store = new_store(folder, "first", FROM), *copy = new_store(folder, "copy", TO);
    hxs_consumer *consumer;
    check(hxs_consumer_new(&consumer, store, &error));
    HXS_AUTO(source_close) source *from = open_file(&path, SOURCE_TIME | SOURCE_ASSET | SOURCE_ID);
    for (source_batch batch = {0}; next_batch(from, &batch);)
        TIMED(hxs_consumer_apply, NULL, consumer, &batch.events);
    hxs_consumer_free(consumer);

    hxs_wave_options waves = HXS_WAVE_OPTIONS_INIT;
    HXS_AUTO(hxs_plan_free) hxs_plan plan = {0};
    check(hxs_migrate_start(store, TO, &error));
    TIMED(hxs_migrate_plan, &plan, store, &waves);
    TIMED(hxs_migrate_move, store, plan.regions, plan.region_count, NULL);
    TIMED(hxs_migrate_rollback, store, plan.regions, plan.region_count, NULL);
    TIMED(hxs_migrate_run, NULL, store, &waves, NULL);
    TIMED(hxs_migrate_finish, store, NULL);

    HXS_AUTO(hxs_buffer_free) hxs_buffer lines = {0};
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    TIMED(hxs_state_each, store, HXS_READ_FULL, append_line, &lines);
    TIMED(hxs_state_import, &(hxs_import_totals){0}, copy, lines.data, lines.size, 1);
    TIMED(hxs_regions_list, &regions, &count, copy);
    int64_t events = 0;
    for (size_t i = 0; i < count; i++)
        events += regions[i].counts.event_count;
    hxs_store_close(store);
    hxs_store_close(copy);
    return events;
}

int main(int argc, char **argv) {
    if (argc < 2)
        check(HXS_FAIL(&error, HXS_ERR_INPUT, "give a file, and a folder for the store's calls"));
    seconds = json_object();
    int64_t events = argc > 2 ? consume_and_migrate(argv[1], argv[2]) : key_and_profile(argv[1]);
    json_auto_t *figures = json_pack("{sIso}", "events", (json_int_t)events, "seconds", seconds);
    return json_dumpf(figures, stdout, 0) != 0;
}
