#include "source/csv_split.h"

enum { LONGEST_QUOTED_CELL = 1 << 20 };

static inline bool is_padding(char c, csv_dialect dialect) {
    return (c == ' ' || c == '\r') && c != dialect.separator && c != dialect.newline;
}

/* Where the cell that the quote opens ends. That is `quote` itself if it opens none, and NULL if
 * only more text can tell. */
static inline const char *quoted_cell_end(const char *quote, const char *end, csv_dialect dialect,
                                          bool ended) {
    bool limited = end - quote > LONGEST_QUOTED_CELL;
    const char *limit = limited ? quote + LONGEST_QUOTED_CELL : end;
    for (const char *at = quote + 1; at < limit && (at = memchr(at, '"', (size_t)(limit - at)));) {
        const char *next = ++at;
        while (next < end && is_padding(*next, dialect))
            next++;
        if (next == end)
            return ended ? end : NULL;
        if (*next == dialect.separator || *next == dialect.newline)
            return next;
        if (*at++ != '"')
            return quote;
    }
    return ended || limited ? quote : NULL;
}

size_t csv_frame(hxs_span text, csv_dialect dialect, bool ended) {
    if (ended)
        return text.size;
    const char *end = text.data + text.size, *whole = text.data;
    for (const char *at = text.data; at;) {
        const char *quote = memchr(at, '"', (size_t)(end - at)), *stop = quote ? quote : end;
        const char *newline = stop - at > 1 ? memrchr(at, dialect.newline, (size_t)(stop - at))
                              : stop > at && *at == dialect.newline ? at
                                                                    : NULL;
        if (newline)
            whole = newline + 1;
        if (!quote)
            break;
        const char *start = quote;
        while (start > whole && start[-1] == ' ' && dialect.separator != ' ')
            start--;
        bool may_open = start == whole || start[-1] == dialect.separator;
        at = may_open ? quoted_cell_end(quote, end, dialect, false) : quote;
        if (at == quote)
            at++;
    }
    return (size_t)(whole - text.data);
}

/* Where the search for the end of the cell at `at` starts: past its quotes, if it has them. */
static const char *skip_quoted(csv_record *record, const char *at, const char *end,
                               csv_dialect dialect) {
    const char *quote = at;
    while (*quote == ' ' && dialect.separator != ' ')
        quote++;
    if (*quote != '"')
        return at;
    const char *stop = quoted_cell_end(quote, end, dialect, true);
    record->lines += (int64_t)count_byte(quote, (size_t)(stop - quote), dialect.newline);
    return stop;
}

const char *csv_split(csv_record *record, const char *at, const char *end, csv_dialect dialect) {
    hxs_span *cell = record->cells, *full = cell + record->capacity;
    record->overflow = false;
    record->lines = 1;
    const char *block = at;
    uint64_t marks = find_either(block, dialect.separator, dialect.newline);
    for (;;) {
        if (__builtin_expect((*at | 2) == '"', 0)) { /* a quote or a space */
            const char *from = skip_quoted(record, at, end, dialect);
            if (from - block < SEARCH_BLOCK)
                marks &= UINT64_MAX << (from - block);
            else
                marks = find_either(block = from, dialect.separator, dialect.newline);
        }
        while (!marks)
            marks = find_either(block += SEARCH_BLOCK, dialect.separator, dialect.newline);
        const char *stop = block + __builtin_ctzll(marks);
        marks &= marks - 1;
        hxs_span text = {at, (size_t)(stop - at)};
        if (cell == full)
            record->overflow |= csv_value(text, NULL).size > 0;
        else if (dialect.separator != ' ' || text.size)
            *cell++ = text;
        at = stop + 1;
        if (*stop == dialect.newline)
            break;
    }
    record->count = (size_t)(cell - record->cells);
    return at;
}

hxs_span csv_unquote(hxs_span cell, char **scratch) {
    /* ="007" is how a spreadsheet is told to keep the zeros. */
    size_t opening = *cell.data == '"' ? 1 : cell.size > 2 && !memcmp(cell.data, "=\"", 2) ? 2 : 0;
    if (!opening)
        return cell;
    cell = trim_spaces((hxs_span){cell.data + opening, cell.size - opening - 1});
    if (!scratch || !memchr(cell.data, '"', cell.size))
        return cell;
    char *start = *scratch;
    for (size_t i = 0; i < cell.size; i++) {
        i += cell.data[i] == '"' && i + 1 < cell.size && cell.data[i + 1] == '"';
        *(*scratch)++ = cell.data[i];
    }
    return (hxs_span){start, (size_t)(*scratch - start)};
}

bool csv_is_blank(const csv_record *record) {
    for (size_t i = 0; i < record->count; i++)
        if (csv_value(record->cells[i], NULL).size)
            return false;
    return !record->overflow;
}
