/* Writing a cell's state as JSON. */
#include "state/document.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "state/fields.h"

bool hxs_document_has_member(const char *name) {
    static const char *const members[] = {
        "key",           "event_count",     "estimated_count", "estimate_pool",
        "last_seen",     "dedup_keys",      "positions",       "tile_versions",
        "migrated_from", "pending_regions", "moved_to",        "estimated_sums",
        "latest_times",  "dedup_positions", "checkpoints",     "backup_cells"};
    for (size_t i = 0; i < HXS_COUNT_OF(members); i++)
        if (strcmp(name, members[i]) == 0)
            return true;
    return false;
}

void hxs_state_free(hxs_state *state) {
    hxs_buffer *buffers[] = {&state->logs[HXS_IDS], &state->logs[HXS_FACTS], &state->migrated_from,
                             &state->pending_regions, &state->moved_to};
    for (size_t i = 0; i < HXS_COUNT_OF(buffers); i++)
        hxs_buffer_free(buffers[i]);
    free(state->checkpoints);
    state->checkpoints = NULL;
}

const hxs_counts *hxs_state_counts(const hxs_state *state) {
    return &state->counts;
}

/* jansson takes NULL for any value and fails, so one flag gathers every failed allocation. */
typedef struct {
    const hxs_state *state;
    json_t *root;
    bool failed;
} document;

static json_t *put(document *doc, json_t *object, const char *name, json_t *value) {
    bool failed = json_object_set_new(object, name, value) != 0;
    doc->failed |= failed;
    return failed ? NULL : value;
}

static void append(document *doc, json_t *array, json_t *value) {
    doc->failed |= json_array_append_new(array, value) != 0;
}

static json_t *text_json(hxs_span text) {
    bool is_marked = text.size >= 3 && memcmp(text.data, HXS_BYTES_MARK, 3) == 0;
    errno = 0;
    json_t *plain =
        is_marked || memchr(text.data, 0, text.size) ? NULL : json_stringn(text.data, text.size);
    if (plain || errno == ENOMEM)
        return plain;
    HXS_AUTO(hxs_buffer_free) hxs_buffer hex = {0};
    hxs_buffer_printf(&hex, HXS_BYTES_MARK);
    for (size_t i = 0; i < text.size; i++)
        hxs_buffer_printf(&hex, "%02x", (unsigned char)text.data[i]);
    return hex.failed ? NULL : json_stringn(hex.data, hex.size);
}

static void put_named(document *doc, json_t *object, hxs_span name, json_t *value) {
    json_auto_t *key = text_json(name);
    put(doc, object, json_string_value(key), value);
}

static json_t *time_json(int64_t time_us) {
    char text[HXS_TIME_SIZE];
    return time_us < HXS_UNTIMED_BELOW ? json_null() : json_string(hxs_time_format(text, time_us));
}

static json_t *cell_json(hxs_cell cell, bool as_key) {
    char text[HXS_KEY_SIZE];
    hxs_key_format(text, (hxs_key){cell, HXS_NO_BUCKET, !as_key});
    return json_string(text);
}

static json_t *put_cells(document *doc, const char *name, const hxs_buffer *cells, bool as_keys) {
    json_t *array = put(doc, doc->root, name, json_array());
    for (size_t i = 0; i < cells->size / sizeof(hxs_cell); i++)
        append(doc, array, cell_json(((const hxs_cell *)cells->data)[i], as_keys));
    return array;
}

static hxs_status put_ids(document *doc, hxs_error *err) {
    const hxs_state *state = doc->state;
    /* Several regions may have given this cell the same imported id. */
    json_auto_t *imported = json_object();
    json_t *keys = put(doc, doc->root, "dedup_keys", json_array());
    bool is_backup = state->depth == HXS_READ_FULL;
    json_t *places = is_backup ? put(doc, doc->root, "dedup_positions", json_array()) : NULL;
    hxs_id_reader reader;
    hxs_id_reader_start(&reader, hxs_buffer_span(&state->logs[HXS_IDS]));
    while (hxs_id_read(&reader)) {
        const hxs_id *id = &reader.id;
        if (id->admitted_s < state->expired_before_s)
            continue;
        if (id->position.size == 0) {
            if (json_object_getn(imported, id->text.data, id->text.size))
                continue;
            doc->failed |=
                json_object_setn_new_nocheck(imported, id->text.data, id->text.size, json_null());
        }
        append(doc, keys, text_json(id->text));
        hxs_position at = hxs_position_unpack(id->position);
        if (is_backup)
            append(doc, places,
                   id->position.size ? json_pack("[ff]", at.lat_deg, at.lon_deg) : json_null());
    }
    return hxs_id_reader_status(&reader, err);
}

static json_t *member_object(document *doc, const char *name) {
    json_t *object = json_object_get(doc->root, name);
    return object ? object : put(doc, doc->root, name, json_object());
}

static void put_field_defaults(document *doc) {
    const hxs_state *state = doc->state;
    for (size_t i = 0; i < state->schema->field_count; i++) {
        const hxs_field *field = &state->schema->fields[i];
        if (field->rule != HXS_RULE_SUM) {
            put(doc, doc->root, field->name,
                field->rule == HXS_RULE_SET ? json_array() : json_null());
            continue;
        }
        size_t sum = hxs_schema_sum_index(state->schema, i);
        put(doc, doc->root, field->name, json_integer(state->counts.sums[sum]));
        put(doc, member_object(doc, "estimated_sums"), field->name,
            json_integer(state->counts.estimated_sums[sum]));
    }
}

static void put_field(document *doc, const hxs_fact *fact) {
    const hxs_schema *schema = doc->state->schema;
    const hxs_field *field = &schema->fields[fact->kind - HXS_FACT_FIELD];
    if (field->rule == HXS_RULE_MAX || field->rule == HXS_RULE_MIN) {
        hxs_number number = hxs_field_read_number(schema, fact);
        put(doc, doc->root, field->name,
            number.is_whole ? json_integer(number.whole) : json_real(number.real));
        return;
    }
    int64_t time_us;
    hxs_value value = hxs_field_read_value(schema, fact, &time_us);
    json_t *json = value.is_json
                       ? json_loadb(value.text.data, value.text.size, JSON_DECODE_ANY, NULL)
                       : text_json(value.text);
    if (field->rule == HXS_RULE_SET) {
        append(doc, json_object_get(doc->root, field->name), json);
        return;
    }
    put(doc, doc->root, field->name, json);
    if (doc->state->depth == HXS_READ_FULL)
        put(doc, member_object(doc, "latest_times"), field->name, time_json(time_us));
}

static int by_kind_and_name(const void *a, const void *b) {
    const hxs_fact *left = a, *right = b;
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    return hxs_span_compare(left->name, right->name);
}

static hxs_status put_facts(document *doc, hxs_error *err) {
    const hxs_state *state = doc->state;
    HXS_AUTO(hxs_fact_set_free) hxs_fact_set set = {0};
    HXS_TRY(hxs_facts_fold(&set, hxs_buffer_span(&state->logs[HXS_FACTS]), err));
    qsort(set.facts, set.count, sizeof *set.facts, by_kind_and_name);
    json_t *positions = member_object(doc, "positions");
    json_t *tiles = member_object(doc, "tile_versions");
    json_t *origins = put_cells(doc, "migrated_from", &state->migrated_from, false);
    put_field_defaults(doc);
    for (const hxs_fact *fact = set.facts; fact < set.facts + set.count; fact++) {
        hxs_span rest;
        int64_t rank = hxs_ordered_unpack(fact->value, &rest);
        if (fact->kind == HXS_FACT_POSITION) {
            hxs_position at = hxs_position_unpack(rest);
            put_named(doc, positions, fact->name,
                      json_pack("{sfsfso}", "lat", at.lat_deg, "lon", at.lon_deg, "time",
                                time_json(rank)));
        } else if (fact->kind == HXS_FACT_TILE) {
            put_named(doc, tiles, fact->name, json_integer(rank));
        } else if (fact->kind == HXS_FACT_ORIGIN && state->migrated_from.size == 0) {
            append(doc, origins, cell_json((hxs_cell)hxs_ordered_unpack(fact->name, &rest), false));
        } else if (fact->kind - HXS_FACT_FIELD < state->schema->field_count) {
            put_field(doc, fact);
        }
    }
    return HXS_OK;
}

static void put_checkpoints(document *doc) {
    json_t *array = put(doc, doc->root, "checkpoints", json_array());
    for (size_t i = 0; i < doc->state->checkpoint_count; i++) {
        const hxs_checkpoint *each = &doc->state->checkpoints[i];
        append(doc, array,
               json_pack("{sosIsIsIsb}", "name", text_json(hxs_span_of(each->name)), "first",
                         (json_int_t)each->first, "consumed", (json_int_t)each->consumed,
                         "attempted", (json_int_t)each->attempted, "complete", each->complete));
    }
}

static hxs_status put_state(document *doc, hxs_error *err) {
    const hxs_state *state = doc->state;
    put(doc, doc->root, "event_count", json_integer(state->counts.event_count));
    put(doc, doc->root, "estimated_count", json_integer(state->counts.estimated_count));
    if (state->depth == HXS_READ_FULL)
        put(doc, doc->root, "estimate_pool", json_integer(state->counts.estimate_pool));
    put(doc, doc->root, "last_seen", time_json(state->counts.last_seen_us));
    if (state->depth == HXS_READ_COUNTS) {
        put_cells(doc, "migrated_from", &state->migrated_from, false);
        return HXS_OK;
    }
    HXS_TRY(put_ids(doc, err));
    return put_facts(doc, err);
}

hxs_status hxs_state_to_json(char **out, const hxs_state *state, hxs_error *err) {
    json_auto_t *root = json_object();
    document doc = {state, root};
    put(&doc, root, "key", cell_json(state->counts.cell, true));
    if (!state->is_retired)
        HXS_TRY(put_state(&doc, err));
    if (state->pending_regions.size > 0)
        put_cells(&doc, "pending_regions", &state->pending_regions, false);
    if (state->moved_to.size > 0)
        put_cells(&doc, "moved_to", &state->moved_to, true);
    if (state->backup_cells > 0)
        put(&doc, root, "backup_cells", json_integer(state->backup_cells));
    if (state->checkpoint_count > 0)
        put_checkpoints(&doc);
    return hxs_json_dump(out, doc.failed ? NULL : root, 0, err);
}
