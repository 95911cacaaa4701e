#include "consume/effects.h"

#include "state/fields.h"

const char *hxs_outcome_text(hxs_outcome outcome) {
    static const char *const texts[] = {
        [HXS_ADMITTED] = "admitted",
        [HXS_DUPLICATE] = "duplicate",
        [HXS_REDELIVERED] = "redelivered",
        [HXS_REJECTED_POSITION] = "no valid position",
        [HXS_REJECTED_NO_ID] = "no event id",
        [HXS_REJECTED_TOO_LONG] = "an id, asset, tile or field longer than 4096 bytes",
        [HXS_REJECTED_VALUE] = "a time, tile version or field that is not the number it should be",
    };
    return (size_t)outcome < HXS_COUNT_OF(texts) ? texts[outcome] : "unknown";
}

hxs_status hxs_effects_init(hxs_effects *effects, const hxs_schema *schema,
                            const hxs_events *events, hxs_error *err) {
    if (events->count > INT32_MAX || events->field_count > HXS_MAX_FIELDS)
        return HXS_FAIL(err, HXS_ERR_LIMIT, "a batch has at most 2^31 events and %d fields",
                        HXS_MAX_FIELDS);
    if (events->count > 0 &&
        (!events->lat_deg || !events->lon_deg || !events->partition != !events->offset))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "events need positions, and partitions and offsets together or not at all");
    *effects = (hxs_effects){events, schema};
    for (size_t column = 0; column < events->field_count; column++) {
        int field = hxs_schema_find(schema, events->fields[column].name);
        if (field < 0)
            return HXS_FAIL(err, HXS_ERR_STATE,
                            "field '%s' has no fold rule; declare it when setting up the store",
                            events->fields[column].name);
        effects->field_of[column] = (uint8_t)field;
        effects->sum_of[column] = (uint8_t)hxs_schema_sum_index(schema, (size_t)field);
    }
    return HXS_OK;
}

static bool is_number(hxs_span text, bool whole) {
    hxs_number number;
    return text.size == 0 || (hxs_number_parse(&number, text) && (number.is_whole || !whole));
}

static hxs_outcome check_row(const hxs_effects *effects, size_t row) {
    const hxs_events *events = effects->events;
    if (!hxs_position_is_valid(events->lat_deg[row], events->lon_deg[row]))
        return HXS_REJECTED_POSITION;
    size_t id_size = hxs_text_at(events->id, row).size,
           tile_size = hxs_text_at(events->tile, row).size;
    if (id_size == 0 && !events->offset)
        return HXS_REJECTED_NO_ID;
    if (id_size > HXS_MAX_TEXT || tile_size > HXS_MAX_TEXT ||
        hxs_text_at(events->asset, row).size > HXS_MAX_TEXT)
        return HXS_REJECTED_TOO_LONG;
    int64_t time_us = events->time_us ? events->time_us[row] : HXS_NO_TIME;
    if (time_us != HXS_NO_TIME && !hxs_time_is_valid(time_us))
        return HXS_REJECTED_VALUE;
    if (tile_size > 0 && !is_number(hxs_text_at(events->tile_version, row), true))
        return HXS_REJECTED_VALUE;
    for (size_t column = 0; column < events->field_count; column++) {
        hxs_span text = hxs_text_at(events->fields[column].values, row);
        hxs_rule rule = effects->schema->fields[effects->field_of[column]].rule;
        if (text.size > HXS_MAX_TEXT)
            return HXS_REJECTED_TOO_LONG;
        if (rule != HXS_RULE_SET && rule != HXS_RULE_LATEST &&
            !is_number(text, rule == HXS_RULE_SUM))
            return HXS_REJECTED_VALUE;
    }
    return HXS_ADMITTED;
}

void hxs_effects_check(uint8_t *outcomes, const hxs_effects *effects) {
    for (size_t row = 0; row < effects->events->count; row++)
        outcomes[row] = (uint8_t)check_row(effects, row);
}

hxs_status hxs_consumer_check(uint8_t *outcomes, const hxs_schema *schema, const hxs_events *events,
                              hxs_error *err) {
    hxs_effects effects;
    HXS_TRY(hxs_effects_init(&effects, schema, events, err));
    hxs_effects_check(outcomes, &effects);
    return HXS_OK;
}

static void apply_field(const hxs_effects *effects, size_t column, hxs_span text, int64_t rank,
                        hxs_counts *counts, hxs_buffer *facts) {
    size_t field = effects->field_of[column];
    hxs_rule rule = effects->schema->fields[field].rule;
    hxs_number number;
    if (rule == HXS_RULE_SET || rule == HXS_RULE_LATEST) {
        hxs_field_write_value(facts, effects->schema, field, hxs_value_of_text(text), rank);
    } else if (hxs_number_parse(&number, text)) {
        int64_t *sum = &counts->sums[effects->sum_of[column] % HXS_MAX_SUMS];
        if (rule == HXS_RULE_SUM)
            *sum = (int64_t)((uint64_t)*sum + (uint64_t)number.whole);
        else
            hxs_field_write_number(facts, effects->schema, field, number);
    }
}

void hxs_effects_apply(const hxs_effects *effects, size_t row, hxs_id id, int64_t arrival,
                       hxs_slot *slot, hxs_buffer *facts) {
    const hxs_events *events = effects->events;
    char packed[HXS_POSITION_LONG];
    id.position =
        hxs_position_pack(packed, (hxs_position){events->lat_deg[row], events->lon_deg[row]});
    hxs_slot_add_id(slot, &id);
    slot->counts.event_count++;

    int64_t time_us = events->time_us ? events->time_us[row] : HXS_NO_TIME;
    int64_t rank = time_us == HXS_NO_TIME ? INT64_MIN + arrival : time_us;
    slot->counts.last_seen_us = HXS_MAX(slot->counts.last_seen_us, time_us);
    hxs_span asset = hxs_text_at(events->asset, row), tile = hxs_text_at(events->tile, row);
    if (asset.size > 0)
        hxs_fact_write_ranked(facts, HXS_FACT_POSITION, asset, rank, id.position);
    hxs_number version;
    if (tile.size > 0 && hxs_number_parse(&version, hxs_text_at(events->tile_version, row)))
        hxs_fact_write_ranked(facts, HXS_FACT_TILE, tile, version.whole, (hxs_span){0});
    for (size_t column = 0; column < events->field_count; column++) {
        hxs_span text = hxs_text_at(events->fields[column].values, row);
        if (text.size > 0)
            apply_field(effects, column, text, rank, &slot->counts, facts);
    }
}
