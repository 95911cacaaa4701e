#include "migrate/regions.h"

#include "base/map.h"
#include "store/register.h"

/* After this no old region can appear, so the list is read once. */
static hxs_status freeze_old_regions(hxs_store *store, const hxs_control *control, hxs_error *err) {
    if (store->frozen_before == control->epoch)
        return HXS_OK;
    hxs_register old = hxs_region_register(control->epoch - 1);
    hxs_cell *regions;
    size_t count;
    HXS_TRY(hxs_register_freeze(store, old, err));
    HXS_TRY(hxs_register_list(&regions, &count, store, old, err));
    free(store->frozen);
    store->frozen = regions;
    store->frozen_count = count;
    store->frozen_before = control->epoch;
    return HXS_OK;
}

/* Moves stragglers, and ends each region's last move. One that was registered but never created is
 * closed with no slots, which keeps a slow writer from creating it. */
static hxs_status close_regions(hxs_store *store, const hxs_control *control,
                                hxs_record *const *records, size_t count, hxs_error *err) {
    for (;;) {
        HXS_TRY(hxs_moves_settle(store, records, count, err));
        hxs_record *open[HXS_RECORD_CHUNK];
        size_t open_count = 0;
        for (size_t i = 0; i < count; i++) {
            hxs_record *record = records[i];
            if (record->closed)
                continue;
            if (record->stamp == HXS_ABSENT || hxs_record_is_moved(record))
                record->closed = true;
            else
                hxs_move_begin(record, control->resolution, store);
            open[open_count++] = record;
        }
        if (open_count == 0)
            return HXS_OK;
        HXS_TRY(hxs_records_save(NULL, store, open, open_count, err));
    }
}

/* The parts of closed regions, gathered for the records that are about to be created. */
typedef struct {
    hxs_store *store;
    const hxs_control *control;
    hxs_record *const *heirs;
    hxs_buffer *refs; /* for each heir, an array of hxs_slot_ref */
    size_t heir_count;
    hxs_map heir_of; /* by cell */
    hxs_buffer cells;
} estate;

static void estate_free(estate *parts) {
    for (size_t i = 0; parts->refs && i < parts->heir_count; i++)
        hxs_buffer_free(&parts->refs[i]);
    free(parts->refs);
    hxs_map_free(&parts->heir_of);
    hxs_buffer_free(&parts->cells);
}

static hxs_status bequeath(hxs_record *const *records, size_t count, void *context,
                           hxs_error *err) {
    estate *parts = context;
    HXS_TRY(close_regions(parts->store, parts->control, records, count, err));
    for (size_t i = 0; i < count; i++) {
        const hxs_record *old = records[i];
        for (size_t at = 0; at < old->current.count; at++) {
            const hxs_slot_ref *ref = &old->current.refs[at];
            size_t heir = hxs_map_get(&parts->heir_of, ref->match);
            if (!ref->in_use || heir == HXS_MAP_MISSING)
                continue;
            hxs_slot_ref part = {old->region, ref->generation, .in_use = true};
            hxs_buffer_add(&parts->refs[heir], &part, sizeof part);
            uint32_t *expired_before_s = &parts->heirs[heir]->expired_before_s;
            *expired_before_s = HXS_MAX(*expired_before_s, old->expired_before_s);
        }
    }
    return HXS_OK;
}

static hxs_status list_forebears(estate *parts, hxs_error *err) {
    hxs_store *store = parts->store;
    for (size_t i = 0; i < parts->heir_count; i++) {
        HXS_AUTO(hxs_cover_free) hxs_cover cover = {0};
        HXS_TRY(hxs_map_put(&parts->heir_of, parts->heirs[i]->region, i, err));
        HXS_TRY(hxs_cover_of(&cover, parts->heirs[i]->region, parts->control->previous, err));
        for (size_t at = 0; at < cover.count; at++)
            if (hxs_contains_u64(store->frozen, store->frozen_count, cover.cells[at]))
                hxs_buffer_add(&parts->cells, &cover.cells[at], sizeof(hxs_cell));
    }
    return hxs_buffer_status(&parts->cells, err);
}

static hxs_status inherit(hxs_store *store, const hxs_control *control, hxs_record *const *heirs,
                          size_t count, hxs_error *err) {
    HXS_AUTO(estate_free) estate parts = {store, control, heirs, .heir_count = count};
    HXS_TRY(HXS_NEW(parts.refs, count, err));
    HXS_TRY(freeze_old_regions(store, control, err));
    HXS_TRY(list_forebears(&parts, err));
    hxs_cell *forebears = (hxs_cell *)parts.cells.data;
    size_t forebear_count = hxs_sort_unique_u64(forebears, parts.cells.size / sizeof *forebears);
    HXS_TRY(hxs_records_each(store, control->epoch - 1, forebears, forebear_count, bequeath, &parts,
                             err));
    for (size_t i = 0; i < count; i++) {
        hxs_buffer *refs = &parts.refs[i];
        HXS_TRY(hxs_buffer_status(refs, err));
        if (refs->size == 0)
            continue;
        heirs[i]->current = (hxs_slot_set){
            control->previous, true, refs->size / sizeof(hxs_slot_ref), (hxs_slot_ref *)refs->data};
        *refs = (hxs_buffer){0};
        hxs_move_begin(heirs[i], control->resolution, store);
    }
    return HXS_OK;
}

hxs_status hxs_regions_create(bool *outdated, hxs_store *store, const hxs_control *control,
                              hxs_record *const *records, size_t count, hxs_error *err) {
    HXS_AUTO_FREE hxs_record **absent = NULL;
    HXS_AUTO_FREE hxs_cell *cells = NULL;
    HXS_TRY(HXS_NEW(absent, count, err));
    HXS_TRY(HXS_NEW(cells, count, err));
    size_t absent_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (records[i]->stamp == HXS_ABSENT) {
            cells[absent_count] = records[i]->region;
            absent[absent_count++] = records[i];
        }
    }
    bool added;
    HXS_TRY(hxs_register_add(&added, store, hxs_region_register(control->epoch), cells,
                             absent_count, err));
    *outdated = !added;
    if (*outdated || absent_count == 0)
        return HXS_OK;
    if (control->phase == HXS_MIGRATION_CLOSING)
        HXS_TRY(inherit(store, control, absent, absent_count, err));
    for (size_t i = 0; i < absent_count; i++) {
        hxs_record *record = absent[i];
        record->born_us = hxs_store_now_us(store);
        if (record->current.inherited)
            continue;
        HXS_TRY(HXS_NEW(record->current.refs, 1, err));
        record->current.resolution = control->resolution;
        record->current.count = 1;
        record->current.refs[0] = (hxs_slot_ref){record->region, .in_use = true};
    }
    return hxs_records_save(NULL, store, absent, absent_count, err);
}

static hxs_status list_heirs(hxs_record *const *records, size_t count, void *context,
                             hxs_error *err) {
    estate *parts = context;
    HXS_TRY(close_regions(parts->store, parts->control, records, count, err));
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < records[i]->current.count; at++)
            if (records[i]->current.refs[at].in_use)
                hxs_buffer_add(&parts->cells, &records[i]->current.refs[at].match,
                               sizeof(hxs_cell));
    return HXS_OK;
}

hxs_status hxs_regions_all(hxs_cell **out, size_t *count, hxs_store *store,
                           const hxs_control *control, hxs_error *err) {
    hxs_register current = hxs_region_register(control->epoch);
    if (control->phase != HXS_MIGRATION_CLOSING)
        return hxs_register_list(out, count, store, current, err);
    HXS_AUTO(estate_free) estate parts = {store, control};
    HXS_TRY(freeze_old_regions(store, control, err));
    HXS_TRY(hxs_records_each(store, control->epoch - 1, store->frozen, store->frozen_count,
                             list_heirs, &parts, err));
    HXS_AUTO_FREE hxs_cell *registered = NULL;
    HXS_TRY(hxs_register_list(&registered, count, store, current, err));
    hxs_buffer_add(&parts.cells, registered, *count * sizeof *registered);
    HXS_TRY(hxs_buffer_status(&parts.cells, err));
    *out = (hxs_cell *)parts.cells.data;
    *count = hxs_sort_unique_u64(*out, parts.cells.size / sizeof **out);
    parts.cells = (hxs_buffer){0};
    return HXS_OK;
}
