#include "metrics/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>

#include "console/console.h"

enum { MOST_CONNECTIONS = 256, IDLE_LIMIT_S = 30, HOST_SIZE = 256 };

struct http_server {
    struct MHD_Daemon *daemon;
    http_handler handle;
    void *context;
};

/* NOLINTBEGIN(readability-non-const-parameter): the signature is libmicrohttpd's. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request) {
    (void)version, (void)upload, (void)upload_size;
    http_server *server = context;
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    /* An answer on the first call, before the request has ended, would close the connection. */
    if (reads && !*request) {
        *request = server;
        return MHD_YES;
    }
    HXS_AUTO(hxs_buffer_free) hxs_buffer body = {0};
    http_reply reply = reads ? server->handle(&body, path, server->context)
                             : (http_reply){MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain"};
    struct MHD_Response *response =
        body.failed ? NULL
                    : MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", reply.content_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    enum MHD_Result queued = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return queued;
}
/* NOLINTEND(readability-non-const-parameter) */

static hxs_status resolve(struct addrinfo **out, char host[HOST_SIZE], const char *address,
                          hxs_error *err) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    bool bracketed = colon && address[0] == '[' && colon[-1] == ']';
    if (colon && colon > address)
        snprintf(host, HOST_SIZE, "%.*s", (int)(colon - address) - 2 * bracketed,
                 address + bracketed);
    else
        snprintf(host, HOST_SIZE, "127.0.0.1");
    char *end;
    unsigned long number = strtoul(port, &end, 10);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    if (end == port || *end || number > UINT16_MAX || getaddrinfo(host, port, &hints, out) != 0)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "--listen takes a port or an address such as 127.0.0.1:9464, not '%s'",
                        address);
    return HXS_OK;
}

hxs_status http_listen(http_server **out, const char *address, const char *path,
                       http_handler handle, void *context, hxs_error *err) {
    char host[HOST_SIZE];
    HXS_AUTO(http_close) http_server *server = NULL;
    HXS_TRY(HXS_NEW(server, 1, err));
    *server = (http_server){NULL, handle, context};
    struct addrinfo *found;
    HXS_TRY(resolve(&found, host, address, err));
    bool is_ipv6 = found->ai_family == AF_INET6;
    server->daemon = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | (is_ipv6 ? MHD_USE_IPv6 : 0),
                                      0, NULL, NULL, answer, server, MHD_OPTION_SOCK_ADDR,
                                      found->ai_addr, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
                                      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_LIMIT_S, MHD_OPTION_END);
    int cause = errno;
    freeaddrinfo(found);
    if (!server->daemon)
        return HXS_FAIL(err, HXS_ERR_IO, "cannot listen on %s: %s. Choose another with --listen",
                        address, strerror(cause));
    cli_note("Serving http://%s%s%s:%u%s", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
             MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port, path);
    *out = server;
    server = NULL;
    return HXS_OK;
}

void http_close(http_server **server) {
    if (*server && (*server)->daemon)
        MHD_stop_daemon((*server)->daemon);
    free(*server);
    *server = NULL;
}
