/* A migration in waves: the plan, and a run that soaks and checks each wave. */
#ifndef HEXSHIFT_WAVES_H
#define HEXSHIFT_WAVES_H

#include <hexshift/migrate.h>

HXS_BEGIN

/* Soak each wave for HXS_LIVE_SOAK_US while events arrive, and not at all on an idle store. */
#define HXS_DEFAULT_SOAK (-1)
#define HXS_LIVE_SOAK_US INT64_C(300000000)

typedef struct {
    unsigned version;
    int to;                  /* to plan before `start`; HXS_NO_TARGET takes the migration's */
    const hxs_cell *regions; /* only these, unless region_count is 0 */
    size_t region_count;
    double above_per_s;  /* only regions whose rate is above this, unless it is 0 */
    size_t most_regions; /* the quietest so many */
    int64_t soak_us;

    /* While events arrive, a run rests between chunks so as to work this share of the time, above 0
     * and up to 1. Soaks count as rest, and it never rests while events wait for it. */
    double duty;
} hxs_wave_options;
#define HXS_WAVE_OPTIONS_INIT                                                                      \
    {.version = 1,                                                                                 \
     .to = HXS_NO_TARGET,                                                                          \
     .most_regions = SIZE_MAX,                                                                     \
     .soak_us = HXS_DEFAULT_SOAK,                                                                  \
     .duty = 0.4}

typedef struct {
    const hxs_cell *regions; /* quietest first; borrowed from the plan */
    size_t region_count;
    bool resumed; /* moved by a run that did not get to check them */

    /* Its share of the ids that the store holds, which is to say of the last retry window's
     * events. In a store with hardly any ids, its share of the count. */
    double traffic_share;

    /* Of its hottest region: the most events admitted in one minute of the store's clock, among
     * the ids held, divided by 60. */
    double rate_per_s;

    int64_t event_count;
    int64_t estimated_count; /* how much of that is an estimate once it has moved */
    int64_t room_bytes;      /* what it needs to move and roll back */
    int64_t peak_bytes;      /* the store's size at that point, after the waves before it */
    int64_t move_us;         /* scaled from the pace at which the plan read the store */
} hxs_wave;

typedef struct {
    int from, to;
    size_t region_count, moved_count; /* in the store */
    hxs_wave *waves;
    size_t wave_count;
    hxs_cell *regions;              /* the waves', in order */
    int64_t used_bytes, free_bytes; /* negative where the store cannot tell, or has no limit */
    int64_t round_trip_us;
} hxs_plan;

/* Waves go from the quietest region to the hottest. They double in size, but none carries more
 * than a tenth of the traffic unless it is a single region, and the hottest region moves alone.
 * This reads the unmoved regions once, and changes nothing. Release *out with hxs_plan_free(). */
hxs_status hxs_migrate_plan(hxs_plan *out, hxs_store *store, const hxs_wave_options *options,
                            hxs_error *err);
void hxs_plan_free(hxs_plan *plan);

typedef enum {
    HXS_MOVER_NONE, /* no run has begun in this migration */
    HXS_MOVER_MOVING,
    HXS_MOVER_SOAKING,
    HXS_MOVER_HELD,    /* the next wave waits for lag */
    HXS_MOVER_DONE,    /* it moved all that it was asked to */
    HXS_MOVER_STOPPED, /* it was interrupted, or could not go on */
    HXS_MOVER_FAILED,  /* a check failed, and the wave was rolled back */
    HXS_MOVER_LOST,    /* it has given no sign of life for half a minute */
} hxs_mover_stage;

const char *hxs_mover_stage_name(hxs_mover_stage stage);

typedef struct {
    hxs_mover_stage stage;
    size_t wave, wave_count;          /* from 1; regions that appear later add waves */
    size_t region_count, moved_count; /* in the store */
    size_t moving_count;
    size_t done, total; /* regions that this run has moved, and has to move in all */
    int64_t updated_us; /* by the store's clock */
    int64_t soak_left_us;
    char reason[640]; /* why it is held, stopped or failed */
} hxs_mover;

/* What the latest run of this migration last said of itself. */
hxs_status hxs_mover_of(hxs_mover *out, hxs_store *store, hxs_error *err);

/* Each function may be NULL. */
typedef struct {
    /* Called at each change, and several times a second. Return false to stop cleanly. */
    bool (*report)(void *context, const hxs_mover *mover, const hxs_wave *wave);

    /* The consumers' lag in records. With it, the next wave is held while lag grows faster than it
     * did before the last one, or while this returns HXS_ERR_UNAVAILABLE. */
    hxs_status (*lag)(int64_t *records, void *context, hxs_error *err);
    void *context;
} hxs_run_hooks;

/* Plans, then moves, soaks and checks each wave, and last moves the regions that have appeared
 * meanwhile. *out, unless NULL, says how far it got, also on failure. `hooks` may be NULL.
 *
 * HXS_ERR_CORRUPT: counts were not conserved, and the wave has been rolled back.
 * HXS_ERR_STATE: the store has no room for a wave, somebody rolled the wave back, or the stream
 * fell silent during a soak. After any failure, the same call resumes. */
hxs_status hxs_migrate_run(hxs_mover *out, hxs_store *store, const hxs_wave_options *options,
                           const hxs_run_hooks *hooks, hxs_error *err);

/* Stops any run, rolls back every region that is moved, and adds their number to *count. Regions
 * that are damaged stay as they are, and give HXS_ERR_CORRUPT once the others are back. */
hxs_status hxs_migrate_rollback_all(size_t *count, hxs_store *store, const hxs_progress *progress,
                                    hxs_error *err);

HXS_END

#endif
