/* Reading the strings that somebody else keeps in a server or a cluster. It never writes. */
#ifndef HXS_VALKEY_SCAN_H
#define HXS_VALKEY_SCAN_H

#include "store/valkey/client.h"

typedef hxs_status (*hxs_key_visitor)(hxs_span key, void *context, hxs_error *err);

/* Visits, at least once, each key that matches the pattern and stays on one node throughout. */
hxs_status hxs_scan_keys(hxs_client *client, const char *pattern, hxs_key_visitor visit,
                         void *context, hxs_error *err);

/* The values last until the client's next call. Their data is NULL where the key is gone. */
hxs_status hxs_scan_values(hxs_span *values, hxs_client *client, const hxs_span *keys, size_t count,
                           hxs_error *err);

#endif
