#include "store/notes.h"

#include "base/json.h"

enum { NOTE_FORMAT = 1 };

hxs_status hxs_note_load(json_t **out, uint64_t *stamp, hxs_store *store, const char *name,
                         hxs_error *err) {
    hxs_read read = {.name = name};
    *out = NULL;
    HXS_TRY(hxs_store_read(store, &read, 1, err));
    *stamp = read.stamp;
    if (read.stamp == HXS_ABSENT)
        return HXS_OK;
    json_auto_t *note = hxs_json_parse(read.head, 0, NULL);
    if (hxs_note_number(note, "format") != NOTE_FORMAT)
        return hxs_json_outcome(
            HXS_FAIL(err, HXS_ERR_CORRUPT,
                     "the store's note \"%s\" is damaged, or comes from a newer hexshift; upgrade, "
                     "or restore the store from a backup",
                     name),
            err);
    *out = json_incref(note);
    return HXS_OK;
}

hxs_status hxs_note_save(bool *applied, hxs_store *store, const char *name, uint64_t stamp,
                         json_t *note, hxs_error *err) {
    if (json_object_set_new(note, "format", json_integer(NOTE_FORMAT)) != 0)
        return HXS_FAIL_MEMORY(err);
    HXS_AUTO_FREE char *text = NULL;
    HXS_TRY(hxs_json_dump(&text, note, JSON_COMPACT, err));
    return hxs_store_swap(applied, store, name, &stamp, hxs_span_of(text), err);
}
