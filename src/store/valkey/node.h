/* One server: logging in, and finding out whether and how it keeps what it acknowledges. */
#ifndef HXS_VALKEY_NODE_H
#define HXS_VALKEY_NODE_H

#include "store/valkey/link.h"

typedef struct {
    bool clustered;
    bool is_replica;
    hxs_address primary; /* of a replica */
    int64_t replica_count;
    bool has_log;       /* an append-only file */
    bool can_await_log; /* WAITAOF exists */
    char sync[16]; /* appendfsync as it applies at all times, or "" where CONFIG is forbidden */
    char eviction[32];
    int64_t used_bytes;
    int64_t limit_bytes;     /* 0 for none */
    int64_t clock_offset_us; /* its clock less our steady one */
} hxs_node_facts;

typedef struct {
    hxs_address address;
    hxs_link link;
    uint64_t connection; /* differs for each one made to any node */
    hxs_node_facts facts;
    int64_t inspected_us; /* 0 if the facts are in doubt */
} hxs_node;

/* Connects if need be, and renews the facts if they are more than a second old. */
hxs_status hxs_node_prepare(hxs_node *node, const hxs_url *url, SSL_CTX *tls, hxs_error *err);

/* Why the server may lose what it acknowledges, and the cure; or NULL. */
const char *hxs_node_volatility(const hxs_node *node);

/* Whether a reply is durable only after WAITAOF. Replicas stand in for the disk. */
bool hxs_node_syncs_late(const hxs_node *node);

/* Puts the node's address before the message, unless the URL names it alone. */
void hxs_node_blame(const hxs_node *node, const hxs_url *url, hxs_error *err);

#endif
