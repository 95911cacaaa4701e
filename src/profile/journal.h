/* The first pass: a few bytes for each event, filed by window as it arrives, in any order.
 *
 * Each thread writes through a lane of its own. A lane deals rows into bins by their window, so
 * that all the rows of one window can later be found in one small share of the journal. */
#ifndef HXS_JOURNAL_H
#define HXS_JOURNAL_H

#include "profile/interner.h"
#include "profile/spool.h"

#define HXS_JOURNAL_BINS 256
#define HXS_BLOCK_ROWS 1024
#define HXS_WINDOW_BITS 26
#define HXS_MAX_EVENTS (INT64_C(1) << (64 - HXS_WINDOW_BITS))

/* Times beyond this, 73,000 years from the epoch, count as missing. */
#define HXS_MAX_TIME_US (INT64_C(1) << 61)

/* The columns of a block. The last two are there only with assets. The tag is the window's id,
 * below a power of two: the number of events that the row stands for. */
enum { HXS_ROW_TAG, HXS_ROW_PLACE, HXS_ROW_ASSET, HXS_ROW_MOMENT, HXS_ROW_WORDS };

/* A window, or several in a row. Events without a time have one whose times are HXS_NO_TIME.
 * Those stamped with a window's very start have one apart from the rest, since they may have been
 * rounded down to it from much later. */
typedef struct {
    int64_t start_us;
    int64_t first_us, last_us;
    int64_t events;
    size_t rows;
    size_t first_row; /* once sorted */
    uint32_t id;
    bool varied; /* it has more than two distinct times */
} hxs_window;

typedef struct hxs_lane {
    struct hxs_lane *next_idle;
    hxs_window **pages; /* its own counts since it was last flushed, by id; NULL if unused */
    size_t page_count;
    uint32_t filled[HXS_JOURNAL_BINS];
    uint32_t *blocks; /* one for each bin */
} hxs_lane;

/* Filed a column at a time. If all its rows have one tag, as in a stream that is in order of time,
 * that column is left out. */
typedef struct {
    size_t offset;
    uint32_t rows;
    uint32_t tag; /* of every row, or HXS_MIXED_TAGS */
} hxs_block;
#define HXS_MIXED_TAGS UINT32_MAX

typedef struct {
    hxs_block *blocks;
    size_t count, capacity;
} hxs_bin;

typedef struct {
    int64_t window_us;
    size_t row_words;
    int moment_shift; /* fits a time within its window into a word */
    hxs_spool spool;
    hxs_interner window_ids;

    pthread_mutex_t lock; /* for the rest */
    size_t size;
    hxs_bin bins[HXS_JOURNAL_BINS];
    hxs_window *windows; /* by id, as of the last flush */
    size_t window_count, window_capacity;
    hxs_lane *idle;
    atomic_bool weighted; /* some rows are counts from a partial profile, and have no moment */
} hxs_journal;

hxs_status hxs_journal_open(hxs_journal *journal, int64_t window_us, bool assets,
                            size_t memory_size, hxs_error *err);
void hxs_journal_close(hxs_journal *journal);

hxs_status hxs_lane_take(hxs_lane **out, hxs_journal *journal, hxs_error *err);
void hxs_lane_return(hxs_lane *lane, hxs_journal *journal);

/* A row for each event whose place is not HXS_NO_ID, of at most HXS_INTERN_BATCH. `time_us` may be
 * NULL. */
hxs_status hxs_lane_add(hxs_lane *lane, hxs_journal *journal, const uint32_t *places,
                        const uint32_t *assets, const int64_t *time_us, size_t count,
                        hxs_error *err);

/* The lane's window for events that `times` (its first, last and varied) describes. */
hxs_status hxs_lane_window(hxs_window **out, hxs_lane *lane, hxs_journal *journal,
                           const hxs_window *times, hxs_error *err);

/* Adds `events` at once to such a window. */
hxs_status hxs_lane_add_count(hxs_lane *lane, hxs_journal *journal, hxs_window *window,
                              uint32_t place, uint32_t asset, int64_t events, hxs_error *err);

/* Empties every lane into the bins and windows. All lanes must have been returned. */
hxs_status hxs_journal_flush(hxs_journal *journal, hxs_error *err);

/* The start of the window that holds a time, or HXS_NO_TIME. */
int64_t hxs_window_start(const hxs_journal *journal, int64_t time_us);

#endif
