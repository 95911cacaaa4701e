/* Parquet and GeoParquet, through DuckDB. */
#include <math.h>

#include "source/parquet_session.h"
#include "source/points.h"
#include "source/reader.h"

typedef struct {
    reader base;
    parquet_file file;
} parquet_reader;

static hxs_status start(reader *base, hxs_error *err) {
    parquet_reader *parquet = (parquet_reader *)base;
    reader_input *file = &base->file;
    parquet->file.index = file->index;
    HXS_TRY(
        input_as_file(&parquet->file.descriptor, file->in, hxs_buffer_span(&file->pending), err));
    return parquet_session_plan(&parquet->file, &base->columns, file->parquet, err);
}

static hxs_status take_arrays(parquet_reader *parquet, file_piece *piece, hxs_error *err) {
    const reader_input *file = &parquet->base.file;
    /* One array can be handed on as it is. Rows that must be copied anyway, or that wait for their
     * turn, go in larger batches. */
    bool is_large =
        file->options->wanted & (SOURCE_ID | SOURCE_TILES | SOURCE_OFFSETS | SOURCE_IN_TURN);
    while (piece->array_count < (is_large ? PIECE_ARRAYS : 1) &&
           parquet->file.rows_read < parquet->file.footer.row_count) {
        HXS_TRY(parquet_session_next(&piece->arrays[piece->array_count], file->parquet,
                                     &parquet->file, err));
        piece->array_count++;
    }
    return HXS_OK;
}

static hxs_status cut(reader *base, file_piece *piece, hxs_error *err) {
    parquet_reader *parquet = (parquet_reader *)base;
    const parquet_file *file = &parquet->file;
    piece->first.line = 0;
    piece->first.offset = file->rows_read + 1;
    hxs_status status = take_arrays(parquet, piece, err);
    /* A change would explain any damage. */
    HXS_TRY(input_check_unchanged(base->file.in, err));
    piece->is_last = file->rows_read == file->footer.row_count;
    piece->progress = (double)file->rows_read / (double)file->footer.row_count;
    return status;
}

static inline bool is_null(const struct ArrowArray *column, size_t row) {
    const uint8_t *valid = column->buffers[0];
    return column->null_count && valid && !(valid[row / 8] >> (row % 8) & 1);
}

static hxs_texts texts_of(const struct ArrowArray *column) {
    return (hxs_texts){column->buffers[1], column->buffers[2] ? column->buffers[2] : ""};
}

static inline double degrees_at(const struct ArrowArray *column, column_form form, size_t row) {
    if (is_null(column, row))
        return NAN;
    if (form == AS_REAL)
        return ((const double *)column->buffers[1])[row];
    return point_degrees(hxs_text_at(texts_of(column), row),
                         form == AS_POINT_Y ? POINT_LAT : POINT_LON);
}

/* A value that is there but is no time must not pass for a missing one. */
static inline int64_t time_at(const struct ArrowArray *column, column_form form, size_t row) {
    const int64_t not_a_time = INT64_MAX;
    const double *reals = column->buffers[1];
    const int64_t *integers = column->buffers[1];
    if (is_null(column, row) || (form == AS_REAL && isnan(reals[row])))
        return HXS_NO_TIME;
    int64_t time_us = form == AS_REAL      ? hxs_time_from_real(reals[row])
                      : form == AS_INTEGER ? hxs_time_from_integer(integers[row])
                                           : integers[row];
    return time_us == HXS_NO_TIME ? not_a_time : time_us;
}

/* Hands on the array's own buffers, if every row is usable as it stands. */
static hxs_status pass_whole(hxs_events *whole, const parquet_reader *parquet, file_piece *piece,
                             row_batch *rows, hxs_error *err) {
    const column_choice *columns = &parquet->base.columns;
    struct ArrowArray **children = piece->arrays[0].children;
    const struct ArrowArray *lat = children[parquet->file.plan.child[ROLE_LAT]],
                            *lon = children[parquet->file.plan.child[ROLE_LON]];
    column_form time_form = parquet->file.plan.forms[ROLE_TIME];
    if (parquet->file.plan.forms[ROLE_LAT] != AS_REAL ||
        parquet->file.plan.forms[ROLE_LON] != AS_REAL || lat->null_count || lon->null_count ||
        (columns->name[ROLE_TIME] && time_form == AS_TEXT))
        return HXS_OK;
    hxs_events events = {(size_t)piece->arrays[0].length, lat->buffers[1], lon->buffers[1]};
    if (columns->name[ROLE_ASSET])
        events.asset = texts_of(children[parquet->file.plan.child[ROLE_ASSET]]);
    if (columns->name[ROLE_TIME]) {
        const struct ArrowArray *time = children[parquet->file.plan.child[ROLE_TIME]];
        events.time_us = time->buffers[1];
        if (time_form != AS_TIME || time->null_count) {
            int64_t *time_us = (int64_t *)hxs_buffer_room(&piece->text, events.count * 8);
            HXS_TRY(hxs_buffer_status(&piece->text, err));
            for (size_t row = 0; row < events.count; row++)
                time_us[row] = time_at(time, time_form, row);
            events.time_us = time_us;
        }
    }
    if (rows_pass_whole(rows, &events))
        *whole = events;
    return HXS_OK;
}

static void add_rows(const parquet_reader *parquet, const struct ArrowArray *array, row_batch *rows,
                     row_place *place) {
    const column_choice *columns = &parquet->base.columns;
    const column_form *forms = parquet->file.plan.forms;
    double degrees[2];
    int64_t time_us;
    hxs_span values[ROLE_LIMIT] = {0};
    row_numbers numbers = {forms[ROLE_LAT] == AS_TEXT ? NULL : &degrees[ROLE_LAT],
                           forms[ROLE_LON] == AS_TEXT ? NULL : &degrees[ROLE_LON],
                           forms[ROLE_TIME] == AS_TEXT ? NULL : &time_us};
    for (size_t row = 0; row < (size_t)array->length; row++, place->offset++) {
        values[ROLE_LAT] = values[ROLE_LON] = (hxs_span){0};
        for (size_t role = 0; role < columns->count; role++) {
            if (!columns->name[role])
                continue;
            const struct ArrowArray *column = array->children[parquet->file.plan.child[role]];
            if (role == ROLE_TIME && forms[role] != AS_TEXT)
                time_us = time_at(column, forms[role], row);
            else if (role <= ROLE_LON && forms[role] != AS_TEXT)
                degrees[role] = degrees_at(column, forms[role], row);
            /* A shape that is no point must not pass for a missing one. */
            if (forms[role] == AS_TEXT || (forms[role] >= AS_POINT_X && isnan(degrees[role])))
                values[role] = hxs_text_at(texts_of(column), row);
        }
        rows_add_typed(rows, &numbers, values, place);
    }
}

static hxs_status parse(const reader *base, file_piece *piece, row_batch *rows, hxs_events *whole,
                        hxs_error *err) {
    const parquet_reader *parquet = (const parquet_reader *)base;
    if (piece->array_count == 1 && !(base->file.options->wanted & SOURCE_OFFSETS))
        HXS_TRY(pass_whole(whole, parquet, piece, rows, err));
    row_place place = piece->first;
    for (size_t i = 0; !whole->count && i < piece->array_count; i++)
        add_rows(parquet, &piece->arrays[i], rows, &place);
    return HXS_OK;
}

static void finish(reader *base) {
    free(((parquet_reader *)base)->file.plan.select);
}

const reader_calls parquet_calls = {sizeof(parquet_reader), start, cut, parse, finish};
