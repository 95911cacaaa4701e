/* All that a store has to offer: objects that change by compare-and-swap, one at a time.
 *
 * An object is a stamp, a head and numbered pages. Its head and pages are opaque bytes, and no
 * rule of the protocol lives below this interface. Objects are never deleted. */
#ifndef HXS_BACKEND_H
#define HXS_BACKEND_H

#include <hexshift/store.h>

#include "base/base.h"

/* Names are printable ASCII without spaces or braces, and shorter than this. */
#define HXS_NAME_SIZE 64

/* The stamp of an object that does not exist. Any other stamp is unique to one write. */
#define HXS_ABSENT UINT64_C(0)

/* Pages are never empty, and one number never holds two different contents. */
typedef struct {
    uint64_t number;
    hxs_span bytes; /* when read, data is NULL if there is no such page */
} hxs_page;

/* Reads the stamp, the head and the named pages at one instant. */
typedef struct {
    const char *name;
    hxs_page *pages; /* the caller sets each number */
    size_t page_count;
    bool stamp_only; /* leave the head out */

    uint64_t stamp;
    hxs_span head;
} hxs_read;

/* Applies whole if the object's stamp is `expected`, and otherwise not at all. */
typedef struct {
    const char *name;
    uint64_t expected;
    uint64_t stamp;
    hxs_span head; /* never empty */
    const hxs_page *puts;
    size_t put_count;
    const uint64_t *deletes; /* page numbers; those that do not exist are ignored */
    size_t delete_count;

    bool applied;         /* also true if the stamp is already `stamp`, as after a resend */
    bool uncertain;       /* not applied now, but an earlier send that got no reply may have been */
    uint64_t found_stamp; /* what stands there instead, when it was not applied */
    hxs_span found_head;
} hxs_write;

/* Negative where the backend cannot tell. */
typedef struct {
    int64_t used_bytes;
    int64_t free_bytes;
    int64_t object_overhead_bytes; /* about what an object takes beyond its head and pages */
} hxs_space;

typedef struct hxs_backend hxs_backend;

/* A call takes any number of operations, each on a different object. They need not be atomic
 * together or ordered, and after a failure any of them may or may not have happened. Everything
 * that a successful call reports, even a read or a conflict, is durable and no older than the
 * call. The spans that it returns last until the next call on this backend. */
typedef struct {
    hxs_status (*read)(hxs_backend *backend, hxs_read *reads, size_t count, hxs_error *err);
    hxs_status (*write)(hxs_backend *backend, hxs_write *writes, size_t count, hxs_error *err);
    hxs_status (*space)(hxs_backend *backend, hxs_space *out, hxs_error *err);
    int64_t (*now_us)(hxs_backend *backend); /* the clock that all users of the store share */
    void (*close)(hxs_backend *backend);
} hxs_backend_calls;

/* The first member of each backend's own struct. */
struct hxs_backend {
    const hxs_backend_calls *calls;
    char label[256];    /* the location, without secrets */
    const char *advice; /* as for hxs_store_advice() */
};

/* options->name is set, and is up to 249 of the characters that Kafka allows in a topic. */
hxs_status hxs_lmdb_open(hxs_backend **out, const char *folder, const hxs_store_options *options,
                         hxs_error *err);
hxs_status hxs_valkey_open(hxs_backend **out, const char *url, const hxs_store_options *options,
                           hxs_error *err);
hxs_status hxs_memory_open(hxs_backend **out, hxs_error *err);

/* Picks the backend by the form of the location, after checking the options, which may be NULL. */
hxs_status hxs_backend_open(hxs_backend **out, const char *location,
                            const hxs_store_options *options, hxs_error *err);

/* For backends: now_us on one machine, and the error for a store that `init` has not seen. */
int64_t hxs_backend_local_clock(hxs_backend *backend);
hxs_status hxs_backend_not_set_up(const hxs_backend *backend, hxs_error *err);

#endif
