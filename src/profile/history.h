/* The journal sorted by window, to be replayed as often as the questions about it need. */
#ifndef HXS_HISTORY_H
#define HXS_HISTORY_H

#include "profile/journal.h"

typedef enum {
    HXS_COLUMN_PLACE,
    HXS_COLUMN_WEIGHT,
    HXS_COLUMN_ASSET,
    HXS_COLUMN_MOMENT,
    HXS_COLUMNS
} hxs_column;

typedef struct {
    hxs_spool spool;
    size_t offsets[HXS_COLUMNS]; /* SIZE_MAX for a column that it lacks */
} hxs_history;

/* `windows` are all of the flushed journal's, in the order wanted. Sets their first_row. */
hxs_status hxs_history_sort(hxs_history *out, const hxs_journal *journal, hxs_window *windows,
                            size_t memory_size, int threads, hxs_error *err);
void hxs_history_free(hxs_history *history);

/* Some rows of one window. A column that is absent or was not asked for is NULL. */
typedef struct {
    size_t count;
    const uint32_t *columns[HXS_COLUMNS];
} hxs_rows;

static inline uint64_t hxs_row_events(const hxs_rows *rows, size_t row) {
    return rows->columns[HXS_COLUMN_WEIGHT] ? rows->columns[HXS_COLUMN_WEIGHT][row] : 1;
}

/* Each call gets the index of the window. `wants` and `close` may be NULL. */
typedef struct {
    hxs_column last_column; /* those after it are not read */
    bool (*wants)(void *context, size_t window);
    hxs_status (*add)(void *context, size_t window, const hxs_rows *rows, hxs_error *err);
    hxs_status (*close)(void *context, size_t window, hxs_error *err);
} hxs_visitor;

/* Visits windows[first] up to windows[end]. Several threads may replay at once. */
hxs_status hxs_replay(const hxs_history *history, const hxs_window *windows, size_t first,
                      size_t end, const hxs_visitor *visitor, void *context, hxs_error *err);

#endif
