#include "source/duckdb.h"

#include <stdio.h>

#include "profile/jobs.h"

struct duckdb {
    struct AdbcDatabase handle;
    int threads;
};

/* The lines after the first quote our SQL, which would mean nothing to the user. */
static hxs_status fail_with(const char *message, hxs_error *err) {
    if (!message)
        message = "DuckDB failed";
    if (strstr(message, "Out of Memory") || strstr(message, "bad_alloc"))
        return HXS_FAIL_MEMORY(err);
    return HXS_FAIL(err, HXS_ERR_IO, "%.*s", (int)strcspn(message, "\n"), message);
}

static void release_error(struct AdbcError *error) {
    if (error->release)
        error->release(error);
}

hxs_status duckdb_start(duckdb **out, int64_t threads, hxs_error *err) {
    char thread_count[24];
    snprintf(thread_count, sizeof thread_count, "%lld", (long long)threads);
    const char *const settings[][2] = {
        {"driver", HXS_DUCKDB_LIBRARY},
        {"entrypoint", "duckdb_adbc_init"},
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"enable_external_file_cache", "false"},
        {"threads", thread_count},
    };
    HXS_AUTO(duckdb_stop) duckdb *database = NULL;
    HXS_TRY(HXS_NEW(database, 1, err));
    database->threads = hxs_threads_or_cores((int)threads);
    HXS_AUTO(release_error) struct AdbcError error = {0};
    bool failed = AdbcDatabaseNew(&database->handle, &error);
    for (size_t i = 0; !failed && i < HXS_COUNT_OF(settings) - (threads == 0); i++)
        failed = AdbcDatabaseSetOption(&database->handle, settings[i][0], settings[i][1], &error);
    if (failed || AdbcDatabaseInit(&database->handle, &error)) {
        hxs_status status = fail_with(error.message, err);
        hxs_error_prefix(err, "could not start DuckDB, which Parquet needs");
        return status;
    }
    *out = database;
    database = NULL;
    return HXS_OK;
}

void duckdb_stop(duckdb **database) {
    HXS_AUTO(release_error) struct AdbcError error = {0};
    if (*database)
        AdbcDatabaseRelease(&(*database)->handle, &error);
    free(*database);
    *database = NULL;
}

void duckdb_rows_end(duckdb_rows *rows) {
    if (rows->schema.release)
        rows->schema.release(&rows->schema);
    if (rows->stream.release)
        rows->stream.release(&rows->stream);
    rows->schema.release = NULL;
    rows->stream.release = NULL;
}

static hxs_status execute(duckdb_rows *rows, const char *sql, struct ArrowArrayStream *result,
                          hxs_error *err) {
    HXS_AUTO(release_error) struct AdbcError error = {0};
    if (AdbcStatementSetSqlQuery(&rows->statement, sql, &error) ||
        AdbcStatementExecuteQuery(&rows->statement, result, NULL, &error))
        return fail_with(error.message, err);
    return HXS_OK;
}

static hxs_status connect(duckdb_rows *rows, duckdb *database, hxs_error *err) {
    HXS_AUTO(release_error) struct AdbcError error = {0};
    if (AdbcConnectionNew(&rows->connection, &error) ||
        AdbcConnectionInit(&rows->connection, &database->handle, &error) ||
        AdbcStatementNew(&rows->connection, &rows->statement, &error))
        return fail_with(error.message, err);
    /* A thread works ahead only if its row group fits in the buffer. More costs page faults. */
    char sql[64];
    snprintf(sql, sizeof sql, "SET streaming_buffer_size = '%dMB'", 8 * database->threads);
    return execute(rows, sql, NULL, err);
}

hxs_status duckdb_run(duckdb *database, const char *sql, hxs_error *err) {
    HXS_AUTO(duckdb_rows_close) duckdb_rows rows = {0};
    HXS_TRY(connect(&rows, database, err));
    return execute(&rows, sql, NULL, err);
}

hxs_status duckdb_select(duckdb_rows *rows, duckdb *database, const char *sql, hxs_error *err) {
    duckdb_rows_end(rows);
    if (!rows->statement.private_driver)
        HXS_TRY(connect(rows, database, err));
    HXS_TRY(execute(rows, sql, &rows->stream, err));
    if (rows->stream.get_schema(&rows->stream, &rows->schema))
        return fail_with(rows->stream.get_last_error(&rows->stream), err);
    return HXS_OK;
}

hxs_status duckdb_rows_next(struct ArrowArray *out, duckdb_rows *rows, hxs_error *err) {
    *out = (struct ArrowArray){0};
    if (rows->stream.get_next(&rows->stream, out))
        return fail_with(rows->stream.get_last_error(&rows->stream), err);
    return HXS_OK;
}

void duckdb_rows_close(duckdb_rows *rows) {
    HXS_AUTO(release_error) struct AdbcError error = {0};
    duckdb_rows_end(rows);
    if (rows->statement.private_driver)
        AdbcStatementRelease(&rows->statement, &error);
    if (rows->connection.private_driver)
        AdbcConnectionRelease(&rows->connection, &error);
    *rows = (duckdb_rows){0};
}
