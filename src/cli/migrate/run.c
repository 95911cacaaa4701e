#include "cli/migrate/steps.h"
#include "kafka/topic.h"
#include "metrics/metrics.h"

#define LONGEST_OUTAGE_US (300 * HXS_US_PER_S)
#define JOINING_US (5 * HXS_US_PER_S)
#define FIRST_COMMIT_US (30 * HXS_US_PER_S)

typedef struct {
    const migrate_arguments *args;
    kafka_topic *topic;
    metrics_server *metrics;
    size_t done_before; /* by attempts that an outage ended */
    int64_t heard_us;   /* from the store, by the steady clock */
    hxs_mover said;
} watcher;

static void watcher_free(watcher *w) {
    kafka_topic_close(&w->topic);
    metrics_close(&w->metrics);
}

static void announce(watcher *w, const hxs_mover *mover, const hxs_wave *wave) {
    bool is_new_wave = wave && mover->wave != w->said.wave;
    if (is_new_wave && wave->resumed)
        cli_note("Wave %zu of %zu: checking %s region%s that an earlier run moved", mover->wave,
                 mover->wave_count, HXS_COUNTED(wave->region_count));
    else if (is_new_wave && wave->room_bytes == 0)
        cli_note("Wave %zu of %zu: %s new region%s", mover->wave, mover->wave_count,
                 HXS_COUNTED(wave->region_count));
    else if (is_new_wave)
        cli_note("Wave %zu of %zu: %s region%s, %.1f%% of the traffic", mover->wave,
                 mover->wave_count, HXS_COUNTED(wave->region_count), 100 * wave->traffic_share);
    if (mover->stage == HXS_MOVER_HELD && strcmp(mover->reason, w->said.reason) != 0)
        cli_note("Wave %zu waits: %s", mover->wave + 1, mover->reason);
    if (mover->stage == HXS_MOVER_SOAKING && w->said.stage != HXS_MOVER_SOAKING)
        cli_note("Wave %zu soaks for up to %s", mover->wave, HXS_DURATION(mover->soak_left_us));
    w->said = *mover;
}

static bool report(void *context, const hxs_mover *mover, const hxs_wave *wave) {
    watcher *w = context;
    w->heard_us = hxs_steady_clock_us();
    announce(w, mover, wave);
    int64_t moved = (int64_t)mover->moved_count, moving = (int64_t)mover->moving_count;
    metrics_publish_migration(
        w->metrics, (metrics_migration){HXS_MAX((int64_t)mover->region_count - moved - moving, 0),
                                        moving, moved, (int64_t)(w->done_before + mover->done),
                                        mover->stage == HXS_MOVER_HELD});
    bool soaks = mover->stage == HXS_MOVER_SOAKING;
    cli_progress((double)mover->done / (double)HXS_MAX(mover->total, 1), "%s of %s regions, %s%s%s",
                 HXS_COUNT_TEXT(mover->done), HXS_COUNT_TEXT(mover->total),
                 hxs_mover_stage_name(mover->stage), soaks ? " for " : "",
                 soaks ? HXS_DURATION(mover->soak_left_us) : "");
    return !cli_interrupted();
}

static hxs_status read_lag(int64_t *records, void *context, hxs_error *err) {
    watcher *w = context;
    return kafka_group_total_lag(records, w->topic, err);
}

/* Consumers that were started a moment ago have yet to join and to commit. */
static hxs_status await_offsets(watcher *w, hxs_error *err) {
    for (int64_t began_us = hxs_steady_clock_us();; hxs_sleep_us(HXS_US_PER_S / 4)) {
        hxs_status status = read_lag(&(int64_t){0}, w, err);
        if (status != HXS_ERR_INPUT || cli_interrupted())
            return status == HXS_ERR_UNAVAILABLE ? HXS_OK : status;
        bool has_members = kafka_group_check_members(w->topic, w->args->kafka.group, NULL,
                                                     &(hxs_error){0}) == HXS_ERR_STATE;
        if (hxs_steady_clock_us() - began_us > (has_members ? FIRST_COMMIT_US : JOINING_US))
            return status;
    }
}

static hxs_status connect_group(watcher *w, hxs_error *err) {
    const kafka_options *kafka = &w->args->kafka;
    if (!kafka->group && !kafka->topic && !kafka->brokers)
        return HXS_OK;
    if (!kafka->group)
        return HXS_FAIL(err, HXS_ERR_INPUT, "name the consumer group whose lag to watch, with -G");
    HXS_TRY(kafka_topic_open(&w->topic, kafka, err));
    return await_offsets(w, err);
}

/* A run takes hours, so it outlasts a store that restarts or fails over. */
static hxs_status run_through_outages(hxs_store *store, watcher *w, hxs_error *err) {
    hxs_wave_options options = w->args->waves;
    hxs_run_hooks hooks = {report, w->topic ? read_lag : NULL, w};
    for (int64_t warned_us = 0;;) {
        hxs_mover mover;
        hxs_status status = hxs_migrate_run(&mover, store, &options, &hooks, err);
        if (status != HXS_ERR_UNAVAILABLE || cli_interrupted() ||
            hxs_steady_clock_us() - w->heard_us > LONGEST_OUTAGE_US)
            return status;
        if (warned_us != w->heard_us)
            cli_warning("%s; trying again for %s", err->message, HXS_DURATION(LONGEST_OUTAGE_US));
        warned_us = w->heard_us;
        w->done_before += mover.done;
        w->said = (hxs_mover){0};
        options.most_regions -= HXS_MIN(mover.done, options.most_regions);
        hxs_sleep_us(HXS_US_PER_S / 2);
    }
}

hxs_status migrate_run(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    HXS_AUTO(watcher_free) watcher w = {args, .heard_us = hxs_steady_clock_us()};
    HXS_TRY(connect_group(&w, err));
    HXS_TRY(metrics_listen(&w.metrics, args->listen, err));
    cli_catch_interrupts();
    cli_progress(-1, "Reading the regions");
    HXS_TRY(run_through_outages(store, &w, err));
    return migrate_print_outcome(store, args, err);
}
