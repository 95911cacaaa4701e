/* JSON Lines, JSON arrays, and records nested in documents, such as GeoJSON's features. */
#include "source/byte_search.h"
#include "source/json_record.h"
#include "source/json_sample.h"
#include "source/points.h"

_Static_assert(INPUT_PADDING >= JSON_PADDING, "simdjson reads past the end of a record");

typedef struct {
    reader base;
    json_layout layout;
    json_selection *selection;
    json_walk walk;
    int64_t records_cut;
} json_file;

static hxs_status start(reader *base, hxs_error *err) {
    json_file *json = (json_file *)base;
    HXS_TRY(json_read_sample(&json->layout, base, err));
    return json_selection_new(&json->selection, (const char *const *)base->columns.name,
                              base->columns.count, err);
}

static hxs_status frame_lines(size_t *size, reader *base, file_piece *piece, hxs_error *err) {
    (void)err;
    const char *text = piece->text.data, *newline = memrchr(text, '\n', piece->text.size);
    *size = input_ended(base->file.in) ? piece->text.size
            : newline                  ? (size_t)(newline + 1 - text)
                                       : 0;
    return HXS_OK;
}

static hxs_status frame_records(size_t *size, reader *base, file_piece *piece, hxs_error *err) {
    json_file *json = (json_file *)base;
    const char *text = piece->text.data, *at = text, *end = text + piece->text.size;
    hxs_status status = HXS_OK;
    for (bool found = true; found && status == HXS_OK;) {
        if ((status = json_walk_next(&found, &json->walk, &at, end, err)) != HXS_OK || !found)
            break;
        if (strcmp(json->walk.path, json->layout.path) != 0) {
            status = json_walk_enter(&json->walk, &at, err);
            continue;
        }
        const char *stop = json_value_end(at, end);
        if (!stop)
            break;
        HXS_TRY(HXS_GROW(piece->records, piece->record_capacity, piece->record_count + 1, err));
        piece->records[piece->record_count++] = (hxs_span){at, (size_t)(stop - at)};
        at = stop;
    }
    *size = (size_t)(at - text);
    if (status == HXS_OK && input_ended(base->file.in) && (at < end || json->walk.depth))
        status = HXS_FAIL(err, HXS_ERR_INPUT,
                          "the JSON is cut short or broken from here on; copy or write it again");
    if (status != HXS_OK)
        hxs_error_prefix(err, "line %lld",
                         (long long)base->file.line + (long long)count_byte(text, *size, '\n'));
    return status;
}

static hxs_status cut(reader *base, file_piece *piece, hxs_error *err) {
    json_file *json = (json_file *)base;
    if (json->layout.by_line)
        return reader_cut_text(base, piece, frame_lines, '\n', err);
    HXS_TRY(reader_cut_text(base, piece, frame_records, '\n', err));
    piece->first.offset = json->records_cut + 1;
    json->records_cut += (int64_t)piece->record_count;
    return HXS_OK;
}

static inline void add_record(const json_file *json, json_reader *parser, hxs_span record,
                              row_batch *rows, const row_place *place) {
    hxs_span values[ROLE_LIMIT];
    if (json_record_values(values, NULL, parser, json->selection, record))
        rows_add_text(rows, values, place);
    else
        rows_reject(rows, FAULT_NOT_JSON, place);
}

static hxs_status parse(const reader *base, file_piece *piece, row_batch *rows, hxs_events *whole,
                        hxs_error *err) {
    (void)whole;
    const json_file *json = (const json_file *)base;
    HXS_AUTO(json_reader_free) json_reader *parser = NULL;
    HXS_TRY(json_reader_new(&parser, err));
    row_place place = piece->first;
    const char *at = piece->text.data, *end = at + piece->text.size;
    for (size_t i = 0; i < piece->record_count; i++, place.offset++) {
        place.line += (int64_t)count_byte(at, (size_t)(piece->records[i].data - at), '\n');
        at = piece->records[i].data;
        add_record(json, parser, piece->records[i], rows, &place);
    }
    for (; json->layout.by_line && at < end; place.offset = ++place.line) {
        const char *stop = memchr(at, '\n', (size_t)(end - at) + 1);
        hxs_span line = trim_spaces((hxs_span){at, (size_t)(stop - at)});
        line.size -= line.size && line.data[line.size - 1] == ',';
        if (line.size)
            add_record(json, parser, line, rows, &place);
        at = stop + 1;
    }
    return json_reader_status(parser, err);
}

static void finish(reader *base) {
    json_selection_free(&((json_file *)base)->selection);
}

const reader_calls json_calls = {sizeof(json_file), start, cut, parse, finish};
