#include "source/payload.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "source/json_record.h"

enum { MOST_SHAPES = 1024, MOST_PATHS = 4096 };

/* The values that are read beside the roles, and come after them. */
enum { EXTRA_TIME, EXTRA_CLOUD_SOURCE, EXTRA_COUNT };

/* How to read the records that have one set of keys. */
typedef struct {
    json_selection *selection;
    row_fault fault; /* of every such record, or FAULT_COUNT */
} shape;

struct payload_reader {
    row_rules *rules;
    const source_options *options;
    column_choice roles; /* every role that is wanted, whichever fields a record has for them */
    const char *id_header;
    bool id_is_offset;
    uint64_t topic_hash;

    json_reader *json;
    hxs_buffer padded, made_id;
    hxs_map known; /* from a hash of keys to an index into `shapes` */
    shape shapes[MOST_SHAPES];
    size_t shape_count;
    const shape *last;
    uint64_t last_hash;
    shape unknown; /* selects nothing */

    row_batch rows;
    payload_findings findings;
};

/* ---- Choosing the fields of a shape ---- */

static hxs_status add_path(void *names, hxs_span path, hxs_error *err) {
    return ((name_list *)names)->list.count < MOST_PATHS ? name_list_add(names, path, err) : HXS_OK;
}

static const char *path_named(text_list names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return name;
    return NULL;
}

static bool has_field(text_list names, const char *asked) {
    return columns_position_count(names, &(source_options){.lat = asked, .lon = asked}) > 0;
}

/* One record may lack a field that a flag names. It is a mistake only if they all do. */
static source_options options_for(text_list names, const payload_reader *reader) {
    source_options options = *reader->options;
    options.since_us = options.until_us = HXS_NO_TIME;
    options.wanted &= ~SOURCE_TIME;
    if (reader->roles.name[ROLE_TIME] && options.time) {
        const char *comma = strchr(options.time, ',');
        if (has_field(names, options.time) || (comma && has_field(names, comma + 1)))
            options.wanted |= SOURCE_TIME;
    }
    if (options.asset && !has_field(names, options.asset))
        options.wanted &= ~SOURCE_ASSET;
    if (reader->id_is_offset || reader->id_header || (options.id && !has_field(names, options.id)))
        options.wanted &= ~SOURCE_ID;
    if ((options.tile && !has_field(names, options.tile)) ||
        (options.tile_version && !has_field(names, options.tile_version)))
        options.wanted &= ~SOURCE_TILES;
    return options;
}

static void append_name(char *list, size_t size, const char *name) {
    size_t length = strlen(list);
    snprintf(list + length, size - length, "%s%.60s", length ? ", " : "", name);
}

static void note_fields(payload_findings *findings, text_list names, const char *const *paths) {
    for (size_t i = 0; !findings->found && i < names.count; i++) {
        const char *name = names.items[i];
        append_name(findings->fields_seen, sizeof findings->fields_seen, name);
        bool is_asset = paths[ROLE_ASSET] && strcmp(paths[ROLE_ASSET], name) == 0;
        if (!is_asset && (strcasestr(name, "id") || strcasestr(name, "seq")))
            append_name(findings->likely_ids, sizeof findings->likely_ids, name);
    }
    for (unsigned role = 0; role < ROLE_FIELDS; role++) {
        if (paths[role] && !(findings->found >> role & 1))
            snprintf(findings->field[role], sizeof findings->field[role], "%s", paths[role]);
        findings->found |= (unsigned)(paths[role] != NULL) << role;
    }
}

static hxs_status choose_fields(shape *out, payload_reader *reader, hxs_span json, hxs_error *err) {
    HXS_AUTO(name_list_free) name_list names = {0};
    HXS_AUTO(column_choice_free) column_choice choice = {0};
    hxs_error refusal;
    hxs_status status = json_record_paths(reader->json, json, add_path, &names, &refusal);
    *out = (shape){NULL, FAULT_NOT_JSON};
    source_options options = options_for(names.list, reader);
    if (status == HXS_OK) {
        bool has_position = columns_position_count(names.list, &options) == 2;
        out->fault = has_position ? FAULT_AMBIGUOUS_FIELDS : FAULT_NO_POSITION;
        status = columns_choose(&choice, names.list, 0, &options, &refusal);
    }
    if (status == HXS_ERR_INPUT && !*reader->findings.hint)
        memcpy(reader->findings.hint, refusal.message, sizeof refusal.message);
    if (status != HXS_OK)
        return status == HXS_ERR_INPUT ? HXS_OK : HXS_FAIL(err, status, "%s", refusal.message);

    const char *paths[ROLE_LIMIT + EXTRA_COUNT] = {0}, **extra = paths + choice.count;
    memcpy(paths, choice.name, choice.count * sizeof *paths);
    extra[EXTRA_TIME] = path_named(names.list, TIME_FIELD);
    /* CloudEvents defines an event's identity as its source and its id. */
    if (options.wanted & SOURCE_ID && !paths[ROLE_ID] && path_named(names.list, "specversion")) {
        paths[ROLE_ID] = path_named(names.list, "id");
        extra[EXTRA_CLOUD_SOURCE] = "source";
    }
    note_fields(&reader->findings, names.list, paths);
    out->fault = FAULT_COUNT;
    return json_selection_new(&out->selection, paths, choice.count + EXTRA_COUNT, err);
}

static void forget_shapes(payload_reader *reader) {
    while (reader->shape_count)
        json_selection_free(&reader->shapes[--reader->shape_count].selection);
    hxs_map_free(&reader->known);
    reader->last = &reader->unknown;
    reader->last_hash = 0;
}

static hxs_status find_shape(const shape **out, payload_reader *reader, uint64_t hash,
                             hxs_span json, hxs_error *err) {
    size_t index = hxs_map_get(&reader->known, hash);
    if (index != HXS_MAP_MISSING) {
        *out = &reader->shapes[index];
        return HXS_OK;
    }
    if (reader->shape_count == MOST_SHAPES)
        forget_shapes(reader);
    shape *chosen = &reader->shapes[reader->shape_count];
    *out = chosen;
    HXS_TRY(choose_fields(chosen, reader, json, err));
    /* Arrays are not in the hash, and the next record's may hold the position that this lacks. */
    if (!chosen->selection && memchr(json.data, '[', json.size))
        return HXS_OK;
    return hxs_map_put(&reader->known, hash, reader->shape_count++, err);
}

/* ---- Reading one record ---- */

/* The size of a Schema Registry prefix, with a schema's number or its GUID, or of a BOM. */
static size_t prefix_size(hxs_span value) {
    enum { NUMBERED = 5, GUID = 17, BOM = 3 };
    if (value.data[0] == 0 && value.size > NUMBERED)
        return NUMBERED;
    if (value.data[0] == 1 && value.size > GUID)
        return GUID;
    return value.size > BOM && memcmp(value.data, "\xef\xbb\xbf", BOM) == 0 ? BOM : 0;
}

static row_fault unreadable_as(hxs_span value) {
    size_t prefix = prefix_size(value);
    if (prefix && value.data[0] >= 0 && value.data[0] <= 1 && value.data[prefix] != '{')
        return FAULT_REGISTRY_BINARY;
    for (size_t i = prefix; i < value.size; i++)
        if ((unsigned char)value.data[i] < ' ' && !isspace((unsigned char)value.data[i]))
            return FAULT_BINARY;
    return FAULT_NOT_JSON;
}

static hxs_status read_values(row_fault *fault, hxs_span *values, payload_reader *reader,
                              hxs_span value, hxs_error *err) {
    *fault = value.size ? FAULT_TOO_LARGE : FAULT_NO_PAYLOAD;
    if (value.size == 0 || value.size > LONGEST_RECORD)
        return HXS_OK;
    size_t prefix = prefix_size(value);
    char *padded = hxs_buffer_room(&reader->padded, value.size + JSON_PADDING);
    if (!padded)
        return HXS_FAIL_MEMORY(err);
    hxs_span json = {memcpy(padded, value.data + prefix, value.size - prefix), value.size - prefix};
    uint64_t hash;
    bool is_json = json_record_values(values, &hash, reader->json, reader->last->selection, json);
    if (is_json && (hash | 1) != reader->last_hash) {
        const shape *found;
        HXS_TRY(find_shape(&found, reader, hash | 1, json, err));
        if ((*fault = found->fault) != FAULT_COUNT)
            return HXS_OK;
        reader->last = found;
        reader->last_hash = hash | 1;
        is_json = json_record_values(values, NULL, reader->json, found->selection, json);
    }
    *fault = is_json ? FAULT_COUNT : unreadable_as(value);
    return HXS_OK;
}

static hxs_span find_id(payload_reader *reader, const payload *record, hxs_span id,
                        hxs_span cloud_source) {
    hxs_buffer *made = &reader->made_id;
    made->size = 0;
    if (reader->id_is_offset) {
        hxs_buffer_printf(made, "%08" PRIx32 ":%d:%" PRId64, (uint32_t)reader->topic_hash,
                          record->place.partition, record->place.offset);
        return hxs_buffer_span(made);
    }
    if (reader->id_header)
        return record->header(record->record, reader->id_header);
    if (!id.size && !reader->options->id &&
        !(id = record->header(record->record, ID_HEADER)).size) {
        id = record->header(record->record, "ce_id");
        cloud_source = record->header(record->record, "ce_source");
    }
    if (!id.size || !cloud_source.size)
        return id;
    hxs_buffer_add(made, cloud_source.data, cloud_source.size);
    hxs_buffer_add(made, " ", 1);
    hxs_buffer_add(made, id.data, id.size);
    return hxs_buffer_span(made);
}

static bool lacks_id(const row_batch *rows) {
    const int32_t *offsets = rows->texts[ROLE_ID].offsets;
    return offsets[rows->count] == offsets[rows->count - 1];
}

static void add_row(payload_reader *reader, const payload *record, hxs_span *values) {
    row_batch *rows = &reader->rows;
    const hxs_span *extra = values + reader->roles.count;
    int64_t time_us =
        extra[EXTRA_TIME].size ? strtoll(extra[EXTRA_TIME].data, NULL, 10) : record->time_us;
    bool wants_id = reader->roles.name[ROLE_ID];
    if (wants_id)
        values[ROLE_ID] = find_id(reader, record, values[ROLE_ID], extra[EXTRA_CLOUD_SOURCE]);
    int64_t accepted = rows->tally.accepted;
    rows_add_typed(rows, &(row_numbers){.time_us = values[ROLE_TIME].size ? NULL : &time_us},
                   values, &record->place);
    if (wants_id && rows->tally.accepted > accepted && !rows->failed && lacks_id(rows)) {
        rows->count--;
        rows->tally.accepted--;
        rows_reject(rows, FAULT_NO_ID, &record->place);
    }
}

hxs_status payload_add(row_fault *fault, payload_reader *reader, const payload *record,
                       hxs_error *err) {
    const source_options *options = reader->options;
    row_batch *rows = &reader->rows;
    size_t row = rows->count;
    hxs_span values[ROLE_LIMIT + EXTRA_COUNT];
    row_fault unread;
    HXS_TRY(read_values(&unread, values, reader, record->value, err));
    HXS_TRY(json_reader_status(reader->json, err));
    if (unread == FAULT_COUNT)
        add_row(reader, record, values);
    else if (record->time_us >= options->since_us &&
             (options->until_us == HXS_NO_TIME || record->time_us < options->until_us))
        rows_reject(rows, unread, &record->place);
    if (fault)
        *fault = rows->count > row && isnan(rows->lat_deg[row]) ? rows->last_fault : FAULT_COUNT;
    return HXS_OK;
}

/* ---- The reader ---- */

static void name_roles(column_choice *roles, const source_options *options) {
    static char named[] = "payload";
    roles->count = ROLE_FIELDS + (options->schema ? options->schema->field_count : 0);
    for (size_t role = 0; role < roles->count; role++)
        roles->name[role] = named;
    const unsigned needs[ROLE_FIELDS] = {[ROLE_ASSET] = SOURCE_ASSET,
                                         [ROLE_ID] = SOURCE_ID,
                                         [ROLE_TILE] = SOURCE_TILES,
                                         [ROLE_TILE_VERSION] = SOURCE_TILES};
    for (size_t role = ROLE_ASSET; role < ROLE_FIELDS; role++)
        if (!(options->wanted & needs[role]))
            roles->name[role] = NULL;
    if (!(options->wanted & SOURCE_TIME) && !source_has_range(options))
        roles->name[ROLE_TIME] = NULL;
    if (!options->time || !strchr(options->time, ','))
        roles->name[ROLE_DATE] = NULL;
}

hxs_status payload_reader_new(payload_reader **out, row_rules *rules, const char *topic_identity,
                              hxs_error *err) {
    HXS_AUTO(payload_reader_free) payload_reader *reader = NULL;
    HXS_TRY(HXS_NEW(reader, 1, err));
    const char *id = rules->options->id;
    reader->rules = rules;
    reader->options = rules->options;
    reader->id_is_offset = id && strcmp(id, "offset") == 0;
    reader->id_header = id && strncmp(id, "header:", 7) == 0 ? id + 7 : NULL;
    reader->topic_hash = XXH3_64bits(topic_identity, strlen(topic_identity));
    reader->last = &reader->unknown;
    name_roles(&reader->roles, reader->options);
    HXS_TRY(json_reader_new(&reader->json, err));
    HXS_TRY(json_selection_new(&reader->unknown.selection, NULL, 0, err));
    *out = reader;
    reader = NULL;
    return HXS_OK;
}

void payload_reader_free(payload_reader **freed) {
    payload_reader *reader = *freed;
    if (!reader)
        return;
    forget_shapes(reader);
    json_selection_free(&reader->unknown.selection);
    json_reader_free(&reader->json);
    hxs_buffer_free(&reader->padded);
    hxs_buffer_free(&reader->made_id);
    row_batch_free(&reader->rows);
    free(reader);
    *freed = NULL;
}

void payload_begin(payload_reader *reader) {
    rows_begin(&reader->rows, reader->rules, &reader->roles, NULL);
}

hxs_status payload_finish(hxs_events *events, const payload_findings **findings,
                          payload_reader *reader, hxs_error *err) {
    reader->findings.tally = reader->rows.tally;
    *findings = &reader->findings;
    HXS_TRY(hxs_buffer_status(&reader->made_id, err));
    return rows_finish(events, &reader->rows, err);
}
