/* Which node serves which key. A single server is a cluster in which one node has every slot. */
#ifndef HXS_VALKEY_ROUTES_H
#define HXS_VALKEY_ROUTES_H

#include "store/valkey/node.h"

#define HXS_HASH_SLOTS 16384

/* Starts zeroed, apart from the URL. Nodes are never forgotten, so their indexes last. */
typedef struct {
    hxs_url url;
    SSL_CTX *tls;
    hxs_node **nodes; /* the URL's come first */
    size_t node_count, node_capacity;
    int32_t owners[HXS_HASH_SLOTS]; /* an index, or -1 */
    bool clustered;
    bool current;    /* the owners were learnt, and nothing has cast doubt on them since */
    size_t next_ask; /* in a cluster, the nodes take turns, as any one may be cut off */
} hxs_routes;

void hxs_routes_free(hxs_routes *routes);

/* For a key without braces. */
uint16_t hxs_hash_slot(hxs_span key);

/* Learns the owners from the first node that answers. */
hxs_status hxs_routes_learn(hxs_routes *routes, hxs_error *err);

/* The node that a MOVED or ASK from the node `from` points to. */
hxs_status hxs_routes_follow(int32_t *to, hxs_routes *routes, int32_t from,
                             const redisReply *redirect, hxs_error *err);

#endif
