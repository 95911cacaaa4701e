/* The input is a CSV or JSON file. Its rows come in order, each valid or rejected, and its records
 * are the same wherever a read happens to end. */
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "source/csv_split.h"
#include "source/json_frame.h"
#include "source/reader.h"

static void read_rows(const char *path, size_t variant) {
    static const hxs_schema schema = {.field_count = 1, .fields = {{"speed", HXS_RULE_MAX}}};
    source_options options = SOURCE_OPTIONS_INIT;
    options.files = (text_list){&path, 1};
    options.wanted = SOURCE_TIME | SOURCE_ASSET | SOURCE_ID | SOURCE_TILES | SOURCE_OFFSETS;
    options.schema = &schema;
    options.lat = variant % 5 ? NULL : "1";
    options.lon = variant % 5 ? NULL : "2";
    HXS_AUTO(source_close) source *from = NULL;
    hxs_error err;
    hxs_status status = file_source_open(&from, &options, &err);
    int64_t rejected = 0, offset = 0;
    for (source_batch batch; !status && !(status = source_next(from, &batch, &err));) {
        const hxs_events *events = &batch.events;
        if (events->count == 0) {
            REQUIRE(rejected == source_info_of(from)->rejected);
            return;
        }
        for (size_t row = 0; row < events->count; offset = events->offset[row++]) {
            REQUIRE(events->offset[row] > offset);
            if (isnan(events->lat_deg[row]))
                rejected++;
            else
                REQUIRE(hxs_position_is_valid(events->lat_deg[row], events->lon_deg[row]) &&
                        hxs_text_at(events->id, row).size);
        }
        source_release(from, &batch);
    }
    REQUIRE(status == HXS_ERR_INPUT || status == HXS_ERR_LIMIT);
}

/* As a reader holds text. */
static char *padded(const char *text, size_t size) {
    char *copy = calloc(size + INPUT_PADDING, 1);
    REQUIRE(copy);
    return memcpy(copy, text, size);
}

static void cut_csv(const char *data, size_t size, size_t cut, csv_dialect dialect) {
    HXS_AUTO_FREE char *whole = padded(data, size), *start = padded(data, cut);
    size_t framed = csv_frame((hxs_span){start, cut}, dialect, false), at = 0;
    whole[size] = start[framed] = dialect.newline;
    hxs_span cells[4];
    csv_record record = {cells, HXS_COUNT_OF(cells)};
    while (at < framed) {
        size_t next = (size_t)(csv_split(&record, whole + at, whole + size, dialect) - whole);
        REQUIRE(csv_split(&record, start + at, start + framed, dialect) == start + next);
        at = next;
    }
    REQUIRE(at == framed);
}

/* Goes on from *at, and sums the places where the records in the first `size` bytes end. */
static uint64_t walk_json(json_walk *walk, size_t *at, const char *data, size_t size) {
    HXS_AUTO_FREE char *text = padded(data, size);
    const char *place = text + *at, *stop;
    uint64_t sum = 0;
    for (bool found; json_walk_next(&found, walk, &place, text + size, NULL) == HXS_OK && found &&
                     (stop = json_value_end(place, text + size));
         place = stop)
        sum += hxs_mix((uint64_t)(stop - text) ^ walk->path_size << 32);
    *at = (size_t)(place - text);
    return sum;
}

static void cut_json(const char *data, size_t size, size_t cut) {
    json_walk whole = {0}, parts = {0};
    size_t whole_at = 0, parts_at = 0;
    uint64_t first = walk_json(&parts, &parts_at, data, cut);
    REQUIRE(first + walk_json(&parts, &parts_at, data, size) ==
            walk_json(&whole, &whole_at, data, size));
    REQUIRE(parts_at == whole_at);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    /* Parquet and compressed data would mostly exercise other people's parsers. */
    if (size == 0 || strchr("P\x1f\x28", *data))
        return 0;
    int descriptor = memfd_create("file", 0);
    REQUIRE(write(descriptor, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    read_rows(path, size);
    close(descriptor);
    for (size_t third = 1; third <= 3; third++) {
        cut_csv(data, size, size * third / 3,
                (csv_dialect){",; "[size % 3], "\n\r"[size % 7 == 0]});
        cut_json(data, size, size * third / 3);
    }
    return 0;
}
