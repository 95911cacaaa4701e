/* Where `state import` gets its lines. Both add to *totals as they go, so it holds after a failure.
 */
#ifndef HXS_CLI_IMPORT_H
#define HXS_CLI_IMPORT_H

#include <hexshift/state.h>

/* JSON lines; "-" is standard input. */
hxs_status import_file(hxs_import_totals *totals, hxs_store *store, const char *path,
                       hxs_error *err);

/* A server or a cluster with one JSON document under each <resolution>:<cell> key. */
hxs_status import_server(hxs_import_totals *totals, hxs_store *store, const char *url,
                         hxs_error *err);

#endif
