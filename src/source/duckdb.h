/* An in-memory DuckDB, through ADBC. It loads no extension, so it cannot reach a network. */
#ifndef HXS_SOURCE_DUCKDB_H
#define HXS_SOURCE_DUCKDB_H

#include <arrow-adbc/adbc.h>

#include "base/base.h"

typedef struct duckdb duckdb;

/* 0 threads is every core. duckdb_stop() accepts NULL, and suits HXS_AUTO. */
hxs_status duckdb_start(duckdb **out, int64_t threads, hxs_error *err);
void duckdb_stop(duckdb **database);

/* Runs a statement that has no result. */
hxs_status duckdb_run(duckdb *database, const char *sql, hxs_error *err);

/* A query on a connection of its own. Starts zeroed, and must not move. */
typedef struct {
    struct AdbcConnection connection;
    struct AdbcStatement statement;
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
} duckdb_rows;

/* Starts a query, in place of any earlier one. */
hxs_status duckdb_select(duckdb_rows *rows, duckdb *database, const char *sql, hxs_error *err);

/* The next rows, in order. Their `release` is NULL at the end. */
hxs_status duckdb_rows_next(struct ArrowArray *out, duckdb_rows *rows, hxs_error *err);

/* Ends the query, and keeps the connection. */
void duckdb_rows_end(duckdb_rows *rows);
void duckdb_rows_close(duckdb_rows *rows);

#endif
