/* The Arrow C data and stream interfaces. Their specification fixes these layouts. */
#ifndef HXS_PYTHON_ARROW_H
#define HXS_PYTHON_ARROW_H

#include <stdint.h>

enum { ARROW_NULLABLE = 2 };

typedef struct arrow_schema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct arrow_schema **children, *dictionary;
    void (*release)(struct arrow_schema *);
    void *private_data;
} arrow_schema;

typedef struct arrow_array {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct arrow_array **children, *dictionary;
    void (*release)(struct arrow_array *);
    void *private_data;
} arrow_array;

typedef struct arrow_stream {
    int (*get_schema)(struct arrow_stream *, arrow_schema *);
    int (*get_next)(struct arrow_stream *, arrow_array *);
    const char *(*get_last_error)(struct arrow_stream *);
    void (*release)(struct arrow_stream *);
    void *private_data;
} arrow_stream;

/* An entry of a string view array. A text of up to 12 bytes lies in place, from `prefix` on. */
typedef struct {
    int32_t size;
    char prefix[4];
    int32_t buffer, offset;
} arrow_view;

static inline void arrow_schema_release(arrow_schema *schema) {
    if (schema->release)
        schema->release(schema);
}

static inline void arrow_array_release(arrow_array *array) {
    if (array->release)
        array->release(array);
}

#endif
