/* One open file, of any format. Cutting a piece off it is quick and serial; turning pieces into
 * events is the real work, and runs on many threads at once. */
#ifndef HXS_SOURCE_READER_H
#define HXS_SOURCE_READER_H

#include <arrow-adbc/adbc.h>

#include "source/input.h"
#include "source/rows.h"

enum {
    PIECE_BYTES = 1 << 20,
    PIECE_ARRAYS = 8,
};

/* Whole records. Starts zeroed, and is used again and again. */
typedef struct {
    row_place first;
    bool is_last;
    double progress; /* through the file, from 0 to 1 */

    hxs_buffer text;   /* CSV and JSON; followed by INPUT_PADDING bytes */
    hxs_span *records; /* JSON other than JSON Lines */
    size_t record_count, record_capacity;
    struct ArrowArray arrays[PIECE_ARRAYS]; /* Parquet */
    size_t array_count;
} file_piece;

/* What the readers of one list of files share. */
typedef struct {
    const source_options *options;
    const file_list *files;
    struct parquet_session *parquet;
} reader_context;

/* What every reader starts from. */
typedef struct {
    const source_options *options;
    struct parquet_session *parquet;
    size_t index; /* in the list */
    input *in;
    int64_t size;       /* of the file, or -1 */
    hxs_buffer pending; /* read, but in no piece yet */
    int64_t line;       /* where `pending` starts */
} reader_input;

typedef struct reader reader;

typedef struct {
    size_t size; /* of the format's own struct */

    /* Chooses the columns. `close` is called even if this fails. */
    hxs_status (*start)(reader *from, hxs_error *err);
    hxs_status (*cut)(reader *from, file_piece *piece, hxs_error *err);

    /* Adds the piece's rows to `rows`, or points *whole at the piece's own arrays. */
    hxs_status (*parse)(const reader *from, file_piece *piece, row_batch *rows, hxs_events *whole,
                        hxs_error *err);
    void (*close)(reader *from); /* or NULL */
} reader_calls;

/* The first member of each format's own struct. */
struct reader {
    const reader_calls *calls;
    reader_input file;
    column_choice columns;
    size_t users; /* the file source's own */
};

/* Tells the format by the contents. *out is NULL if the file is empty. Several threads may open
 * files at once, but the readers of one context are cut one after another. */
hxs_status reader_open(reader **out, const reader_context *context, size_t index, hxs_error *err);
void reader_close(reader **from);

extern const reader_calls csv_calls, json_calls, parquet_calls;

/* Reads on, for a reader that needs to see more than `pending`. Fails beyond LONGEST_RECORD. */
hxs_status reader_read_more(reader_input *file, hxs_error *err);

/* Sets *size to the length of the whole records at the start of the piece's text. */
typedef hxs_status (*record_framer)(size_t *size, reader *from, file_piece *piece, hxs_error *err);

/* `cut` for text: reads about PIECE_BYTES, and leaves a last, partial record pending. */
hxs_status reader_cut_text(reader *from, file_piece *piece, record_framer frame, char newline,
                           hxs_error *err);

/* Gives back what the piece borrowed, and keeps its memory. */
void file_piece_clear(file_piece *piece);
void file_piece_free(file_piece *piece);

#endif
