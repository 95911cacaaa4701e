/* One simulated run: real consumers, movers and readers over a store that fails and interleaves
 * their calls as a seed dictates, beside a model of what must be true. */
#ifndef TESTS_SIMULATOR_WORLD_H
#define TESTS_SIMULATOR_WORLD_H

#include <hexshift/consumer.h>
#include <hexshift/migrate.h>

#include "simulator/simulator.h"
#include "store/store.h"

enum {
    SIM_MOST_EVENTS = 1024,
    SIM_MOST_RECORDS = 2 * SIM_MOST_EVENTS,
    SIM_PARTITIONS = 3,
    SIM_ASSETS = 6,
    SIM_TILES = 3,
    SIM_COLOURS = 4,
};

/* The schema's fields, one for each rule, stand at the index of their hxs_rule. */
extern const char *const sim_field_names[HXS_RULE_COUNT];

/* What varies between seeds. Chances are in thousandths. */
typedef struct {
    int resolution, coarsest, finest;
    double lat_deg, lon_deg, radius_deg;
    size_t event_count, imported_count;
    size_t padding;  /* bytes added to each id and asset, so that logs fill pages */
    bool has_assets; /* without facts, most slots of a cover are never used */
    bool has_fields;
    int64_t offset_stride; /* 2 leaves gaps, as transaction markers do */
    size_t largest_batch;
    int64_t retry_window_s, longest_step_us;
    int64_t faulty_calls;   /* how many calls on the store there are before the faults stop */
    int64_t operators_wait; /* calls */
    unsigned switches, stalls, crashes, failures, resends;
} sim_plan;

typedef struct {
    double lat_deg, lon_deg; /* NaN for an unusable event */
    hxs_cell cells[HXS_MAX_RESOLUTION + 1];
    int64_t time_us; /* unique, out of order, and its index modulo SIM_MOST_EVENTS */
    int64_t weight;  /* for the sum field; positive */
    int64_t value;   /* for the tile's version, and the max, min and latest fields */
    int asset, tile, colour;
    bool is_imported;

    int64_t produced_us; /* or 0 */
    int64_t admitted_at; /* the step of the write that counted it, or 0 */
    int64_t admitted_by; /* the batch that the write belonged to */
} sim_event;

typedef struct {
    uint16_t events[SIM_MOST_RECORDS];
    size_t count;
    size_t committed;     /* the consumer group's offset */
    int64_t paused_until; /* a call number; this is what makes a partition lag */
} sim_partition;

/* Conserved quantities. */
typedef struct {
    int64_t events, weight;
} sim_amount;

typedef struct {
    sim_plan plan;
    uint64_t random;
    int64_t now_us, step, calls;
    bool is_calm; /* the faults have stopped */
    bool traces;
    int64_t *seen; /* by sim_sight */

    sim_event events[SIM_MOST_EVENTS];
    size_t produced; /* the next event to send; the imported ones come first */
    sim_partition partitions[SIM_PARTITIONS];
    int64_t batches;

    /* The store must hold gained - lost. Only a recount loses, and only what was an estimate. */
    sim_amount gained, lost;

    /* As the control object stands. */
    uint64_t epoch;
    int resolution, target;
    bool is_closing;
    int64_t control_changes;
} sim_world;

extern sim_world sim;

static inline uint64_t sim_below(uint64_t bound) {
    return hxs_random(&sim.random) % bound;
}

static inline bool sim_chance(unsigned thousandths) {
    return sim_below(1000) < thousandths;
}

/* Prints what is wrong, and ends the process. */
_Noreturn void sim_fail(const char *format, ...) HXS_PRINTF(1);
#define SIM_REQUIRE(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))

/* For calls that no fault can reach. They may name `sim_error`. */
extern hxs_error sim_error;
#define SIM_OK(call) SIM_REQUIRE((call) == HXS_OK, "%s: %s", #call, sim_error.message)

#endif
