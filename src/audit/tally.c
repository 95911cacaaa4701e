/* From sightings to what the store should hold: each id once. */
#include "audit/audit.h"

/* What is known of one id. */
typedef struct {
    const sighting *key; /* NULL where the entry is free */
    const sighting *first;
    bool is_held; /* by the store */
    bool is_sure; /* `first` has been tallied as that */
} id_entry;

typedef struct {
    audit *job;
    audit_reading reading;
    int64_t repeats;
    hxs_buffer pile;
    id_entry *table;
    size_t capacity, mask;
} tallying;

static void tallying_free(tallying *t) {
    hxs_buffer_free(&t->pile);
    free(t->table);
}

static id_entry *entry_of(const tallying *t, const sighting *seen) {
    for (size_t at = seen->hash & t->mask;; at = (at + 1) & t->mask) {
        id_entry *entry = &t->table[at];
        if (!entry->key)
            entry->key = seen;
        if (entry->key->hash == seen->hash && entry->key->more_hash == seen->more_hash)
            return entry;
    }
}

static void add_sure(const tallying *t, const sighting *seen, int64_t times) {
    ledger *book = &t->job->book;
    book->parts[seen->part].tally.sure += times;
    for (size_t i = 0; i < book->sum_count; i++)
        ledger_sums(book, seen->part, SUMS_EXPECTED)[i] += seen->sums[i] * (uint64_t)times;
}

static void add_doubt(const tallying *t, const sighting *seen) {
    if (t->reading.doubts == DOUBTS_OPEN)
        t->job->book.parts[seen->part].tally.maybe++;
    else if (t->reading.doubts == DOUBTS_ALL_COUNTED)
        add_sure(t, seen, 1);
}

/* Whether the first one's id may have expired before the repeat was consumed. */
static bool may_be_late(const tallying *t, const sighting *first, const sighting *repeat) {
    const ledger *book = &t->job->book;
    uint32_t horizon_s = book->after.horizon_s;
    bool is_from_baseline = first->kind == SEEN_IN_BASELINE;
    if (horizon_s == 0 || (is_from_baseline && first->clock_s >= horizon_s))
        return false;
    /* Files are consumed at any time and in any order, whatever their events' times. */
    if (first->is_in_file || repeat->is_in_file)
        return is_from_baseline || first->partition != repeat->partition;
    if (first->clock_s == 0 || repeat->clock_s == 0)
        return true;
    int64_t delay_s = llabs((int64_t)repeat->clock_s - first->clock_s);
    if (t->reading.doubts_timestamps) {
        size_t pause_s =
            hxs_map_get(&t->job->pauses_s, audit_moment(repeat->partition, repeat->clock_s));
        delay_s += pause_s == HXS_MAP_MISSING ? 0 : (int64_t)pause_s;
    }
    return delay_s >= book->control.schema.retry_window_s;
}

static void tally_repeat(tallying *t, id_entry *entry, const sighting *seen) {
    const ledger *book = &t->job->book;
    const sighting *first = entry->first;
    t->repeats++;
    bool is_elsewhere = first->place && first->place != seen->place;
    bool is_unlike = first->part != seen->part ||
                     memcmp(first->sums, seen->sums, book->sum_count * sizeof(uint64_t)) != 0;
    /* Of two different events with one id, in two partitions, either may have come first. */
    bool is_rival = t->reading.doubts == DOUBTS_OPEN && first->kind != SEEN_IN_BASELINE &&
                    first->partition != seen->partition && is_unlike;
    if (is_rival && entry->is_sure) {
        add_sure(t, first, -1);
        add_doubt(t, first);
        entry->is_sure = false;
    }
    if (is_rival || (is_elsewhere && !audit_id_scope(t->job, 1)) || may_be_late(t, first, seen))
        add_doubt(t, seen);
}

static void tally_sighting(tallying *t, const sighting *seen) {
    id_entry *entry = entry_of(t, seen);
    entry->is_held |= seen->kind == SEEN_IN_STORE;
    if (seen->kind == SEEN_IN_STORE || (seen->kind == SEEN_IN_FLIGHT && !entry->is_held) ||
        (seen->kind == SEEN_EARLY && !t->reading.counts_early))
        return;
    if (seen->kind == SEEN_IN_BASELINE) {
        entry->first = seen;
    } else if (entry->first) {
        tally_repeat(t, entry, seen);
    } else {
        entry->first = seen;
        entry->is_sure = seen->kind != SEEN_IN_DOUBT || entry->is_held;
        if (entry->is_sure)
            add_sure(t, seen, 1);
        else
            add_doubt(t, seen);
    }
}

static hxs_status tally_pile(tallying *t, size_t pile, hxs_error *err) {
    const sightings *all = &t->job->seen;
    HXS_TRY(sightings_read(&t->pile, all, pile, err));
    size_t count = t->pile.size / all->size, room = 2;
    while (room < 2 * count)
        room *= 2;
    HXS_TRY(HXS_GROW(t->table, t->capacity, room, err));
    memset(t->table, 0, room * sizeof *t->table);
    t->mask = room - 1;
    for (size_t i = 0; i < count; i++)
        tally_sighting(t, (const sighting *)(t->pile.data + i * all->size));
    return HXS_OK;
}

hxs_status audit_tally(int64_t *repeats, audit *job, audit_reading reading, hxs_error *err) {
    ledger *book = &job->book;
    for (size_t i = 0; i < book->part_count; i++) {
        book->parts[i].tally.sure = book->parts[i].baseline;
        book->parts[i].tally.maybe = 0;
        memcpy(ledger_sums(book, i, SUMS_EXPECTED), ledger_sums(book, i, SUMS_BASELINE),
               book->sum_count * sizeof(uint64_t));
    }
    HXS_AUTO(tallying_free) tallying t = {job, reading};
    for (size_t pile = 0; pile < PILE_COUNT; pile++)
        HXS_TRY(tally_pile(&t, pile, err));
    *repeats = t.repeats;
    return HXS_OK;
}
