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
    hxs_status status = HXS_NEW((*out)->blocks, HXS_JOURNAL_BINS * block_stride(journal), err);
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

static hxs_status file_block(hxs_lane *lane, hxs_journal *journal, size_t number, hxs_error *err) {
    hxs_bin *bin = &journal->bins[number];
    size_t rows = lane->filled[number], size = rows * journal->row_words * sizeof(uint32_t);
    lane->filled[number] = 0;
    pthread_mutex_lock(&journal->lock);
    size_t offset = journal->size;
    journal->size += size;
    hxs_status status = HXS_GROW(bin->blocks, bin->capacity, bin->count + 1, err);
    if (status == HXS_OK)
        bin->blocks[bin->count++] = (hxs_block){offset, rows};
    pthread_mutex_unlock(&journal->lock);
    HXS_TRY(status);
    return hxs_spool_write(&journal->spool, offset, lane->blocks + number * block_stride(journal),
                           size, err);
}

static inline hxs_status add_row(hxs_lane *lane, hxs_journal *journal, hxs_window *window,
                                 const uint32_t words[HXS_ROW_WORDS], hxs_error *err) {
    size_t bin = window->id % HXS_JOURNAL_BINS;
    uint32_t filled = lane->filled[bin]++;
    uint32_t *row = lane->blocks + bin * block_stride(journal) + filled * journal->row_words;
    row[HXS_ROW_TAG] = words[HXS_ROW_TAG] << HXS_WINDOW_BITS | window->id;
    row[HXS_ROW_PLACE] = words[HXS_ROW_PLACE];
    if (journal->row_words == HXS_ROW_WORDS) {
        row[HXS_ROW_ASSET] = words[HXS_ROW_ASSET];
        row[HXS_ROW_MOMENT] = words[HXS_ROW_MOMENT];
    }
    window->rows++;
    window->events += INT64_C(1) << words[HXS_ROW_TAG];
    return filled + 1 == HXS_BLOCK_ROWS ? file_block(lane, journal, bin, err) : HXS_OK;
}

hxs_status hxs_lane_add(hxs_lane *lane, hxs_journal *journal, const uint32_t *places,
                        const uint32_t *assets, const int64_t *time_us, size_t count,
                        hxs_error *err) {
    hxs_window *window = NULL;
    for (size_t n = 0; n < count; n++) {
        if (places[n] == HXS_NO_ID)
            continue;
        int64_t time = time_us ? time_us[n] : HXS_NO_TIME;
        time = time < -HXS_MAX_TIME_US || time > HXS_MAX_TIME_US ? HXS_NO_TIME : time;
        if (!window || (uint64_t)time - (uint64_t)window->start_us >= (uint64_t)journal->window_us)
            HXS_TRY(find_window(&window, lane, journal, time, err));
        note_time(window, time);
        uint32_t moment = (uint32_t)((time - window->start_us) >> journal->moment_shift);
        const uint32_t words[] = {0, places[n], assets ? assets[n] : 0, moment};
        HXS_TRY(add_row(lane, journal, window, words, err));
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
        HXS_TRY(
            add_row(lane, journal, window, (uint32_t[]){(uint32_t)power, place, asset, 0}, err));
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
