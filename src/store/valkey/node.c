#include "store/valkey/node.h"

#include <stdio.h>

#define FACTS_LAST_US HXS_US_PER_S

static hxs_status login_status(const redisReply *reply, const hxs_url *url, hxs_error *err) {
    if (reply->type != REDIS_REPLY_ERROR)
        return HXS_OK;
    if (hxs_reply_status(reply, NULL) == HXS_ERR_UNAVAILABLE || hxs_reply_is(reply, "DENIED"))
        return hxs_reply_status(reply, err);
    /* Other replies are not shown, since some of them quote the password. */
    if (strstr(reply->str, "without any password"))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the server takes no password; remove it from the URL or from %s",
                        url->password_variable);
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "authentication failed; check the user and the password, in the URL or in %s",
                    url->password_variable);
}

static hxs_status command_status(const redisReply *reply, const hxs_url *url, hxs_error *err) {
    if (hxs_reply_is(reply, "NOAUTH"))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the server needs a password; set %s, or put it in the URL",
                        url->password_variable);
    return hxs_reply_status(reply, err);
}

static hxs_status log_in(hxs_link *link, const hxs_url *url, hxs_error *err) {
    if (url->user)
        HXS_LINK_QUEUE(link, "AUTH", url->user, url->password ? url->password : "");
    else if (url->password)
        HXS_LINK_QUEUE(link, "AUTH", url->password);
    if (link->awaited) {
        HXS_TRY(hxs_link_exchange(link, url, err));
        HXS_TRY(login_status(link->replies[0], url, err));
    }
    if (url->database == 0)
        return HXS_OK;
    char number[16];
    snprintf(number, sizeof number, "%d", url->database);
    HXS_LINK_QUEUE(link, "SELECT", number);
    HXS_TRY(hxs_link_exchange(link, url, err));
    if (hxs_reply_is(link->replies[0], "ERR") && !hxs_reply_is(link->replies[0], "ERR max"))
        return HXS_FAIL(err, HXS_ERR_INPUT, "the server has no database %s; change the URL's path",
                        number);
    return command_status(link->replies[0], url, err);
}

/* What follows "name:" on a line of INFO, or "". */
static const char *info_value(const char *info, const char *name) {
    char start[48];
    int length = snprintf(start, sizeof start, "\n%s:", name);
    const char *found = strstr(info, start);
    return found ? found + length : "";
}

static int64_t info_number(const char *info, const char *name) {
    return strtoll(info_value(info, name), NULL, 10);
}

static void info_text(char *out, size_t size, const char *info, const char *name) {
    const char *value = info_value(info, name);
    snprintf(out, size, "%.*s", (int)strcspn(value, "\r\n"), value);
}

static void read_info(hxs_node_facts *facts, const char *info) {
    facts->clustered = info_number(info, "cluster_enabled");
    info_text(facts->primary.host, sizeof facts->primary.host, info, "master_host");
    facts->primary.port = (int)info_number(info, "master_port");
    facts->is_replica = facts->primary.port != 0;
    for (const char *at = info; (at = strstr(at, ",state=online")); at++)
        facts->replica_count++;
    facts->has_log = info_number(info, "aof_enabled");
    char *rest;
    long major = strtol(info_value(info, "redis_version"), &rest, 10);
    facts->can_await_log = major > 7 || (major == 7 && *rest && strtol(rest + 1, NULL, 10) >= 2);
    info_text(facts->eviction, sizeof facts->eviction, info, "maxmemory_policy");
    facts->used_bytes =
        info_number(info, "used_memory") - info_number(info, "mem_not_counted_for_evict");
    facts->limit_bytes = info_number(info, "maxmemory");
}

static const char *setting(const redisReply *reply, const char *name) {
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i + 1 < reply->elements; i += 2) {
        const char *key = reply->element[i]->str, *value = reply->element[i + 1]->str;
        if (key && value && strcmp(key, name) == 0)
            return value;
    }
    return "";
}

static void read_settings(hxs_node_facts *facts, const redisReply *settings) {
    const char *sync = setting(settings, "appendfsync");
    if (strcmp(sync, "always") == 0 &&
        strcmp(setting(settings, "no-appendfsync-on-rewrite"), "yes") == 0)
        sync = "mostly";
    snprintf(facts->sync, sizeof facts->sync, "%s", sync);
}

static hxs_status inspect(hxs_node *node, const hxs_url *url, hxs_error *err) {
    hxs_link *link = &node->link;
    HXS_LINK_QUEUE(link, "TIME");
    HXS_LINK_QUEUE(link, "INFO");
    HXS_LINK_QUEUE(link, "CONFIG", "GET", "*appendfsync*");
    int64_t asked_us = hxs_steady_clock_us();
    HXS_TRY(hxs_link_exchange(link, url, err));
    int64_t answered_us = hxs_steady_clock_us();
    const redisReply *time = link->replies[0], *info = link->replies[1];
    HXS_TRY(command_status(time, url, err));
    HXS_TRY(command_status(info, url, err));
    if (time->type != REDIS_REPLY_ARRAY || time->elements != 2 || !time->element[0]->str ||
        !time->element[1]->str || info->type != REDIS_REPLY_STRING)
        return HXS_FAIL_REPLY(err);
    if (info_number(info->str, "loading"))
        return HXS_FAIL(err, HXS_ERR_UNAVAILABLE, "the server is still loading its data; wait");

    node->facts = (hxs_node_facts){0};
    node->facts.clock_offset_us = strtoll(time->element[0]->str, NULL, 10) * HXS_US_PER_S +
                                  strtoll(time->element[1]->str, NULL, 10) -
                                  (asked_us + answered_us) / 2;
    read_info(&node->facts, info->str);
    read_settings(&node->facts, link->replies[2]);
    node->inspected_us = answered_us;
    return HXS_OK;
}

hxs_status hxs_node_prepare(hxs_node *node, const hxs_url *url, SSL_CTX *tls, hxs_error *err) {
    hxs_status status = HXS_OK;
    if (!node->link.context) {
        node->inspected_us = 0;
        node->connection = hxs_entropy();
        status = hxs_link_open(&node->link, &node->address, url, tls, err);
        if (status == HXS_OK)
            status = log_in(&node->link, url, err);
    }
    if (status == HXS_OK &&
        (!node->inspected_us || hxs_steady_clock_us() - node->inspected_us > FACTS_LAST_US))
        status = inspect(node, url, err);
    if (status != HXS_OK)
        hxs_link_close(&node->link);
    return status;
}

const char *hxs_node_volatility(const hxs_node *node) {
    const hxs_node_facts *facts = &node->facts;
    if (strcmp(facts->eviction, "noeviction") != 0)
        return "it may evict keys. Set maxmemory-policy noeviction";
    if (facts->replica_count > 0)
        return NULL;
    if (!facts->has_log)
        return "it has neither an append-only file nor a replica. Set appendonly yes and "
               "appendfsync always";
    if (strcmp(facts->sync, "no") == 0)
        return "it never syncs its append-only file. Set appendfsync always";
    if (hxs_node_syncs_late(node) && !facts->can_await_log)
        return "it is too old to say when a write is on disk. Set appendfsync always and allow "
               "CONFIG GET";
    return NULL;
}

bool hxs_node_syncs_late(const hxs_node *node) {
    return node->facts.replica_count == 0 && strcmp(node->facts.sync, "always") != 0;
}

void hxs_node_blame(const hxs_node *node, const hxs_url *url, hxs_error *err) {
    char address[HXS_ADDRESS_SIZE];
    if (url->seed_count > 1 || node->address.port != url->seeds[0].port ||
        strcmp(node->address.host, url->seeds[0].host) != 0)
        hxs_error_prefix(err, "node %s", hxs_address_format(address, &node->address));
}
