/* One move's slots, and the fold that carries ids and facts from its sources to its targets. */
#ifndef HXS_COPY_H
#define HXS_COPY_H

#include "store/slots.h"

typedef enum {
    HXS_SPLIT,    /* the region's own cell into its cover */
    HXS_ROLLBACK, /* the cover back into the region's own cell */
    HXS_MERGE,    /* the parts that a new cell inherits into a slot of its own */
    HXS_RECOUNT,  /* each slot into a corrected one for the same cell */
} hxs_move_kind;

typedef struct {
    hxs_held_slot held;
    size_t at; /* in the record's current set */
    bool origin_is_noted;
} hxs_move_source;

typedef struct {
    hxs_record *record;
    hxs_move_kind kind;
    hxs_move_source *sources; /* the slots that are in use */
    size_t source_count;
    hxs_cover cover; /* of a split */
    hxs_slot_set next;
    hxs_held_slot *targets; /* one for each of `next` */
    bool is_sealed;
    bool is_over; /* committed, by this mover or another */
} hxs_move;

/* The record is at HXS_MOVING, and is borrowed. */
hxs_status hxs_move_init(hxs_move *move, hxs_record *record, hxs_error *err);
void hxs_move_free(hxs_move *move);

/* Adds what the sources have freshly read to the targets, which then need saving. With
 * `only_lost`, it does so again for the targets whose save was lost. */
hxs_status hxs_move_copy(hxs_move *move, bool only_lost, hxs_error *err);

/* Turns the record into its next generation, with the shares, ready to be saved. The sources are
 * sealed and copied, and the targets were read after that. */
hxs_status hxs_move_cut_over(hxs_move *move, hxs_error *err);

#endif
