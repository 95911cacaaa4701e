#include "profile/interner.h"

#include <sched.h>

enum { EMPTY, BUSY, FIRST_ID };

#define MIN_BITS 12
#define MAX_BITS 32
#define SPARSE_BITS 18

void hxs_interner_free(hxs_interner *interner) {
    free(interner->slots);
    interner->slots = NULL;
}

static size_t size_of(const hxs_interner *interner) {
    return interner->slots ? (size_t)1 << interner->bits : 0;
}

/* Small tables stay sparse, since there a mispredicted probe costs more than the cache does. */
static size_t room_of(int bits) {
    return ((size_t)1 << bits) / 8 * (bits < SPARSE_BITS ? 2 : 5);
}

/* The top bits pick the slot, so growing writes the new table from front to back. */
static uint32_t home_of(uint64_t wide, uint32_t narrow, int bits) {
    uint64_t hash = (wide + narrow * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
    return (uint32_t)((hash ^ hash >> 32) * UINT64_C(0x94d049bb133111eb) >> (64 - bits));
}

static hxs_status grow(hxs_interner *interner, int bits, hxs_error *err) {
    if (bits > MAX_BITS)
        return HXS_FAIL(err, HXS_ERR_LIMIT,
                        "over 2.6 billion places or assets; profile coarser resolutions");
    size_t mask = ((size_t)1 << bits) - 1;
    hxs_interned *slots;
    HXS_TRY(HXS_NEW_LARGE(slots, mask + 1, err));
    for (size_t n = 0; n < size_of(interner); n++) {
        const hxs_interned *old = &interner->slots[n];
        if (!old->wide)
            continue;
        size_t at = home_of(old->wide, old->narrow, bits);
        while (slots[at].wide)
            at = (at + 1) & mask;
        memcpy(&slots[at], old, sizeof *old);
    }
    free(interner->slots);
    interner->slots = slots;
    interner->bits = bits;
    return HXS_OK;
}

/* Returns with the shared lock, and with room for `count` more keys. */
static hxs_status enter(hxs_interner *interner, size_t count, hxs_error *err) {
    size_t needed = (interner->promised += count);
    pthread_rwlock_rdlock(&interner->lock);
    if (needed <= room_of(interner->bits) && interner->slots)
        return HXS_OK;
    pthread_rwlock_unlock(&interner->lock);
    pthread_rwlock_wrlock(&interner->lock);
    hxs_status status = hxs_interner_reserve(interner, needed, err);
    pthread_rwlock_unlock(&interner->lock);
    if (status == HXS_OK)
        pthread_rwlock_rdlock(&interner->lock);
    return status;
}

hxs_status hxs_interner_reserve(hxs_interner *interner, size_t keys, hxs_error *err) {
    int bits = HXS_MAX(interner->bits, MIN_BITS);
    while (room_of(bits) < keys)
        bits += bits < SPARSE_BITS ? 2 : 1;
    return bits > interner->bits ? grow(interner, bits, err) : HXS_OK;
}

/* Takes an empty slot for a new key, and its id. */
static inline bool claim(hxs_interner *interner, hxs_interned *slot, uint32_t *id) {
    uint32_t state = EMPTY;
    if (interner->unshared) {
        *id = atomic_load_explicit(&interner->count, memory_order_relaxed);
        atomic_store_explicit(&interner->count, *id + 1, memory_order_relaxed);
    } else if (atomic_compare_exchange_strong(&slot->state, &state, BUSY)) {
        *id = interner->count++;
    }
    return state == EMPTY;
}

/* Probes from the slot in *id. True if the key had to be added. */
static inline bool find_or_add(hxs_interner *interner, uint32_t *id, uint64_t wide,
                               uint32_t narrow) {
    for (size_t at = *id, mask = size_of(interner) - 1;;) {
        hxs_interned *slot = &interner->slots[at];
        uint32_t state = atomic_load_explicit(&slot->state, memory_order_acquire);
        if (state >= FIRST_ID && slot->wide == wide && slot->narrow == narrow) {
            *id = state - FIRST_ID;
            return false;
        }
        if (state >= FIRST_ID) {
            at = (at + 1) & mask;
        } else if (state == BUSY) {
            sched_yield();
        } else if (claim(interner, slot, id)) {
            atomic_store_explicit(&slot->wide, wide, memory_order_relaxed);
            atomic_store_explicit(&slot->narrow, narrow, memory_order_relaxed);
            atomic_store_explicit(&slot->state, *id + FIRST_ID, memory_order_release);
            return true;
        }
    }
}

hxs_status hxs_intern(hxs_interner *interner, uint32_t *ids, bool *fresh, const uint64_t *wide,
                      const uint32_t *narrow, size_t count, hxs_error *err) {
    HXS_TRY(enter(interner, count, err));
    const hxs_interned *slots = interner->slots;
    int bits = interner->bits;
    uint32_t homes[HXS_INTERN_BATCH], missed[HXS_INTERN_BATCH] = {0};
    size_t missed_count = 0, added = 0;
    for (size_t n = 0; n < count; n++) {
        homes[n] = home_of(wide[n], narrow[n], bits);
        __builtin_prefetch(&slots[homes[n]]);
    }

    /* Most keys are in their first slot. Those are found with no branch to mispredict. */
    for (uint32_t n = 0; n < count; n++) {
        const hxs_interned *slot = &slots[homes[n]];
        uint32_t state = atomic_load_explicit(&slot->state, memory_order_acquire);
        ids[n] = state - FIRST_ID;
        missed[missed_count] = n;
        uint64_t differs = (atomic_load_explicit(&slot->wide, memory_order_relaxed) ^ wide[n]) |
                           (atomic_load_explicit(&slot->narrow, memory_order_relaxed) ^ narrow[n]);
        missed_count += (differs | (state < FIRST_ID)) != 0;
    }
    for (const uint32_t *row = missed; row < missed + missed_count; row++) {
        size_t n = *row;
        ids[n] = wide[n] ? homes[n] : HXS_NO_ID;
        if (wide[n] && find_or_add(interner, &ids[n], wide[n], narrow[n])) {
            added++;
            if (fresh)
                fresh[n] = true;
        }
    }
    interner->promised -= count - added;
    pthread_rwlock_unlock(&interner->lock);
    return HXS_OK;
}

void hxs_interner_keys(const hxs_interner *interner, uint64_t *wide, uint32_t *narrow) {
    for (size_t n = 0; n < size_of(interner); n++) {
        const hxs_interned *slot = &interner->slots[n];
        if (!slot->wide)
            continue;
        uint32_t id = atomic_load_explicit(&slot->state, memory_order_relaxed) - FIRST_ID;
        wide[id] = slot->wide;
        narrow[id] = slot->narrow;
    }
}
