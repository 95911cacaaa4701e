#include "audit/rehearsal.h"

#include <hexshift/waves.h>

#include "audit/audit.h"
#include "console/console.h"

#define EARLIEST_US (INT64_C(86400) * HXS_US_PER_S)
#define LATEST_US (INT64_C(4102444800) * HXS_US_PER_S) /* 2100; the store keeps 32-bit seconds */

enum { TICKS = 240, AUDIT_BATCH = 65536 };

typedef struct {
    const rehearsal_options *options;
    rehearsal_report *report;
    scratch_store scratch;
    stream topic;
    hxs_store *mover;
} rehearsal;

static void rehearsal_free(rehearsal *r) {
    hxs_store_close(r->mover);
    stream_free(&r->topic);
    scratch_free(&r->scratch);
}

static hxs_status start(rehearsal *r, hxs_error *err) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    size_t count;
    HXS_TRY(hxs_regions_list(&regions, &count, r->mover, err));
    HXS_TRY(hxs_migrate_start(r->mover, r->options->to, err));
    hxs_wave_options waves = HXS_WAVE_OPTIONS_INIT;
    waves.soak_us = 0;
    waves.most_regions = count / 2;
    return hxs_migrate_run(NULL, r->mover, &waves, NULL, err);
}

static hxs_status run(rehearsal *r, hxs_error *err) {
    hxs_wave_options waves = HXS_WAVE_OPTIONS_INIT;
    waves.soak_us = 0;
    hxs_mover reached;
    HXS_TRY(hxs_migrate_run(&reached, r->mover, &waves, NULL, err));
    r->report->regions = (int64_t)reached.region_count;
    return HXS_OK;
}

static hxs_status roll_back(rehearsal *r, hxs_error *err) {
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    HXS_TRY(hxs_store_layout(&layout, r->mover, err));
    r->report->rolled_back = HXS_MAX(r->report->rolled_back, (int64_t)layout.cutover_count);
    return hxs_migrate_rollback_all(&(size_t){0}, r->mover, NULL, err);
}

static hxs_status finish(rehearsal *r, hxs_error *err) {
    hxs_migration migration;
    HXS_TRY(hxs_migration_of(&migration, r->mover, err));
    return migration.phase == HXS_MIGRATION_NONE ? HXS_OK : hxs_migrate_finish(r->mover, NULL, err);
}

/* What a move has to estimate depends on the ids that are left. */
static hxs_status expire(rehearsal *r, hxs_error *err) {
    return stream_expire(&r->topic, err);
}

/* Its first write is its checkpoints, and the next holds events. */
static hxs_status doom_consumers(rehearsal *r, hxs_error *err) {
    (void)err;
    for (int i = 0; i < STREAM_CONSUMERS; i++)
        scratch_doom(r->topic.members[i].store, 2);
    return HXS_OK;
}

static hxs_status add_sent(audit *job, stream *topic, hxs_error *err) {
    for (size_t first = 0; first < topic->sent; first += AUDIT_BATCH) {
        sample_batch_clear(&topic->batch);
        for (size_t i = first; i < HXS_MIN(first + AUDIT_BATCH, topic->sent); i++)
            sample_batch_add(&topic->batch, topic->events, i, 0, 0);
        hxs_events events;
        HXS_TRY(sample_batch_events(&events, &topic->batch, err));
        HXS_TRY(audit_add(job, &events, NULL, err));
    }
    return HXS_OK;
}

/* Before `finish`, each region's count is exact, so a loss cannot hide behind a double. */
static hxs_status compare(rehearsal *r, hxs_error *err) {
    for (int i = 0; i < STREAM_CONSUMERS; i++)
        HXS_TRY(stream_consume(&r->topic, i, err));
    HXS_AUTO(audit_free) audit job = {0};
    HXS_AUTO(audit_verdict_free) audit_verdict verdict = {0};
    HXS_TRY(audit_begin(&job, r->mover, NULL, NULL, err));
    HXS_TRY(add_sent(&job, &r->topic, err));
    HXS_TRY(audit_judge(&verdict, &job, DOUBTS_OPEN, err));
    rehearsal_report *report = r->report;
    report->events = verdict.total.sure;
    report->repeats = verdict.repeats;
    report->cells = (int64_t)verdict.cell_count;
    report->stored = verdict.total.stored;
    report->lost = HXS_MAX(report->lost, verdict.missing);
    report->admitted_twice = HXS_MAX(report->admitted_twice, verdict.surplus);
    report->wrong_cells = HXS_MAX(report->wrong_cells, (int64_t)verdict.difference_count);
    report->counted_again =
        HXS_MIN(HXS_MAX(verdict.total.stored - verdict.total.sure, 0), verdict.total.maybe);
    report->estimated = verdict.total.estimated;
    report->misplaced = verdict.misplaced;
    return HXS_OK;
}

/* Traffic goes on between the scenes. */
static const struct scene {
    int tick;
    hxs_status (*play)(rehearsal *r, hxs_error *err);
    int fatal_write; /* at which the mover is killed, or 0 */
} script[] = {
    {144, expire}, {144, start},          {150, run, 3},    {152, run, 4},
    {154, run, 5}, {156, run, 6},         {158, run, 7},    {162, doom_consumers},
    {168, run},    {178, roll_back, 3},   {182, roll_back}, {190, expire},
    {190, run},    {198, doom_consumers}, {208, compare},   {212, expire},
    {212, run},    {212, finish, 8},      {216, finish},
};

static hxs_status play(rehearsal *r, const struct scene *scene, hxs_error *err) {
    scratch_doom(r->mover, scene->fatal_write);
    hxs_status status = scene->play(r, err);
    if (!scratch_is_dead(r->mover))
        return status;
    r->report->mover_crashes++;
    hxs_store_close(r->mover);
    return scratch_connect(&r->mover, &r->scratch, err);
}

static hxs_status set_up(rehearsal *r, hxs_error *err) {
    hxs_schema schema = {.retry_window_s = r->options->retry_window_s};
    HXS_TRY(scratch_connect(&r->mover, &r->scratch, err));
    HXS_TRY(hxs_store_init(r->mover, &(hxs_layout)HXS_LAYOUT_INIT(r->options->from), &schema, err));
    return stream_start(&r->topic, err);
}

static hxs_status pass_tick(rehearsal *r, int tick, hxs_error *err) {
    const sample *events = r->topic.events;
    size_t end = (events->count * (size_t)tick + TICKS - 1) / TICKS;
    int64_t time_us = HXS_MIN(events->events[end - 1].time_us, LATEST_US);
    r->scratch.now_us = HXS_MAX(r->scratch.now_us, time_us);
    HXS_TRY(stream_produce(&r->topic, end, err));
    /* The first consumer lags, so that moves find records waiting under old keys. */
    for (int member = tick % 2; member < STREAM_CONSUMERS; member++)
        HXS_TRY(stream_consume(&r->topic, member, err));
    return HXS_OK;
}

hxs_status rehearsal_run(rehearsal_report *out, const sample *events,
                         const rehearsal_options *options, hxs_error *err) {
    *out = (rehearsal_report){0};
    HXS_AUTO(rehearsal_free) rehearsal r = {options, out, {.now_us = EARLIEST_US}};
    r.topic = (stream){events, &r.scratch};
    HXS_TRY(set_up(&r, err));
    const struct scene *scene = script;
    for (int tick = 1; tick <= TICKS; tick++) {
        HXS_TRY(pass_tick(&r, tick, err));
        for (; scene < script + HXS_COUNT_OF(script) && scene->tick == tick; scene++)
            HXS_TRY(play(&r, scene, err));
        cli_progress((double)tick / TICKS, "Rehearsing");
    }
    HXS_TRY(stream_produce(&r.topic, events->count, err));
    HXS_TRY(compare(&r, err));
    out->stream = r.topic.totals;
    out->peak_bytes = r.scratch.peak_bytes;
    return HXS_OK;
}
