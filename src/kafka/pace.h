/* Holds a loop to a rate. */
#ifndef HXS_KAFKA_PACE_H
#define HXS_KAFKA_PACE_H

#include "base/base.h"

typedef struct {
    double per_s; /* 0 is no limit */
    double due_us;
} pace;

/* How many may go now, up to `most`, after a wait of at most a tenth of a second. */
static inline size_t pace_allows(pace *limit, size_t most) {
    enum { STEP_US = 2000, LONGEST_US = 100000 };
    if (limit->per_s <= 0)
        return most;
    double now_us = (double)hxs_steady_clock_us();
    /* Time spent idle earns no burst. */
    limit->due_us = limit->due_us ? HXS_MAX(limit->due_us, now_us - LONGEST_US) : now_us;
    if (limit->due_us > now_us) {
        hxs_sleep_us((int64_t)HXS_MIN(limit->due_us - now_us + STEP_US, LONGEST_US));
        now_us = (double)hxs_steady_clock_us();
    }
    if (limit->due_us > now_us)
        return 0;
    return (size_t)HXS_MIN(1 + (now_us - limit->due_us) * limit->per_s / 1e6, (double)most);
}

static inline void pace_spend(pace *limit, size_t count) {
    if (limit->per_s > 0)
        limit->due_us += (double)count * 1e6 / limit->per_s;
}

#endif
