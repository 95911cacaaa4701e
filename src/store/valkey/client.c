#include "store/valkey/client.h"

#include "store/valkey/round.h"

/* A mistyped address should not take the whole timeout to show. */
#define FIRST_CONTACT_LIMIT_US HXS_US_PER_S
#define LONGEST_PAUSE_US 250000

/* Redirects and dropped idle connections need no pause, only another try. */
enum { TRIES_WITHOUT_PAUSE = 3 };

static void drop_requests(hxs_client *client) {
    for (size_t i = 0; i < client->request_count; i++)
        freeReplyObject(client->requests[i].reply);
    client->request_count = 0;
}

hxs_status hxs_client_begin(hxs_client *client, size_t most, hxs_error *err) {
    drop_requests(client);
    client->words.size = 0;
    client->words.failed = false;
    return HXS_GROW(client->requests, client->request_capacity, most, err);
}

hxs_request *hxs_client_add(hxs_client *client, size_t word_count) {
    hxs_request *request = &client->requests[client->request_count++];
    *request = (hxs_request){.start = client->words.size, .word_count = word_count, .node = -1};
    return request;
}

void hxs_client_key(hxs_client *client, hxs_span key) {
    hxs_request *request = &client->requests[client->request_count - 1];
    request->key_start = client->words.size;
    request->slot = client->routes.clustered ? hxs_hash_slot(key) : 0;
    hxs_resp_bytes(&client->words, key);
}

static size_t count_done(const hxs_client *client) {
    size_t done = 0;
    for (size_t i = 0; i < client->request_count; i++)
        done += client->requests[i].done;
    return done;
}

static bool has_made_contact(const hxs_client *client) {
    for (size_t i = 0; i < client->routes.node_count; i++)
        if (client->routes.nodes[i]->link.reply_count > 0)
            return true;
    return client->opened;
}

typedef hxs_status (*attempt)(hxs_client *client, const hxs_batch *batch, hxs_error *err);

/* Repeats the attempt until it has gone a whole timeout without getting any request done. */
static hxs_status persist(hxs_client *client, attempt try, const hxs_batch *batch, hxs_error *err) {
    int64_t progress_us = hxs_steady_clock_us();
    size_t done = 0;
    for (int64_t tries = 1;; tries++) {
        hxs_error cause;
        hxs_status status =
            client->routes.current ? HXS_OK : hxs_routes_learn(&client->routes, &cause);
        if (status == HXS_OK)
            status = try(client, batch, &cause);
        if (status == HXS_OK)
            return HXS_OK;
        if (count_done(client) > done) {
            done = count_done(client);
            progress_us = hxs_steady_clock_us();
        }
        int64_t limit_us = client->routes.url.timeout_us;
        if (!has_made_contact(client))
            limit_us = HXS_MIN(limit_us, FIRST_CONTACT_LIMIT_US);
        if (status != HXS_ERR_UNAVAILABLE || hxs_steady_clock_us() - progress_us >= limit_us ||
            (client->gives_up && client->gives_up()))
            return HXS_FAIL(err, status, "%s: %s", client->routes.url.label, cause.message);
        if (tries > TRIES_WITHOUT_PAUSE)
            hxs_sleep_us(HXS_MIN(tries * tries * 200, LONGEST_PAUSE_US));
    }
}

hxs_status hxs_client_run(hxs_client *client, const hxs_batch *batch, hxs_error *err) {
    HXS_TRY(hxs_buffer_status(&client->words, err));
    client->awaited_disk = false;
    return client->request_count ? persist(client, hxs_round_run, batch, err) : HXS_OK;
}

/* The primaries are listed anew for each try, since a failover changes them. */
static hxs_status visit_primaries(hxs_client *client, const hxs_batch *batch, hxs_error *err) {
    const hxs_routes *routes = &client->routes;
    HXS_AUTO_FREE bool *asked = NULL;
    HXS_TRY(HXS_NEW(asked, routes->node_count + 1, err));
    HXS_TRY(hxs_client_begin(client, routes->node_count + 1, err));
    for (uint16_t slot = 0; slot < HXS_HASH_SLOTS; slot++) {
        if (asked[routes->owners[slot] + 1])
            continue;
        asked[routes->owners[slot] + 1] = true;
        hxs_client_add(client, 1)->slot = slot;
        hxs_resp_text(&client->words, "TIME");
    }
    HXS_TRY(hxs_buffer_status(&client->words, err));
    return hxs_round_run(client, batch, err);
}

hxs_status hxs_client_visit_primaries(hxs_client *client, hxs_error *err) {
    return persist(client, visit_primaries, &(hxs_batch){.unfenced = true}, err);
}

hxs_status hxs_client_open(hxs_client **out, const char *url, const char *variables,
                           bool allow_volatile, hxs_error *err) {
    *out = NULL;
    hxs_client *client;
    HXS_TRY(HXS_NEW(client, 1, err));
    client->allow_volatile = allow_volatile;
    hxs_routes *routes = &client->routes;
    hxs_status status = hxs_url_parse(&routes->url, url, variables, err);
    if (status == HXS_OK && routes->url.tls)
        status = hxs_tls_settings_new(&routes->tls, &routes->url, err);
    if (status == HXS_OK)
        status = hxs_client_visit_primaries(client, err);
    if (status != HXS_OK) {
        hxs_client_close(client);
        return status;
    }
    client->opened = true;
    *out = client;
    return HXS_OK;
}

void hxs_client_close(hxs_client *client) {
    if (!client)
        return;
    drop_requests(client);
    free(client->requests);
    hxs_buffer_free(&client->words);
    hxs_routes_free(&client->routes);
    free(client);
}
