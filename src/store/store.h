/* The handle behind hxs_store, and single objects through it. */
#ifndef HXS_STORE_H
#define HXS_STORE_H

#include "base/buffer.h"
#include "store/backend.h"

/* Called between the chunks of a move, when no event is waiting for it. It may sleep. */
typedef struct {
    void (*call)(void *context);
    void *context;
} hxs_pause;

struct hxs_store {
    hxs_backend *backend;
    uint64_t stamp_seed;
    hxs_pause pause; /* zeroed, moves go at full speed */

    /* The layout as last seen, so that polling it reads only a stamp. */
    uint64_t layout_stamp;
    int64_t layout_version;

    /* The frozen register of the epoch before `frozen_before`, ascending, once it is needed. */
    uint64_t frozen_before;
    hxs_cell *frozen;
    size_t frozen_count;
};

/* Takes the backend over, also on failure. No two handles may share a seed. */
hxs_status hxs_store_over(hxs_store **out, hxs_backend *backend, uint64_t seed, hxs_error *err);

uint64_t hxs_store_new_stamp(hxs_store *store);

static inline int64_t hxs_store_now_us(hxs_store *store) {
    return store->backend->calls->now_us(store->backend);
}

/* Rounded up, so that an id never expires early. */
static inline uint32_t hxs_store_now_s(hxs_store *store) {
    return (uint32_t)(hxs_store_now_us(store) / HXS_US_PER_S + 1);
}

static inline hxs_status hxs_store_read(hxs_store *store, hxs_read *reads, size_t count,
                                        hxs_error *err) {
    return count ? store->backend->calls->read(store->backend, reads, count, err) : HXS_OK;
}

/* Writes gathered for one call. Starts zeroed. */
typedef struct {
    hxs_write *writes;
    size_t count, capacity;
    hxs_buffer heads;
} hxs_write_batch;

/* Adds a write whose head is what was appended to `heads` since the write before. */
hxs_status hxs_write_batch_add(hxs_write_batch *batch, hxs_write write, hxs_error *err);

/* Stamps the writes and sends them. Their results are in batch->writes. */
hxs_status hxs_write_batch_send(hxs_write_batch *batch, hxs_store *store, hxs_error *err);
void hxs_write_batch_free(hxs_write_batch *batch);

/* Replaces one object's head if its stamp is *stamp, which then becomes the new one. */
hxs_status hxs_store_swap(bool *applied, hxs_store *store, const char *name, uint64_t *stamp,
                          hxs_span head, hxs_error *err);

#endif
