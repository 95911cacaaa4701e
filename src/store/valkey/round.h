/* One try at a client's batch: route, send to every node at once, then make the replies durable. */
#ifndef HXS_VALKEY_ROUND_H
#define HXS_VALKEY_ROUND_H

#include "store/valkey/client.h"

/* HXS_ERR_UNAVAILABLE if requests are left that another round may get done. `err` is not NULL. */
hxs_status hxs_round_run(hxs_client *client, const hxs_batch *batch, hxs_error *err);

#endif
