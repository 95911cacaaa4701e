#include "migrate/recount.h"

#include "migrate/move.h"

typedef struct {
    hxs_store *store;
    hxs_correction *next;
} pass;

static hxs_status begin(hxs_record *record, const hxs_correction *correction, hxs_store *store,
                        hxs_error *err) {
    hxs_slot_set *set = &record->current;
    HXS_TRY(HXS_NEW(set->counts, set->count, err));
    for (size_t at = 0; at < set->count; at++) {
        set->counts[at] = HXS_COUNTS_EMPTY;
        set->counts[at].event_count = correction->differences[at].event_count;
        memcpy(set->counts[at].sums, correction->differences[at].sums, sizeof set->counts[at].sums);
    }
    hxs_move_begin(record, set->resolution, store);
    return HXS_OK;
}

static hxs_status correct_chunk(hxs_record *const *records, size_t count, void *context,
                                hxs_error *err) {
    pass *p = context;
    hxs_correction *corrections = p->next;
    p->next += count;
    bool begun[HXS_RECORD_CHUNK] = {0}, applied[HXS_RECORD_CHUNK];
    for (;;) {
        HXS_TRY(hxs_moves_settle(p->store, records, count, err));
        hxs_record *due[HXS_RECORD_CHUNK];
        size_t indexes[HXS_RECORD_CHUNK], due_count = 0;
        for (size_t i = 0; i < count; i++) {
            hxs_record *record = records[i];
            corrections[i].outdated =
                !begun[i] && (record->generation != corrections[i].generation || record->closed ||
                              record->stamp == HXS_ABSENT);
            if (begun[i] || corrections[i].outdated)
                continue;
            HXS_TRY(begin(record, &corrections[i], p->store, err));
            indexes[due_count] = i;
            due[due_count++] = record;
        }
        if (due_count == 0)
            return HXS_OK;
        HXS_TRY(hxs_records_save(applied, p->store, due, due_count, err));
        for (size_t i = 0; i < due_count; i++)
            begun[indexes[i]] = applied[i];
    }
}

hxs_status hxs_regions_correct(hxs_store *store, uint64_t epoch, hxs_correction *corrections,
                               size_t count, hxs_error *err) {
    HXS_AUTO_FREE hxs_cell *regions = NULL;
    HXS_TRY(HXS_NEW(regions, count, err));
    for (size_t i = 0; i < count; i++)
        regions[i] = corrections[i].region;
    return hxs_records_each(store, epoch, regions, count, correct_chunk,
                            &(pass){store, corrections}, err);
}
