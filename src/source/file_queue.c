#include "source/file_queue.h"

#include "source/parquet_session.h"

hxs_status file_queue_init(file_queue *queue, const file_list *files, const source_options *options,
                           hxs_error *err) {
    *queue = (file_queue){{options, files}, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return parquet_session_new(&queue->context.parquet, files, options, err);
}

void file_queue_free(file_queue *queue) {
    for (; queue->taken < queue->claimed; queue->taken++)
        reader_close(&queue->ahead[queue->taken % MOST_OPENED_AHEAD].from);
    parquet_session_free(&queue->context.parquet);
}

/* With the lock held, which it lets go of meanwhile. */
static void open_unclaimed(file_queue *queue) {
    size_t index = queue->claimed++;
    opened_file *file = &queue->ahead[index % MOST_OPENED_AHEAD];
    pthread_mutex_unlock(&queue->lock);
    file->status = reader_open(&file->from, &queue->context, index, &file->problem);
    pthread_mutex_lock(&queue->lock);
    file->is_ready = true;
    pthread_cond_signal(&queue->became_ready);
}

/* A pipe could keep its opener waiting, and a large file gains nothing. */
static bool may_open_ahead(const file_queue *queue) {
    const file_list *files = queue->context.files;
    return queue->claimed < HXS_MIN(files->count, queue->taken + MOST_OPENED_AHEAD) &&
           files->items[queue->claimed].size >= 0 &&
           files->items[queue->claimed].size < PIECE_BYTES;
}

hxs_status file_queue_take(reader **out, file_queue *queue, hxs_error *err) {
    pthread_mutex_lock(&queue->lock);
    opened_file *file = &queue->ahead[queue->taken % MOST_OPENED_AHEAD];
    while (!file->is_ready) {
        if (queue->claimed == queue->taken || may_open_ahead(queue))
            open_unclaimed(queue);
        else
            pthread_cond_wait(&queue->became_ready, &queue->lock);
    }
    hxs_status status = file->status;
    if (status != HXS_OK)
        hxs_error_set(err, status, "%s", file->problem.message);
    *out = file->from;
    file->is_ready = false;
    queue->taken++;
    pthread_mutex_unlock(&queue->lock);
    return status;
}

bool file_queue_open_ahead(file_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    bool may_open = may_open_ahead(queue);
    if (may_open)
        open_unclaimed(queue);
    pthread_mutex_unlock(&queue->lock);
    return may_open;
}
