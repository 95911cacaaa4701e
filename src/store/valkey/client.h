/* Runs batches of commands on whichever nodes hold their keys, through redirects and outages, and
 * hands back only replies that are durable. Every command must be safe to send twice. */
#ifndef HXS_VALKEY_CLIENT_H
#define HXS_VALKEY_CLIENT_H

#include "store/valkey/resp.h"
#include "store/valkey/routes.h"

/* Starts with its source alone. */
typedef struct {
    const char *source;
    char sha[41];
} hxs_script;

typedef struct {
    size_t start;     /* of its words, in the client's buffer */
    size_t key_start; /* of the word that is its key */
    size_t word_count;
    uint16_t slot;
    int32_t node; /* where it was sent, or is to be after a redirect; otherwise -1 */
    bool asking;
    bool done;
    bool repeated;   /* an earlier send may have taken effect */
    size_t position; /* of its reply, on the node's link */
    redisReply *reply;
} hxs_request;

typedef struct {
    hxs_script *script; /* if set, every request is this script's arguments */

    /* Spares a reply the wait for the disk. NULL spares none. */
    bool (*is_known_durable)(void *context, size_t request, const redisReply *reply);
    void *context;
    bool unfenced; /* nothing depends on these replies being durable */
} hxs_batch;

typedef struct {
    hxs_routes routes;
    bool allow_volatile;
    bool opened;
    bool (*gives_up)(void); /* as in hxs_store_options */
    bool awaited_disk;      /* the last batch had to */
    int64_t clock_offset_us;
    hxs_buffer words;
    hxs_request *requests;
    size_t request_count, request_capacity;
} hxs_client;

/* `variables` is as for hxs_url_parse(). Checks every primary. */
hxs_status hxs_client_open(hxs_client **out, const char *url, const char *variables,
                           bool allow_volatile, hxs_error *err);
void hxs_client_close(hxs_client *client);

/* Starts a batch of up to `most` requests, and releases the replies of the last one. */
hxs_status hxs_client_begin(hxs_client *client, size_t most, hxs_error *err);

/* Starts a request. Append its words to client->words, its first key by hxs_client_key(). */
hxs_request *hxs_client_add(hxs_client *client, size_t word_count);
void hxs_client_key(hxs_client *client, hxs_span key);

/* On success every request has a reply that is not an error. */
hxs_status hxs_client_run(hxs_client *client, const hxs_batch *batch, hxs_error *err);

/* Checks every primary, and leaves a batch with one request for each, which names its node and one
 * of its slots. */
hxs_status hxs_client_visit_primaries(hxs_client *client, hxs_error *err);

#endif
