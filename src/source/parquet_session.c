#include "source/parquet_session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/buffer.h"
#include "source/duckdb.h"

enum { MOST_FILES_IN_QUERY = 256 };

struct parquet_session {
    const file_list *files;
    const source_options *options;

    pthread_mutex_t planning; /* guards this group */
    duckdb *database;
    duckdb_rows description;
    uint64_t schema; /* of the last plan, or 0 */
    parquet_plan plan;
    column_choice columns;

    duckdb_rows query;
    size_t first, count; /* of the query's files, in the list */
    int descriptors[MOST_FILES_IN_QUERY];
    uint64_t ends[MOST_FILES_IN_QUERY], rows_fetched; /* in the query's rows */
    size_t most_files;
};

hxs_status parquet_session_new(parquet_session **out, const file_list *files,
                               const source_options *options, hxs_error *err) {
    HXS_TRY(HXS_NEW(*out, 1, err));
    struct rlimit open_files;
    getrlimit(RLIMIT_NOFILE, &open_files);
    **out = (parquet_session){files, options, PTHREAD_MUTEX_INITIALIZER,
                              .most_files = HXS_MIN(MOST_FILES_IN_QUERY, open_files.rlim_cur / 8)};
    return HXS_OK;
}

static void forget_plan(parquet_session *self) {
    free(self->plan.select);
    self->plan = (parquet_plan){0};
    column_choice_free(&self->columns);
    self->schema = 0;
}

static void end_query(parquet_session *self) {
    duckdb_rows_end(&self->query);
    while (self->count)
        close(self->descriptors[--self->count]);
}

void parquet_session_free(parquet_session **session) {
    parquet_session *self = *session;
    if (!self)
        return;
    end_query(self);
    forget_plan(self);
    duckdb_rows_close(&self->query);
    duckdb_rows_close(&self->description);
    duckdb_stop(&self->database);
    free(self);
    *session = NULL;
}

/* Puts a failure of DuckDB or of the footer into the user's terms. */
static hxs_status explain(hxs_status status, hxs_error *err) {
    if (status == HXS_OK || status == HXS_ERR_MEMORY)
        return status;
    if (strstr(err->message, PARQUET_TOO_LONG))
        return HXS_FAIL(err, HXS_ERR_LIMIT,
                        "a column that is read has a value of over %d KiB. Name another column, or "
                        "write the file without it",
                        PARQUET_LONGEST_TEXT >> 10);
    if (strstr(err->message, "convert Timestamp"))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "it has a time that is over 290,000 years away. Its timestamps may be "
                        "marked with the wrong unit; write them again, or as plain integers");
    hxs_error_prefix(err, "the Parquet data is damaged or cut short; copy or write it again");
    return HXS_ERR_INPUT;
}

/* DuckDB sees only descriptors, so it takes no name for a pattern, a URL or SQL. */
static hxs_status select_from(duckdb_rows *rows, duckdb *database, const char *columns,
                              const int *descriptors, size_t count, const char *ending,
                              hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer sql = {0};
    hxs_buffer_printf(&sql, "SELECT %s FROM read_parquet([", columns);
    for (size_t i = 0; i < count; i++)
        hxs_buffer_printf(&sql, "%s'/dev/fd/%d'", i ? ", " : "", descriptors[i]);
    hxs_buffer_printf(&sql, "]) AS events %s", ending);
    HXS_TRY(hxs_buffer_status(&sql, err));
    return explain(duckdb_select(rows, database, sql.data, err), err);
}

static hxs_status copy_plan(parquet_file *file, column_choice *columns, parquet_session *self,
                            hxs_error *err) {
    if (!self->database)
        HXS_TRY(duckdb_start(&self->database, self->options->threads, err));
    if (self->schema != file->footer.schema) {
        forget_plan(self);
        HXS_TRY(select_from(&self->description, self->database, "*", &file->descriptor, 1,
                            "LIMIT 0", err));
        HXS_TRY(parquet_plan_make(&self->plan, &self->columns, &self->description.schema,
                                  self->options, err));
        self->schema = file->footer.schema;
    }
    file->plan = self->plan;
    if (!(file->plan.select = strdup(self->plan.select)))
        return HXS_FAIL_MEMORY(err);
    return column_choice_copy(columns, &self->columns, err);
}

hxs_status parquet_session_plan(parquet_file *file, column_choice *columns, parquet_session *self,
                                hxs_error *err) {
    HXS_TRY(explain(parquet_footer_read(&file->footer, file->descriptor, err), err));
    pthread_mutex_lock(&self->planning);
    hxs_status status = copy_plan(file, columns, self, err);
    pthread_mutex_unlock(&self->planning);
    return status;
}

/* A file that cannot join gets a query, or an error, of its own when its turn comes. */
static bool add_following_file(parquet_session *self, uint64_t schema) {
    size_t index = self->first + self->count;
    if (self->count >= self->most_files || index == self->files->count ||
        self->files->items[index].size < 0)
        return false;
    const listed_file *listed = &self->files->items[index];
    int descriptor = open(listed->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    parquet_footer footer;
    if (listed_file_change(listed, descriptor) != FILE_SAME ||
        parquet_footer_read(&footer, descriptor, NULL) != HXS_OK || footer.schema != schema) {
        close(descriptor);
        return false;
    }
    self->descriptors[self->count] = descriptor;
    self->ends[self->count] = self->ends[self->count - 1] + (uint64_t)footer.row_count;
    self->count++;
    return true;
}

static hxs_status begin_query(parquet_session *self, const parquet_file *file, hxs_error *err) {
    end_query(self);
    if ((self->descriptors[0] = dup(file->descriptor)) < 0)
        return HXS_FAIL(err, HXS_ERR_IO, "too many files are open; raise `ulimit -n`");
    self->first = file->index;
    self->count = 1;
    self->ends[0] = (uint64_t)file->footer.row_count;
    self->rows_fetched = (uint64_t)file->rows_read;
    while (add_following_file(self, file->footer.schema))
        ;
    char offset[32] = "";
    if (file->rows_read)
        snprintf(offset, sizeof offset, "OFFSET %" PRId64, file->rows_read);
    return select_from(&self->query, self->database, file->plan.select, self->descriptors,
                       self->count, offset, err);
}

/* DuckDB keeps the files' order, and never puts rows of two files in one array. */
static hxs_status fetch(struct ArrowArray *out, parquet_session *self, const parquet_file *file,
                        hxs_error *err) {
    size_t place = file->index - self->first;
    int64_t rows_left = file->footer.row_count - file->rows_read;
    if (place >= self->count || self->ends[place] - self->rows_fetched != (uint64_t)rows_left)
        HXS_TRY(begin_query(self, file, err));
    HXS_TRY(explain(duckdb_rows_next(out, &self->query, err), err));
    if (out->release && out->length <= rows_left) {
        self->rows_fetched += (uint64_t)out->length;
        return HXS_OK;
    }
    if (out->release)
        out->release(out);
    return explain(HXS_FAIL(err, HXS_ERR_INPUT, "its rows do not match its footer"), err);
}

hxs_status parquet_session_next(struct ArrowArray *out, parquet_session *self, parquet_file *file,
                                hxs_error *err) {
    hxs_status status = fetch(out, self, file, err);
    /* DuckDB reads ahead, so the fault may be a later file's. One at a time, each shows its own. */
    if (status != HXS_OK && self->count > 1) {
        self->most_files = 1;
        end_query(self);
        status = fetch(out, self, file, err);
    }
    file->rows_read += status == HXS_OK ? out->length : 0;
    return status;
}
