/* Parquet and GeoParquet, through DuckDB. */
#include <math.h>
#include <strings.h>
#include <unistd.h>

#include "source/reader.h"

enum { DEEPEST_STRUCT = 32 };

/* How a column arrives. */
typedef enum { AS_TEXT, AS_REAL, AS_INTEGER, AS_TIME, AS_POINT_X, AS_POINT_Y } column_form;

typedef struct {
    reader base;
    int descriptor;
    duckdb_rows rows;
    int64_t rows_read, row_count;
    column_form forms[ROLE_LIMIT];
    size_t child[ROLE_LIMIT]; /* of each array, for the roles that have a column */
} parquet_reader;

/* The file's columns, with those inside structs, each as a dotted path and as SQL. */
typedef struct {
    name_list paths, expressions;
    column_form *forms;
    size_t capacity;
    hxs_buffer path, expression; /* of the column being visited */
} column_listing;

static void listing_free(column_listing *listing) {
    name_list_free(&listing->paths);
    name_list_free(&listing->expressions);
    free(listing->forms);
    hxs_buffer_free(&listing->path);
    hxs_buffer_free(&listing->expression);
}

static hxs_status list_leaf(column_listing *listing, const char *path_end,
                            const char *expression_end, column_form form, hxs_error *err) {
    size_t path_size = listing->path.size, expression_size = listing->expression.size;
    hxs_buffer_printf(&listing->path, "%s", path_end);
    hxs_buffer_printf(&listing->expression, "%s", expression_end);
    HXS_TRY(hxs_buffer_status(&listing->path, err));
    HXS_TRY(hxs_buffer_status(&listing->expression, err));
    HXS_TRY(HXS_GROW(listing->forms, listing->capacity, listing->paths.list.count + 1, err));
    listing->forms[listing->paths.list.count] = form;
    HXS_TRY(name_list_add(&listing->paths, hxs_buffer_span(&listing->path), err));
    HXS_TRY(name_list_add(&listing->expressions, hxs_buffer_span(&listing->expression), err));
    listing->path.size = path_size;
    listing->expression.size = expression_size;
    return HXS_OK;
}

/* By the Arrow format string. */
static column_form form_of(const struct ArrowSchema *column) {
    const char *format = column->format;
    if (column->dictionary)
        return AS_TEXT;
    if (strchr("fg", *format))
        return AS_REAL;
    if (strchr("cCsSiIl", *format))
        return AS_INTEGER;
    return strncmp(format, "ts", 2) == 0 ? AS_TIME : AS_TEXT;
}

/* DuckDB marks a GeoParquet column as the extension type geoarrow.wkb. */
static bool is_geometry(const struct ArrowSchema *column) {
    if (strcmp(column->format, "z") != 0)
        return false;
    int32_t texts = 0, size;
    const char *at = column->metadata;
    if (at)
        memcpy(&texts, at, sizeof texts);
    for (int32_t i = 0; i < 2 * texts; i++, at += size) {
        at += i ? 0 : sizeof texts;
        memcpy(&size, at, sizeof size);
        at += sizeof size;
        if (memmem(at, (size_t)size, "geoarrow.wkb", strlen("geoarrow.wkb")))
            return true;
    }
    return strcasestr(column->name, "geom");
}

static hxs_status list_columns(column_listing *listing, const struct ArrowSchema *parent, int depth,
                               hxs_error *err) {
    size_t path_size = listing->path.size, expression_size = listing->expression.size;
    for (int64_t i = 0; i < parent->n_children; i++) {
        const struct ArrowSchema *column = parent->children[i];
        listing->path.size = path_size;
        listing->expression.size = expression_size;
        hxs_buffer_printf(&listing->path, "%s%s", depth ? "." : "", column->name);
        hxs_buffer_printf(&listing->expression, "%s", depth ? "." : "events.");
        duckdb_quote(&listing->expression, column->name, '"');
        if (strcmp(column->format, "+s") == 0 && depth < DEEPEST_STRUCT) {
            HXS_TRY(list_columns(listing, column, depth + 1, err));
        } else if (is_geometry(column)) {
            HXS_TRY(list_leaf(listing, ".coordinates.0", "", AS_POINT_X, err));
            HXS_TRY(list_leaf(listing, ".coordinates.1", "", AS_POINT_Y, err));
        } else if (strcmp(column->format, "+l") == 0 && form_of(column->children[0]) == AS_REAL) {
            HXS_TRY(list_leaf(listing, ".0", "[1]", AS_REAL, err));
            HXS_TRY(list_leaf(listing, ".1", "[2]", AS_REAL, err));
        } else {
            bool other_unit = form_of(column) == AS_TIME && column->format[2] != 'u';
            HXS_TRY(list_leaf(listing, "", other_unit ? "::TIMESTAMP" : "", form_of(column), err));
        }
    }
    return HXS_OK;
}

/* The form in which a role takes a column of this form. */
static column_form form_for_role(const column_choice *columns, size_t role, column_form form) {
    if (role == ROLE_LAT || role == ROLE_LON)
        return form == AS_INTEGER ? AS_REAL : form == AS_TIME ? AS_TEXT : form;
    bool is_whole_time = role == ROLE_TIME && (!columns->name[ROLE_DATE] || form == AS_TIME);
    return is_whole_time && form < AS_POINT_X ? form : AS_TEXT;
}

/* DuckDB sees only the descriptor, so it takes no name for a pattern, a URL or SQL. */
static hxs_status select_from_file(parquet_reader *parquet, const char *columns, const char *limit,
                                   hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer sql = {0};
    hxs_buffer_printf(&sql, "SELECT %s FROM read_parquet('/dev/fd/%d') AS events %s", columns,
                      parquet->descriptor, limit);
    HXS_TRY(hxs_buffer_status(&sql, err));
    return duckdb_select(&parquet->rows, *parquet->base.file.database, sql.data, err);
}

static hxs_status select_roles(parquet_reader *parquet, const column_listing *listing,
                               hxs_error *err) {
    static const char *const wrappings[][2] = {
        [AS_TEXT] = {"CAST(", " AS VARCHAR)"},
        [AS_REAL] = {"CAST(", " AS DOUBLE)"},
        [AS_INTEGER] = {"CAST(", " AS BIGINT)"},
        [AS_TIME] = {"", ""},
        [AS_POINT_X] = {"", ""},
        [AS_POINT_Y] = {"", ""},
    };
    const column_choice *columns = &parquet->base.columns;
    HXS_AUTO(hxs_buffer_free) hxs_buffer sql = {0};
    for (size_t role = 0, count = 0; role < columns->count; role++) {
        int index = columns->index[role];
        if (index == NO_COLUMN)
            continue;
        column_form form = form_for_role(columns, role, listing->forms[index]);
        hxs_buffer_printf(&sql, "%s%s%s%s AS c%zu", count ? ", " : "", wrappings[form][0],
                          listing->expressions.list.items[index], wrappings[form][1], count);
        parquet->forms[role] = form;
        parquet->child[role] = count++;
    }
    HXS_TRY(hxs_buffer_status(&sql, err));
    return select_from_file(parquet, sql.data, "", err);
}

static hxs_status blame_file(hxs_status status, hxs_error *err) {
    if (status != HXS_ERR_IO)
        return status;
    hxs_error_prefix(err, "the Parquet data is damaged or cut short; copy or write it again");
    return HXS_ERR_INPUT;
}

/* Only the progress bar needs the count, so a small file goes without. */
static hxs_status count_rows(parquet_reader *parquet, hxs_error *err) {
    if (parquet->base.file.size < LONGEST_RECORD)
        return HXS_OK;
    struct ArrowArray result;
    HXS_TRY(select_from_file(parquet, "count(*)", "", err));
    HXS_TRY(duckdb_rows_next(&result, &parquet->rows, err));
    if (result.release) {
        parquet->row_count = *(const int64_t *)result.children[0]->buffers[1];
        result.release(&result);
    }
    return HXS_OK;
}

static hxs_status start(reader *base, hxs_error *err) {
    parquet_reader *parquet = (parquet_reader *)base;
    reader_input *file = &base->file;
    parquet->descriptor = -1;
    HXS_TRY(input_as_file(&parquet->descriptor, file->in, hxs_buffer_span(&file->pending), err));
    if (!*file->database)
        HXS_TRY(duckdb_start(file->database, file->options->threads, err));
    HXS_TRY(blame_file(count_rows(parquet, err), err));
    HXS_TRY(blame_file(select_from_file(parquet, "*", "LIMIT 0", err), err));
    HXS_AUTO(listing_free) column_listing listing = {0};
    HXS_TRY(list_columns(&listing, &parquet->rows.schema, 0, err));
    HXS_TRY(columns_choose(&base->columns, listing.paths.list, false, file->options, err));
    return blame_file(select_roles(parquet, &listing, err), err);
}

static hxs_status cut(reader *base, file_piece *piece, hxs_error *err) {
    parquet_reader *parquet = (parquet_reader *)base;
    piece->first.line = 0;
    piece->first.offset = parquet->rows_read + 1;
    /* One array can be handed on as it is. Rows that must be copied anyway go in larger batches. */
    size_t wanted = base->file.options->wanted & ~(SOURCE_TIME | SOURCE_ASSET) ? PIECE_ARRAYS : 1;
    while (piece->array_count < wanted && !piece->is_last) {
        struct ArrowArray *array = &piece->arrays[piece->array_count];
        HXS_TRY(blame_file(duckdb_rows_next(array, &parquet->rows, err), err));
        piece->is_last = !array->release;
        piece->array_count += !piece->is_last;
        parquet->rows_read += piece->is_last ? 0 : array->length;
    }
    piece->progress =
        parquet->row_count ? (double)parquet->rows_read / (double)parquet->row_count : 0;
    return HXS_OK;
}

static inline bool is_null(const struct ArrowArray *column, size_t row) {
    const uint8_t *valid = column->buffers[0];
    return column->null_count && valid && !(valid[row / 8] >> (row % 8) & 1);
}

static hxs_texts texts_of(const struct ArrowArray *column) {
    return (hxs_texts){column->buffers[1], column->buffers[2] ? column->buffers[2] : ""};
}

/* One coordinate of a point in well-known binary, and NaN for any other shape. */
static double point_coordinate(hxs_span wkb, size_t axis) {
    enum { POINT = 1, HAS_SRID = 0x20000000, FLAGS_SHIFT = 4, DIMENSION_STEP = 1000 };
    uint32_t type;
    uint64_t bits;
    if (wkb.size < 1 + sizeof type)
        return NAN;
    bool swap = (wkb.data[0] == 0) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    memcpy(&type, wkb.data + 1, sizeof type);
    type = swap ? __builtin_bswap32(type) : type;
    size_t at = 1 + sizeof type * (type & HAS_SRID ? 2 : 1) + axis * sizeof bits;
    if ((type & UINT32_MAX >> FLAGS_SHIFT) % DIMENSION_STEP != POINT || wkb.size < at + sizeof bits)
        return NAN;
    memcpy(&bits, wkb.data + at, sizeof bits);
    bits = swap ? __builtin_bswap64(bits) : bits;
    double coordinate;
    memcpy(&coordinate, &bits, sizeof coordinate);
    return coordinate;
}

static inline double degrees_at(const struct ArrowArray *column, column_form form, size_t row) {
    if (is_null(column, row))
        return NAN;
    if (form == AS_REAL)
        return ((const double *)column->buffers[1])[row];
    return point_coordinate(hxs_text_at(texts_of(column), row), form == AS_POINT_Y);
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
    const struct ArrowArray *lat = children[0], *lon = children[1];
    column_form time_form = parquet->forms[ROLE_TIME];
    if (parquet->forms[ROLE_LAT] != AS_REAL || parquet->forms[ROLE_LON] != AS_REAL ||
        lat->null_count || lon->null_count || (columns->name[ROLE_TIME] && time_form == AS_TEXT))
        return HXS_OK;
    hxs_events events = {(size_t)piece->arrays[0].length, lat->buffers[1], lon->buffers[1]};
    if (columns->name[ROLE_ASSET])
        events.asset = texts_of(children[parquet->child[ROLE_ASSET]]);
    if (columns->name[ROLE_TIME]) {
        const struct ArrowArray *time = children[parquet->child[ROLE_TIME]];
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
    const column_form *forms = parquet->forms;
    double degrees[2];
    int64_t time_us;
    hxs_span values[ROLE_LIMIT] = {0};
    row_numbers numbers = {forms[ROLE_LAT] == AS_TEXT ? NULL : &degrees[ROLE_LAT],
                           forms[ROLE_LON] == AS_TEXT ? NULL : &degrees[ROLE_LON],
                           forms[ROLE_TIME] == AS_TEXT ? NULL : &time_us};
    for (size_t row = 0; row < (size_t)array->length; row++, place->offset++) {
        for (size_t role = 0; role < columns->count; role++) {
            if (!columns->name[role])
                continue;
            const struct ArrowArray *column = array->children[parquet->child[role]];
            if (forms[role] == AS_TEXT)
                values[role] = hxs_text_at(texts_of(column), row);
            else if (role == ROLE_TIME)
                time_us = time_at(column, forms[role], row);
            else
                degrees[role == ROLE_LON] = degrees_at(column, forms[role], row);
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
    parquet_reader *parquet = (parquet_reader *)base;
    duckdb_rows_close(&parquet->rows);
    if (parquet->descriptor >= 0)
        close(parquet->descriptor);
}

const reader_calls parquet_calls = {sizeof(parquet_reader), start, cut, parse, finish};
