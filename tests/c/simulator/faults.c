#include "simulator/faults.h"

#include "simulator/ledger.h"

/* No seed needs a tenth of this once the faults have stopped. */
enum { MOST_CALM_CALLS = 200000, MOST_LATE_WRITES = 8 };

/* Copies that are freed together. */
typedef struct {
    void **blocks;
    size_t count, capacity;
} arena;

static void *copy_into(arena *owner, const void *data, size_t size) {
    if (!data)
        return NULL;
    SIM_OK(HXS_GROW(owner->blocks, owner->capacity, owner->count + 1, &sim_error));
    void *copy = malloc(HXS_MAX(size, 1));
    SIM_REQUIRE(copy, "out of memory");
    return owner->blocks[owner->count++] = memcpy(copy, data, size);
}

static void keep(arena *owner, hxs_span *bytes) {
    bytes->data = copy_into(owner, bytes->data, bytes->size);
}

static void arena_free(arena *owner) {
    while (owner->count > 0)
        free(owner->blocks[--owner->count]);
    free(owner->blocks);
    *owner = (arena){0};
}

typedef struct {
    hxs_backend base;
    sim_actor *actor;
    arena replies; /* freed by the next call, so that a sanitizer catches a span kept too long */
} connection;

static struct late_write {
    hxs_write write;
    int64_t batch, due_at;
    arena contents;
} late[MOST_LATE_WRITES];
static size_t late_count;

static void send_late(const hxs_write *write, const sim_actor *actor) {
    if (late_count == MOST_LATE_WRITES)
        return;
    struct late_write *sent = &late[late_count++];
    *sent = (struct late_write){*write, actor->batch,
                                sim.calls + (int64_t)sim_below(UINT64_C(2) << sim_below(9))};
    arena *owner = &sent->contents;
    hxs_page *puts = copy_into(owner, write->puts, write->put_count * sizeof *puts);
    for (size_t i = 0; i < write->put_count; i++)
        keep(owner, &puts[i].bytes);
    keep(owner, &sent->write.head);
    sent->write.puts = puts;
    sent->write.name = copy_into(owner, write->name, strlen(write->name) + 1);
    sent->write.deletes = copy_into(owner, write->deletes, write->delete_count * sizeof(uint64_t));
}

void sim_deliver_late_writes(bool all) {
    for (size_t i = late_count; i-- > 0;) {
        if (!all && late[i].due_at > sim.calls)
            continue;
        sim_ledger_write(&late[i].write, "a failed call", late[i].batch);
        sim.seen[SIM_LATE_WRITE] += late[i].write.applied;
        arena_free(&late[i].contents);
        late[i] = late[--late_count];
    }
}

static void do_read(connection *link, void *reads, size_t index) {
    hxs_read *read = (hxs_read *)reads + index;
    sim_ledger_read(read);
    keep(&link->replies, &read->head);
    for (size_t i = 0; i < read->page_count; i++)
        keep(&link->replies, &read->pages[i].bytes);
}

static void do_write(connection *link, void *writes, size_t index) {
    hxs_write *write = (hxs_write *)writes + index;
    const sim_actor *actor = link->actor ? link->actor : &(sim_actor){"the simulator"};
    bool resends = link->actor && !sim.is_calm && sim_chance(sim.plan.resends), was_applied = false;
    if (resends && sim_chance(800)) {
        sim_ledger_write(write, actor->name, actor->batch);
        was_applied = write->applied;
        sim_yield(true);
    }
    sim_ledger_write(write, actor->name, actor->batch);
    write->uncertain = resends && !write->applied;
    sim.seen[SIM_OVERTAKEN_RESEND] += was_applied && !write->applied;
    if (write->applied)
        write->found_head = (hxs_span){0};
    keep(&link->replies, &write->found_head);
}

/* How many of a call's operations happen before it fails, or SIZE_MAX if it does not. */
static size_t choose_fate(sim_actor *actor, size_t count, bool writes) {
    if (actor->has_crashed)
        return 0;
    /* A crash before a read leaves what one after the last write does, so writes get most. */
    if (sim.is_calm || !(writes || sim_chance(100)))
        return SIZE_MAX;
    actor->has_crashed = sim_chance(sim.plan.crashes);
    if (!actor->has_crashed && !sim_chance(sim.plan.failures))
        return SIZE_MAX;
    sim.seen[actor->has_crashed ? SIM_CRASH : SIM_FAILED_CALL]++;
    return sim_chance(400) ? count : sim_below(count + 1);
}

static size_t *shuffled(size_t count) {
    size_t *order;
    SIM_OK(HXS_NEW(order, count, &sim_error));
    for (size_t i = 0; i < count; i++) {
        size_t other = sim_below(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static hxs_status call(connection *link, void *operations, size_t count, bool writes,
                       hxs_error *err) {
    sim_actor *actor = link->actor;
    arena_free(&link->replies);
    SIM_REQUIRE(++sim.calls < sim.plan.faulty_calls + MOST_CALM_CALLS,
                "the faults stopped long ago, and the work has not ended");
    HXS_AUTO_FREE size_t *order = shuffled(count);
    size_t fails_after = actor ? choose_fate(actor, count, writes) : SIZE_MAX;
    for (size_t i = 0; i < HXS_MIN(count, fails_after); i++) {
        /* A long call gives way about as often as a short one, at any of its operations. */
        if (actor && (i == 0 || sim_below(count) < 4))
            sim_yield(writes || sim_chance(300));
        (writes ? do_write : do_read)(link, operations, order[i]);
    }
    if (fails_after == SIZE_MAX)
        return HXS_OK;
    if (writes && fails_after < count && !actor->has_failed && sim_chance(500))
        send_late((hxs_write *)operations + order[fails_after], actor);
    actor->has_failed = true;
    return HXS_FAIL(err, HXS_ERR_UNAVAILABLE, "an injected fault");
}

static hxs_status faulty_read(hxs_backend *backend, hxs_read *reads, size_t count, hxs_error *err) {
    return call((connection *)backend, reads, count, false, err);
}

static hxs_status faulty_write(hxs_backend *backend, hxs_write *writes, size_t count,
                               hxs_error *err) {
    return call((connection *)backend, writes, count, true, err);
}

static hxs_status unknown_space(hxs_backend *backend, hxs_space *out, hxs_error *err) {
    (void)backend, (void)err;
    *out = (hxs_space){-1, -1, -1};
    return HXS_OK;
}

static int64_t simulated_clock(hxs_backend *backend) {
    (void)backend;
    return ++sim.now_us;
}

static void disconnect(hxs_backend *backend) {
    arena_free(&((connection *)backend)->replies);
    free(backend);
}

hxs_store *sim_open_store(sim_actor *actor) {
    static const hxs_backend_calls calls = {faulty_read, faulty_write, unknown_space,
                                            simulated_clock, disconnect};
    connection *link;
    hxs_store *store;
    SIM_OK(HXS_NEW(link, 1, &sim_error));
    *link = (connection){{&calls, "simulated"}, actor};
    SIM_OK(hxs_store_over(&store, &link->base, hxs_random(&sim.random), &sim_error));
    return store;
}
