/* The module itself, its exceptions, and the conversions that every part needs. */
#include <unistd.h>

#include "layout/cell_text.h"
#include "native.h"
#include "source/payload.h"

static const char *const exception_names[] = {
    [HXS_ERR_INPUT] = "InputError",
    [HXS_ERR_LIMIT] = "LimitError",
    [HXS_ERR_STATE] = "StateError",
    [HXS_ERR_IO] = "StorageError",
    [HXS_ERR_UNAVAILABLE] = "UnavailableError",
    [HXS_ERR_CORRUPT] = "CorruptError",
    [HXS_ERR_CANCELLED] = "Error",
};

PyObject *raise_error(const hxs_error *err) {
    if (PyErr_Occurred())
        return NULL;
    if (err->status == HXS_ERR_MEMORY)
        return PyErr_NoMemory();
    OWNED PyObject *errors = PyImport_ImportModule("hexshift.errors");
    OWNED PyObject *type =
        errors ? PyObject_GetAttrString(errors, exception_names[err->status]) : NULL;
    OWNED PyObject *message = type ? text_object(err->message) : NULL;
    if (message)
        PyErr_SetObject(type, message);
    return NULL;
}

hxs_status check_signals(hxs_error *err) {
    /* Taking the GIL from a busy thread costs milliseconds. */
    enum { INTERVAL_US = 100000 };
    static _Thread_local int64_t due_us;
    if (hxs_steady_clock_us() < due_us)
        return HXS_OK;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
    PyGILState_Release(gil);
    due_us = raised ? 0 : hxs_steady_clock_us() + INTERVAL_US;
    return raised ? HXS_FAIL(err, HXS_ERR_CANCELLED, "interrupted") : HXS_OK;
}

typedef struct {
    void (*destroy)(void *);
    PyObject *parent;
    pid_t process;
} ownership;

static void destroy_wrapped(PyObject *capsule) {
    ownership *owner = PyCapsule_GetContext(capsule);
    /* A forked child must not close its parent's connections and locks. */
    if (owner->process == getpid())
        owner->destroy(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
    Py_XDECREF(owner->parent);
    free(owner);
}

PyObject *wrap(void *pointer, const char *kind, void (*destroy)(void *), PyObject *parent) {
    ownership *owner = malloc(sizeof *owner);
    PyObject *capsule = owner ? PyCapsule_New(pointer, kind, destroy_wrapped) : PyErr_NoMemory();
    if (!capsule || !owner) {
        destroy(pointer);
        free(owner);
        return NULL;
    }
    *owner = (ownership){destroy, Py_XNewRef(parent), getpid()};
    PyCapsule_SetContext(capsule, owner);
    return capsule;
}

int unwrap(PyObject *capsule, const char *kind, void *pointer) {
    return (*(void **)pointer = PyCapsule_GetPointer(capsule, kind)) != NULL;
}

PyObject *cell_object(hxs_cell cell) {
    char text[HXS_CELL_SIZE];
    return PyUnicode_FromStringAndSize(hxs_cell_format(text, cell), HXS_CELL_DIGITS);
}

PyObject *time_object(int64_t time_us) {
    return time_us == HXS_NO_TIME ? Py_NewRef(Py_None) : PyLong_FromLongLong(time_us);
}

/* A message may quote bytes that are not UTF-8, or be cut within a character. */
PyObject *text_object(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *list_of(const void *items, size_t count, size_t item_size,
                  PyObject *(*convert)(const void *item)) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = convert((const char *)items + i * item_size);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *cell_item(const void *cell) {
    return cell_object(*(const hxs_cell *)cell);
}

PyObject *cell_list(const hxs_cell *cells, size_t count) {
    return list_of(cells, count, sizeof *cells, cell_item);
}

static int fill_module(PyObject *module) {
    PyMethodDef *parts[] = {column_functions,    table_functions,    key_functions,
                            batch_key_functions, profile_functions,  store_functions,
                            consumer_functions,  migration_functions};
    for (size_t i = 0; i < HXS_COUNT_OF(parts); i++)
        if (PyModule_AddFunctions(module, parts[i]) != 0)
            return -1;
    bool failed = PyModule_AddStringConstant(module, "VERSION", hxs_version()) ||
                  PyModule_AddStringMacro(module, ID_HEADER) ||
                  PyModule_AddStringMacro(module, RESOLUTION_HEADER);
    return failed ? -1 : 0;
}

static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "hexshift._native", .m_slots = slots};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
