/* Reading and importing the state of cells. Safe beside consumers and movers. */
#ifndef HEXSHIFT_STATE_H
#define HEXSHIFT_STATE_H

#include <hexshift/store.h>

HXS_BEGIN

/* One cell's state, lent to a visitor for the length of the call. */
typedef struct hxs_state hxs_state;

typedef struct {
    hxs_cell cell;
    int64_t event_count;
    int64_t estimated_count;    /* the part of event_count that a move split by weight or area */
    int64_t estimate_pool;      /* the most events that the estimate can stand for */
    int64_t last_seen_us;       /* or HXS_NO_TIME */
    int64_t id_count;           /* ids held */
    int64_t bytes;              /* what the cell stores, without the store's own overhead */
    int64_t sums[HXS_MAX_SUMS]; /* the sum fields, in the schema's order */
    int64_t estimated_sums[HXS_MAX_SUMS];
} hxs_counts;

typedef enum {
    HXS_READ_COUNTS, /* hxs_counts alone, which is much the cheapest */
    HXS_READ_STATE,  /* every field */
    HXS_READ_FULL,   /* and what a backup needs: where and when each id was admitted */
} hxs_read_depth;

/* A status other than HXS_OK ends the walk and is returned from it. */
typedef hxs_status (*hxs_state_visitor)(const hxs_state *state, void *context, hxs_error *err);

/* Visits every cell that has state, once. Each region is read whole, at one generation, so the
 * counts add up to the total during a migration too. */
hxs_status hxs_state_each(hxs_store *store, hxs_read_depth depth, hxs_state_visitor visit,
                          void *context, hxs_error *err);

/* Visits the lines of a backup, which hxs_state_import() restores. While a migration runs, each
 * region is one cell of the old resolution, exactly as a rollback would leave it. */
hxs_status hxs_state_backup(hxs_store *store, hxs_state_visitor visit, void *context,
                            hxs_error *err);

/* Visits one cell, of the layout's resolution or its target, even if the cell is empty. */
hxs_status hxs_state_get(hxs_store *store, hxs_cell cell, hxs_read_depth depth,
                         hxs_state_visitor visit, void *context, hxs_error *err);

const hxs_counts *hxs_state_counts(const hxs_state *state);

/* The line that `hexshift state export` prints, without the newline. Release *out with free(). */
hxs_status hxs_state_to_json(char **out, const hxs_state *state, hxs_error *err);

typedef struct {
    int64_t imported;
    int64_t unchanged; /* lines that had been imported before */
} hxs_import_totals;

/* Imports JSON lines, each as hxs_state_to_json() writes it or with only `key` and some fields,
 * and adds to *totals. A line that was imported before changes nothing, and any other line for an
 * occupied cell is refused. `first_line` numbers the lines in messages. */
hxs_status hxs_state_import(hxs_import_totals *totals, hxs_store *store, const char *lines,
                            size_t length, int64_t first_line, hxs_error *err);

HXS_END

#endif
