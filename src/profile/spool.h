/* A row of bytes whose start is in memory, and whose rest is in a nameless temporary file.
 * Threads may use separate ranges at once. */
#ifndef HXS_SPOOL_H
#define HXS_SPOOL_H

#include <pthread.h>

#include "base/base.h"

typedef struct {
    char *memory;
    size_t memory_size;
    pthread_mutex_t lock; /* for making the file */
    int file;
} hxs_spool;

/* Memory is only touched as it is written. A zeroed spool may be closed. */
hxs_status hxs_spool_open(hxs_spool *spool, size_t memory_size, hxs_error *err);
void hxs_spool_close(hxs_spool *spool);

hxs_status hxs_spool_write(hxs_spool *spool, size_t offset, const void *data, size_t size,
                           hxs_error *err);

/* Points *out into memory, or at `scratch` after filling it. */
hxs_status hxs_spool_view(const void **out, const hxs_spool *spool, size_t offset, size_t size,
                          void *scratch, hxs_error *err);

#endif
