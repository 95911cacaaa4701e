/* How long a mover rests, so that it works only a share of the time while events are arriving. */
#ifndef HXS_PACE_H
#define HXS_PACE_H

#include "waves/pulse.h"

/* Starts with the first three members. Times are the steady clock's. */
typedef struct {
    double duty;
    hxs_pulse pulse;
    int64_t counted_us; /* the time up to here is in owed_us */

    int64_t owed_us; /* below zero after a soak */
    int64_t pulse_due_us;
} hxs_pace;

/* Counts the time since the last call as work, and gives the rest that is due, which may be 0. */
hxs_status hxs_pace_rest_due(int64_t *rest_us, hxs_pace *pace, hxs_error *err);

/* Counts the time from `since_us` until now as rest. */
void hxs_pace_rested(hxs_pace *pace, int64_t since_us);

#endif
