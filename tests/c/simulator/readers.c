#include "simulator/readers.h"

#include <inttypes.h>

#include "base/map.h"
#include "layout/cell_text.h"
#include "simulator/cell_check.h"
#include "simulator/faults.h"
#include "state/document.h"

/* A read may show anything from what had been admitted when it began to what has been since. */
typedef struct {
    int64_t began_at, control_changes;
    uint64_t epoch;
    sim_amount gained, lost;
    int resolution, target; /* of the regions, and of the migration or HXS_NO_TARGET */

    sim_cell *cells;
    size_t count, capacity;
    hxs_map by_cell;
    hxs_buffer pending_regions;
    bool is_retired;
} reading;

static void reading_free(reading *r) {
    free(r->cells);
    hxs_map_free(&r->by_cell);
    hxs_buffer_free(&r->pending_regions);
}

static reading begin_reading(void) {
    return (reading){sim.step, sim.control_changes, sim.epoch, sim.gained,
                     sim.lost, sim.resolution,      sim.target};
}

static hxs_status collect(const hxs_state *state, void *context, hxs_error *err) {
    reading *r = context;
    SIM_REQUIRE(hxs_map_get(&r->by_cell, state->counts.cell) == HXS_MAP_MISSING,
                "%" PRIx64 " was shown twice", state->counts.cell);
    HXS_TRY(HXS_GROW(r->cells, r->capacity, r->count + 1, err));
    HXS_TRY(hxs_map_put(&r->by_cell, state->counts.cell, r->count, err));
    sim_cell_read(&r->cells[r->count++], state);
    r->is_retired = state->is_retired;
    r->pending_regions.size = 0;
    hxs_buffer_add(&r->pending_regions, state->pending_regions.data, state->pending_regions.size);
    return HXS_OK;
}

static void check_total(const reading *r, const hxs_counts *total) {
    sim_amount least = {r->gained.events - sim.lost.events, r->gained.weight - sim.lost.weight};
    sim_amount most = {sim.gained.events - r->lost.events, sim.gained.weight - r->lost.weight};
    SIM_REQUIRE(least.events <= total->event_count && total->event_count <= most.events &&
                    least.weight <= total->sums[0] && total->sums[0] <= most.weight,
                "a reader found %" PRId64 " events of weight %" PRId64 ", not %" PRId64
                " to %" PRId64 " of %" PRId64 " to %" PRId64,
                total->event_count, total->sums[0], least.events, most.events, least.weight,
                most.weight);
    sim.seen[SIM_READ]++;
}

static sim_cell *cell_read(const reading *r, const sim_event *event, int resolution) {
    if (resolution == HXS_NO_TARGET)
        return NULL;
    size_t index = hxs_map_get(&r->by_cell, event->cells[resolution]);
    return index == HXS_MAP_MISSING ? NULL : &r->cells[index];
}

/* A cell of the target resolution leaves out, and names, its regions that have yet to move. */
static bool is_pending(const reading *r, const sim_event *event) {
    return hxs_contains_u64((const hxs_cell *)r->pending_regions.data,
                            r->pending_regions.size / sizeof(hxs_cell),
                            event->cells[r->resolution]);
}

static void check_cells(const reading *r, bool are_all) {
    const sim_event *end = sim.events + sim.produced;
    sim_maxima anywhere = {0};
    for (const sim_event *event = sim.events; event < end; event++)
        if (event->admitted_at)
            sim_maxima_add(&anywhere, event);
    for (const sim_event *event = sim.events; event < end; event++) {
        if (!event->admitted_at)
            continue;
        bool certain = event->admitted_at <= r->began_at;
        sim_cell *cell = cell_read(r, event, r->resolution);
        if (!cell && (are_all || !is_pending(r, event)))
            cell = cell_read(r, event, r->target);
        SIM_REQUIRE(cell || !certain || !are_all, "no cell shows event %td", event - sim.events);
        if (cell)
            sim_cell_expect(cell, event, certain, anywhere.of[SIM_POSITION + event->asset]);
    }
    for (size_t i = 0; i < r->count; i++)
        sim_cell_check(&r->cells[i], &anywhere);
}

static hxs_status read_all(hxs_counts *total, hxs_store *store, hxs_read_depth depth,
                           hxs_error *err) {
    HXS_AUTO(reading_free) reading r = begin_reading();
    HXS_TRY(hxs_state_each(store, depth, collect, &r, err));
    *total = HXS_COUNTS_EMPTY;
    for (size_t i = 0; i < r.count; i++)
        hxs_counts_add(total, &r.cells[i].counts);
    check_total(&r, total);
    if (depth == HXS_READ_FULL && sim.control_changes == r.control_changes)
        check_cells(&r, true);
    return HXS_OK;
}

static hxs_status read_one(hxs_store *store, hxs_error *err) {
    HXS_AUTO(reading_free) reading r = begin_reading();
    bool at_target = r.target != HXS_NO_TARGET && sim_chance(400);
    hxs_cell cell = sim.events[sim_below(sim.produced + 1) % SIM_MOST_EVENTS]
                        .cells[at_target ? r.target : r.resolution];
    if (cell == HXS_NO_CELL)
        return HXS_OK;
    hxs_status status = hxs_state_get(store, cell, HXS_READ_FULL, collect, &r, err);
    bool is_same_question =
        at_target ? sim.control_changes == r.control_changes : sim.epoch == r.epoch;
    if (status == HXS_OK && is_same_question) {
        SIM_REQUIRE(r.count == 1 && !r.is_retired, "%" PRIx64 " gave no answer", cell);
        check_cells(&r, false);
        sim.seen[SIM_READ]++;
    }
    return status == HXS_ERR_INPUT && !is_same_question ? HXS_OK : status;
}

static hxs_status read_regions(hxs_store *store, hxs_error *err) {
    HXS_AUTO(reading_free) reading r = begin_reading();
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    bool is_closing = sim.is_closing;
    HXS_TRY(hxs_regions_list(&regions, &count, store, err));
    hxs_counts total = HXS_COUNTS_EMPTY;
    for (size_t i = 0; i < count; i++)
        hxs_counts_add(&total, &regions[i].counts);
    /* While closing, it lists only the cells that have state of their own so far. */
    if (!is_closing && sim.epoch == r.epoch)
        check_total(&r, &total);
    return HXS_OK;
}

hxs_counts sim_audit(hxs_store *store) {
    hxs_counts total;
    SIM_OK(read_all(&total, store, HXS_READ_FULL, &sim_error));
    return total;
}

void sim_reader(sim_actor *actor) {
    while (sim_lives_on(actor)) {
        hxs_counts total;
        hxs_error *err = &actor->error;
        uint64_t choice = sim_below(20);
        if (choice == 0) {
            hxs_store *instant = sim_open_store(NULL);
            sim_audit(instant);
            hxs_store_close(instant);
        } else if (choice < 6) {
            hxs_read_depth depth = choice < 4 ? HXS_READ_FULL : HXS_READ_COUNTS;
            sim_succeeded(actor, read_all(&total, actor->store, depth, err), 0);
        } else {
            sim_succeeded(actor, (choice < 8 ? read_regions : read_one)(actor->store, err), 0);
        }
    }
}
