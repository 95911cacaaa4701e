/* Refusals that depend on how far a migration has got. */
#ifndef HXS_PHASE_H
#define HXS_PHASE_H

#include "store/control.h"

/* HXS_ERR_STATE, with a message that names the phase and what to run in it. */
hxs_status hxs_phase_refuse(const hxs_control *control, hxs_error *err);

/* Fails unless a migration to `target` could start. */
hxs_status hxs_phase_check_target(const hxs_control *control, int target, hxs_error *err);

/* Fails if hxs_migrate_finish() would refuse for regions that remain. It changes nothing. */
hxs_status hxs_phase_check_finish(hxs_store *store, hxs_error *err);

#endif
