/* Whether events are arriving in a store, from readings of its checkpoints and counts. */
#ifndef HXS_PULSE_H
#define HXS_PULSE_H

#include <hexshift/waves.h>

#include "store/store.h"

typedef enum {
    HXS_PULSE_LIVE, /* events are arriving, or it is too early to tell */
    HXS_PULSE_IDLE, /* none has arrived, or only from files that have ended */
    HXS_PULSE_LOST, /* a stream that has not ended was flowing, and has fallen silent */
} hxs_pulse_state;

/* Starts with the first three members. Times are the steady clock's. */
typedef struct {
    hxs_store *store;
    const hxs_cell *busiest; /* regions that show the events of consumers without checkpoints */
    size_t busiest_count;

    hxs_pulse_state state;
    bool has_begun, was_heard;
    uint64_t reading;
    int64_t changed_us;
} hxs_pulse;

enum { HXS_PULSE_REGIONS = 32 };

/* Takes a reading, and updates the state. */
hxs_status hxs_pulse_take(hxs_pulse *pulse, hxs_error *err);

#endif
