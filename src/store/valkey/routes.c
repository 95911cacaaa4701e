#include "store/valkey/routes.h"

#include <openssl/ssl.h>
#include <stdio.h>

void hxs_routes_free(hxs_routes *routes) {
    for (size_t i = 0; i < routes->node_count; i++) {
        hxs_link_free(&routes->nodes[i]->link);
        free(routes->nodes[i]);
    }
    free(routes->nodes);
    SSL_CTX_free(routes->tls);
    hxs_url_free(&routes->url);
}

/* CRC-16/XMODEM, a byte at a time. */
uint16_t hxs_hash_slot(hxs_span key) {
    uint16_t crc = 0;
    for (size_t i = 0; i < key.size; i++) {
        unsigned top = (crc >> 8) ^ (uint8_t)key.data[i];
        top ^= top >> 4;
        crc = (uint16_t)((crc << 8) ^ (top << 12) ^ (top << 5) ^ top);
    }
    return crc % HXS_HASH_SLOTS;
}

static hxs_status node_at(int32_t *index, hxs_routes *routes, const hxs_address *address,
                          hxs_error *err) {
    for (*index = 0; (size_t)*index < routes->node_count; ++*index) {
        const hxs_address *known = &routes->nodes[*index]->address;
        if (known->port == address->port && strcmp(known->host, address->host) == 0)
            return HXS_OK;
    }
    HXS_TRY(HXS_GROW(routes->nodes, routes->node_capacity, routes->node_count + 1, err));
    HXS_TRY(HXS_NEW(routes->nodes[*index], 1, err));
    routes->nodes[routes->node_count++]->address = *address;
    return HXS_OK;
}

/* A node that does not know another's host means the host on which it was itself reached. */
static hxs_status node_named(int32_t *index, hxs_routes *routes, const hxs_node *informant,
                             hxs_span host, long long port, hxs_error *err) {
    hxs_address address = informant->address;
    if (host.size > 0 && host.data[0] != '?')
        snprintf(address.host, sizeof address.host, "%.*s", (int)host.size, host.data);
    address.port = (int)port;
    return node_at(index, routes, &address, err);
}

hxs_status hxs_routes_follow(int32_t *to, hxs_routes *routes, int32_t from,
                             const redisReply *redirect, hxs_error *err) {
    const char *space = strrchr(redirect->str, ' '), *colon = strrchr(redirect->str, ':');
    if (!space || !colon || colon < space)
        return HXS_FAIL_REPLY(err);
    hxs_span host = {space + 1, (size_t)(colon - space - 1)};
    return node_named(to, routes, routes->nodes[from], host, strtoll(colon + 1, NULL, 10), err);
}

static void assign(hxs_routes *routes, long long first, long long last, int32_t owner) {
    for (long long slot = HXS_MAX(first, 0); slot <= last && slot < HXS_HASH_SLOTS; slot++)
        routes->owners[slot] = owner;
}

/* A range is its first and last slot, its primary, then its replicas, which are worth asking when
 * the primary is gone. */
static hxs_status learn_range(hxs_routes *routes, const hxs_node *informant,
                              const redisReply *range, hxs_error *err) {
    for (size_t i = 2; i < range->elements; i++) {
        const redisReply *member = range->element[i];
        if (member->elements < 2)
            return HXS_FAIL_REPLY(err);
        int32_t index;
        hxs_span host = {member->element[0]->str, member->element[0]->len};
        HXS_TRY(node_named(&index, routes, informant, host, member->element[1]->integer, err));
        if (i == 2)
            assign(routes, range->element[0]->integer, range->element[1]->integer, index);
    }
    return HXS_OK;
}

static hxs_status learn_cluster(hxs_routes *routes, hxs_node *node, hxs_error *err) {
    HXS_LINK_QUEUE(&node->link, "CLUSTER", "SLOTS");
    HXS_TRY(hxs_link_exchange(&node->link, &routes->url, err));
    const redisReply *ranges = node->link.replies[0];
    HXS_TRY(hxs_reply_status(ranges, err));
    assign(routes, 0, HXS_HASH_SLOTS, -1);
    for (size_t i = 0; i < ranges->elements; i++)
        HXS_TRY(learn_range(routes, node, ranges->element[i], err));
    return HXS_OK;
}

static hxs_status learn_from(hxs_routes *routes, int32_t index, hxs_error *err) {
    hxs_node *node = routes->nodes[index];
    node->inspected_us = 0;
    HXS_TRY(hxs_node_prepare(node, &routes->url, routes->tls, err));
    routes->clustered = node->facts.clustered;
    if (routes->clustered)
        return learn_cluster(routes, node, err);
    if (node->facts.is_replica) {
        hxs_link_close(&node->link); /* by next time, its name may lead to the primary */
        HXS_TRY(node_at(&index, routes, &node->facts.primary, err));
    }
    assign(routes, 0, HXS_HASH_SLOTS, index);
    return HXS_OK;
}

hxs_status hxs_routes_learn(hxs_routes *routes, hxs_error *err) {
    int32_t index;
    for (size_t i = 0; i < routes->url.seed_count; i++)
        HXS_TRY(node_at(&index, routes, &routes->url.seeds[i], err));
    size_t first = routes->clustered ? routes->next_ask : 0;
    hxs_status status = HXS_ERR_UNAVAILABLE;
    for (size_t i = 0; i < routes->node_count && status == HXS_ERR_UNAVAILABLE; i++) {
        index = (int32_t)((first + i) % routes->node_count);
        routes->next_ask = (size_t)index + 1;
        status = learn_from(routes, index, err);
        if (status != HXS_OK)
            hxs_node_blame(routes->nodes[index], &routes->url, err);
    }
    routes->current = status == HXS_OK;
    return status;
}
