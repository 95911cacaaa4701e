/* Replacing a region's estimates with counts from the source, as one more move. */
#ifndef HXS_RECOUNT_H
#define HXS_RECOUNT_H

#include "store/records.h"

typedef struct {
    hxs_cell region;
    uint64_t generation; /* that the differences were worked out against */

    /* What to add to each slot of the record's current set, in its order. Events that arrive
     * meanwhile add to the true count and the stored one alike, so these stay right. Only
     * event_count and sums are read. */
    const hxs_counts *differences;

    /* Set if the region has moved since, in which case it was left alone, unless that move was
     * this very correction. Read it again to see. */
    bool outdated;
} hxs_correction;

/* Applies each correction to a whole region at once, and clears the region's estimates. */
hxs_status hxs_regions_correct(hxs_store *store, uint64_t epoch, hxs_correction *corrections,
                               size_t count, hxs_error *err);

#endif
