/* Migrations from resolution 7, through the library, for bench/suite_store.py.
 *
 * Usage: bench_migration load|steady|wait|fill|move STORE SIZE [MORE], where `steady` takes the
 * total, and `wait` may take a resolution other than 8. No wave soaks. Prints its figures as JSON.
 */
#include <h3/h3api.h>
#include <hexshift/consumer.h>
#include <hexshift/waves.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/decimal.h"
#include "cli/traffic.h"

enum {
    FROM = 7,
    BATCH = 512 * 1024, /* the most that `consume` gathers */
    EVENTS_AFTER = 2 * BATCH,
    LIVE_BATCH = 100,
    EVENTS_PER_REGION = 10
};

static _Thread_local hxs_error error;
static const char *location;
static int to_resolution = FROM + 1;

static void check(hxs_status status) {
    if (status == HXS_OK)
        return;
    fprintf(stderr, "bench_migration: %s\n", error.message);
    exit(1);
}

static hxs_store *open_store(void) {
    hxs_store *store;
    check(hxs_store_open(&store, location, NULL, &error));
    return store;
}

static double seconds_since(int64_t start_us) {
    return (double)(hxs_steady_clock_us() - start_us) / 1e6;
}

typedef struct {
    int32_t offsets[BATCH + 1];
    char bytes[BATCH * HXS_DECIMAL_SIZE];
} number_column;

static void set_number(number_column *column, size_t row, uint64_t value) {
    char room[HXS_DECIMAL_SIZE];
    hxs_span digits = hxs_decimal(room, value);
    memcpy(column->bytes + column->offsets[row], digits.data, digits.size);
    column->offsets[row + 1] = column->offsets[row] + (int32_t)digits.size;
}

/* One consumer of an endless stream. */
static struct {
    hxs_store *store;
    hxs_consumer *consumer;
    traffic *model;
    const hxs_cell *regions; /* if set, events go to each in turn */
    int64_t sent;
    double lat_deg[BATCH], lon_deg[BATCH];
    int64_t time_us[BATCH], offset[BATCH];
    int32_t partition[BATCH];
    number_column id, asset;
} feed;

static void start_feed(traffic_options options) {
    options.seed = 1;
    options.events = 1000000000;
    options.assets = 5000;
    options.start_us = 1767600000 * HXS_US_PER_S;
    options.duration_us = options.events / 50000 * HXS_US_PER_S;
    options.radius_km = 15;
    check(traffic_new(&feed.model, &options, &error));
    feed.store = open_store();
    check(hxs_consumer_new(&feed.consumer, feed.store, &error));
    check(hxs_consumer_partition(&feed.partition[0], feed.consumer, "bench", &error));
}

static traffic_place centre_of(hxs_cell cell) {
    LatLng centre;
    cellToLatLng(cell, &centre);
    return (traffic_place){radsToDegs(centre.lat), radsToDegs(centre.lng)};
}

static traffic_place somewhere_in(hxs_cell region) {
    static uint64_t seed;
    traffic_place place = centre_of(region);
    place.lat_deg += (hxs_random_unit(&seed) - 0.5) * 0.013; /* 1.4 km, which fits in a region */
    place.lon_deg += (hxs_random_unit(&seed) - 0.5) * 0.020;
    return place;
}

static hxs_cell central_region(void) {
    hxs_cell cell;
    latLngToCell(&(LatLng){degsToRads(52.52), degsToRads(13.405)}, FROM, &cell);
    return cell;
}

/* Returns how long the store took. */
static double consume_batch(size_t count) {
    for (size_t i = 0; i < count; i++, feed.sent++) {
        traffic_event event;
        traffic_next(feed.model, &event);
        if (feed.regions)
            event.place = somewhere_in(feed.regions[feed.sent / EVENTS_PER_REGION]);
        feed.lat_deg[i] = round(event.place.lat_deg * 1e6) / 1e6;
        feed.lon_deg[i] = round(event.place.lon_deg * 1e6) / 1e6;
        feed.time_us[i] = event.time_us;
        feed.offset[i] = feed.sent;
        feed.partition[i] = feed.partition[0];
        set_number(&feed.id, i, event.id);
        set_number(&feed.asset, i, (uint64_t)event.asset);
    }
    hxs_events events = {.count = count,
                         .lat_deg = feed.lat_deg,
                         .lon_deg = feed.lon_deg,
                         .time_us = feed.time_us,
                         .asset = {feed.asset.offsets, feed.asset.bytes},
                         .id = {feed.id.offsets, feed.id.bytes},
                         .partition = feed.partition,
                         .offset = feed.offset};
    int64_t start_us = hxs_steady_clock_us();
    check(hxs_consumer_apply(NULL, feed.consumer, &events, &error));
    return seconds_since(start_us);
}

static void consume(int64_t count) {
    for (int64_t left = count; left > 0; left -= BATCH)
        consume_batch((size_t)HXS_MIN(left, BATCH));
}

static atomic_bool has_moved;

static void *move_everything(void *unused) {
    hxs_store *store = open_store();
    hxs_wave_options waves = HXS_WAVE_OPTIONS_INIT;
    waves.soak_us = 0;
    check(hxs_migrate_start(store, to_resolution, &error));
    check(hxs_migrate_run(NULL, store, &waves, NULL, &error));
    hxs_store_close(store);
    has_moved = true;
    return unused;
}

static pthread_t start_mover(void) {
    pthread_t mover;
    check(pthread_create(&mover, NULL, move_everything, NULL) ? HXS_FAIL_MEMORY(&error) : HXS_OK);
    return mover;
}

/* A virtual machine gives free memory back to its host, and pays tenfold to touch it again. Without
 * this, the control would find ready the pages that the run before it had paid for. */
static void warm_memory(void) {
    HXS_AUTO_FREE char *memory = NULL;
    check(HXS_NEW_LARGE(memory, (size_t)1 << 30, &error));
}

/* Consumes as fast as it can, from `held` ids on: for as long as a migration takes, or, as the
 * control for that, up to `total` without one. After a migration it goes on, to show what the
 * finer cells cost with no mover. */
static void measure_load(int64_t held, int64_t total) {
    start_feed((traffic_options){.centre = centre_of(central_region())});
    consume(held);
    warm_memory();
    int64_t start_us = hxs_steady_clock_us();
    if (total > 0) {
        consume(total - held);
    } else {
        pthread_t mover = start_mover();
        while (!has_moved)
            consume_batch(BATCH);
        pthread_join(mover, NULL);
    }
    printf("{\"seconds\": %f, \"total\": %" PRId64 ", ", seconds_since(start_us), feed.sent);
    if (total == 0) {
        start_us = hxs_steady_clock_us();
        consume(EVENTS_AFTER);
        printf("\"rate_after\": %f, ", EVENTS_AFTER / seconds_since(start_us));
    }
}

/* The region goes on getting 50,000 events a second, and the whole of each call counts as waiting.
 */
static void measure_wait(int64_t ids, int to) {
    to_resolution = to ? to : to_resolution;
    traffic_place centre = centre_of(central_region());
    start_feed((traffic_options){.centre = centre,
                                 .hot_share = 1,
                                 .hot_place = centre,
                                 .hot_radius_m = 900,
                                 .hot_assets = 500});
    consume(ids);
    int64_t start_us = hxs_steady_clock_us();
    pthread_t mover = start_mover();
    double longest = 0;
    for (int batches_after = 0; batches_after < 20; batches_after += has_moved) {
        double waited = consume_batch(LIVE_BATCH);
        longest = HXS_MAX(longest, waited);
        hxs_sleep_us(2000);
    }
    pthread_join(mover, NULL);
    printf("{\"longest\": %f, \"seconds\": %f, ", longest, seconds_since(start_us));
}

static void fill_regions(int64_t count) {
    int rings = 0;
    int64_t size = 1;
    while (size < count)
        maxGridDiskSize(++rings, &size);
    HXS_AUTO_FREE hxs_cell *regions = NULL;
    check(HXS_NEW(regions, size, &error));
    gridDisk(central_region(), rings, regions);
    start_feed((traffic_options){0});
    feed.regions = regions;
    consume(count * EVENTS_PER_REGION);
    printf("{");
    feed.regions = NULL;
}

static void measure_move(void) {
    int64_t start_us = hxs_steady_clock_us();
    move_everything(NULL);
    printf("{\"seconds\": %f, ", seconds_since(start_us));
    feed.store = open_store();
}

static int64_t stored_events(void) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    check(hxs_regions_list(&regions, &count, feed.store, &error));
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += regions[i].counts.event_count;
    return total;
}

int main(int argc, char **argv) {
    if (argc < 4)
        check(HXS_FAIL(&error, HXS_ERR_INPUT, "give a scenario, a store and a size"));
    location = argv[2];
    int64_t size = strtoll(argv[3], NULL, 10);
    int64_t more = argc > 4 ? strtoll(argv[4], NULL, 10) : 0;
    if (strcmp(argv[1], "load") == 0)
        measure_load(size, 0);
    else if (strcmp(argv[1], "steady") == 0)
        measure_load(size, more);
    else if (strcmp(argv[1], "wait") == 0)
        measure_wait(size, (int)more);
    else if (strcmp(argv[1], "fill") == 0)
        fill_regions(size);
    else
        measure_move();
    printf("\"sent\": %" PRId64 ", \"stored\": %" PRId64 "}\n", feed.sent, stored_events());
    hxs_consumer_free(feed.consumer);
    hxs_store_close(feed.store);
    traffic_free(&feed.model);
    return 0;
}
