/* Numbers 96-bit keys 0, 1, 2 and so on, as they first appear. All threads share one table, so its
 * size follows the keys and not the threads. */
#ifndef HXS_INTERNER_H
#define HXS_INTERNER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/base.h"

#define HXS_INTERN_BATCH 1024
#define HXS_NO_ID UINT32_MAX

typedef struct {
    _Atomic uint64_t wide;
    _Atomic uint32_t narrow;
    _Atomic uint32_t state; /* empty, being written, or the id */
} hxs_interned;

typedef struct {
    pthread_rwlock_t lock; /* exclusive only while the table grows */
    hxs_interned *slots;
    int bits;
    atomic_size_t promised; /* keys, plus all that the batches under way could add */
    _Atomic uint32_t count;
    bool unshared; /* one thread uses it, so ids follow the order of the rows */
} hxs_interner;
#define HXS_INTERNER_INIT {.lock = PTHREAD_RWLOCK_INITIALIZER}

void hxs_interner_free(hxs_interner *interner);

/* Makes room for this many keys in all. Nothing may be added meanwhile. */
hxs_status hxs_interner_reserve(hxs_interner *interner, size_t keys, hxs_error *err);

/* Takes at most HXS_INTERN_BATCH keys. One whose wide part is 0 gets HXS_NO_ID. `fresh`, unless
 * NULL, is set for the rows that added their key and left alone for the others. */
hxs_status hxs_intern(hxs_interner *interner, uint32_t *ids, bool *fresh, const uint64_t *wide,
                      const uint32_t *narrow, size_t count, hxs_error *err);

/* Writes each key at its id. Nothing may be added meanwhile. */
void hxs_interner_keys(const hxs_interner *interner, uint64_t *wide, uint32_t *narrow);

#endif
