/* A backend that takes every liberty which store/backend.h allows one. */
#ifndef TESTS_SIMULATOR_FAULTS_H
#define TESTS_SIMULATOR_FAULTS_H

#include "simulator/scheduler.h"

/* A handle on the run's store. Without an actor, its calls are instant and never fail. */
hxs_store *sim_open_store(sim_actor *actor);

/* Applies, by chance or all, the writes that were still on their way when their call failed. */
void sim_deliver_late_writes(bool all);

#endif
