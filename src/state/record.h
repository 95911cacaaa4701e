/* A region's record: which slots hold its state, and how far a move has got. */
#ifndef HXS_RECORD_H
#define HXS_RECORD_H

#include "layout/cell_text.h"
#include "state/slot.h"

typedef struct {
    hxs_cell match; /* events in this cell belong to the slot */
    uint64_t generation;
    bool has_share; /* the move that made it gave it state; otherwise it began empty */

    /* A writer sets this, in the stored record, before its first write to the slot. So the many
     * slots of a cover that never see traffic need not exist, or be read, sealed or fenced. */
    bool in_use;
    hxs_cursor id_end; /* where its ids ended at the latest commit */
} hxs_slot_ref;

/* The slots of one generation. Usually each is this region's part of the cell `match`. A cell that
 * `finish` has just made a region instead inherits its parts from the old regions `match`. */
typedef struct {
    int resolution; /* of each match */
    bool inherited;
    size_t count;
    hxs_slot_ref *refs; /* ascending */

    /* Corrections to the current slots during a recount. From a commit until it is settled, the
     * current slots' shares and the previous slots' sealed counts. Otherwise NULL. */
    hxs_counts *counts;
} hxs_slot_set;

typedef enum {
    HXS_SETTLED,
    HXS_MOVING,    /* a move has begun, and will be carried through; writes go on until the seal */
    HXS_COMMITTED, /* cut over; targets may still need opening, and sources dropping */
} hxs_stage;

typedef struct {
    uint64_t epoch; /* how many migrations had finished when this cell became a region */
    hxs_cell region;
    uint64_t stamp; /* as read from the store, where zero means that there is no record */

    uint64_t generation;
    hxs_stage stage;
    int to_resolution; /* while moving */
    bool closed;       /* by `finish`: it never moves again, and new cells take its slots */
    int64_t born_us, move_began_us;
    uint32_t expired_before_s; /* the sources' at the latest commit */
    hxs_counts before_move;    /* for its estimates, which a rollback restores */
    hxs_slot_set current, previous;
} hxs_record;

void hxs_record_free(hxs_record *record);
void hxs_slot_set_free(hxs_slot_set *set);

/* Keeps the epoch and region and replaces the rest. No bytes give a record without slots. */
hxs_status hxs_record_decode(hxs_record *record, hxs_span head, hxs_error *err);
void hxs_record_encode(hxs_buffer *out, const hxs_record *record);

/* Whether its state is in cells other than the region itself. */
bool hxs_record_is_moved(const hxs_record *record);

/* The cell whose state the slot is a part of. */
static inline hxs_cell hxs_slot_cell(const hxs_record *record, const hxs_slot_set *set, size_t at) {
    return set->inherited ? record->region : set->refs[at].match;
}

/* The index of the slot for events in `match`, or the set's count. */
size_t hxs_slot_set_find(const hxs_slot_set *set, hxs_cell match);

/* The same, without a search if *guess is right. It is right afterwards. */
static inline size_t hxs_slot_set_find_at(const hxs_slot_set *set, hxs_cell match,
                                          uint32_t *guess) {
    if (*guess >= set->count || set->refs[*guess].match != match)
        *guess = (uint32_t)hxs_slot_set_find(set, match);
    return *guess;
}

size_t hxs_slot_set_in_use(const hxs_slot_set *set);

/* Fails unless the cell is valid and of the regions' resolution. */
hxs_status hxs_region_check(hxs_cell cell, int resolution, hxs_error *err);

/* The error for slots that cannot be as they are, given the record. */
hxs_status hxs_record_disagrees(const hxs_record *record, hxs_error *err);

/* Opens the current slot `at`, as read after the record, if its move has not yet done so. */
hxs_status hxs_slot_open(hxs_slot *slot, bool is_stored, const hxs_record *record, size_t at,
                         hxs_error *err);

#endif
