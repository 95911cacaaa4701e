#include "profile/interner.h"

#include <sched.h>

#include "profile/spool.h"

enum { EMPTY, BUSY, FIRST_ID };

#define MIN_BITS 12
#define MAX_BITS 32
#define LOOK_AHEAD 24

void hxs_interner_free(hxs_interner *interner) {
    free(interner->slots);
    interner->slots = NULL;
}

static size_t size_of(const hxs_interner *interner) {
    return interner->slots ? (size_t)1 << interner->bits : 0;
}

/* Small tables stay sparse, since there a mispredicted probe costs more than the cache does. */
static size_t room_of(const hxs_interner *interner) {
    return size_of(interner) / 8 * (interner->bits < 18 ? 2 : 5);
}

/* The top bits pick the slot, so growing writes the new table from front to back. */
static uint32_t home_of(uint64_t wide, uint32_t narrow, int bits) {
    uint64_t hash = (wide + narrow * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
    return (uint32_t)((hash ^ hash >> 32) * UINT64_C(0x94d049bb133111eb) >> (64 - bits));
}

static hxs_status grow(hxs_interner *interner, hxs_error *err) {
    int bits = interner->slots ? interner->bits + (interner->bits < 18 ? 2 : 1) : MIN_BITS;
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
    if (needed <= room_of(interner) && interner->slots)
        return HXS_OK;
    pthread_rwlock_unlock(&interner->lock);
    hxs_status status = HXS_OK;
    pthread_rwlock_wrlock(&interner->lock);
    while (status == HXS_OK && (needed > room_of(interner) || !interner->slots))
        status = grow(interner, err);
    pthread_rwlock_unlock(&interner->lock);
    if (status == HXS_OK)
        pthread_rwlock_rdlock(&interner->lock);
    return status;
}

hxs_status hxs_intern(hxs_interner *interner, uint32_t *ids, bool *fresh, const uint64_t *wide,
                      const uint32_t *narrow, size_t count, hxs_error *err) {
    HXS_TRY(enter(interner, count, err));
    hxs_interned *slots = interner->slots;
    size_t mask = size_of(interner) - 1, added = 0;
    int bits = interner->bits;
    for (size_t n = 0; n < count; n++)
        ids[n] = home_of(wide[n], narrow[n], bits);
    for (size_t n = 0; n < count; n++) {
        __builtin_prefetch(&slots[ids[HXS_MIN(n + LOOK_AHEAD, count - 1)]]);
        size_t at = ids[n];
        ids[n] = HXS_NO_ID;
        while (wide[n]) {
            hxs_interned *slot = &slots[at];
            uint32_t state = atomic_load_explicit(&slot->state, memory_order_acquire);
            if (state >= FIRST_ID && slot->wide == wide[n] && slot->narrow == narrow[n]) {
                ids[n] = state - FIRST_ID;
                break;
            }
            if (state >= FIRST_ID) {
                at = (at + 1) & mask;
            } else if (state == BUSY) {
                sched_yield();
            } else if (atomic_compare_exchange_strong(&slot->state, &state, BUSY)) {
                ids[n] = interner->count++;
                slot->wide = wide[n];
                slot->narrow = narrow[n];
                atomic_store_explicit(&slot->state, ids[n] + FIRST_ID, memory_order_release);
                if (fresh)
                    fresh[n] = true;
                added++;
                break;
            }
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
        if (narrow)
            narrow[id] = slot->narrow;
    }
}
