#include "waves/survey.h"

#include <inttypes.h>

#include "base/map.h"
#include "cells/slices.h"

enum { RATE_WINDOW_S = 60 };

/* Ids lie nearly in order of admission, so the map is touched about once a minute of them. */
typedef struct {
    hxs_map by_minute;
    uint64_t minute;
    size_t run, busiest;
} minute_tally;

static void minute_tally_free(minute_tally *tally) {
    hxs_map_free(&tally->by_minute);
}

static hxs_status turn_to(minute_tally *tally, uint64_t minute, hxs_error *err) {
    if (tally->run > 0)
        HXS_TRY(hxs_map_put(&tally->by_minute, tally->minute, tally->run, err));
    size_t before = hxs_map_get(&tally->by_minute, minute);
    tally->run = before == HXS_MAP_MISSING ? 0 : before;
    tally->minute = minute;
    return HXS_OK;
}

static hxs_status survey_ids(hxs_surveyed *region, minute_tally *tally, const hxs_held_slot *held,
                             hxs_error *err) {
    hxs_id_reader reader;
    hxs_id_reader_start(&reader, hxs_buffer_span(&held->fresh[HXS_IDS]));
    for (const char *at = reader.in.at; hxs_id_read(&reader); at = reader.in.at) {
        if (reader.id.admitted_s < held->slot.expired_before_s)
            continue;
        if (reader.id.position.size == 0) {
            region->copied_bytes += reader.in.at - at;
            continue;
        }
        uint64_t minute = reader.id.admitted_s / RATE_WINDOW_S + 1;
        if (minute != tally->minute)
            HXS_TRY(turn_to(tally, minute, err));
        tally->run++;
        tally->busiest = HXS_MAX(tally->busiest, tally->run);
        region->placed_count++;
    }
    return hxs_id_reader_status(&reader, err);
}

/* A region that lies wholly in one coarser cell hands over its count as it is. */
static hxs_status foretell_estimate(hxs_surveyed *region, const hxs_counts *counts, int to,
                                    hxs_error *err) {
    region->estimated_count = region->event_count - region->placed_count;
    if (region->estimated_count <= 0 || to > hxs_cell_resolution(region->cell))
        return HXS_OK;
    HXS_AUTO(hxs_cover_free) hxs_cover cover = {0};
    HXS_TRY(hxs_cover_of(&cover, region->cell, to, err));
    if (cover.count == 1)
        region->estimated_count = counts->estimated_count;
    return HXS_OK;
}

typedef struct {
    hxs_surveyed *next;
    int to;
} survey;

static hxs_status survey_region(hxs_region_view *view, void *context, hxs_error *err) {
    survey *s = context;
    hxs_surveyed *region = s->next++;
    HXS_AUTO(minute_tally_free) minute_tally tally = {0};
    for (size_t i = 0; i < view->slot_count; i++) {
        const hxs_held_slot *held = &view->slots[i].held;
        HXS_TRY(survey_ids(region, &tally, held, err));
        hxs_reader facts = hxs_reader_of(hxs_buffer_span(&held->fresh[HXS_FACTS]));
        for (hxs_fact fact; hxs_fact_read(&fact, &facts);)
            if (fact.kind != HXS_FACT_POSITION && !hxs_fact_is_provenance(&fact))
                region->copied_bytes += (int64_t)fact.whole.size;
    }
    hxs_counts counts = hxs_region_view_counts(view);
    region->event_count = counts.event_count;
    region->bytes = counts.bytes;
    region->rate_per_s = (double)tally.busiest / RATE_WINDOW_S;
    /* Moving it would turn the damage into an estimate, which hides it. */
    if (region->placed_count > counts.event_count)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "region %" PRIx64 " holds the ids of %" PRId64 " events but counts %" PRId64
                        ", so its state is damaged; see how far with `hexshift verify`",
                        region->cell, region->placed_count, counts.event_count);
    return foretell_estimate(region, &counts, s->to, err);
}

hxs_status hxs_survey_regions(hxs_surveyed *regions, size_t count, hxs_store *store,
                              const hxs_control *control, int to, hxs_error *err) {
    HXS_AUTO_FREE hxs_cell *cells = NULL;
    HXS_TRY(HXS_NEW(cells, count, err));
    for (size_t i = 0; i < count; i++)
        cells[i] = regions[i].cell;
    hxs_view_walk walk = {store, control,       HXS_READ_STATE,
                          false, survey_region, &(survey){regions, to}};
    HXS_TRY(hxs_views_each_sliced(&walk, cells, count, err));
    return hxs_view_walk_status(&walk, err);
}
