#include "audit/scratch.h"

typedef struct {
    hxs_backend base;
    scratch_store *scratch;
    int writes_left;
    bool is_dead;
} process;

static hxs_status killed(hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_IO, "the process was killed");
}

static hxs_status read_objects(hxs_backend *backend, hxs_read *reads, size_t count,
                               hxs_error *err) {
    process *self = (process *)backend;
    hxs_backend *memory = self->scratch->memory;
    self->scratch->objects_read += (int64_t)count;
    return self->is_dead ? killed(err) : memory->calls->read(memory, reads, count, err);
}

static hxs_status measure(hxs_backend *backend, hxs_space *out, hxs_error *err) {
    hxs_backend *memory = ((process *)backend)->scratch->memory;
    return memory->calls->space(memory, out, err);
}

static hxs_status write_objects(hxs_backend *backend, hxs_write *writes, size_t count,
                                hxs_error *err) {
    process *self = (process *)backend;
    scratch_store *scratch = self->scratch;
    if (self->is_dead)
        return killed(err);
    self->is_dead = self->writes_left == 1;
    self->writes_left -= self->writes_left > 0;
    HXS_TRY(scratch->memory->calls->write(scratch->memory, writes,
                                          self->is_dead ? (count + 1) / 2 : count, err));
    hxs_space space;
    HXS_TRY(measure(backend, &space, err));
    scratch->peak_bytes = HXS_MAX(scratch->peak_bytes, space.used_bytes);
    return self->is_dead ? killed(err) : HXS_OK;
}

static int64_t tick(hxs_backend *backend) {
    return ++((process *)backend)->scratch->now_us;
}

static void disconnect(hxs_backend *backend) {
    free(backend);
}

hxs_status scratch_connect(hxs_store **out, scratch_store *scratch, hxs_error *err) {
    static const hxs_backend_calls calls = {read_objects, write_objects, measure, tick, disconnect};
    *out = NULL;
    if (!scratch->memory)
        HXS_TRY(hxs_memory_open(&scratch->memory, err));
    process *self;
    HXS_TRY(HXS_NEW(self, 1, err));
    *self = (process){{&calls, "the scratch store"}, scratch};
    return hxs_store_over(out, &self->base, hxs_random(&scratch->seed), err);
}

void scratch_doom(hxs_store *handle, int write_call) {
    ((process *)handle->backend)->writes_left = write_call;
}

bool scratch_is_dead(const hxs_store *handle) {
    return ((const process *)handle->backend)->is_dead;
}

void scratch_free(scratch_store *scratch) {
    if (scratch->memory)
        scratch->memory->calls->close(scratch->memory);
    scratch->memory = NULL;
}
