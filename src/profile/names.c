#include "profile/names.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

void hxs_places_init(hxs_places *places, uint32_t resolutions) {
    *places = (hxs_places){
        resolutions,
        HXS_INTERNER_INIT(96, HXS_MAX_NAMES,
                          "active cells; profile coarser resolutions or a shorter time"),
        PTHREAD_MUTEX_INITIALIZER};
}

void hxs_places_free(hxs_places *places) {
    hxs_interner_free(&places->ids);
    hxs_map_free(&places->listed_by_hash);
    free(places->listed);
}

static hxs_status find_or_list(hxs_places *places, size_t *index, const hxs_listed_place *cells,
                               hxs_error *err) {
    uint64_t key = XXH3_64bits(cells, sizeof *cells) | 1;
    for (; (*index = hxs_map_get(&places->listed_by_hash, key)) != HXS_MAP_MISSING; key += 2) {
        if (memcmp(&places->listed[*index], cells, sizeof *cells) == 0)
            return HXS_OK;
    }
    HXS_TRY(HXS_GROW(places->listed, places->listed_capacity, places->listed_count + 1, err));
    *index = places->listed_count++;
    places->listed[*index] = *cells;
    return hxs_map_put(&places->listed_by_hash, key, *index, err);
}

hxs_status hxs_places_list(hxs_places *places, uint64_t *spot, const hxs_listed_place *cells,
                           hxs_error *err) {
    size_t index;
    pthread_mutex_lock(&places->lock);
    hxs_status status = find_or_list(places, &index, cells, err);
    pthread_mutex_unlock(&places->lock);
    *spot = HXS_LISTED_SPOT + index;
    return status;
}

static hxs_status ask_libh3(hxs_places *places, uint64_t *spot, double lat_deg, double lon_deg,
                            hxs_error *err) {
    hxs_listed_place cells = {0};
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        if (places->resolutions >> resolution & 1)
            cells.at[resolution] = hxs_reference_cell(lat_deg, lon_deg, resolution);
    }
    return hxs_places_list(places, spot, &cells, err);
}

hxs_status hxs_places_add(hxs_places *places, uint32_t *ids, const double *lat_deg,
                          const double *lon_deg, size_t count, hxs_error *err) {
    _Alignas(64) uint64_t spots[HXS_INTERN_BATCH];
    _Alignas(64) uint32_t parities[HXS_INTERN_BATCH];
    const hxs_kernel *kernel = hxs_kernel_at(0);
    for (size_t at = 0; at < count; at += HXS_KERNEL_BLOCK)
        kernel->points_to_places(spots + at, parities + at, lat_deg + at, lon_deg + at,
                                 HXS_MIN(count - at, HXS_KERNEL_BLOCK), places->resolutions);
    size_t asked = SIZE_MAX; /* a parked asset repeats its position */
    for (size_t n = 0; n < count; n++) {
        if (spots[n] != HXS_UNSURE || !hxs_position_is_valid(lat_deg[n], lon_deg[n]))
            continue;
        parities[n] = 0;
        if (asked < n && lat_deg[n] == lat_deg[asked] && lon_deg[n] == lon_deg[asked])
            spots[n] = spots[asked];
        else
            HXS_TRY(ask_libh3(places, &spots[n], lat_deg[n], lon_deg[n], err));
        asked = n;
    }
    return hxs_intern(&places->ids, ids, NULL, spots, parities, count, err);
}

void hxs_places_cells(hxs_cell *cells, const hxs_places *places, size_t first, size_t count,
                      int resolution) {
    const hxs_kernel *kernel = hxs_kernel_at(0);
    const uint64_t *spots = places->ids.wide + first;
    for (size_t at = 0; at < count; at += HXS_KERNEL_BLOCK)
        kernel->places_to_cells(cells + at, spots + at, places->ids.narrow + first + at,
                                HXS_MIN(count - at, HXS_KERNEL_BLOCK), places->resolutions,
                                resolution);
    for (size_t n = 0; places->listed_count && n < count; n++) {
        if (spots[n] >= HXS_LISTED_SPOT)
            cells[n] = places->listed[spots[n] - HXS_LISTED_SPOT].at[resolution];
    }
}

void hxs_assets_init(hxs_assets *assets) {
    *assets =
        (hxs_assets){HXS_INTERNER_INIT(96, HXS_MAX_NAMES,
                                       "assets; check that their column does not name events"),
                     PTHREAD_MUTEX_INITIALIZER};
}

void hxs_assets_free(hxs_assets *assets) {
    hxs_interner_free(&assets->ids);
    hxs_buffer_free(&assets->text);
    free(assets->ranges);
}

static hxs_status keep_name(hxs_assets *assets, uint32_t id, hxs_span name, hxs_error *err) {
    HXS_TRY(HXS_GROW(assets->ranges, assets->capacity, (size_t)id + 1, err));
    assets->ranges[id] = (hxs_text_range){assets->text.size, name.size};
    hxs_buffer_add(&assets->text, name.data, name.size);
    return hxs_buffer_status(&assets->text, err);
}

/* Names are told apart by 95 bits of hash: among a billion, two agree with odds of 1 in 10^11. */
hxs_status hxs_assets_add(hxs_assets *assets, uint32_t *ids, const hxs_span *names, size_t count,
                          hxs_error *err) {
    uint64_t wide[HXS_INTERN_BATCH];
    uint32_t narrow[HXS_INTERN_BATCH];
    bool fresh[HXS_INTERN_BATCH] = {0};
    if (count == 0)
        return HXS_OK;
    for (size_t n = 0; n < count; n++) {
        XXH128_hash_t hash = XXH3_128bits(names[n].data, names[n].size);
        wide[n] = hash.low64 | 1;
        narrow[n] = (uint32_t)hash.high64;
    }
    HXS_TRY(hxs_intern(&assets->ids, ids, fresh, wide, narrow, count, err));
    if (!memchr(fresh, true, count))
        return HXS_OK;
    hxs_status status = HXS_OK;
    pthread_mutex_lock(&assets->lock);
    for (size_t n = 0; n < count && status == HXS_OK; n++)
        status = fresh[n] ? keep_name(assets, ids[n], names[n], err) : HXS_OK;
    pthread_mutex_unlock(&assets->lock);
    return status;
}
