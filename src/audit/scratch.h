/* A store in memory for a rehearsal. It has a clock of its own, and any number of handles, each of
 * which stands for a process that can be killed in the middle of a write. */
#ifndef HXS_AUDIT_SCRATCH_H
#define HXS_AUDIT_SCRATCH_H

#include "store/store.h"

/* Starts zeroed. */
typedef struct {
    hxs_backend *memory;
    int64_t now_us;
    uint64_t seed;
    int64_t peak_bytes;
    int64_t objects_read;
} scratch_store;

void scratch_free(scratch_store *scratch);

/* Close each handle before the store. */
hxs_status scratch_connect(hxs_store **out, scratch_store *scratch, hxs_error *err);

/* The handle's write call of this number, from 1, is half applied. That and all later calls fail.
 * Zero spares it again. */
void scratch_doom(hxs_store *handle, int write_call);
bool scratch_is_dead(const hxs_store *handle);

#endif
