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

static void scatter(bench *room, const uint32_t *rows, size_t count, size_t words, bool weighted) {
    uint32_t *restrict sorted = room->sorted, *restrict ends = room->ends;
    size_t capacity = room->capacity;
    for (const uint32_t *row = rows; row < rows + count * words; row += words) {
        size_t at = ends[(row[HXS_ROW_TAG] & WINDOW_MASK) / HXS_JOURNAL_BINS]++;
        sorted[HXS_COLUMN_PLACE * capacity + at] = row[HXS_ROW_PLACE];
        if (weighted)
            sorted[HXS_COLUMN_WEIGHT * capacity + at] = 1U << (row[HXS_ROW_TAG] >> HXS_WINDOW_BITS);
        if (words == HXS_ROW_WORDS) {
            sorted[HXS_COLUMN_ASSET * capacity + at] = row[HXS_ROW_ASSET];
            sorted[HXS_COLUMN_MOMENT * capacity + at] = row[HXS_ROW_MOMENT];
        }
    }
}

/* A counting sort of some blocks. Each window's share then goes to its place in the history. */
static hxs_status sort_blocks(sorting *job, bench *room, size_t bin, const hxs_block *blocks,
                              size_t count, hxs_error *err) {
    size_t words = job->journal->row_words;
    const void *views[SORT_BLOCKS];
    memset(room->ends, 0, room->window_count * sizeof *room->ends);
    for (size_t n = 0, used = 0; n < count; used += blocks[n++].rows * words) {
        HXS_TRY(hxs_spool_view(&views[n], &job->journal->spool, blocks[n].offset,
                               blocks[n].rows * words * sizeof(uint32_t), room->unsorted + used,
                               err));
        const uint32_t *rows = views[n];
        for (size_t row = 0; row < blocks[n].rows; row++)
            room->ends[(rows[row * words + HXS_ROW_TAG] & WINDOW_MASK) / HXS_JOURNAL_BINS]++;
    }
    for (uint32_t n = 0, start = 0; n < room->window_count; n++) {
        start += room->ends[n];
        room->ends[n] = start - room->ends[n];
    }
    for (size_t n = 0; n < count; n++)
        scatter(room, views[n], blocks[n].rows, words, job->journal->weighted);

    for (size_t n = 0, start = 0; n < room->window_count; start = room->ends[n++]) {
        size_t rows = room->ends[n] - start, *next = &job->next_row[n * HXS_JOURNAL_BINS + bin];
        for (size_t column = 0; rows && column < HXS_COLUMNS; column++) {
            size_t offset = job->history->offsets[column];
            if (offset != ABSENT)
                HXS_TRY(hxs_spool_write(&job->history->spool, offset + *next * sizeof(uint32_t),
                                        room->sorted + column * room->capacity + start,
                                        rows * sizeof(uint32_t), err));
        }
        *next += rows;
    }
    return HXS_OK;
}

static hxs_status sort_bins(void *context, size_t thread, hxs_error *err) {
    (void)thread;
    sorting *job = context;
    HXS_AUTO(free_bench)
    bench room = {.capacity = SORT_BLOCKS * HXS_BLOCK_ROWS + 16,
                  .window_count = job->journal->windows.count / HXS_JOURNAL_BINS + 1};
    HXS_TRY(HXS_NEW(room.unsorted, room.capacity * HXS_ROW_WORDS, err));
    HXS_TRY(HXS_NEW(room.sorted, room.capacity * HXS_COLUMNS, err));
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
    HXS_TRY(HXS_NEW(next_row, journal->windows.count + HXS_JOURNAL_BINS, err));
    size_t rows = 0, size = 0;
    for (size_t n = 0; n < journal->windows.count; rows += windows[n++].rows)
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
