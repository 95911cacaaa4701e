#include "profile/jobs.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#define MAX_THREADS 256

typedef struct {
    hxs_job *job;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    hxs_status status;
    hxs_error *err;
} queue;

int hxs_threads_or_cores(int threads) {
    if (threads > 0)
        return threads;
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return (int)HXS_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

static void *work(void *argument) {
    queue *jobs = argument;
    for (size_t number; !jobs->failed && (number = jobs->next++) < jobs->count;) {
        hxs_error own;
        hxs_status status = jobs->job(jobs->context, number, &own);
        if (status != HXS_OK && !atomic_exchange(&jobs->failed, true)) {
            jobs->status = status;
            if (jobs->err)
                *jobs->err = own;
        }
    }
    return NULL;
}

hxs_status hxs_run_jobs(hxs_job *job, void *context, size_t count, int threads, hxs_error *err) {
    queue jobs = {.job = job, .context = context, .count = count, .err = err};
    pthread_t others[MAX_THREADS];
    size_t wanted = HXS_MIN(count, (size_t)HXS_MIN(threads, MAX_THREADS)), started = 0;
    while (started + 1 < wanted && pthread_create(&others[started], NULL, work, &jobs) == 0)
        started++;
    work(&jobs);
    while (started > 0)
        pthread_join(others[--started], NULL);
    return jobs.status;
}
