/* Applying batches of events to a store. */
#include <math.h>

#include "table.h"

/* Each slice is one durable write, so they are large. */
enum { SLICE_ROWS = 1 << 18 };

static int as_consumer(PyObject *object, void *consumer) {
    return unwrap(object, "consumer", consumer);
}

static void destroy_consumer(void *consumer) {
    hxs_consumer_free(consumer);
}

FUNCTION(consumer_new) {
    PyObject *capsule;
    hxs_store *store;
    if (!PyArg_ParseTuple(args, "O", &capsule) || !as_store(capsule, &store))
        return NULL;
    hxs_consumer *consumer;
    CALL_WITHOUT_GIL(hxs_consumer_new(&consumer, store, err));
    return wrap(consumer, "consumer", destroy_consumer, capsule);
}

FUNCTION(consumer_partition) {
    hxs_consumer *consumer;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", as_consumer, &consumer, &name))
        return NULL;
    int32_t index;
    CALL(hxs_consumer_partition(&index, consumer, name, err));
    return PyLong_FromLong(index);
}

typedef struct {
    hxs_consumer *consumer; /* NULL to check the events without applying them */
    table events;
    const column *partition_column, *offset_column;
    const int64_t *offsets;
    int64_t *scratch;
    int32_t *partitions;
    uint8_t *outcomes;
} batch;

static void batch_free(batch *self) {
    free(self->scratch);
    free(self->partitions);
    free(self->outcomes);
}

static hxs_status read_places(batch *self, hxs_error *err) {
    size_t rows = self->events.rows;
    if (!self->offset_column || rows == 0)
        return HXS_OK;
    HXS_TRY(HXS_NEW(self->scratch, rows, err));
    HXS_TRY(HXS_NEW(self->partitions, rows, err));
    const int64_t *partitions = NULL;
    if (self->partition_column && self->partition_column->rows == rows &&
        self->offset_column->rows == rows)
        partitions = column_wholes(self->partition_column, 0, rows, self->scratch);
    for (size_t row = 0; partitions && row < rows; row++)
        self->partitions[row] =
            (uint64_t)partitions[row] <= INT32_MAX ? (int32_t)partitions[row] : -1;
    if (partitions && (self->offsets = column_wholes(self->offset_column, 0, rows, self->scratch)))
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "partitions and offsets must each have an integer for all %zu events", rows);
}

static hxs_outcome outcome_of(row_fault fault) {
    bool is_time =
        fault == FAULT_TIME || fault == FAULT_AMBIGUOUS_DATE || fault == FAULT_DATE_ORDER;
    return fault == FAULT_NO_ID ? HXS_REJECTED_NO_ID
           : is_time            ? HXS_REJECTED_VALUE
                                : HXS_REJECTED_POSITION;
}

static hxs_status apply_slice(table_slice *slice, void *context, hxs_error *err) {
    batch *self = context;
    hxs_events *events = &slice->events;
    uint8_t *outcomes = self->outcomes + slice->first_row;
    if (self->offsets) {
        events->partition = self->partitions + slice->first_row;
        events->offset = self->offsets + slice->first_row;
    }
    HXS_TRY(self->consumer ? hxs_consumer_apply(outcomes, self->consumer, events, err)
                           : hxs_consumer_check(outcomes, &self->events.schema, events, err));
    for (size_t i = 0; slice->faults && i < events->count; i++)
        if (isnan(events->lat_deg[i]))
            outcomes[i] = (uint8_t)outcome_of(slice->faults[i]);
    return HXS_OK;
}

static hxs_status apply_batch(batch *self, hxs_error *err) {
    HXS_TRY(HXS_NEW(self->outcomes, self->events.rows, err));
    HXS_TRY(read_places(self, err));
    return table_walk(&self->events, SLICE_ROWS, 1, apply_slice, self, err);
}

/* One hxs_outcome a byte. Without a consumer it only checks the events. */
FUNCTION(consumer_apply) {
    HXS_AUTO(batch_free) batch self = {0};
    PyObject *consumer;
    int needs_ids;
    if (!PyArg_ParseTuple(args, "OO&O&O&p", &consumer, as_table, &self.events, as_column,
                          &self.partition_column, as_column, &self.offset_column, &needs_ids) ||
        (consumer != Py_None && !as_consumer(consumer, &self.consumer)))
        return NULL;
    self.events.needs_ids = needs_ids;
    CALL_WITHOUT_GIL(apply_batch(&self, err));
    return PyBytes_FromStringAndSize((char *)self.outcomes, (Py_ssize_t)self.events.rows);
}

FUNCTION(consumer_skip_to) {
    hxs_consumer *consumer;
    int partition;
    long offset;
    if (!PyArg_ParseTuple(args, "O&il", as_consumer, &consumer, &partition, &offset))
        return NULL;
    hxs_consumer_skip_to(consumer, partition, offset);
    Py_RETURN_NONE;
}

FUNCTION(consumer_mark_end) {
    hxs_consumer *consumer;
    int partition;
    long end_offset, time_us;
    if (!PyArg_ParseTuple(args, "O&ill", as_consumer, &consumer, &partition, &end_offset, &time_us))
        return NULL;
    hxs_consumer_mark_end(consumer, partition, end_offset, time_us);
    Py_RETURN_NONE;
}

FUNCTION(consumer_complete) {
    hxs_consumer *consumer;
    int partition;
    if (!PyArg_ParseTuple(args, "O&i", as_consumer, &consumer, &partition))
        return NULL;
    hxs_consumer_complete(consumer, partition);
    Py_RETURN_NONE;
}

FUNCTION(consumer_commit) {
    hxs_consumer *consumer;
    if (!PyArg_ParseTuple(args, "O&", as_consumer, &consumer))
        return NULL;
    CALL_WITHOUT_GIL(hxs_consumer_commit(consumer, err));
    Py_RETURN_NONE;
}

FUNCTION(consumer_expire) {
    hxs_consumer *consumer;
    if (!PyArg_ParseTuple(args, "O&", as_consumer, &consumer))
        return NULL;
    bool more;
    CALL_WITHOUT_GIL(hxs_consumer_expire(&more, consumer, err));
    return PyBool_FromLong(more);
}

PyMethodDef consumer_functions[] = {
    ENTRY(consumer_new),     ENTRY(consumer_partition), ENTRY(consumer_apply),
    ENTRY(consumer_skip_to), ENTRY(consumer_mark_end),  ENTRY(consumer_complete),
    ENTRY(consumer_commit),  ENTRY(consumer_expire),    {0}};
