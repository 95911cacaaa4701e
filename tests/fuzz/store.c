/* Damages what a store holds, in the middle of a migration, and then uses it in every way. Calls
 * may fail, but none may crash or hang.
 *
 * The input is a byte that says after how many writes the mover dies, and then edits of four bytes
 * each: the object, its head or a page, the place, and the new byte. */
#include "store/store.h"
#include "stores.h"

enum { MOST_OBJECTS = 128, EVENTS = 120 };

static hxs_backend_calls real_calls, watched_calls;
static char names[MOST_OBJECTS][HXS_NAME_SIZE];
static size_t name_count, writes_left;

static hxs_status watched_write(hxs_backend *backend, hxs_write *writes, size_t count,
                                hxs_error *err) {
    if (writes_left == 0)
        return HXS_ERR_UNAVAILABLE;
    writes_left--;
    for (size_t i = 0; i < count && name_count < MOST_OBJECTS; i++)
        if (writes[i].expected == HXS_ABSENT)
            snprintf(names[name_count++], HXS_NAME_SIZE, "%s", writes[i].name);
    return real_calls.write(backend, writes, count, err);
}

static int64_t clock_us;

static int64_t fixed_clock(hxs_backend *backend) {
    (void)backend;
    return clock_us;
}

static void consume(hxs_store *store, int64_t first) {
    double lat_deg[EVENTS], lon_deg[EVENTS];
    int64_t offsets[EVENTS];
    int32_t partitions[EVENTS] = {0}, text_offsets[EVENTS + 1] = {0};
    char digits[EVENTS];
    for (int i = 0; i < EVENTS; i++) {
        lat_deg[i] = 52.52 + (i % 3) * 6e-3;
        lon_deg[i] = 13.405;
        offsets[i] = first + i;
        digits[i] = (char)('0' + i % 10);
        text_offsets[i + 1] = i + 1;
    }
    hxs_texts texts = {text_offsets, digits};
    hxs_field_column fields[] = {{"sum", texts}, {"min", texts}, {"set", texts}, {"latest", texts}};
    hxs_events events = {EVENTS,
                         lat_deg,
                         lon_deg,
                         offsets,
                         texts,
                         .tile = texts,
                         .tile_version = texts,
                         fields,
                         HXS_COUNT_OF(fields),
                         partitions,
                         offsets};
    hxs_consumer *consumer;
    if (hxs_consumer_new(&consumer, store, NULL) != HXS_OK)
        return;
    hxs_consumer_partition(partitions, consumer, "topic/0", NULL);
    hxs_consumer_apply(NULL, consumer, &events, NULL);
    hxs_consumer_complete(consumer, 0);
    hxs_consumer_expire(NULL, consumer, NULL);
    hxs_consumer_free(consumer);
}

static void migrate(hxs_store *store) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count = 0;
    hxs_migrate_start(store, 8, NULL);
    if (hxs_regions_list(&regions, &count, store, NULL) == HXS_OK)
        for (size_t i = 0; i < count; i++)
            hxs_migrate_move(store, &regions[i].cell, 1, NULL, NULL);
    hxs_migrate_finish(store, NULL, NULL);
}

static void damage(hxs_store *store, const uint8_t edit[4]) {
    hxs_page page = {(uint64_t)(edit[1] >> 1 & 1) << 40};
    hxs_read read = {names[edit[0] % name_count], &page, 1};
    REQUIRE(hxs_store_read(store, &read, 1, NULL) == HXS_OK);
    bool in_page = edit[1] & 1 && page.bytes.data;
    hxs_span *bytes = in_page ? &page.bytes : &read.head;
    if (bytes->size == 0)
        return;
    HXS_AUTO_FREE char *copy = malloc(bytes->size);
    REQUIRE(copy);
    size_t at = ((size_t)(edit[1] >> 3) << 8 | edit[2]) % bytes->size;
    ((char *)memcpy(copy, bytes->data, bytes->size))[at] = (char)edit[3];
    *bytes = (hxs_span){copy, edit[1] & 4 ? at + 1 : bytes->size};
    hxs_write write = {read.name, read.stamp, read.stamp + 2, read.head, &page, in_page};
    REQUIRE(real_calls.write(store->backend, &write, 1, NULL) == HXS_OK);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    hxs_backend *backend;
    hxs_store *store;
    REQUIRE(hxs_memory_open(&backend, NULL) == HXS_OK);
    watched_calls = real_calls = *backend->calls;
    watched_calls.write = watched_write;
    watched_calls.now_us = fixed_clock;
    backend->calls = &watched_calls;
    REQUIRE(hxs_store_over(&store, backend, 1, NULL) == HXS_OK);
    name_count = 0;
    writes_left = SIZE_MAX;
    clock_us = INT64_C(1800000000000000);
    set_up(store);
    consume(store, 0);
    writes_left = size > 0 ? (uint8_t)data[0] % 40 : 0;
    migrate(store);

    for (size_t at = 1; at + 4 <= size; at += 4)
        damage(store, (const uint8_t *)data + at);
    writes_left = SIZE_MAX;
    HXS_AUTO(hxs_buffer_free) hxs_buffer lines = {0};
    back_up(&lines, store);
    clock_us += (int64_t)(size % 2) * 7200 * HXS_US_PER_S;
    consume(store, EVENTS / 2);
    migrate(store);
    back_up(&lines, store);
    hxs_store_close(store);
    return 0;
}
