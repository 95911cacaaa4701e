/* The steps that change a migration's course: start, rollback, abandon and finish. */
#include "cli/migrate/steps.h"
#include "kafka/keys.h"
#include "migrate/phase.h"

#define PRODUCER_DELAY_US (2 * HXS_US_PER_S) /* to pick up a cutover */
#define KEYS_LOOK_BACK_US (60 * HXS_US_PER_S)

enum { MOST_QUICK_STEPS = 4 };

static bool show_progress(void *what, size_t done, size_t total) {
    cli_progress((double)done / (double)HXS_MAX(total, 1), "%s %s of %s", (const char *)what,
                 HXS_COUNT_TEXT(done), HXS_COUNT_TEXT(total));
    return !cli_interrupted();
}

hxs_status migrate_start(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    if (args->waves.to == HXS_NO_TARGET)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "name the new resolution with --to R; `hexshift profile` chooses one");
    HXS_TRY(hxs_migrate_start(store, args->waves.to, err));
    hxs_migration migration;
    HXS_TRY(hxs_migration_of(&migration, store, err));
    if (migration.to - migration.from > MOST_QUICK_STEPS)
        cli_warning("each region becomes tens of thousands of cells, so its events can wait for up "
                    "to a second while it moves. If that is too long, abandon this migration and "
                    "go %d steps at a time",
                    MOST_QUICK_STEPS);
    return migrate_print_outcome(store, args, err);
}

hxs_status migrate_rollback(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    const hxs_wave_options *named = &args->waves;
    if (args->all == (named->region_count > 0))
        return HXS_FAIL(err, HXS_ERR_INPUT, "either name the regions to roll back, or give --all");
    hxs_progress progress = {show_progress, "Rolling back region"};
    cli_catch_interrupts();
    HXS_TRY(args->all
                ? hxs_migrate_rollback_all(&(size_t){0}, store, &progress, err)
                : hxs_migrate_rollback(store, named->regions, named->region_count, &progress, err));
    return migrate_print_outcome(store, args, err);
}

hxs_status migrate_abandon(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    HXS_TRY(hxs_migrate_abandon(store, err));
    return migrate_print_outcome(store, args, err);
}

static hxs_status check_producers(hxs_store *store, const kafka_options *kafka, hxs_error *err) {
    hxs_migration migration;
    HXS_TRY(hxs_migration_of(&migration, store, err));
    if (migration.phase != HXS_MIGRATION_RUNNING)
        return HXS_OK;
    HXS_TRY(hxs_phase_check_finish(store, err));
    HXS_AUTO(kafka_topic_close) kafka_topic *topic = NULL;
    HXS_TRY(kafka_topic_open(&topic, kafka, err));
    int64_t cutover_us = HXS_MAX(migration.cutover_us, migration.started_us);
    int64_t settled_for_us = hxs_store_now_us(store) - cutover_us - PRODUCER_DELAY_US;
    int64_t since_us = hxs_wall_clock_us() - HXS_MIN(settled_for_us, KEYS_LOOK_BACK_US);
    cli_progress(-1, "Reading the newest keys");
    if (settled_for_us < 0)
        hxs_sleep_us(HXS_MIN(-settled_for_us, PRODUCER_DELAY_US));
    key_tally keys;
    HXS_TRY(kafka_recent_keys(&keys, topic, kafka, since_us, PRODUCER_DELAY_US, err));
    int64_t old = keys.by_resolution[migration.from];
    if (old == 0)
        return HXS_OK;
    return HXS_FAIL(
        err, HXS_ERR_STATE,
        "producers still send old keys: %s of the %s newest are at resolution %d. If "
        "new regions have appeared, run `hexshift migrate run`; otherwise make every producer "
        "follow the layout. Old keys are still counted right, so --force loses nothing",
        HXS_COUNT_TEXT(old), HXS_COUNT_TEXT(keys.keyed), migration.from);
}

hxs_status migrate_finish(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    if ((args->kafka.topic || args->kafka.brokers) && !args->force)
        HXS_TRY(check_producers(store, &args->kafka, err));
    /* Damage is better met before the point of no return. */
    HXS_AUTO_FREE hxs_region *regions = NULL;
    HXS_TRY(hxs_regions_list(&regions, &(size_t){0}, store, err));
    cli_catch_interrupts();
    HXS_TRY(hxs_migrate_finish(store, &(hxs_progress){show_progress, "Merging cell"}, err));
    return migrate_print_outcome(store, args, err);
}
