/* The figures that page/migration.js draws. */
#include <hexshift/report.h>

#include "layout/cell_text.h"
#include "report/map_layer.h"
#include "report/page.h"

/* A region's detail on the map, and the order of the totals. */
enum { WAITING, MOVING, MOVED, STAGES };

enum { MAX_LISTED = 20 };

static int stage_of(const hxs_region *region) {
    return region->moving ? MOVING : region->moved ? MOVED : WAITING;
}

static json_t *totals_of(const hxs_migration_report *report) {
    struct {
        json_int_t regions, events, estimated, ids;
    } totals[STAGES] = {0};
    for (size_t i = 0; i < report->region_count; i++) {
        const hxs_region *region = &report->regions[i];
        int stage = stage_of(region);
        totals[stage].regions++;
        totals[stage].events += region->counts.event_count;
        totals[stage].estimated += region->counts.estimated_count;
        totals[stage].ids += region->counts.id_count;
    }
    json_t *stages = json_array();
    for (int stage = 0; stage < STAGES; stage++)
        hxs_page_append(&stages, json_pack("{sI sI sI sI}", "regions", totals[stage].regions,
                                           "events", totals[stage].events, "estimated",
                                           totals[stage].estimated, "ids", totals[stage].ids));
    return stages;
}

static json_t *moves_under_way(const hxs_migration_report *report) {
    json_t *moves = json_array();
    for (size_t i = 0; i < report->region_count && json_array_size(moves) < MAX_LISTED; i++) {
        const hxs_region *region = &report->regions[i];
        if (region->moving)
            hxs_page_append(&moves, json_pack("{ss sI so}", "cell", HXS_CELL(region->cell),
                                              "events", (json_int_t)region->counts.event_count,
                                              "since", hxs_page_time(region->moving_since_us)));
    }
    return moves;
}

static json_t *layer_of(const hxs_migration_report *report) {
    HXS_AUTO_FREE hxs_map_cell *cells = NULL;
    if (HXS_NEW(cells, report->region_count, NULL) != HXS_OK)
        return NULL;
    for (size_t i = 0; i < report->region_count; i++) {
        const hxs_region *region = &report->regions[i];
        int64_t events = region->counts.event_count;
        cells[i] = (hxs_map_cell){region->cell, (float)events, events, stage_of(region)};
    }
    return hxs_map_layer(cells, report->region_count, HXS_MAP_CELLS);
}

hxs_status hxs_migration_to_html(char **out, const hxs_migration_report *report, hxs_error *err) {
    const hxs_migration *migration = &report->migration;
    const char *phase = migration->phase == HXS_MIGRATION_RUNNING      ? "running"
                        : migration->phase == HXS_MIGRATION_ABANDONING ? "abandoning"
                        : migration->phase == HXS_MIGRATION_CLOSING    ? "closing"
                                                                       : "none";
    json_t *data = json_pack(
        "{ss ss si si so so so so so so so so}", "version", hxs_version(), "phase", phase, "from",
        migration->from, "to", migration->to, "started", hxs_page_time(migration->started_us),
        "cutover", hxs_page_time(migration->cutover_us), "time", hxs_page_time(report->time_us),
        "store", hxs_page_text(report->store), "command", hxs_page_text(report->next_command),
        "stages", totals_of(report), "moves", moves_under_way(report), "layer", layer_of(report));
    return hxs_page_render(out, HXS_PAGE_MIGRATION, data, err);
}
