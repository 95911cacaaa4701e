#include "source/reader.h"

#include "source/byte_search.h"

enum { HEAD_BYTES = 64 << 10, TELLING_BYTES = 8 };

static hxs_status fail_too_long(const reader_input *file, hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_LIMIT,
                    "line %lld starts a record of over %d MiB. Check that the file is CSV or JSON, "
                    "with one event in each row or object",
                    (long long)file->line, LONGEST_RECORD >> 20);
}

hxs_status reader_read_more(reader_input *file, hxs_error *err) {
    if (file->pending.size > LONGEST_RECORD)
        return fail_too_long(file, err);
    return input_read(file->in, &file->pending, HXS_MAX(file->pending.size, HEAD_BYTES), err);
}

static bool starts_with(hxs_span text, const char *magic) {
    return text.size >= strlen(magic) && memcmp(text.data, magic, strlen(magic)) == 0;
}

static hxs_status refuse_other_formats(hxs_span head, hxs_error *err) {
    static const char utf16[] = "UTF-16 text. Save it as UTF-8, or pipe it through "
                                "`iconv -f UTF-16 -t UTF-8`";
    static const struct {
        const char *magic, *advice;
    } others[] = {
        {"\xff\xfe", utf16},
        {"\xfe\xff", utf16},
        {"PK\x03\x04", "a zip archive or a workbook. Save it as CSV, or pipe it from `unzip -p`"},
        {"BZh91AY", "bzip2 data. Pipe it from `bzcat`"},
        {"\xfd\x37zXZ", "xz data. Pipe it from `xzcat`"},
        {"<?xml", "XML. Convert it to CSV, JSON or Parquet"},
    };
    for (size_t i = 0; i < HXS_COUNT_OF(others); i++)
        if (starts_with(head, others[i].magic))
            return HXS_FAIL(err, HXS_ERR_INPUT, "it is %s", others[i].advice);
    if (memchr(head.data, '\0', HXS_MIN(head.size, 64)))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "it is neither UTF-8 text nor Parquet. Convert it to CSV, JSON or Parquet");
    return HXS_OK;
}

/* A CSV header may start with a bracket too, as in [lat],[lon]. */
static bool looks_like_json(const char *text) {
    const char *after = text + 1 + strspn(text + 1, " \t\r\n");
    return *text == '\x1e' || ((*text == '{' || *text == '[') && strchr("\"{}[]", *after));
}

static hxs_status tell_format(const reader_calls **calls, reader_input *file, hxs_error *err) {
    static const char parquet_magic[] = "PAR1";
    hxs_buffer *head = &file->pending;
    while (head->size < strlen(parquet_magic) && !input_ended(file->in))
        HXS_TRY(input_read(file->in, head, strlen(parquet_magic), err));
    if (starts_with(hxs_buffer_span(head), parquet_magic)) {
        *calls = &parquet_calls;
        return HXS_OK;
    }
    size_t blank;
    do {
        HXS_TRY(reader_read_more(file, err));
        if (starts_with(hxs_buffer_span(head), "\xef\xbb\xbf"))
            memset(head->data, ' ', 3);
        blank = strspn(head->data, " \t\r\n");
    } while (head->size < blank + TELLING_BYTES && !input_ended(file->in));
    /* Comment lines may stand above JSON as well. */
    char *text = head->data + blank;
    while ((*text == '#' || strncmp(text, "//", 2) == 0) && strchr(text, '\n'))
        text = strchr(text, '\n') + strspn(strchr(text, '\n'), " \t\r\n");
    *calls = blank == head->size ? NULL : looks_like_json(text) ? &json_calls : &csv_calls;
    for (char *at = head->data; *calls == &json_calls && at < text; at++)
        *at = *at == '\n' ? '\n' : ' ';
    return refuse_other_formats(hxs_buffer_span(head), err);
}

static void reader_input_free(reader_input *file) {
    input_close(&file->in);
    hxs_buffer_free(&file->pending);
}

hxs_status reader_open(reader **out, const reader_context *context, size_t index, hxs_error *err) {
    const listed_file *listed = &context->files->items[index];
    *out = NULL;
    HXS_AUTO(reader_input_free)
    reader_input file = {context->options, context->parquet, index, .size = listed->size,
                         .line = 1};
    HXS_TRY(input_open(&file.in, listed, err));
    const reader_calls *calls;
    HXS_TRY(tell_format(&calls, &file, err));
    if (!calls)
        return HXS_OK;
    if (!(*out = calloc(1, calls->size)))
        return HXS_FAIL_MEMORY(err);
    **out = (reader){calls, file, .users = 1};
    file = (reader_input){0};
    hxs_status status = calls->start(*out, err);
    if (status != HXS_OK || (*out)->columns.count == 0)
        reader_close(out);
    return status;
}

void reader_close(reader **from) {
    if (!*from)
        return;
    if ((*from)->calls->close)
        (*from)->calls->close(*from);
    reader_input_free(&(*from)->file);
    column_choice_free(&(*from)->columns);
    free(*from);
    *from = NULL;
}

hxs_status reader_cut_text(reader *from, file_piece *piece, record_framer frame, char newline,
                           hxs_error *err) {
    reader_input *file = &from->file;
    hxs_buffer *text = &piece->text;
    piece->first.line = piece->first.offset = file->line;
    hxs_buffer_add(text, file->pending.data, file->pending.size);
    /* What a pipe has delivered goes out before the wait for more. */
    size_t size = 0, wanted = file->size < 0 ? 0 : PIECE_BYTES;
    for (;; wanted = HXS_MAX(text->size, PIECE_BYTES)) {
        HXS_TRY(input_read(file->in, text, wanted, err));
        /* Its writer may be in the middle of the last line. */
        while (input_ended(file->in) && input_has_grown(file->in) && text->size &&
               text->data[text->size - 1] != newline)
            text->size--;
        HXS_TRY(frame(&size, from, piece, err));
        if (size || input_ended(file->in))
            break;
        if (text->size > LONGEST_RECORD)
            return fail_too_long(file, err);
    }
    file->pending.size = 0;
    hxs_buffer_add(&file->pending, text->data + size, text->size - size);
    text->size = size;
    text->data[size] = newline;
    file->line += (int64_t)count_byte(text->data, size, newline);
    piece->is_last = input_ended(file->in);
    piece->progress = (double)input_position(file->in) / (double)file->size;
    HXS_TRY(hxs_buffer_status(text, err));
    return hxs_buffer_status(&file->pending, err);
}

void file_piece_clear(file_piece *piece) {
    for (size_t i = 0; i < piece->array_count; i++)
        piece->arrays[i].release(&piece->arrays[i]);
    piece->array_count = piece->record_count = piece->text.size = 0;
    piece->is_last = false;
}

void file_piece_free(file_piece *piece) {
    file_piece_clear(piece);
    hxs_buffer_free(&piece->text);
    free(piece->records);
}
