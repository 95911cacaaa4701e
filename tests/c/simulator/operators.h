/* Operators who start, move, roll back, recount, abandon and finish, all at the same time. */
#ifndef TESTS_SIMULATOR_OPERATORS_H
#define TESTS_SIMULATOR_OPERATORS_H

#include "simulator/scheduler.h"

void sim_operator(sim_actor *actor);

/* Free of faults: ends whatever migration is under way, with the calls that a runbook gives. */
void sim_end_migration(hxs_store *store);
void sim_recount_everything(hxs_store *store);

#endif
