/* A hash map from non-zero 64-bit keys, such as cells, to indexes into the caller's array. */
#ifndef HXS_MAP_H
#define HXS_MAP_H

#include "base/base.h"

#define HXS_MAP_MISSING SIZE_MAX

typedef struct {
    uint64_t key;
    size_t value;
} hxs_map_entry;

/* Starts zeroed. */
typedef struct {
    hxs_map_entry *entries;
    size_t mask;
    size_t count;
} hxs_map;

void hxs_map_free(hxs_map *map);

/* Adds the key, or replaces its value. */
hxs_status hxs_map_put(hxs_map *map, uint64_t key, size_t value, hxs_error *err);

static inline hxs_map_entry *hxs_map_probe(const hxs_map *map, uint64_t key) {
    size_t at = hxs_mix(key) & map->mask;
    while (map->entries[at].key != key && map->entries[at].key != 0)
        at = (at + 1) & map->mask;
    return &map->entries[at];
}

static inline size_t hxs_map_get(const hxs_map *map, uint64_t key) {
    const hxs_map_entry *entry = map->entries ? hxs_map_probe(map, key) : NULL;
    return entry && entry->key ? entry->value : HXS_MAP_MISSING;
}

#endif
