#include "layout/layout_json.h"

#include "base/json.h"
#include "layout/cell_text.h"
#include "layout/salts.h"

void hxs_layout_free(hxs_layout *layout) {
    free(layout->cutover);
    free(layout->salts);
    layout->cutover = NULL;
    layout->salts = NULL;
    layout->cutover_count = layout->salt_count = 0;
}

json_t *hxs_layout_to_object(const hxs_layout *layout) {
    json_auto_t *cutover = json_array();
    json_auto_t *salts = json_object();
    char name[HXS_CELL_SIZE];
    for (size_t i = 0; i < layout->cutover_count; i++) {
        hxs_cell_format(name, layout->cutover[i]);
        if (json_array_append_new(cutover, json_stringn_nocheck(name, HXS_CELL_DIGITS)) != 0)
            return NULL;
    }
    for (size_t i = 0; i < layout->salt_count; i++) {
        hxs_cell_format(name, layout->salts[i].cell);
        if (json_object_set_new_nocheck(salts, name, json_integer(layout->salts[i].buckets)) != 0)
            return NULL;
    }
    return json_pack("{si sI si so ss sb sO ss* sO}", "format", HXS_LAYOUT_FORMAT, "version",
                     (json_int_t)layout->version, "resolution", layout->resolution, "target",
                     layout->target == HXS_NO_TARGET ? json_null() : json_integer(layout->target),
                     "partitioner", hxs_partitioner_name(layout->partitioner), "bare_keys",
                     layout->bare_keys, "salts", salts, "salt_by",
                     layout->salt_count && layout->salt_by[0] ? layout->salt_by : NULL, "cutover",
                     cutover);
}

hxs_status hxs_salts_from_object(hxs_salt **out, size_t *count, const json_t *object,
                                 hxs_error *err) {
    *count = 0;
    HXS_TRY(HXS_NEW(*out, json_object_size(object), err));
    if (!json_is_object(object))
        return HXS_FAIL(err, HXS_ERR_INPUT, "the salted cells must be {\"<cell>\": buckets, ...}");
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object, name, value) {
        hxs_salt *salt = &(*out)[(*count)++];
        json_int_t buckets = json_integer_value(value);
        if (!hxs_cell_parse(&salt->cell, (hxs_span){name, strlen(name)}))
            return HXS_FAIL(err, HXS_ERR_INPUT, "salted cell '%.64s' is not an H3 cell", name);
        /* Zero is refused along with every other count that is out of range. */
        salt->buckets = buckets > 0 && buckets <= HXS_MAX_BUCKETS ? (int32_t)buckets : 0;
    }
    return HXS_OK;
}

static hxs_status read_resolution(int *out, const json_t *value, const char *name, hxs_error *err) {
    json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < 0 || number > HXS_MAX_RESOLUTION)
        return HXS_FAIL(err, HXS_ERR_INPUT, "\"%s\" must be from 0 to %d", name,
                        HXS_MAX_RESOLUTION);
    *out = (int)number;
    return HXS_OK;
}

static hxs_status read_cutover(hxs_layout *layout, const json_t *array, hxs_error *err) {
    size_t count = json_array_size(array);
    if (!json_is_array(array) || (count > 0 && layout->target == HXS_NO_TARGET))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "\"cutover\" must be an array, and empty unless there is a target");
    hxs_cell *cells;
    HXS_TRY(HXS_NEW(cells, count, err));
    layout->cutover = cells;
    bool ascending = true;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(array, i);
        if (!hxs_cell_parse(&cells[i],
                            (hxs_span){json_string_value(item), json_string_length(item)}) ||
            hxs_cell_resolution(cells[i]) != layout->resolution)
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "item %zu of \"cutover\" is not a cell of resolution %d", i + 1,
                            layout->resolution);
        ascending = ascending && (i == 0 || cells[i - 1] < cells[i]);
    }
    layout->cutover_count = ascending ? count : hxs_sort_unique_u64(cells, count);
    return HXS_OK;
}

static hxs_status read_members(hxs_layout *layout, const json_t *object, hxs_error *err) {
    json_int_t version;
    json_t *resolution, *target, *salts, *cutover;
    const char *partitioner;
    int bare_keys;
    json_error_t cause;
    if (json_unpack_ex((json_t *)object, &cause, 0, "{sI so so ss sb so so}", "version", &version,
                       "resolution", &resolution, "target", &target, "partitioner", &partitioner,
                       "bare_keys", &bare_keys, "salts", &salts, "cutover", &cutover) != 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "%s", cause.text);
    layout->version = version;
    layout->bare_keys = bare_keys;
    HXS_TRY(read_resolution(&layout->resolution, resolution, "resolution", err));
    if (!json_is_null(target))
        HXS_TRY(read_resolution(&layout->target, target, "target", err));
    if (layout->target == layout->resolution)
        return HXS_FAIL(err, HXS_ERR_INPUT, "\"target\" must differ from \"resolution\"");
    HXS_TRY(hxs_partitioner_parse(&layout->partitioner, partitioner, err));
    HXS_TRY(read_cutover(layout, cutover, err));
    HXS_TRY(hxs_salts_from_object(&layout->salts, &layout->salt_count, salts, err));
    HXS_TRY(
        hxs_layout_set_salt_by(layout, json_string_value(json_object_get(object, "salt_by")), err));
    return hxs_layout_settle_salts(layout, err);
}

hxs_status hxs_layout_from_object(hxs_layout *out, const json_t *object, hxs_error *err) {
    json_int_t format = json_integer_value(json_object_get(object, "format"));
    if (format < 1)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "this is not a layout: it has no \"format\"; `hexshift layout export` "
                        "writes one");
    if (format > HXS_LAYOUT_FORMAT)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "the layout has format %lld, and this hexshift reads up to %d; upgrade it",
                        format, HXS_LAYOUT_FORMAT);
    hxs_layout layout = HXS_LAYOUT_INIT(0);
    hxs_error cause;
    hxs_status status = read_members(&layout, object, &cause);
    if (status == HXS_OK) {
        *out = layout;
        return HXS_OK;
    }
    hxs_layout_free(&layout);
    if (status == HXS_ERR_MEMORY)
        return HXS_FAIL_MEMORY(err);
    return HXS_FAIL(err, HXS_ERR_CORRUPT, "the layout is damaged: %s", cause.message);
}

hxs_status hxs_layout_to_json(char **out, const hxs_layout *layout, hxs_error *err) {
    json_auto_t *object = hxs_layout_to_object(layout);
    return hxs_json_dump(out, object, JSON_COMPACT, err);
}

hxs_status hxs_layout_from_json(hxs_layout *out, const char *json, size_t length, hxs_error *err) {
    json_error_t cause;
    json_auto_t *object = json_loadb(json, length, 0, &cause);
    if (!object)
        return HXS_FAIL(err, HXS_ERR_CORRUPT, "the layout is not JSON: line %d: %s", cause.line,
                        cause.text);
    return hxs_layout_from_object(out, object, err);
}
