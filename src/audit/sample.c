#include "audit/sample.h"

#include <hexshift/grid.h>

#include "base/quantity.h"
#include "console/console.h"
#include "kafka/topic_source.h"
#include "source/source_report.h"

void sample_free(sample *events) {
    free(events->events);
    hxs_buffer_free(&events->texts);
    hxs_map_free(&events->regions);
}

static hxs_status take(sample *to, const hxs_events *events, sample_limits most, hxs_error *err) {
    HXS_AUTO_FREE uint8_t *outcomes = NULL;
    HXS_AUTO_FREE hxs_cell *regions = NULL;
    HXS_TRY(HXS_NEW(regions, events->count, err));
    HXS_TRY(hxs_points_to_cells(regions, events->lat_deg, events->lon_deg, events->count,
                                most.resolution, err));
    HXS_TRY(HXS_NEW(outcomes, events->count, err));
    HXS_TRY(hxs_consumer_check(outcomes, &(hxs_schema)HXS_SCHEMA_INIT, events, err));
    HXS_TRY(HXS_GROW(to->events, to->capacity, to->count + events->count, err));
    for (size_t row = 0; row < events->count; row++) {
        to->rejected += outcomes[row] != HXS_ADMITTED;
        if (outcomes[row] != HXS_ADMITTED)
            continue;
        HXS_TRY(hxs_map_put(&to->regions, regions[row], 0, err));
        to->is_cut_short = to->count == most.events || to->regions.count > most.regions;
        if (to->is_cut_short)
            break;
        hxs_span id = hxs_text_at(events->id, row), asset = hxs_text_at(events->asset, row);
        to->events[to->count++] = (sample_event){
            events->time_us ? events->time_us[row] : HXS_NO_TIME,
            events->lat_deg[row],
            events->lon_deg[row],
            to->texts.size,
            (uint16_t)id.size,
            (uint16_t)asset.size,
        };
        hxs_buffer_add(&to->texts, id.data, id.size);
        hxs_buffer_add(&to->texts, asset.data, asset.size);
    }
    return hxs_buffer_status(&to->texts, err);
}

static int by_time(const void *a, const void *b) {
    const sample_event *left = a, *right = b;
    if (left->time_us != right->time_us)
        return left->time_us < right->time_us ? -1 : 1;
    return (left->texts_at > right->texts_at) - (left->texts_at < right->texts_at);
}

hxs_status sample_load(sample *out, const source_options *options, sample_limits most,
                       hxs_error *err) {
    source_options reading = *options;
    reading.wanted = SOURCE_TIME | SOURCE_ASSET | SOURCE_ID;
    HXS_AUTO(source_close) source *from = NULL;
    HXS_TRY(source_open(&from, &reading, err));
    while (!out->is_cut_short) {
        source_batch batch;
        HXS_TRY(source_next(from, &batch, err));
        if (batch.events.count == 0)
            break;
        hxs_status status = take(out, &batch.events, most, err);
        source_release(from, &batch);
        HXS_TRY(status);
        cli_progress(source_progress(from), "Read %s events", HXS_COUNT_TEXT(out->count));
    }
    source_report(source_info_of(from));
    if (out->count == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "%s has no usable events; give a sample of the stream's traffic",
                        source_info_of(from)->name);
    qsort(out->events, out->count, sizeof *out->events, by_time);
    return HXS_OK;
}

#define BUFFERS_OF(batch)                                                                          \
    {                                                                                              \
        &(batch)->lat_deg,   &(batch)->lon_deg, &(batch)->time_us,                                 \
        &(batch)->partition, &(batch)->offset,  &(batch)->ids,                                     \
        &(batch)->id_ends,   &(batch)->assets,  &(batch)->asset_ends}

void sample_batch_free(sample_batch *batch) {
    hxs_buffer *buffers[] = BUFFERS_OF(batch);
    for (size_t i = 0; i < HXS_COUNT_OF(buffers); i++)
        hxs_buffer_free(buffers[i]);
}

static void add_text(hxs_buffer *bytes, hxs_buffer *ends, const char *text, size_t size) {
    hxs_buffer_add(bytes, text, size);
    hxs_buffer_add(ends, &(int32_t){(int32_t)bytes->size}, sizeof(int32_t));
}

void sample_batch_clear(sample_batch *batch) {
    hxs_buffer *buffers[] = BUFFERS_OF(batch);
    for (size_t i = 0; i < HXS_COUNT_OF(buffers); i++)
        buffers[i]->size = 0;
    batch->count = 0;
    add_text(&batch->ids, &batch->id_ends, "", 0);
    add_text(&batch->assets, &batch->asset_ends, "", 0);
}

void sample_batch_add(sample_batch *batch, const sample *from, size_t index, int32_t partition,
                      int64_t offset) {
    const sample_event *event = &from->events[index];
    const char *texts = from->texts.data + event->texts_at;
    hxs_buffer_add(&batch->lat_deg, &event->lat_deg, sizeof event->lat_deg);
    hxs_buffer_add(&batch->lon_deg, &event->lon_deg, sizeof event->lon_deg);
    hxs_buffer_add(&batch->time_us, &event->time_us, sizeof event->time_us);
    hxs_buffer_add(&batch->partition, &partition, sizeof partition);
    hxs_buffer_add(&batch->offset, &offset, sizeof offset);
    add_text(&batch->ids, &batch->id_ends, texts, event->id_size);
    add_text(&batch->assets, &batch->asset_ends, texts + event->id_size, event->asset_size);
    batch->count++;
}

hxs_status sample_batch_events(hxs_events *out, const sample_batch *batch, hxs_error *err) {
    const hxs_buffer *buffers[] = BUFFERS_OF(batch);
    for (size_t i = 0; i < HXS_COUNT_OF(buffers); i++)
        HXS_TRY(hxs_buffer_status(buffers[i], err));
    if (HXS_MAX(batch->ids.size, batch->assets.size) > INT32_MAX)
        return HXS_FAIL(err, HXS_ERR_LIMIT, "the sample's ids are too long; give fewer --events");
    *out = (hxs_events){
        .count = batch->count,
        .lat_deg = (const double *)batch->lat_deg.data,
        .lon_deg = (const double *)batch->lon_deg.data,
        .time_us = (const int64_t *)batch->time_us.data,
        .asset = {(const int32_t *)batch->asset_ends.data, batch->assets.data},
        .id = {(const int32_t *)batch->id_ends.data, batch->ids.data},
        .partition = (const int32_t *)batch->partition.data,
        .offset = (const int64_t *)batch->offset.data,
    };
    return HXS_OK;
}
