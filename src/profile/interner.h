/* Numbers keys of 64 or 96 bits 0, 1, 2 and so on, as they first appear. All threads share one
 * table, so its size follows the keys and not the threads. */
#ifndef HXS_INTERNER_H
#define HXS_INTERNER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/base.h"

#define HXS_INTERN_BATCH 1024
#define HXS_NO_ID UINT32_MAX

typedef struct {
    bool has_narrow;    /* keys have 96 bits */
    uint32_t most;      /* keys; any more are HXS_ERR_LIMIT */
    const char *excess; /* for that error: what the keys are, and what to do */

    /* The keys by id. Others may read them while nothing is being added. */
    uint64_t *wide;
    uint32_t *narrow;
    _Atomic uint32_t count;

    /* A slot is 0, or an id plus one below some bits of its key's hash. With the keys kept apart,
     * the table is small enough to stay in the cache for millions of them. */
    _Atomic uint32_t *slots;
    int bits;
    atomic_size_t promised;   /* keys, plus all that the batches under way could add */
    pthread_rwlock_t growing; /* exclusive only while the arrays move */
    pthread_mutex_t adding;   /* taken once for all of a batch's new keys */
} hxs_interner;
#define HXS_INTERNER_INIT(key_bits, most_keys, on_excess)                                          \
    {.has_narrow = (key_bits) > 64,                                                                \
     .most = (most_keys),                                                                          \
     .excess = (on_excess),                                                                        \
     .growing = PTHREAD_RWLOCK_INITIALIZER,                                                        \
     .adding = PTHREAD_MUTEX_INITIALIZER}

void hxs_interner_free(hxs_interner *interner);

/* Frees the table and keeps the keys. The next key to be added builds it again. */
void hxs_interner_rest(hxs_interner *interner);

/* Makes room for this many keys in all. Nothing may be added meanwhile. */
hxs_status hxs_interner_reserve(hxs_interner *interner, size_t keys, hxs_error *err);

/* Takes at most HXS_INTERN_BATCH keys. One whose wide part is 0 gets HXS_NO_ID. `fresh`, unless
 * NULL, is set for the rows that added their key and left alone for the others. */
hxs_status hxs_intern(hxs_interner *interner, uint32_t *ids, bool *fresh, const uint64_t *wide,
                      const uint32_t *narrow, size_t count, hxs_error *err);

#endif
