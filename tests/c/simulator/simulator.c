/* One seed from its plan to its last check. */
#include <h3/h3api.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "simulator/consumers.h"
#include "simulator/faults.h"
#include "simulator/ledger.h"
#include "simulator/operators.h"
#include "simulator/readers.h"
#include "simulator/traffic.h"

sim_world sim;
hxs_error sim_error;
const char *const sim_field_names[HXS_RULE_COUNT] = {"weight", "highest", "lowest", "colours",
                                                     "newest"};

void sim_fail(const char *format, ...) {
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "step %" PRId64 ": ", sim.step);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(1);
}

#define ONE_OF(...)                                                                                \
    ((unsigned[]){__VA_ARGS__}[sim_below(HXS_COUNT_OF(((unsigned[]){__VA_ARGS__})))])

static void plan_place(sim_plan *plan) {
    int steps = sim_chance(100) ? 2 : 1;
    plan->coarsest = (int)sim_below(HXS_MAX_RESOLUTION - 1);
    plan->finest = plan->coarsest + steps;
    plan->resolution = plan->coarsest + (sim_chance(600) ? 0 : 1 + (int)sim_below((size_t)steps));
    double edge_km;
    getHexagonEdgeLengthAvgKm(plan->coarsest, &edge_km);
    plan->radius_deg = edge_km / 111 * (steps == 1 ? ONE_OF(3, 6, 12) : 3) / 10;
    plan->lat_deg = radsToDegs(asin(2 * hxs_random_unit(&sim.random) - 1));
    plan->lon_deg = sim_chance(100) ? 180 : 360 * hxs_random_unit(&sim.random) - 180;
    if (sim_chance(20))
        plan->lat_deg = copysign(90, plan->lat_deg);
    if (sim_chance(150)) {
        H3Index pentagons[12];
        LatLng centre;
        getPentagons(0, pentagons);
        cellToLatLng(pentagons[sim_below(12)], &centre);
        plan->lat_deg = radsToDegs(centre.lat);
        plan->lon_deg = radsToDegs(centre.lng);
    }
}

/* One region gets more ids than one read takes, in more pages than one write drops. */
static void plan_long_logs(sim_plan *plan) {
    plan->event_count = SIM_MOST_EVENTS * 3 / 4;
    plan->padding = HXS_MAX_TEXT - 5;
    plan->radius_deg /= 8;
    plan->faulty_calls = 2500;
    plan->operators_wait = plan->faulty_calls * 2 / 3;
    plan->largest_batch = ONE_OF(6, 60);
    plan->longest_step_us = plan->retry_window_s * HXS_US_PER_S / ONE_OF(600, 5000);
}

/* Each seed leaves some faults out, so that the others reach deeper. */
static void make_plan(sim_plan *plan) {
    plan_place(plan);
    plan->event_count = ONE_OF(20, 60, 150);
    plan->imported_count = sim_chance(250) ? 1 + sim_below(8) : 0;
    plan->padding = ONE_OF(0, 0, 100, 700);
    plan->has_assets = sim_chance(600);
    plan->has_fields = sim_chance(300);
    plan->offset_stride = ONE_OF(1, 2);
    plan->largest_batch = ONE_OF(3, 10, 40);
    plan->faulty_calls = ONE_OF(400, 800, 1600);
    plan->operators_wait = plan->faulty_calls / 20 * ONE_OF(0, 1, 4, 8);
    plan->retry_window_s = ONE_OF(4, 60, 3600);
    plan->longest_step_us = plan->retry_window_s * HXS_US_PER_S / ONE_OF(10, 30, 100, 2000);
    plan->switches = ONE_OF(50, 200, 600);
    plan->stalls = ONE_OF(0, 10, 30, 60);
    plan->crashes = ONE_OF(0, 10, 60);
    plan->failures = ONE_OF(0, 10, 60);
    plan->resends = ONE_OF(0, 20, 200);
    if (sim_chance(10))
        plan_long_logs(plan);
}

static void set_up(hxs_store *store) {
    hxs_schema schema = {.retry_window_s = sim.plan.retry_window_s};
    for (hxs_rule rule = 0; rule < (sim.plan.has_fields ? HXS_RULE_COUNT : 1); rule++)
        SIM_OK(hxs_schema_add(&schema, sim_field_names[rule], rule, &sim_error));
    SIM_OK(hxs_store_init(store, &(hxs_layout)HXS_LAYOUT_INIT(sim.plan.resolution), &schema,
                          &sim_error));
}

static void run_with_faults(void) {
    sim_spawn("producer 1", sim_producer, 1);
    sim_spawn("producer 2", sim_producer, 1);
    sim_spawn("consumer 1", sim_consumer, 3);
    sim_spawn("consumer 2", sim_consumer, 3);
    if (sim_chance(500))
        sim_spawn("consumer 3", sim_consumer, 3);
    sim_spawn("operator 1", sim_operator, 2);
    sim_spawn("operator 2", sim_operator, 2);
    if (sim_chance(300))
        sim_spawn("operator 3", sim_operator, 2);
    sim_spawn("the reader", sim_reader, 1);
    if (sim.plan.imported_count > 0)
        sim_spawn("the importer", sim_importer, 2);
    sim_run_actors();
}

static void check_ending(hxs_store *store) {
    /* The stream goes on with or without an operator, from whatever the faults left. */
    bool consumes_first = sim_chance(500);
    if (consumes_first)
        sim_replay_everything(store);
    sim_end_migration(store);
    if (!consumes_first)
        sim_replay_everything(store);
    sim_audit(store);

    sim_recount_everything(store);
    sim_expire_everything(store);
    hxs_counts total = sim_audit(store);
    sim_amount sent = {0};
    for (const sim_event *event = sim.events; event < sim.events + sim.produced; event++) {
        bool counts = event->is_imported ? event->admitted_at : !isnan(event->lat_deg);
        sent.events += counts;
        sent.weight += counts * event->weight;
    }
    SIM_REQUIRE(total.event_count == sent.events && total.sums[0] == sent.weight &&
                    total.estimate_pool == 0 && total.estimated_sums[0] == 0,
                "a recount left %" PRId64 " of %" PRId64 " events, or an estimate",
                total.event_count, sent.events);
    SIM_REQUIRE(total.id_count == 0, "%" PRId64 " ids never expire", total.id_count);
    sim_ledger_check_leftovers();
}

void sim_run(int64_t seen[SIM_SIGHT_COUNT], uint64_t seed, bool traces) {
    sim = (sim_world){.random = hxs_mix(seed), .now_us = INT64_C(1700000000) * HXS_US_PER_S};
    sim.seen = seen;
    sim.traces = traces;
    make_plan(&sim.plan);
    sim_invent_events();
    sim_ledger_open();
    hxs_store *store = sim_open_store(NULL);
    set_up(store);
    run_with_faults();
    check_ending(store);
    hxs_store_close(store);
    sim_ledger_close();
}
