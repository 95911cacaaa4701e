#include "simulator/traffic.h"

#include <h3/h3api.h>
#include <inttypes.h>
#include <math.h>

#include "base/timestamp.h"

static double jitter(void) {
    return 2 * hxs_random_unit(&sim.random) - 1;
}

static void locate(sim_event *event) {
    LatLng at = {degsToRads(event->lat_deg), degsToRads(event->lon_deg)};
    for (int resolution = sim.plan.coarsest; resolution <= sim.plan.finest; resolution++)
        SIM_REQUIRE(latLngToCell(&at, resolution, &event->cells[resolution]) == E_SUCCESS,
                    "libh3 refused a position");
}

/* Traffic spreads out as the run goes on, so that new regions keep appearing. */
static void place(sim_event *event, double spread) {
    const sim_plan *plan = &sim.plan;
    double radius_deg = plan->radius_deg * spread;
    event->lat_deg = fmax(-90, fmin(90, plan->lat_deg + radius_deg * jitter()));
    double stretch = 1 / fmax(cos(degsToRads(event->lat_deg)), radius_deg / 180);
    event->lon_deg = remainder(plan->lon_deg + radius_deg * stretch * jitter(), 360);
    if (sim_chance(500)) {
        event->lat_deg = round(event->lat_deg * 1e7) / 1e7;
        event->lon_deg = round(event->lon_deg * 1e7) / 1e7;
    }
    locate(event);
    CellBoundary boundary;
    int resolution = plan->coarsest + (int)sim_below((size_t)(plan->finest - plan->coarsest) + 1);
    if (sim_chance(50) && cellToBoundary(event->cells[resolution], &boundary) == E_SUCCESS) {
        LatLng corner = boundary.verts[sim_below((size_t)boundary.numVerts)];
        event->lat_deg = radsToDegs(corner.lat);
        event->lon_deg = radsToDegs(corner.lng);
        locate(event);
    }
}

void sim_invent_events(void) {
    sim.produced = sim.plan.imported_count;
    for (size_t i = 0; i < sim.plan.event_count; i++) {
        sim_event *event = &sim.events[i];
        *event = (sim_event){NAN, NAN, .is_imported = i < sim.plan.imported_count};
        event->time_us = (int64_t)((1 + i + sim_below(100)) * SIM_MOST_EVENTS + i);
        event->weight = 1 + (int64_t)sim_below(1000);
        event->value = (int64_t)sim_below(2000) - 1000;
        event->asset = (int)sim_below(SIM_ASSETS);
        event->tile = (int)sim_below(SIM_TILES);
        event->colour = (int)sim_below(1 + sim_below(SIM_COLOURS));
        if (event->is_imported || !sim_chance(20))
            place(event, 0.4 + 0.6 * (double)i / (double)sim.plan.event_count);
    }
}

void sim_write_name(hxs_buffer *out, char letter, size_t number) {
    hxs_buffer_add(out, &letter, 1);
    for (size_t unit = 1000; unit > 0; unit /= 10)
        hxs_buffer_add(out, &"0123456789"[number / unit % 10], 1);
    size_t padding = letter == 'e' ? sim.plan.padding : HXS_MIN(sim.plan.padding, 200);
    char *room = hxs_buffer_room(out, padding);
    SIM_REQUIRE(room, "out of memory");
    memset(room, '-', padding);
    out->size += padding;
}

size_t sim_number_in(hxs_span name) {
    SIM_REQUIRE(name.size >= 5, "the store holds a name that nobody sent");
    size_t number = 0;
    for (size_t i = 1; i < 5; i++)
        number = number * 10 + (size_t)(name.data[i] - '0');
    return number;
}

sim_event *sim_event_named(hxs_span id) {
    size_t index = sim_number_in(id);
    SIM_REQUIRE(index < sim.plan.event_count && id.size == 5 + sim.plan.padding,
                "the store holds an id that nobody sent");
    return &sim.events[index];
}

static void append(size_t partition, size_t index) {
    sim_partition *log = &sim.partitions[partition];
    if (log->count < SIM_MOST_RECORDS)
        log->events[log->count++] = (uint16_t)index;
}

static void produce(const hxs_layout *layout) {
    size_t index = sim.produced++;
    sim_event *event = &sim.events[index];
    hxs_key key;
    SIM_OK(hxs_layout_keys(&key, layout, &(hxs_events){1, &event->lat_deg, &event->lon_deg},
                           &sim_error));
    event->produced_us = sim.now_us;
    append(hxs_mix(key.cell) % SIM_PARTITIONS, index);
}

/* Any event whose window is still open, to any partition. The oldest try expiry hardest. */
static void retry(void) {
    size_t index = sim_below(HXS_MAX(sim.produced, 1));
    for (; index < sim.produced; index++) {
        const sim_event *event = &sim.events[index];
        if ((!event->is_imported || event->admitted_at) &&
            sim.now_us <= event->produced_us + sim.plan.retry_window_s * HXS_US_PER_S) {
            append(sim_below(SIM_PARTITIONS), index);
            return;
        }
    }
}

void sim_producer(sim_actor *actor) {
    HXS_AUTO(hxs_layout_free) hxs_layout layout = HXS_LAYOUT_INIT(sim.plan.resolution);
    uint64_t epoch = 0;
    unsigned polls = sim_chance(500) ? 10 : 300;
    while (sim_lives_on(actor)) {
        int64_t version = layout.version;
        if (sim_chance(polls) &&
            sim_succeeded(actor, hxs_store_refresh_layout(&layout, actor->store, &actor->error), 0))
            epoch = sim.epoch;
        SIM_REQUIRE(layout.version >= version, "the layout's version went back");
        size_t due = sim.plan.event_count * (size_t)sim.calls / (size_t)sim.plan.faulty_calls;
        while (sim.produced < HXS_MIN(due, sim.plan.event_count)) {
            sim.seen[SIM_STALE_KEY] += epoch < sim.epoch;
            produce(&layout);
            if (sim_chance(500))
                retry();
        }
        if (sim_chance(50))
            retry();
    }
}

/* The line for the cell of imported event `first`, unless an earlier event's line covers it. */
static void write_line(hxs_buffer *out, size_t first) {
    int resolution = sim.plan.resolution;
    hxs_cell cell = sim.events[first].cells[resolution];
    for (size_t i = 0; i < first; i++)
        if (sim.events[i].cells[resolution] == cell)
            return;
    sim_amount total = {0};
    int64_t last_seen_us = 0;
    hxs_buffer_printf(out, "{\"key\": \"%d:%" PRIx64 "\", \"dedup_keys\": [", resolution, cell);
    for (size_t i = first; i < sim.plan.imported_count; i++) {
        if (sim.events[i].cells[resolution] != cell)
            continue;
        hxs_buffer_printf(out, total.events++ ? ", \"" : "\"");
        sim_write_name(out, 'e', i);
        hxs_buffer_printf(out, "\"");
        total.weight += sim.events[i].weight;
        last_seen_us = HXS_MAX(last_seen_us, sim.events[i].time_us);
    }
    char time[HXS_TIME_SIZE];
    hxs_buffer_printf(
        out, "], \"event_count\": %" PRId64 ", \"%s\": %" PRId64 ", \"last_seen\": \"%s\"}\n",
        total.events, sim_field_names[HXS_RULE_SUM], total.weight,
        hxs_time_format(time, last_seen_us));
}

/* Imports the same lines again and again. Traffic or a migration may get to a cell first. */
void sim_importer(sim_actor *actor) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer lines = {0};
    for (size_t i = 0; i < sim.plan.imported_count; i++) {
        write_line(&lines, i);
        if (!sim.events[i].produced_us)
            sim.events[i].produced_us = sim.now_us;
    }
    do {
        if (sim.epoch > 0 || (sim.calls > sim.plan.faulty_calls / 20 && !sim_chance(50)))
            continue;
        hxs_status status = hxs_state_import(&(hxs_import_totals){0}, actor->store, lines.data,
                                             lines.size, 1, &actor->error);
        sim_succeeded(actor, status, sim.epoch > 0 ? status : HXS_ERR_STATE);
    } while (sim_lives_on(actor));
}
