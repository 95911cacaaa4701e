/* Opening a list of files in order. Opening a small file is much of the work of reading it, so
 * threads that have nothing to cut open the next ones. */
#ifndef HXS_SOURCE_FILE_QUEUE_H
#define HXS_SOURCE_FILE_QUEUE_H

#include <pthread.h>

#include "source/reader.h"

enum { MOST_OPENED_AHEAD = 16 };

typedef struct {
    bool is_ready;
    reader *from;
    hxs_status status;
    hxs_error problem;
} opened_file;

/* Must not move. */
typedef struct {
    reader_context context;
    pthread_mutex_t lock;
    pthread_cond_t became_ready;
    size_t taken, claimed; /* the files between these are in `ahead` */
    opened_file ahead[MOST_OPENED_AHEAD];
} file_queue;

/* Borrows both. file_queue_free() is due even if this fails. */
hxs_status file_queue_init(file_queue *queue, const file_list *files, const source_options *options,
                           hxs_error *err);
void file_queue_free(file_queue *queue);

/* reader_open() on the next file, of which there must be one. For one thread at a time. */
hxs_status file_queue_take(reader **out, file_queue *queue, hxs_error *err);

/* Opens one file ahead, or returns false. Safe from any thread. */
bool file_queue_open_ahead(file_queue *queue);

#endif
