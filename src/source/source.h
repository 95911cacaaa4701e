/* Events from files or from a topic, in batches. */
#ifndef HXS_SOURCE_H
#define HXS_SOURCE_H

#include <hexshift/consumer.h>

#include "base/base.h"

/* The columns to read beside the position. The time is also read for a time range. */
enum {
    SOURCE_TIME = 1,
    SOURCE_ASSET = 2,
    SOURCE_ID = 4,
    SOURCE_TILES = 8,
    SOURCE_OFFSETS = 16, /* hxs_events.partition and .offset, and the partitions' names */
    SOURCE_KEYS = 32,    /* what a topic's keys show: source_info.topic_*, and notes at the end */
    SOURCE_IN_TURN = 64, /* files give a batch only when all before it have been released */
};

typedef struct {
    const char **items;
    size_t count;
} text_list;

typedef struct {
    const char *brokers;
    const char *topic;
    const char *group;
    text_list settings; /* key=value */
    const char *settings_file;
    bool until_end;
    double max_rate; /* records a second, or 0 */
} kafka_options;

typedef struct {
    text_list files; /* paths, globs, or "-" */
    kafka_options kafka;

    /* A name, a number from 1 or a dotted path; NULL finds the column by its usual names. */
    const char *lat, *lon, *time, *asset, *id, *tile, *tile_version;
    const char *date_order; /* "dmy" or "mdy", where the dates alone cannot tell */
    int64_t since_us;       /* inclusive, or HXS_NO_TIME */
    int64_t until_us;       /* exclusive, or HXS_NO_TIME */

    unsigned wanted;          /* SOURCE_ flags; a column that is not there is simply absent */
    const hxs_schema *schema; /* the user fields to read, or NULL */
    int64_t threads;          /* 0 is every core */
} source_options;
#define SOURCE_OPTIONS_INIT {.since_us = HXS_NO_TIME, .until_us = HXS_NO_TIME}

static inline bool source_has_range(const source_options *options) {
    return options->since_us != HXS_NO_TIME || options->until_us != HXS_NO_TIME;
}

typedef struct {
    /* Rows within the time range, in order. A rejected row stays, with a NaN latitude. */
    hxs_events events;
    /* Each row's record timestamp. NULL unless this is a topic read with SOURCE_OFFSETS. */
    const int64_t *produced_us;
    void *owner; /* the source's own */
} source_batch;

typedef struct {
    const char *reason; /* such as "no position" */
    int64_t count;
    char first[320]; /* such as "buses.csv line 14" */
} source_rejection;

/* Borrowed from the source. Counts are final once it has ended. */
typedef struct {
    const char *name;                          /* the file or topic, for people */
    const char *lat, *lon, *time, *asset, *id; /* the columns in use, or NULL */
    const char *const *partitions; /* checkpoint names by index; NULL where it cannot be replayed */
    size_t partition_count;
    int32_t topic_partitions;                /* 0 for files */
    int topic_resolution, topic_partitioner; /* what a topic's keys show, or -1 */
    bool topic_keys_are_bare;
    int64_t rejected;
    const source_rejection *rejections;
    size_t rejection_count;
    const char *const *notes; /* what the user should know about how the input was read */
    size_t note_count;
} source_info;

typedef struct source source;

typedef struct {
    hxs_status (*next)(source *from, source_batch *batch, hxs_error *err);
    void (*release)(source *from, source_batch *batch);
    const source_info *(*info)(source *from);
    double (*progress)(source *from);
    void (*close)(source *from);
} source_calls;

/* The first member of each kind's own struct. */
struct source {
    const source_calls *calls;
};

/* The options must outlive the source. */
hxs_status file_source_open(source **out, const source_options *options, hxs_error *err);

/* The next batch, or one with no events at the end. Several threads may call this at once, and
 * each may hold several batches. Every batch with events goes back through source_release(). */
static inline hxs_status source_next(source *from, source_batch *batch, hxs_error *err) {
    return from->calls->next(from, batch, err);
}

static inline void source_release(source *from, source_batch *batch) {
    from->calls->release(from, batch);
}

static inline const source_info *source_info_of(source *from) {
    return from->calls->info(from);
}

/* From 0 to 1, or negative if the size is unknown. Safe from any thread. */
static inline double source_progress(source *from) {
    return from->calls->progress(from);
}

/* Accepts NULL, and suits HXS_AUTO. */
static inline void source_close(source **from) {
    if (*from)
        (*from)->calls->close(*from);
    *from = NULL;
}

#endif
