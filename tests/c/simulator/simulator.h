/* The deterministic simulator. docs/development.md says what it covers. */
#ifndef TESTS_SIMULATOR_H
#define TESTS_SIMULATOR_H

#include <stdbool.h>
#include <stdint.h>

/* What the runs came across, so that a simulator which has stopped reaching a case fails. */
#define SIM_SIGHTS(X)                                                                              \
    X(SIM_WRITE, "writes")                                                                         \
    X(SIM_CRASH, "crashes")                                                                        \
    X(SIM_FAILED_CALL, "failed calls")                                                             \
    X(SIM_LATE_WRITE, "writes applied after their call failed")                                    \
    X(SIM_OVERTAKEN_RESEND, "applied writes reported as lost")                                     \
    X(SIM_ZOMBIE, "stalls that outlasted a finish")                                                \
    X(SIM_ADMISSION, "events admitted")                                                            \
    X(SIM_DUPLICATE, "retries refused")                                                            \
    X(SIM_REDELIVERY, "redeliveries refused")                                                      \
    X(SIM_LAGGING_RETRY, "retries refused after the retry window")                                 \
    X(SIM_STALE_KEY, "events keyed by an earlier resolution")                                      \
    X(SIM_IMPORTED_ID, "ids imported")                                                             \
    X(SIM_EXPIRY, "expiries under faults")                                                         \
    X(SIM_FINER, "moves to a finer resolution")                                                    \
    X(SIM_COARSER, "moves to a coarser resolution")                                                \
    X(SIM_PENTAGON, "moves of a pentagon")                                                         \
    X(SIM_LONG_LOG, "moves of more than one read's worth")                                         \
    X(SIM_HELPED, "moves committed by a consumer")                                                 \
    X(SIM_ROLLBACK, "rollbacks")                                                                   \
    X(SIM_MERGE, "merges")                                                                         \
    X(SIM_RECOUNT, "recounts under faults")                                                        \
    X(SIM_RUN, "runs in waves that reached their end")                                             \
    X(SIM_ABANDON, "migrations abandoned under faults")                                            \
    X(SIM_FINISH, "migrations finished under faults")                                              \
    X(SIM_READ, "reads checked")

#define SIM_SIGHT_NAME(name, text) name,
typedef enum { SIM_SIGHTS(SIM_SIGHT_NAME) SIM_SIGHT_COUNT } sim_sight;

/* Adds to `seen`, or prints the broken promise and exits. `traces` prints every write. */
void sim_run(int64_t seen[SIM_SIGHT_COUNT], uint64_t seed, bool traces);

#endif
