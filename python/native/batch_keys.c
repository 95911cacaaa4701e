/* Keying a whole table, straight into the memory that NumPy, Arrow or Polars will use. */
#include "table.h"

/* A slice is a whole number of validity bytes. A view's offset has 31 bits. */
enum { SLICE_ROWS = 1 << 13, BLOCK_ROWS = 1024, VIEW_BUFFER_ROWS = 1 << 26 };

typedef enum { FORM_PADDED, FORM_OFFSETS, FORM_VIEWS } key_form;

/* Keys lie `width` bytes apart, padded with zeros, until FORM_OFFSETS closes the gaps. */
typedef struct {
    const hxs_layout *layout;
    key_form form;
    size_t rows, width;
    char *memory; /* the offsets or views, the texts, and the validity bits */
    char *texts;
    uint8_t *validity;
    atomic_int_fast64_t null_count;
    atomic_bool has_gaps;
} key_array;

static void key_array_free(key_array *self) {
    free(self->memory);
}

static size_t longest_key(const hxs_layout *layout) {
    char text[HXS_KEY_SIZE];
    int32_t most_buckets = 0;
    for (size_t i = 0; i < layout->salt_count; i++)
        most_buckets = HXS_MAX(most_buckets, layout->salts[i].buckets);
    hxs_cell finest = (hxs_cell)HXS_MAX(layout->resolution, layout->target) << 52 | 1;
    bool is_bare = layout->bare_keys && layout->target == HXS_NO_TARGET;
    return hxs_key_format(text, (hxs_key){finest, most_buckets - 1, is_bare});
}

static hxs_status allocate(key_array *self, hxs_error *err) {
    size_t index_size = self->form == FORM_VIEWS     ? self->rows * sizeof(arrow_view)
                        : self->form == FORM_OFFSETS ? (self->rows + 1) * sizeof(int64_t)
                                                     : 0;
    HXS_TRY(HXS_NEW_UNSET(self->memory, index_size + self->rows * self->width + self->rows / 8 + 1,
                          err));
    if (self->form == FORM_OFFSETS)
        *(int64_t *)self->memory = 0;
    self->texts = self->memory + index_size;
    self->validity = (uint8_t *)self->texts + self->rows * self->width;
    return HXS_OK;
}

static void write_block(key_array *self, size_t first, const hxs_key *keys, size_t count) {
    /* Each key's NUL lands where the next one starts, which may be another thread's memory. */
    char block[BLOCK_ROWS * HXS_KEY_SIZE];
    size_t width = self->width, nulls = 0, short_keys = 0;
    uint8_t sizes[BLOCK_ROWS];
    for (size_t i = 0; i < count; i++) {
        size_t size = sizes[i] = (uint8_t)hxs_key_format(block + i * width, keys[i]);
        if (size < width) {
            memset(block + i * width + size, 0, width - size);
            short_keys++;
            nulls += size == 0;
        }
    }
    memcpy(self->texts + first * width, block, count * width);
    memset(self->validity + first / 8, 0xff, (count + 7) / 8);
    for (size_t i = 0; nulls > 0 && i < count; i++)
        self->validity[(first + i) / 8] &= (uint8_t)~((sizes[i] == 0) << i % 8);
    for (size_t i = 0; self->form == FORM_OFFSETS && i < count; i++)
        ((int64_t *)self->memory)[first + i + 1] = (int64_t)((first + i) * width + sizes[i]);
    for (size_t i = 0; self->form == FORM_VIEWS && i < count; i++) {
        arrow_view view = {sizes[i], .buffer = (int32_t)(first / VIEW_BUFFER_ROWS),
                           .offset = (int32_t)((first + i) % VIEW_BUFFER_ROWS * width)};
        memcpy(view.prefix, block + i * width, sizeof view.prefix);
        ((arrow_view *)self->memory)[first + i] = sizes[i] ? view : (arrow_view){0};
    }
    if (short_keys > 0) {
        self->has_gaps = true;
        self->null_count += (int64_t)nulls;
    }
}

static hxs_status key_slice(table_slice *slice, void *context, hxs_error *err) {
    key_array *self = context;
    const hxs_events *all = &slice->events;
    for (size_t at = 0; at < all->count; at += BLOCK_ROWS) {
        hxs_events block = {HXS_MIN(all->count - at, (size_t)BLOCK_ROWS), all->lat_deg + at,
                            all->lon_deg + at};
        if (all->asset.offsets)
            block.asset = (hxs_texts){all->asset.offsets + at, all->asset.bytes};
        hxs_key keys[BLOCK_ROWS];
        HXS_TRY(hxs_layout_keys(keys, self->layout, &block, err));
        write_block(self, slice->first_row + at, keys, block.count);
    }
    return HXS_OK;
}

static void close_gaps(key_array *self) {
    int64_t *offsets = (int64_t *)self->memory;
    for (size_t row = 0; row < self->rows; row++) {
        size_t start = row * self->width, size = (size_t)offsets[row + 1] - start;
        memmove(self->texts + offsets[row], self->texts + start, size);
        offsets[row + 1] = offsets[row] + (int64_t)size;
    }
}

static hxs_status fill(key_array *self, table *events, int threads, hxs_error *err) {
    self->rows = events->rows;
    self->width = longest_key(self->layout);
    HXS_TRY(allocate(self, err));
    HXS_TRY(table_walk(events, SLICE_ROWS, threads, key_slice, self, err));
    if (self->form == FORM_OFFSETS && self->has_gaps)
        close_gaps(self);
    return tally_judge(&events->tally, false, write_row_place, NULL, err);
}

static PyObject *key_list(const key_array *self) {
    PyObject *list = PyList_New((Py_ssize_t)self->rows);
    for (size_t row = 0; list && row < self->rows; row++) {
        const char *text = self->texts + row * self->width;
        Py_ssize_t size = (Py_ssize_t)strnlen(text, self->width);
        PyObject *key = size ? PyBytes_FromStringAndSize(text, size) : Py_NewRef(Py_None);
        if (!key || PyList_SetItem(list, (Py_ssize_t)row, key) != 0)
            Py_CLEAR(list);
    }
    return list;
}

/* ---- Handing the keys over through the Arrow C data interface ---- */

static void release_keys(arrow_array *array) {
    key_array_free(array->private_data);
    free(array->private_data);
    free((void *)array->buffers);
    array->release = NULL;
}

static void release_key_schema(arrow_schema *schema) {
    schema->release = NULL;
}

static void destroy_array(void *array) {
    arrow_array_release(array);
    free(array);
}

/* On success the array owns the keys' memory. */
static hxs_status export_keys(arrow_array **out, key_array *self, hxs_error *err) {
    size_t pieces = self->form == FORM_VIEWS ? self->rows / VIEW_BUFFER_ROWS + 1 : 1;
    HXS_AUTO_FREE key_array *held = NULL;
    HXS_AUTO_FREE const void **buffers = NULL;
    HXS_TRY(HXS_NEW(held, 1, err));
    HXS_TRY(HXS_NEW(buffers, 3 + 2 * pieces, err));
    HXS_TRY(HXS_NEW(*out, 1, err));
    /* Views end with one more buffer, of the pieces' sizes. It lies behind the pointers. */
    int64_t *sizes = (int64_t *)(buffers + 3 + pieces);
    buffers[0] = self->null_count > 0 ? self->validity : NULL;
    buffers[1] = self->memory;
    for (size_t i = 0, first = 0; i < pieces; i++, first += VIEW_BUFFER_ROWS) {
        buffers[2 + i] = self->texts + first * self->width;
        sizes[i] = (int64_t)(HXS_MIN(self->rows - first, (size_t)VIEW_BUFFER_ROWS) * self->width);
    }
    buffers[2 + pieces] = sizes;
    *held = (key_array){.memory = self->memory};
    **out = (arrow_array){.length = (int64_t)self->rows,
                          .null_count = self->null_count,
                          .n_buffers = self->form == FORM_VIEWS ? 3 + (int64_t)pieces : 3,
                          .buffers = buffers,
                          .release = release_keys,
                          .private_data = held};
    self->memory = NULL;
    held = NULL;
    buffers = NULL;
    return HXS_OK;
}

static PyObject *key_capsules(key_array *self) {
    arrow_schema *schema;
    arrow_array *array;
    CALL(HXS_NEW(schema, 1, err));
    *schema = (arrow_schema){self->form == FORM_VIEWS ? "vu" : "U", "key", .flags = ARROW_NULLABLE,
                             .release = release_key_schema};
    OWNED PyObject *schema_capsule = wrap(schema, "arrow_schema", free, NULL);
    if (!schema_capsule)
        return NULL;
    CALL(export_keys(&array, self, err));
    return Py_BuildValue("ON", schema_capsule, wrap(array, "arrow_array", destroy_array, NULL));
}

/* As a "list", as "padded" bytes and their width, or as the capsules of "offsets" or "views". */
FUNCTION(layout_keys) {
    HXS_AUTO(key_array_free) key_array self = {0};
    table events;
    const char *form;
    int threads;
    if (!PyArg_ParseTuple(args, "O&O&is", as_layout, &self.layout, as_table, &events, &threads,
                          &form))
        return NULL;
    self.form = !strcmp(form, "views")     ? FORM_VIEWS
                : !strcmp(form, "offsets") ? FORM_OFFSETS
                                           : FORM_PADDED;
    CALL_WITHOUT_GIL(fill(&self, &events, threads, err));
    if (self.form != FORM_PADDED)
        return key_capsules(&self);
    if (strcmp(form, "list") == 0)
        return key_list(&self);
    Py_ssize_t size = (Py_ssize_t)(self.rows * self.width);
    return Py_BuildValue("Nn", PyByteArray_FromStringAndSize(self.texts, size),
                         (Py_ssize_t)self.width);
}

PyMethodDef batch_key_functions[] = {ENTRY(layout_keys), {0}};
