/* A small read-only HTTP server, on a thread of its own. */
#ifndef HXS_METRICS_HTTP_H
#define HXS_METRICS_HTTP_H

#include "base/buffer.h"

typedef struct {
    unsigned status;
    const char *content_type;
} http_reply;

/* Answers one GET at a time, by filling in `body`. */
typedef http_reply (*http_handler)(hxs_buffer *body, const char *path, void *context);

typedef struct http_server http_server;

/* `address` is HOST:PORT, or a port alone for loopback. Port 0 takes a free one. Says on standard
 * error where it listens, with `path` as an example. */
hxs_status http_listen(http_server **out, const char *address, const char *path,
                       http_handler handle, void *context, hxs_error *err);

/* Accepts NULL, and suits HXS_AUTO. */
void http_close(http_server **server);

#endif
