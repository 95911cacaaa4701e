#include "source/input.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    MAGIC_SIZE = 4,
    RAW_SIZE = 128 << 10,
    COPY_SIZE = 1 << 20,
    PIPE_PATIENCE_US = 50000, /* the longest that bytes from a pipe wait for more */
    ZSTD_LONG_WINDOW_LOG = 30,
    /* Only one row over and over compresses this well, and then a small file can take hours. */
    MOST_EXPANSION = 1000,
    UNCHECKED_EXPANSION_BYTES = 64 << 20,
};

struct input {
    const listed_file *file;
    int descriptor;
    int copy; /* a temporary file of the contents, or -1 */
    int64_t position, decoded;
    bool raw_ended, ended, has_grown;
    char *raw; /* read but not decoded yet, from raw_at to raw_end */
    size_t raw_at, raw_end;
    struct inflate_state *gzip;
    ZSTD_DStream *zstd;
    bool within_frame;
};

static hxs_status fail_with_errno(const char *action, hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_IO, "could not %s: %s", action, strerror(errno));
}

static hxs_status fail_changed(hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_IO,
                    "it changed while it was being read; run this again once it is written");
}

hxs_status input_check_unchanged(input *in, hxs_error *err) {
    file_change change = listed_file_change(in->file, in->descriptor);
    in->has_grown = change == FILE_GROWN;
    return change == FILE_CHANGED ? fail_changed(err) : HXS_OK;
}

/* Reads once. *got is 0 at the end, and if a pipe has nothing by the deadline (0 is none). */
static hxs_status read_raw(size_t *got, input *in, char *into, size_t room, int64_t deadline_us,
                           hxs_error *err) {
    int64_t size = in->file->size;
    *got = 0;
    if (size < 0) {
        int64_t wait_ms = deadline_us ? HXS_MAX(deadline_us - hxs_steady_clock_us(), 0) / 1000 : -1;
        int ready = poll(&(struct pollfd){in->descriptor, POLLIN}, 1, (int)wait_ms);
        if (ready < 0 && errno == EINTR)
            return HXS_FAIL(err, HXS_ERR_CANCELLED, "interrupted");
        if (ready == 0)
            return HXS_OK;
    } else {
        room = (size_t)HXS_MIN((int64_t)room, size - in->position);
    }
    ssize_t count = read(in->descriptor, into, room);
    if (count < 0)
        return fail_with_errno("read it", err);
    if (count == 0 && in->position < size)
        return fail_changed(err);
    in->position += count;
    in->raw_ended = count == 0 || in->position == size;
    *got = (size_t)count;
    return HXS_OK;
}

static hxs_status choose_decoder(input *in, hxs_error *err) {
    HXS_TRY(HXS_NEW(in->raw, MAGIC_SIZE, err));
    for (size_t got; in->raw_end < MAGIC_SIZE && !in->raw_ended; in->raw_end += got)
        HXS_TRY(read_raw(&got, in, in->raw + in->raw_end, MAGIC_SIZE - in->raw_end, 0, err));
    if (memcmp(in->raw, "\x1f\x8b", 2) == 0) {
        HXS_TRY(HXS_NEW(in->gzip, 1, err));
        isal_inflate_init(in->gzip);
    } else if (memcmp(in->raw, "\x28\xb5\x2f\xfd", 4) == 0 ||
               memcmp(in->raw, "\x50\x2a\x4d\x18", 4) == 0) { /* as pzstd starts */
        if (!(in->zstd = ZSTD_createDStream()))
            return HXS_FAIL_MEMORY(err);
        ZSTD_DCtx_setParameter(in->zstd, ZSTD_d_windowLogMax, ZSTD_LONG_WINDOW_LOG);
    } else {
        return HXS_OK;
    }
    size_t capacity = MAGIC_SIZE;
    return HXS_GROW(in->raw, capacity, RAW_SIZE, err);
}

hxs_status input_open(input **out, const listed_file *file, hxs_error *err) {
    HXS_AUTO(input_close) input *in = NULL;
    HXS_TRY(HXS_NEW(in, 1, err));
    in->file = file;
    in->copy = -1;
    in->descriptor =
        strcmp(file->path, "-") ? open(file->path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (in->descriptor < 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "could not open it: %s", strerror(errno));
#ifdef F_SETPIPE_SZ
    if (file->size < 0)
        fcntl(in->descriptor, F_SETPIPE_SZ, COPY_SIZE);
#endif
    HXS_TRY(choose_decoder(in, err));
    *out = in;
    in = NULL;
    return HXS_OK;
}

void input_close(input **in) {
    if (!*in)
        return;
    if ((*in)->descriptor >= 0)
        close((*in)->descriptor);
    if ((*in)->copy >= 0)
        close((*in)->copy);
    ZSTD_freeDStream((*in)->zstd);
    free((*in)->gzip);
    free((*in)->raw);
    free(*in);
    *in = NULL;
}

static hxs_status fail_damaged(const input *in, const char *how, hxs_error *err) {
    if (listed_file_change(in->file, in->descriptor) != FILE_SAME)
        return fail_changed(err);
    return HXS_FAIL(err, HXS_ERR_INPUT, "the %s data is %s; copy or download the file again",
                    in->gzip ? "gzip" : "zstd", how);
}

/* A file may hold several members, and zeros after the last. */
static hxs_status decode_gzip(size_t *made, input *in, char *into, size_t room, hxs_error *err) {
    struct inflate_state *gzip = in->gzip;
    if (!in->within_frame) {
        while (in->raw_at < in->raw_end && in->raw[in->raw_at] == 0)
            in->raw_at++;
        if (in->raw_at == in->raw_end)
            return HXS_OK;
        isal_inflate_reset(gzip);
        gzip->crc_flag = ISAL_GZIP;
    }
    gzip->next_in = (uint8_t *)in->raw + in->raw_at;
    gzip->avail_in = (uint32_t)(in->raw_end - in->raw_at);
    gzip->next_out = (uint8_t *)into;
    gzip->avail_out = (uint32_t)room;
    if (isal_inflate(gzip) != ISAL_DECOMP_OK)
        return fail_damaged(in, "damaged", err);
    in->raw_at = in->raw_end - gzip->avail_in;
    in->within_frame = gzip->block_state != ISAL_BLOCK_FINISH;
    *made = room - gzip->avail_out;
    return HXS_OK;
}

static hxs_status decode_zstd(size_t *made, input *in, char *into, size_t room, hxs_error *err) {
    if (!in->within_frame && in->raw_at == in->raw_end)
        return HXS_OK;
    ZSTD_inBuffer from = {in->raw, in->raw_end, in->raw_at};
    ZSTD_outBuffer to = {into, room, 0};
    size_t result = ZSTD_decompressStream(in->zstd, &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return HXS_FAIL_MEMORY(err);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return HXS_FAIL(err, HXS_ERR_LIMIT,
                        "the zstd data needs a window of over 1 GiB. Pipe it from `zstd -dc "
                        "--long=31`");
    if (ZSTD_isError(result))
        return fail_damaged(in, "damaged", err);
    in->raw_at = from.pos;
    in->within_frame = result != 0;
    *made = to.pos;
    return HXS_OK;
}

/* Makes what it can of the bytes at hand. */
static hxs_status decode(size_t *made, input *in, char *into, size_t room, hxs_error *err) {
    *made = 0;
    if (in->gzip)
        return decode_gzip(made, in, into, room, err);
    if (in->zstd)
        return decode_zstd(made, in, into, room, err);
    *made = HXS_MIN(room, in->raw_end - in->raw_at);
    memcpy(into, in->raw + in->raw_at, *made);
    in->raw_at += *made;
    return HXS_OK;
}

static hxs_status check_expansion(const input *in, hxs_error *err) {
    int64_t used = in->position - (int64_t)(in->raw_end - in->raw_at);
    if (in->decoded < UNCHECKED_EXPANSION_BYTES || in->decoded / MOST_EXPANSION < used)
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_LIMIT,
                    "it expands to over %d times its size, as no real traffic does. To read it "
                    "all the same, pipe it from `%s -dc`",
                    MOST_EXPANSION, in->gzip ? "gzip" : "zstd");
}

hxs_status input_read(input *in, hxs_buffer *into, size_t wanted, hxs_error *err) {
    bool compressed = in->gzip || in->zstd;
    if (in->file->size >= 0 && !compressed)
        wanted = (size_t)HXS_MIN((int64_t)wanted, in->file->size + 1);
    char *at = hxs_buffer_room(into, wanted + INPUT_PADDING);
    if (!at)
        return HXS_FAIL_MEMORY(err);
    int64_t deadline_us = 0;
    for (char *end = at + wanted; at < end && !in->ended;) {
        size_t made, got = 1;
        HXS_TRY(decode(&made, in, at, (size_t)(end - at), err));
        if (made == 0 && in->raw_at == in->raw_end) {
            if ((in->ended = in->raw_ended)) {
                if (in->within_frame)
                    return fail_damaged(in, "cut short", err);
            } else if (compressed) {
                HXS_TRY(read_raw(&got, in, in->raw, RAW_SIZE, deadline_us, err));
                in->raw_at = 0;
                in->raw_end = got;
            } else {
                HXS_TRY(read_raw(&got, in, at, (size_t)(end - at), deadline_us, err));
                made = got;
            }
        }
        if (got == 0 && !in->raw_ended)
            break;
        at += made;
        in->decoded += (int64_t)made;
        if (made && !deadline_us)
            deadline_us = hxs_steady_clock_us() + PIPE_PATIENCE_US;
    }
    into->size = (size_t)(at - into->data);
    memset(at, 0, INPUT_PADDING);
    HXS_TRY(check_expansion(in, err));
    return input_check_unchanged(in, err);
}

bool input_ended(const input *in) {
    return in->ended;
}

bool input_has_grown(const input *in) {
    return in->has_grown;
}

int64_t input_position(const input *in) {
    return in->position;
}

static hxs_status copy_to(int descriptor, input *in, hxs_span head, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer block = {0};
    hxs_buffer_add(&block, head.data, head.size);
    do {
        HXS_TRY(input_read(in, &block, COPY_SIZE, err));
        for (size_t done = 0; done < block.size;) {
            ssize_t count = write(descriptor, block.data + done, block.size - done);
            if (count < 0)
                return fail_with_errno("copy it to a temporary file (see $TMPDIR)", err);
            done += (size_t)count;
        }
        block.size = 0;
    } while (!in->ended);
    return HXS_OK;
}

hxs_status input_as_file(int *descriptor, input *in, hxs_span head, hxs_error *err) {
    *descriptor = in->descriptor;
    if (in->file->size >= 0 && !in->gzip && !in->zstd)
        return HXS_OK;
    if ((*descriptor = in->copy = hxs_temp_file()) < 0)
        return fail_with_errno("create a temporary file (see $TMPDIR)", err);
    return copy_to(*descriptor, in, head, err);
}
