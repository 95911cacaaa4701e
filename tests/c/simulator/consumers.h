/* Consumers, with the worst that a consumer group does to them. */
#ifndef TESTS_SIMULATOR_CONSUMERS_H
#define TESTS_SIMULATOR_CONSUMERS_H

#include "simulator/scheduler.h"

void sim_consumer(sim_actor *actor);

/* Replays every partition from its start to its end, free of faults. */
void sim_replay_everything(hxs_store *store);

/* Lets the retry window pass with every partition consumed, and sweeps. */
void sim_expire_everything(hxs_store *store);

#endif
