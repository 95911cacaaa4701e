#include "base/map.h"

void hxs_map_free(hxs_map *map) {
    free(map->entries);
    *map = (hxs_map){0};
}

static hxs_status grow(hxs_map *map, hxs_error *err) {
    hxs_map grown = {.mask = map->entries ? map->mask * 2 + 1 : 15, .count = map->count};
    HXS_TRY(HXS_NEW(grown.entries, grown.mask + 1, err));
    for (size_t i = 0; map->entries && i <= map->mask; i++)
        if (map->entries[i].key)
            *hxs_map_probe(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return HXS_OK;
}

hxs_status hxs_map_put(hxs_map *map, uint64_t key, size_t value, hxs_error *err) {
    if (!map->entries || map->count * 2 >= map->mask)
        HXS_TRY(grow(map, err));
    hxs_map_entry *entry = hxs_map_probe(map, key);
    map->count += entry->key == 0;
    *entry = (hxs_map_entry){key, value};
    return HXS_OK;
}
