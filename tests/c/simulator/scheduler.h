/* Actors are coroutines, which give way to each other inside the store's calls. */
#ifndef TESTS_SIMULATOR_SCHEDULER_H
#define TESTS_SIMULATOR_SCHEDULER_H

#include "simulator/world.h"

typedef struct {
    const char *name;
    hxs_store *store;
    hxs_error error;
    int64_t batch; /* the one that it is applying, or 0 */

    /* Every call fails from here on, which to the store is a process that has died. Its code
     * unwinds, so that it leaks nothing, and then it starts afresh. */
    bool has_crashed;
    bool has_failed; /* a call of its latest operation did */
} sim_actor;

/* A process's life, which returns when it has crashed or the faults have stopped. */
typedef void (*sim_life)(sim_actor *actor);

/* `speed` is about how often it runs, relative to the others. */
void sim_spawn(const char *name, sim_life life, unsigned speed);

/* Runs the actors until all have returned after the faults stopped. */
void sim_run_actors(void);

/* Lets time pass and, by chance, other actors run. A stall lasts for hundreds of their calls. */
void sim_yield(bool may_stall);

/* Ends one of the actor's operations, lets others run, and says whether its life goes on. */
bool sim_lives_on(sim_actor *actor);

/* Whether the call succeeded. It may fail only by an injected fault, or with `refusal`. */
bool sim_succeeded(sim_actor *actor, hxs_status status, hxs_status refusal);

#endif
