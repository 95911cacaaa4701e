/* Stores, and the state of their cells. */
#include "native.h"
#include "state/document.h"

int as_store(PyObject *object, void *store) {
    return unwrap(object, "store", store);
}

static hxs_status declare(hxs_schema *schema, const char *name, const char *rule_name,
                          hxs_error *err) {
    hxs_rule rule;
    HXS_TRY(hxs_rule_parse(&rule, rule_name, err));
    return hxs_schema_add(schema, name, rule, err);
}

int as_schema(PyObject *fields, void *pointer) {
    hxs_schema *schema = pointer;
    *schema = (hxs_schema)HXS_SCHEMA_INIT;
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(fields, &at, &key, &value);) {
        const char *name, *rule;
        hxs_error err;
        if (!PyArg_Parse(key, "s", &name) || !PyArg_Parse(value, "s", &rule))
            return false;
        if (declare(schema, name, rule, &err) != HXS_OK)
            return raise_error(&err) != NULL;
    }
    return true;
}

static void destroy_store(void *store) {
    hxs_store_close(store);
}

static bool was_interrupted(void) {
    return check_signals(NULL) != HXS_OK;
}

/* A location of None is a private store in memory. */
FUNCTION(store_open) {
    const char *location;
    hxs_store_options options = HXS_STORE_OPTIONS_INIT;
    int create, allow_volatile;
    if (!PyArg_ParseTuple(args, "zzpp", &location, &options.name, &create, &allow_volatile))
        return NULL;
    options.gives_up = was_interrupted;
    options.create = create;
    options.allow_volatile = allow_volatile;
    hxs_store *store;
    CALL_WITHOUT_GIL(location ? hxs_store_open(&store, location, &options, err)
                              : hxs_store_open_memory(&store, err));
    return wrap(store, "store", destroy_store, NULL);
}

FUNCTION(store_label) {
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    return text_object(hxs_store_label(store));
}

/* A negative window keeps that of a store that is set up already. */
static hxs_status set_up(hxs_store *store, const hxs_layout *layout, hxs_schema *schema,
                         int64_t retry_window_s, hxs_error *err) {
    hxs_schema stored;
    hxs_status status = hxs_store_schema(&stored, store, err);
    if (status != HXS_OK && status != HXS_ERR_STATE)
        return status;
    if (retry_window_s >= 0 || status == HXS_OK)
        schema->retry_window_s = retry_window_s >= 0 ? retry_window_s : stored.retry_window_s;
    return hxs_store_init(store, layout, schema, err);
}

FUNCTION(store_init) {
    hxs_store *store;
    const hxs_layout *layout;
    hxs_schema schema;
    long retry_window_s;
    if (!PyArg_ParseTuple(args, "O&O&O&l", as_store, &store, as_layout, &layout, as_schema, &schema,
                          &retry_window_s))
        return NULL;
    CALL_WITHOUT_GIL(set_up(store, layout, &schema, retry_window_s, err));
    Py_RETURN_NONE;
}

static PyObject *field_item(const void *item) {
    const hxs_field *field = item;
    return Py_BuildValue("ss", field->name, hxs_rule_name(field->rule));
}

FUNCTION(store_fields) {
    hxs_store *store;
    hxs_schema schema;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    CALL_WITHOUT_GIL(hxs_store_schema(&schema, store, err));
    return list_of(schema.fields, schema.field_count, sizeof *schema.fields, field_item);
}

/* The store's layout, or None if it still has the version that the caller knows. */
FUNCTION(store_layout) {
    hxs_store *store;
    long known;
    if (!PyArg_ParseTuple(args, "O&l", as_store, &store, &known))
        return NULL;
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {.version = known};
    CALL_WITHOUT_GIL(hxs_store_refresh_layout(&layout, store, err));
    return layout.version == known ? Py_NewRef(Py_None) : wrap_layout(&layout);
}

FUNCTION(store_set_salts) {
    hxs_store *store;
    PyObject *pairs;
    if (!PyArg_ParseTuple(args, "O&O!", as_store, &store, &PyTuple_Type, &pairs))
        return NULL;
    Py_ssize_t count = PyTuple_Size(pairs);
    HXS_AUTO_FREE hxs_salt *salts = NULL;
    CALL(HXS_NEW(salts, count, err));
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(pairs, i), "(O&i)", as_cell, &salts[i].cell,
                         &salts[i].buckets))
            return NULL;
    CALL_WITHOUT_GIL(hxs_store_set_salts(store, salts, (size_t)count, err));
    Py_RETURN_NONE;
}

static PyObject *checkpoint_item(const void *item) {
    const hxs_checkpoint *checkpoint = item;
    return Py_BuildValue("Nl", text_object(checkpoint->name), checkpoint->consumed);
}

FUNCTION(store_checkpoints) {
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    HXS_AUTO_FREE hxs_checkpoint *checkpoints = NULL;
    size_t count;
    CALL_WITHOUT_GIL(hxs_store_checkpoints(&checkpoints, &count, store, err));
    return list_of(checkpoints, count, sizeof *checkpoints, checkpoint_item);
}

static hxs_status add_line(const hxs_state *state, void *lines, hxs_error *err) {
    HXS_TRY(check_signals(err));
    HXS_AUTO_FREE char *json = NULL;
    HXS_TRY(hxs_state_to_json(&json, state, err));
    hxs_buffer_add(lines, json, strlen(json));
    hxs_buffer_add(lines, "\n", 1);
    return hxs_buffer_status(lines, err);
}

static hxs_status add_all(hxs_buffer *lines, hxs_store *store, int depth, hxs_error *err) {
    return depth == HXS_READ_FULL ? hxs_state_backup(store, add_line, lines, err)
                                  : hxs_state_each(store, depth, add_line, lines, err);
}

/* JSON lines of one cell, or of all. */
FUNCTION(state_read) {
    hxs_store *store;
    int depth;
    hxs_cell cell = HXS_NO_CELL;
    if (!PyArg_ParseTuple(args, "O&i|O&", as_store, &store, &depth, as_cell, &cell))
        return NULL;
    HXS_AUTO(hxs_buffer_free) hxs_buffer lines = {0};
    CALL_WITHOUT_GIL(cell ? hxs_state_get(store, cell, depth, add_line, &lines, err)
                          : add_all(&lines, store, depth, err));
    return PyBytes_FromStringAndSize(lines.data, (Py_ssize_t)lines.size);
}

FUNCTION(state_import) {
    hxs_store *store;
    const char *lines;
    Py_ssize_t size;
    long first_line;
    if (!PyArg_ParseTuple(args, "O&s#l", as_store, &store, &lines, &size, &first_line))
        return NULL;
    hxs_import_totals totals = {0};
    CALL_WITHOUT_GIL(hxs_state_import(&totals, store, lines, (size_t)size, first_line, err));
    return Py_BuildValue("ll", totals.imported, totals.unchanged);
}

/* Lines for one cell, merged as a store merges the parts that regions give it. */
FUNCTION(state_merge) {
    hxs_schema schema;
    PyObject *lines;
    if (!PyArg_ParseTuple(args, "O&O!", as_schema, &schema, &PyTuple_Type, &lines))
        return NULL;
    HXS_AUTO(hxs_state_free)
    hxs_state total = {HXS_COUNTS_EMPTY, .depth = HXS_READ_FULL, .schema = &schema};
    for (Py_ssize_t i = 0; i < PyTuple_Size(lines); i++) {
        const char *line;
        if (!PyArg_Parse(PyTuple_GetItem(lines, i), "s", &line))
            return NULL;
        HXS_AUTO(hxs_state_free) hxs_state part = {0};
        CALL(hxs_state_from_json(&part, hxs_span_of(line), &schema, 1, err));
        total.counts.cell = part.counts.cell;
        hxs_counts_add(&total.counts, &part.counts);
        for (int kind = 0; kind < HXS_LOG_COUNT; kind++) {
            hxs_buffer_add(&total.logs[kind], part.logs[kind].data, part.logs[kind].size);
            CALL(hxs_buffer_status(&total.logs[kind], err));
        }
    }
    HXS_AUTO_FREE char *json = NULL;
    CALL(hxs_state_to_json(&json, &total, err));
    return text_object(json);
}

PyMethodDef store_functions[] = {ENTRY(store_open),
                                 ENTRY(store_label),
                                 ENTRY(store_init),
                                 ENTRY(store_fields),
                                 ENTRY(store_layout),
                                 ENTRY(store_set_salts),
                                 ENTRY(store_checkpoints),
                                 ENTRY(state_read),
                                 ENTRY(state_import),
                                 ENTRY(state_merge),
                                 {0}};
