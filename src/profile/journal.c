#include "profile/journal.h"

hxs_status hxs_journal_open(hxs_journal *journal, int64_t window_us, bool assets,
                            size_t memory_size, hxs_error *err) {
    *journal = (hxs_journal){.window_us = window_us,
                             .row_words = assets ? HXS_ROW_WORDS : HXS_ROW_ASSET,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    while (window_us >> journal->moment_shift > UINT32_MAX)
        journal->moment_shift++;
    return hxs_spool_open(&journal->spool, memory_size, err);
}

static void free_windows(hxs_windows *windows) {
    free(windows->items);
    hxs_map_free(&windows->by_start);
}

static void free_lane(hxs_lane *lane) {
    free_windows(&lane->windows);
    free(lane->blocks);
    free(lane);
}

void hxs_journal_close(hxs_journal *journal) {
    for (hxs_lane *lane; (lane = journal->idle); free_lane(lane))
        journal->idle = lane->next_idle;
    for (size_t bin = 0; bin < HXS_JOURNAL_BINS; bin++)
        free(journal->bins[bin].blocks);
    free_windows(&journal->windows);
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

/* Never 0, which a map cannot hold. */
static uint64_t key_of(int64_t start_us) {
    return (uint64_t)start_us + (UINT64_C(1) << 62);
}

static hxs_status append_window(hxs_windows *windows, int64_t start_us, uint32_t id,
                                hxs_error *err) {
    HXS_TRY(HXS_GROW(windows->items, windows->capacity, windows->count + 1, err));
    windows->items[windows->count] =
        (hxs_window){.start_us = start_us, .first_us = INT64_MAX, .last_us = INT64_MIN, .id = id};
    return hxs_map_put(&windows->by_start, key_of(start_us), windows->count++, err);
}

static hxs_status number_window(size_t *id, hxs_windows *all, int64_t start_us, hxs_error *err) {
    if ((*id = hxs_map_get(&all->by_start, key_of(start_us))) != HXS_MAP_MISSING)
        return HXS_OK;
    if ((*id = all->count) + 1 >= (size_t)1 << HXS_WINDOW_BITS)
        return HXS_FAIL(err, HXS_ERR_LIMIT,
                        "the sample has over 67 million windows; use a longer window");
    return append_window(all, start_us, (uint32_t)*id, err);
}

static inline hxs_status find_window(hxs_window **out, hxs_lane *lane, hxs_journal *journal,
                                     int64_t time_us, hxs_error *err) {
    int64_t start_us = hxs_window_start(journal, time_us);
    size_t index = hxs_map_get(&lane->windows.by_start, key_of(start_us)), id;
    if (index == HXS_MAP_MISSING) {
        pthread_mutex_lock(&journal->lock);
        hxs_status status = number_window(&id, &journal->windows, start_us, err);
        pthread_mutex_unlock(&journal->lock);
        HXS_TRY(status);
        index = lane->windows.count;
        HXS_TRY(append_window(&lane->windows, start_us, (uint32_t)id, err));
    }
    *out = &lane->windows.items[index];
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

hxs_status hxs_lane_add(hxs_lane *lane, hxs_journal *journal, const uint32_t *places,
                        const uint32_t *assets, const int64_t *time_us, size_t count,
                        hxs_error *err) {
    const uint64_t window_us = (uint64_t)journal->window_us;
    const int shift = journal->moment_shift;
    for (size_t n = 0; n < count;) {
        if (places[n] == HXS_NO_ID) {
            n++;
            continue;
        }
        hxs_window *window;
        HXS_TRY(find_window(&window, lane, journal, time_at(time_us, n), err));

        /* The run of events that share this window, as far as its block has room. */
        hxs_window own = *window; /* stays in registers */
        size_t bin = own.id % HXS_JOURNAL_BINS, first = n;
        size_t end = HXS_MIN(count, n + HXS_BLOCK_ROWS - lane->filled[bin]);
        uint32_t *row = block_of(lane, journal, bin) + lane->filled[bin];
        for (; n < end && places[n] != HXS_NO_ID; n++, row++) {
            int64_t time = time_at(time_us, n);
            uint64_t into_us = (uint64_t)time - (uint64_t)own.start_us;
            if (into_us >= window_us)
                break;
            note_time(&own, time);
            row[HXS_ROW_TAG * HXS_BLOCK_ROWS] = own.id;
            row[HXS_ROW_PLACE * HXS_BLOCK_ROWS] = places[n];
            if (assets) {
                row[HXS_ROW_ASSET * HXS_BLOCK_ROWS] = assets[n];
                row[HXS_ROW_MOMENT * HXS_BLOCK_ROWS] = (uint32_t)(into_us >> shift);
            }
        }
        *window = own;
        HXS_TRY(count_rows(lane, journal, window, n - first, 0, err));
    }
    return HXS_OK;
}

hxs_status hxs_lane_add_count(hxs_lane *lane, hxs_journal *journal, const hxs_window *times,
                              uint32_t place, uint32_t asset, int64_t events, hxs_error *err) {
    hxs_window *window;
    HXS_TRY(find_window(&window, lane, journal, times->first_us, err));
    note_times(window, times);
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

hxs_status hxs_journal_flush(hxs_journal *journal, hxs_error *err) {
    for (hxs_lane *lane; (lane = journal->idle); free_lane(lane)) {
        for (size_t bin = 0; bin < HXS_JOURNAL_BINS; bin++) {
            if (lane->filled[bin])
                HXS_TRY(file_block(lane, journal, bin, err));
        }
        for (size_t n = 0; n < lane->windows.count; n++) {
            const hxs_window *own = &lane->windows.items[n];
            hxs_window *window = &journal->windows.items[own->id];
            note_times(window, own);
            window->events += own->events;
            window->rows += own->rows;
        }
        journal->idle = lane->next_idle;
    }
    return HXS_OK;
}
