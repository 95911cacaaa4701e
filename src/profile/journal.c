#include "profile/journal.h"

#define PAGE_WINDOWS 128

hxs_status hxs_journal_open(hxs_journal *journal, int64_t window_us, bool assets,
                            size_t memory_size, hxs_error *err) {
    *journal = (hxs_journal){.window_us = window_us,
                             .row_words = assets ? HXS_ROW_WORDS : HXS_ROW_ASSET,
                             .window_ids = HXS_INTERNER_INIT(64, (1U << HXS_WINDOW_BITS) - 1,
                                                             "windows; use a longer window"),
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    while (window_us >> journal->moment_shift > UINT32_MAX)
        journal->moment_shift++;
    return hxs_spool_open(&journal->spool, memory_size, err);
}

static void free_lane(hxs_lane *lane) {
    for (size_t page = 0; page < lane->page_count; page++)
        free(lane->pages[page]);
    free((void *)lane->pages);
    free(lane->blocks);
    free(lane);
}

void hxs_journal_close(hxs_journal *journal) {
    for (hxs_lane *lane; (lane = journal->idle); free_lane(lane))
        journal->idle = lane->next_idle;
    for (size_t bin = 0; bin < HXS_JOURNAL_BINS; bin++)
        free(journal->bins[bin].blocks);
    free(journal->windows);
    hxs_interner_free(&journal->window_ids);
    hxs_spool_close(&journal->spool);
}

/* A cache line apart from a power of two, so that the blocks do not compete for one cache set. */
static size_t block_stride(const hxs_journal *journal) {
    return HXS_BLOCK_ROWS * journal->row_words + 16;
}

hxs_status hxs_lane_take(hxs_lane **out, hxs_journal *journal, hxs_error *err) {
    pthread_mutex_lock(&journal->lock);
    if ((*out = journal->idle))
        journal->idle = (*out)->next_idle;
    pthread_mutex_unlock(&journal->lock);
    if (*out)
        return HXS_OK;
    HXS_TRY(HXS_NEW(*out, 1, err));
    hxs_status status =
        HXS_NEW_UNSET((*out)->blocks, HXS_JOURNAL_BINS * block_stride(journal), err);
    if (status != HXS_OK)
        free(*out);
    return status;
}

void hxs_lane_return(hxs_lane *lane, hxs_journal *journal) {
    pthread_mutex_lock(&journal->lock);
    lane->next_idle = journal->idle;
    journal->idle = lane;
    pthread_mutex_unlock(&journal->lock);
}

int64_t hxs_window_start(const hxs_journal *journal, int64_t time_us) {
    if (time_us < -HXS_MAX_TIME_US || time_us > HXS_MAX_TIME_US)
        return HXS_NO_TIME;
    int64_t into = time_us % journal->window_us;
    return time_us - into - (into < 0 ? journal->window_us : 0);
}

/* Never 0, which an interner cannot hold. */
static uint64_t key_of(int64_t start_us, int64_t time_us) {
    return (uint64_t)start_us + (time_us != start_us) + (UINT64_C(1) << 62);
}

static hxs_window empty_window(size_t id) {
    return (hxs_window){.first_us = INT64_MAX, .last_us = INT64_MIN, .id = (uint32_t)id};
}

static hxs_status add_page(hxs_lane *lane, size_t page, hxs_error *err) {
    size_t known = lane->page_count;
    HXS_TRY(HXS_GROW(lane->pages, lane->page_count, page + 1, err));
    while (known < lane->page_count)
        lane->pages[known++] = NULL;
    HXS_TRY(HXS_NEW_UNSET(lane->pages[page], PAGE_WINDOWS, err));
    for (size_t n = 0; n < PAGE_WINDOWS; n++)
        lane->pages[page][n] = empty_window(page * PAGE_WINDOWS + n);
    return HXS_OK;
}

static hxs_status find_windows(hxs_window **found, hxs_lane *lane, hxs_journal *journal,
                               const uint64_t *keys, size_t count, hxs_error *err) {
    uint32_t ids[HXS_INTERN_BATCH];
    HXS_TRY(hxs_intern(&journal->window_ids, ids, NULL, keys, NULL, count, err));
    for (size_t n = 0; n < count; n++) {
        size_t page = ids[n] / PAGE_WINDOWS;
        if (page >= lane->page_count || !lane->pages[page])
            HXS_TRY(add_page(lane, page, err));
        found[n] = &lane->pages[page][ids[n] % PAGE_WINDOWS];
        __builtin_prefetch(found[n]);
    }
    return HXS_OK;
}

static inline void note_time(hxs_window *window, int64_t time_us) {
    if (!window->varied)
        window->varied = window->first_us < window->last_us && time_us != window->first_us &&
                         time_us != window->last_us;
    window->first_us = HXS_MIN(window->first_us, time_us);
    window->last_us = HXS_MAX(window->last_us, time_us);
}

static void note_times(hxs_window *window, const hxs_window *times) {
    note_time(window, times->first_us);
    note_time(window, times->last_us);
    window->varied |= times->varied;
}

static uint32_t *block_of(const hxs_lane *lane, const hxs_journal *journal, size_t bin) {
    return lane->blocks + bin * block_stride(journal);
}

static hxs_status file_block(hxs_lane *lane, hxs_journal *journal, size_t number, hxs_error *err) {
    uint32_t *words = block_of(lane, journal, number), rows = lane->filled[number], mixed = 0;
    lane->filled[number] = 0;
    for (size_t n = 1; n < rows; n++)
        mixed |= words[n] ^ words[0];
    for (size_t column = 1; rows < HXS_BLOCK_ROWS && column < journal->row_words; column++)
        memmove(words + column * rows, words + column * HXS_BLOCK_ROWS, rows * sizeof *words);
    size_t size = rows * (journal->row_words - !mixed) * sizeof *words;

    hxs_bin *bin = &journal->bins[number];
    pthread_mutex_lock(&journal->lock);
    hxs_block block = {journal->size, rows, mixed ? HXS_MIXED_TAGS : words[0]};
    journal->size += size;
    hxs_status status = HXS_GROW(bin->blocks, bin->capacity, bin->count + 1, err);
    if (status == HXS_OK)
        bin->blocks[bin->count++] = block;
    pthread_mutex_unlock(&journal->lock);
    HXS_TRY(status);
    return hxs_spool_write(&journal->spool, block.offset, mixed ? words : words + rows, size, err);
}

static hxs_status count_rows(hxs_lane *lane, hxs_journal *journal, hxs_window *window, size_t rows,
                             int power, hxs_error *err) {
    size_t bin = window->id % HXS_JOURNAL_BINS;
    window->rows += rows;
    window->events += (int64_t)rows << power;
    lane->filled[bin] += (uint32_t)rows;
    return lane->filled[bin] == HXS_BLOCK_ROWS ? file_block(lane, journal, bin, err) : HXS_OK;
}

static inline int64_t time_at(const int64_t *time_us, size_t row) {
    int64_t time = time_us ? time_us[row] : HXS_NO_TIME;
    return time < -HXS_MAX_TIME_US || time > HXS_MAX_TIME_US ? HXS_NO_TIME : time;
}

/* Neighbouring rows that share a window. */
typedef struct {
    int64_t start_us;
    uint32_t first, end;
} run;

static size_t find_runs(run *runs, uint64_t *keys, const hxs_journal *journal,
                        const uint32_t *places, const int64_t *time_us, size_t count) {
    size_t found = 0;
    for (uint32_t n = 0; n < count;) {
        uint32_t first = n++;
        if (places[first] == HXS_NO_ID)
            continue;
        int64_t time = time_at(time_us, first), start_us = hxs_window_start(journal, time);
        uint64_t from_us = (uint64_t)start_us + (time != start_us);
        uint64_t length_us = time != start_us ? (uint64_t)journal->window_us - 1 : 1;
        while (n < count && (uint64_t)time_at(time_us, n) - from_us < length_us &&
               places[n] != HXS_NO_ID)
            n++;
        keys[found] = key_of(start_us, time);
        runs[found++] = (run){start_us, first, n};
    }
    return found;
}

hxs_status hxs_lane_add(hxs_lane *lane, hxs_journal *journal, const uint32_t *places,
                        const uint32_t *assets, const int64_t *time_us, size_t count,
                        hxs_error *err) {
    run runs[HXS_INTERN_BATCH];
    uint64_t keys[HXS_INTERN_BATCH];
    hxs_window *windows[HXS_INTERN_BATCH];
    size_t run_count = find_runs(runs, keys, journal, places, time_us, count);
    if (run_count > 0)
        HXS_TRY(find_windows(windows, lane, journal, keys, run_count, err));
    const int shift = journal->moment_shift;
    for (size_t r = 0; r < run_count; r += runs[r].first == runs[r].end) {
        /* As much of the run as its block has room for. */
        hxs_window *window = windows[r];
        uint32_t id = window->id, bin = id % HXS_JOURNAL_BINS, first = runs[r].first;
        uint32_t end = HXS_MIN(runs[r].end, first + HXS_BLOCK_ROWS - lane->filled[bin]);
        uint32_t *row = block_of(lane, journal, bin) + lane->filled[bin];
        for (uint32_t n = first; n < end; n++, row++) {
            int64_t time = time_at(time_us, n);
            note_time(window, time);
            row[HXS_ROW_TAG * HXS_BLOCK_ROWS] = id;
            row[HXS_ROW_PLACE * HXS_BLOCK_ROWS] = places[n];
            if (assets) {
                row[HXS_ROW_ASSET * HXS_BLOCK_ROWS] = assets[n];
                row[HXS_ROW_MOMENT * HXS_BLOCK_ROWS] =
                    (uint32_t)((time - runs[r].start_us) >> shift);
            }
        }
        runs[r].first = end;
        HXS_TRY(count_rows(lane, journal, window, end - first, 0, err));
    }
    return HXS_OK;
}

hxs_status hxs_lane_window(hxs_window **out, hxs_lane *lane, hxs_journal *journal,
                           const hxs_window *times, hxs_error *err) {
    uint64_t key = key_of(hxs_window_start(journal, times->last_us), times->last_us);
    HXS_TRY(find_windows(out, lane, journal, &key, 1, err));
    note_times(*out, times);
    return HXS_OK;
}

hxs_status hxs_lane_add_count(hxs_lane *lane, hxs_journal *journal, hxs_window *window,
                              uint32_t place, uint32_t asset, int64_t events, hxs_error *err) {
    while (events > 0) {
        int power = HXS_MIN(63 - __builtin_clzll((uint64_t)events), 31);
        size_t bin = window->id % HXS_JOURNAL_BINS;
        uint32_t *row = block_of(lane, journal, bin) + lane->filled[bin];
        const uint32_t words[] = {(uint32_t)power << HXS_WINDOW_BITS | window->id, place, asset, 0};
        for (size_t column = 0; column < HXS_MIN(journal->row_words, HXS_ROW_WORDS); column++)
            row[column * HXS_BLOCK_ROWS] = words[column];
        HXS_TRY(count_rows(lane, journal, window, 1, power, err));
        events -= INT64_C(1) << power;
    }
    return HXS_OK;
}

static void add_page_counts(hxs_journal *journal, const hxs_window *page) {
    for (const hxs_window *own = page; own < page + PAGE_WINDOWS; own++) {
        if (own->events == 0)
            continue;
        hxs_window *window = &journal->windows[own->id];
        note_times(window, own);
        window->start_us = hxs_window_start(journal, own->first_us);
        window->events += own->events;
        window->rows += own->rows;
    }
}

hxs_status hxs_journal_flush(hxs_journal *journal, hxs_error *err) {
    size_t count = journal->window_ids.count;
    HXS_TRY(HXS_GROW(journal->windows, journal->window_capacity, count, err));
    for (; journal->window_count < count; journal->window_count++)
        journal->windows[journal->window_count] = empty_window(journal->window_count);
    for (hxs_lane *lane; (lane = journal->idle); free_lane(lane)) {
        for (size_t bin = 0; bin < HXS_JOURNAL_BINS; bin++) {
            if (lane->filled[bin])
                HXS_TRY(file_block(lane, journal, bin, err));
        }
        for (size_t page = 0; page < lane->page_count; page++) {
            if (lane->pages[page])
                add_page_counts(journal, lane->pages[page]);
        }
        journal->idle = lane->next_idle;
    }
    return HXS_OK;
}
