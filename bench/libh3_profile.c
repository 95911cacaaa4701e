/* The peak table from a plain libh3 loop, with a thread for each resolution. It borrows hexshift's
 * own reader, which flatters it. Usage: bench_libh3_profile FILE */
#include <h3/h3api.h>
#include <pthread.h>
#include <stdio.h>

#include "base/map.h"
#include "source/source.h"

enum { COARSEST = 4, RESOLUTIONS = 7 };

static struct {
    LatLng place;
    uint32_t minute;
} *events;
static size_t event_count;

typedef struct {
    pthread_t thread;
    int resolution;
    size_t active_cells, peak_count;
    hxs_cell hottest;
    hxs_status status;
} table_row;

static hxs_status count_peaks(table_row *row) {
    HXS_AUTO(hxs_map_free) hxs_map numbers = {0};
    HXS_AUTO(hxs_map_free) hxs_map counts = {0};
    for (size_t i = 0; i < event_count; i++) {
        hxs_cell cell = HXS_NO_CELL;
        latLngToCell(&events[i].place, row->resolution, &cell);
        size_t number = hxs_map_get(&numbers, cell);
        if (number == HXS_MAP_MISSING)
            HXS_TRY(hxs_map_put(&numbers, cell, number = ++row->active_cells, NULL));
        uint64_t key = (uint64_t)number << 32 | events[i].minute;
        size_t before = hxs_map_get(&counts, key);
        size_t count = before == HXS_MAP_MISSING ? 1 : before + 1;
        HXS_TRY(hxs_map_put(&counts, key, count, NULL));
        if (count > row->peak_count || (count == row->peak_count && cell < row->hottest)) {
            row->peak_count = count;
            row->hottest = cell;
        }
    }
    return HXS_OK;
}

static void *run_row(void *row) {
    ((table_row *)row)->status = count_peaks(row);
    return NULL;
}

static hxs_status read_events(const char *path, hxs_error *err) {
    source_options options = SOURCE_OPTIONS_INIT;
    options.files = (text_list){&path, 1};
    options.wanted = SOURCE_TIME;
    HXS_AUTO(source_close) source *from = NULL;
    HXS_TRY(file_source_open(&from, &options, err));
    for (size_t capacity = 0;;) {
        source_batch batch;
        HXS_TRY(source_next(from, &batch, err));
        const hxs_events *rows = &batch.events;
        if (rows->count == 0)
            return HXS_OK;
        HXS_TRY(HXS_GROW(events, capacity, event_count + rows->count, err));
        for (size_t i = 0; i < rows->count; i++, event_count++) {
            events[event_count].place =
                (LatLng){degsToRads(rows->lat_deg[i]), degsToRads(rows->lon_deg[i])};
            events[event_count].minute = (uint32_t)(rows->time_us[i] / (60 * HXS_US_PER_S));
        }
        source_release(from, &batch);
    }
}

int main(int argc, char **argv) {
    hxs_error err = {.message = "name one file"};
    if (argc != 2 || read_events(argv[1], &err) != HXS_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    static table_row rows[RESOLUTIONS];
    for (int i = 0; i < RESOLUTIONS; i++) {
        rows[i].resolution = COARSEST + i;
        if (pthread_create(&rows[i].thread, NULL, run_row, &rows[i]) != 0)
            return 1;
    }
    for (int i = 0; i < RESOLUTIONS; i++) {
        if (pthread_join(rows[i].thread, NULL) != 0 || rows[i].status != HXS_OK)
            return 1;
        printf("%d,%zu,%llu,%zu\n", rows[i].resolution, rows[i].active_cells,
               (unsigned long long)rows[i].hottest, rows[i].peak_count);
    }
    return 0;
}
