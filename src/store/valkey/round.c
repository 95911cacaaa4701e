#include "store/valkey/round.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>

/* WAIT and WAITAOF cover only what precedes this connection's last write, and a read or a conflict
 * writes nothing. So write, and leave no trace. The first deletion lets it run on a full server. */
static const char fence_script[] = "redis.call('HDEL', KEYS[1], 'fence') "
                                   "redis.call('HSET', KEYS[1], 'fence', '') "
                                   "return redis.call('HDEL', KEYS[1], 'fence')";

#define REPLICA_WAIT_MS "500"
#define DISK_WAIT_MS "2500"

/* A node's part in the round. */
typedef struct {
    bool visited;
    bool usable;
    bool busy; /* it has commands in the exchange at hand */
    bool has_script;
    const hxs_request *fence; /* one whose reply is not yet durable */
} node_part;

typedef struct {
    hxs_client *client;
    hxs_routes *routes;
    const hxs_batch *batch;
    node_part *parts;
    hxs_link **links;
    size_t node_count; /* redirects add nodes, which wait for the next round */
    hxs_status status;
    hxs_error *err;
} round_state;

/* Keeps the first failure, unless a later one is beyond retrying. */
static void note_failure(round_state *round, int32_t node, const hxs_error *failure) {
    if (round->status != HXS_OK &&
        (round->status != HXS_ERR_UNAVAILABLE || failure->status == HXS_ERR_UNAVAILABLE))
        return;
    round->status = failure->status;
    *round->err = *failure;
    if (node >= 0)
        hxs_node_blame(round->routes->nodes[node], &round->routes->url, round->err);
}

/* For a failure that may mean that the node has changed its role, or lost a replica. */
static void doubt(round_state *round, int32_t node, const hxs_error *failure) {
    note_failure(round, node, failure);
    round->routes->current = false;
    if (node >= 0)
        round->routes->nodes[node]->inspected_us = 0;
}

static hxs_status check_node(hxs_client *client, int32_t index, hxs_error *err) {
    hxs_routes *routes = &client->routes;
    hxs_node *node = routes->nodes[index];
    HXS_TRY(hxs_node_prepare(node, &routes->url, routes->tls, err));
    if (node->facts.is_replica)
        return HXS_FAIL(err, HXS_ERR_UNAVAILABLE, "it is a replica; name the primary in the URL");
    const char *volatility = client->allow_volatile ? NULL : hxs_node_volatility(node);
    if (volatility) /* Later on it is an outage, such as a replica that is restarting. */
        return HXS_FAIL(err, client->opened ? HXS_ERR_UNAVAILABLE : HXS_ERR_INPUT,
                        "the server may lose state: %s, or accept that with --allow-volatile",
                        volatility);
    if (index == routes->owners[0]) /* so that every client reads the same node's clock */
        client->clock_offset_us = node->facts.clock_offset_us;
    return HXS_OK;
}

static bool is_usable(round_state *round, int32_t node) {
    hxs_error failure;
    if (node < 0) {
        hxs_error_set(&failure, HXS_ERR_UNAVAILABLE,
                      "some hash slots have no node; see valkey-cli --cluster check");
        doubt(round, node, &failure);
        return false;
    }
    node_part *part = &round->parts[node];
    if (!part->visited) {
        part->visited = true;
        part->usable = check_node(round->client, node, &failure) == HXS_OK;
        if (!part->usable)
            doubt(round, node, &failure);
    }
    return part->usable;
}

static hxs_link *link_for(round_state *round, const hxs_request *request) {
    hxs_link *link = &round->routes->nodes[request->node]->link;
    round->parts[request->node].busy = true;
    if (request->asking)
        HXS_LINK_QUEUE(link, "ASKING");
    return link;
}

/* Made on first use, since starting OpenSSL would be a tenth of a short command's time. */
static const char *sha_of(hxs_script *script) {
    unsigned char digest[SHA_DIGEST_LENGTH] = {0};
    if (script->sha[0])
        return script->sha;
    SHA1((const unsigned char *)script->source, strlen(script->source), digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(script->sha + 2 * i, 3, "%02x", digest[i]);
    return script->sha;
}

static void queue_request(round_state *round, hxs_request *request) {
    const hxs_client *client = round->client;
    hxs_script *script = round->batch->script;
    hxs_link *link = link_for(round, request);
    hxs_resp_header(&link->commands, '*', request->word_count + (script ? 2 : 0));
    if (script) {
        /* The first call brings the source, so it never matters what the server has cached. */
        bool *has_script = &round->parts[request->node].has_script;
        hxs_resp_text(&link->commands, *has_script ? "EVALSHA" : "EVAL");
        hxs_resp_text(&link->commands, *has_script ? sha_of(script) : script->source);
        *has_script = true;
    }
    bool last = request == &client->requests[client->request_count - 1];
    size_t end = last ? client->words.size : request[1].start;
    hxs_buffer_add(&link->commands, client->words.data + request->start, end - request->start);
    request->position = link->awaited++;
}

static void exchange(round_state *round) {
    size_t count = 0;
    for (size_t i = 0; i < round->node_count; i++)
        if (round->parts[i].busy)
            round->links[count++] = &round->routes->nodes[i]->link;
    hxs_links_exchange(round->links, count, &round->routes->url);
    for (size_t i = 0; i < round->node_count; i++) {
        const hxs_error *failure = &round->routes->nodes[i]->link.failure;
        if (round->parts[i].busy && failure->status != HXS_OK) {
            round->parts[i].usable = false;
            doubt(round, (int32_t)i, failure);
        }
        round->parts[i].busy = false;
    }
}

static void unroute(hxs_request *request) {
    freeReplyObject(request->reply);
    request->reply = NULL;
    request->node = -1;
    request->asking = false;
}

static void take_error(round_state *round, hxs_request *request, const redisReply *reply) {
    int32_t from = request->node;
    unroute(request);
    hxs_error failure;
    hxs_reply_status(reply, &failure);
    request->asking = hxs_reply_is(reply, "ASK ");
    if ((request->asking || hxs_reply_is(reply, "MOVED ")) &&
        hxs_routes_follow(&request->node, round->routes, from, reply, &failure) != HXS_OK)
        unroute(request);
    if (request->asking || hxs_reply_is(reply, "NOSCRIPT") || hxs_reply_is(reply, "TRYAGAIN"))
        note_failure(round, from, &failure);
    else
        doubt(round, from, &failure);
}

static bool needs_fence(const round_state *round, const hxs_request *request) {
    hxs_client *client = round->client;
    const hxs_batch *batch = round->batch;
    const hxs_node *node = round->routes->nodes[request->node];
    if (batch->unfenced)
        return false;
    /* Even for what is known: only the replicas can show that it is still the primary. */
    if (node->facts.replica_count > 0)
        return true;
    if (client->allow_volatile || !hxs_node_syncs_late(node))
        return false;
    size_t index = (size_t)(request - client->requests);
    if (batch->is_known_durable && batch->is_known_durable(batch->context, index, request->reply))
        return false;
    client->awaited_disk = true;
    return true;
}

static void take_reply(round_state *round, hxs_request *request) {
    if (!round->parts[request->node].usable) {
        request->repeated = true;
        unroute(request);
        return;
    }
    redisReply **reply = &round->routes->nodes[request->node]->link.replies[request->position];
    if ((*reply)->type == REDIS_REPLY_ERROR) {
        take_error(round, request, *reply);
        return;
    }
    request->reply = *reply;
    *reply = NULL;
    request->done = !needs_fence(round, request);
    if (!request->done)
        round->parts[request->node].fence = request;
}

/* The fence goes on a key that the node has just served, so it is as good as sure to be there. */
static void queue_fence(round_state *round, const hxs_request *request) {
    hxs_link *link = link_for(round, request);
    hxs_resp_header(&link->commands, '*', 4);
    hxs_resp_text(&link->commands, "EVAL");
    hxs_resp_text(&link->commands, fence_script);
    hxs_resp_number(&link->commands, 1);
    char *key;
    size_t size = strtoul(round->client->words.data + request->key_start + 1, &key, 10);
    hxs_resp_bytes(&link->commands, (hxs_span){key + 2, size});
    link->awaited++;

    char replicas[24];
    int64_t replica_count = round->routes->nodes[request->node]->facts.replica_count;
    snprintf(replicas, sizeof replicas, "%" PRId64, replica_count);
    if (replica_count > 0)
        HXS_LINK_QUEUE(link, "WAIT", replicas, REPLICA_WAIT_MS);
    else
        HXS_LINK_QUEUE(link, "WAITAOF", "1", "0", DISK_WAIT_MS);
}

static hxs_status check_fence(const hxs_node *node, hxs_error *err) {
    const redisReply *wait = node->link.replies[node->link.reply_count - 1];
    HXS_TRY(hxs_reply_status(node->link.replies[node->link.reply_count - 2], err));
    /* Its role or its settings have changed since they were read. */
    if (hxs_reply_is(wait, "ERR WAIT"))
        return HXS_FAIL(err, HXS_ERR_UNAVAILABLE, "the server is not ready: %s", wait->str);
    HXS_TRY(hxs_reply_status(wait, err));
    if (node->facts.replica_count > 0 && wait->integer < node->facts.replica_count)
        return HXS_FAIL(err, HXS_ERR_UNAVAILABLE,
                        "a replica is not confirming writes; repair it or detach it");
    if (node->facts.replica_count == 0 && (wait->elements == 0 || wait->element[0]->integer < 1))
        return HXS_FAIL(err, HXS_ERR_UNAVAILABLE,
                        "the server is not syncing its append-only file; set appendfsync always");
    return HXS_OK;
}

static void make_durable(round_state *round) {
    for (size_t i = 0; i < round->node_count; i++)
        if (round->parts[i].fence)
            queue_fence(round, round->parts[i].fence);
    exchange(round);
    for (size_t i = 0; i < round->node_count; i++) {
        node_part *part = &round->parts[i];
        hxs_error failure;
        if (part->fence && part->usable &&
            check_fence(round->routes->nodes[i], &failure) != HXS_OK) {
            part->usable = false;
            doubt(round, (int32_t)i, &failure);
        }
    }
    for (size_t i = 0; i < round->client->request_count; i++) {
        hxs_request *request = &round->client->requests[i];
        if (request->done || !request->reply || request->node < 0)
            continue;
        request->done = round->parts[request->node].usable;
        request->repeated |= !request->done;
        if (!request->done)
            unroute(request);
    }
}

hxs_status hxs_round_run(hxs_client *client, const hxs_batch *batch, hxs_error *err) {
    hxs_routes *routes = &client->routes;
    HXS_AUTO_FREE node_part *parts = NULL;
    HXS_AUTO_FREE hxs_link **links = NULL;
    HXS_TRY(HXS_NEW(parts, routes->node_count, err));
    HXS_TRY(HXS_NEW(links, routes->node_count, err));
    round_state round = {client, routes, batch, parts, links, routes->node_count, HXS_OK, err};

    hxs_request *end = client->requests + client->request_count;
    for (hxs_request *request = client->requests; request < end; request++) {
        if (request->done)
            continue;
        if (request->node < 0)
            request->node = routes->owners[request->slot];
        if (is_usable(&round, request->node))
            queue_request(&round, request);
        else
            unroute(request);
    }
    exchange(&round);
    for (hxs_request *request = client->requests; request < end; request++)
        if (!request->done && request->node >= 0)
            take_reply(&round, request);
    make_durable(&round);
    return round.status;
}
