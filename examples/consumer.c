/* A consumer: counts each event once, whatever is replayed, retried or migrated meanwhile.
 *
 *   kcat -C -b BROKER -t TOPIC -p 0 -e -f '%o\t%s\n' | example_consumer STORE TOPIC/0
 *
 * It reads one partition: an offset, a tab, and a row of the CSV of `hexshift generate`. Keys play
 * no part, because an event's position decides which state it joins. */
#include <hexshift/consumer.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 1024, ID_SIZE = 64 };

static struct {
    double lat_deg[BATCH], lon_deg[BATCH];
    int32_t partition[BATCH], id_offsets[BATCH + 1];
    int64_t offset[BATCH];
    char id_bytes[BATCH * ID_SIZE];
} columns;

/* Without a position, a row that cannot be read is counted as rejected. */
static hxs_events read_batch(int32_t partition) {
    size_t row = 0;
    for (char line[256]; row < BATCH && fgets(line, sizeof line, stdin); row++) {
        char *id = columns.id_bytes + columns.id_offsets[row], *rest, lat[32], lon[32];
        *id = '\0';
        columns.offset[row] = strtoll(line, &rest, 10);
        bool whole =
            sscanf(rest, "\t%63[^,],%*[^,],%*[^,],%31[-.0-9],%31[-.0-9]", id, lat, lon) == 3;
        columns.lat_deg[row] = whole ? strtod(lat, NULL) : NAN;
        columns.lon_deg[row] = whole ? strtod(lon, NULL) : NAN;
        columns.id_offsets[row + 1] = columns.id_offsets[row] + (int32_t)strlen(id);
        columns.partition[row] = partition;
    }
    return (hxs_events){.count = row,
                        .lat_deg = columns.lat_deg,
                        .lon_deg = columns.lon_deg,
                        .id = {columns.id_offsets, columns.id_bytes},
                        .partition = columns.partition,
                        .offset = columns.offset};
}

static hxs_status consume(hxs_consumer *consumer, const char *name, hxs_error *err) {
    int32_t partition = 0;
    hxs_status status = hxs_consumer_partition(&partition, consumer, name, err);
    int64_t started_us = time(NULL) * INT64_C(1000000), end_offset = 0;
    for (hxs_events events; status == HXS_OK && (events = read_batch(partition)).count > 0;) {
        status = hxs_consumer_apply(NULL, consumer, &events, err);
        end_offset = events.offset[events.count - 1] + 1;
    }
    /* Ids expire only as such marks are passed. A consumer that runs on gives one every few
     * seconds, from the partition's high watermark, and calls hxs_consumer_expire() as often. */
    if (status == HXS_OK && end_offset > 0)
        hxs_consumer_mark_end(consumer, partition, end_offset, started_us);
    if (status == HXS_OK)
        status = hxs_consumer_commit(consumer, err);
    for (bool more = true; status == HXS_OK && more;)
        status = hxs_consumer_expire(&more, consumer, err);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s STORE PARTITION_NAME < records\n", argv[0]);
        return 2;
    }
    hxs_error err;
    hxs_store *store = NULL;
    hxs_consumer *consumer = NULL;
    bool done = hxs_store_open(&store, argv[1], NULL, &err) == HXS_OK &&
                hxs_consumer_new(&consumer, store, &err) == HXS_OK &&
                consume(consumer, argv[2], &err) == HXS_OK;
    if (done) {
        const hxs_consumer_totals *totals = hxs_consumer_totals_of(consumer);
        printf("%" PRId64 " admitted, %" PRId64 " duplicates, %" PRId64 " rejected\n",
               totals->admitted, totals->duplicates, totals->rejected);
    } else {
        fprintf(stderr, "%s\n", err.message);
    }
    hxs_consumer_free(consumer);
    hxs_store_close(store);
    return !done;
}
