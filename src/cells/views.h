/* Regions read whole, each at one generation, whatever moves meanwhile. */
#ifndef HXS_VIEWS_H
#define HXS_VIEWS_H

#include "store/control.h"
#include "store/slots.h"

typedef struct {
    hxs_held_slot held; /* opened; held.fresh has its logs, unless only counts were asked for */
    size_t at;          /* in the record's current set */
    hxs_cell cell;
} hxs_slot_view;

typedef struct {
    hxs_record *record;   /* a zero stamp means that the cell is no region */
    hxs_slot_view *slots; /* those in use; the others are empty */
    size_t slot_count;
} hxs_region_view;

/* The sum of its slots. */
hxs_counts hxs_region_view_counts(const hxs_region_view *view);

typedef hxs_status (*hxs_view_visitor)(hxs_region_view *view, void *context, hxs_error *err);

typedef struct {
    hxs_store *store;
    const hxs_control *control;
    hxs_read_depth depth;

    /* While closing, lets cells that are not regions yet inherit their state, which is a write. */
    bool inherits;
    hxs_view_visitor visit;
    void *context;
    bool only_new_ids; /* of the logs, read just the ids that came after the latest commit */

    /* Set, and the walk ends early, if `finish` took the state into the next epoch meanwhile. */
    bool overtaken;
} hxs_view_walk;

/* Lends each region's view to walk->visit, in the order given. */
hxs_status hxs_views_each(hxs_view_walk *walk, const hxs_cell *regions, size_t count,
                          hxs_error *err);

/* For callers that cannot start again: an error if the walk was overtaken. */
hxs_status hxs_view_walk_status(const hxs_view_walk *walk, hxs_error *err);

#endif
