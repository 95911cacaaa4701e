#include "support/lifetime.h"

#include <stdio.h>

#include "support/testing.h"

/* Ids are long enough that a few fill a page. */
enum { EVENTS = 12, ID_SIZE = 300, FROM = 8, TO = 7 };

static hxs_status set_up(lifetime *life, hxs_error *err) {
    hxs_schema schema = HXS_SCHEMA_INIT;
    HXS_TRY(hxs_schema_add(&schema, "litres", HXS_RULE_SUM, err));
    HXS_TRY(hxs_schema_add(&schema, "gear", HXS_RULE_LATEST, err));
    return hxs_store_init(life->store, &(hxs_layout)HXS_LAYOUT_INIT(FROM), &schema, err);
}

static hxs_status import(lifetime *life, hxs_error *err) {
    const char *line = "{\"key\": \"8:881f1d4d63fffff\", \"event_count\": 70, \"litres\": 9, "
                       "\"dedup_keys\": [\"a\"], \"tile_versions\": {\"t\": 4}, \"gear\": [1]}";
    return hxs_state_import(&(hxs_import_totals){0}, life->store, line, strlen(line), 1, err);
}

/* The first `count` events, of which those that came before are retries in another partition. */
static hxs_status consume(lifetime *life, size_t count, hxs_error *err) {
    double lat_deg[EVENTS], lon_deg[EVENTS];
    int64_t time_us[EVENTS], offset[EVENTS];
    int32_t partition[EVENTS], id_ends[EVENTS + 1] = {0}, digit_ends[EVENTS + 1] = {0};
    char ids[EVENTS][ID_SIZE], name[16];
    if (!life->consumer)
        HXS_TRY(hxs_consumer_new(&life->consumer, life->store, err));
    snprintf(name, sizeof name, "first %zu", count);
    HXS_TRY(hxs_consumer_partition(&partition[0], life->consumer, name, err));
    for (size_t i = 0; i < count; i++) {
        lat_deg[i] = 30.27 + 0.01 * (double)(i % 4 == 3);
        lon_deg[i] = -97.74;
        time_us[i] = FLEET_START_US + (int64_t)i;
        offset[i] = (int64_t)i;
        partition[i] = partition[0];
        memset(ids[i], 'a' + (int)i, ID_SIZE);
        id_ends[i + 1] = id_ends[i] + ID_SIZE;
        digit_ends[i + 1] = digit_ends[i] + 1;
    }
    hxs_texts digits = {digit_ends, "123123123123"};
    hxs_field_column fields[] = {{"litres", digits}, {"gear", digits}};
    hxs_events events = {count,  lat_deg, lon_deg, time_us, digits,    {id_ends, ids[0]},
                         digits, digits,  fields,  2,       partition, offset};
    HXS_TRY(hxs_consumer_apply(NULL, life->consumer, &events, err));
    hxs_consumer_complete(life->consumer, partition[0]);
    return hxs_consumer_commit(life->consumer, err);
}

static hxs_status consume_some(lifetime *life, hxs_error *err) {
    return consume(life, EVENTS / 2, err);
}

static hxs_status consume_more(lifetime *life, hxs_error *err) {
    return consume(life, EVENTS - 2, err);
}

static hxs_status consume_all(lifetime *life, hxs_error *err) {
    return consume(life, EVENTS, err);
}

static hxs_status start(lifetime *life, hxs_error *err) {
    return hxs_migrate_start(life->store, TO, err);
}

static hxs_status steer(lifetime *life, bool forward, hxs_error *err) {
    HXS_AUTO_FREE hxs_region *regions = NULL;
    hxs_cell cells[EVENTS];
    size_t count;
    HXS_TRY(hxs_regions_list(&regions, &count, life->store, err));
    count = HXS_MIN(count, EVENTS);
    for (size_t i = 0; i < count; i++)
        cells[i] = regions[i].cell;
    return (forward ? hxs_migrate_move : hxs_migrate_rollback)(life->store, cells, count, NULL,
                                                               err);
}

static hxs_status move(lifetime *life, hxs_error *err) {
    return steer(life, true, err);
}

static hxs_status roll_back(lifetime *life, hxs_error *err) {
    return steer(life, false, err);
}

static hxs_status finish(lifetime *life, hxs_error *err) {
    return hxs_migrate_finish(life->store, NULL, err);
}

static hxs_status expire(lifetime *life, hxs_error *err) {
    store_clock_us += 7200 * HXS_US_PER_S;
    if (!life->consumer)
        HXS_TRY(hxs_consumer_new(&life->consumer, life->store, err));
    for (bool more = true; more;)
        HXS_TRY(hxs_consumer_expire(&more, life->consumer, err));
    return HXS_OK;
}

static hxs_status add_line(const hxs_state *state, void *export, hxs_error *err) {
    HXS_AUTO_FREE char *line = NULL;
    HXS_TRY(hxs_state_to_json(&line, state, err));
    hxs_buffer_printf(export, "%s\n", line);
    return hxs_buffer_status(export, err);
}

static hxs_status export(lifetime *life, hxs_error *err) {
    hxs_buffer_free(&life->export);
    return hxs_state_each(life->store, HXS_READ_FULL, add_line, &life->export, err);
}

static hxs_status (*const steps[])(lifetime *, hxs_error *) = {
    set_up, import, consume_some, start,  move,   consume_more, roll_back,
    move,   finish, consume_all,  export, expire, export};
const size_t lifetime_step_count = HXS_COUNT_OF(steps);

hxs_status lifetime_step(lifetime *life, size_t step, hxs_error *err) {
    return steps[step](life, err);
}

size_t lifetime_export_after(size_t step) {
    while (steps[step] != export)
        step++;
    return step;
}

hxs_store *lifetime_store(void) {
    store_clock_us = FLEET_START_US;
    return empty_store();
}

void lifetime_free(lifetime *life) {
    hxs_consumer_free(life->consumer);
    hxs_store_close(life->store);
    hxs_buffer_free(&life->export);
    *life = (lifetime){0};
}
