#include "store/valkey/scan.h"

enum { KEYS_PER_STEP = 4096 };

static const hxs_batch only_reading = {.unfenced = true};

static hxs_status ask_for_keys(hxs_client *client, uint16_t slot, uint64_t cursor,
                               const char *pattern, hxs_error *err) {
    HXS_TRY(hxs_client_begin(client, 1, err));
    hxs_client_add(client, 6)->slot = slot;
    hxs_resp_text(&client->words, "SCAN");
    hxs_resp_number(&client->words, cursor);
    hxs_resp_text(&client->words, "MATCH");
    hxs_resp_text(&client->words, pattern);
    hxs_resp_text(&client->words, "COUNT");
    hxs_resp_number(&client->words, KEYS_PER_STEP);
    HXS_TRY(hxs_client_run(client, &only_reading, err));
    const redisReply *reply = client->requests[0].reply;
    return reply->elements == 2 && reply->element[0]->str ? HXS_OK : HXS_FAIL_REPLY(err);
}

static hxs_status scan_owner(hxs_client *client, uint16_t slot, const char *pattern,
                             hxs_key_visitor visit, void *context, hxs_error *err) {
    for (uint64_t cursor = 0, connection = 0;;) {
        HXS_TRY(ask_for_keys(client, slot, cursor, pattern, err));
        const hxs_request *request = &client->requests[0];
        uint64_t answered_on = client->routes.nodes[request->node]->connection;
        if (cursor != 0 && answered_on != connection) {
            cursor = 0; /* it means nothing to a server that has restarted or been replaced */
            continue;
        }
        connection = answered_on;
        const redisReply *keys = request->reply->element[1];
        for (size_t i = 0; i < keys->elements; i++)
            HXS_TRY(visit((hxs_span){keys->element[i]->str, keys->element[i]->len}, context, err));
        cursor = strtoull(request->reply->element[0]->str, NULL, 10);
        if (cursor == 0)
            return HXS_OK;
    }
}

hxs_status hxs_scan_keys(hxs_client *client, const char *pattern, hxs_key_visitor visit,
                         void *context, hxs_error *err) {
    HXS_TRY(hxs_client_visit_primaries(client, err));
    size_t count = client->request_count;
    HXS_AUTO_FREE uint16_t *slots = NULL;
    HXS_TRY(HXS_NEW(slots, count, err));
    for (size_t i = 0; i < count; i++)
        slots[i] = client->requests[i].slot;
    for (size_t i = 0; i < count; i++)
        HXS_TRY(scan_owner(client, slots[i], pattern, visit, context, err));
    return HXS_OK;
}

hxs_status hxs_scan_values(hxs_span *values, hxs_client *client, const hxs_span *keys, size_t count,
                           hxs_error *err) {
    HXS_TRY(hxs_client_begin(client, count, err));
    for (size_t i = 0; i < count; i++) {
        hxs_client_add(client, 2);
        hxs_resp_text(&client->words, "GET");
        hxs_client_key(client, keys[i]);
    }
    HXS_TRY(hxs_client_run(client, &only_reading, err));
    for (size_t i = 0; i < count; i++)
        values[i] = (hxs_span){client->requests[i].reply->str, client->requests[i].reply->len};
    return HXS_OK;
}
