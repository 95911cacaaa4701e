/* What a plan needs to know about each region, from one read of its state. */
#ifndef HXS_SURVEY_H
#define HXS_SURVEY_H

#include "store/control.h"

typedef struct {
    hxs_cell cell;
    double traffic_share;
    double rate_per_s;
    int64_t event_count;
    int64_t placed_count;    /* events whose ids are held, with their positions */
    int64_t estimated_count; /* once it has moved */
    int64_t bytes;
    int64_t copied_bytes; /* of those, what a move copies to every cell of the cover */
} hxs_surveyed;

/* Given each `cell`, fills in all but its traffic_share. The regions are not moved. */
hxs_status hxs_survey_regions(hxs_surveyed *regions, size_t count, hxs_store *store,
                              const hxs_control *control, int to, hxs_error *err);

#endif
