/* A column in Arrow's layout, of any usual type and in any number of chunks, read as what the
 * library takes. Nothing here touches Python, and any number of threads may read a column. */
#ifndef HXS_PYTHON_COLUMN_H
#define HXS_PYTHON_COLUMN_H

#include "arrow.h"
#include "base/buffer.h"

typedef enum {
    KIND_NULL,
    KIND_BOOL,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_FLOAT,
    KIND_DECIMAL,
    KIND_TIME,
    KIND_TEXT,
    KIND_TEXT_VIEW,
    KIND_FIXED_TEXT,
} value_kind;

typedef struct {
    value_kind kind;
    int width;       /* of a value or an offset, in bytes */
    int scale;       /* a decimal's digits after the point */
    int64_t unit_ns; /* of a time */
} value_type;

typedef struct {
    size_t first_row;
    arrow_array array;
} column_chunk;

typedef struct {
    value_type type;
    value_type index_type; /* KIND_NULL unless the values are in a dictionary */
    column_chunk *chunks;
    size_t chunk_count, chunk_capacity;
    size_t rows;
} column;

/* Gives a zeroed column its type. */
hxs_status column_init(column *self, const arrow_schema *schema, hxs_error *err);

/* Takes the array over, even on failure. */
hxs_status column_append(column *self, arrow_array *array, hxs_error *err);
void column_free(column *self);

/* These give rows [first, first + count), in place where the type allows and otherwise in
 * `scratch`. A null is NaN, HXS_NO_TIME or -1. A type that has to be read as text gives NULL. */
const double *column_reals(const column *self, size_t first, size_t count, double *scratch);
const int64_t *column_times(const column *self, size_t first, size_t count, int64_t *scratch);
const int64_t *column_wholes(const column *self, size_t first, size_t count, int64_t *scratch);

enum { VALUE_TEXT_SIZE = 64 };

/* Reads rising rows as text. */
typedef struct {
    const column *of;
    const column_chunk *chunk;
    char text[VALUE_TEXT_SIZE];
} column_cursor;

void column_cursor_start(column_cursor *cursor, const column *self, size_t row);

/* Empty for a null. It lasts until the next call. */
hxs_span column_cursor_text(column_cursor *cursor, size_t row);

/* Empty for NaN. A whole number has no point, since pandas turns ids with gaps into floats. */
hxs_span real_text(char out[VALUE_TEXT_SIZE], double value);

#endif
