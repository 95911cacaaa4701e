/* Single keys, and layouts. Producers call these once an event, so they skip argument tuples. */
#include "layout/cell_text.h"
#include "native.h"

static hxs_status parse(hxs_key *key, hxs_span text, hxs_error *err) {
    return hxs_key_parse(key, text.data, text.size, err);
}

int as_cell(PyObject *object, void *cell) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer scratch = {0};
    hxs_span text;
    hxs_key key;
    hxs_error err;
    if (!object_text(&text, object, &scratch))
        return false;
    if (parse(&key, text, &err) != HXS_OK)
        return raise_error(&err) != NULL;
    *(hxs_cell *)cell = key.cell;
    return true;
}

int as_partitioner(PyObject *object, void *partitioner) {
    const char *name = PyUnicode_AsUTF8AndSize(object, NULL);
    hxs_error err;
    return name && (hxs_partitioner_parse(partitioner, name, &err) == HXS_OK || raise_error(&err));
}

static PyObject *key_object(hxs_key key) {
    char text[HXS_KEY_SIZE];
    return PyBytes_FromStringAndSize(text, (Py_ssize_t)hxs_key_format(text, key));
}

static hxs_status require_cell(hxs_cell cell, double lat_deg, double lon_deg, hxs_error *err) {
    if (cell != HXS_NO_CELL)
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "(%g, %g) is not a position; give the latitude first, from -90 to 90 degrees, "
                    "then the longitude",
                    lat_deg, lon_deg);
}

static PyObject *key_at(double lat_deg, double lon_deg, int resolution) {
    hxs_cell cell;
    CALL(hxs_points_to_cells(&cell, &lat_deg, &lon_deg, 1, resolution, err));
    CALL(require_cell(cell, lat_deg, lon_deg, err));
    return key_object((hxs_key){cell, HXS_NO_BUCKET});
}

static PyObject *key_from_any_arguments(PyObject *const *args, Py_ssize_t count, PyObject *names) {
    OWNED PyObject *positional = PyTuple_New(count);
    OWNED PyObject *named = PyDict_New();
    if (!positional || !named)
        return NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        PyTuple_SetItem(positional, i, Py_NewRef(args[i]));
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(names); i++)
        if (PyDict_SetItem(named, PyTuple_GetItem(names, i), args[count + i]) != 0)
            return NULL;
    static char *keywords[] = {"lat", "lon", "resolution", NULL};
    double lat_deg, lon_deg;
    int resolution;
    if (!PyArg_ParseTupleAndKeywords(positional, named, "ddi:partition_key", keywords, &lat_deg,
                                     &lon_deg, &resolution))
        return NULL;
    return key_at(lat_deg, lon_deg, resolution);
}

static PyObject *partition_key(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                               PyObject *names) {
    if (count == 3 && !names && PyFloat_CheckExact(args[0]) && PyFloat_CheckExact(args[1]) &&
        PyLong_CheckExact(args[2])) {
        int overflow;
        long resolution = PyLong_AsLongAndOverflow(args[2], &overflow);
        if (resolution >= 0 && resolution <= HXS_MAX_RESOLUTION)
            return key_at(PyFloat_AsDouble(args[0]), PyFloat_AsDouble(args[1]), (int)resolution);
    }
    return key_from_any_arguments(args, count, names);
}

static PyObject *parse_key(PyObject *Py_UNUSED(module), PyObject *args, PyObject *named) {
    hxs_cell cell;
    if (!PyArg_ParseTupleAndKeywords(args, named, "O&:parse_key", (char *[]){"key", NULL}, as_cell,
                                     &cell))
        return NULL;
    return Py_BuildValue("iN", hxs_cell_resolution(cell), cell_object(cell));
}

FUNCTION(partition_of) {
    hxs_partitioner partitioner;
    const char *key;
    Py_ssize_t size;
    int partitions;
    if (!PyArg_ParseTuple(args, "s#iO&", &key, &size, &partitions, as_partitioner, &partitioner))
        return NULL;
    CALL(partitions > 0 ? HXS_OK : HXS_FAIL(err, HXS_ERR_INPUT, "partitions must be 1 or more"));
    return PyLong_FromLong(hxs_partition_of(partitioner, key, (size_t)size, partitions));
}

static PyObject *real_item(const void *real) {
    return PyFloat_FromDouble(*(const double *)real);
}

FUNCTION(cover) {
    hxs_cell cell;
    int resolution;
    if (!PyArg_ParseTuple(args, "O&i", as_cell, &cell, &resolution))
        return NULL;
    HXS_AUTO(hxs_cover_free) hxs_cover found = {0};
    CALL_WITHOUT_GIL(hxs_cover_of(&found, cell, resolution, err));
    return Py_BuildValue("NN", cell_list(found.cells, found.count),
                         list_of(found.areas, found.count, sizeof *found.areas, real_item));
}

/* ---- Layouts, which never change once they are wrapped ---- */

static void destroy_layout(void *layout) {
    hxs_layout_free(layout);
    free(layout);
}

PyObject *wrap_layout(hxs_layout *layout) {
    hxs_layout *held = malloc(sizeof *held);
    if (!held)
        return PyErr_NoMemory();
    *held = *layout;
    *layout = (hxs_layout){0};
    return wrap(held, "layout", destroy_layout, NULL);
}

int as_layout(PyObject *object, void *layout) {
    return unwrap(object, "layout", layout);
}

FUNCTION(layout_at) {
    hxs_layout layout = HXS_LAYOUT_INIT(0);
    int is_bare;
    if (!PyArg_ParseTuple(args, "iO&p", &layout.resolution, as_partitioner, &layout.partitioner,
                          &is_bare))
        return NULL;
    layout.bare_keys = is_bare;
    CALL(
        hxs_points_to_cells(&(hxs_cell){0}, &(double){0}, &(double){0}, 1, layout.resolution, err));
    return wrap_layout(&layout);
}

FUNCTION(layout_from_json) {
    const char *json;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "s#", &json, &size))
        return NULL;
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    CALL(hxs_layout_from_json(&layout, json, (size_t)size, err));
    return wrap_layout(&layout);
}

FUNCTION(layout_to_json) {
    const hxs_layout *layout;
    if (!PyArg_ParseTuple(args, "O&", as_layout, &layout))
        return NULL;
    HXS_AUTO_FREE char *json = NULL;
    CALL(hxs_layout_to_json(&json, layout, err));
    return text_object(json);
}

/* Takes a layout, a latitude, a longitude and an asset, and gives the key and its resolution. */
static PyObject *layout_key(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    const hxs_layout *layout;
    HXS_AUTO(hxs_buffer_free) hxs_buffer scratch = {0};
    hxs_span asset;
    if (count != 4)
        return PyErr_Format(PyExc_TypeError, "layout_key() takes 4 arguments");
    if (!as_layout(args[0], &layout) || !object_text(&asset, args[3], &scratch))
        return NULL;
    double lat_deg = PyFloat_AsDouble(args[1]);
    double lon_deg = PyErr_Occurred() ? 0 : PyFloat_AsDouble(args[2]);
    if (PyErr_Occurred())
        return NULL;
    int32_t offsets[] = {0, (int32_t)HXS_MIN(asset.size, INT32_MAX)};
    hxs_events event = {1, &lat_deg, &lon_deg, .asset = {offsets, asset.data}};
    hxs_key key;
    CALL(hxs_layout_keys(&key, layout, &event, err));
    CALL(require_cell(key.cell, lat_deg, lon_deg, err));
    return Py_BuildValue("Ni", key_object(key), hxs_cell_resolution(key.cell));
}

/* An id's bytes, as a consumer would take the same value from a column. */
static PyObject *as_text(PyObject *Py_UNUSED(module), PyObject *value) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer scratch = {0};
    hxs_span text;
    if (!object_text(&text, value, &scratch))
        return NULL;
    return PyBytes_FromStringAndSize(text.data, (Py_ssize_t)text.size);
}

#define ANY_FUNCTION(function) ((PyCFunction)(void (*)(void))(function))

PyMethodDef key_functions[] = {
    {"partition_key", ANY_FUNCTION(partition_key), METH_FASTCALL | METH_KEYWORDS,
     "partition_key($module, lat, lon, resolution)\n--\n\n"
     "The record key of a position, such as b'8:881f1d4d61fffff'."},
    {"parse_key", ANY_FUNCTION(parse_key), METH_VARARGS | METH_KEYWORDS,
     "parse_key($module, key)\n--\n\n"
     "The resolution and the cell of a key, which may be bare or salted."},
    {"layout_key", ANY_FUNCTION(layout_key), METH_FASTCALL},
    {"as_text", as_text, METH_O},
    ENTRY(partition_of),
    ENTRY(cover),
    ENTRY(layout_at),
    ENTRY(layout_from_json),
    ENTRY(layout_to_json),
    {0}};
