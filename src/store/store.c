#include "store/store.h"

#include "store/control.h"

hxs_status hxs_store_over(hxs_store **out, hxs_backend *backend, uint64_t seed, hxs_error *err) {
    hxs_status status = HXS_NEW(*out, 1, err);
    if (status == HXS_OK)
        **out = (hxs_store){.backend = backend, .stamp_seed = seed};
    else
        backend->calls->close(backend);
    return status;
}

hxs_status hxs_store_open(hxs_store **out, const char *location, const hxs_store_options *options,
                          hxs_error *err) {
    *out = NULL;
    hxs_backend *backend;
    HXS_TRY(hxs_backend_open(&backend, location, options, err));
    HXS_TRY(hxs_store_over(out, backend, hxs_entropy(), err));
    /* Refuses a newer format before anything can act on it. */
    hxs_control control;
    hxs_status status = hxs_control_peek(&control, *out, err);
    if (status != HXS_OK) {
        hxs_store_close(*out);
        *out = NULL;
    }
    return status;
}

hxs_status hxs_store_open_memory(hxs_store **out, hxs_error *err) {
    *out = NULL;
    hxs_backend *backend;
    HXS_TRY(hxs_memory_open(&backend, err));
    return hxs_store_over(out, backend, hxs_entropy(), err);
}

void hxs_store_close(hxs_store *store) {
    if (!store)
        return;
    store->backend->calls->close(store->backend);
    free(store->frozen);
    free(store);
}

const char *hxs_store_label(const hxs_store *store) {
    return store->backend->label;
}

const char *hxs_store_advice(const hxs_store *store) {
    return store->backend->advice;
}

uint64_t hxs_store_new_stamp(hxs_store *store) {
    return hxs_random(&store->stamp_seed) | 1;
}

hxs_status hxs_write_batch_add(hxs_write_batch *batch, hxs_write write, hxs_error *err) {
    HXS_TRY(hxs_buffer_status(&batch->heads, err));
    HXS_TRY(HXS_GROW(batch->writes, batch->capacity, batch->count + 1, err));
    /* The buffer may still move, so until it is sent a head holds only where it ends. */
    write.head = (hxs_span){NULL, batch->heads.size};
    batch->writes[batch->count++] = write;
    return HXS_OK;
}

hxs_status hxs_write_batch_send(hxs_write_batch *batch, hxs_store *store, hxs_error *err) {
    for (size_t i = 0, start = 0; i < batch->count; i++) {
        hxs_write *write = &batch->writes[i];
        write->stamp = hxs_store_new_stamp(store);
        write->head = (hxs_span){batch->heads.data + start, write->head.size - start};
        start += write->head.size;
    }
    hxs_backend *backend = store->backend;
    return batch->count ? backend->calls->write(backend, batch->writes, batch->count, err) : HXS_OK;
}

void hxs_write_batch_free(hxs_write_batch *batch) {
    free(batch->writes);
    hxs_buffer_free(&batch->heads);
    *batch = (hxs_write_batch){0};
}

hxs_status hxs_store_swap(bool *applied, hxs_store *store, const char *name, uint64_t *stamp,
                          hxs_span head, hxs_error *err) {
    hxs_write write = {name, *stamp, hxs_store_new_stamp(store), head};
    HXS_TRY(store->backend->calls->write(store->backend, &write, 1, err));
    *applied = write.applied;
    if (write.applied)
        *stamp = write.stamp;
    return HXS_OK;
}
