/* A source's usable events, held in memory in order of time. */
#ifndef HXS_AUDIT_SAMPLE_H
#define HXS_AUDIT_SAMPLE_H

#include "base/buffer.h"
#include "base/map.h"
#include "source/source.h"

#define SAMPLE_MOST_EVENTS 100000000

typedef struct {
    int64_t time_us;
    double lat_deg, lon_deg;
    size_t texts_at; /* its id, then its asset */
    uint16_t id_size, asset_size;
} sample_event;

/* Starts zeroed. */
typedef struct {
    sample_event *events;
    size_t count, capacity;
    hxs_buffer texts;
    hxs_map regions;
    int64_t rejected;
    bool is_cut_short;
} sample;

typedef struct {
    size_t events, regions;
    int resolution; /* of the regions */
} sample_limits;

/* Takes events up to either limit, and reports on the source to standard error. */
hxs_status sample_load(sample *out, const source_options *options, sample_limits most,
                       hxs_error *err);
void sample_free(sample *events);

/* Chosen events as columns. Starts zeroed. */
typedef struct {
    size_t count;
    hxs_buffer lat_deg, lon_deg, time_us, partition, offset;
    hxs_buffer ids, id_ends, assets, asset_ends;
} sample_batch;

void sample_batch_clear(sample_batch *batch);
void sample_batch_add(sample_batch *batch, const sample *from, size_t index, int32_t partition,
                      int64_t offset);

/* The events last until the batch changes. */
hxs_status sample_batch_events(hxs_events *out, const sample_batch *batch, hxs_error *err);
void sample_batch_free(sample_batch *batch);

#endif
