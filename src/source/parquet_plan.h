/* From the schema of a Parquet file to the SQL that selects its events. */
#ifndef HXS_SOURCE_PARQUET_PLAN_H
#define HXS_SOURCE_PARQUET_PLAN_H

#include <arrow-adbc/adbc.h>

#include "source/columns.h"

/* The query fails with these words at a longer text. */
#define PARQUET_LONGEST_TEXT (64 << 10)
#define PARQUET_TOO_LONG "text too long"

/* How a column arrives. */
typedef enum {
    AS_TEXT,
    AS_REAL,
    AS_INTEGER,
    AS_TIME,
    AS_DECIMAL,
    AS_POINT_X,
    AS_POINT_Y
} column_form;

typedef struct {
    char *select; /* a list of expressions over the table `events`, for free() */
    column_form forms[ROLE_LIMIT];
    size_t child[ROLE_LIMIT]; /* the place in that list, for the roles that have a column */
} parquet_plan;

hxs_status parquet_plan_make(parquet_plan *plan, column_choice *columns,
                             const struct ArrowSchema *schema, const source_options *options,
                             hxs_error *err);

#endif
