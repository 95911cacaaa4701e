/* An object is the hash hexshift:<namespace>:<name>, with the fields "stamp", "head", and one for
 * each page, named by its number. */
#include "store/backend.h"

#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "store/valkey/client.h"

/* ARGV has three words for each key: the expected stamp, the new one and the head. Then, for each
 * key that has pages to change: its place, how many words set pages and how many delete them, and
 * those words. For each swap that is lost, it answers the key's place and what stands there.
 *
 * A call costs the server more than its bytes do, so one EXISTS vouches for all the new keys.
 *
 * A script is never rolled back, but a full server refuses only its first write. Deleting nothing
 * counts as one, and so lets through the writes that free pages. unpack() takes 8,000 at most. */
static const char write_script[] =
    "local call, keys, args, new, lost = redis.call, KEYS, ARGV, {}, {}\n"
    "for k = 1, #keys do if args[3 * k - 2] == '' then new[#new + 1] = keys[k] end end\n"
    "local are_new = #new > 1 and call('EXISTS', unpack(new)) == 0\n"
    "local after = 3 * #keys + 1\n"
    "local paged = tonumber(args[after])\n"
    "for k = 1, #keys do\n"
    " local key, expected, stamp = keys[k], args[3 * k - 2], args[3 * k - 1]\n"
    " local sets, deletes = after, after\n"
    " if k == paged then\n"
    "  sets = after + 3\n"
    "  deletes = sets + args[after + 1]\n"
    "  after = deletes + args[after + 2]\n"
    "  paged = tonumber(args[after])\n"
    " end\n"
    " local found = are_new and expected == '' and '' or call('HGET', key, 'stamp') or ''\n"
    " if found == expected then\n"
    "  if after > deletes then call('HDEL', key, '') end\n"
    "  local rest = sets + 1000 < deletes and sets + 1000 or deletes\n"
    "  call('HSET', key, 'stamp', stamp, 'head', args[3 * k], unpack(args, sets, rest - 1))\n"
    "  for i = rest, deletes - 1, 1000 do\n"
    "   call('HSET', key, unpack(args, i, math.min(i + 1000, deletes) - 1))\n"
    "  end\n"
    "  for i = deletes, after - 1, 1000 do\n"
    "   call('HDEL', key, unpack(args, i, math.min(i + 1000, after) - 1))\n"
    "  end\n"
    " elseif found ~= stamp then lost[#lost + 1] = {k, call('HMGET', key, 'stamp', 'head')} end\n"
    "end\n"
    "return lost";

enum {
    KEY_SIZE = 272 + HXS_NAME_SIZE,
    OBJECT_OVERHEAD_BYTES = 320,
    MOST_DURABLE_STAMPS = 1 << 20,
    /* A server syncs after each 16 KB that it reads, if that completes a command. Long commands
     * spare it most syncs, and these bounds keep each to a few milliseconds. */
    GROUP_OBJECTS = 256,
    GROUP_BYTES = 2 << 20,
};

typedef struct {
    hxs_backend base;
    hxs_client *client;
    hxs_script script;
    char key[KEY_SIZE];
    size_t prefix_size;
    const hxs_read *reads;  /* of the call at hand */
    hxs_map durable_stamps; /* kept only for servers that sync late, where waiting takes a second */
} valkey_backend;

/* It lasts until the next one is made. */
static hxs_span key_of(valkey_backend *self, const char *name) {
    size_t size = strnlen(name, HXS_NAME_SIZE);
    memcpy(self->key + self->prefix_size, name, size);
    return (hxs_span){self->key, self->prefix_size + size};
}

static void put_stamp(hxs_buffer *words, uint64_t stamp) {
    if (stamp == HXS_ABSENT)
        hxs_resp_text(words, "");
    else
        hxs_resp_number(words, stamp);
}

static uint64_t stamp_in(const redisReply *fields) {
    const char *digits = fields->elements ? fields->element[0]->str : NULL;
    return digits ? strtoull(digits, NULL, 10) : HXS_ABSENT;
}

static hxs_span bytes_in(const redisReply *field) {
    return (hxs_span){field->str, field->len};
}

static uint64_t version_of(const char *name, uint64_t stamp) {
    return XXH3_64bits_withSeed(name, strlen(name), stamp) | 1;
}

static bool is_known_durable(void *context, size_t request, const redisReply *reply) {
    const valkey_backend *self = context;
    uint64_t stamp = stamp_in(reply), version = version_of(self->reads[request].name, stamp);
    return stamp == HXS_ABSENT || hxs_map_get(&self->durable_stamps, version) != HXS_MAP_MISSING;
}

static hxs_status note_durable(valkey_backend *self, const char *name, uint64_t stamp,
                               hxs_error *err) {
    if (!self->client->awaited_disk)
        return HXS_OK;
    if (self->durable_stamps.count == MOST_DURABLE_STAMPS)
        hxs_map_free(&self->durable_stamps);
    return hxs_map_put(&self->durable_stamps, version_of(name, stamp), 0, err);
}

static hxs_status read_objects(hxs_backend *backend, hxs_read *reads, size_t count,
                               hxs_error *err) {
    valkey_backend *self = (valkey_backend *)backend;
    hxs_client *client = self->client;
    HXS_TRY(hxs_client_begin(client, count, err));
    for (const hxs_read *read = reads; read < reads + count; read++) {
        hxs_client_add(client, 3 + !read->stamp_only + read->page_count);
        hxs_resp_text(&client->words, "HMGET");
        hxs_client_key(client, key_of(self, read->name));
        hxs_resp_text(&client->words, "stamp");
        if (!read->stamp_only)
            hxs_resp_text(&client->words, "head");
        for (size_t i = 0; i < read->page_count; i++)
            hxs_resp_number(&client->words, read->pages[i].number);
    }
    self->reads = reads;
    hxs_batch batch = {.is_known_durable = is_known_durable, .context = self};
    HXS_TRY(hxs_client_run(client, &batch, err));

    for (hxs_read *read = reads; read < reads + count; read++) {
        const redisReply *fields = client->requests[read - reads].reply;
        size_t first_page = 1 + !read->stamp_only;
        if (fields->elements != first_page + read->page_count)
            return HXS_FAIL_REPLY(err);
        read->stamp = stamp_in(fields);
        read->head = read->stamp_only ? (hxs_span){0} : bytes_in(fields->element[1]);
        for (size_t i = 0; i < read->page_count; i++)
            read->pages[i].bytes = bytes_in(fields->element[first_page + i]);
        HXS_TRY(note_durable(self, read->name, read->stamp, err));
    }
    return HXS_OK;
}

/* How many of the writes go in the next script call. In a cluster, keys cannot share one. */
static size_t group_size(const hxs_client *client, const hxs_write *writes, size_t count) {
    size_t most = client->routes.clustered ? 1 : HXS_MIN(count, GROUP_OBJECTS), size = 0;
    for (size_t bytes = 0; size < most && bytes < GROUP_BYTES; size++) {
        bytes += writes[size].head.size;
        for (size_t i = 0; i < writes[size].put_count; i++)
            bytes += writes[size].puts[i].bytes.size;
    }
    return size;
}

/* Returns how many words it wrote. */
static size_t put_pages(hxs_buffer *words, const hxs_write *write, size_t place) {
    if (write->put_count + write->delete_count == 0)
        return 0;
    hxs_resp_number(words, place);
    hxs_resp_number(words, 2 * write->put_count);
    hxs_resp_number(words, write->delete_count);
    for (size_t i = 0; i < write->put_count; i++) {
        hxs_resp_number(words, write->puts[i].number);
        hxs_resp_bytes(words, write->puts[i].bytes);
    }
    for (size_t i = 0; i < write->delete_count; i++)
        hxs_resp_number(words, write->deletes[i]);
    return 3 + 2 * write->put_count + write->delete_count;
}

static void add_group(valkey_backend *self, const hxs_write *writes, size_t count) {
    hxs_client *client = self->client;
    hxs_request *request = hxs_client_add(client, 1 + 4 * count);
    hxs_resp_number(&client->words, count);
    hxs_client_key(client, key_of(self, writes[0].name));
    for (size_t i = 1; i < count; i++)
        hxs_resp_bytes(&client->words, key_of(self, writes[i].name));
    for (size_t i = 0; i < count; i++) {
        put_stamp(&client->words, writes[i].expected);
        put_stamp(&client->words, writes[i].stamp);
        hxs_resp_bytes(&client->words, writes[i].head);
    }
    for (size_t i = 0; i < count; i++)
        request->word_count += put_pages(&client->words, &writes[i], i + 1);
}

static hxs_status take_results(valkey_backend *self, hxs_write *writes, size_t count,
                               const hxs_request *request, hxs_error *err) {
    if (request->reply->type != REDIS_REPLY_ARRAY)
        return HXS_FAIL_REPLY(err);
    for (hxs_write *write = writes; write < writes + count; write++) {
        write->applied = true;
        write->uncertain = false;
    }
    for (size_t i = 0; i < request->reply->elements; i++) {
        const redisReply *loss = request->reply->element[i];
        if (loss->elements != 2 || (size_t)loss->element[0]->integer - 1 >= count ||
            loss->element[1]->elements != 2)
            return HXS_FAIL_REPLY(err);
        hxs_write *write = &writes[loss->element[0]->integer - 1];
        write->applied = false;
        write->uncertain = request->repeated;
        write->found_stamp = stamp_in(loss->element[1]);
        write->found_head = bytes_in(loss->element[1]->element[1]);
    }
    for (const hxs_write *write = writes; write < writes + count; write++)
        HXS_TRY(note_durable(self, write->name, write->applied ? write->stamp : write->found_stamp,
                             err));
    return HXS_OK;
}

static hxs_status write_objects(hxs_backend *backend, hxs_write *writes, size_t count,
                                hxs_error *err) {
    valkey_backend *self = (valkey_backend *)backend;
    hxs_client *client = self->client;
    HXS_AUTO_FREE size_t *sizes = NULL;
    HXS_TRY(HXS_NEW(sizes, count, err));
    HXS_TRY(hxs_client_begin(client, count, err));
    for (size_t at = 0, i = 0; at < count; at += sizes[i++]) {
        sizes[i] = group_size(client, writes + at, count - at);
        add_group(self, writes + at, sizes[i]);
    }
    HXS_TRY(hxs_client_run(client, &(hxs_batch){.script = &self->script}, err));
    for (size_t at = 0, i = 0; at < count; at += sizes[i++])
        HXS_TRY(take_results(self, writes + at, sizes[i], &client->requests[i], err));
    return HXS_OK;
}

/* Objects spread evenly, so a cluster is full when its fullest node is. */
static hxs_status measure_space(hxs_backend *backend, hxs_space *out, hxs_error *err) {
    hxs_client *client = ((valkey_backend *)backend)->client;
    for (size_t i = 0; i < client->routes.node_count; i++)
        client->routes.nodes[i]->inspected_us = 0;
    HXS_TRY(hxs_client_visit_primaries(client, err));
    *out = (hxs_space){.free_bytes = -1, .object_overhead_bytes = OBJECT_OVERHEAD_BYTES};
    for (size_t i = 0; i < client->request_count; i++) {
        const hxs_node_facts *facts = &client->routes.nodes[client->requests[i].node]->facts;
        out->used_bytes += facts->used_bytes;
        int64_t room =
            HXS_MAX(facts->limit_bytes - facts->used_bytes, 0) * (int64_t)client->request_count;
        if (facts->limit_bytes > 0 && (out->free_bytes < 0 || room < out->free_bytes))
            out->free_bytes = room;
    }
    return HXS_OK;
}

static int64_t server_time_us(hxs_backend *backend) {
    return hxs_steady_clock_us() + ((valkey_backend *)backend)->client->clock_offset_us;
}

static void close_backend(hxs_backend *backend) {
    valkey_backend *self = (valkey_backend *)backend;
    hxs_client_close(self->client);
    hxs_map_free(&self->durable_stamps);
    free(self);
}

/* Looks at the primaries that opening has just visited. */
static const char *advice_for(const hxs_client *client) {
    for (size_t i = 0; i < client->request_count && !client->allow_volatile; i++) {
        const hxs_node *node = client->routes.nodes[client->requests[i].node];
        if (hxs_node_syncs_late(node) && strcmp(node->facts.sync, "everysec") == 0)
            return "the server syncs to disk once a second, and every step waits for that; set "
                   "appendfsync always for full speed";
    }
    return NULL;
}

hxs_status hxs_valkey_open(hxs_backend **out, const char *url, const hxs_store_options *options,
                           hxs_error *err) {
    static const hxs_backend_calls calls = {read_objects, write_objects, measure_space,
                                            server_time_us, close_backend};
    *out = NULL;
    valkey_backend *self;
    HXS_TRY(HXS_NEW(self, 1, err));
    hxs_status status =
        hxs_client_open(&self->client, url, "HEXSHIFT_STORE", options->allow_volatile, err);
    if (status != HXS_OK) {
        free(self);
        return status;
    }
    self->client->gives_up = options->gives_up;
    self->base.calls = &calls;
    self->base.advice = advice_for(self->client);
    snprintf(self->base.label, sizeof self->base.label, "%s", self->client->routes.url.label);
    self->prefix_size = (size_t)snprintf(self->key, KEY_SIZE, "hexshift:%.249s:", options->name);
    self->script.source = write_script;
    *out = &self->base;
    return HXS_OK;
}
