#include "cli/consume/applier.h"

#include <malloc.h>
#include <pthread.h>
#include <time.h>

#include "cli/consume/event_buffer.h"
#include "console/console.h"
#include "store/store.h"

enum {
    ENOUGH_EVENTS = 32 * 1024, /* to begin on, if the thread is idle */
    MOST_EVENTS = 256 * 1024,
    QUICK_EVENTS_PER_S = 1000000, /* only where many events share a cell */
    MOST_TEXT_BYTES = 64 << 20,
    COMMIT_INTERVAL_US = 200000,
    IDLE_INTERVAL_US = 1000000,
    RETRY_INTERVAL_US = 100000,
};

/* One write's worth of work. */
typedef struct {
    event_buffer events;
    struct noted {
        partition_note note;
        bool is_set;
    } *notes; /* by the source's partition */
    size_t note_count, note_capacity;
    int64_t begun_us; /* 0 while it is empty */
    bool was_quick;   /* the last time that it was applied */
} load;

typedef struct {
    int32_t index; /* the consumer's, or -1 until it is declared */
    int64_t next, marked_us;
} partition_state;

struct applier {
    applier_options options;
    pthread_t thread;

    pthread_mutex_t lock; /* guards this part */
    pthread_cond_t changed;
    load loads[2], *filling;
    bool settling, settled, stopping;
    hxs_error failure;
    applier_counts counts;

    /* The thread's own. */
    hxs_consumer *consumer;
    partition_state *partitions;
    size_t partition_count, partition_capacity;
    uint8_t *outcomes;
    size_t outcome_capacity;
    load *applying;
    bool must_commit, may_expire, store_is_down;
    int64_t commit_due_us, idle_due_us;
};

/* A load writes each of its cells once, so a backlog goes faster in larger ones. But where each
 * event has its own cell, a load takes kilobytes an event, and gains nothing. */
static bool is_full(const load *work) {
    size_t most = work->was_quick ? 2 * MOST_EVENTS : MOST_EVENTS;
    return work->events.count >= most || work->events.text_bytes >= MOST_TEXT_BYTES;
}

static bool is_worth_a_write(const load *work) {
    return work->events.count >= ENOUGH_EVENTS || is_full(work);
}

/* ---- The thread ---- */

static void publish(applier *worker) {
    metrics_publish_consumer(worker->options.metrics, hxs_consumer_totals_of(worker->consumer),
                             !worker->store_is_down);
}

/* Repeats a step for as long as the store is out of reach. */
static hxs_status persist(hxs_status (*step)(applier *, hxs_error *), applier *worker,
                          hxs_error *err) {
    int64_t patience_us = worker->options.patience_us, begun_us = hxs_steady_clock_us();
    hxs_status status;
    while ((status = step(worker, err)) == HXS_ERR_UNAVAILABLE) {
        if (cli_interrupted() || (patience_us && hxs_steady_clock_us() - begun_us > patience_us))
            return status;
        if (!worker->store_is_down)
            cli_warning("%s. Waiting for the store", err->message);
        worker->store_is_down = true;
        publish(worker);
        hxs_sleep_us(RETRY_INTERVAL_US);
    }
    if (status == HXS_OK && worker->store_is_down)
        cli_note("The store is back.");
    worker->store_is_down = false;
    return status;
}

static hxs_status declare(applier *worker, hxs_error *err) {
    const load *work = worker->applying;
    HXS_TRY(HXS_GROW(worker->partitions, worker->partition_capacity, work->note_count, err));
    while (worker->partition_count < work->note_count)
        worker->partitions[worker->partition_count++] = (partition_state){.index = -1};
    for (size_t i = 0; i < work->note_count; i++) {
        if (!work->notes[i].is_set || worker->partitions[i].index >= 0)
            continue;
        char name[HXS_PARTITION_NAME_SIZE];
        int32_t index;
        worker->options.name(name, (int32_t)i, worker->options.context);
        HXS_TRY(hxs_consumer_partition(&index, worker->consumer, name, err));
        worker->partitions[i].index = index;
    }
    return HXS_OK;
}

static hxs_status apply_events(applier *worker, hxs_error *err) {
    hxs_events events = event_buffer_events(&worker->applying->events, worker->options.schema);
    return hxs_consumer_apply(worker->outcomes, worker->consumer, &events, err);
}

static void take_note(applier *worker, partition_state *partition, partition_note note) {
    if (note.next > partition->next) {
        hxs_consumer_skip_to(worker->consumer, partition->index, note.next - 1);
        partition->next = note.next;
        worker->must_commit = true;
    }
    if (note.end_time_us > partition->marked_us) {
        /* Ids are stamped by the store's clock. Reading that one first errs on the early side. */
        int64_t store_now_us = hxs_store_now_us(worker->options.store);
        int64_t age_us = hxs_wall_clock_us() - note.end_time_us;
        hxs_consumer_mark_end(worker->consumer, partition->index, note.end, store_now_us - age_us);
        partition->marked_us = note.end_time_us;
        worker->must_commit = true;
    }
    if (note.complete) {
        hxs_consumer_complete(worker->consumer, partition->index);
        worker->must_commit = true;
    }
}

static hxs_status apply_load(applier *worker, hxs_error *err) {
    load *work = worker->applying;
    HXS_TRY(persist(declare, worker, err));
    int32_t *partitions = (int32_t *)work->events.partition.data;
    for (size_t i = 0; i < work->events.partition.size / sizeof *partitions; i++)
        partitions[i] = worker->partitions[partitions[i]].index;
    if (work->events.count) {
        HXS_TRY(HXS_GROW(worker->outcomes, worker->outcome_capacity, work->events.count, err));
        int64_t due_us =
            hxs_steady_clock_us() + (int64_t)work->events.count * HXS_US_PER_S / QUICK_EVENTS_PER_S;
        HXS_TRY(persist(apply_events, worker, err));
        work->was_quick = hxs_steady_clock_us() < due_us;
        worker->must_commit = true;
    }
    for (size_t i = 0; i < work->note_count; i++)
        if (work->notes[i].is_set)
            take_note(worker, &worker->partitions[i], work->notes[i].note);
    return HXS_OK;
}

static hxs_status commit(applier *worker, hxs_error *err) {
    HXS_TRY(hxs_consumer_commit(worker->consumer, err));
    worker->must_commit = false;
    worker->commit_due_us = hxs_steady_clock_us() + COMMIT_INTERVAL_US;
    /* Every time, since a partition that has come back from another member has lost its mark. */
    for (size_t i = 0; worker->options.committed && i < worker->partition_count; i++)
        if (worker->partitions[i].next)
            worker->options.committed((int32_t)i, worker->partitions[i].next,
                                      worker->options.context);
    return HXS_OK;
}

static hxs_status expire(applier *worker, hxs_error *err) {
    return hxs_consumer_expire(&worker->may_expire, worker->consumer, err);
}

static hxs_status work_once(applier *worker, bool settling, hxs_error *err) {
    int64_t begun_us = hxs_steady_clock_us();
    if (worker->applying)
        HXS_TRY(apply_load(worker, err));
    int64_t applied_us = hxs_steady_clock_us();
    if (worker->must_commit && (settling || applied_us >= worker->commit_due_us))
        HXS_TRY(persist(commit, worker, err));
    /* Expiry may take as long as applying did, so that it keeps up under any load. */
    int64_t until_us = hxs_steady_clock_us() + (applied_us - begun_us);
    do
        HXS_TRY(persist(expire, worker, err));
    while (worker->may_expire && hxs_steady_clock_us() < until_us);
    worker->idle_due_us = hxs_steady_clock_us() + IDLE_INTERVAL_US;
    publish(worker);
    return HXS_OK;
}

/* When the pending load is to be taken, on the steady clock. */
static int64_t load_due_us(const applier *worker) {
    const load *pending = worker->filling;
    if (!pending->begun_us)
        return INT64_MAX;
    return worker->settling || is_worth_a_write(pending)
               ? 0
               : pending->begun_us + worker->options.linger_us;
}

/* False if the thread is to end. */
static bool await_work(applier *worker) {
    while (!worker->stopping) {
        int64_t due_us = worker->settling || worker->may_expire ? 0
                         : worker->must_commit                  ? worker->commit_due_us
                                                                : worker->idle_due_us;
        due_us = worker->settled ? INT64_MAX : HXS_MIN(due_us, load_due_us(worker));
        if (due_us <= hxs_steady_clock_us())
            return true;
        struct timespec due = {due_us / HXS_US_PER_S, due_us % HXS_US_PER_S * 1000};
        pthread_cond_timedwait(&worker->changed, &worker->lock, &due);
    }
    return false;
}

static void finish_load(applier *worker) {
    load *work = worker->applying;
    for (size_t i = 0; i < work->events.count; i++)
        worker->counts.outcomes[worker->outcomes[i]]++;
    worker->counts.totals = *hxs_consumer_totals_of(worker->consumer);
    event_buffer_clear(&work->events);
    work->note_count = 0;
    work->begun_us = 0;
}

static void *run(void *argument) {
    applier *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (worker->failure.status == HXS_OK && await_work(worker)) {
        bool settling = worker->settling;
        worker->applying = load_due_us(worker) <= hxs_steady_clock_us() ? worker->filling : NULL;
        if (worker->applying) {
            worker->filling = &worker->loads[worker->filling == worker->loads];
            pthread_cond_broadcast(&worker->changed);
        }
        pthread_mutex_unlock(&worker->lock);
        hxs_error failure;
        hxs_status status = work_once(worker, settling, &failure);
        pthread_mutex_lock(&worker->lock);
        if (status != HXS_OK)
            worker->failure = failure;
        else if (worker->applying)
            finish_load(worker);
        worker->settled = settling;
        pthread_cond_broadcast(&worker->changed);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

/* ---- The caller's side ---- */

hxs_status applier_start(applier **out, const applier_options *options, hxs_error *err) {
    HXS_AUTO_FREE applier *worker = NULL;
    HXS_TRY(HXS_NEW(worker, 1, err));
    *worker = (applier){*options, .lock = PTHREAD_MUTEX_INITIALIZER, .settled = true};
    worker->filling = worker->loads;
#ifdef M_TOP_PAD
    /* A thread's heap otherwise grows a page at a time, which is a system call for every two new
     * cells. Setting this fixes the size from which blocks are mapped, so that is raised too. */
    mallopt(M_TOP_PAD, 16 << 20);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
#endif
    HXS_TRY(hxs_consumer_new(&worker->consumer, options->store, err));
    publish(worker);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->changed, &steady);
    pthread_condattr_destroy(&steady);

    hxs_status status = cli_start_thread(&worker->thread, run, worker, err);
    if (status != HXS_OK) {
        hxs_consumer_free(worker->consumer);
        return status;
    }
    *out = worker;
    worker = NULL;
    return HXS_OK;
}

void applier_stop(applier **stopped) {
    applier *worker = *stopped;
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    for (size_t i = 0; i < HXS_COUNT_OF(worker->loads); i++) {
        event_buffer_free(&worker->loads[i].events);
        free(worker->loads[i].notes);
    }
    hxs_consumer_free(worker->consumer);
    pthread_cond_destroy(&worker->changed);
    free(worker->partitions);
    free(worker->outcomes);
    free(worker);
    *stopped = NULL;
}

/* Releases the lock, and puts any failure of the thread before `status`. */
static hxs_status leave(applier *worker, hxs_status status, hxs_error *err) {
    if (worker->failure.status != HXS_OK)
        status = HXS_FAIL(err, worker->failure.status, "%s", worker->failure.message);
    pthread_mutex_unlock(&worker->lock);
    return status;
}

static void wake(applier *worker) {
    load *pending = worker->filling;
    worker->settled = false;
    if (!pending->begun_us || is_worth_a_write(pending))
        pthread_cond_broadcast(&worker->changed);
    if (!pending->begun_us)
        pending->begun_us = hxs_steady_clock_us();
}

static hxs_status add_note(load *work, int32_t partition, partition_note note, hxs_error *err) {
    HXS_TRY(HXS_GROW(work->notes, work->note_capacity, partition + 1, err));
    while (work->note_count <= (size_t)partition)
        work->notes[work->note_count++] = (struct noted){0};
    partition_note *held = &work->notes[partition].note;
    work->notes[partition].is_set = true;
    held->next = HXS_MAX(held->next, note.next);
    held->complete |= note.complete;
    if (note.end_time_us) {
        held->end = note.end;
        held->end_time_us = note.end_time_us;
    }
    return HXS_OK;
}

/* Events with offsets and events without cannot share a batch. */
static bool has_room(const load *work, const hxs_events *events) {
    return !work->events.count ||
           (!is_full(work) && (work->events.offset.size > 0) == (events->offset != NULL));
}

hxs_status applier_add(applier *worker, const hxs_events *events, hxs_error *err) {
    hxs_status status = HXS_OK;
    pthread_mutex_lock(&worker->lock);
    while (events->count && !has_room(worker->filling, events) && worker->failure.status == HXS_OK)
        pthread_cond_wait(&worker->changed, &worker->lock);
    if (!events->count || worker->failure.status != HXS_OK)
        return leave(worker, status, err);
    for (size_t i = 0; events->offset && i < events->count && status == HXS_OK; i++)
        if (i + 1 == events->count || events->partition[i + 1] != events->partition[i])
            status = add_note(worker->filling, events->partition[i],
                              (partition_note){events->offset[i] + 1}, err);
    if (status == HXS_OK)
        status = event_buffer_add(&worker->filling->events, events, worker->options.schema, err);
    /* Half a batch must not be applied, nor its offsets committed. */
    if (status != HXS_OK) {
        worker->stopping = true;
        hxs_error_set(&worker->failure, status, "out of memory");
    }
    wake(worker);
    return leave(worker, status, err);
}

hxs_status applier_note(applier *worker, int32_t partition, partition_note note, hxs_error *err) {
    pthread_mutex_lock(&worker->lock);
    hxs_status status = add_note(worker->filling, partition, note, err);
    wake(worker);
    return leave(worker, status, err);
}

hxs_status applier_settle(applier *worker, hxs_error *err) {
    pthread_mutex_lock(&worker->lock);
    worker->settling = true;
    pthread_cond_broadcast(&worker->changed);
    while (!worker->settled && worker->failure.status == HXS_OK)
        pthread_cond_wait(&worker->changed, &worker->lock);
    worker->settling = false;
    return leave(worker, HXS_OK, err);
}

applier_counts applier_counts_of(applier *worker) {
    pthread_mutex_lock(&worker->lock);
    applier_counts counts = worker->counts;
    pthread_mutex_unlock(&worker->lock);
    return counts;
}
