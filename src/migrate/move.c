/* Steps 1 to 4 of the move, for many regions at once, so that they share round trips. */
#include "migrate/move.h"

#include "migrate/copy.h"

/* A group shares its syncs. Events do not wait for all of it: a consumer commits its own region. */
enum { GROUP_SLOTS = 6144 };

/* A chunk rewrites the head of each target, so over a wide cover it is larger. */
enum { CHUNK_BYTES_A_TARGET = 256 };

typedef struct {
    hxs_store *store;
    hxs_move *moves;
    size_t count;
    hxs_move **active; /* those that take part in this round */
    size_t active_count;
    hxs_record **records; /* scratch */
    hxs_slot_list slots;  /* scratch */
} group;

static void group_clear(group *g) {
    for (; g->count > 0; g->count--)
        hxs_move_free(&g->moves[g->count - 1]);
}

static void group_free(group *g) {
    group_clear(g);
    free(g->moves);
    free(g->active);
    free(g->records);
    hxs_slot_list_free(&g->slots);
}

/* Runs the statement that follows with `move` as each active move that is not over. */
#define EACH_ACTIVE(g)                                                                             \
    for (hxs_move **next_ = (g)->active, *move;                                                    \
         next_ < (g)->active + (g)->active_count && (move = *next_); next_++)                      \
        if (!move->is_over)

void hxs_move_begin(hxs_record *record, int to_resolution, hxs_store *store) {
    record->stage = HXS_MOVING;
    record->to_resolution = to_resolution;
    record->move_began_us = hxs_store_now_us(store);
}

/* Events are waiting for a sealed move, so it does not share a round with others' copying. */
static void choose_active(group *g) {
    bool any_sealed = false;
    for (size_t i = 0; i < g->count; i++)
        any_sealed |= g->moves[i].is_sealed && !g->moves[i].is_over;
    g->active_count = 0;
    for (size_t i = 0; i < g->count; i++)
        if (!g->moves[i].is_over && g->moves[i].is_sealed == any_sealed)
            g->active[g->active_count++] = &g->moves[i];
}

static bool all_read(const hxs_move *move) {
    for (size_t i = 0; i < move->source_count; i++)
        if (!hxs_held_slot_is_read(&move->sources[i].held))
            return false;
    return true;
}

/* A source that is gone, or a target past filling, shows that another mover has committed. */
static void notice_progress(hxs_move *move) {
    move->is_sealed = true;
    for (size_t i = 0; i < move->source_count; i++) {
        hxs_slot_state state = move->sources[i].held.slot.state;
        move->is_sealed &= state == HXS_SLOT_SEALED;
        move->is_over |= state == HXS_SLOT_GONE;
    }
    for (size_t at = 0; at < move->next.count; at++) {
        const hxs_held_slot *target = &move->targets[at];
        move->is_over |= target->stamp != HXS_ABSENT && target->slot.state != HXS_SLOT_FILLING;
    }
}

/* A seal says how far its mover had copied, so a helper has only the last chunk to do. */
static void follow_source(hxs_held_slot *held) {
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
        held->follows[kind] = held->loaded;
        held->fresh[kind].size = 0;
        if (held->slot.copied[kind].position > held->read_to[kind].position)
            held->read_to[kind] = held->slot.copied[kind];
    }
}

static hxs_status read_sources(group *g, bool heads_only, hxs_error *err) {
    g->slots.count = 0;
    size_t bytes = HXS_READ_BYTES;
    EACH_ACTIVE(g) {
        bytes = HXS_MAX(bytes, move->next.count * CHUNK_BYTES_A_TARGET);
        for (size_t i = 0; i < move->source_count; i++) {
            follow_source(&move->sources[i].held);
            HXS_TRY(hxs_slot_list_add(&g->slots, &move->sources[i].held, err));
        }
    }
    HXS_TRY(heads_only ? hxs_slots_read(g->store, &g->slots, err)
                       : hxs_slots_read_some(g->store, &g->slots, bytes, err));
    EACH_ACTIVE(g) {
        notice_progress(move);
    }
    return HXS_OK;
}

static hxs_status list_targets(group *g, hxs_move *move, hxs_error *err) {
    for (size_t at = 0; at < move->next.count; at++)
        HXS_TRY(hxs_slot_list_add(&g->slots, &move->targets[at], err));
    return HXS_OK;
}

static bool lost_a_target(const hxs_move *move) {
    for (size_t at = 0; at < move->next.count; at++)
        if (move->targets[at].lost)
            return true;
    return false;
}

static hxs_status copy_chunk(group *g, hxs_error *err) {
    for (bool again = false;; again = true) {
        g->slots.count = 0;
        EACH_ACTIVE(g) {
            if (again && !lost_a_target(move))
                continue;
            HXS_TRY(hxs_move_copy(move, again, err));
            HXS_TRY(list_targets(g, move, err));
        }
        if (g->slots.count == 0)
            return HXS_OK;
        HXS_TRY(hxs_slots_save(g->store, &g->slots, err));
        EACH_ACTIVE(g) {
            notice_progress(move);
        }
    }
}

/* Moves the sealed and copied moves' records on. A lost swap leaves a record as it stands. */
static hxs_status commit(group *g, hxs_error *err) {
    g->slots.count = 0;
    EACH_ACTIVE(g) {
        if (!move->is_sealed || !all_read(move))
            continue;
        /* Other movers may have copied parts that this one skipped. */
        for (size_t at = 0; at < move->next.count; at++)
            move->targets[at].loaded = false;
        HXS_TRY(list_targets(g, move, err));
    }
    HXS_TRY(hxs_slots_read(g->store, &g->slots, err));
    size_t count = 0;
    EACH_ACTIVE(g) {
        notice_progress(move);
        if (move->is_over || !move->is_sealed || !all_read(move))
            continue;
        HXS_TRY(hxs_move_cut_over(move, err));
        move->is_over = true;
        g->records[count++] = move->record;
    }
    HXS_TRY(hxs_records_save(NULL, g->store, g->records, count, err));
    return HXS_OK;
}

static hxs_status seal_source(group *g, const hxs_move *move, hxs_move_source *source,
                              hxs_error *err) {
    hxs_held_slot *held = &source->held;
    HXS_TRY(hxs_held_slot_open(held, move->record, source->at, err));
    if (held->slot.state != HXS_SLOT_OPEN)
        return HXS_OK;
    held->slot.state = HXS_SLOT_SEALED;
    held->slot.changed = true;
    memcpy(held->slot.copied, held->read_to, sizeof held->read_to);
    return hxs_slot_list_add(&g->slots, held, err);
}

/* Seals the moves that have caught up with their sources once. A swap is lost only to a writer or
 * another mover, and is tried again on the head that it brings back. */
static hxs_status seal(group *g, hxs_error *err) {
    size_t ready = 0;
    EACH_ACTIVE(g) {
        if (all_read(move))
            g->active[ready++] = move;
    }
    g->active_count = ready;
    do {
        g->slots.count = 0;
        EACH_ACTIVE(g) {
            notice_progress(move);
            for (size_t i = 0; i < move->source_count && !move->is_over; i++)
                HXS_TRY(seal_source(g, move, &move->sources[i], err));
        }
        HXS_TRY(hxs_slots_save(g->store, &g->slots, err));
    } while (g->slots.count > 0);
    return HXS_OK;
}

/* Adds up, over the sources' ids, the bytes that they hold and that they have ever held. */
static void measure_sources(uint64_t *size, uint64_t *end, const group *g) {
    *size = *end = 0;
    for (const hxs_move *move = g->moves; move < g->moves + g->count; move++) {
        for (size_t i = 0; i < move->source_count; i++) {
            const hxs_log *log = &move->sources[i].held.slot.logs[HXS_IDS];
            *size += hxs_log_size(log);
            *end += hxs_log_end(log).position;
        }
    }
}

/* A copy that kept pausing might never catch up with a hot region, so it stops doing that once as
 * many ids have arrived as there were to begin with. */
static void give_way(const group *g, uint64_t first_size, uint64_t first_end) {
    const hxs_pause *pause = &g->store->pause;
    if (!pause->call || g->active[0]->is_sealed)
        return;
    uint64_t size, end;
    measure_sources(&size, &end, g);
    if (end <= first_end + first_size)
        pause->call(pause->context);
}

static hxs_status run_group(group *g, hxs_error *err) {
    HXS_AUTO_FREE uint64_t *stamps = NULL;
    HXS_TRY(HXS_NEW(stamps, g->count, err));
    for (size_t i = 0; i < g->count; i++)
        stamps[i] = g->moves[i].record->stamp;
    choose_active(g);
    HXS_TRY(read_sources(g, true, err));
    uint64_t first_size, first_end;
    measure_sources(&first_size, &first_end, g);
    for (choose_active(g); g->active_count > 0; choose_active(g)) {
        give_way(g, first_size, first_end);
        HXS_TRY(read_sources(g, false, err));
        HXS_TRY(copy_chunk(g, err));
        HXS_TRY(commit(g, err));
        HXS_TRY(seal(g, err));
    }

    size_t overtaken = 0;
    for (size_t i = 0; i < g->count; i++)
        if (g->moves[i].record->stamp == stamps[i])
            g->records[overtaken++] = g->moves[i].record;
    HXS_TRY(hxs_records_load(g->store, g->records, overtaken, err));
    for (size_t i = 0; i < g->count; i++)
        if (g->moves[i].record->stamp == stamps[i])
            return hxs_record_disagrees(g->moves[i].record, err);
    return HXS_OK;
}

hxs_status hxs_moves_commit(hxs_store *store, hxs_record *const *records, size_t count,
                            hxs_error *err) {
    HXS_AUTO(group_free) group g = {store};
    for (size_t first = 0; first < count;) {
        if (records[first]->stage != HXS_MOVING) {
            first++;
            continue;
        }
        if (!g.moves) {
            HXS_TRY(HXS_NEW(g.moves, count, err));
            HXS_TRY(HXS_NEW(g.active, count, err));
            HXS_TRY(HXS_NEW(g.records, count, err));
        }
        for (size_t i = first, slots = 0; i < count && slots < GROUP_SLOTS; i++) {
            if (records[i]->stage != HXS_MOVING)
                continue;
            hxs_move *move = &g.moves[g.count++];
            HXS_TRY(hxs_move_init(move, records[i], err));
            slots += move->source_count + move->next.count;
        }
        HXS_TRY(run_group(&g, err));
        group_clear(&g);
    }
    return HXS_OK;
}
