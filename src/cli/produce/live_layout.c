#include "cli/produce/live_layout.h"

#include <pthread.h>
#include <stdatomic.h>

#include "console/console.h"

enum { POLL_INTERVAL_US = 200000, NAP_US = 5000 };

struct live_layout {
    hxs_store *store;
    hxs_layout current;
    _Atomic(hxs_layout *) fresh; /* on its way from the thread to the caller */
    atomic_bool stopping;
    bool is_polling;
    pthread_t thread;
};

static void discard(hxs_layout *layout) {
    if (layout)
        hxs_layout_free(layout);
    free(layout);
}

static hxs_status poll_once(live_layout *live, hxs_layout *seen, int64_t *sent, hxs_error *err) {
    HXS_TRY(hxs_store_refresh_layout(seen, live->store, err));
    if (seen->version == *sent)
        return HXS_OK;
    HXS_AUTO_FREE hxs_layout *copy = NULL;
    HXS_TRY(HXS_NEW(copy, 1, err));
    HXS_TRY(hxs_store_layout(copy, live->store, err));
    *sent = copy->version;
    discard(atomic_exchange(&live->fresh, copy));
    copy = NULL;
    return HXS_OK;
}

static void *poll_store(void *argument) {
    live_layout *live = argument;
    HXS_AUTO(hxs_layout_free) hxs_layout seen = {0};
    int64_t sent = -1;
    for (bool was_up = true; !live->stopping;) {
        hxs_error err;
        bool is_up = poll_once(live, &seen, &sent, &err) == HXS_OK;
        if (was_up && !is_up)
            cli_warning("%s. Keeping the last layout", err.message);
        if (is_up && !was_up)
            cli_note("The store is back.");
        was_up = is_up;
        for (int slept_us = 0; slept_us < POLL_INTERVAL_US && !live->stopping; slept_us += NAP_US)
            hxs_sleep_us(NAP_US);
    }
    return NULL;
}

hxs_status live_layout_start(live_layout **out, hxs_store *store, int resolution, hxs_error *err) {
    HXS_AUTO(live_layout_stop) live_layout *live = calloc(1, sizeof *live);
    if (!live) {
        hxs_store_close(store);
        return HXS_FAIL_MEMORY(err);
    }
    *live = (live_layout){store, HXS_LAYOUT_INIT(resolution)};
    if (store) {
        HXS_TRY(hxs_store_layout(&live->current, store, err));
        HXS_TRY(cli_start_thread(&live->thread, poll_store, live, err));
        live->is_polling = true;
    }
    *out = live;
    live = NULL;
    return HXS_OK;
}

void live_layout_stop(live_layout **stopped) {
    live_layout *live = *stopped;
    if (!live)
        return;
    *stopped = NULL;
    live->stopping = true;
    /* A call to a store that is down takes long to fail. The thread then ends with the process. */
    int64_t due_us = hxs_wall_clock_us() + POLL_INTERVAL_US;
    struct timespec due = {due_us / HXS_US_PER_S, due_us % HXS_US_PER_S * 1000};
    if (live->is_polling && pthread_timedjoin_np(live->thread, NULL, &due) != 0)
        return;
    hxs_store_close(live->store);
    discard(live->fresh);
    hxs_layout_free(&live->current);
    free(live);
}

const hxs_layout *live_layout_now(live_layout *live) {
    HXS_AUTO_FREE hxs_layout *fresh = atomic_exchange(&live->fresh, NULL);
    if (fresh) {
        hxs_layout_free(&live->current);
        live->current = *fresh;
    }
    return &live->current;
}
