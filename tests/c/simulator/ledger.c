#include "simulator/ledger.h"

#include <h3/h3api.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/checksum.h"
#include "base/map.h"
#include "simulator/traffic.h"
#include "store/slots.h"

typedef struct {
    char name[HXS_NAME_SIZE];
    bool is_live; /* a record points to it */
    hxs_slot_state state;
    sim_amount amount; /* its share, until it is opened */
    uint64_t ids_start, ids_end;
    int64_t page_bytes; /* as its head has it */
    int64_t log_bytes;
} account;

static struct {
    hxs_backend *memory;
    hxs_map by_name;
    account *accounts;
    size_t count, capacity;
    sim_amount held;
    int64_t other_bytes; /* heads, and the pages of what is not a slot */
} books;

void sim_ledger_open(void) {
    SIM_OK(hxs_memory_open(&books.memory, &sim_error));
}

void sim_ledger_close(void) {
    books.memory->calls->close(books.memory);
    hxs_map_free(&books.by_name);
    free(books.accounts);
    memset(&books, 0, sizeof books);
}

void sim_ledger_read(hxs_read *read) {
    SIM_OK(books.memory->calls->read(books.memory, read, 1, &sim_error));
}

static account *account_of(const char *name) {
    uint64_t key = XXH3_64bits(name, strlen(name)) | 1;
    size_t index = hxs_map_get(&books.by_name, key);
    if (index != HXS_MAP_MISSING)
        return &books.accounts[index];
    SIM_OK(HXS_GROW(books.accounts, books.capacity, books.count + 1, &sim_error));
    SIM_OK(hxs_map_put(&books.by_name, key, books.count, &sim_error));
    account *added = &books.accounts[books.count++];
    *added = (account){.state = HXS_SLOT_FILLING};
    memcpy(added->name, name, strlen(name));
    return added;
}

static account *account_at(const hxs_record *record, size_t at) {
    hxs_held_slot held;
    hxs_held_slot_init(&held, record, &record->current, at);
    return account_of(held.name);
}

static void restate(account *slot, bool is_live, sim_amount amount) {
    books.held.events += is_live * amount.events - slot->is_live * slot->amount.events;
    books.held.weight += is_live * amount.weight - slot->is_live * slot->amount.weight;
    slot->is_live = is_live;
    slot->amount = amount;
}

static sim_amount amount_of(const hxs_counts *counts) {
    return (sim_amount){counts->event_count, counts->sums[0]};
}

static void admit(sim_event *event, int64_t batch) {
    SIM_REQUIRE(!event->admitted_at, "event %td was counted twice, first at step %" PRId64,
                event - sim.events, event->admitted_at);
    event->admitted_at = sim.step;
    event->admitted_by = batch;
    sim.gained.events++;
    sim.gained.weight += event->weight;
    sim.seen[event->is_imported ? SIM_IMPORTED_ID : SIM_ADMISSION]++;
}

/* The ids that a write adds to an open slot are the events that it counts. */
static void admit_new_ids(const hxs_write *write, const hxs_log *log, size_t size, int64_t batch) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer end = {0};
    for (size_t i = 0; i < write->put_count; i++)
        if (write->puts[i].number < hxs_page_number(HXS_FACTS, 0))
            hxs_buffer_add(&end, write->puts[i].bytes.data,
                           write->puts[i].bytes.size - HXS_CHECKSUM_SIZE);
    hxs_buffer_add(&end, log->tail.data, log->tail.size);
    SIM_REQUIRE(size <= end.size, "%s claims ids that were never written", write->name);
    hxs_id_reader reader;
    hxs_id_reader_start(&reader, (hxs_span){end.data + end.size - size, size});
    while (hxs_id_read(&reader))
        admit(sim_event_named(reader.id.text), batch);
    SIM_OK(hxs_id_reader_status(&reader, &sim_error));
}

static int64_t page_bytes(const hxs_log *log) {
    return (int64_t)(log->tail_start - log->start +
                     (log->next_page - log->first_page) * HXS_CHECKSUM_SIZE);
}

static void follow_slot(const hxs_write *write, int64_t batch) {
    HXS_AUTO(hxs_slot_free) hxs_slot slot = HXS_SLOT_EMPTY;
    SIM_OK(hxs_slot_decode(&slot, write->head, &sim_error));
    account *entry = account_of(write->name);
    const hxs_log *ids = &slot.logs[HXS_IDS];
    uint64_t ids_end = hxs_log_end(ids).position;
    if (sim.traces)
        printf("    %s, %" PRId64 " events, ids %" PRIu64 " to %" PRIu64 "\n",
               (const char *[]){"open", "filling", "sealed", "gone"}[slot.state],
               slot.counts.event_count, ids->start, ids_end);
    if (slot.state != HXS_SLOT_FILLING && ids_end > entry->ids_end)
        admit_new_ids(write, ids, ids_end - entry->ids_end, batch);
    if (slot.state != HXS_SLOT_FILLING)
        restate(entry, entry->is_live, amount_of(&slot.counts));
    sim.seen[SIM_EXPIRY] +=
        !sim.is_calm && slot.state == HXS_SLOT_OPEN && ids->start > entry->ids_start;
    sim.seen[SIM_LONG_LOG] += slot.state == HXS_SLOT_SEALED && hxs_log_size(ids) > 1 << 20;
    entry->state = slot.state;
    entry->ids_start = ids->start;
    entry->ids_end = ids_end;
    entry->page_bytes = page_bytes(ids) + page_bytes(&slot.logs[HXS_FACTS]);
    entry->log_bytes = slot.counts.bytes;
}

static void book(int64_t *gained, int64_t *lost, int64_t correction) {
    *(correction < 0 ? lost : gained) += llabs(correction);
}

static sim_sight kind_of_move(const hxs_record *before, const hxs_record *after) {
    if (before->current.inherited)
        return SIM_MERGE;
    if (before->current.resolution == after->current.resolution)
        return SIM_RECOUNT;
    if (hxs_record_is_moved(before))
        return SIM_ROLLBACK;
    return after->current.resolution > before->current.resolution ? SIM_FINER : SIM_COARSER;
}

static void follow_commit(const hxs_record *before, const hxs_record *after, int64_t batch) {
    sim_sight kind = kind_of_move(before, after);
    sim.seen[kind] += kind != SIM_RECOUNT || !sim.is_calm;
    sim.seen[SIM_PENTAGON] += kind == SIM_FINER && isPentagon(after->region);
    sim.seen[SIM_HELPED] += batch != 0;
    hxs_counts correction = HXS_COUNTS_EMPTY;
    for (size_t at = 0; at < before->current.count; at++) {
        if (kind == SIM_RECOUNT)
            hxs_counts_add(&correction, &before->current.counts[at]);
        if (before->current.refs[at].in_use) {
            account *source = account_at(before, at);
            restate(source, false, source->amount);
        }
    }
    book(&sim.gained.events, &sim.lost.events, correction.event_count);
    book(&sim.gained.weight, &sim.lost.weight, correction.sums[0]);
    for (size_t at = 0; at < after->current.count; at++)
        if (after->current.refs[at].in_use)
            restate(account_at(after, at), true, amount_of(&after->current.counts[at]));
}

static void follow_record(const hxs_write *write, hxs_span old_head, int64_t batch) {
    char *end;
    uint64_t epoch = strtoull(strchr(write->name, ':') + 1, &end, 10);
    HXS_AUTO(hxs_record_free) hxs_record before = {epoch, strtoull(end + 1, NULL, 16)};
    HXS_AUTO(hxs_record_free) hxs_record after = before;
    SIM_OK(hxs_record_decode(&before, old_head, &sim_error));
    SIM_OK(hxs_record_decode(&after, write->head, &sim_error));
    if (sim.traces)
        printf("    generation %" PRIu64 ", %s, %zu slots in use at resolution %d%s\n",
               after.generation, (const char *[]){"settled", "moving", "committed"}[after.stage],
               hxs_slot_set_in_use(&after.current), after.current.resolution,
               after.closed ? ", closed" : "");
    if (after.generation != before.generation) {
        follow_commit(&before, &after, batch);
        return;
    }
    for (size_t at = 0; at < after.current.count; at++) {
        if (after.current.refs[at].in_use &&
            (at >= before.current.count || !before.current.refs[at].in_use)) {
            account *claimed = account_at(&after, at);
            restate(claimed, true, claimed->amount);
        }
    }
}

static void follow_control(hxs_span head) {
    if (sim.traces)
        printf("    %.*s\n", (int)head.size, head.data);
    json_auto_t *root = json_loadb(head.data, head.size, 0, NULL);
    json_int_t epoch;
    const char *phase;
    SIM_REQUIRE(json_unpack(root, "{sIsisiss}", "epoch", &epoch, "resolution", &sim.resolution,
                            "target", &sim.target, "phase", &phase) == 0,
                "the control object is damaged");
    sim.epoch = (uint64_t)epoch;
    sim.is_closing = strcmp(phase, "closing") == 0;
    sim.control_changes++;
}

static bool starts_with(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static void follow_write(const hxs_write *write, hxs_span old_head, int64_t batch) {
    books.other_bytes += (int64_t)write->head.size - (int64_t)old_head.size;
    if (starts_with(write->name, "s:")) {
        follow_slot(write, batch);
        return;
    }
    for (size_t i = 0; i < write->put_count; i++)
        books.other_bytes += (int64_t)write->puts[i].bytes.size;
    if (starts_with(write->name, "region:"))
        follow_record(write, old_head, batch);
    if (strcmp(write->name, "control") == 0)
        follow_control(write->head);
}

void sim_ledger_write(hxs_write *write, const char *writer, int64_t batch) {
    hxs_read old = {write->name};
    sim_ledger_read(&old);
    sim.step++;
    if (old.stamp == write->expected) {
        if (sim.traces)
            printf("%" PRId64 ": %s writes %s\n", sim.step, writer, write->name);
        sim.seen[SIM_WRITE]++;
        follow_write(write, old.head, batch);
    }
    SIM_OK(books.memory->calls->write(books.memory, write, 1, &sim_error));
    sim_amount due = {sim.gained.events - sim.lost.events, sim.gained.weight - sim.lost.weight};
    SIM_REQUIRE(books.held.events == due.events && books.held.weight == due.weight,
                "after %s wrote %s, the store holds %" PRId64 " events of weight %" PRId64
                ", not %" PRId64 " of %" PRId64,
                writer, write->name, books.held.events, books.held.weight, due.events, due.weight);
}

void sim_ledger_check_leftovers(void) {
    int64_t bytes = books.other_bytes;
    for (const account *slot = books.accounts; slot < books.accounts + books.count; slot++) {
        bytes += slot->page_bytes;
        /* A mover that fell behind may leave one chunk in a slot that the commit had no use for. */
        bool is_stray = slot->state == HXS_SLOT_FILLING && slot->amount.events == 0;
        bool is_fence = slot->state == HXS_SLOT_GONE && slot->log_bytes == 0;
        SIM_REQUIRE(slot->is_live || is_stray || is_fence, "%s was left behind", slot->name);
    }
    hxs_space space;
    SIM_OK(books.memory->calls->space(books.memory, &space, &sim_error));
    SIM_REQUIRE(space.used_bytes == bytes, "%" PRId64 " bytes of pages belong to no slot",
                space.used_bytes - bytes);
}
