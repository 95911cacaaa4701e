/* What an event does to a cell's state, and which events can do nothing. */
#ifndef HXS_EFFECTS_H
#define HXS_EFFECTS_H

#include <hexshift/consumer.h>

#include "state/slot.h"

/* A batch, with its field columns matched to the schema. */
typedef struct {
    const hxs_events *events;
    const hxs_schema *schema;
    uint8_t field_of[HXS_MAX_FIELDS]; /* by column */
    uint8_t sum_of[HXS_MAX_FIELDS];
} hxs_effects;

/* HXS_ERR_STATE if a column is not a declared field. */
hxs_status hxs_effects_init(hxs_effects *effects, const hxs_schema *schema,
                            const hxs_events *events, hxs_error *err);

/* HXS_ADMITTED for each event that is usable, and otherwise why not. */
void hxs_effects_check(uint8_t *outcomes, const hxs_effects *effects);

/* Adds a usable event to the slot's counts and ids, and appends its facts. One that has no time
 * ranks by `arrival`. */
void hxs_effects_apply(const hxs_effects *effects, size_t row, hxs_id id, int64_t arrival,
                       hxs_slot *slot, hxs_buffer *facts);

/* A slot's events lie scattered over the batch's columns, so they are fetched ahead, in two steps:
 * first what the row indexes, and some events later the texts that those offsets lead to. */
static inline void hxs_effects_prefetch_row(const hxs_events *events, size_t row) {
    __builtin_prefetch(&events->lat_deg[row]);
    __builtin_prefetch(&events->lon_deg[row]);
    if (events->time_us)
        __builtin_prefetch(&events->time_us[row]);
    if (events->id.offsets)
        __builtin_prefetch(&events->id.offsets[row]);
    if (events->asset.offsets)
        __builtin_prefetch(&events->asset.offsets[row]);
    for (size_t column = 0; column < events->field_count; column++)
        if (events->fields[column].values.offsets)
            __builtin_prefetch(&events->fields[column].values.offsets[row]);
}

static inline void hxs_effects_prefetch_texts(const hxs_events *events, size_t row) {
    __builtin_prefetch(hxs_text_at(events->id, row).data);
    __builtin_prefetch(hxs_text_at(events->asset, row).data);
    for (size_t column = 0; column < events->field_count; column++)
        __builtin_prefetch(hxs_text_at(events->fields[column].values, row).data);
}

#endif
