#include "store/control.h"

#include "base/json.h"
#include "store/layouts.h"

static const char *const phase_names[] = {"none", "running", "abandoning", "closing"};

static bool read_fields(hxs_schema *schema, const json_t *fields) {
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const char *name, *rule_name;
        hxs_rule rule;
        if (json_unpack(json_array_get(fields, i), "{ssss}", "name", &name, "rule", &rule_name) ||
            hxs_rule_parse(&rule, rule_name, NULL) || hxs_schema_add(schema, name, rule, NULL))
            return false;
    }
    return true;
}

static bool is_resolution(int value) {
    return value >= 0 && value <= HXS_MAX_RESOLUTION;
}

static bool read_control(hxs_control *out, json_t *root) {
    json_int_t epoch, started_us, window_s;
    const char *phase, *partitioner;
    int bare_keys;
    json_t *fields;
    if (json_unpack(root, "{sIsisisisssIsssbsIso}", "epoch", &epoch, "resolution", &out->resolution,
                    "target", &out->target, "previous", &out->previous, "phase", &phase,
                    "started_us", &started_us, "partitioner", &partitioner, "bare_keys", &bare_keys,
                    "retry_window_s", &window_s, "fields", &fields))
        return false;
    out->epoch = (uint64_t)epoch;
    out->started_us = started_us;
    out->bare_keys = bare_keys;
    out->schema.retry_window_s = window_s;
    while (out->phase < HXS_COUNT_OF(phase_names) && strcmp(phase, phase_names[out->phase]) != 0)
        out->phase++;
    bool has_target = out->phase == HXS_MIGRATION_RUNNING || out->phase == HXS_MIGRATION_ABANDONING;
    return out->phase < HXS_COUNT_OF(phase_names) && is_resolution(out->resolution) &&
           (has_target ? is_resolution(out->target) : out->target == HXS_NO_TARGET) &&
           (epoch > 0 ? is_resolution(out->previous) : out->phase != HXS_MIGRATION_CLOSING) &&
           window_s > 0 && window_s <= INT32_MAX &&
           hxs_partitioner_parse(&out->partitioner, partitioner, NULL) == HXS_OK &&
           read_fields(&out->schema, fields);
}

hxs_status hxs_control_peek(hxs_control *out, hxs_store *store, hxs_error *err) {
    hxs_read read = {.name = "control"};
    HXS_TRY(hxs_store_read(store, &read, 1, err));
    *out = (hxs_control){.stamp = read.stamp};
    if (read.stamp == HXS_ABSENT)
        return HXS_OK;
    json_auto_t *root = hxs_json_parse(read.head, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(root, "format"));
    if (format > HXS_STORE_FORMAT)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "store %s has format %lld, newer than the %d that this hexshift reads; "
                        "upgrade hexshift",
                        hxs_store_label(store), format, HXS_STORE_FORMAT);
    if (format < 1 || !read_control(out, root))
        return hxs_json_outcome(HXS_FAIL(err, HXS_ERR_CORRUPT,
                                         "store %s is damaged; restore it from a backup",
                                         hxs_store_label(store)),
                                err);
    return HXS_OK;
}

hxs_status hxs_control_load(hxs_control *out, hxs_store *store, hxs_error *err) {
    HXS_TRY(hxs_control_peek(out, store, err));
    return out->stamp == HXS_ABSENT ? hxs_backend_not_set_up(store->backend, err) : HXS_OK;
}

hxs_status hxs_control_save(bool *applied, hxs_control *control, hxs_store *store, hxs_error *err) {
    json_auto_t *fields = json_array();
    for (size_t i = 0; i < control->schema.field_count; i++) {
        const hxs_field *field = &control->schema.fields[i];
        if (json_array_append_new(fields, json_pack("{ssss}", "name", field->name, "rule",
                                                    hxs_rule_name(field->rule))))
            return HXS_FAIL_MEMORY(err);
    }
    json_auto_t *root = json_pack(
        "{sisIsisisisssIsssbsIsO}", "format", HXS_STORE_FORMAT, "epoch", (json_int_t)control->epoch,
        "resolution", control->resolution, "target", control->target, "previous", control->previous,
        "phase", phase_names[control->phase], "started_us", (json_int_t)control->started_us,
        "partitioner", hxs_partitioner_name(control->partitioner), "bare_keys", control->bare_keys,
        "retry_window_s", (json_int_t)control->schema.retry_window_s, "fields", fields);
    HXS_AUTO_FREE char *text = NULL;
    HXS_TRY(hxs_json_dump(&text, root, JSON_COMPACT, err));
    return hxs_store_swap(applied, store, "control", &control->stamp, hxs_span_of(text), err);
}

hxs_status hxs_store_schema(hxs_schema *out, hxs_store *store, hxs_error *err) {
    hxs_control control;
    HXS_TRY(hxs_control_load(&control, store, err));
    *out = control.schema;
    return HXS_OK;
}

static hxs_status check_setup(const hxs_layout *layout, const hxs_schema *schema, hxs_error *err) {
    enum { LONGEST_WINDOW_S = 366 * 86400 };
    if (!is_resolution(layout->resolution) ||
        (unsigned)layout->partitioner >= HXS_PARTITIONER_COUNT)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "a store needs a resolution from 0 to 15 and a known partitioner");
    if (layout->target != HXS_NO_TARGET)
        return HXS_FAIL(err, HXS_ERR_INPUT, "a store cannot begin in the middle of a migration");
    if (schema->retry_window_s < 1 || schema->retry_window_s > LONGEST_WINDOW_S)
        return HXS_FAIL(err, HXS_ERR_INPUT, "the retry window must be from 1 second to a year");
    if (schema->field_count > HXS_MAX_FIELDS)
        return HXS_FAIL(err, HXS_ERR_LIMIT, "a store has at most %d fields", HXS_MAX_FIELDS);
    return HXS_OK;
}

static hxs_status merge_setup(hxs_control *control, const hxs_layout *layout,
                              const hxs_schema *schema, hxs_error *err) {
    if (control->stamp == HXS_ABSENT)
        *control = (hxs_control){.resolution = layout->resolution,
                                 .target = HXS_NO_TARGET,
                                 .previous = HXS_NO_TARGET,
                                 .started_us = HXS_NO_TIME,
                                 .partitioner = layout->partitioner,
                                 .bare_keys = layout->bare_keys};
    if (control->resolution != layout->resolution)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "the store is already set up at resolution %d; to change that, run "
                        "`hexshift migrate start --to %d`",
                        control->resolution, layout->resolution);
    if (control->partitioner != layout->partitioner || control->bare_keys != layout->bare_keys)
        return HXS_FAIL(err, HXS_ERR_STATE,
                        "the store is already set up with the %s partitioner and %s keys; changing "
                        "either would move every key at once",
                        hxs_partitioner_name(control->partitioner),
                        control->bare_keys ? "bare" : "prefixed");
    control->schema.retry_window_s = schema->retry_window_s;
    for (size_t i = 0; i < schema->field_count; i++)
        HXS_TRY(
            hxs_schema_add(&control->schema, schema->fields[i].name, schema->fields[i].rule, err));
    return HXS_OK;
}

hxs_status hxs_store_init(hxs_store *store, const hxs_layout *layout, const hxs_schema *schema,
                          hxs_error *err) {
    HXS_TRY(check_setup(layout, schema, err));
    for (bool applied = false; !applied;) {
        hxs_control control;
        HXS_TRY(hxs_control_peek(&control, store, err));
        HXS_TRY(merge_setup(&control, layout, schema, err));
        HXS_TRY(hxs_control_save(&applied, &control, store, err));
    }
    if (layout->salt_count > 0)
        return hxs_store_set_salts_by(store, layout->salts, layout->salt_count, layout->salt_by,
                                      err);
    return hxs_layout_publish(store, NULL, 0, err);
}
