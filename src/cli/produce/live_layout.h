/* The store's layout, kept fresh by a thread of its own, so that a producer never waits for the
 * store. While that is down, the last layout stands. */
#ifndef HXS_CLI_LIVE_LAYOUT_H
#define HXS_CLI_LIVE_LAYOUT_H

#include <hexshift/store.h>

typedef struct live_layout live_layout;

/* Takes the store over, also on failure. Without one, the layout stays at
 * `resolution`. */
hxs_status live_layout_start(live_layout **out, hxs_store *store, int resolution, hxs_error *err);
void live_layout_stop(live_layout **live); /* accepts NULL, and suits HXS_AUTO */

/* Borrowed until the next call. */
const hxs_layout *live_layout_now(live_layout *live);

#endif
