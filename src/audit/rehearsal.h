/* A whole migration of a sample on a scratch store, with all that can go wrong on the way. */
#ifndef HXS_AUDIT_REHEARSAL_H
#define HXS_AUDIT_REHEARSAL_H

#include "audit/stream.h"

typedef struct {
    int from, to;
    int64_t retry_window_s;
} rehearsal_options;

typedef struct {
    int64_t events; /* distinct ones in the sample */
    int64_t repeats;
    stream_totals stream;
    int64_t mover_crashes, rolled_back;
    int64_t regions, cells, peak_bytes;

    /* From comparing the store with the sample, before `finish` and after it. */
    int64_t stored, lost, admitted_twice, wrong_cells;
    int64_t counted_again; /* of the sample's own repeats: late ones, and those at other places */
    int64_t estimated, misplaced;
} rehearsal_report;

/* The store's clock follows the sample's, so ids expire as they would have. The migration begins
 * after three fifths of the events. The same sample gives the same report. */
hxs_status rehearsal_run(rehearsal_report *out, const sample *events,
                         const rehearsal_options *options, hxs_error *err);

#endif
