/* Small numbers for the places (see grid/kernel.h) and the assets that a profile has seen.
 * Any thread may add, at most HXS_INTERN_BATCH at a time. */
#ifndef HXS_NAMES_H
#define HXS_NAMES_H

#include "base/buffer.h"
#include "base/map.h"
#include "grid/kernel.h"
#include "profile/interner.h"

/* With all that a profile keeps for each, this many fill a large machine. */
#define HXS_MAX_NAMES 250000000

/* A place that libh3 had to decide is known by its cells. Its spot is this plus its index. */
#define HXS_LISTED_SPOT HXS_SPOT_LIMIT

typedef struct {
    hxs_cell at[HXS_MAX_RESOLUTION + 1]; /* HXS_NO_CELL outside the set */
} hxs_listed_place;

typedef struct {
    uint32_t resolutions;
    hxs_interner ids;     /* of spots and parities */
    pthread_mutex_t lock; /* for the rest */
    hxs_listed_place *listed;
    size_t listed_count, listed_capacity;
    hxs_map listed_by_hash;
} hxs_places;

void hxs_places_init(hxs_places *places, uint32_t resolutions);
void hxs_places_free(hxs_places *places);

/* A position that is not valid gets HXS_NO_ID. */
hxs_status hxs_places_add(hxs_places *places, uint32_t *ids, const double *lat_deg,
                          const double *lon_deg, size_t count, hxs_error *err);
hxs_status hxs_places_list(hxs_places *places, uint64_t *spot, const hxs_listed_place *cells,
                           hxs_error *err);

/* The cells of `count` places, from id `first`. */
void hxs_places_cells(hxs_cell *cells, const hxs_places *places, size_t first, size_t count,
                      int resolution);

typedef struct {
    size_t start, size;
} hxs_text_range;

/* Rows without an asset share the empty name, as they share a bucket when salted. */
typedef struct {
    hxs_interner ids;
    pthread_mutex_t lock; /* for the rest */
    hxs_buffer text;
    hxs_text_range *ranges;
    size_t capacity;
} hxs_assets;

void hxs_assets_init(hxs_assets *assets);
void hxs_assets_free(hxs_assets *assets);
hxs_status hxs_assets_add(hxs_assets *assets, uint32_t *ids, const hxs_span *names, size_t count,
                          hxs_error *err);

/* Not while assets are being added. */
static inline hxs_span hxs_asset_name(const hxs_assets *assets, uint32_t id) {
    return (hxs_span){assets->text.data + assets->ranges[id].start, assets->ranges[id].size};
}

#endif
