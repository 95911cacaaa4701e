/* The events, and the actors that bring them: producers and an importer. */
#ifndef TESTS_SIMULATOR_TRAFFIC_H
#define TESTS_SIMULATOR_TRAFFIC_H

#include "simulator/scheduler.h"

void sim_invent_events(void);

/* An id or an asset: a letter, the number, and the plan's padding. */
void sim_write_name(hxs_buffer *out, char letter, size_t number);
size_t sim_number_in(hxs_span name);
sim_event *sim_event_named(hxs_span id);

void sim_producer(sim_actor *actor);
void sim_importer(sim_actor *actor);

#endif
