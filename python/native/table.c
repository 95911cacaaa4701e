#include "table.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "profile/jobs.h"

static hxs_status check_table(table *self, hxs_error *err) {
    if (!self->columns[ROLE_LAT] || !self->columns[ROLE_LON])
        return HXS_FAIL(err, HXS_ERR_INPUT, "events need a latitude and a longitude");
    self->rows = self->columns[ROLE_LAT]->rows;
    for (size_t role = 0; role < self->choice.count; role++) {
        const column *each = self->columns[role];
        self->choice.name[role] = each ? "text" : NULL;
        if (each && each->rows != self->rows)
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "the columns must be of one length, but have %zu and %zu rows",
                            self->rows, each->rows);
    }
    return row_rules_init(&self->rules, &self->options, err);
}

int as_table(PyObject *object, void *pointer) {
    table *self = pointer;
    *self = (table){.options = SOURCE_OPTIONS_INIT};
    self->options.schema = &self->schema;
    PyObject *columns;
    if (!PyArg_ParseTuple(object, "O!O&zl", &PyTuple_Type, &columns, as_schema, &self->schema,
                          &self->options.date_order, &self->first_row))
        return false;
    self->choice.count = ROLE_FIELDS + self->schema.field_count;
    for (size_t role = 0; role < self->choice.count; role++) {
        PyObject *each = PyTuple_GetItem(columns, (Py_ssize_t)role);
        if (!each || !as_column(each, &self->columns[role]))
            return false;
    }
    hxs_error err;
    return check_table(self, &err) == HXS_OK || raise_error(&err);
}

void write_row_place(char *out, size_t size, row_place place, const void *context) {
    (void)context;
    snprintf(out, size, "row %" PRId64, place.offset);
}

/* Threads read slices in any order, so the date that shows whether days or months come first has
 * to be found beforehand. Only a date that starts with one or two digits can leave doubt. */
static void find_date_order(table *self) {
    const column *dates = self->columns[self->columns[ROLE_DATE] ? ROLE_DATE : ROLE_TIME];
    if (!dates || self->rules.date_order != HXS_ORDER_UNKNOWN)
        return;
    column_cursor cursor;
    column_cursor_start(&cursor, dates, 0);
    for (size_t row = 0; row < self->rows; row++) {
        hxs_span text = column_cursor_text(&cursor, row);
        hxs_time_reading reading = hxs_time_read(&(int64_t){0}, text, HXS_ORDER_UNKNOWN);
        if (reading == HXS_TIME_DAY_FIRST || reading == HXS_TIME_MONTH_FIRST) {
            self->rules.date_order =
                reading == HXS_TIME_DAY_FIRST ? HXS_DAY_FIRST : HXS_MONTH_FIRST;
            return;
        }
        if (reading == HXS_TIME_READ && text.size > 2 && isdigit((uint8_t)text.data[1]) &&
            isdigit((uint8_t)text.data[2]))
            return;
    }
}

typedef struct {
    table *of;
    size_t slice_rows;
    slice_visitor visit;
    void *context;
    row_tally *tallies; /* one for each walker */
    pthread_t python_thread;
    atomic_size_t next_row;
    atomic_bool has_failed;
} walk;

typedef struct {
    walk *shared;
    row_tally *tally;
    double *lat_deg, *lon_deg;
    int64_t *time_us;
    int32_t *asset_offsets;
    hxs_buffer asset_bytes;
    uint8_t *faults;
    row_batch batch;
} walker;

static void walker_free(walker *self) {
    void *arrays[] = {self->lat_deg, self->lon_deg, self->time_us, self->asset_offsets,
                      self->faults};
    for (size_t i = 0; i < HXS_COUNT_OF(arrays); i++)
        free(arrays[i]);
    hxs_buffer_free(&self->asset_bytes);
    row_batch_free(&self->batch);
}

/* False if they do not fit, which reading row by row then reports. */
static bool read_assets(hxs_texts *assets, walker *self, size_t first, size_t count) {
    hxs_buffer *bytes = &self->asset_bytes;
    column_cursor cursor;
    column_cursor_start(&cursor, self->shared->of->columns[ROLE_ASSET], first);
    bytes->size = 0;
    for (size_t i = 0; i < count; i++) {
        hxs_span text = column_cursor_text(&cursor, first + i);
        hxs_buffer_add(bytes, text.data, text.size);
        self->asset_offsets[i + 1] = (int32_t)bytes->size;
    }
    *assets = (hxs_texts){self->asset_offsets, hxs_buffer_span(bytes).data};
    return !bytes->failed && bytes->size <= INT32_MAX;
}

/* `typed` has those of the slice's columns that are numbers. */
static void read_row_by_row(walker *self, size_t first, const hxs_events *typed) {
    const table *of = self->shared->of;
    const void *numbers[ROLE_LIMIT] = {typed->lat_deg, typed->lon_deg, typed->time_us};
    column_cursor cursors[ROLE_LIMIT];
    hxs_span values[ROLE_LIMIT];
    size_t text_roles[ROLE_LIMIT], text_count = 0;
    for (size_t role = 0; role < ROLE_LIMIT; role++) {
        values[role] = (hxs_span){"", 0};
        if (of->columns[role] && !numbers[role]) {
            column_cursor_start(&cursors[text_count], of->columns[role], first);
            text_roles[text_count++] = role;
        }
    }
    for (size_t i = 0; i < typed->count; i++) {
        for (size_t text = 0; text < text_count; text++)
            values[text_roles[text]] = column_cursor_text(&cursors[text], first + i);
        row_numbers row = {typed->lat_deg ? typed->lat_deg + i : NULL,
                           typed->lon_deg ? typed->lon_deg + i : NULL,
                           typed->time_us ? typed->time_us + i : NULL};
        row_place place = {.offset = of->first_row + (int64_t)(first + i)};
        rows_add_typed(&self->batch, &row, values, &place);
        self->faults[i] = (uint8_t)self->batch.last_fault;
    }
}

static void reject_rows_without_ids(walker *self, const hxs_events *events) {
    for (size_t i = 0; i < events->count; i++) {
        if (hxs_text_at(events->id, i).size == 0 && !isnan(events->lat_deg[i])) {
            self->batch.lat_deg[i] = NAN;
            self->faults[i] = FAULT_NO_ID;
        }
    }
}

static hxs_status read_slice(table_slice *slice, walker *self, size_t count, hxs_error *err) {
    table *of = self->shared->of;
    const column *const *columns = of->columns;
    size_t first = slice->first_row;
    hxs_events *events = &slice->events;
    *events = (hxs_events){count, column_reals(columns[ROLE_LAT], first, count, self->lat_deg),
                           column_reals(columns[ROLE_LON], first, count, self->lon_deg)};
    if (columns[ROLE_TIME])
        events->time_us = column_times(columns[ROLE_TIME], first, count, self->time_us);
    rows_begin(&self->batch, &of->rules, &of->choice, NULL);
    bool is_plain = events->lat_deg && events->lon_deg && !of->needs_ids &&
                    (events->time_us || !columns[ROLE_TIME]) &&
                    (!columns[ROLE_ASSET] || read_assets(&events->asset, self, first, count));
    if (!is_plain || !rows_pass_whole(&self->batch, events)) {
        read_row_by_row(self, first, events);
        HXS_TRY(rows_finish(events, &self->batch, err));
        slice->faults = self->faults;
    }
    if (of->needs_ids)
        reject_rows_without_ids(self, events);
    tally_add(self->tally, &self->batch.tally);
    return HXS_OK;
}

static hxs_status take_slices(walker *self, hxs_error *err) {
    walk *shared = self->shared;
    size_t rows = shared->of->rows, most = HXS_MIN(shared->slice_rows, rows);
    HXS_TRY(HXS_NEW(self->lat_deg, most, err));
    HXS_TRY(HXS_NEW(self->lon_deg, most, err));
    HXS_TRY(HXS_NEW(self->time_us, most, err));
    HXS_TRY(HXS_NEW(self->asset_offsets, most + 1, err));
    HXS_TRY(HXS_NEW(self->faults, most, err));
    while (!shared->has_failed) {
        table_slice slice = {atomic_fetch_add(&shared->next_row, most)};
        if (slice.first_row >= rows)
            break;
        if (slice.first_row > 0 && pthread_equal(pthread_self(), shared->python_thread))
            HXS_TRY(check_signals(err));
        HXS_TRY(read_slice(&slice, self, HXS_MIN(most, rows - slice.first_row), err));
        HXS_TRY(shared->visit(&slice, shared->context, err));
    }
    return HXS_OK;
}

static hxs_status work(void *context, size_t number, hxs_error *err) {
    walk *shared = context;
    HXS_AUTO(walker_free) walker self = {shared, &shared->tallies[number]};
    hxs_status status = take_slices(&self, err);
    if (status != HXS_OK)
        shared->has_failed = true;
    return status;
}

hxs_status table_walk(table *self, size_t slice_rows, int threads, slice_visitor visit,
                      void *context, hxs_error *err) {
    if (self->rows == 0)
        return HXS_OK;
    find_date_order(self);
    size_t slices = (self->rows + slice_rows - 1) / slice_rows;
    size_t walkers = slices == 1 ? 1 : HXS_MIN(slices, (size_t)hxs_threads_or_cores(threads));
    HXS_AUTO_FREE row_tally *tallies = NULL;
    HXS_TRY(HXS_NEW(tallies, walkers, err));
    walk shared = {self, slice_rows, visit, context, tallies, pthread_self()};
    HXS_TRY(hxs_run_jobs(work, &shared, walkers, (int)walkers, err));
    for (size_t i = 0; i < walkers; i++)
        tally_add(&self->tally, &tallies[i]);
    return HXS_OK;
}

static PyObject *column_index(const void *index) {
    int at = *(const int *)index;
    return at == NO_COLUMN ? Py_NewRef(Py_None) : PyLong_FromLong(at);
}

/* The index of each role's column among the names, or None. */
FUNCTION(choose_columns) {
    PyObject *given;
    hxs_schema schema;
    source_options options = SOURCE_OPTIONS_INIT;
    int wants[4];
    if (!PyArg_ParseTuple(args, "O!(zzzzzzz)(pppp)O&", &PyList_Type, &given, &options.lat,
                          &options.lon, &options.time, &options.asset, &options.id, &options.tile,
                          &options.tile_version, &wants[0], &wants[1], &wants[2], &wants[3],
                          as_schema, &schema))
        return NULL;
    options.wanted = wants[0] * SOURCE_TIME | wants[1] * SOURCE_ASSET | wants[2] * SOURCE_ID |
                     wants[3] * SOURCE_TILES;
    options.schema = &schema;
    HXS_AUTO(name_list_free) name_list names = {0};
    for (Py_ssize_t i = 0; i < PyList_Size(given); i++) {
        const char *name = PyUnicode_AsUTF8AndSize(PyList_GetItem(given, i), NULL);
        if (!name)
            return NULL;
        CALL(name_list_add(&names, hxs_span_of(name), err));
    }
    HXS_AUTO(column_choice_free) column_choice choice = {0};
    CALL(columns_choose(&choice, names.list, 0, &options, err));
    return list_of(choice.index, choice.count, sizeof *choice.index, column_index);
}

PyMethodDef table_functions[] = {ENTRY(choose_columns), {0}};
