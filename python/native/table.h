/* Columns in their roles, and a walk that hands them to the library as checked slices of events.
 * The rules for finding columns and judging rows are the command's own. */
#ifndef HXS_PYTHON_TABLE_H
#define HXS_PYTHON_TABLE_H

#include "column.h"
#include "native.h"
#include "source/rows.h"

/* For "O&". None gives NULL. */
int as_column(PyObject *object, void *pointer);

/* It borrows from the arguments of the call that it serves, and points into itself. */
typedef struct {
    const column *columns[ROLE_LIMIT]; /* NULL where absent */
    size_t rows;
    bool needs_ids; /* a row without one is rejected */
    row_tally tally;

    int64_t first_row; /* for messages */
    hxs_schema schema;
    column_choice choice;
    source_options options;
    row_rules rules;
} table;

/* For "O&", from (columns by role, fields, date order or None, first row). */
int as_table(PyObject *object, void *self);

typedef struct {
    size_t first_row;
    hxs_events events;     /* a rejected row stays, with a NaN latitude */
    const uint8_t *faults; /* a row_fault for each rejected row; NULL if there are none */
} table_slice;

typedef hxs_status (*slice_visitor)(table_slice *slice, void *context, hxs_error *err);

/* Call it without the GIL. With one thread the slices come in order; 0 is every core. */
hxs_status table_walk(table *self, size_t slice_rows, int threads, slice_visitor visit,
                      void *context, hxs_error *err);

/* A place_writer for the tally. */
void write_row_place(char *out, size_t size, row_place place, const void *context);

#endif
