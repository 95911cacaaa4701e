/* A second handle on a store, which calls the test before each of its own calls. */
#ifndef TESTS_TAP_H
#define TESTS_TAP_H

#include "store/store.h"

/* Either may be NULL. A status other than HXS_OK fails the call before it does anything. */
typedef struct {
    hxs_status (*before)(void *context);
    void (*after_write)(const hxs_write *write, void *context); /* one that was applied */
    void *context;
} tap;

/* Borrows `store` until the handle is closed. */
hxs_store *tapped_store(hxs_store *store, tap hooks);

#endif
