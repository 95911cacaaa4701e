/* Many small batches of events, copied into one large one. */
#ifndef HXS_CLI_EVENT_BUFFER_H
#define HXS_CLI_EVENT_BUFFER_H

#include <hexshift/store.h>

#include "base/buffer.h"

enum { BUFFERED_ASSET, BUFFERED_ID, BUFFERED_TILE, BUFFERED_TILE_VERSION, BUFFERED_FIELDS };

/* Starts zeroed. */
typedef struct {
    size_t count;
    size_t text_bytes;
    hxs_buffer lat_deg, lon_deg, time_us, partition, offset;
    struct buffered_text {
        hxs_buffer offsets, bytes; /* both empty until a batch has the column */
    } texts[BUFFERED_FIELDS + HXS_MAX_FIELDS];
    hxs_field_column fields[HXS_MAX_FIELDS];
} event_buffer;

/* Either every batch has offsets, or none has. */
hxs_status event_buffer_add(event_buffer *buffer, const hxs_events *events,
                            const hxs_schema *schema, hxs_error *err);

/* Borrowed from the buffer and the schema. */
hxs_events event_buffer_events(event_buffer *buffer, const hxs_schema *schema);

void event_buffer_clear(event_buffer *buffer);
void event_buffer_free(event_buffer *buffer);

#endif
