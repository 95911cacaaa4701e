/* Numbered jobs, shared among threads. */
#ifndef HXS_JOBS_H
#define HXS_JOBS_H

#include "base/base.h"

typedef hxs_status hxs_job(void *context, size_t number, hxs_error *err);

/* The cores that this process may use if `threads` is 0, and otherwise `threads`. */
int hxs_threads_or_cores(int threads);

/* Starts the jobs in order, on the calling thread and up to `threads` - 1 others. After a failure
 * no more are started, and the first failure is returned. */
hxs_status hxs_run_jobs(hxs_job *job, void *context, size_t count, int threads, hxs_error *err);

#endif
