#include "profile/interner.h"

#include "base/quantity.h"

#define MIN_BITS 12
#define SPARSE_BITS 20
#define LEAP_BITS 22

void hxs_interner_rest(hxs_interner *interner) {
    free(interner->slots);
    interner->slots = NULL;
}

void hxs_interner_free(hxs_interner *interner) {
    hxs_interner_rest(interner);
    free(interner->wide);
    free(interner->narrow);
}

/* Small tables stay sparse, since there a mispredicted probe costs more than the cache does. */
static size_t room_of(int bits) {
    return ((size_t)1 << bits) / (bits < SPARSE_BITS ? 4 : 2);
}

/* Where some keys stand in their search of the table. */
typedef struct {
    const uint64_t *wide;
    const uint32_t *narrow; /* NULL for keys of 64 bits */
    uint32_t mask;
    uint32_t at[HXS_INTERN_BATCH], tags[HXS_INTERN_BATCH];
} search;

static void start_search(search *keys, const hxs_interner *interner, const uint64_t *wide,
                         const uint32_t *narrow, size_t count) {
    uint32_t mask = (1U << interner->bits) - 1;
    const _Atomic uint32_t *slots = interner->slots;
    keys->wide = wide;
    keys->narrow = narrow;
    keys->mask = mask;
    for (size_t n = 0; n < count; n++) {
        uint64_t key = wide[n] + (narrow ? narrow[n] * UINT64_C(0x9e3779b97f4a7c15) : 0);
        uint64_t mixed = key * UINT64_C(0xbf58476d1ce4e5b9);
        uint32_t hash = (uint32_t)((mixed ^ mixed >> 32) * UINT64_C(0x94d049bb133111eb) >> 32);
        keys->at[n] = hash & mask;
        keys->tags[n] = hash & ~mask;
        __builtin_prefetch(&slots[hash & mask]);
    }
}

static inline uint32_t slot_at(const hxs_interner *interner, uint32_t at) {
    return atomic_load_explicit(&interner->slots[at], memory_order_acquire);
}

static void fill_slots(hxs_interner *interner) {
    search keys;
    for (size_t first = 0, all = interner->count; first < all; first += HXS_INTERN_BATCH) {
        size_t count = HXS_MIN(all - first, HXS_INTERN_BATCH);
        start_search(&keys, interner, interner->wide + first,
                     interner->narrow ? interner->narrow + first : NULL, count);
        for (size_t n = 0; n < count; n++) {
            uint32_t at = keys.at[n];
            while (slot_at(interner, at))
                at = (at + 1) & keys.mask;
            atomic_store_explicit(&interner->slots[at], keys.tags[n] | (uint32_t)(first + n + 1),
                                  memory_order_relaxed);
        }
    }
}

static hxs_status move_keys(void **keys, size_t count, size_t room, size_t key_size,
                            hxs_error *err) {
    void *moved = hxs_malloc_large(room * key_size);
    if (!moved)
        return HXS_FAIL_MEMORY(err);
    if (count)
        memcpy(moved, *keys, count * key_size);
    free(*keys);
    *keys = moved;
    return HXS_OK;
}

hxs_status hxs_interner_reserve(hxs_interner *interner, size_t keys, hxs_error *err) {
    int bits = HXS_MAX(interner->bits, MIN_BITS);
    while (room_of(bits) < HXS_MIN(keys, interner->most))
        bits += interner->count && bits < LEAP_BITS - 1 ? 2 : 1;
    if (bits == interner->bits && interner->slots)
        return HXS_OK;
    hxs_interner_rest(interner);
    size_t count = interner->count, room = room_of(bits);
    if (bits > interner->bits)
        HXS_TRY(move_keys((void **)&interner->wide, count, room, sizeof(uint64_t), err));
    if (bits > interner->bits && interner->has_narrow)
        HXS_TRY(move_keys((void **)&interner->narrow, count, room, sizeof(uint32_t), err));
    interner->bits = bits;
    HXS_TRY(HXS_NEW_LARGE(interner->slots, (size_t)1 << bits, err));
    fill_slots(interner);
    return HXS_OK;
}

/* Returns with the shared lock, and with room for `count` more keys. */
static hxs_status enter(hxs_interner *interner, size_t count, hxs_error *err) {
    size_t needed = (interner->promised += count);
    for (;;) {
        pthread_rwlock_rdlock(&interner->growing);
        if (interner->slots && HXS_MIN(needed, interner->most) <= room_of(interner->bits))
            return HXS_OK;
        pthread_rwlock_unlock(&interner->growing);
        pthread_rwlock_wrlock(&interner->growing);
        hxs_status status = hxs_interner_reserve(interner, needed, err);
        pthread_rwlock_unlock(&interner->growing);
        HXS_TRY(status);
    }
}

/* The id in a slot, or at least the mask if the slot is empty or has another tag. */
static inline uint32_t id_in(uint32_t slot, uint32_t tag) {
    return (slot ^ tag) - 1;
}

static inline bool is_key(const hxs_interner *interner, uint32_t id, const search *keys, size_t n) {
    return ((interner->wide[id] ^ keys->wide[n]) |
            (keys->narrow ? interner->narrow[id] ^ keys->narrow[n] : 0)) == 0;
}

/* Goes on to the key's slot and gives its id, or to an empty slot and gives HXS_NO_ID. */
static inline uint32_t probe(const hxs_interner *interner, search *keys, size_t n) {
    for (uint32_t at = keys->at[n];; at = (at + 1) & keys->mask) {
        uint32_t slot = slot_at(interner, at), id = id_in(slot, keys->tags[n]);
        if (slot && !(id < keys->mask && is_key(interner, id, keys, n)))
            continue;
        keys->at[n] = at;
        return slot ? id : HXS_NO_ID;
    }
}

/* Lists the rows whose keys were not found, and returns their number. Most keys are in their first
 * slot, or find it empty, and those take no branch that could be mispredicted. */
static size_t look_up(const hxs_interner *interner, uint32_t *ids, uint32_t *missing, search *keys,
                      size_t count) {
    uint32_t displaced[HXS_INTERN_BATCH] = {0};
    size_t displaced_count = 0, missing_count = 0;
    const hxs_interner table = {
        .slots = interner->slots, .wide = interner->wide, .narrow = interner->narrow};
    const uint32_t mask = keys->mask;
    for (uint32_t n = 0; n < count; n++) {
        uint32_t slot = slot_at(&table, keys->at[n]), id = id_in(slot, keys->tags[n]);
        ids[n] = id &= 0 - (uint32_t)(id < mask); /* failing that, any key will do to compare */
        bool found = is_key(&table, id, keys, n);
        displaced[displaced_count] = missing[missing_count] = n;
        displaced_count += !found & (slot != 0);
        missing_count += !found & (slot == 0);
    }
    for (const uint32_t *row = displaced; row < displaced + displaced_count; row++) {
        ids[*row] = probe(&table, keys, *row);
        missing[missing_count] = *row;
        missing_count += ids[*row] == HXS_NO_ID;
    }
    return missing_count;
}

/* False at the limit. A key may have been added since it was missed, even by this batch. */
static bool add_missing(hxs_interner *interner, uint32_t *ids, bool *fresh, search *keys,
                        const uint32_t *rows, size_t count, size_t *added) {
    const hxs_interner table = {
        .slots = interner->slots, .wide = interner->wide, .narrow = interner->narrow};
    uint32_t first = interner->count, next = first, most = interner->most;
    for (; count > 0; count--, rows++) {
        size_t n = *rows;
        if ((ids[n] = probe(&table, keys, n)) != HXS_NO_ID || keys->wide[n] == 0)
            continue;
        if (next == most)
            break;
        table.wide[next] = keys->wide[n];
        if (keys->narrow)
            table.narrow[next] = keys->narrow[n];
        if (fresh)
            fresh[n] = true;
        ids[n] = next++;
        atomic_store_explicit(&table.slots[keys->at[n]], keys->tags[n] | next,
                              memory_order_release);
    }
    interner->count = next;
    *added = next - first;
    return count == 0;
}

hxs_status hxs_intern(hxs_interner *interner, uint32_t *ids, bool *fresh, const uint64_t *wide,
                      const uint32_t *narrow, size_t count, hxs_error *err) {
    HXS_TRY(enter(interner, count, err));
    search keys;
    uint32_t missing[HXS_INTERN_BATCH];
    size_t missing_count = 0, added = 0;
    start_search(&keys, interner, wide, narrow, count);
    if (interner->count > 0)
        missing_count = look_up(interner, ids, missing, &keys, count);
    else
        for (; missing_count < count; missing_count++)
            missing[missing_count] = (uint32_t)missing_count;

    bool has_room = true;
    if (missing_count > 0) {
        pthread_mutex_lock(&interner->adding);
        has_room = add_missing(interner, ids, fresh, &keys, missing, missing_count, &added);
        pthread_mutex_unlock(&interner->adding);
    }
    interner->promised -= count - added;
    pthread_rwlock_unlock(&interner->growing);
    return has_room ? HXS_OK
                    : HXS_FAIL(err, HXS_ERR_LIMIT, "a profile holds at most %s %s",
                               HXS_COUNT_TEXT(interner->most), interner->excess);
}
