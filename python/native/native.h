/* What the files of hexshift._native share. Objects of the library travel as capsules, and the
 * Python modules hold a lock around those that serve one thread at a time. */
#ifndef HXS_PYTHON_NATIVE_H
#define HXS_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <hexshift/migrate.h>

#include "base/buffer.h"

/* Each file's functions. */
extern PyMethodDef column_functions[], table_functions[], key_functions[], batch_key_functions[],
    profile_functions[], store_functions[], consumer_functions[], migration_functions[];

/* A function of the module, which takes positional arguments. */
#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args)
#define ENTRY(name) {#name, name, METH_VARARGS}

/* For a reference that the function owns. */
#define OWNED HXS_AUTO(release_object)
static inline void release_object(PyObject **object) {
    Py_XDECREF(*object);
}

/* Raises the exception for the status, unless one is already raised. Returns NULL. */
PyObject *raise_error(const hxs_error *err);

/* These run a call that reports to `err`, and return NULL with an exception if it fails. */
#define CALL(call)                                                                                 \
    do {                                                                                           \
        hxs_error err_[1], *err = err_;                                                            \
        if ((call) != HXS_OK)                                                                      \
            return raise_error(err);                                                               \
    } while (0)

#define CALL_WITHOUT_GIL(call)                                                                     \
    do {                                                                                           \
        hxs_error err_[1], *err = err_;                                                            \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        hxs_status status_ = (call);                                                               \
        PyEval_RestoreThread(thread_);                                                             \
        if (status_ != HXS_OK || PyErr_Occurred())                                                 \
            return raise_error(err);                                                               \
    } while (0)

/* For a Python thread that has released the GIL: runs signal handlers now and then, and fails if
 * one raised, as Ctrl-C does. */
hxs_status check_signals(hxs_error *err);

/* A capsule that owns the pointer, which `destroy` is given even if this fails. It keeps `parent`
 * alive, unless that is NULL. */
PyObject *wrap(void *pointer, const char *kind, void (*destroy)(void *), PyObject *parent);

/* Converters for "O&". */
int unwrap(PyObject *capsule, const char *kind, void *pointer);
int as_store(PyObject *object, void *store);
int as_layout(PyObject *object, void *layout);
int as_cell(PyObject *key, void *cell);
int as_partitioner(PyObject *name, void *partitioner);
int as_schema(PyObject *fields, void *schema); /* from a dict of names and rules */

/* Takes over the layout's arrays. */
PyObject *wrap_layout(hxs_layout *layout);

PyObject *cell_object(hxs_cell cell);
PyObject *time_object(int64_t time_us); /* an int, or None */
PyObject *text_object(const char *text);

/* A list of convert(&items[i]). */
PyObject *list_of(const void *items, size_t count, size_t item_size,
                  PyObject *(*convert)(const void *item));
PyObject *cell_list(const hxs_cell *cells, size_t count);

/* A value as the library takes it in a text column; None and NaN are empty. The text may lie in
 * `scratch`. False with an exception raised. */
bool object_text(hxs_span *text, PyObject *value, hxs_buffer *scratch);

#endif
