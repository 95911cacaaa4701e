/* Migrations. */
#include <hexshift/report.h>
#include <hexshift/waves.h>

#include "native.h"

typedef struct {
    hxs_cell *items;
    size_t count;
} region_list;

static void region_list_free(region_list *regions) {
    free(regions->items);
}

static int as_regions(PyObject *object, void *pointer) {
    region_list *regions = pointer;
    OWNED PyObject *cells = PySequence_Tuple(object);
    if (!cells)
        return false;
    regions->count = (size_t)PyTuple_Size(cells);
    if (HXS_NEW(regions->items, regions->count, NULL) != HXS_OK)
        return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < regions->count; i++)
        if (!as_cell(PyTuple_GetItem(cells, (Py_ssize_t)i), &regions->items[i]))
            return false;
    return true;
}

/* An exception, from the callback or from Ctrl-C, stops the work cleanly and is raised after it. */
static bool report_progress(void *callback, size_t done, size_t total) {
    PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && callback != Py_None)
        Py_XDECREF(PyObject_CallFunction(callback, "nn", (Py_ssize_t)done, (Py_ssize_t)total));
    bool goes_on = !PyErr_Occurred();
    PyGILState_Release(gil);
    return goes_on;
}

FUNCTION(migration_of) {
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    hxs_migration migration;
    CALL_WITHOUT_GIL(hxs_migration_of(&migration, store, err));
    return Py_BuildValue("iiiNN", migration.phase, migration.from, migration.to,
                         time_object(migration.started_us), time_object(migration.cutover_us));
}

static PyObject *region_item(const void *item) {
    const hxs_region *region = item;
    return Py_BuildValue("NNNll", cell_object(region->cell), PyBool_FromLong(region->moved),
                         PyBool_FromLong(region->moving), region->counts.event_count,
                         region->counts.estimated_count);
}

FUNCTION(migration_regions) {
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    CALL_WITHOUT_GIL(hxs_regions_list(&regions, &count, store, err));
    return list_of(regions, count, sizeof *regions, region_item);
}

static hxs_status render(char **html, hxs_store *store, hxs_error *err) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    hxs_migration_report report = {.time_us = hxs_wall_clock_us(), .store = hxs_store_label(store)};
    HXS_TRY(hxs_migration_of(&report.migration, store, err));
    HXS_TRY(hxs_regions_list(&regions, &report.region_count, store, err));
    report.regions = regions;
    return hxs_migration_to_html(html, &report, err);
}

FUNCTION(migration_html) {
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    HXS_AUTO_FREE char *html = NULL;
    CALL_WITHOUT_GIL(render(&html, store, err));
    return text_object(html);
}

FUNCTION(migrate_start) {
    hxs_store *store;
    int resolution;
    if (!PyArg_ParseTuple(args, "O&i", as_store, &store, &resolution))
        return NULL;
    CALL_WITHOUT_GIL(hxs_migrate_start(store, resolution, err));
    Py_RETURN_NONE;
}

/* Forward, or else back. */
FUNCTION(migrate_move) {
    hxs_store *store;
    HXS_AUTO(region_list_free) region_list regions = {0};
    int forward;
    hxs_progress progress = {report_progress};
    if (!PyArg_ParseTuple(args, "O&O&pO", as_store, &store, as_regions, &regions, &forward,
                          &progress.context))
        return NULL;
    CALL_WITHOUT_GIL((forward ? hxs_migrate_move : hxs_migrate_rollback)(
        store, regions.items, regions.count, &progress, err));
    Py_RETURN_NONE;
}

FUNCTION(migrate_rollback_all) {
    hxs_store *store;
    hxs_progress progress = {report_progress};
    if (!PyArg_ParseTuple(args, "O&O", as_store, &store, &progress.context))
        return NULL;
    CALL_WITHOUT_GIL(hxs_migrate_rollback_all(&(size_t){0}, store, &progress, err));
    Py_RETURN_NONE;
}

FUNCTION(migrate_abandon) {
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    CALL_WITHOUT_GIL(hxs_migrate_abandon(store, err));
    Py_RETURN_NONE;
}

FUNCTION(migrate_finish) {
    hxs_store *store;
    hxs_progress progress = {report_progress};
    if (!PyArg_ParseTuple(args, "O&O", as_store, &store, &progress.context))
        return NULL;
    CALL_WITHOUT_GIL(hxs_migrate_finish(store, &progress, err));
    Py_RETURN_NONE;
}

/* ---- Waves ---- */

typedef struct {
    hxs_wave_options options;
    region_list regions;
} wave_request;

static void wave_request_free(wave_request *request) {
    region_list_free(&request->regions);
}

/* From (target, regions, least rate, most regions, soak, duty); -1 or None leaves the default. */
static int as_wave_request(PyObject *object, void *pointer) {
    wave_request *request = pointer;
    hxs_wave_options *options = &request->options;
    Py_ssize_t most_regions;
    PyObject *duty;
    if (!PyArg_Parse(object, "(iO&dnlO)", &options->to, as_regions, &request->regions,
                     &options->above_per_s, &most_regions, &options->soak_us, &duty))
        return false;
    if (duty != Py_None && !PyArg_Parse(duty, "d", &options->duty))
        return false;
    options->regions = request->regions.items;
    options->region_count = request->regions.count;
    options->most_regions = (size_t)most_regions;
    return true;
}

static PyObject *wave_item(const void *item) {
    const hxs_wave *wave = item;
    return Py_BuildValue("Nddllld", cell_list(wave->regions, wave->region_count),
                         wave->traffic_share, wave->rate_per_s, wave->event_count,
                         wave->estimated_count, wave->peak_bytes,
                         (double)wave->move_us / HXS_US_PER_S);
}

FUNCTION(migrate_plan) {
    hxs_store *store;
    HXS_AUTO(wave_request_free) wave_request request = {HXS_WAVE_OPTIONS_INIT};
    if (!PyArg_ParseTuple(args, "O&O&", as_store, &store, as_wave_request, &request))
        return NULL;
    HXS_AUTO(hxs_plan_free) hxs_plan plan = {0};
    CALL_WITHOUT_GIL(hxs_migrate_plan(&plan, store, &request.options, err));
    return list_of(plan.waves, plan.wave_count, sizeof *plan.waves, wave_item);
}

static PyObject *mover_object(const hxs_mover *mover) {
    return Py_BuildValue("snnnndN", hxs_mover_stage_name(mover->stage), (Py_ssize_t)mover->wave,
                         (Py_ssize_t)mover->wave_count, (Py_ssize_t)mover->done,
                         (Py_ssize_t)mover->total, (double)mover->soak_left_us / HXS_US_PER_S,
                         text_object(mover->reason));
}

typedef struct {
    PyObject *report, *lag; /* callables, or None */
} run_callbacks;

static bool report_run(void *context, const hxs_mover *mover, const hxs_wave *Py_UNUSED(wave)) {
    PyObject *callback = ((run_callbacks *)context)->report;
    PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && callback != Py_None)
        Py_XDECREF(PyObject_CallFunction(callback, "(N)", mover_object(mover)));
    bool goes_on = !PyErr_Occurred();
    PyGILState_Release(gil);
    return goes_on;
}

/* The callable gives None where it cannot tell. */
static hxs_status ask_lag(int64_t *records, void *context, hxs_error *err) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *lag = PyErr_Occurred() ? NULL : PyObject_CallNoArgs(((run_callbacks *)context)->lag);
    bool is_known = lag && lag != Py_None;
    *records = is_known ? PyLong_AsLongLong(lag) : 0;
    Py_XDECREF(lag);
    bool raised = PyErr_Occurred();
    PyGILState_Release(gil);
    if (raised)
        return HXS_FAIL(err, HXS_ERR_CANCELLED, "the lag could not be read");
    return is_known ? HXS_OK : HXS_FAIL(err, HXS_ERR_UNAVAILABLE, "the lag is not known");
}

FUNCTION(migrate_run) {
    hxs_store *store;
    HXS_AUTO(wave_request_free) wave_request request = {HXS_WAVE_OPTIONS_INIT};
    run_callbacks callbacks;
    if (!PyArg_ParseTuple(args, "O&O&OO", as_store, &store, as_wave_request, &request,
                          &callbacks.report, &callbacks.lag))
        return NULL;
    hxs_run_hooks hooks = {report_run, callbacks.lag == Py_None ? NULL : ask_lag, &callbacks};
    hxs_mover mover;
    CALL_WITHOUT_GIL(hxs_migrate_run(&mover, store, &request.options, &hooks, err));
    return mover_object(&mover);
}

FUNCTION(mover_of) {
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O&", as_store, &store))
        return NULL;
    hxs_mover mover;
    CALL_WITHOUT_GIL(hxs_mover_of(&mover, store, err));
    return mover_object(&mover);
}

PyMethodDef migration_functions[] = {
    ENTRY(migration_of), ENTRY(migration_regions),    ENTRY(migration_html),  ENTRY(migrate_start),
    ENTRY(migrate_move), ENTRY(migrate_rollback_all), ENTRY(migrate_abandon), ENTRY(migrate_finish),
    ENTRY(migrate_plan), ENTRY(migrate_run),          ENTRY(mover_of),        {0}};
