/* Reading a cell's state from JSON. Nothing in the line is dropped: it is kept or refused. */
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "state/document.h"
#include "state/fields.h"
#include "state/record.h"

typedef struct {
    hxs_state *state;
    json_t *root;
    hxs_error *err;
    char text[HXS_MAX_TEXT + 1]; /* what the latest text was decoded into */
} parser;

static hxs_status refuse(parser *p, const char *member, const char *expected) {
    return HXS_FAIL(p->err, HXS_ERR_INPUT, "\"%s\" must be %s", member, expected);
}

/* NULL where the member is missing or null. */
static json_t *member(const json_t *object, const char *name) {
    json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* Undoes HXS_BYTES_MARK. Text that is too long comes back empty. */
static hxs_span unmarked(parser *p, const char *text) {
    size_t size = strlen(text), digits = size > 3 ? strspn(text + 3, "0123456789abcdef") : 0;
    bool is_marked = digits + 3 == size && digits % 2 == 0 && memcmp(text, HXS_BYTES_MARK, 3) == 0;
    if ((is_marked ? digits / 2 : size) > HXS_MAX_TEXT)
        return (hxs_span){"", 0};
    if (!is_marked)
        return (hxs_span){text, size};
    for (size_t i = 0; i < digits / 2; i++)
        p->text[i] = (char)strtoul((char[]){text[3 + 2 * i], text[4 + 2 * i], '\0'}, NULL, 16);
    return (hxs_span){p->text, digits / 2};
}

/* A string's text, or any other value's JSON. Text that is too long comes back empty. */
static hxs_span text_of(parser *p, const json_t *value) {
    if (json_is_string(value))
        return unmarked(p, json_string_value(value));
    size_t size =
        json_dumpb(value, p->text, HXS_MAX_TEXT, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS);
    return (hxs_span){p->text, size <= HXS_MAX_TEXT ? size : 0};
}

/* Leaves *out alone where there is no value. Redis clients often store numbers as strings. */
static hxs_status read_whole(parser *p, int64_t *out, const json_t *value, const char *name) {
    hxs_number number;
    if (!value)
        return HXS_OK;
    if (!hxs_number_parse(&number, text_of(p, value)) || !number.is_whole)
        return refuse(p, name, "a whole number");
    *out = number.whole;
    return HXS_OK;
}

static hxs_status read_time(parser *p, int64_t *out, const json_t *value, const char *name) {
    if (value && !hxs_time_parse(out, text_of(p, value)))
        return refuse(p, name, "an RFC 3339 or epoch time");
    return HXS_OK;
}

static hxs_status read_cell(parser *p, hxs_cell *out, const json_t *value, const char *name) {
    hxs_key key;
    if (!json_is_string(value))
        return refuse(p, name, "a key such as \"8:881f1d4d61fffff\"");
    HXS_TRY(hxs_key_parse(&key, json_string_value(value), json_string_length(value), p->err));
    *out = key.cell;
    return key.bucket == HXS_NO_BUCKET ? HXS_OK : refuse(p, name, "unsalted, as state always is");
}

static hxs_status read_counts(parser *p) {
    hxs_counts *counts = &p->state->counts;
    HXS_TRY(read_cell(p, &counts->cell, member(p->root, "key"), "key"));
    HXS_TRY(read_whole(p, &counts->event_count, member(p->root, "event_count"), "event_count"));
    HXS_TRY(read_whole(p, &counts->estimated_count, member(p->root, "estimated_count"),
                       "estimated_count"));
    counts->estimate_pool = counts->estimated_count;
    HXS_TRY(
        read_whole(p, &counts->estimate_pool, member(p->root, "estimate_pool"), "estimate_pool"));
    if (counts->event_count < 0)
        return refuse(p, "event_count", "0 or more");
    if (counts->estimated_count < 0 ||
        counts->estimated_count > HXS_MIN(counts->event_count, counts->estimate_pool))
        return refuse(p, "estimated_count", "from 0 up to event_count and estimate_pool");
    return read_time(p, &counts->last_seen_us, member(p->root, "last_seen"), "last_seen");
}

/* Packs the pair, or returns nothing if it is no position. */
static hxs_span pack(char out[HXS_POSITION_LONG], const json_t *lat, const json_t *lon) {
    hxs_position at = {json_number_value(lat), json_number_value(lon)};
    bool is_valid =
        json_is_number(lat) && json_is_number(lon) && hxs_position_is_valid(at.lat_deg, at.lon_deg);
    return is_valid ? hxs_position_pack(out, at) : (hxs_span){0};
}

static bool lies_in(hxs_span position, hxs_cell cell) {
    hxs_position at = hxs_position_unpack(position);
    hxs_cell found = HXS_NO_CELL;
    hxs_points_to_cells(&found, &at.lat_deg, &at.lon_deg, 1, hxs_cell_resolution(cell), NULL);
    return found == cell;
}

static hxs_status read_ids(parser *p, uint32_t now_s) {
    const hxs_counts *counts = &p->state->counts;
    json_t *keys = member(p->root, "dedup_keys"), *places = member(p->root, "dedup_positions");
    if (keys && !json_is_array(keys))
        return refuse(p, "dedup_keys", "a list of ids");
    if (places && (!json_is_array(places) || json_array_size(places) != json_array_size(keys)))
        return refuse(p, "dedup_positions", "as long as dedup_keys");
    hxs_id_writer run = {0};
    int64_t placed = 0;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *key = json_array_get(keys, i), *place = json_array_get(places, i);
        char packed[HXS_POSITION_LONG];
        hxs_id id = {text_of(p, key),
                     pack(packed, json_array_get(place, 0), json_array_get(place, 1)), now_s};
        if (id.text.size == 0 || !(json_is_string(key) || json_is_integer(key)))
            return refuse(p, "dedup_keys", "a list of ids of 1 to 4096 bytes");
        if (place && !json_is_null(place) &&
            (!lies_in(id.position, counts->cell) ||
             ++placed > counts->event_count - counts->estimated_count))
            return refuse(p, "dedup_positions", "the positions of events counted in this cell");
        hxs_id_write(&p->state->logs[HXS_IDS], &run, &id);
    }
    return HXS_OK;
}

static hxs_status read_positions(parser *p) {
    const char *shape =
        "an object such as {\"bus-7\": {\"lat\": 30.3, \"lon\": -97.7, \"time\": T}}";
    json_t *positions = member(p->root, "positions"), *entry;
    const char *asset;
    if (positions && !json_is_object(positions))
        return refuse(p, "positions", shape);
    json_object_foreach(positions, asset, entry) {
        char packed[HXS_POSITION_LONG];
        hxs_span at = pack(packed, member(entry, "lat"), member(entry, "lon"));
        int64_t time_us = HXS_NO_TIME;
        HXS_TRY(read_time(p, &time_us, member(entry, "time"), "time"));
        hxs_span name = unmarked(p, asset);
        if (at.size == 0 || name.size == 0 ||
            json_object_size(entry) != 2 + (size_t)(json_object_get(entry, "time") != NULL))
            return refuse(p, "positions", shape);
        hxs_fact_write_ranked(&p->state->logs[HXS_FACTS], HXS_FACT_POSITION, name, time_us, at);
    }
    return HXS_OK;
}

static hxs_status read_tiles(parser *p) {
    json_t *tiles = member(p->root, "tile_versions"), *entry;
    const char *tile, *shape = "an object of tiles and their versions";
    if (tiles && !json_is_object(tiles))
        return refuse(p, "tile_versions", shape);
    json_object_foreach(tiles, tile, entry) {
        int64_t version = 0;
        HXS_TRY(read_whole(p, &version, entry, tile));
        hxs_span name = unmarked(p, tile);
        if (name.size == 0)
            return refuse(p, "tile_versions", shape);
        hxs_fact_write_ranked(&p->state->logs[HXS_FACTS], HXS_FACT_TILE, name, version,
                              (hxs_span){0});
    }
    return HXS_OK;
}

/* A list's items, or any other value as the only item. */
static json_t *item(json_t *list, size_t index) {
    return json_is_array(list) ? json_array_get(list, index) : index == 0 ? list : NULL;
}

static hxs_status read_origins(parser *p) {
    json_t *origins = member(p->root, "migrated_from");
    for (size_t i = 0; item(origins, i); i++) {
        hxs_cell region;
        HXS_TRY(read_cell(p, &region, item(origins, i), "migrated_from"));
        hxs_fact_write_provenance(&p->state->logs[HXS_FACTS], HXS_FACT_ORIGIN, region);
    }
    return HXS_OK;
}

static hxs_status read_value(parser *p, size_t field, const json_t *json, int64_t time_us) {
    const hxs_schema *schema = p->state->schema;
    hxs_value value = {!json_is_string(json), text_of(p, json)};
    if (value.text.size == 0 && (value.is_json || json_string_length(json) > 0))
        return refuse(p, schema->fields[field].name, "made of values of at most 4096 bytes");
    hxs_field_write_value(&p->state->logs[HXS_FACTS], schema, field, value, time_us);
    return HXS_OK;
}

static hxs_status read_field(parser *p, size_t field, json_t *json) {
    hxs_state *state = p->state;
    const char *name = state->schema->fields[field].name;
    switch (state->schema->fields[field].rule) {
    case HXS_RULE_SUM: {
        size_t sum = hxs_schema_sum_index(state->schema, field);
        HXS_TRY(read_whole(p, &state->counts.sums[sum], json, name));
        return read_whole(p, &state->counts.estimated_sums[sum],
                          member(member(p->root, "estimated_sums"), name), "estimated_sums");
    }
    case HXS_RULE_SET:
        for (size_t i = 0; item(json, i); i++)
            HXS_TRY(read_value(p, field, item(json, i), HXS_NO_TIME));
        return HXS_OK;
    case HXS_RULE_LATEST: {
        json_t *times = member(p->root, "latest_times");
        int64_t time_us = json_object_get(times, name) ? HXS_NO_TIME : state->counts.last_seen_us;
        HXS_TRY(read_time(p, &time_us, member(times, name), "latest_times"));
        return read_value(p, field, json, time_us);
    }
    default: {
        hxs_number number;
        if (!hxs_number_parse(&number, text_of(p, json)))
            return refuse(p, name, "a number");
        hxs_field_write_number(&state->logs[HXS_FACTS], state->schema, field, number);
        return HXS_OK;
    }
    }
}

static hxs_status read_fields(parser *p) {
    const char *name;
    json_t *value;
    json_object_foreach(p->root, name, value) {
        int field = hxs_schema_find(p->state->schema, name);
        if (field < 0 && !hxs_document_has_member(name))
            return HXS_FAIL(p->err, HXS_ERR_INPUT,
                            "field \"%s\" has no fold rule; declare one by running `hexshift init` "
                            "again with --field %s:RULE (sum, max, min, set or latest)",
                            name, name);
        if (field >= 0 && !json_is_null(value))
            HXS_TRY(read_field(p, (size_t)field, value));
    }
    return HXS_OK;
}

static hxs_status read_checkpoints(parser *p) {
    json_t *list = member(p->root, "checkpoints");
    size_t count = json_array_size(list);
    if (count > 0)
        HXS_TRY(HXS_NEW(p->state->checkpoints, count, p->err));
    for (size_t i = 0; i < count; i++) {
        const char *name = "";
        json_int_t first, consumed, attempted;
        int complete;
        bool is_whole =
            json_unpack(json_array_get(list, i), "{sssIsIsIsb}", "name", &name, "first", &first,
                        "consumed", &consumed, "attempted", &attempted, "complete", &complete) == 0;
        hxs_span text = unmarked(p, name);
        if (!is_whole || text.size == 0 || text.size >= HXS_PARTITION_NAME_SIZE)
            return refuse(p, "checkpoints", "as `state export --full` wrote them");
        hxs_checkpoint *checkpoint = &p->state->checkpoints[p->state->checkpoint_count++];
        *checkpoint = (hxs_checkpoint){
            .first = first, .consumed = consumed, .attempted = attempted, .complete = complete};
        memcpy(checkpoint->name, text.data, text.size);
    }
    return HXS_OK;
}

static hxs_status read_line(hxs_state *out, hxs_span line, uint32_t now_s, hxs_error *err) {
    json_error_t problem;
    json_auto_t *root = hxs_json_parse(line, JSON_REJECT_DUPLICATES, &problem);
    if (!json_is_object(root))
        return HXS_FAIL(err, HXS_ERR_INPUT, "not a JSON object%s%s", root ? "" : ": ",
                        root ? "" : problem.text);
    if (member(root, "pending_regions") || member(root, "moved_to"))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "it was exported during a migration, so it is only part of a cell's "
                        "state; export again after `finish` or `abandon`");
    parser p = {out, root, err};
    HXS_TRY(read_counts(&p));
    HXS_TRY(read_ids(&p, now_s));

    /* First among the facts. Spacing and the order of members do not make a line different. */
    HXS_AUTO_FREE char *canonical = NULL;
    HXS_TRY(hxs_json_dump(&canonical, root, JSON_COMPACT | JSON_SORT_KEYS, err));
    hxs_fact_write_provenance(&out->logs[HXS_FACTS], HXS_FACT_IMPORT,
                              XXH3_64bits(canonical, strlen(canonical)));

    HXS_TRY(read_positions(&p));
    HXS_TRY(read_tiles(&p));
    HXS_TRY(read_origins(&p));
    HXS_TRY(read_fields(&p));
    HXS_TRY(read_checkpoints(&p));
    HXS_TRY(hxs_buffer_status(&out->logs[HXS_IDS], err));
    return hxs_buffer_status(&out->logs[HXS_FACTS], err);
}

hxs_status hxs_state_from_json(hxs_state *out, hxs_span line, const hxs_schema *schema,
                               uint32_t now_s, hxs_error *err) {
    *out = (hxs_state){.counts = HXS_COUNTS_EMPTY, .depth = HXS_READ_FULL, .schema = schema};
    return hxs_json_outcome(read_line(out, line, now_s, err), err);
}
