/* A pipelined connection to one server. Any number of them exchange their bytes at once. */
#ifndef HXS_VALKEY_LINK_H
#define HXS_VALKEY_LINK_H

#include <hiredis/hiredis.h>

#include "store/valkey/tls.h"

/* Starts zeroed, which is closed. */
typedef struct {
    redisContext *context; /* the socket and the parser; NULL when closed */
    hxs_tls tls;
    hxs_buffer commands; /* append here, and add one to `awaited` for each */
    size_t awaited;
    hxs_buffer sealed, unsealed; /* with TLS */
    size_t sent;
    int64_t heard_us; /* when a byte last moved */

    /* From the last exchange. After a failure the link is closed, and some replies are missing. */
    redisReply **replies;
    size_t reply_count, reply_capacity;
    hxs_error failure;
} hxs_link;

/* `tls` is NULL for plain text. The address and the URL must outlast the link. */
hxs_status hxs_link_open(hxs_link *link, const hxs_address *address, const hxs_url *url,
                         SSL_CTX *tls, hxs_error *err);

/* Keeps the replies. */
void hxs_link_close(hxs_link *link);
void hxs_link_free(hxs_link *link);

/* Queues a command of plain words. */
#define HXS_LINK_QUEUE(link, ...) hxs_link_queue((link), (const char *const[]){__VA_ARGS__, NULL})
void hxs_link_queue(hxs_link *link, const char *const *words);

/* Sends what each link has queued, and returns when each has every reply or has failed. */
void hxs_links_exchange(hxs_link *const *links, size_t count, const hxs_url *url);

/* The same for one link. */
hxs_status hxs_link_exchange(hxs_link *link, const hxs_url *url, hxs_error *err);

/* Whether the reply is an error that starts with `code`. */
bool hxs_reply_is(const redisReply *reply, const char *code);

/* HXS_OK unless the reply is an error. HXS_ERR_UNAVAILABLE for those that pass by themselves. */
hxs_status hxs_reply_status(const redisReply *reply, hxs_error *err);

/* For a reply of a shape that the command never gives. */
#define HXS_FAIL_REPLY(err)                                                                        \
    HXS_FAIL((err), HXS_ERR_IO, "unexpected reply; check that this is a Valkey or Redis server")

#endif
