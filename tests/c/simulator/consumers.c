#include "simulator/consumers.h"

#include <inttypes.h>
#include <math.h>

#include "simulator/traffic.h"

enum { LARGEST_BATCH = 256 };
enum { ID = HXS_RULE_COUNT, ASSET, TILE, TEXT_COLUMNS };

typedef struct {
    hxs_events events;
    sim_event *sources[LARGEST_BATCH];
    double lat_deg[LARGEST_BATCH], lon_deg[LARGEST_BATCH];
    int64_t time_us[LARGEST_BATCH], offset[LARGEST_BATCH];
    int32_t partition[LARGEST_BATCH];
    hxs_buffer texts[TEXT_COLUMNS];
    int32_t ends[TEXT_COLUMNS][LARGEST_BATCH + 1];
    hxs_field_column fields[HXS_RULE_COUNT];
} batch;

typedef struct {
    sim_actor *actor;
    hxs_consumer *consumer;
    bool owns[SIM_PARTITIONS];
    size_t next[SIM_PARTITIONS];
    batch fetched;
} member;

static void member_free(member *m) {
    hxs_consumer_free(m->consumer);
    for (int column = 0; column < TEXT_COLUMNS; column++)
        hxs_buffer_free(&m->fetched.texts[column]);
}

static void add_row(batch *b, int32_t partition, size_t record) {
    size_t row = b->events.count++, index = sim.partitions[partition].events[record];
    sim_event *event = b->sources[row] = &sim.events[index];
    b->lat_deg[row] = event->lat_deg;
    b->lon_deg[row] = event->lon_deg;
    b->time_us[row] = event->time_us;
    b->partition[row] = partition;
    b->offset[row] = (int64_t)record * sim.plan.offset_stride;
    sim_write_name(&b->texts[ID], 'e', index);
    hxs_buffer_printf(&b->texts[HXS_RULE_SUM], "%" PRId64, event->weight);
    if (sim.plan.has_assets)
        sim_write_name(&b->texts[ASSET], 'a', (size_t)event->asset);
    if (sim.plan.has_fields) {
        sim_write_name(&b->texts[TILE], 't', (size_t)event->tile);
        sim_write_name(&b->texts[HXS_RULE_SET], 'c', (size_t)event->colour);
        hxs_buffer_printf(&b->texts[HXS_RULE_MAX], "%" PRId64, event->value);
    }
    for (int column = 0; column < TEXT_COLUMNS; column++)
        b->ends[column][row + 1] = (int32_t)b->texts[column].size;
}

static hxs_texts column_of(const batch *b, int column) {
    return (hxs_texts){b->ends[column], hxs_buffer_span(&b->texts[column]).data};
}

static void fetch(member *m, size_t most) {
    batch *b = &m->fetched;
    b->events.count = 0;
    for (int column = 0; column < TEXT_COLUMNS; column++)
        b->texts[column].size = 0;
    for (int32_t i = 0, first = (int32_t)sim_below(SIM_PARTITIONS); i < SIM_PARTITIONS; i++) {
        int32_t p = (first + i) % SIM_PARTITIONS;
        if (m->owns[p] && (sim.is_calm || sim.partitions[p].paused_until <= sim.calls))
            while (m->next[p] < sim.partitions[p].count && b->events.count < most)
                add_row(b, p, m->next[p]++);
    }
    for (int rule = 0; rule < HXS_RULE_COUNT; rule++) {
        int column = rule == HXS_RULE_SUM || rule == HXS_RULE_SET ? rule : HXS_RULE_MAX;
        b->fields[rule] = (hxs_field_column){sim_field_names[rule], column_of(b, column)};
    }
    b->events = (hxs_events){.count = b->events.count,
                             .lat_deg = b->lat_deg,
                             .lon_deg = b->lon_deg,
                             .time_us = b->time_us,
                             .asset = column_of(b, ASSET),
                             .id = column_of(b, ID),
                             .tile = column_of(b, TILE),
                             .tile_version = column_of(b, HXS_RULE_MAX),
                             .fields = b->fields,
                             .field_count = sim.plan.has_fields ? HXS_RULE_COUNT : 1,
                             .partition = b->partition,
                             .offset = b->offset};
}

static void check_outcomes(const batch *b, const uint8_t *outcomes, int64_t number) {
    bool claimed[SIM_MOST_EVENTS] = {0};
    for (size_t row = 0; row < b->events.count; row++) {
        const sim_event *event = b->sources[row];
        ptrdiff_t index = event - sim.events;
        SIM_REQUIRE(isnan(event->lat_deg) ? outcomes[row] == HXS_REJECTED_POSITION
                                          : event->admitted_at && outcomes[row] <= HXS_REDELIVERED,
                    "event %td was dropped as %s", index, hxs_outcome_text(outcomes[row]));
        if (outcomes[row] == HXS_ADMITTED) {
            SIM_REQUIRE(event->admitted_by == number && !claimed[index],
                        "event %td was reported as admitted twice", index);
            claimed[index] = true;
        }
        bool is_old = sim.now_us > event->produced_us + 2 * sim.plan.retry_window_s * HXS_US_PER_S;
        sim.seen[SIM_DUPLICATE] += outcomes[row] == HXS_DUPLICATE;
        sim.seen[SIM_LAGGING_RETRY] += outcomes[row] == HXS_DUPLICATE && is_old;
        sim.seen[SIM_REDELIVERY] += outcomes[row] == HXS_REDELIVERED && !sim.is_calm;
    }
}

/* Applies the batch until that succeeds or the process dies, as consumer.h asks. */
static void apply(member *m) {
    sim_actor *actor = m->actor;
    uint8_t outcomes[LARGEST_BATCH];
    for (bool is_applied = false; !is_applied;) {
        if (actor->has_crashed)
            return;
        actor->has_failed = false;
        actor->batch = ++sim.batches;
        is_applied = sim_succeeded(
            actor, hxs_consumer_apply(outcomes, m->consumer, &m->fetched.events, &actor->error), 0);
    }
    check_outcomes(&m->fetched, outcomes, actor->batch);
    actor->batch = 0;
    for (int32_t p = 0; p < SIM_PARTITIONS; p++) {
        if (!m->owns[p])
            continue;
        hxs_consumer_skip_to(m->consumer, p, (int64_t)m->next[p] * sim.plan.offset_stride - 1);
        if (sim_chance(800))
            sim.partitions[p].committed = m->next[p];
    }
}

/* Nobody tells the partitions' other owners, and now and then somebody rewinds the group. */
static void rebalance(member *m) {
    for (int p = 0; p < SIM_PARTITIONS; p++) {
        sim_partition *log = &sim.partitions[p];
        m->owns[p] = sim_chance(650);
        m->next[p] = sim_chance(50) ? sim_below(log->committed + 1) : log->committed;
    }
}

static bool join(member *m) {
    sim_actor *actor = m->actor;
    if (!sim_succeeded(actor, hxs_consumer_new(&m->consumer, actor->store, &actor->error), 0))
        return false;
    for (int p = 0; p < SIM_PARTITIONS; p++)
        SIM_OK(hxs_consumer_partition(&(int32_t){0}, m->consumer, (char[]){(char)('p' + p), '\0'},
                                      &sim_error));
    return true;
}

static bool expire(member *m) {
    for (int32_t p = 0; p < SIM_PARTITIONS; p++)
        hxs_consumer_mark_end(
            m->consumer, p, (int64_t)sim.partitions[p].count * sim.plan.offset_stride, sim.now_us);
    bool more = false;
    sim_succeeded(m->actor, hxs_consumer_expire(&more, m->consumer, &m->actor->error), 0);
    return more;
}

void sim_consumer(sim_actor *actor) {
    HXS_AUTO(member_free) member m = {actor};
    if (!join(&m))
        return;
    rebalance(&m);
    while (sim_lives_on(actor)) {
        if (sim_chance(80))
            rebalance(&m);
        if (sim_chance(4))
            sim.partitions[sim_below(SIM_PARTITIONS)].paused_until =
                sim.calls + (int64_t)sim_below((uint64_t)sim.plan.faulty_calls / 2);
        fetch(&m, 1 + sim_below(sim.plan.largest_batch));
        if (m.fetched.events.count > 0)
            apply(&m);
        if (sim_chance(100))
            sim_succeeded(actor, hxs_consumer_commit(m.consumer, &actor->error), 0);
        if (sim_chance(400))
            expire(&m);
    }
}

void sim_replay_everything(hxs_store *store) {
    HXS_AUTO(member_free) member m = {&(sim_actor){"the last consumer", store}};
    join(&m);
    memset(m.owns, true, sizeof m.owns);
    for (fetch(&m, LARGEST_BATCH); m.fetched.events.count > 0; fetch(&m, LARGEST_BATCH)) {
        uint8_t outcomes[LARGEST_BATCH];
        SIM_OK(hxs_consumer_apply(outcomes, m.consumer, &m.fetched.events, &sim_error));
        check_outcomes(&m.fetched, outcomes, 0);
    }
    for (int32_t p = 0; p < SIM_PARTITIONS; p++)
        hxs_consumer_skip_to(m.consumer, p, (int64_t)m.next[p] * sim.plan.offset_stride - 1);
    SIM_OK(hxs_consumer_commit(m.consumer, &sim_error));
}

void sim_expire_everything(hxs_store *store) {
    HXS_AUTO(member_free) member m = {&(sim_actor){"the last consumer", store}};
    join(&m);
    sim.now_us += (2 * sim.plan.retry_window_s + 2) * HXS_US_PER_S;
    while (expire(&m))
        continue;
}
