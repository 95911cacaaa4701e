#include "base/base.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

const char *hxs_version(void) {
    return HXS_VERSION;
}

void hxs_error_set(hxs_error *err, hxs_status status, const char *format, ...) {
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->status = status;
}

void hxs_error_prefix(hxs_error *err, const char *format, ...) {
    if (!err)
        return;
    char context[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    hxs_error cause = *err;
    hxs_error_set(err, cause.status, "%s: %s", context, cause.message);
}

#define HUGE_PAGE ((size_t)2 << 20)

void *hxs_malloc_large(size_t size) {
    if (size < HUGE_PAGE / 2)
        return malloc(HXS_MAX(size, 1));
    size_t whole = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *memory = whole >= size ? aligned_alloc(HUGE_PAGE, whole) : NULL;
    if (memory)
        madvise(memory, whole, MADV_HUGEPAGE);
    return memory;
}

void *hxs_calloc_large(size_t count, size_t item_size) {
    void *memory = count <= SIZE_MAX / item_size ? hxs_malloc_large(count * item_size) : NULL;
    return memory ? memset(memory, 0, count * item_size) : NULL;
}

hxs_status hxs_grow(void **items, size_t *capacity, size_t needed, size_t item_size,
                    hxs_error *err) {
    size_t wanted = HXS_MAX(needed, *capacity * 2 + 4);
    void *grown = wanted <= SIZE_MAX / item_size ? realloc(*items, wanted * item_size) : NULL;
    if (!grown)
        return HXS_FAIL_MEMORY(err);
    *items = grown;
    *capacity = wanted;
    return HXS_OK;
}

int hxs_compare_u64(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

size_t hxs_sort_unique_u64(uint64_t *values, size_t count) {
    if (count == 0)
        return 0;
    qsort(values, count, sizeof *values, hxs_compare_u64);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (values[i] != values[kept - 1])
            values[kept++] = values[i];
    return kept;
}

uint64_t hxs_entropy(void) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) != 0)
        seed = hxs_mix((uint64_t)hxs_wall_clock_us()) + (uint64_t)getpid();
    return seed;
}

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * HXS_US_PER_S + now.tv_nsec / 1000;
}

int64_t hxs_wall_clock_us(void) {
    return read_clock(CLOCK_REALTIME);
}

int64_t hxs_steady_clock_us(void) {
    return read_clock(CLOCK_MONOTONIC);
}

void hxs_sleep_us(int64_t duration_us) {
    struct timespec pause = {duration_us / HXS_US_PER_S, duration_us % HXS_US_PER_S * 1000};
    nanosleep(&pause, NULL);
}

const char *hxs_temp_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int hxs_temp_file(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hexshift-XXXXXX", hxs_temp_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}
