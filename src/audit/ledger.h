/* The store's counts as one walk read them, each beside what the source says it should be. */
#ifndef HXS_AUDIT_LEDGER_H
#define HXS_AUDIT_LEDGER_H

#include <hexshift/consumer.h>

#include "base/map.h"
#include "cells/views.h"

typedef struct {
    int64_t stored, estimated, pool; /* as in hxs_counts */
    int64_t sure, maybe;             /* the source puts the count from sure to sure + maybe */
} ledger_tally;

#define LEDGER_NO_SLOT UINT32_MAX

/* One region's events in one cell. */
typedef struct {
    hxs_cell cell;
    uint32_t region; /* its index */
    uint32_t at;     /* in the region's record, or LEDGER_NO_SLOT if the store has nothing there */
    ledger_tally tally;
    int64_t baseline; /* the part of `sure` that comes from a baseline */
    bool has_estimated_sums;
} ledger_part;

typedef enum {
    REGION_WHOLLY_REPLAYED, /* no baseline speaks of it */
    REGION_UNCHANGED,       /* it has the slots that it had at the baseline */
    REGION_RESHAPED,        /* it has moved since, so the baseline's older events have no cell */
} ledger_history;

typedef struct {
    hxs_cell cell;
    uint64_t generation;
    size_t slot_count; /* in its record, in use or not */
    bool moved, recounted;
    int64_t estimated, pool; /* of the region as a whole; its own move adds nothing to them */

    ledger_history history;
    int64_t older_least, older_most; /* those events of a reshaped region */
} ledger_region;

typedef struct {
    hxs_checkpoint *items;
    size_t count;
    uint32_t horizon_s; /* ids admitted before this may have expired */
} ledger_progress;

/* Starts zeroed. */
typedef struct {
    hxs_control control;
    ledger_progress before, after; /* the walk */
    size_t sum_count;
    bool inherits_sum_estimates; /* some region's own sums may be estimates */

    ledger_region *regions;
    size_t region_count, region_capacity;
    hxs_map region_of; /* by cell */
    ledger_part *parts;
    size_t part_count, part_capacity;
    hxs_map part_of;
    int64_t *sums; /* three rows a part; see ledger_sums() */
    size_t sums_capacity;
} ledger;

/* Reads the store. With `visit`, it reads the ids too, and lends it each region, just after adding
 * that as the last of `regions`. */
hxs_status ledger_read(ledger *book, hxs_store *store, hxs_view_visitor visit, void *context,
                       hxs_error *err);
void ledger_free(ledger *book);

/* Whether a consumer was at work, so that the checkpoints alone cannot say what the walk saw. */
bool ledger_has_events_in_flight(const ledger *book);

/* NULL if there is none of that name. */
const hxs_checkpoint *ledger_checkpoint(const ledger_progress *progress, const char *name);

/* The index of the part for the cell of a region, which is added if the store lacks it. */
hxs_status ledger_part_of(uint32_t *index, ledger *book, hxs_cell region, hxs_cell cell,
                          hxs_error *err);

/* The same for each position, or LEDGER_NO_SLOT for one that is not valid. */
hxs_status ledger_locate(uint32_t *indexes, ledger *book, const double *lat_deg,
                         const double *lon_deg, size_t count, hxs_error *err);

typedef enum { SUMS_STORED, SUMS_EXPECTED, SUMS_BASELINE, SUMS_ROWS } ledger_sums_row;

/* Unsigned, since sums wrap. */
static inline uint64_t *ledger_sums(const ledger *book, size_t part, ledger_sums_row row) {
    return (uint64_t *)book->sums + (part * SUMS_ROWS + row) * book->sum_count;
}

#endif
