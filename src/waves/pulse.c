#include "waves/pulse.h"

#include <hexshift/consumer.h>

enum {
    SHORT_SILENCE_S = 1,
    LONG_SILENCE_S = 60,  /* feeds that are polled send in bursts */
    CONSUMER_GONE_S = 15, /* one that is waiting for events marks its partitions more often */
};

hxs_status hxs_pulse_take(hxs_pulse *pulse, hxs_error *err) {
    HXS_AUTO_FREE hxs_checkpoint *checkpoints = NULL;
    hxs_region regions[HXS_PULSE_REGIONS];
    size_t count;
    HXS_TRY(hxs_store_checkpoints(&checkpoints, &count, pulse->store, err));
    HXS_TRY(hxs_regions_read(regions, pulse->store, pulse->busiest, pulse->busiest_count, err));

    uint64_t reading = 0;
    bool is_open = false, has_consumer = false;
    int64_t store_now_s = hxs_store_now_s(pulse->store), now_us = hxs_steady_clock_us();
    for (const hxs_checkpoint *each = checkpoints; each < checkpoints + count; each++) {
        reading += (uint64_t)(each->attempted + 1);
        is_open |= !each->complete;
        has_consumer |= !each->complete && each->caught_up_s > store_now_s - CONSUMER_GONE_S;
    }
    for (size_t i = 0; i < pulse->busiest_count; i++)
        reading += (uint64_t)regions[i].counts.event_count;

    if (!pulse->has_begun || reading != pulse->reading) {
        pulse->was_heard = pulse->has_begun;
        pulse->has_begun = true;
        pulse->reading = reading;
        pulse->changed_us = now_us;
    }
    bool was_flowing = pulse->was_heard && is_open;
    int64_t enough_s = was_flowing || has_consumer ? LONG_SILENCE_S : SHORT_SILENCE_S;
    if (now_us - pulse->changed_us < enough_s * HXS_US_PER_S)
        pulse->state = HXS_PULSE_LIVE;
    else
        pulse->state = was_flowing ? HXS_PULSE_LOST : HXS_PULSE_IDLE;
    return HXS_OK;
}
