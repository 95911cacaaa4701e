#include "consume/pipeline.h"

#include <pthread.h>

/* Each save costs a sync, so it waits for a piece. Nothing overlaps the last save, so pieces shrink
 * towards the end. */
enum { PIECE_WEIGHT = 48 * 1024, LEAST_PIECE_WEIGHT = 8 * 1024 };

typedef struct {
    const hxs_pipeline *work;
    hxs_error error;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    size_t filled;
    hxs_status status; /* the first failure of either thread */
} progress;

/* False if either thread has failed. */
static bool hand_over(progress *shared, size_t filled, hxs_status status) {
    pthread_mutex_lock(&shared->lock);
    shared->filled = filled;
    if (shared->status == HXS_OK)
        shared->status = status;
    status = shared->status;
    pthread_cond_signal(&shared->changed);
    pthread_mutex_unlock(&shared->lock);
    return status == HXS_OK;
}

static void *fill_all(void *context) {
    progress *shared = context;
    const hxs_pipeline *work = shared->work;
    for (size_t done = 0, piece = 0, left = work->weight; done < work->count;) {
        size_t weight = 0;
        hxs_status status = work->fill(&weight, work->context, done++, &shared->error);
        piece += weight;
        left -= weight;
        bool is_piece = piece >= PIECE_WEIGHT || (piece >= left && left >= LEAST_PIECE_WEIGHT);
        if (status == HXS_OK && !is_piece && done < work->count)
            continue;
        if (!hand_over(shared, done, status))
            break;
        piece = 0;
    }
    return NULL;
}

static hxs_status save_all(progress *shared, hxs_error *err) {
    const hxs_pipeline *work = shared->work;
    for (size_t saved = 0, filled; saved < work->count; saved = filled) {
        pthread_mutex_lock(&shared->lock);
        while (shared->filled == saved)
            pthread_cond_wait(&shared->changed, &shared->lock);
        filled = shared->filled;
        hxs_status status = shared->status;
        pthread_mutex_unlock(&shared->lock);
        if (status != HXS_OK)
            return HXS_FAIL(err, status, "%s", shared->error.message);
        HXS_TRY(work->save(work->context, saved, filled - saved, err));
    }
    return HXS_OK;
}

hxs_status hxs_pipeline_run(const hxs_pipeline *work, hxs_error *err) {
    progress shared = {work, .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER};
    pthread_t filler;
    if (work->weight < 2 * LEAST_PIECE_WEIGHT ||
        pthread_create(&filler, NULL, fill_all, &shared) != 0) {
        fill_all(&shared);
        return save_all(&shared, err);
    }
    hxs_status status = save_all(&shared, err);
    hand_over(&shared, work->count, status);
    pthread_join(filler, NULL);
    return status;
}
