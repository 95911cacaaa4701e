#include "support/tap.h"

#include "support/testing.h"

typedef struct {
    hxs_backend base;
    hxs_backend *inner;
    tap hooks;
} tapped;

static hxs_status before_call(const tapped *link) {
    return link->hooks.before ? link->hooks.before(link->hooks.context) : HXS_OK;
}

static hxs_status tapped_read(hxs_backend *backend, hxs_read *reads, size_t count, hxs_error *err) {
    const tapped *link = (tapped *)backend;
    HXS_TRY(before_call(link));
    return link->inner->calls->read(link->inner, reads, count, err);
}

static hxs_status tapped_write(hxs_backend *backend, hxs_write *writes, size_t count,
                               hxs_error *err) {
    const tapped *link = (tapped *)backend;
    HXS_TRY(before_call(link));
    HXS_TRY(link->inner->calls->write(link->inner, writes, count, err));
    for (size_t i = 0; i < count && link->hooks.after_write; i++)
        if (writes[i].applied)
            link->hooks.after_write(&writes[i], link->hooks.context);
    return HXS_OK;
}

static int64_t tapped_clock(hxs_backend *backend) {
    hxs_backend *inner = ((tapped *)backend)->inner;
    return inner->calls->now_us(inner);
}

static void tapped_close(hxs_backend *backend) {
    free(backend);
}

hxs_store *tapped_store(hxs_store *store, tap hooks) {
    static const hxs_backend_calls calls = {tapped_read, tapped_write, NULL, tapped_clock,
                                            tapped_close};
    tapped *link = malloc(sizeof *link);
    assert_non_null(link);
    *link = (tapped){{&calls, "tapped"}, store->backend, hooks};
    hxs_store *handle;
    assert_ok(hxs_store_over(&handle, &link->base, hxs_store_new_stamp(store), &test_error));
    return handle;
}
