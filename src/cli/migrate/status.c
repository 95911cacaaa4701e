#include <stdio.h>

#include <hexshift/report.h>

#include "audit/recount.h"
#include "cells/summary.h"
#include "cli/migrate/steps.h"
#include "cli/save.h"
#include "kafka/topic.h"
#include "layout/cell_text.h"
#include "state/counts.h"
#include "store/store.h"

#define STUCK_AFTER_US (30 * HXS_US_PER_S)
#define WEEK_MS INT64_C(604800000)
#define FOREVER INT64_MAX

enum { MOST_SHOWN = 10 };

typedef struct {
    const char *label;
    int64_t now_us;
    hxs_migration migration;
    hxs_mover mover;
    hxs_region *regions;
    hxs_damage damage; /* regions that are in none of the figures */
    size_t count, moved, moving;
    hxs_counts total, total_moved;
    hxs_buffer next; /* a command to paste; no data where there is nothing to do but wait */
    bool asked_topic, is_recounting;
    int64_t old_keys_until_us; /* HXS_NO_TIME if keys have never changed or are still changing */
} standing;

static void standing_free(standing *s) {
    free(s->regions);
    hxs_damage_free(&s->damage);
    hxs_buffer_free(&s->next);
}

static bool is_at_work(const hxs_mover *mover) {
    return mover->stage >= HXS_MOVER_MOVING && mover->stage <= HXS_MOVER_HELD;
}

static bool is_stuck(const standing *s, const hxs_region *region) {
    return region->moving && (s->now_us - region->moving_since_us > STUCK_AFTER_US ||
                              s->mover.stage == HXS_MOVER_LOST);
}

/* Kafka deletes a segment when its newest record is past the retention. */
static hxs_status find_old_keys_end(standing *s, const kafka_options *kafka, hxs_error *err) {
    int64_t settings_ms[] = {WEEK_MS, WEEK_MS};
    if (kafka && (kafka->topic || kafka->brokers)) {
        HXS_AUTO(kafka_topic_close) kafka_topic *topic = NULL;
        HXS_TRY(kafka_topic_open(&topic, kafka, err));
        settings_ms[0] = INT64_MIN;
        kafka_topic_settings(settings_ms, topic, (const char *[]){"retention.ms", "segment.ms"}, 2);
        s->asked_topic = settings_ms[0] != INT64_MIN;
        settings_ms[0] = s->asked_topic ? settings_ms[0] : WEEK_MS;
    }
    bool is_mixed = s->migration.phase == HXS_MIGRATION_RUNNING && s->moved < s->count;
    double kept_us = ((double)settings_ms[0] + (double)settings_ms[1]) * 1000;
    if (is_mixed || s->migration.cutover_us == HXS_NO_TIME)
        s->old_keys_until_us = HXS_NO_TIME;
    else if (settings_ms[0] < 0 || kept_us > 1e17)
        s->old_keys_until_us = FOREVER;
    else
        s->old_keys_until_us = s->migration.cutover_us + (int64_t)kept_us;
    return HXS_OK;
}

static const char *next_step(const standing *s) {
    if (hxs_damage_count(&s->damage) > 0)
        return NULL;
    switch (s->migration.phase) {
    case HXS_MIGRATION_NONE:
        return s->is_recounting ? "hexshift recount SOURCE" : NULL;
    case HXS_MIGRATION_ABANDONING:
        return "hexshift migrate abandon";
    case HXS_MIGRATION_CLOSING:
        return "hexshift migrate finish";
    default:
        if (is_at_work(&s->mover))
            return NULL;
        if (s->mover.stage == HXS_MOVER_FAILED)
            return "hexshift verify SOURCE";
        /* A run that was cut short has its last wave still to check. */
        bool is_cut_short = s->mover.stage == HXS_MOVER_STOPPED || s->mover.stage == HXS_MOVER_LOST;
        return s->moved < s->count || s->moving > 0 || is_cut_short ? "hexshift migrate run"
                                                                    : "hexshift migrate finish";
    }
}

static void add_flag(hxs_buffer *line, const char *flag, const char *value) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/@";
    const char *quote = value[strspn(value, plain)] ? "'" : "";
    hxs_buffer_printf(line, " %s %s", flag, quote);
    for (; *value; value++)
        hxs_buffer_printf(line, *value == '\'' ? "'\\'%c" : "%c", *value);
    hxs_buffer_printf(line, "%s", quote);
}

/* The label stands in for the location, which may hold a password. */
static hxs_status write_next(standing *s, const cli_store *flags, hxs_error *err) {
    const char *step = next_step(s);
    if (!step)
        return HXS_OK;
    hxs_buffer_printf(&s->next, "%s", step);
    if (flags->location)
        add_flag(&s->next, "--store", s->label);
    if (flags->name)
        add_flag(&s->next, "--namespace", flags->name);
    if (flags->allow_volatile)
        hxs_buffer_printf(&s->next, " --allow-volatile");
    return hxs_buffer_status(&s->next, err);
}

static hxs_status read_standing(standing *s, hxs_store *store, const cli_store *flags,
                                hxs_error *err) {
    *s = (standing){hxs_store_label(store), .total = HXS_COUNTS_EMPTY,
                    .total_moved = HXS_COUNTS_EMPTY};
    HXS_TRY(hxs_migration_of(&s->migration, store, err));
    if (s->migration.phase == HXS_MIGRATION_RUNNING)
        HXS_TRY(hxs_mover_of(&s->mover, store, err));
    HXS_TRY(hxs_regions_list_sound(&s->regions, &s->count, &s->damage, store, err));
    HXS_TRY(recount_is_unfinished(&s->is_recounting, store, err));
    s->now_us = hxs_store_now_us(store);
    for (const hxs_region *region = s->regions; region < s->regions + s->count; region++) {
        s->moved += region->moved;
        s->moving += region->moving;
        hxs_counts_add(&s->total, &region->counts);
        if (region->moved)
            hxs_counts_add(&s->total_moved, &region->counts);
    }
    return write_next(s, flags, err);
}

static const char *time_text(char out[HXS_TIME_SIZE], int64_t time_us) {
    return hxs_time_format(out, time_us - time_us % HXS_US_PER_S);
}

static json_t *time_to_json(int64_t time_us) {
    char text[HXS_TIME_SIZE];
    if (time_us == HXS_NO_TIME)
        return json_null();
    return json_string(time_us == FOREVER ? "forever" : time_text(text, time_us));
}

static json_t *mover_to_json(const hxs_mover *mover) {
    if (mover->stage == HXS_MOVER_NONE)
        return json_null();
    return json_pack("{ss sI sI sI sf so ss?}", "stage", hxs_mover_stage_name(mover->stage), "wave",
                     (json_int_t)mover->wave, "waves", (json_int_t)mover->wave_count, "moved",
                     (json_int_t)mover->done, "soak_left_s",
                     (double)mover->soak_left_us / HXS_US_PER_S, "updated",
                     time_to_json(mover->updated_us), "reason",
                     mover->reason[0] ? mover->reason : NULL);
}

static json_t *standing_to_json(const standing *s) {
    static const char *const phases[] = {"none", "running", "abandoning", "closing"};
    json_auto_t *stuck = json_array(), *damaged = json_array();
    char cell[HXS_CELL_SIZE];
    for (const hxs_region *region = s->regions; region < s->regions + s->count; region++)
        if (is_stuck(s, region) &&
            json_array_append_new(stuck, json_string(hxs_cell_format(cell, region->cell))))
            return NULL;
    for (size_t i = 0; i < hxs_damage_count(&s->damage); i++)
        if (json_array_append_new(damaged,
                                  json_string(HXS_CELL(hxs_damage_regions(&s->damage)[i]))))
            return NULL;
    const hxs_migration *m = &s->migration;
    return json_pack(
        "{ss si so so so sI sI sI sO sO sI sI so so ss?}", "phase", phases[m->phase], "from",
        m->from, "to", m->to == HXS_NO_TARGET ? json_null() : json_integer(m->to), "started",
        time_to_json(m->started_us), "cutover", time_to_json(m->cutover_us), "regions",
        (json_int_t)s->count, "moved", (json_int_t)s->moved, "moving", (json_int_t)s->moving,
        "stuck", stuck, "damaged", damaged, "events", (json_int_t)s->total.event_count, "estimated",
        (json_int_t)s->total.estimated_count, "run", mover_to_json(&s->mover), "old_keys_until",
        time_to_json(s->old_keys_until_us), "next", s->next.data);
}

static void print_mover(const standing *s) {
    const hxs_mover *mover = &s->mover;
    const char *ago = HXS_DURATION(HXS_MAX(s->now_us - mover->updated_us, 0));
    if (mover->stage == HXS_MOVER_MOVING)
        printf("Run       moving wave %zu of %zu\n", mover->wave, mover->wave_count);
    else if (mover->stage == HXS_MOVER_SOAKING)
        printf("Run       soaking wave %zu of %zu, for up to %s more\n", mover->wave,
               mover->wave_count, HXS_DURATION(mover->soak_left_us));
    else if (mover->stage == HXS_MOVER_HELD)
        printf("Run       wave %zu is held: %s\n", mover->wave + 1, mover->reason);
    else if (mover->stage == HXS_MOVER_LOST)
        printf("Run       last heard from %s ago, in wave %zu of %zu; it was probably killed\n",
               ago, mover->wave, mover->wave_count);
    else if (mover->reason[0])
        printf("Run       ended %s ago: %s\n", ago, mover->reason);
}

static void print_stuck(const standing *s) {
    char cell[HXS_CELL_SIZE];
    size_t shown = 0;
    for (const hxs_region *region = s->regions; region < s->regions + s->count; region++)
        if (is_stuck(s, region) && shown++ < MOST_SHOWN)
            printf("Stuck     %s began to move %s ago\n", hxs_cell_format(cell, region->cell),
                   HXS_DURATION(s->now_us - region->moving_since_us));
    if (shown > MOST_SHOWN)
        printf("Stuck     and %s more\n", HXS_COUNT_TEXT(shown - MOST_SHOWN));
}

static void print_damaged(const standing *s) {
    size_t count = hxs_damage_count(&s->damage);
    for (size_t i = 0; i < HXS_MIN(count, MOST_SHOWN); i++)
        printf("Damaged   %s cannot be read, and is not counted above\n",
               HXS_CELL(hxs_damage_regions(&s->damage)[i]));
    if (count > MOST_SHOWN)
        printf("Damaged   and %s more\n", HXS_COUNT_TEXT(count - MOST_SHOWN));
}

static void print_old_keys(const standing *s) {
    char time[HXS_TIME_SIZE];
    if (s->old_keys_until_us == FOREVER)
        puts("Old keys  stay in the log for good, since the topic has no retention time");
    else if (s->old_keys_until_us > s->now_us)
        printf("Old keys  can be in the log until %s%s\n", time_text(time, s->old_keys_until_us),
               s->asked_topic ? "" : " (assumed: Kafka's default retention)");
    else if (s->migration.phase == HXS_MIGRATION_RUNNING && s->moved < s->count)
        puts("Old keys  are still produced for the regions that remain");
}

static void print_standing(const standing *s) {
    const hxs_migration *m = &s->migration;
    char time[HXS_TIME_SIZE];
    if (m->phase == HXS_MIGRATION_NONE) {
        printf("At resolution %d, with no migration under way\n", m->from);
        printf("Cells     %s\n", HXS_COUNT_TEXT(s->count));
    } else if (m->phase == HXS_MIGRATION_CLOSING) {
        printf("Finishing the migration from resolution %d to %d\n", m->from, m->to);
        printf("Cells     %s merged so far\n", HXS_COUNT_TEXT(s->count));
    } else {
        printf("%s from resolution %d to %d, begun at %s\n",
               m->phase == HXS_MIGRATION_RUNNING ? "Migrating" : "Abandoning the migration",
               m->from, m->to, time_text(time, m->started_us));
        printf("Regions   %s of %s moved, with %.1f%% of the events\n", HXS_COUNT_TEXT(s->moved),
               HXS_COUNT_TEXT(s->count),
               100 * (double)s->total_moved.event_count / (double)HXS_MAX(s->total.event_count, 1));
    }
    if (m->phase != HXS_MIGRATION_CLOSING)
        printf("Events    %s, of which %s estimated\n", HXS_COUNT_TEXT(s->total.event_count),
               HXS_COUNT_TEXT(s->total.estimated_count));
    if (s->is_recounting)
        puts("Recount   has not ended, and the total is off until it does");
    print_mover(s);
    print_stuck(s);
    print_damaged(s);
    print_old_keys(s);
    if (s->next.data)
        printf("Next      %s\n", s->next.data);
    if (m->phase == HXS_MIGRATION_RUNNING && s->moved == 0 && s->moving == 0 && s->next.data)
        printf("Or        `migrate abandon`, to stay at resolution %d\n", m->from);
}

static hxs_status show(const standing *s, bool json, hxs_error *err) {
    if (json) {
        HXS_TRY(cli_print_json(standing_to_json(s), err));
    } else {
        cli_progress_clear();
        print_standing(s);
    }
    return hxs_damage_status(&s->damage, err);
}

hxs_status migrate_print_outcome(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    HXS_AUTO(standing_free) standing s = {0};
    HXS_TRY(read_standing(&s, store, &args->store, err));
    /* The step is done, so brokers that have gone since do not fail it. */
    if (args->force || find_old_keys_end(&s, &args->kafka, &(hxs_error){0}) != HXS_OK)
        HXS_TRY(find_old_keys_end(&s, NULL, err));
    return show(&s, args->json, err);
}

hxs_status migrate_status(hxs_store *store, const migrate_arguments *args, hxs_error *err) {
    HXS_AUTO(standing_free) standing s = {0};
    HXS_TRY(read_standing(&s, store, &args->store, err));
    HXS_TRY(find_old_keys_end(&s, &args->kafka, err));
    if (args->html) {
        HXS_AUTO_FREE char *page = NULL;
        hxs_migration_report report = {s.migration, s.regions, s.count,
                                       s.now_us,    s.label,   s.next.data};
        HXS_TRY(hxs_migration_to_html(&page, &report, err));
        HXS_TRY(cli_save(args->html, hxs_span_of(page), err));
        if (strcmp(args->html, "-") == 0)
            return hxs_damage_status(&s.damage, err);
    }
    return show(&s, args->json, err);
}
