/* Events for tests of the store, and what a plain count with libh3 makes of them. */
#ifndef TESTS_FLEET_H
#define TESTS_FLEET_H

#include <hexshift/consumer.h>
#include <hexshift/migrate.h>
#include <jansson.h>

#include "base/buffer.h"

/* Event i has the id "e<i>", one of 50 assets, and a time of i seconds after FLEET_START_US. */
typedef struct {
    size_t count;
    double *lat_deg, *lon_deg;
} fleet;
#define FLEET_START_US INT64_C(1700000000000000)

/* Seeded points within `radius_deg` of a centre. Every other one has only six decimals. */
fleet fleet_around(double lat_deg, double lon_deg, double radius_deg, size_t count, uint64_t seed);
void fleet_free(fleet *events);
hxs_cell fleet_cell(const fleet *events, size_t index, int resolution);

/* Applies events [first, end) with no partition, and returns how many were admitted. */
int64_t fleet_apply(hxs_consumer *consumer, const fleet *events, size_t first, size_t end);

/* The same through a new consumer. */
int64_t fleet_consume(hxs_store *store, const fleet *events, size_t first, size_t end);

/* Checks that the store holds exactly the direct count of events [0, end). */
void assert_counts_equal(hxs_store *store, const fleet *events, size_t end, int resolution);

/* Builds an hxs_texts. */
typedef struct {
    hxs_buffer offsets, bytes;
} text_column;
void text_column_add(text_column *column, const char *format, ...) HXS_PRINTF(2);
hxs_texts text_column_texts(const text_column *column);
void text_column_free(text_column *column);

/* A store in memory whose clock stands still until the test moves store_clock_us. */
extern int64_t store_clock_us;
hxs_store *empty_store(void);
hxs_store *new_store(int resolution, const hxs_schema *schema);

/* The export, as an object by key, and one cell's line. */
json_t *export_cells(hxs_store *store, hxs_read_depth depth);
json_t *export_cell(hxs_store *store, hxs_cell cell);
int64_t total_of(const json_t *cells, const char *member);

void move_all(hxs_store *store);
void roll_back_all(hxs_store *store);
void migrate_to(hxs_store *store, int resolution);

/* Moves the clock past the retry window and expires what it can. */
void expire_ids(hxs_consumer *consumer);

#endif
