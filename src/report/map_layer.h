/* The hexagons of one resolution, packed small enough for a page. page/globe.js unpacks them. */
#ifndef HXS_MAP_LAYER_H
#define HXS_MAP_LAYER_H

#include <hexshift/grid.h>

#include <jansson.h>

/* What all the layers of a page may draw between them, and still fit 5 MB. */
#define HXS_MAP_CELLS 110000

typedef struct {
    hxs_cell cell;
    float value; /* 0 or more; the highest are drawn first */
    int64_t events;
    int64_t detail; /* the page's own */
} hxs_map_cell;

/* Draws at most `most` of the cells, which are ascending and of one resolution, and says what it
 * left out. Null for no cells, and NULL when out of memory. */
json_t *hxs_map_layer(const hxs_map_cell *cells, size_t count, size_t most);

#endif
