/* Every sighting of an id, dealt into piles by its hash. The piles go to a temporary file as they
 * grow, so that finding repeats takes the memory of one pile, however long the source. */
#ifndef HXS_AUDIT_SIGHTINGS_H
#define HXS_AUDIT_SIGHTINGS_H

#include <stdio.h>

#include "base/buffer.h"

typedef enum {
    SEEN_IN_STORE,    /* the walk found the id */
    SEEN_IN_BASELINE, /* the baseline holds it */
    SEEN_EARLY,       /* a record before the first that the store consumed */
    SEEN_CONSUMED,    /* a record that the walk must have seen */
    SEEN_IN_FLIGHT,   /* a record that it saw if, and only if, it found the id */
    SEEN_IN_DOUBT,    /* the same, but the id may have expired during the walk */
} sighting_kind;

typedef struct {
    uint64_t hash;
    uint32_t more_hash;
    uint32_t part;    /* in the ledger */
    uint32_t place;   /* a hash of the position, or zero for none */
    uint32_t clock_s; /* about when it was produced, or zero */
    uint32_t partition;
    uint8_t kind;
    bool is_in_file; /* which keeps ids from expiring until it has been consumed to its end */
    uint64_t sums[];
} sighting;

enum { PILE_COUNT = 512 };

/* Starts zeroed but for `size`. */
typedef struct {
    size_t size; /* of a sighting with its sums */
    struct pile {
        hxs_buffer newest;
        hxs_buffer extents; /* pairs of offset and length in the file */
    } piles[PILE_COUNT];
    FILE *file;
    int64_t file_size;
} sightings;

void sightings_free(sightings *seen);

/* Points *out at a new, zeroed sighting of the id, valid until the next call. Ids with different
 * scopes are different ids. */
hxs_status sightings_add(sighting **out, sightings *seen, hxs_span id, uint64_t scope,
                         hxs_error *err);

/* Replaces the contents of `out` by one pile, in the order in which it was added. */
hxs_status sightings_read(hxs_buffer *out, const sightings *seen, size_t pile, hxs_error *err);

/* Never zero. */
uint32_t sighting_place(double lat_deg, double lon_deg);

#endif
