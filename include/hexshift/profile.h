/* Which resolution a stream needs: peak rates per cell and partition, and the choice from them.
 *
 * Add batches in any order and from any number of threads, then ask for the result. It is exact,
 * and the same however the events were ordered or divided. Rates are events a second. */
#ifndef HEXSHIFT_PROFILE_H
#define HEXSHIFT_PROFILE_H

#include <hexshift/layout.h>

HXS_BEGIN

#define HXS_DEFAULT_CAPACITY_PER_S 1200.0
#define HXS_DEFAULT_UTILISATION 0.75
#define HXS_DEFAULT_MAX_CELLS 100000
#define HXS_MAX_PARTITIONS 1000000
#define HXS_NO_RESOLUTION (-1)

/* A set of resolutions has bit r set for resolution r. */
#define HXS_RESOLUTIONS(first, last) ((2U << (last)) - (1U << (first)))

/* A zero stands for the default, which the output then calls assumed. */
typedef struct {
    double capacity_per_s; /* measured on one consumer */
    double utilisation;    /* in (0, 1] */
    int64_t max_cells;
} hxs_limits;

/* What hxs_events.asset holds. */
typedef enum {
    HXS_ASSETS_IGNORED, /* the fastest; a point source is named but not salted */
    HXS_ASSETS_MOVING,  /* vehicles or devices: gives salting, and hops if there are partitions */
    HXS_ASSETS_LABELS,  /* another second component, such as the event type: gives salting */
} hxs_asset_use;

typedef struct {
    /* Partial profiles merge only if these three agree. */
    uint32_t resolutions;
    int64_t window_us;
    hxs_asset_use assets;

    hxs_limits limits;
    int64_t duration_us; /* the sample's length where its timestamps cannot tell, or 0 */
    double scale;        /* multiplies every rate: 100 for a sample of 1% of the traffic */
    int32_t partitions;  /* to replay the keys through, or 0 */
    int32_t consumers;   /* instances that share the partitions in ranges, or 0 */
    hxs_partitioner partitioner;
    int current;          /* today's resolution, which joins the set, or HXS_NO_RESOLUTION */
    bool current_is_bare; /* today's keys have no prefix, so they hash differently */
    bool keep_cells;      /* fill in hxs_resolution_profile.cells */
    int threads;          /* 0 is every core */
    size_t spill_bytes;   /* notes on events beyond this size go to a temporary file */
} hxs_profile_options;
#define HXS_PROFILE_OPTIONS_INIT                                                                   \
    {.resolutions = HXS_RESOLUTIONS(4, 10),                                                        \
     .window_us = 60000000,                                                                        \
     .scale = 1,                                                                                   \
     .current = HXS_NO_RESOLUTION,                                                                 \
     .spill_bytes = (size_t)384 << 20}

/* ---- The result ---- */

/* Peak times are the start of the earliest busiest window, or HXS_NO_TIME if there is none. */
typedef struct {
    hxs_cell cell;
    int64_t events;
    double peak_rate;
    int64_t peak_time_us;
} hxs_cell_load;

#define HXS_TOP_CELLS 5

/* The load on partitions or on consumers. Peaks are summed within a window. */
typedef struct {
    int32_t count;      /* 0 if they were not replayed */
    int64_t *events;    /* for each one */
    double *peak_rates; /* for each one */
    int32_t hottest;
    double hottest_rate;
    int64_t peak_time_us;
    double skew_cv, skew_gini; /* of `events`, with the empty ones */
} hxs_spread;

typedef struct {
    int resolution;
    int64_t active_cells;
    hxs_cell hottest_cell;
    double hottest_lat_deg, hottest_lon_deg; /* its centre */
    double hottest_rate;
    double hottest_mean_rate; /* the same cell, over the whole sample */
    int64_t peak_time_us;
    double p99_rate;

    hxs_spread partitions, consumers;

    /* The busiest cells of the hottest partition, with their events and rate in its peak window. */
    hxs_cell_load behind[HXS_TOP_CELLS];
    size_t behind_count;

    /* The share of an asset's consecutive events that differ in cell and in partition, and the
     * changes of partition per asset and hour. Set if hxs_asset_profile.hop_steps is above 0. */
    double cell_hop_share, partition_hop_share, partition_hops_per_hour;

    bool fits;
    double headroom; /* the factor by which traffic can grow within the rate limit */

    hxs_cell_load *cells; /* all active cells, ascending; NULL without keep_cells */
} hxs_resolution_profile;

typedef enum {
    HXS_CAUSE_NONE, /* a resolution fits */
    HXS_CAUSE_POINT_SOURCE,
    HXS_CAUSE_TOO_MANY_CELLS,
    HXS_CAUSE_TOO_FEW_PARTITIONS,
    HXS_CAUSE_TOO_FEW_CONSUMERS,
} hxs_cause;

#define HXS_SENTENCE_SIZE 768

typedef struct {
    int resolution; /* the coarsest that fits, or HXS_NO_RESOLUTION */
    hxs_cause cause;
    char reason[HXS_SENTENCE_SIZE];
} hxs_choice;

/* A resolution and a number of partitions that held together when the sample was replayed. */
typedef struct {
    int resolution; /* HXS_NO_RESOLUTION if nothing held */
    int32_t partitions;
    int32_t consumers;
    bool salted;         /* with the composite key */
    double hottest_rate; /* on one consumer */
    double headroom;     /* the factor by which traffic can grow before this fails */
} hxs_recommendation;

typedef struct {
    int resolution;  /* HXS_NO_RESOLUTION unless salting is needed and was proved */
    hxs_salt *salts; /* ascending */
    size_t salt_count;
    int64_t salted_keys;
    double hottest_rate; /* of any key, once salted */
    char *chatty_asset;  /* one that is too busy by itself for salting to help, or NULL */
    double chatty_rate;
} hxs_composite;

/* The stream as it would be if keyed by asset. Needs HXS_ASSETS_MOVING and partitions. */
typedef struct {
    int64_t count; /* 0 if it was not measured */
    hxs_spread partitions, consumers;
    bool fits;

    /* Hops are counted on every asset of a small sample, and on some, picked by hash, of a large
     * one. A merged profile has none, since partial profiles hold no event's time. */
    int64_t hop_assets, hop_steps;
} hxs_asset_profile;

#define HXS_MAX_TRAFFIC_STEPS 1000

/* The whole stream's rate in equal steps of time. It has no steps without timestamps. */
typedef struct {
    int64_t start_us, step_us;
    size_t count;
    double peak_rates[HXS_MAX_TRAFFIC_STEPS]; /* the busiest window of each step */
    double mean_rates[HXS_MAX_TRAFFIC_STEPS];
} hxs_traffic;

typedef struct {
    const char *reason;
    int64_t count;
    const char *first; /* where, such as "buses.csv line 14" */
} hxs_rejection;

/* For the reports to show. The caller may fill this in, and keeps what it points to alive. */
typedef struct {
    const char *name;
    const char *lat, *lon, *time, *asset; /* the columns in use */
    const hxs_rejection *rejections;
    size_t rejection_count;
} hxs_profile_input;

typedef struct {
    char **items;
    size_t count;
} hxs_sentences;

typedef struct {
    hxs_profile_options options; /* as given */
    hxs_limits limits;           /* with the defaults filled in */
    double limit_per_s;          /* capacity times utilisation */
    hxs_profile_input input;

    int64_t events;              /* usable rows */
    int64_t rejected;            /* rows without a valid position */
    int64_t first_us, last_us;   /* without stray timestamps; HXS_NO_TIME if there are none */
    int64_t span_us;             /* what mean rates are divided by */
    int64_t window_us;           /* what peak counts are divided by */
    bool rates_are_means;        /* the sample is one bucket */
    double peak_rate, mean_rate; /* of the whole stream */
    int64_t peak_time_us;
    hxs_traffic traffic;

    hxs_resolution_profile resolutions[HXS_MAX_RESOLUTION + 1]; /* coarsest first */
    size_t resolution_count;

    hxs_choice choice;
    hxs_recommendation recommendation;
    hxs_composite composite;
    hxs_asset_profile assets;
    bool current_fits; /* if options.current is set */

    hxs_sentences advice; /* what follows the reason: salting, partitions, growth, ordering */
    hxs_sentences warnings;
    char next_command[256]; /* empty if there is none */
} hxs_profile_result;

/* ---- Measuring ---- */

typedef struct hxs_profile hxs_profile;

/* Copies the options. Release *out with hxs_profile_free(), which accepts NULL. */
hxs_status hxs_profile_new(hxs_profile **out, const hxs_profile_options *options, hxs_error *err);
void hxs_profile_free(hxs_profile *profile);

/* Reads positions, times and assets. Several threads may add at once, and a large batch is shared
 * among options.threads. After a failure the profile can only be freed. */
hxs_status hxs_profile_add(hxs_profile *profile, const hxs_events *events, hxs_error *err);

/* The result so far; more may be added afterwards, but not meanwhile. It is HXS_ERR_INPUT if there
 * are no events, or if neither timestamps nor options.duration_us give the sample a length.
 * After any other failure the profile can only be freed.
 * Release *out with hxs_profile_result_free(), which accepts NULL. */
hxs_status hxs_profile_finish(hxs_profile_result **out, hxs_profile *profile, hxs_error *err);
void hxs_profile_result_free(hxs_profile_result *result);

/* The figures of one resolution, or NULL if it was not profiled. */
const hxs_resolution_profile *hxs_profile_at(const hxs_profile_result *result, int resolution);

/* Appends a copy of the text, such as a reader's own warning. */
hxs_status hxs_sentences_add(hxs_sentences *sentences, const char *text, hxs_error *err);

/* ---- Partial profiles ---- */

#define HXS_PARTIAL_FORMAT 1

/* What was added and merged so far, as counts by window and place (and asset, unless ignored).
 * Nothing may be added meanwhile. Release *out with free(). */
hxs_status hxs_profile_save(char **out, size_t *size, hxs_profile *profile, hxs_error *err);

/* Adds a saved profile, as if its events were added. Damaged bytes are HXS_ERR_CORRUPT and other
 * options are HXS_ERR_INPUT; neither changes the profile. It may run beside hxs_profile_add(). */
hxs_status hxs_profile_merge(hxs_profile *profile, const char *saved, size_t size, hxs_error *err);

/* ---- Choosing from plain figures ---- */

/* Sets `fits` and `headroom` from active_cells and the hottest rates. */
void hxs_profile_judge(hxs_resolution_profile *row, const hxs_limits *limits);

/* The coarsest row whose `fits` is set, or the cause. The rows may be in any order, and need only
 * resolution, active_cells, hottest_cell, hottest_rate and fits. No rows is HXS_ERR_INPUT. */
hxs_status hxs_profile_choose(hxs_choice *out, const hxs_resolution_profile *rows, size_t count,
                              const hxs_limits *limits, hxs_error *err);

/* "point_source", "too_many_cells" and so on; NULL for HXS_CAUSE_NONE. */
const char *hxs_cause_name(hxs_cause cause);

/* ---- Reports. Release *out with free(). ---- */

/* What `hexshift profile` prints with and without --json. The table leaves the warnings out. */
hxs_status hxs_profile_to_json(char **out, const hxs_profile_result *result, hxs_error *err);
hxs_status hxs_profile_to_table(char **out, const hxs_profile_result *result, hxs_error *err);

HXS_END

#endif
