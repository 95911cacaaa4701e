/* The reading of the store that an audit begins with. */
#include "audit/audit.h"

#include "audit/baseline.h"

void audit_free(audit *job) {
    ledger_free(&job->book);
    sightings_free(&job->seen);
    hxs_map_free(&job->unplaced_near);
    free(job->partitions);
    hxs_map_free(&job->pauses_s);
    free(job->baseline.items);
}

typedef struct {
    audit *job;
    baseline_writer writer;
} reading;

static void reading_free(reading *r) {
    baseline_writer_free(&r->writer);
}

static void size_sightings(audit *job) {
    job->seen.size = sizeof(sighting) + job->book.sum_count * sizeof(uint64_t);
}

static hxs_status note_ids(hxs_region_view *view, void *context, hxs_error *err) {
    reading *r = context;
    audit *job = r->job;
    size_sightings(job);
    for (size_t i = 0; i < view->slot_count; i++) {
        hxs_id_reader ids;
        hxs_id_reader_start(&ids, hxs_buffer_span(&view->slots[i].held.fresh[HXS_IDS]));
        for (sighting *seen; hxs_id_read(&ids); seen->kind = SEEN_IN_STORE)
            HXS_TRY(sightings_add(&seen, &job->seen, ids.id.text,
                                  audit_id_scope(job, view->record->region), err));
        HXS_TRY(hxs_id_reader_status(&ids, err));
    }
    return r->writer.file ? baseline_write_region(&r->writer, &job->book, view, err) : HXS_OK;
}

hxs_status audit_begin(audit *job, hxs_store *store, const char *baseline_path,
                       const char *record_path, hxs_error *err) {
    HXS_AUTO(reading_free) reading r = {job};
    job->has_baseline = baseline_path;
    if (record_path)
        HXS_TRY(baseline_writer_open(&r.writer, record_path, err));
    else
        HXS_TRY(ledger_read(&job->book, store, NULL, NULL, err));
    if (record_path || ledger_has_events_in_flight(&job->book)) {
        ledger_free(&job->book);
        HXS_TRY(ledger_read(&job->book, store, note_ids, &r, err));
    }
    size_sightings(job);
    if (baseline_path)
        HXS_TRY(baseline_load(job, baseline_path, err));
    return record_path ? baseline_writer_finish(&r.writer, &job->book, err) : HXS_OK;
}
