/* What one cell may hold, given the events that lie in it. */
#ifndef TESTS_SIMULATOR_CELL_CHECK_H
#define TESTS_SIMULATOR_CELL_CHECK_H

#include "simulator/world.h"

/* Everything that folds by "the greatest wins", as numbers. */
enum {
    SIM_LAST_SEEN,
    SIM_FIELD, /* plus a rule */
    SIM_TILE = SIM_FIELD + HXS_RULE_COUNT,
    SIM_COLOUR = SIM_TILE + SIM_TILES,
    SIM_POSITION = SIM_COLOUR + SIM_COLOURS,
    SIM_MAXIMA = SIM_POSITION + SIM_ASSETS,
};

typedef struct {
    int64_t of[SIM_MAXIMA]; /* 0 for none */
} sim_maxima;

/* A cell as it was read, and the least and the most that a read of that length may show. */
typedef struct {
    hxs_counts counts;
    sim_maxima maxima, least_maxima, most_maxima;
    sim_amount least, most;
    uint64_t ids[SIM_MOST_EVENTS / 64];
} sim_cell;

/* Also checks that each id and position in the state belongs in that cell. */
void sim_cell_read(sim_cell *out, const hxs_state *state);

/* An admitted event lies in the cell. It is `certain` if the read cannot have missed it. */
void sim_cell_expect(sim_cell *cell, const sim_event *event, bool certain, int64_t newest_us);

void sim_maxima_add(sim_maxima *maxima, const sim_event *event);

/* `anywhere` bounds what a move may have copied in from other cells. */
void sim_cell_check(const sim_cell *cell, const sim_maxima *anywhere);

/* Whether no state can have reached the cell from outside it. */
bool sim_cell_is_pure(hxs_cell cell);

#endif
