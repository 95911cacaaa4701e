#include "profile/spool.h"

#include <errno.h>
#include <unistd.h>

hxs_status hxs_spool_open(hxs_spool *spool, size_t memory_size, hxs_error *err) {
    *spool = (hxs_spool){.memory_size = memory_size, .lock = PTHREAD_MUTEX_INITIALIZER, .file = -1};
    return HXS_NEW_UNSET(spool->memory, memory_size, err);
}

void hxs_spool_close(hxs_spool *spool) {
    if (spool->memory && spool->file >= 0)
        close(spool->file);
    free(spool->memory);
    spool->memory = NULL;
}

static hxs_status fail_file(hxs_error *err, const char *verb) {
    return HXS_FAIL(err, HXS_ERR_IO,
                    "cannot %s a temporary file in %s: %s; set TMPDIR to a folder with room for "
                    "up to 32 bytes an event",
                    verb, hxs_temp_folder(), strerror(errno));
}

static hxs_status need_file(hxs_spool *spool, hxs_error *err) {
    hxs_status status = HXS_OK;
    pthread_mutex_lock(&spool->lock);
    if (spool->file < 0)
        spool->file = hxs_temp_file();
    if (spool->file < 0)
        status = fail_file(err, "create");
    pthread_mutex_unlock(&spool->lock);
    return status;
}

static size_t part_in_memory(const hxs_spool *spool, size_t offset, size_t size) {
    return offset < spool->memory_size ? HXS_MIN(size, spool->memory_size - offset) : 0;
}

hxs_status hxs_spool_write(hxs_spool *spool, size_t offset, const void *data, size_t size,
                           hxs_error *err) {
    size_t done = part_in_memory(spool, offset, size);
    if (done)
        memcpy(spool->memory + offset, data, done);
    if (done < size)
        HXS_TRY(need_file(spool, err));
    while (done < size) {
        ssize_t wrote = pwrite(spool->file, (const char *)data + done, size - done,
                               (off_t)(offset + done - spool->memory_size));
        if (wrote < 0 && errno != EINTR)
            return fail_file(err, "write");
        done += (size_t)HXS_MAX(wrote, 0);
    }
    return HXS_OK;
}

hxs_status hxs_spool_view(const void **out, const hxs_spool *spool, size_t offset, size_t size,
                          void *scratch, hxs_error *err) {
    size_t done = part_in_memory(spool, offset, size);
    *out = done && done == size ? spool->memory + offset : scratch;
    if (done && done < size)
        memcpy(scratch, spool->memory + offset, done);
    while (done < size) {
        errno = EIO; /* for a file that ends early */
        ssize_t got = pread(spool->file, (char *)scratch + done, size - done,
                            (off_t)(offset + done - spool->memory_size));
        if (got <= 0 && errno != EINTR)
            return fail_file(err, "read");
        done += (size_t)HXS_MAX(got, 0);
    }
    return HXS_OK;
}
