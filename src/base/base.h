/* Errors, allocation and clocks, for every part of the library and the command. */
#ifndef HXS_BASE_H
#define HXS_BASE_H

#include <hexshift/events.h>

#include <stdlib.h>
#include <string.h>

#define HXS_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HXS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HXS_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HXS_US_PER_S INT64_C(1000000)
#define HXS_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Returns on failure. Hold resources in HXS_AUTO variables, or use one cleanup label instead. */
#define HXS_TRY(call)                                                                              \
    do {                                                                                           \
        hxs_status tried_ = (call);                                                                \
        if (tried_ != HXS_OK)                                                                      \
            return tried_;                                                                         \
    } while (0)

/* Calls release(&variable) when the variable leaves its scope. */
#define HXS_AUTO(release) __attribute__((cleanup(release)))

/* For a pointer from malloc(). */
#define HXS_AUTO_FREE HXS_AUTO(hxs_free_pointer)
static inline void hxs_free_pointer(void *pointer) {
    free(*(void **)pointer);
}

/* Fills in *err and yields the status. A macro, so that analysers see the value. */
#define HXS_FAIL(err, status, ...) (hxs_error_set((err), (status), __VA_ARGS__), (status))
#define HXS_FAIL_MEMORY(err) HXS_FAIL((err), HXS_ERR_MEMORY, "out of memory")
void hxs_error_set(hxs_error *err, hxs_status status, const char *format, ...) HXS_PRINTF(3);

/* Puts "<context>: " before the message. */
void hxs_error_prefix(hxs_error *err, const char *format, ...) HXS_PRINTF(2);

/* Points `pointer` at `count` zeroed items, or fails. Zero items still give a pointer. */
#define HXS_NEW(pointer, count, err)                                                               \
    (((pointer) = calloc(HXS_MAX((size_t)(count), 1), sizeof *(pointer))) ? HXS_OK                 \
                                                                          : HXS_FAIL_MEMORY(err))

/* As malloc() and calloc(), on huge pages if it is large: those save most page faults and TLB
 * misses. HXS_NEW_UNSET leaves the items as they are, and their memory untouched. */
void *hxs_malloc_large(size_t size);
void *hxs_calloc_large(size_t count, size_t item_size);
#define HXS_NEW_LARGE(pointer, count, err)                                                         \
    (((pointer) = hxs_calloc_large((count), sizeof *(pointer))) ? HXS_OK : HXS_FAIL_MEMORY(err))
#define HXS_NEW_UNSET(pointer, count, err)                                                         \
    (((pointer) = hxs_malloc_large((count) * sizeof *(pointer))) ? HXS_OK : HXS_FAIL_MEMORY(err))

/* Grows the array `pointer`, of size_t `capacity`, to hold `needed` items, or fails and keeps it.
 */
#define HXS_GROW(pointer, capacity, needed, err)                                                   \
    ((pointer) && (size_t)(needed) <= (capacity)                                                   \
         ? HXS_OK                                                                                  \
         : hxs_grow((void **)&(pointer), &(capacity), (needed), sizeof *(pointer), (err)))
hxs_status hxs_grow(void **items, size_t *capacity, size_t needed, size_t item_size,
                    hxs_error *err);

/* Borrowed bytes. */
typedef struct {
    const char *data;
    size_t size;
} hxs_span;

static inline hxs_span hxs_span_of(const char *text) {
    return (hxs_span){text, strlen(text)};
}

/* As memcmp(), with a prefix before what it starts. */
static inline int hxs_span_compare(hxs_span a, hxs_span b) {
    int order = a.size && b.size ? memcmp(a.data, b.data, HXS_MIN(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline hxs_span hxs_text_at(hxs_texts column, size_t row) {
    if (!column.offsets)
        return (hxs_span){"", 0};
    return (hxs_span){column.bytes + column.offsets[row],
                      (size_t)(column.offsets[row + 1] - column.offsets[row])};
}

/* For qsort() and bsearch() over uint64_t, or over structs that start with one. */
int hxs_compare_u64(const void *a, const void *b);

/* `values` are ascending. */
static inline bool hxs_contains_u64(const uint64_t *values, size_t count, uint64_t value) {
    return count > 0 && bsearch(&value, values, count, sizeof value, hxs_compare_u64);
}

/* Sorts, drops repeats, and returns how many are left. */
size_t hxs_sort_unique_u64(uint64_t *values, size_t count);

/* splitmix64: a good hash of one word. */
static inline uint64_t hxs_mix(uint64_t value) {
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* The next number of a seeded sequence, and the same scaled to [0, 1). */
static inline uint64_t hxs_random(uint64_t *seed) {
    return hxs_mix(*seed += UINT64_C(0x9e3779b97f4a7c15));
}
static inline double hxs_random_unit(uint64_t *seed) {
    return (double)(hxs_random(seed) >> 11) * 0x1p-53;
}

/* A seed that no other process has. */
uint64_t hxs_entropy(void);

int64_t hxs_wall_clock_us(void);
int64_t hxs_steady_clock_us(void);

/* Returns early when a signal arrives. */
void hxs_sleep_us(int64_t duration_us);

const char *hxs_temp_folder(void);

/* Opens a file there that has no name, so it is gone however the process ends. As open() fails. */
int hxs_temp_file(void);

#endif
