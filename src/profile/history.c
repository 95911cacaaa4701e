#include "profile/history.h"

#include "profile/jobs.h"

#define SORT_BLOCKS 128
#define READ_ROWS 32768
#define WINDOW_MASK ((1U << HXS_WINDOW_BITS) - 1)
#define ABSENT SIZE_MAX

typedef struct {
    hxs_history *history;
    const hxs_journal *journal;
    size_t *next_row; /* by window id */
    atomic_size_t next_bin;
} sorting;

/* One thread's room for sorting a run of one bin's blocks. */
typedef struct {
    uint32_t *unsorted, *sorted;
    size_t capacity; /* rows */
    uint32_t *ends;  /* for each of the bin's windows */
    size_t window_count;
} bench;

static void free_bench(bench *room) {
    free(room->unsorted);
    free(room->sorted);
    free(room->ends);
}

static size_t window_in_bin(uint32_t tag) {
    return (tag & WINDOW_MASK) / HXS_JOURNAL_BINS;
}

/* Appends rows to a window. Their columns are `stride` apart, from the place on. */
static hxs_status place_rows(sorting *job, size_t window_id, const uint32_t *columns, size_t stride,
                             size_t rows, hxs_error *err) {
    size_t *next = &job->next_row[window_id];
    for (size_t column = 0; rows && column < HXS_COLUMNS; column++) {
        size_t offset = job->history->offsets[column];
        if (offset == ABSENT)
            continue;
        HXS_TRY(hxs_spool_write(&job->history->spool, offset + *next * sizeof *columns, columns,
                                rows * sizeof *columns, err));
        columns += stride;
    }
    if (rows)
        *next += rows;
    return HXS_OK;
}

/* Keeps only the columns that the history has, as place_rows() expects. */
static void scatter(bench *room, const hxs_journal *journal, hxs_block block,
                    const uint32_t *words) {
    bool mixed = block.tag == HXS_MIXED_TAGS, weighted = journal->weighted;
    const uint32_t *places = mixed ? words + block.rows : words;
    size_t others = journal->row_words == HXS_ROW_WORDS ? 2 - weighted : 0, stride = room->capacity;
    for (size_t n = 0; n < block.rows; n++) {
        uint32_t tag = mixed ? words[n] : block.tag;
        uint32_t *out = room->sorted + room->ends[window_in_bin(tag)]++;
        *out = places[n];
        if (weighted)
            *(out += stride) = 1U << (tag >> HXS_WINDOW_BITS);
        for (size_t column = 1; column <= others; column++)
            *(out += stride) = places[column * block.rows + n];
    }
}

/* A counting sort of some blocks. One that holds single events of one window needs none. */
static hxs_status sort_blocks(sorting *job, bench *room, size_t bin, const hxs_block *blocks,
                              size_t count, hxs_error *err) {
    const hxs_journal *journal = job->journal;
    const void *views[SORT_BLOCKS];
    uint32_t *scratch = room->unsorted;
    memset(room->ends, 0, room->window_count * sizeof *room->ends);
    for (size_t n = 0; n < count; n++) {
        hxs_block block = blocks[n];
        bool mixed = block.tag == HXS_MIXED_TAGS;
        size_t words = block.rows * (journal->row_words - !mixed);
        HXS_TRY(hxs_spool_view(&views[n], &journal->spool, block.offset, words * sizeof *scratch,
                               scratch, err));
        const uint32_t *tags = views[n];
        if (!mixed && !journal->weighted) {
            HXS_TRY(place_rows(job, block.tag, views[n], block.rows, block.rows, err));
            views[n] = NULL;
            continue;
        }
        scratch += words;
        for (size_t row = 0; row < block.rows; row++)
            room->ends[window_in_bin(mixed ? tags[row] : block.tag)]++;
    }
    for (uint32_t n = 0, start = 0; n < room->window_count; n++) {
        start += room->ends[n];
        room->ends[n] = start - room->ends[n];
    }
    for (size_t n = 0; n < count; n++) {
        if (views[n])
            scatter(room, journal, blocks[n], views[n]);
    }
    for (size_t n = 0, start = 0; n < room->window_count; start = room->ends[n++])
        HXS_TRY(place_rows(job, n * HXS_JOURNAL_BINS + bin, room->sorted + start, room->capacity,
                           room->ends[n] - start, err));
    return HXS_OK;
}

static hxs_status sort_bins(void *context, size_t thread, hxs_error *err) {
    (void)thread;
    sorting *job = context;
    HXS_AUTO(free_bench)
    bench room = {.capacity = SORT_BLOCKS * HXS_BLOCK_ROWS + 16,
                  .window_count = job->journal->window_count / HXS_JOURNAL_BINS + 1};
    HXS_TRY(HXS_NEW_UNSET(room.unsorted, room.capacity * HXS_ROW_WORDS, err));
    HXS_TRY(HXS_NEW_UNSET(room.sorted, room.capacity * HXS_COLUMNS, err));
    HXS_TRY(HXS_NEW(room.ends, room.window_count, err));
    for (size_t number; (number = job->next_bin++) < HXS_JOURNAL_BINS;) {
        const hxs_bin *bin = &job->journal->bins[number];
        for (size_t at = 0; at < bin->count; at += SORT_BLOCKS)
            HXS_TRY(sort_blocks(job, &room, number, bin->blocks + at,
                                HXS_MIN(bin->count - at, SORT_BLOCKS), err));
    }
    return HXS_OK;
}

hxs_status hxs_history_sort(hxs_history *out, const hxs_journal *journal, hxs_window *windows,
                            size_t memory_size, int threads, hxs_error *err) {
    HXS_AUTO_FREE size_t *next_row = NULL;
    HXS_TRY(HXS_NEW(next_row, journal->window_count + HXS_JOURNAL_BINS, err));
    size_t rows = 0, size = 0;
    for (size_t n = 0; n < journal->window_count; rows += windows[n++].rows)
        next_row[windows[n].id] = windows[n].first_row = rows;

    bool assets = journal->row_words == HXS_ROW_WORDS;
    const bool present[HXS_COLUMNS] = {true, journal->weighted, assets,
                                       assets && !journal->weighted};
    for (size_t column = 0; column < HXS_COLUMNS; column++) {
        out->offsets[column] = present[column] ? size : ABSENT;
        size += present[column] ? rows * sizeof(uint32_t) : 0;
    }
    HXS_TRY(hxs_spool_open(&out->spool, HXS_MIN(size, memory_size), err));
    sorting job = {.history = out, .journal = journal, .next_row = next_row};
    return hxs_run_jobs(sort_bins, &job, (size_t)HXS_MIN(threads, 16), threads, err);
}

void hxs_history_free(hxs_history *history) {
    hxs_spool_close(&history->spool);
}

/* The rows that were read last, which may serve many small windows. */
typedef struct {
    const hxs_history *history;
    hxs_column last_column;
    size_t start, end, limit;
    const void *columns[HXS_COLUMNS];
    uint32_t *scratch;
} cursor;

static hxs_status read_rows(hxs_rows *out, cursor *at, size_t row, size_t end, hxs_error *err) {
    bool reload = row < at->start || row >= at->end;
    if (reload) {
        at->start = row;
        at->end = HXS_MIN(row + READ_ROWS, at->limit);
    }
    *out = (hxs_rows){.count = HXS_MIN(end, at->end) - row};
    for (size_t column = 0; column <= at->last_column; column++) {
        size_t offset = at->history->offsets[column];
        if (offset == ABSENT)
            continue;
        if (reload)
            HXS_TRY(hxs_spool_view(
                &at->columns[column], &at->history->spool, offset + row * sizeof(uint32_t),
                (at->end - row) * sizeof(uint32_t), at->scratch + column * READ_ROWS, err));
        out->columns[column] = (const uint32_t *)at->columns[column] + (row - at->start);
    }
    return HXS_OK;
}

hxs_status hxs_replay(const hxs_history *history, const hxs_window *windows, size_t first,
                      size_t end, const hxs_visitor *visitor, void *context, hxs_error *err) {
    if (first == end)
        return HXS_OK;
    HXS_AUTO_FREE uint32_t *scratch = malloc(sizeof *scratch * HXS_COLUMNS * READ_ROWS);
    if (!scratch)
        return HXS_FAIL_MEMORY(err);
    cursor at = {.history = history,
                 .last_column = visitor->last_column,
                 .limit = windows[end - 1].first_row + windows[end - 1].rows,
                 .scratch = scratch};
    for (size_t n = first; n < end; n++) {
        if (visitor->wants && !visitor->wants(context, n))
            continue;
        hxs_rows rows;
        size_t end_row = windows[n].first_row + windows[n].rows;
        for (size_t row = windows[n].first_row; row < end_row; row += rows.count) {
            HXS_TRY(read_rows(&rows, &at, row, end_row, err));
            HXS_TRY(visitor->add(context, n, &rows, err));
        }
        if (visitor->close)
            HXS_TRY(visitor->close(context, n, err));
    }
    return HXS_OK;
}
