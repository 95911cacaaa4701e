#include "store/slots.h"

#include "base/checksum.h"
#include "store/names.h"

/* Other writers wait for the whole of a write to LMDB, so one stays within milliseconds. */
enum { MOST_HEADS_A_READ = 8192, MOST_SLOTS_A_WRITE = 4096 };

void hxs_held_slot_init(hxs_held_slot *held, const hxs_record *record, const hxs_slot_set *set,
                        size_t at) {
    *held = (hxs_held_slot){.slot = HXS_SLOT_EMPTY};
    char *end =
        hxs_name_add_number(stpcpy(held->name, "s"), (uint32_t)(record->epoch - set->inherited));
    end = hxs_name_add_cell(end, set->inherited ? set->refs[at].match : record->region);
    end = hxs_name_add_number(end, (uint32_t)set->refs[at].generation);
    hxs_name_add_cell(end, hxs_slot_cell(record, set, at));
}

void hxs_held_slot_free(hxs_held_slot *held) {
    hxs_slot_free(&held->slot);
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++)
        hxs_buffer_free(&held->fresh[kind]);
}

hxs_status hxs_slot_list_add(hxs_slot_list *list, hxs_held_slot *held, hxs_error *err) {
    HXS_TRY(HXS_GROW(list->items, list->capacity, list->count + 1, err));
    list->items[list->count++] = held;
    return HXS_OK;
}

void hxs_slot_list_free(hxs_slot_list *list) {
    free(list->items);
    *list = (hxs_slot_list){0};
}

static bool is_followed(const hxs_held_slot *held, int kind) {
    return held->follows[kind] && held->slot.state != HXS_SLOT_GONE;
}

/* Where reading goes on, given what the log has forgotten. */
static hxs_cursor next_cursor(const hxs_held_slot *held, int kind) {
    const hxs_log *log = &held->slot.logs[kind];
    return held->read_to[kind].page < log->first_page ? hxs_log_start(log) : held->read_to[kind];
}

bool hxs_held_slot_is_read(const hxs_held_slot *held) {
    for (int kind = 0; kind < HXS_LOG_COUNT && held->loaded; kind++)
        if (is_followed(held, kind) &&
            next_cursor(held, kind).position != hxs_log_end(&held->slot.logs[kind]).position)
            return false;
    return held->loaded;
}

static hxs_status take_head(hxs_held_slot *held, uint64_t stamp, hxs_span head, hxs_error *err) {
    held->stamp = stamp;
    held->loaded = true;
    return hxs_slot_decode(&held->slot, head, err);
}

/* Hands over the pages that go on from the cursor, and the tail if they reach it. */
static hxs_status take_log(hxs_held_slot *held, int kind, const hxs_read *read, hxs_error *err) {
    if (!is_followed(held, kind))
        return HXS_OK;
    const hxs_log *log = &held->slot.logs[kind];
    hxs_cursor at = next_cursor(held, kind);
    bool is_whole = at.page <= log->next_page;
    for (size_t i = 0; i < read->page_count && is_whole && at.page < log->next_page; i++) {
        if (read->pages[i].number != hxs_page_number(kind, at.page))
            continue;
        hxs_span page = hxs_checked(read->pages[i].bytes);
        is_whole = page.data && at.skip <= page.size;
        if (is_whole)
            hxs_buffer_add(&held->fresh[kind], page.data + at.skip, page.size - at.skip);
        at = (hxs_cursor){at.page + 1, 0, at.position + page.size - at.skip};
    }
    if (at.page == log->next_page)
        is_whole &= at.skip <= log->tail.size && at.position == log->tail_start + at.skip;
    if (!is_whole)
        return HXS_FAIL_DAMAGED(err, "a page of %s", held->name);
    if (at.page == log->next_page && at.skip < log->tail.size) {
        hxs_buffer_add(&held->fresh[kind], log->tail.data + at.skip, log->tail.size - at.skip);
        at = hxs_log_end(log);
    }
    held->read_to[kind] = at;
    return hxs_buffer_status(&held->fresh[kind], err);
}

static hxs_status take_logs(hxs_held_slot *held, const hxs_read *read, hxs_error *err) {
    HXS_TRY(take_log(held, HXS_IDS, read, err));
    return take_log(held, HXS_FACTS, read, err);
}

typedef struct {
    hxs_read *reads;
    hxs_held_slot **owners;
    size_t count;
    hxs_page *pages;
    size_t page_count, page_capacity;
    int64_t budget;
} read_plan;

static void read_plan_free(read_plan *plan) {
    free(plan->reads);
    free(plan->owners);
    free(plan->pages);
}

/* Facts go first: folding restarts them, which a long read of ids would invite. */
static hxs_status plan_pages(read_plan *plan, const hxs_held_slot *held, hxs_error *err) {
    for (int kind = HXS_LOG_COUNT - 1; kind >= 0; kind--) {
        const hxs_log *log = &held->slot.logs[kind];
        uint64_t page = next_cursor(held, kind).page;
        for (; is_followed(held, kind) && page < log->next_page && plan->budget > 0; page++) {
            HXS_TRY(HXS_GROW(plan->pages, plan->page_capacity, plan->page_count + 1, err));
            plan->pages[plan->page_count++] = (hxs_page){hxs_page_number(kind, page)};
            uint64_t average = (log->tail_start - log->start) / (log->next_page - log->first_page);
            plan->budget -= (int64_t)HXS_MIN(average, HXS_READ_BYTES) + 64;
        }
    }
    return HXS_OK;
}

hxs_status hxs_slots_read_some(hxs_store *store, const hxs_slot_list *list, size_t bytes,
                               hxs_error *err) {
    HXS_AUTO(read_plan_free) read_plan plan = {.budget = (int64_t)bytes};
    size_t most = HXS_MIN(list->count, MOST_HEADS_A_READ);
    HXS_TRY(HXS_NEW(plan.reads, most, err));
    HXS_TRY(HXS_NEW(plan.owners, most, err));
    for (size_t i = 0; i < list->count && plan.count < most; i++) {
        hxs_held_slot *held = list->items[i];
        if (hxs_held_slot_is_read(held))
            continue;
        size_t before = plan.page_count;
        HXS_TRY(plan_pages(&plan, held, err));
        if (held->loaded && plan.page_count == before) {
            HXS_TRY(take_logs(held, &(hxs_read){0}, err));
        } else {
            plan.reads[plan.count] = (hxs_read){held->name, NULL, plan.page_count - before};
            plan.owners[plan.count++] = held;
        }
    }
    for (size_t i = 0, first = 0; i < plan.count && plan.pages; first += plan.reads[i++].page_count)
        plan.reads[i].pages = plan.pages + first;
    HXS_TRY(hxs_store_read(store, plan.reads, plan.count, err));
    for (size_t i = 0; i < plan.count; i++) {
        HXS_TRY(take_head(plan.owners[i], plan.reads[i].stamp, plan.reads[i].head, err));
        HXS_TRY(take_logs(plan.owners[i], &plan.reads[i], err));
    }
    return HXS_OK;
}

hxs_status hxs_slots_read(hxs_store *store, const hxs_slot_list *list, hxs_error *err) {
    for (size_t done = 0; done < list->count;) {
        if (hxs_held_slot_is_read(list->items[done])) {
            done++;
            continue;
        }
        hxs_slot_list rest = {list->items + done, HXS_MIN(list->count - done, MOST_HEADS_A_READ)};
        HXS_TRY(hxs_slots_read_some(store, &rest, HXS_READ_BYTES, err));
    }
    return HXS_OK;
}

typedef struct {
    hxs_write_batch batch;
    hxs_buffer puts, deletes; /* arrays of hxs_page and of page numbers */
} write_plan;

static void write_plan_free(write_plan *plan) {
    hxs_write_batch_free(&plan->batch);
    hxs_buffer_free(&plan->puts);
    hxs_buffer_free(&plan->deletes);
}

static hxs_status plan_write(write_plan *plan, hxs_held_slot *held, hxs_error *err) {
    HXS_TRY(hxs_slot_encode(&plan->batch.heads, &held->slot, err));
    hxs_write write = {held->name, held->stamp};
    hxs_reader in = hxs_reader_of(hxs_buffer_span(&held->slot.new_pages));
    for (; hxs_reader_left(&in) > 0; write.put_count++) {
        hxs_page page = {hxs_read_varint(&in)};
        page.bytes = hxs_read_sized(&in);
        hxs_buffer_add(&plan->puts, &page, sizeof page);
    }
    for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
        const hxs_log *log = &held->slot.logs[kind];
        for (uint64_t page = log->stored_first_page; page < log->first_page; page++) {
            hxs_buffer_add(&plan->deletes, &(uint64_t){hxs_page_number(kind, page)}, sizeof page);
            write.delete_count++;
        }
    }
    return hxs_write_batch_add(&plan->batch, write, err);
}

/* Saves the first of them, and sets *taken to how many. */
static hxs_status save_some(size_t *taken, hxs_store *store, hxs_held_slot *const *slots,
                            size_t count, hxs_error *err) {
    HXS_AUTO(write_plan_free) write_plan plan = {0};
    for (*taken = 0; *taken < count && plan.batch.count < MOST_SLOTS_A_WRITE;) {
        hxs_held_slot *held = slots[(*taken)++];
        held->lost = held->uncertain = false;
        if (held->slot.changed)
            HXS_TRY(plan_write(&plan, held, err));
    }
    HXS_TRY(hxs_buffer_status(&plan.puts, err));
    HXS_TRY(hxs_buffer_status(&plan.deletes, err));
    const hxs_page *puts = (const hxs_page *)plan.puts.data;
    const uint64_t *deletes = (const uint64_t *)plan.deletes.data;
    for (size_t i = 0, put = 0, deleted = 0; i < plan.batch.count; i++) {
        hxs_write *write = &plan.batch.writes[i];
        write->puts = write->put_count ? puts + put : NULL;
        write->deletes = write->delete_count ? deletes + deleted : NULL;
        put += write->put_count;
        deleted += write->delete_count;
    }
    HXS_TRY(hxs_write_batch_send(&plan.batch, store, err));

    for (size_t i = 0, sent = 0; sent < plan.batch.count; i++) {
        hxs_held_slot *held = slots[i];
        if (!held->slot.changed)
            continue;
        const hxs_write *write = &plan.batch.writes[sent++];
        held->lost = !write->applied;
        held->uncertain = held->lost && write->uncertain;
        if (held->lost) {
            HXS_TRY(take_head(held, write->found_stamp, write->found_head, err));
        } else {
            held->stamp = write->stamp;
            hxs_slot_saved(&held->slot);
        }
    }
    return HXS_OK;
}

hxs_status hxs_slots_save(hxs_store *store, const hxs_slot_list *list, hxs_error *err) {
    for (size_t done = 0, taken; done < list->count; done += taken)
        HXS_TRY(save_some(&taken, store, list->items + done, list->count - done, err));
    return HXS_OK;
}
