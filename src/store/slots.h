/* Slots in the store, many to a round trip. */
#ifndef HXS_SLOTS_H
#define HXS_SLOTS_H

#include "state/record.h"
#include "store/store.h"

/* One process's view of a slot. */
typedef struct {
    char name[HXS_NAME_SIZE];
    uint64_t stamp;
    hxs_slot slot;
    bool loaded;    /* clear it to have the head read again */
    bool lost;      /* the latest save lost its swap, and `slot` is what the winner stored */
    bool uncertain; /* a save that is marked lost may have been applied after all */

    /* For each log that it follows, reading appends to `fresh` what lies beyond `read_to`. The
     * caller empties `fresh` as it likes. What a log has forgotten meanwhile is skipped. */
    bool follows[HXS_LOG_COUNT];
    hxs_cursor read_to[HXS_LOG_COUNT];
    hxs_buffer fresh[HXS_LOG_COUNT];
} hxs_held_slot;

/* Names slot `at` of the record's set, which need not be one that the record holds yet. */
void hxs_held_slot_init(hxs_held_slot *held, const hxs_record *record, const hxs_slot_set *set,
                        size_t at);
void hxs_held_slot_free(hxs_held_slot *held);

/* hxs_slot_open() on a slot that is loaded. */
static inline hxs_status hxs_held_slot_open(hxs_held_slot *held, const hxs_record *record,
                                            size_t at, hxs_error *err) {
    return hxs_slot_open(&held->slot, held->stamp != HXS_ABSENT, record, at, err);
}

/* Whether it is loaded, with nothing left to read as of that head. */
bool hxs_held_slot_is_read(const hxs_held_slot *held);

/* Slots to read or save together. Starts zeroed. */
typedef struct {
    hxs_held_slot **items;
    size_t count, capacity;
} hxs_slot_list;

hxs_status hxs_slot_list_add(hxs_slot_list *list, hxs_held_slot *held, hxs_error *err);
void hxs_slot_list_free(hxs_slot_list *list);

/* Reads towards hxs_held_slot_is_read() in one round trip at most, of about `bytes` of pages,
 * which the first slots get first. A slot that is read again loses its unsaved changes. */
hxs_status hxs_slots_read_some(hxs_store *store, const hxs_slot_list *list, size_t bytes,
                               hxs_error *err);
#define HXS_READ_BYTES (1 << 20)

/* Reads until every slot is read. */
hxs_status hxs_slots_read(hxs_store *store, const hxs_slot_list *list, hxs_error *err);

/* Saves those that have changed, each by its own swap, and sets `lost` on all. */
hxs_status hxs_slots_save(hxs_store *store, const hxs_slot_list *list, hxs_error *err);

#endif
