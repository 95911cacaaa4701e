/* The records and cells of delimited text.
 *
 * A quote opens a cell only at the cell's start, and only if a closing quote ends the cell. Any
 * other quote is ordinary text, so a stray one spoils no row but its own. */
#ifndef HXS_SOURCE_CSV_SPLIT_H
#define HXS_SOURCE_CSV_SPLIT_H

#include "source/byte_search.h"

typedef struct {
    char separator; /* a space stands for any run of spaces */
    char newline;
} csv_dialect;

typedef struct {
    hxs_span *cells; /* as written, with their quotes and spaces */
    size_t capacity;
    size_t count;  /* at most `capacity` */
    bool overflow; /* there were more cells, and not all of them blank */
    int64_t lines;
} csv_record;

/* The length of the whole records at the start of the text, or of all of it if it has `ended`. */
size_t csv_frame(hxs_span text, csv_dialect dialect, bool ended);

/* Splits the record at `at`, and returns where the next starts. *end must be the newline, with
 * INPUT_PADDING readable bytes from there on. */
const char *csv_split(csv_record *record, const char *at, const char *end, csv_dialect dialect);

/* For csv_value(). */
hxs_span csv_unquote(hxs_span cell, char **scratch);

/* A cell without its quotes and outer spaces. One with doubled quotes is copied to *scratch, which
 * has room for it and is advanced; if `scratch` is NULL they stay doubled. */
static inline hxs_span csv_value(hxs_span cell, char **scratch) {
    cell = trim_spaces(cell);
    return cell.size >= 2 && cell.data[cell.size - 1] == '"' ? csv_unquote(cell, scratch) : cell;
}

bool csv_is_blank(const csv_record *record);

#endif
