/* One call of hxs_migrate_run(): run.c moves its waves, and soak.c watches between them. */
#ifndef HXS_RUNNER_H
#define HXS_RUNNER_H

#include "waves/check.h"
#include "waves/mover.h"
#include "waves/pace.h"
#include "waves/trend.h"

typedef struct {
    hxs_store *store;
    const hxs_wave_options *options;
    hxs_run_hooks hooks;
    hxs_control control;
    hxs_mover_note note;
    int64_t noted_us; /* by the steady clock */

    const hxs_wave *wave;
    hxs_wave_check check; /* of that wave; empty before the first */
    hxs_pulse pulse;
    hxs_pace pace;
    hxs_trend lag_before, lag_now;
    bool is_at_rest; /* at the latest look, nothing was arriving and nothing lagged */
} hxs_runner;

/* Tells the caller, and now and then the store, how things stand. It fails if the caller asks to
 * stop, or if another command has halted all runs. */
hxs_status hxs_runner_report(hxs_runner *run, hxs_mover_stage stage, hxs_error *err);

/* hxs_wave_check_look() on a wave that has moved. It fails if somebody has rolled it back. */
hxs_status hxs_runner_check(hxs_runner *run, bool exactly, hxs_error *err);

/* Watches the wave that has just moved, and leaves in lag_now how lag went meanwhile. */
hxs_status hxs_runner_soak(hxs_runner *run, hxs_error *err);

/* Waits until lag allows another wave, and takes its trend as the one to compare with. */
hxs_status hxs_runner_hold(hxs_runner *run, hxs_error *err);

#endif
