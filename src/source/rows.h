/* From the values of a row, in any format, to a checked batch of events. */
#ifndef HXS_SOURCE_ROWS_H
#define HXS_SOURCE_ROWS_H

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/timestamp.h"
#include "source/columns.h"
#include "source/rejections.h"

enum { LONGEST_RECORD = 16 << 20 };

/* What all of a source's batches share, across threads. */
typedef struct {
    const source_options *options;
    _Atomic hxs_date_order date_order; /* from --date-order, or the first date that shows it */
} row_rules;

hxs_status row_rules_init(row_rules *rules, const source_options *options, hxs_error *err);

typedef struct {
    int32_t *offsets;
    size_t capacity; /* in rows */
    hxs_buffer bytes;
} text_column;

/* Starts zeroed, and is used again and again, by one thread at a time. */
typedef struct {
    row_rules *rules;
    const column_choice *columns;
    size_t count, capacity;
    bool failed; /* an allocation did */
    double *lat_deg, *lon_deg;
    int64_t *time_us, *offset;
    int32_t *partition;
    size_t text_role_count;
    uint8_t text_roles[ROLE_LIMIT];
    text_column texts[ROLE_LIMIT];
    hxs_field_column fields[HXS_MAX_FIELDS];
    hxs_span id_prefix;
    row_fault last_fault; /* of the row that was rejected last */
    row_tally tally;      /* since rows_begin() */
} row_batch;

/* Empties the batch. Unless `id_prefix` is NULL, a row without an id gets that and its offset. */
void rows_begin(row_batch *batch, row_rules *rules, const column_choice *columns,
                const char *id_prefix);

/* `values` has a text for each role that the columns name; a missing value is empty. A row outside
 * the time range is left out, and an unusable one stays, with a NaN latitude, and is tallied. */
void rows_add(row_batch *batch, const hxs_span *values, const row_place *place);

/* Those of a row's values that a typed format has as numbers; the rest are NULL. */
typedef struct {
    const double *lat_deg, *lon_deg;
    const int64_t *time_us;
} row_numbers;
void rows_add_typed(row_batch *batch, const row_numbers *numbers, const hxs_span *values,
                    const row_place *place);

/* Whether the text is empty, or is how databases, R and pandas write a missing value. */
bool rows_means_missing(hxs_span text);

/* Adds a row that could not be taken apart. */
void rows_reject(row_batch *batch, row_fault fault, const row_place *place);

/* Whether rows_add_typed() would keep all of these events as they are, so that the caller can
 * hand on its own arrays. If so, they are tallied. */
bool rows_pass_whole(row_batch *batch, const hxs_events *events);

/* The events, which last until the next rows_begin(). */
hxs_status rows_finish(hxs_events *events, row_batch *batch, hxs_error *err);
void row_batch_free(row_batch *batch);

#endif
