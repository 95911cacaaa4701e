#include "column.h"

#include <math.h>
#include <stdio.h>

#include "base/timestamp.h"

static const struct {
    const char *format; /* one that ends in a colon may go on with a time zone */
    value_type type;
} plain_types[] = {
    {"n", {KIND_NULL}},
    {"b", {KIND_BOOL}},
    {"c", {KIND_SIGNED, 1}},
    {"s", {KIND_SIGNED, 2}},
    {"i", {KIND_SIGNED, 4}},
    {"l", {KIND_SIGNED, 8}},
    {"C", {KIND_UNSIGNED, 1}},
    {"S", {KIND_UNSIGNED, 2}},
    {"I", {KIND_UNSIGNED, 4}},
    {"L", {KIND_UNSIGNED, 8}},
    {"f", {KIND_FLOAT, 4}},
    {"g", {KIND_FLOAT, 8}},
    {"u", {KIND_TEXT, 4}},
    {"z", {KIND_TEXT, 4}},
    {"U", {KIND_TEXT, 8}},
    {"Z", {KIND_TEXT, 8}},
    {"vu", {KIND_TEXT_VIEW}},
    {"vz", {KIND_TEXT_VIEW}},
    /* Arrow counts from the epoch in UTC whatever the zone, and no zone is taken as UTC. */
    {"tss:", {KIND_TIME, 8, .unit_ns = 1000000000}},
    {"tsm:", {KIND_TIME, 8, .unit_ns = 1000000}},
    {"tsu:", {KIND_TIME, 8, .unit_ns = 1000}},
    {"tsn:", {KIND_TIME, 8, .unit_ns = 1}},
    {"tdm", {KIND_TIME, 8, .unit_ns = 1000000}},
    {"tdD", {KIND_TIME, 4, .unit_ns = 86400 * INT64_C(1000000000)}},
};

/* "precision,scale" or "precision,scale,bits". */
static bool parse_decimal(value_type *type, const char *format) {
    const char *comma = strchr(format, ',');
    char *end = NULL;
    long scale = comma ? strtol(comma + 1, &end, 10) : -1;
    long bits = end && *end == ',' ? strtol(end + 1, NULL, 10) : 128;
    *type = (value_type){KIND_DECIMAL, (int)(bits / 8), (int)scale};
    return scale >= 0 && scale <= 38 && bits <= 128;
}

static hxs_status parse_type(value_type *type, const char *format, hxs_error *err) {
    for (size_t i = 0; i < HXS_COUNT_OF(plain_types); i++) {
        if (strncmp(format, plain_types[i].format, strlen("tss:")) == 0) {
            *type = plain_types[i].type;
            return HXS_OK;
        }
    }
    if (strncmp(format, "w:", 2) == 0) {
        *type = (value_type){KIND_FIXED_TEXT, (int)strtol(format + 2, NULL, 10)};
        return HXS_OK;
    }
    if (strncmp(format, "d:", 2) == 0 && parse_decimal(type, format + 2))
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "the Arrow type '%s' cannot be read; cast it to numbers, strings or timestamps",
                    format);
}

hxs_status column_init(column *self, const arrow_schema *schema, hxs_error *err) {
    if (schema->dictionary) {
        HXS_TRY(parse_type(&self->index_type, schema->format, err));
        schema = schema->dictionary;
    }
    return parse_type(&self->type, schema->dictionary ? "nested dictionary" : schema->format, err);
}

hxs_status column_append(column *self, arrow_array *array, hxs_error *err) {
    hxs_status status = HXS_GROW(self->chunks, self->chunk_capacity, self->chunk_count + 1, err);
    if (status != HXS_OK || array->length == 0) {
        arrow_array_release(array);
        return status;
    }
    self->chunks[self->chunk_count++] = (column_chunk){self->rows, *array};
    self->rows += (size_t)array->length;
    array->release = NULL;
    return HXS_OK;
}

void column_free(column *self) {
    for (size_t i = 0; i < self->chunk_count; i++)
        arrow_array_release(&self->chunks[i].array);
    free(self->chunks);
}

static const column_chunk *chunk_of(const column *self, size_t row) {
    const column_chunk *chunk = self->chunks;
    for (size_t count = self->chunk_count; count > 1; count -= count / 2)
        chunk += chunk[count / 2].first_row <= row ? count / 2 : 0;
    return chunk;
}

static inline bool bit_at(const void *bits, size_t at) {
    return ((const uint8_t *)bits)[at / 8] >> at % 8 & 1;
}

static inline bool has_nulls(const arrow_array *array) {
    return array->null_count != 0 && array->buffers[0];
}

static inline int64_t whole_at(value_type type, const void *values, size_t at) {
    bool is_unsigned = type.kind == KIND_UNSIGNED;
    switch (type.width) {
    case 1:
        return is_unsigned ? ((const uint8_t *)values)[at] : ((const int8_t *)values)[at];
    case 2:
        return is_unsigned ? ((const uint16_t *)values)[at] : ((const int16_t *)values)[at];
    case 4:
        return is_unsigned ? (int64_t)((const uint32_t *)values)[at]
                           : ((const int32_t *)values)[at];
    default:
        return ((const int64_t *)values)[at];
    }
}

static inline double real_at(value_type type, const void *values, size_t at) {
    if (type.kind == KIND_FLOAT)
        return type.width == 4 ? ((const float *)values)[at] : ((const double *)values)[at];
    int64_t whole = whole_at(type, values, at);
    return type.kind == KIND_UNSIGNED ? (double)(uint64_t)whole : (double)whole;
}

/* NumPy's "not a time" is HXS_NO_TIME in every unit. */
static inline int64_t time_of_count(int64_t count, int64_t unit_ns) {
    int64_t time_us;
    if (unit_ns == 1)
        return count == HXS_NO_TIME ? count : count / 1000 - (count % 1000 < 0);
    return __builtin_mul_overflow(count, unit_ns / 1000, &time_us) ? HXS_NO_TIME : time_us;
}

/* The next whole number shows what unit the fraction is of. */
static int64_t time_of_real(double number) {
    if (!(fabs(number) < 9e18))
        return HXS_NO_TIME;
    int64_t whole = (int64_t)number;
    int64_t whole_us = hxs_time_from_integer(whole), next_us = hxs_time_from_integer(whole + 1);
    return whole_us + llround((number - (double)whole) * ((double)next_us - (double)whole_us));
}

/* Converts `count` values, from index `at`, into eight bytes each. */
typedef void (*converter)(void *out, value_type type, const void *values, size_t at, size_t count);

static void to_reals(void *out, value_type type, const void *values, size_t at, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((double *)out)[i] = real_at(type, values, at + i);
}

static void to_wholes(void *out, value_type type, const void *values, size_t at, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((int64_t *)out)[i] = whole_at(type, values, at + i);
}

static void to_times(void *out, value_type type, const void *values, size_t at, size_t count) {
    int64_t *times = out;
    if (type.kind == KIND_FLOAT)
        for (size_t i = 0; i < count; i++)
            times[i] = time_of_real(real_at(type, values, at + i));
    else if (type.kind == KIND_TIME)
        for (size_t i = 0; i < count; i++)
            times[i] = time_of_count(whole_at(type, values, at + i), type.unit_ns);
    else
        for (size_t i = 0; i < count; i++)
            times[i] = hxs_time_from_integer(whole_at(type, values, at + i));
}

typedef struct {
    converter convert;
    bool is_as_stored;
    union {
        double real;
        int64_t whole;
    } null;
} reading;

static const void *read_rows(const column *self, size_t first, size_t count, void *scratch,
                             reading how) {
    if (self->index_type.kind != KIND_NULL)
        return NULL;
    const column_chunk *chunk = chunk_of(self, first);
    for (size_t done = 0; done < count; chunk++) {
        const arrow_array *array = &chunk->array;
        size_t skipped = first + done - chunk->first_row, at = (size_t)array->offset + skipped;
        size_t run = HXS_MIN(count - done, (size_t)array->length - skipped);
        if (how.is_as_stored && run == count && !has_nulls(array))
            return (const int64_t *)array->buffers[1] + at;
        int64_t *out = (int64_t *)scratch + done;
        how.convert(out, self->type, array->buffers[1], at, run);
        for (size_t i = 0; has_nulls(array) && i < run; i++)
            if (!bit_at(array->buffers[0], at + i))
                memcpy(out + i, &how.null, sizeof how.null);
        done += run;
    }
    return scratch;
}

static bool is_whole(value_type type) {
    return type.kind == KIND_SIGNED || type.kind == KIND_UNSIGNED;
}

const double *column_reals(const column *self, size_t first, size_t count, double *scratch) {
    value_type type = self->type;
    reading how = {to_reals, type.kind == KIND_FLOAT && type.width == 8, {.real = NAN}};
    bool is_number = is_whole(type) || type.kind == KIND_FLOAT;
    return is_number ? read_rows(self, first, count, scratch, how) : NULL;
}

const int64_t *column_times(const column *self, size_t first, size_t count, int64_t *scratch) {
    value_type type = self->type;
    reading how = {to_times, type.unit_ns == 1000, {.whole = HXS_NO_TIME}};
    bool is_number = is_whole(type) || type.kind == KIND_FLOAT || type.kind == KIND_TIME;
    return is_number ? read_rows(self, first, count, scratch, how) : NULL;
}

const int64_t *column_wholes(const column *self, size_t first, size_t count, int64_t *scratch) {
    reading how = {to_wholes, self->type.width == 8, {.whole = -1}};
    return is_whole(self->type) ? read_rows(self, first, count, scratch, how) : NULL;
}

static hxs_span decimal_text(char out[VALUE_TEXT_SIZE], __int128 value, int scale) {
    char *end = out + VALUE_TEXT_SIZE, *at = end;
    unsigned __int128 rest = value < 0 ? -(unsigned __int128)value : (unsigned __int128)value;
    for (int place = 0; rest > 0 || place <= scale; place++) {
        if (place == scale && scale > 0)
            *--at = '.';
        /* Dividing 128 bits is a slow call, and few values need it. */
        unsigned __int128 tens = rest >> 64 ? rest / 10 : (uint64_t)rest / 10;
        *--at = (char)('0' + (rest - tens * 10));
        rest = tens;
    }
    if (value < 0)
        *--at = '-';
    return (hxs_span){at, (size_t)(end - at)};
}

hxs_span real_text(char out[VALUE_TEXT_SIZE], double value) {
    if (isnan(value))
        return (hxs_span){"", 0};
    if (fabs(value) < 9e18 && value == trunc(value))
        return decimal_text(out, (int64_t)value, 0);
    for (int digits = 15;; digits++) {
        int size = snprintf(out, VALUE_TEXT_SIZE, "%.*g", digits, value);
        if (digits == 17 || strtod(out, NULL) == value)
            return (hxs_span){out, (size_t)size};
    }
}

static inline hxs_span view_text(const arrow_array *array, size_t at) {
    const arrow_view *view = (const arrow_view *)array->buffers[1] + at;
    const char *data = view->size <= 12
                           ? (const char *)view + offsetof(arrow_view, prefix)
                           : (const char *)array->buffers[2 + view->buffer] + view->offset;
    return (hxs_span){data, (size_t)view->size};
}

static hxs_span number_text(char out[VALUE_TEXT_SIZE], value_type type, const char *values,
                            size_t at) {
    if (type.kind == KIND_FLOAT)
        return real_text(out, real_at(type, values, at));
    if (type.kind == KIND_TIME) {
        int64_t time_us = time_of_count(whole_at(type, values, at), type.unit_ns);
        return hxs_span_of(time_us == HXS_NO_TIME ? "" : hxs_time_format(out, time_us));
    }
    __int128 value;
    if (type.width == sizeof value)
        memcpy(&value, values + at * sizeof value, sizeof value);
    else if (type.kind == KIND_UNSIGNED)
        value = (uint64_t)whole_at(type, values, at);
    else
        value = whole_at(type, values, at);
    return decimal_text(out, value, type.scale);
}

static inline bool is_null_at(const arrow_array *array, size_t at) {
    return has_nulls(array) && !bit_at(array->buffers[0], at);
}

void column_cursor_start(column_cursor *cursor, const column *self, size_t row) {
    cursor->of = self;
    cursor->chunk = chunk_of(self, row);
}

hxs_span column_cursor_text(column_cursor *cursor, size_t row) {
    while (row - cursor->chunk->first_row >= (size_t)cursor->chunk->array.length)
        cursor->chunk++;
    const arrow_array *array = &cursor->chunk->array;
    value_type type = cursor->of->type, index_type = cursor->of->index_type;
    size_t at = (size_t)array->offset + row - cursor->chunk->first_row;
    if (type.kind == KIND_NULL || is_null_at(array, at))
        return (hxs_span){"", 0};
    if (index_type.kind != KIND_NULL) {
        at = (size_t)(array->dictionary->offset + whole_at(index_type, array->buffers[1], at));
        array = array->dictionary;
        if (is_null_at(array, at))
            return (hxs_span){"", 0};
    }
    const char *values = array->buffers[1];
    switch (type.kind) {
    case KIND_TEXT: {
        int64_t start = whole_at(type, values, at), end = whole_at(type, values, at + 1);
        const char *data = end > start ? (const char *)array->buffers[2] + start : "";
        return (hxs_span){data, (size_t)(end - start)};
    }
    case KIND_TEXT_VIEW:
        return view_text(array, at);
    case KIND_FIXED_TEXT:
        return (hxs_span){values + at * (size_t)type.width, (size_t)type.width};
    case KIND_BOOL:
        return hxs_span_of(bit_at(values, at) ? "true" : "false");
    default:
        return number_text(cursor->text, type, values, at);
    }
}
