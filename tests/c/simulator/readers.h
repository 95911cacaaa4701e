/* Readers, whose results are compared with the events that libh3 puts in each cell. */
#ifndef TESTS_SIMULATOR_READERS_H
#define TESTS_SIMULATOR_READERS_H

#include "simulator/scheduler.h"

void sim_reader(sim_actor *actor);

/* Reads every cell at one instant, so that the bounds are tight, and returns their sum. */
hxs_counts sim_audit(hxs_store *store);

#endif
