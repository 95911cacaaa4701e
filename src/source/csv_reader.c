/* CSV, TSV and their relatives. */
#include <strings.h>

#include "source/csv_header.h"
#include "source/points.h"

typedef struct {
    reader base;
    csv_dialect dialect;
    size_t width;
    size_t used_width; /* up to the last column that is read */
    size_t role_count;
    uint8_t roles[ROLE_LIMIT]; /* those that have a column */
} csv_reader;

static hxs_status start(reader *base, hxs_error *err) {
    csv_reader *csv = (csv_reader *)base;
    HXS_TRY(csv_read_header(&csv->dialect, &csv->width, base, err));
    for (size_t role = 0; role < base->columns.count; role++) {
        if (base->columns.index[role] == NO_COLUMN)
            continue;
        csv->roles[csv->role_count++] = (uint8_t)role;
        csv->used_width = HXS_MAX(csv->used_width, (size_t)base->columns.index[role] + 1);
    }
    return HXS_OK;
}

static hxs_status frame(size_t *size, reader *base, file_piece *piece, hxs_error *err) {
    (void)err;
    *size = csv_frame(hxs_buffer_span(&piece->text), ((csv_reader *)base)->dialect,
                      input_ended(base->file.in));
    return HXS_OK;
}

static hxs_status cut(reader *base, file_piece *piece, hxs_error *err) {
    return reader_cut_text(base, piece, frame, ((csv_reader *)base)->dialect.newline, err);
}

static bool is_name(hxs_span cell, const char *name) {
    if (cell.size > 3 && memcmp(cell.data, "\xef\xbb\xbf", 3) == 0)
        cell = (hxs_span){cell.data + 3, cell.size - 3};
    cell = csv_value(cell, NULL);
    return cell.size == strlen(name) && strncasecmp(cell.data, name, cell.size) == 0;
}

/* Files that were joined with `cat` repeat their header, which is harmless if it is the same. */
static hxs_status check_for_header(bool *is_header, const csv_reader *csv, const csv_record *record,
                                   int64_t line, hxs_error *err) {
    const column_choice *columns = &csv->base.columns;
    bool has_lat = false, has_lon = false;
    for (size_t i = 0; i < record->count; i++) {
        has_lat |= is_name(record->cells[i], columns->name[ROLE_LAT]);
        has_lon |= is_name(record->cells[i], columns->name[ROLE_LON]);
    }
    *is_header = has_lat && has_lon;
    for (size_t i = 0; *is_header && i < csv->role_count; i++) {
        size_t index = (size_t)columns->index[csv->roles[i]];
        if (index >= record->count || !is_name(record->cells[index], columns->name[csv->roles[i]]))
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "line %lld is a second header, with other columns. Split the file "
                            "there, and name both parts",
                            (long long)line);
    }
    return HXS_OK;
}

/* A number, or a point. */
static inline bool looks_like_position(hxs_span text) {
    return text.size &&
           ((*text.data >= '-' && *text.data <= '9') ||
            (text.size > 5 && !memcmp(text.data, "POINT", 5) && text.data[text.size - 1] == ')'));
}

static inline hxs_status add_record(const csv_reader *csv, const csv_record *record,
                                    bool unfinished, char *scratch, row_batch *rows,
                                    const row_place *place, hxs_error *err) {
    hxs_span values[ROLE_LIMIT];
    values[ROLE_LAT] = values[ROLE_LON] = (hxs_span){"", 0};
    for (size_t i = 0; i < csv->role_count; i++) {
        size_t role = csv->roles[i], index = (size_t)csv->base.columns.index[role];
        values[role] =
            index < record->count ? csv_value(record->cells[index], &scratch) : (hxs_span){"", 0};
    }
    if (!looks_like_position(values[ROLE_LAT])) {
        bool is_header;
        HXS_TRY(check_for_header(&is_header, csv, record, place->line, err));
        if (is_header || csv_is_blank(record))
            return HXS_OK;
    }
    if (record->overflow)
        rows_reject(rows, FAULT_EXTRA_FIELDS, place);
    else if (unfinished && record->count < csv->width && record->count <= csv->used_width)
        rows_reject(rows, FAULT_CUT_SHORT, place);
    else
        rows_add_text(rows, values, place);
    return HXS_OK;
}

static hxs_status parse(const reader *base, file_piece *piece, row_batch *rows, hxs_events *whole,
                        hxs_error *err) {
    (void)whole;
    const csv_reader *csv = (const csv_reader *)base;
    HXS_AUTO(hxs_buffer_free) hxs_buffer scratch = {0};
    HXS_AUTO_FREE hxs_span *cells = NULL;
    HXS_TRY(HXS_NEW(cells, csv->width, err));
    csv_record record = {cells, csv->width};
    row_place place = piece->first;
    for (const char *at = piece->text.data, *end = at + piece->text.size; at < end;) {
        const char *next = csv_split(&record, at, end, csv->dialect);
        char *room = hxs_buffer_room(&scratch, (size_t)(next - at) * csv->role_count);
        HXS_TRY(hxs_buffer_status(&scratch, err));
        HXS_TRY(add_record(csv, &record, next > end, room, rows, &place, err));
        place.offset = place.line += record.lines;
        at = next;
    }
    return HXS_OK;
}

const reader_calls csv_calls = {sizeof(csv_reader), start, cut, parse};
