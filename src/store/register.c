#include "store/register.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/checksum.h"

/* The head is a varint of (pages << 1 | frozen) and the newest entries; pages hold the others. */
enum { LONGEST_TAIL = 1024, MOST_PAGES = 1 << 24 };

typedef struct {
    uint64_t stamp;
    uint64_t page_count;
    bool frozen;
    hxs_span tail; /* until the next call on the store */
} head;

hxs_register hxs_region_register(uint64_t epoch) {
    hxs_register which;
    snprintf(which.name, sizeof which.name, "regions:%" PRIu64, epoch);
    return which;
}

static hxs_status damaged(const hxs_register *which, hxs_error *err) {
    return HXS_FAIL_DAMAGED(err, "the list \"%s\"", which->name);
}

static hxs_status load(head *out, hxs_store *store, const hxs_register *which, hxs_error *err) {
    hxs_read read = {.name = which->name};
    HXS_TRY(hxs_store_read(store, &read, 1, err));
    *out = (head){0};
    if (read.stamp == HXS_ABSENT)
        return HXS_OK;
    hxs_reader in = hxs_checked_reader(read.head);
    uint64_t shape = hxs_read_varint(&in);
    *out = (head){read.stamp, shape >> 1, shape & 1, hxs_read_bytes(&in, hxs_reader_left(&in))};
    bool is_whole = !in.failed && out->tail.size % sizeof(uint64_t) == 0;
    return is_whole && out->page_count < MOST_PAGES ? HXS_OK : damaged(which, err);
}

static hxs_status try_append(bool *applied, hxs_store *store, const hxs_register *which,
                             const head *old, hxs_span entries, bool freeze, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer tail = {0};
    hxs_buffer_add(&tail, old->tail.data, old->tail.size);
    hxs_buffer_add(&tail, entries.data, entries.size);
    bool spills = tail.size > LONGEST_TAIL;
    if (spills)
        hxs_checksum_add(&tail, 0);
    HXS_TRY(hxs_buffer_status(&tail, err));
    hxs_page page = {old->page_count, hxs_buffer_span(&tail)};

    HXS_AUTO(hxs_write_batch_free) hxs_write_batch batch = {0};
    hxs_buffer_varint(&batch.heads, (old->page_count + spills) << 1 | freeze);
    hxs_buffer_add(&batch.heads, tail.data, spills ? 0 : tail.size);
    hxs_checksum_add(&batch.heads, 0);
    hxs_write write = {which->name, old->stamp, .puts = &page, .put_count = spills};
    HXS_TRY(hxs_write_batch_add(&batch, write, err));
    HXS_TRY(hxs_write_batch_send(&batch, store, err));
    *applied = batch.writes[0].applied;
    return HXS_OK;
}

static hxs_status append(bool *applied, hxs_store *store, const hxs_register *which,
                         hxs_span entries, bool freeze, hxs_error *err) {
    for (*applied = false; !*applied;) {
        head old;
        HXS_TRY(load(&old, store, which, err));
        if (old.frozen)
            break;
        HXS_TRY(try_append(applied, store, which, &old, entries, freeze, err));
    }
    return HXS_OK;
}

hxs_status hxs_register_add(bool *added, hxs_store *store, hxs_register which,
                            const uint64_t *entries, size_t count, hxs_error *err) {
    hxs_span bytes = {(const char *)entries, count * sizeof *entries};
    *added = true;
    return count ? append(added, store, &which, bytes, false, err) : HXS_OK;
}

hxs_status hxs_register_freeze(hxs_store *store, hxs_register which, hxs_error *err) {
    return append(&(bool){false}, store, &which, (hxs_span){0}, true, err);
}

hxs_status hxs_register_list(uint64_t **out, size_t *count, hxs_store *store, hxs_register which,
                             hxs_error *err) {
    head now;
    HXS_TRY(load(&now, store, &which, err));
    HXS_AUTO(hxs_buffer_free) hxs_buffer entries = {0};
    hxs_buffer_add(&entries, now.tail.data, now.tail.size);
    hxs_page pages[256];
    for (uint64_t first = 0; first < now.page_count; first += HXS_COUNT_OF(pages)) {
        hxs_read read = {which.name, pages, HXS_MIN(now.page_count - first, HXS_COUNT_OF(pages)),
                         .stamp_only = true};
        for (size_t i = 0; i < read.page_count; i++)
            pages[i].number = first + i;
        HXS_TRY(hxs_store_read(store, &read, 1, err));
        for (size_t i = 0; i < read.page_count; i++) {
            hxs_span page = hxs_checked(pages[i].bytes);
            if (!page.data || page.size % sizeof **out != 0)
                return damaged(&which, err);
            hxs_buffer_add(&entries, page.data, page.size);
        }
    }
    HXS_TRY(hxs_buffer_status(&entries, err));
    *out = (uint64_t *)entries.data;
    *count = hxs_sort_unique_u64(*out, entries.size / sizeof **out);
    entries = (hxs_buffer){0};
    return HXS_OK;
}
