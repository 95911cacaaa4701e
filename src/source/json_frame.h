/* Finding the objects of a JSON text of any size, without holding more than one of them. */
#ifndef HXS_SOURCE_JSON_FRAME_H
#define HXS_SOURCE_JSON_FRAME_H

#include "base/base.h"

enum { JSON_FRAME_DEPTH = 32, JSON_FRAME_PATH_SIZE = 1024 };

/* A walk through the text around the records. Starts zeroed. */
typedef struct {
    size_t depth;
    struct {
        bool is_array;
        size_t path_size;
    } open[JSON_FRAME_DEPTH];
    size_t path_size;
    char path[JSON_FRAME_PATH_SIZE]; /* the keys down to here, with dots and without arrays */
    bool after_colon;
} json_walk;

/* Moves *at to the next object that stands alone or in an array, or as far as the text allows;
 * *found tells which. The walk's `path` is then the object's. Fails where the text is not JSON. */
hxs_status json_walk_next(bool *found, json_walk *walk, const char **at, const char *end,
                          hxs_error *err);

/* Steps into the object that was found. To step over it instead, move on to its end. */
hxs_status json_walk_enter(json_walk *walk, const char **at, hxs_error *err);

/* Just past the object or array that starts at `at`, or NULL if the text ends first. */
const char *json_value_end(const char *at, const char *end);

#endif
