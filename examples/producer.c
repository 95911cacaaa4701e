/* A producer: keys each event by the store's layout, and follows migrations and salting.
 *
 *   hexshift generate | example_producer STORE | kcat -P -b BROKER -t TOPIC -K '\t' \
 *       -X partitioner=murmur2_random
 *
 * It reads the CSV of `hexshift generate`, and writes each row after its key and a tab. */
#include <hexshift/store.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 1024, LINE_SIZE = 256, NAME_SIZE = 64 };

typedef struct {
    size_t count;
    char lines[BATCH][LINE_SIZE];
    double lat_deg[BATCH], lon_deg[BATCH];
    int32_t asset_offsets[BATCH + 1];
    char asset_bytes[BATCH * NAME_SIZE];
} batch;

/* A row that cannot be read gets no position, and so no key. */
static void parse_row(batch *rows, size_t row) {
    char *asset = rows->asset_bytes + rows->asset_offsets[row], lat[32], lon[32];
    *asset = '\0';
    bool whole = sscanf(rows->lines[row], "%*[^,],%63[^,],%*[^,],%31[-.0-9],%31[-.0-9]", asset, lat,
                        lon) == 3;
    rows->lat_deg[row] = whole ? strtod(lat, NULL) : NAN;
    rows->lon_deg[row] = whole ? strtod(lon, NULL) : NAN;
    rows->asset_offsets[row + 1] = rows->asset_offsets[row] + (int32_t)strlen(asset);
}

static bool read_batch(batch *rows) {
    rows->count = 0;
    while (rows->count < BATCH && fgets(rows->lines[rows->count], LINE_SIZE, stdin))
        if (strncmp(rows->lines[rows->count], "event_id,", strlen("event_id,")) != 0)
            parse_row(rows, rows->count++);
    return rows->count > 0;
}

static hxs_status send_batch(const batch *rows, const hxs_layout *layout, hxs_error *err) {
    hxs_events events = {.count = rows->count,
                         .lat_deg = rows->lat_deg,
                         .lon_deg = rows->lon_deg,
                         .asset = {rows->asset_offsets, rows->asset_bytes}};
    hxs_key keys[BATCH];
    hxs_status status = hxs_layout_keys(keys, layout, &events, err);
    for (size_t row = 0; status == HXS_OK && row < rows->count; row++) {
        char key[HXS_KEY_SIZE];
        if (hxs_key_format(key, keys[row]) > 0)
            printf("%s\t%s", key, rows->lines[row]);
        else
            fprintf(stderr, "no valid position: %s", rows->lines[row]);
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s STORE < events.csv\n", argv[0]);
        return 2;
    }
    static batch rows;
    hxs_store *store = NULL;
    hxs_layout layout = {0};
    hxs_error err;
    hxs_status status = hxs_store_open(&store, argv[1], NULL, &err);
    if (status == HXS_OK)
        status = hxs_store_layout(&layout, store, &err);
    while (status == HXS_OK && read_batch(&rows)) {
        /* A stale layout is safe, since the position decides the state. So carry on regardless. */
        if (hxs_store_refresh_layout(&layout, store, &err) != HXS_OK)
            fprintf(stderr, "keeping the last layout: %s\n", err.message);
        status = send_batch(&rows, &layout, &err);
    }
    if (status != HXS_OK)
        fprintf(stderr, "%s\n", err.message);
    hxs_layout_free(&layout);
    hxs_store_close(store);
    return status != HXS_OK;
}
