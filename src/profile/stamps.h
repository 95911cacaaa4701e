/* What is wrong with a sample's timestamps: strays, and rounding. Windows are in order of time. */
#ifndef HXS_STAMPS_H
#define HXS_STAMPS_H

#include "profile/journal.h"

int64_t hxs_events_in(const hxs_window *windows, size_t first, size_t end);

/* Narrows [*first, *end) to the body of the sample, without its strays. */
void hxs_find_body(const hxs_window *windows, size_t *first, size_t *end);

typedef struct {
    int64_t step_us;   /* that timestamps come in, if it is over half a window, or 0 */
    int64_t origin_us; /* the start of some window with such a timestamp */
    bool is_partial;   /* over 1% of the timestamps are finer */
} hxs_rounding;

hxs_rounding hxs_rounding_of(const hxs_window *windows, size_t count, int64_t window_us);
bool hxs_is_on_step(const hxs_rounding *rounding, const hxs_window *window);

#endif
