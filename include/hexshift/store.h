/* The store holds the layout and the per-cell state of one topic. */
#ifndef HEXSHIFT_STORE_H
#define HEXSHIFT_STORE_H

#include <hexshift/layout.h>

HXS_BEGIN

/* Use a handle from one thread at a time. Any number of handles and processes may share a store. */
typedef struct hxs_store hxs_store;

typedef struct {
    unsigned version;
    bool create;         /* make the folder if it is missing, as hxs_store_init() needs */
    bool allow_volatile; /* accept a server that may lose or evict what it has acknowledged */
    const char *name;    /* the namespace, one for each topic; NULL is "default" */

    /* Asked while a server's outage is ridden out. True fails the call as its timeout would. */
    bool (*gives_up)(void);
} hxs_store_options;
#define HXS_STORE_OPTIONS_INIT {.version = 1}

/* `location` is a folder (LMDB), or a redis:// or valkey:// URL. `options` may be NULL. */
hxs_status hxs_store_open(hxs_store **out, const char *location, const hxs_store_options *options,
                          hxs_error *err);

/* A private store in memory, gone when it is closed. */
hxs_status hxs_store_open_memory(hxs_store **out, hxs_error *err);
void hxs_store_close(hxs_store *store);

/* The store's location without any secret, for messages. Borrowed from the store. */
const char *hxs_store_label(const hxs_store *store);

/* How to cure a setting of the server that makes the store slow, or NULL. */
const char *hxs_store_advice(const hxs_store *store);

typedef enum {
    HXS_RULE_SUM,    /* 64-bit integers; split by a move, and conserved */
    HXS_RULE_MAX,    /* numbers */
    HXS_RULE_MIN,    /* numbers */
    HXS_RULE_SET,    /* the distinct values */
    HXS_RULE_LATEST, /* by event time, then value */
    HXS_RULE_COUNT,
} hxs_rule;

const char *hxs_rule_name(hxs_rule rule);
hxs_status hxs_rule_parse(hxs_rule *out, const char *name, hxs_error *err);

#define HXS_MAX_FIELDS 64
#define HXS_MAX_SUMS 15

typedef struct {
    char name[HXS_FIELD_NAME_SIZE];
    hxs_rule rule;
} hxs_field;

/* What the store keeps for each cell, and for how long. */
typedef struct {
    int64_t retry_window_s;
    size_t field_count;
    hxs_field fields[HXS_MAX_FIELDS];
} hxs_schema;
#define HXS_SCHEMA_INIT {.retry_window_s = 3600}

hxs_status hxs_schema_add(hxs_schema *schema, const char *name, hxs_rule rule, hxs_error *err);

/* Sets up an empty store. On one that is set up with the same resolution, partitioner and key
 * spelling, it takes the retry window and adds any new fields; other differences are refused. */
hxs_status hxs_store_init(hxs_store *store, const hxs_layout *layout, const hxs_schema *schema,
                          hxs_error *err);

hxs_status hxs_store_schema(hxs_schema *out, hxs_store *store, hxs_error *err);

/* The current layout. Release *out with hxs_layout_free(). */
hxs_status hxs_store_layout(hxs_layout *out, hxs_store *store, hxs_error *err);

/* Replaces *layout, which is zeroed or came from this store, if the store holds a newer one.
 * It is cheap when nothing has changed, and leaves *layout as it was on failure. */
hxs_status hxs_store_refresh_layout(hxs_layout *layout, hxs_store *store, hxs_error *err);

/* Replaces the salted cells. No state moves. */
hxs_status hxs_store_set_salts(hxs_store *store, const hxs_salt *salts, size_t count,
                               hxs_error *err);

/* The same, with buckets that are picked by the field `salt_by` instead of the asset. */
hxs_status hxs_store_set_salts_by(hxs_store *store, const hxs_salt *salts, size_t count,
                                  const char *salt_by, hxs_error *err);

HXS_END

#endif
