#include "waves/pace.h"

#define PULSE_INTERVAL_US 100000
#define QUIET_AFTER_US HXS_US_PER_S
#define MOST_OWED_US HXS_US_PER_S
#define SHORTEST_REST_US 10000
#define LONGEST_REST_US 250000 /* the caller has to be asked whether to stop */

static void count_work(hxs_pace *pace, int64_t until_us) {
    double earned_us = (double)(until_us - pace->counted_us) * (1 - pace->duty) / pace->duty;
    pace->owed_us = (int64_t)HXS_MIN((double)pace->owed_us + earned_us, (double)MOST_OWED_US);
    pace->counted_us = until_us;
}

hxs_status hxs_pace_rest_due(int64_t *rest_us, hxs_pace *pace, hxs_error *err) {
    *rest_us = 0;
    if (pace->duty >= 1)
        return HXS_OK;
    if (hxs_steady_clock_us() >= pace->pulse_due_us) {
        HXS_TRY(hxs_pulse_take(&pace->pulse, err));
        pace->pulse_due_us = hxs_steady_clock_us() + PULSE_INTERVAL_US;
    }
    int64_t now_us = hxs_steady_clock_us();
    count_work(pace, now_us);
    bool has_traffic = pace->pulse.was_heard && now_us - pace->pulse.changed_us < QUIET_AFTER_US;
    if (has_traffic && pace->owed_us >= SHORTEST_REST_US)
        *rest_us = HXS_MIN(pace->owed_us, LONGEST_REST_US);
    return HXS_OK;
}

void hxs_pace_rested(hxs_pace *pace, int64_t since_us) {
    count_work(pace, since_us);
    pace->counted_us = hxs_steady_clock_us();
    pace->owed_us = HXS_MAX(pace->owed_us - (pace->counted_us - since_us), -LONGEST_REST_US);
}
