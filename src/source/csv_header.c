#include "source/csv_header.h"

#include <math.h>
#include <stdio.h>

#include "source/byte_search.h"
#include "source/degrees.h"
#include "source/points.h"

enum { MOST_LINES = 500 };

/* Commas come late, since they are also decimal marks. */
static const char separators[] = "\t;|, ";

/* A record of the sample, as split by one separator. */
typedef struct {
    bool found;
    char separator;
    size_t start, next; /* in the sample */
    size_t width;
} sample_line;

typedef struct {
    const source_options *options;
    hxs_buffer *sample;
    char newline;
    csv_record record;       /* the line that was split last */
    size_t numbers[2];       /* --lat and --lon, if they are both numbers */
    sample_line header;      /* the last line with names for both */
    int positions[2];        /* where those names are */
    sample_line first_point; /* if no line has such names: the first below `header` with a point */
    bool saw_point;
    sample_line data;    /* the first line that looks like a row */
    sample_line above;   /* the last line with several cells before that one */
    sample_line opening; /* the first line that is not blank */
} header_search;

static sample_line split_line(header_search *search, size_t start, char separator) {
    const char *text = search->sample->data, *end = text + search->sample->size;
    const char *next =
        csv_split(&search->record, text + start, end, (csv_dialect){separator, search->newline});
    return (sample_line){true, separator, start, (size_t)(HXS_MIN(next, end) - text),
                         search->record.count};
}

static hxs_status list_cells(name_list *names, const csv_record *record, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer scratch = {0};
    for (size_t i = 0; i < record->count; i++) {
        char *room = hxs_buffer_room(&scratch, record->cells[i].size);
        HXS_TRY(hxs_buffer_status(&scratch, err));
        HXS_TRY(name_list_add(names, csv_value(record->cells[i], &room), err));
    }
    return HXS_OK;
}

static bool is_number_at(const csv_record *record, size_t index) {
    return index < record->count &&
           (!isnan(degrees_parse(csv_value(record->cells[index], NULL), "NS")) ||
            !isnan(degrees_parse(csv_value(record->cells[index], NULL), "EW")));
}

static bool holds_numbers(const csv_record *record) {
    for (size_t i = 0; i < record->count; i++)
        if (is_number_at(record, i))
            return true;
    return false;
}

static bool is_point_at(const csv_record *record, size_t index) {
    return index < record->count &&
           !isnan(point_degrees(csv_value(record->cells[index], NULL), POINT_LAT));
}

static bool looks_like_row(const header_search *search) {
    const csv_record *record = &search->record;
    if (search->numbers[0] && search->numbers[0] == search->numbers[1])
        return is_point_at(record, search->numbers[0] - 1);
    if (search->numbers[0])
        return is_number_at(record, search->numbers[0] - 1) &&
               is_number_at(record, search->numbers[1] - 1);
    size_t numbers = 0;
    for (size_t i = 0; i < record->count && numbers < 2; i++)
        numbers += is_number_at(record, i);
    return numbers == 2;
}

/* Whether the cell could name a column of shapes, and its line holds no value. */
static bool names_shapes(const csv_record *record, size_t index) {
    hxs_span name = index < record->count ? csv_value(record->cells[index], NULL) : hxs_span_of("");
    return !rows_means_missing(name) && !memchr(name.data, '(', name.size) &&
           !memmem(name.data, name.size, " EMPTY", strlen(" EMPTY")) && !holds_numbers(record);
}

static size_t filled_cells(const csv_record *record) {
    size_t filled = 0;
    for (size_t i = 0; i < record->count; i++)
        filled += csv_value(record->cells[i], NULL).size > 0;
    return filled;
}

/* Where no line has named a position, a point in the line just split shows where the header is.
 * A title fills fewer cells than the header, and a row that says "no fix" fills no more. */
static void look_for_points(header_search *search, sample_line row) {
    const sample_line *first = &search->first_point;
    if (search->options->lat || search->options->lon ||
        (first->found ? first->width >= row.width : search->header.found))
        return;
    size_t index = 0;
    while (index < row.width && !is_point_at(&search->record, index))
        index++;
    if (index == row.width)
        return;
    search->saw_point = true;
    for (size_t start = 0, most = 0; start < row.start;) {
        sample_line line = split_line(search, start, row.separator);
        size_t filled = HXS_MIN(filled_cells(&search->record), row.width);
        if (filled > most && names_shapes(&search->record, index)) {
            most = filled;
            search->header = line;
            search->first_point = row;
        }
        start = line.next;
    }
    split_line(search, row.start, row.separator);
}

/* Tries the line at `start` with each separator, as a header and as a row. */
static hxs_status weigh_line(size_t *next, header_search *search, size_t start, hxs_error *err) {
    sample_line widest = {0};
    bool was_row = search->data.found, saw_point = search->saw_point;
    for (const char *separator = separators; *separator; separator++) {
        /* Spaces separate only where nothing else does. */
        if (*separator == ' ' && (widest.width > 1 || search->header.found))
            break;
        sample_line line = split_line(search, start, *separator);
        if (line.width > widest.width)
            widest = line;
        if (csv_is_blank(&search->record)) {
            *next = line.next;
            return HXS_OK;
        }
        if (!saw_point)
            look_for_points(search, line);
        if (line.width < 2)
            continue;
        if (!search->data.found && looks_like_row(search))
            search->data = line;
        HXS_AUTO(name_list_free) name_list names = {0};
        HXS_TRY(list_cells(&names, &search->record, err));
        int positions[2];
        bool is_wider = search->header.start < start || line.width > search->header.width;
        if (!search->numbers[0] && is_wider &&
            columns_find_position(positions, names.list, search->options)) {
            search->header = line;
            memcpy(search->positions, positions, sizeof positions);
        }
    }
    if (!search->opening.found)
        search->opening = widest;
    if (!was_row && !search->data.found && widest.width > 1)
        search->above = widest;
    *next =
        search->header.found && search->header.start == start ? search->header.next : widest.next;
    return HXS_OK;
}

/* A title may mention latitude and longitude too, so only a row below it confirms a header. */
static bool confirms_header(header_search *search, size_t start) {
    if (!search->header.found)
        return false;
    split_line(search, start, search->header.separator);
    if (search->positions[0] == search->positions[1])
        return is_point_at(&search->record, (size_t)search->positions[0]);
    return is_number_at(&search->record, (size_t)search->positions[0]) &&
           is_number_at(&search->record, (size_t)search->positions[1]);
}

static hxs_status search_lines(header_search *search, reader_input *file, hxs_error *err) {
    size_t start = 0;
    for (int line = 0; line < MOST_LINES && !search->first_point.found &&
                       !(search->numbers[0] && search->data.found);
         line++) {
        hxs_buffer *sample = search->sample;
        while (!memchr(sample->data + start, search->newline, sample->size - start) &&
               !input_ended(file->in))
            HXS_TRY(reader_read_more(file, err));
        sample->data[sample->size] = search->newline;
        if (start == sample->size || confirms_header(search, start))
            break;
        HXS_TRY(weigh_line(&start, search, start, err));
    }
    return HXS_OK;
}

/* Old Macs end a line with a carriage return alone. */
static hxs_status find_newline(char *newline, reader_input *file, hxs_error *err) {
    for (const hxs_buffer *sample = &file->pending;;) {
        size_t at = strcspn(sample->data, "\r\n"), returns = strspn(sample->data + at, "\r");
        if (at + returns < sample->size || input_ended(file->in)) {
            *newline = returns && sample->data[at + returns] != '\n' ? '\r' : '\n';
            return HXS_OK;
        }
        HXS_TRY(reader_read_more(file, err));
    }
}

static size_t column_number(const char *flag) {
    return flag && !flag[strspn(flag, "0123456789")] ? strtoul(flag, NULL, 10) : 0;
}

static hxs_status refuse_headerless(const csv_record *row, hxs_error *err) {
    char cells[512] = "";
    for (size_t i = 0, length = 0; i < row->count && length < sizeof cells; i++) {
        hxs_span value = csv_value(row->cells[i], NULL);
        length += (size_t)snprintf(cells + length, sizeof cells - length, "%s%.*s (%zu)",
                                   i ? ", " : "", (int)HXS_MIN(value.size, 40), value.data, i + 1);
    }
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "there is no header. Give the columns' numbers with --lat and --lon, and with "
                    "--time and --asset if it has those. The first row is: %s",
                    cells);
}

/* Where no line names a position, the header is the line above the first row, if that fits. */
static hxs_status name_columns(name_list *names, sample_line *header, header_search *search,
                               hxs_error *err) {
    sample_line data = search->data;
    *header = search->header.found ? search->header : data.found ? search->above : search->opening;
    if (header->found) {
        bool by_place = !search->header.found && data.found;
        *header = split_line(search, header->start, by_place ? data.separator : header->separator);
        if (!by_place || (header->width >= data.width && !holds_numbers(&search->record)))
            return list_cells(names, &search->record, err);
        /* It is a row without a position, or a title. */
        if (header->width == data.width)
            data.start =
                search->opening.width == data.width ? search->opening.start : header->start;
    }
    if (!data.found)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "it has only blank rows, and no header; export it again");
    *header = split_line(search, data.start, data.separator);
    header->next = data.start;
    if (!search->numbers[0])
        return refuse_headerless(&search->record, err);
    for (size_t i = 0; i < header->width; i++) {
        char name[32];
        int length = snprintf(name, sizeof name, "column %zu", i + 1);
        HXS_TRY(name_list_add(names, (hxs_span){name, (size_t)length}, err));
    }
    return HXS_OK;
}

/* Names the column of points, as the user would with --lat and --lon. */
static hxs_status choose_points(source_options *options, text_list names, header_search *search,
                                hxs_error *err) {
    split_line(search, search->first_point.start, search->first_point.separator);
    for (size_t i = 0; i < names.count; i++) {
        if (!is_point_at(&search->record, i))
            continue;
        if (options->lat)
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "both \"%.100s\" and \"%.100s\" hold points. Give one of them to both "
                            "--lat and --lon",
                            options->lat, names.items[i]);
        options->lat = options->lon = names.items[i];
    }
    return HXS_OK;
}

/* An export without rows has no point to show which column would hold them. */
static const char *shapes_by_name(text_list names) {
    static const char *const words[] = {"geom", "wkt", "point", "location"};
    for (size_t i = 0; i < names.count; i++)
        for (size_t word = 0; word < HXS_COUNT_OF(words); word++)
            if (strcasestr(names.items[i], words[word]))
                return names.items[i];
    return NULL;
}

hxs_status csv_read_header(csv_dialect *dialect, size_t *width, reader *from, hxs_error *err) {
    reader_input *file = &from->file;
    const source_options *options = file->options;
    HXS_AUTO_FREE hxs_span *cells = malloc(CSV_MOST_COLUMNS * sizeof *cells);
    if (!cells)
        return HXS_FAIL_MEMORY(err);
    header_search search = {options, &file->pending, .record = {cells, CSV_MOST_COLUMNS}};
    search.numbers[1] = column_number(options->lon);
    search.numbers[0] = search.numbers[1] ? column_number(options->lat) : 0;
    HXS_TRY(find_newline(&search.newline, file, err));
    HXS_TRY(search_lines(&search, file, err));

    HXS_AUTO(name_list_free) name_list names = {0};
    sample_line header;
    HXS_TRY(name_columns(&names, &header, &search, err));
    if (search.record.overflow)
        return HXS_FAIL(err, HXS_ERR_LIMIT, "it has over %d columns; leave some out",
                        CSV_MOST_COLUMNS);
    source_options chosen = *options;
    if (search.first_point.found)
        HXS_TRY(choose_points(&chosen, names.list, &search, err));
    else if (!search.header.found && !options->lat && !options->lon && input_ended(file->in) &&
             header.next == file->pending.size)
        chosen.lat = chosen.lon = shapes_by_name(names.list);
    HXS_TRY(columns_choose(&from->columns, names.list, COLUMNS_POINTS, &chosen, err));
    *dialect = (csv_dialect){header.separator, search.newline};
    *width = header.width;
    hxs_buffer *pending = &file->pending;
    file->line += (int64_t)count_byte(pending->data, header.next, search.newline);
    memmove(pending->data, pending->data + header.next, pending->size -= header.next);
    return HXS_OK;
}
