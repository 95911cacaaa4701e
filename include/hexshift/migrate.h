/* Moving regions between resolutions. Any call may be killed and repeated, and any number may
 * run at once, beside consumers. */
#ifndef HEXSHIFT_MIGRATE_H
#define HEXSHIFT_MIGRATE_H

#include <hexshift/state.h>

HXS_BEGIN

typedef enum {
    HXS_MIGRATION_NONE,
    HXS_MIGRATION_RUNNING,
    HXS_MIGRATION_ABANDONING, /* hxs_migrate_abandon() has begun */
    HXS_MIGRATION_CLOSING,    /* hxs_migrate_finish() has begun */
} hxs_migration_phase;

typedef struct {
    hxs_migration_phase phase;
    int from;           /* the store's resolution when the phase is none */
    int to;             /* HXS_NO_TARGET when the phase is none */
    int64_t started_us; /* of this migration or the last one, or HXS_NO_TIME */
    int64_t cutover_us; /* when producers were last given different keys, or HXS_NO_TIME */
} hxs_migration;

hxs_status hxs_migration_of(hxs_migration *out, hxs_store *store, hxs_error *err);

typedef struct {
    hxs_cell cell;
    bool moved;              /* its state is at the target resolution */
    bool moving;             /* a move has begun and not ended; any mover completes it */
    int64_t moving_since_us; /* when the latest move began, or HXS_NO_TIME */
    int64_t generation;
    size_t slot_count;
    hxs_counts counts; /* over all its slots */
} hxs_region;

/* Every region, ascending, each read at one generation. It changes nothing. While closing, these
 * are the new cells that have state of their own so far. Release *out with free(). */
hxs_status hxs_regions_list(hxs_region **out, size_t *count, hxs_store *store, hxs_error *err);

/* The same for the named regions, into out[0 .. count). */
hxs_status hxs_regions_read(hxs_region *out, hxs_store *store, const hxs_cell *regions,
                            size_t count, hxs_error *err);

/* Called between steps, with the work done so far and in all. Return false to stop cleanly. */
typedef struct {
    bool (*report)(void *context, size_t done, size_t total);
    void *context;
} hxs_progress;

/* Starting the migration that is already running changes nothing. */
hxs_status hxs_migrate_start(hxs_store *store, int to_resolution, hxs_error *err);

/* Moves the regions to the target resolution, then adds them to the layout's cutover set.
 * `progress` may be NULL here and below. */
hxs_status hxs_migrate_move(hxs_store *store, const hxs_cell *regions, size_t count,
                            const hxs_progress *progress, hxs_error *err);

/* Moves the regions back, with every event since, and takes them out of the cutover set. */
hxs_status hxs_migrate_rollback(hxs_store *store, const hxs_cell *regions, size_t count,
                                const hxs_progress *progress, hxs_error *err);

/* Ends a migration in which no region is moved, so that another can start. */
hxs_status hxs_migrate_abandon(hxs_store *store, hxs_error *err);

/* The point of no return. It refuses while regions remain, other than those that first had
 * traffic after the last hxs_migrate_move(), which it moves itself. */
hxs_status hxs_migrate_finish(hxs_store *store, const hxs_progress *progress, hxs_error *err);

HXS_END

#endif
