/* DuckDB, for the Parquet files of one list. A query costs as much as a small file does, so files
 * that follow each other with one schema share a plan and a query. */
#ifndef HXS_SOURCE_PARQUET_SESSION_H
#define HXS_SOURCE_PARQUET_SESSION_H

#include "source/file_list.h"
#include "source/parquet_footer.h"
#include "source/parquet_plan.h"

typedef struct parquet_session parquet_session;

/* Borrows both. DuckDB starts with the first plan. parquet_session_free() suits HXS_AUTO. */
hxs_status parquet_session_new(parquet_session **out, const file_list *files,
                               const source_options *options, hxs_error *err);
void parquet_session_free(parquet_session **session);

typedef struct {
    size_t index; /* in the list */
    int descriptor;
    parquet_footer footer;
    parquet_plan plan;
    int64_t rows_read;
} parquet_file;

/* Fills in the file's footer and plan. Safe from any thread. */
hxs_status parquet_session_plan(parquet_file *file, column_choice *columns,
                                parquet_session *session, hxs_error *err);

/* The next rows of a file that has some left. Files are read one at a time, in the list's order. */
hxs_status parquet_session_next(struct ArrowArray *out, parquet_session *session,
                                parquet_file *file, hxs_error *err);

#endif
