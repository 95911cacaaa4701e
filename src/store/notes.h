/* Small JSON objects in which a command tells others, or its own next run, how far it has got. */
#ifndef HXS_NOTES_H
#define HXS_NOTES_H

#include <jansson.h>

#include "store/store.h"

/* *out is NULL if there is no such note. Release it with json_decref(). */
hxs_status hxs_note_load(json_t **out, uint64_t *stamp, hxs_store *store, const char *name,
                         hxs_error *err);

/* Applies only if the note's stamp is still `stamp`. A NULL note counts as a failed allocation. */
hxs_status hxs_note_save(bool *applied, hxs_store *store, const char *name, uint64_t stamp,
                         json_t *note, hxs_error *err);

/* Zero if the note or the member is missing. */
static inline int64_t hxs_note_number(const json_t *note, const char *member) {
    return json_integer_value(json_object_get(note, member));
}

#endif
