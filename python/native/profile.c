/* Profiles, partial profiles, and their reports. */
#include <hexshift/report.h>

#include "layout/cell_text.h"
#include "profile/study.h"
#include "table.h"

enum { SLICE_ROWS = 1 << 15, TALLY_FORMAT = 1 };

typedef struct {
    hxs_profile *profile;
    int threads;
    row_tally tally;
} profiler;

static void destroy_profiler(void *pointer) {
    hxs_profile_free(((profiler *)pointer)->profile);
    free(pointer);
}

static int as_profiler(PyObject *object, void *pointer) {
    return unwrap(object, "profiler", pointer);
}

static int as_limits(PyObject *object, void *pointer) {
    hxs_limits *limits = pointer;
    return PyArg_Parse(object, "(ddl)", &limits->capacity_per_s, &limits->utilisation,
                       &limits->max_cells);
}

FUNCTION(profile_new) {
    hxs_profile_options options = HXS_PROFILE_OPTIONS_INIT;
    int has_assets, are_labels, is_bare;
    if (!PyArg_ParseTuple(args, "IlppO&diiO&ipi", &options.resolutions, &options.duration_us,
                          &has_assets, &are_labels, as_limits, &options.limits, &options.scale,
                          &options.partitions, &options.consumers, as_partitioner,
                          &options.partitioner, &options.current, &is_bare, &options.threads))
        return NULL;
    /* A sample without timestamps is one window long. */
    options.window_us = options.duration_us ? options.duration_us : options.window_us;
    options.assets = !has_assets  ? HXS_ASSETS_IGNORED
                     : are_labels ? HXS_ASSETS_LABELS
                                  : HXS_ASSETS_MOVING;
    options.current_is_bare = is_bare;
    profiler *self;
    CALL(HXS_NEW(self, 1, err));
    self->threads = options.threads;
    OWNED PyObject *capsule = wrap(self, "profiler", destroy_profiler, NULL);
    if (capsule)
        CALL(hxs_profile_new(&self->profile, &options, err));
    return Py_XNewRef(capsule);
}

static hxs_status add_slice(table_slice *slice, void *profile, hxs_error *err) {
    return hxs_profile_add(profile, &slice->events, err);
}

/* Gives the number of rows. */
FUNCTION(profile_add) {
    profiler *self;
    table events;
    if (!PyArg_ParseTuple(args, "O&O&", as_profiler, &self, as_table, &events))
        return NULL;
    CALL_WITHOUT_GIL(table_walk(&events, SLICE_ROWS, self->threads, add_slice, self->profile, err));
    tally_add(&self->tally, &events.tally);
    return PyLong_FromSize_t(events.rows);
}

/* ---- Partial profiles: the tally of rejected rows, then the library's own bytes ---- */

static hxs_status save(hxs_buffer *out, profiler *self, hxs_error *err) {
    const row_tally *tally = &self->tally;
    hxs_buffer_varint(out, TALLY_FORMAT);
    hxs_buffer_varint(out, FAULT_COUNT);
    hxs_buffer_signed(out, tally->accepted);
    hxs_buffer_varint(out, tally->has_wide_longitude);
    for (const fault_tally *each = tally->faults; each < tally->faults + FAULT_COUNT; each++) {
        hxs_buffer_signed(out, each->count);
        hxs_buffer_signed(out, each->first.offset);
        hxs_buffer_sized(out, hxs_span_of(each->value));
    }
    HXS_AUTO_FREE char *saved = NULL;
    size_t size;
    HXS_TRY(hxs_profile_save(&saved, &size, self->profile, err));
    hxs_buffer_add(out, saved, size);
    return hxs_buffer_status(out, err);
}

static hxs_status merge(profiler *self, hxs_span saved, hxs_error *err) {
    hxs_reader in = hxs_reader_of(saved);
    uint64_t format = hxs_read_varint(&in), fault_count = hxs_read_varint(&in);
    if (format != TALLY_FORMAT || fault_count != FAULT_COUNT)
        hxs_reader_fail(&in);
    row_tally tally = {.accepted = hxs_read_signed(&in)};
    tally.has_wide_longitude = hxs_read_varint(&in);
    for (fault_tally *each = tally.faults; each < tally.faults + FAULT_COUNT; each++) {
        each->count = hxs_read_signed(&in);
        each->first.offset = hxs_read_signed(&in);
        hxs_span value = hxs_read_sized(&in);
        memcpy(each->value, value.data, HXS_MIN(value.size, sizeof each->value - 1));
    }
    if (in.failed)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "these bytes are not from Profiler.save() in this version of hexshift");
    HXS_TRY(hxs_profile_merge(self->profile, in.at, hxs_reader_left(&in), err));
    tally_add(&self->tally, &tally);
    return HXS_OK;
}

FUNCTION(profile_save) {
    profiler *self;
    if (!PyArg_ParseTuple(args, "O&", as_profiler, &self))
        return NULL;
    HXS_AUTO(hxs_buffer_free) hxs_buffer saved = {0};
    CALL_WITHOUT_GIL(save(&saved, self, err));
    return PyBytes_FromStringAndSize(saved.data, (Py_ssize_t)saved.size);
}

FUNCTION(profile_merge) {
    profiler *self;
    const char *saved;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O&y#", as_profiler, &self, &saved, &size))
        return NULL;
    CALL_WITHOUT_GIL(merge(self, (hxs_span){saved, (size_t)size}, err));
    Py_RETURN_NONE;
}

/* ---- Results ---- */

typedef struct {
    hxs_profile_result *result;
    source_rejection described[FAULT_COUNT];
    hxs_rejection rejections[FAULT_COUNT];
} report;

static void destroy_report(void *pointer) {
    hxs_profile_result_free(((report *)pointer)->result);
    free(pointer);
}

static hxs_status finish(report *out, profiler *from, hxs_profile_input input, hxs_error *err) {
    HXS_TRY(tally_judge(&from->tally, true, write_row_place, NULL, err));
    HXS_TRY(hxs_profile_finish(&out->result, from->profile, err));
    source_info info;
    tally_describe(&info, out->described, &from->tally, write_row_place, NULL);
    for (size_t i = 0; i < info.rejection_count; i++) {
        const source_rejection *each = &info.rejections[i];
        out->rejections[i] = (hxs_rejection){each->reason, each->count, each->first};
    }
    input.rejections = out->rejections;
    input.rejection_count = info.rejection_count;
    out->result->input = input;
    return HXS_OK;
}

static PyObject *row_item(const void *item) {
    const hxs_resolution_profile *row = item;
    return Py_BuildValue("ilNddN", row->resolution, row->active_cells,
                         cell_object(row->hottest_cell), row->hottest_rate, row->p99_rate,
                         PyBool_FromLong(row->fits));
}

static PyObject *rejection_item(const void *item) {
    const hxs_rejection *rejection = item;
    return Py_BuildValue("sl", rejection->reason, rejection->count);
}

static PyObject *sentence_item(const void *item) {
    return text_object(*(char *const *)item);
}

static PyObject *choice_object(const hxs_choice *choice) {
    return Py_BuildValue("iN", choice->resolution, text_object(choice->reason));
}

/* Takes the names of the input and its columns, and whether to keep the cells. Gives the report,
 * its rows, the choice, the number of events, the rejections and the warnings. */
FUNCTION(profile_finish) {
    profiler *from;
    PyObject *names;
    int keep_cells;
    hxs_profile_input input = {0};
    if (!PyArg_ParseTuple(args, "O&O!p", as_profiler, &from, &PyTuple_Type, &names, &keep_cells) ||
        !PyArg_ParseTuple(names, "zzzzz", &input.name, &input.lat, &input.lon, &input.time,
                          &input.asset))
        return NULL;
    from->profile->options.keep_cells = keep_cells;
    report *self;
    CALL(HXS_NEW(self, 1, err));
    OWNED PyObject *capsule = wrap(self, "report", destroy_report, names);
    if (!capsule)
        return NULL;
    CALL_WITHOUT_GIL(finish(self, from, input, err));
    const hxs_profile_result *result = self->result;
    return Py_BuildValue(
        "ONNlNN", capsule,
        list_of(result->resolutions, result->resolution_count, sizeof *result->resolutions,
                row_item),
        choice_object(&result->choice), result->events,
        list_of(self->rejections, result->input.rejection_count, sizeof *self->rejections,
                rejection_item),
        list_of(result->warnings.items, result->warnings.count, sizeof(char *), sentence_item));
}

static hxs_status render(char **out, const hxs_profile_result *result, const char *format,
                         int resolution, hxs_error *err) {
    if (strcmp(format, "json") == 0)
        return hxs_profile_to_json(out, result, err);
    if (strcmp(format, "table") == 0)
        return hxs_profile_to_table(out, result, err);
    if (strcmp(format, "html") == 0)
        return hxs_profile_to_html(out, result, err);
    if (strcmp(format, "geojson") == 0)
        return hxs_profile_to_geojson(out, result, resolution, err);
    return hxs_profile_to_csv(out, result, resolution, err);
}

FUNCTION(profile_render) {
    PyObject *capsule;
    const report *self;
    const char *format;
    int resolution = HXS_NO_RESOLUTION;
    if (!PyArg_ParseTuple(args, "Os|i", &capsule, &format, &resolution) ||
        !unwrap(capsule, "report", &self))
        return NULL;
    HXS_AUTO_FREE char *text = NULL;
    CALL_WITHOUT_GIL(render(&text, self->result, format, resolution, err));
    return text_object(text);
}

/* Takes rows of (resolution, active cells, hottest cell, hottest rate, fits), and the limits. */
FUNCTION(profile_choose) {
    PyObject *given;
    hxs_limits limits;
    if (!PyArg_ParseTuple(args, "O!O&", &PyTuple_Type, &given, as_limits, &limits))
        return NULL;
    Py_ssize_t count = PyTuple_Size(given);
    HXS_AUTO_FREE hxs_resolution_profile *rows = NULL;
    CALL(HXS_NEW(rows, count, err));
    for (Py_ssize_t i = 0; i < count; i++) {
        const char *cell;
        int fits;
        if (!PyArg_Parse(PyTuple_GetItem(given, i), "(ilsdp)", &rows[i].resolution,
                         &rows[i].active_cells, &cell, &rows[i].hottest_rate, &fits))
            return NULL;
        rows[i].fits = fits;
        /* The cell only adds to the wording, so made-up figures need no real one. */
        if (!hxs_cell_parse(&rows[i].hottest_cell, hxs_span_of(cell)))
            rows[i].hottest_cell = HXS_NO_CELL;
    }
    hxs_choice choice;
    CALL(hxs_profile_choose(&choice, rows, (size_t)count, &limits, err));
    return choice_object(&choice);
}

PyMethodDef profile_functions[] = {
    ENTRY(profile_new),    ENTRY(profile_add),    ENTRY(profile_save),   ENTRY(profile_merge),
    ENTRY(profile_finish), ENTRY(profile_render), ENTRY(profile_choose), {0}};
