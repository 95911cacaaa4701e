/* Making columns from what Python holds: Arrow capsules, buffers, and lists of objects. */
#include <math.h>

#include "source/degrees.h"
#include "table.h"

/* A column, and the memory behind it where Arrow does not own that. */
typedef struct {
    column base;
    const void *buffers[3];
    Py_buffer values, validity;
    hxs_buffer own_values, own_texts;
} held_column;

static void destroy_column(void *pointer) {
    held_column *self = pointer;
    column_free(&self->base);
    PyBuffer_Release(&self->values);
    PyBuffer_Release(&self->validity);
    hxs_buffer_free(&self->own_values);
    hxs_buffer_free(&self->own_texts);
    free(self);
}

int as_column(PyObject *object, void *pointer) {
    *(column **)pointer = NULL;
    return object == Py_None || unwrap(object, "column", pointer);
}

static PyObject *new_column(held_column **out, const arrow_schema *schema) {
    CALL(HXS_NEW(*out, 1, err));
    OWNED PyObject *capsule = wrap(*out, "column", destroy_column, NULL);
    if (capsule)
        CALL(column_init(&(*out)->base, schema, err));
    return Py_XNewRef(capsule);
}

static hxs_status append_buffers(held_column *self, Py_ssize_t rows, hxs_error *err) {
    arrow_array array = {rows, .null_count = -1, .buffers = self->buffers};
    return column_append(&self->base, &array, err);
}

/* ---- Arrow ---- */

static hxs_status stream_status(arrow_stream *stream, int code, hxs_error *err) {
    if (code == 0)
        return HXS_OK;
    const char *message = stream->get_last_error(stream);
    return HXS_FAIL(err, HXS_ERR_INPUT, "the Arrow stream failed: %s",
                    message ? message : strerror(code));
}

static int as_stream(PyObject *object, void *stream) {
    return unwrap(object, "arrow_array_stream", stream);
}

static hxs_status read_schema(arrow_schema *schema, arrow_stream *stream, hxs_error *err) {
    return stream_status(stream, stream->get_schema(stream, schema), err);
}

static hxs_status read_chunks(column *to, arrow_stream *stream, hxs_error *err) {
    for (;;) {
        arrow_array chunk = {0};
        HXS_TRY(stream_status(stream, stream->get_next(stream, &chunk), err));
        if (!chunk.release)
            return HXS_OK;
        HXS_TRY(column_append(to, &chunk, err));
    }
}

FUNCTION(column_from_stream) {
    arrow_stream *stream;
    if (!PyArg_ParseTuple(args, "O&", as_stream, &stream))
        return NULL;
    HXS_AUTO(arrow_schema_release) arrow_schema schema = {0};
    CALL_WITHOUT_GIL(read_schema(&schema, stream, err));
    held_column *self;
    OWNED PyObject *capsule = new_column(&self, &schema);
    if (capsule)
        CALL_WITHOUT_GIL(read_chunks(&self->base, stream, err));
    return Py_XNewRef(capsule);
}

FUNCTION(column_from_array) {
    PyObject *schema_capsule, *array_capsule;
    arrow_schema *schema;
    arrow_array *array;
    if (!PyArg_ParseTuple(args, "OO", &schema_capsule, &array_capsule) ||
        !unwrap(schema_capsule, "arrow_schema", &schema) ||
        !unwrap(array_capsule, "arrow_array", &array))
        return NULL;
    held_column *self;
    OWNED PyObject *capsule = new_column(&self, schema);
    if (capsule)
        CALL(column_append(&self->base, array, err));
    return Py_XNewRef(capsule);
}

static PyObject *child_name(const void *child) {
    const char *name = (*(arrow_schema *const *)child)->name;
    return text_object(name ? name : "");
}

FUNCTION(stream_names) {
    arrow_stream *stream;
    if (!PyArg_ParseTuple(args, "O&", as_stream, &stream))
        return NULL;
    HXS_AUTO(arrow_schema_release) arrow_schema schema = {0};
    CALL_WITHOUT_GIL(read_schema(&schema, stream, err));
    return list_of(schema.children, (size_t)schema.n_children, sizeof(void *), child_name);
}

/* Moves the batches' children into those of `columns` that are not NULL. */
static hxs_status read_batches(int64_t *rows, held_column **columns, arrow_stream *stream,
                               int64_t enough_rows, hxs_error *err) {
    while (*rows < enough_rows) {
        HXS_TRY(check_signals(err));
        HXS_AUTO(arrow_array_release) arrow_array batch = {0};
        HXS_TRY(stream_status(stream, stream->get_next(stream, &batch), err));
        if (!batch.release)
            break;
        *rows += batch.length;
        for (int64_t i = 0; i < batch.n_children; i++) {
            if (!columns[i])
                continue;
            arrow_array *child = batch.children[i];
            child->offset += batch.offset;
            child->length = batch.length;
            HXS_TRY(column_append(&columns[i]->base, child, err));
        }
    }
    return HXS_OK;
}

/* The next rows of a stream of tables, and the columns whose indexes are `wanted`, by index. */
FUNCTION(stream_read) {
    arrow_stream *stream;
    PyObject *wanted;
    long long enough_rows;
    if (!PyArg_ParseTuple(args, "O&OL", as_stream, &stream, &wanted, &enough_rows))
        return NULL;
    HXS_AUTO(arrow_schema_release) arrow_schema schema = {0};
    HXS_AUTO_FREE held_column **columns = NULL;
    CALL_WITHOUT_GIL(read_schema(&schema, stream, err));
    CALL(HXS_NEW(columns, schema.n_children, err));
    OWNED PyObject *by_index = PyDict_New();
    for (int64_t i = 0; by_index && i < schema.n_children; i++) {
        OWNED PyObject *index = PyLong_FromLongLong(i);
        int is_wanted = index ? PySequence_Contains(wanted, index) : -1;
        OWNED PyObject *made = is_wanted > 0 ? new_column(&columns[i], schema.children[i]) : NULL;
        if (is_wanted && (!made || PyDict_SetItem(by_index, index, made) != 0))
            return NULL;
    }
    if (!by_index)
        return NULL;
    int64_t rows = 0;
    CALL_WITHOUT_GIL(read_batches(&rows, columns, stream, enough_rows, err));
    return Py_BuildValue("LO", (long long)rows, by_index);
}

/* ---- Buffers ---- */

/* Borrows contiguous, aligned numbers of an Arrow format, and a bitmap of the valid ones. */
FUNCTION(column_from_buffer) {
    PyObject *values, *validity;
    arrow_schema schema = {0};
    if (!PyArg_ParseTuple(args, "OsO", &values, &schema.format, &validity))
        return NULL;
    held_column *self;
    OWNED PyObject *capsule = new_column(&self, &schema);
    if (!capsule || PyObject_GetBuffer(values, &self->values, PyBUF_SIMPLE) != 0 ||
        (validity != Py_None && PyObject_GetBuffer(validity, &self->validity, PyBUF_SIMPLE) != 0))
        return NULL;
    self->buffers[0] = self->validity.buf;
    self->buffers[1] = self->values.buf;
    CALL(append_buffers(self, self->values.len / self->base.type.width, err));
    return Py_NewRef(capsule);
}

/* ---- Objects ---- */

bool object_text(hxs_span *text, PyObject *value, hxs_buffer *scratch) {
    Py_ssize_t size = 0;
    char *bytes = "";
    if (PyUnicode_Check(value)) {
        bytes = (char *)PyUnicode_AsUTF8AndSize(value, &size);
    } else if (PyBytes_Check(value)) {
        PyBytes_AsStringAndSize(value, &bytes, &size);
    } else if (PyBool_Check(value)) {
        size = (Py_ssize_t)strlen(bytes = value == Py_True ? "true" : "false");
    } else if (value != Py_None) {
        char number[VALUE_TEXT_SIZE];
        bool is_real = PyFloat_Check(value), is_bytes = PyObject_CheckBuffer(value) &&
                                                        !PyNumber_Check(value) &&
                                                        PySequence_Check(value);
        OWNED PyObject *spelled = is_real    ? NULL
                                  : is_bytes ? PyObject_Bytes(value)
                                             : PyObject_Str(value);
        if (is_real)
            *text = real_text(number, PyFloat_AsDouble(value));
        else if (!spelled || !object_text(text, spelled, scratch))
            return false;
        scratch->size = 0;
        hxs_buffer_add(scratch, text->data, text->size);
        *text = hxs_buffer_span(scratch);
        return !scratch->failed || PyErr_NoMemory();
    }
    *text = (hxs_span){bytes, (size_t)size};
    return bytes != NULL;
}

static bool add_degrees(held_column *self, PyObject *value, const char *hemispheres) {
    double degrees = NAN;
    hxs_span text;
    if (PyUnicode_Check(value) || PyBytes_Check(value)) {
        if (!object_text(&text, value, NULL))
            return false;
        degrees = degrees_parse(text, hemispheres);
    } else if (value != Py_None && (degrees = PyFloat_AsDouble(value)) == -1 && PyErr_Occurred()) {
        /* The row is then rejected and counted, like any other without a position. */
        if (!PyErr_ExceptionMatches(PyExc_Exception))
            return false;
        PyErr_Clear();
        degrees = NAN;
    }
    hxs_buffer_add(&self->own_values, &degrees, sizeof degrees);
    return true;
}

static bool add_whole(held_column *self, PyObject *value) {
    int64_t whole = PyLong_AsLongLong(value);
    hxs_buffer_add(&self->own_values, &whole, sizeof whole);
    return whole != -1 || !PyErr_Occurred();
}

static bool add_text(held_column *self, PyObject *value, hxs_buffer *scratch) {
    hxs_span text;
    if (!object_text(&text, value, scratch))
        return false;
    hxs_buffer_add(&self->own_texts, text.data, text.size);
    hxs_buffer_add(&self->own_values, &(int64_t){(int64_t)self->own_texts.size}, sizeof(int64_t));
    return true;
}

/* A new reference to the row's member: `key` is a name, or an index into rows of `width` items. */
static PyObject *member_of(PyObject *row, PyObject *key, Py_ssize_t index, Py_ssize_t width) {
    if (index < 0) {
        PyObject *value = PyDict_CheckExact(row) ? Py_XNewRef(PyDict_GetItemWithError(row, key))
                                                 : PyObject_CallMethod(row, "get", "(O)", key);
        return value || PyErr_Occurred() ? value : Py_NewRef(Py_None);
    }
    if (PyTuple_CheckExact(row) && PyTuple_Size(row) == width)
        return Py_NewRef(PyTuple_GetItem(row, index));
    if (!PyUnicode_Check(row) && PySequence_Check(row) && PySequence_Size(row) == width)
        return PySequence_GetItem(row, index);
    hxs_error err;
    hxs_error_set(&err, HXS_ERR_INPUT, "every row needs %zd values, as (lat, lon) has 2", width);
    return raise_error(&err);
}

/* Reads a list's items, or with a key one member of each, as "lat", "lon", "whole" or "text". */
FUNCTION(column_from_objects) {
    enum { ROWS_BETWEEN_SIGNALS = 1 << 16 };
    PyObject *list, *key = Py_None;
    const char *as;
    Py_ssize_t width = 0;
    if (!PyArg_ParseTuple(args, "O!s|On", &PyList_Type, &list, &as, &key, &width))
        return NULL;
    Py_ssize_t index = width ? PyLong_AsSsize_t(key) : -1, rows = 0;
    const char *hemispheres = !strcmp(as, "lat") ? "NS" : !strcmp(as, "lon") ? "EW" : NULL;
    bool is_text = strcmp(as, "text") == 0;
    held_column *self;
    OWNED PyObject *capsule =
        new_column(&self, &(arrow_schema){hemispheres ? "g" : (is_text ? "U" : "l")});
    if (!capsule)
        return NULL;
    hxs_buffer_room(&self->own_values, ((size_t)PyList_Size(list) + 1) * sizeof(int64_t));
    if (is_text)
        hxs_buffer_add(&self->own_values, &(int64_t){0}, sizeof(int64_t));
    HXS_AUTO(hxs_buffer_free) hxs_buffer scratch = {0};
    /* A conversion can run Python code, which may change the list. */
    for (; rows < PyList_Size(list); rows++) {
        OWNED PyObject *row = Py_NewRef(PyList_GetItem(list, rows));
        OWNED PyObject *value = key == Py_None ? Py_NewRef(row) : member_of(row, key, index, width);
        bool added = value && (hemispheres ? add_degrees(self, value, hemispheres)
                               : is_text   ? add_text(self, value, &scratch)
                                           : add_whole(self, value));
        if (!added || (rows % ROWS_BETWEEN_SIGNALS == 0 && PyErr_CheckSignals() != 0))
            return NULL;
    }
    if (self->own_values.failed || self->own_texts.failed)
        return PyErr_NoMemory();
    self->buffers[1] = self->own_values.data;
    self->buffers[2] = self->own_texts.data;
    CALL(append_buffers(self, rows, err));
    return Py_NewRef(capsule);
}

PyMethodDef column_functions[] = {ENTRY(column_from_stream),
                                  ENTRY(column_from_array),
                                  ENTRY(stream_names),
                                  ENTRY(stream_read),
                                  ENTRY(column_from_buffer),
                                  ENTRY(column_from_objects),
                                  {0}};
