/* The note in which runs of one migration tell `status`, and each other, what they are doing. */
#ifndef HXS_MOVER_H
#define HXS_MOVER_H

#include <hexshift/waves.h>

#include "store/control.h"

typedef struct {
    hxs_mover mover;
    int64_t checked_us; /* every move that began before this has passed its check */
    int64_t halts;      /* how often a failed check or a whole rollback has told runs to stop */
} hxs_mover_note;

/* A note of an earlier migration gives a zeroed one. */
hxs_status hxs_mover_note_load(hxs_mover_note *out, hxs_store *store, const hxs_control *control,
                               hxs_error *err);

/* If the stored note knows of more halts, it stands, and *note is replaced by it. */
hxs_status hxs_mover_note_save(hxs_mover_note *note, hxs_store *store, const hxs_control *control,
                               hxs_error *err);

#endif
