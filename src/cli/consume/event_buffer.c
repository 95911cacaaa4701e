#include "cli/consume/event_buffer.h"

/* Appends `count` rows to the `held` ones. A column that is absent gives empty rows. */
static bool add_texts(struct buffered_text *column, size_t held, hxs_texts texts, size_t count) {
    size_t size = texts.offsets ? (size_t)(texts.offsets[count] - texts.offsets[0]) : 0;
    if (!size && !column->offsets.size)
        return true;
    size_t wanted = (held + count + 1) * sizeof(int32_t);
    char *room = hxs_buffer_room(&column->offsets, wanted - column->offsets.size);
    if (!room)
        return false;
    if (!column->offsets.size)
        memset(room, 0, (held + 1) * sizeof(int32_t));
    column->offsets.size = wanted;
    int32_t *ends = (int32_t *)column->offsets.data + held + 1, base = (int32_t)column->bytes.size;
    for (size_t i = 0; i < count; i++)
        ends[i] = size ? base + (texts.offsets[i + 1] - texts.offsets[0]) : base;
    if (size)
        hxs_buffer_add(&column->bytes, texts.bytes + texts.offsets[0], size);
    return !column->bytes.failed;
}

static hxs_texts field_named(const hxs_events *events, const char *name) {
    for (size_t i = 0; i < events->field_count; i++)
        if (strcmp(events->fields[i].name, name) == 0)
            return events->fields[i].values;
    return (hxs_texts){0};
}

hxs_status event_buffer_add(event_buffer *buffer, const hxs_events *events,
                            const hxs_schema *schema, hxs_error *err) {
    size_t count = events->count;
    hxs_buffer_add(&buffer->lat_deg, events->lat_deg, count * sizeof(double));
    hxs_buffer_add(&buffer->lon_deg, events->lon_deg, count * sizeof(double));
    if (events->time_us)
        hxs_buffer_add(&buffer->time_us, events->time_us, count * sizeof(int64_t));
    for (size_t i = 0; !events->time_us && i < count; i++)
        hxs_buffer_add(&buffer->time_us, &(int64_t){HXS_NO_TIME}, sizeof(int64_t));
    if (events->offset) {
        hxs_buffer_add(&buffer->partition, events->partition, count * sizeof(int32_t));
        hxs_buffer_add(&buffer->offset, events->offset, count * sizeof(int64_t));
    }
    if (buffer->lat_deg.failed || buffer->lon_deg.failed || buffer->time_us.failed ||
        buffer->partition.failed || buffer->offset.failed)
        return HXS_FAIL_MEMORY(err);
    const hxs_texts own[] = {events->asset, events->id, events->tile, events->tile_version};
    buffer->text_bytes = 0;
    for (size_t i = 0; i < BUFFERED_FIELDS + schema->field_count; i++) {
        hxs_texts texts = i < BUFFERED_FIELDS
                              ? own[i]
                              : field_named(events, schema->fields[i - BUFFERED_FIELDS].name);
        if (!add_texts(&buffer->texts[i], buffer->count, texts, count))
            return HXS_FAIL_MEMORY(err);
        buffer->text_bytes += buffer->texts[i].bytes.size;
    }
    buffer->count += count;
    return HXS_OK;
}

static hxs_texts texts_of(const struct buffered_text *column) {
    return (hxs_texts){column->offsets.size ? (int32_t *)column->offsets.data : NULL,
                       column->bytes.data};
}

hxs_events event_buffer_events(event_buffer *buffer, const hxs_schema *schema) {
    hxs_events events = {
        .count = buffer->count,
        .lat_deg = (double *)buffer->lat_deg.data,
        .lon_deg = (double *)buffer->lon_deg.data,
        .time_us = (int64_t *)buffer->time_us.data,
        .asset = texts_of(&buffer->texts[BUFFERED_ASSET]),
        .id = texts_of(&buffer->texts[BUFFERED_ID]),
        .tile = texts_of(&buffer->texts[BUFFERED_TILE]),
        .tile_version = texts_of(&buffer->texts[BUFFERED_TILE_VERSION]),
        .fields = buffer->fields,
    };
    if (buffer->offset.size) {
        events.partition = (int32_t *)buffer->partition.data;
        events.offset = (int64_t *)buffer->offset.data;
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        hxs_texts values = texts_of(&buffer->texts[BUFFERED_FIELDS + i]);
        if (values.offsets)
            buffer->fields[events.field_count++] =
                (hxs_field_column){schema->fields[i].name, values};
    }
    return events;
}

static void each_buffer(event_buffer *buffer, void (*act)(hxs_buffer *)) {
    hxs_buffer *numbers[] = {&buffer->lat_deg, &buffer->lon_deg, &buffer->time_us,
                             &buffer->partition, &buffer->offset};
    for (size_t i = 0; i < HXS_COUNT_OF(numbers); i++)
        act(numbers[i]);
    for (size_t i = 0; i < HXS_COUNT_OF(buffer->texts); i++) {
        act(&buffer->texts[i].offsets);
        act(&buffer->texts[i].bytes);
    }
    buffer->count = buffer->text_bytes = 0;
}

static void empty(hxs_buffer *buffer) {
    buffer->size = 0;
}

void event_buffer_clear(event_buffer *buffer) {
    each_buffer(buffer, empty);
}

void event_buffer_free(event_buffer *buffer) {
    each_buffer(buffer, hxs_buffer_free);
}
