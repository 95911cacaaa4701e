/* A store's whole life in small steps, each of which is safe to repeat after a failure. */
#ifndef TESTS_LIFETIME_H
#define TESTS_LIFETIME_H

#include "support/fleet.h"

typedef struct {
    hxs_store *store;
    hxs_consumer *consumer;
    hxs_buffer export; /* the lines of the latest step that exported */
} lifetime;

/* Set up, import, consume, move, roll back, move, finish and expire, exporting as it goes. */
extern const size_t lifetime_step_count;
hxs_status lifetime_step(lifetime *life, size_t step, hxs_error *err);

/* The first step from this one on that exports. */
size_t lifetime_export_after(size_t step);

/* An empty store in memory, with the clock of fleet.h at its start. */
hxs_store *lifetime_store(void);

/* Closes the store too. */
void lifetime_free(lifetime *life);

#endif
