/* After `finish`, an estimate's error lies across regions, and those change one at a time. So the
 * total is off until the last one is corrected, and a note in the store vouches for the source
 * meanwhile: the run that wrote it found the totals equal. */
#include "audit/recount.h"

#include "audit/audit.h"
#include "base/quantity.h"
#include "console/console.h"
#include "migrate/phase.h"
#include "migrate/recount.h"
#include "store/notes.h"

#define NOTE_NAME "recount"

enum { MOST_PASSES = 3, CORRECTIONS_AT_ONCE = HXS_RECORD_CHUNK };

typedef struct {
    bool is_unfinished;
    audit_reading reading;
    int64_t events, gaps; /* of the source that it began with */
} recount_note;

static hxs_status load_note(recount_note *out, uint64_t *stamp, hxs_store *store, hxs_error *err) {
    json_auto_t *note = NULL;
    HXS_TRY(hxs_note_load(&note, stamp, store, NOTE_NAME, err));
    *out = (recount_note){hxs_note_number(note, "unfinished"),
                          {(audit_doubts)hxs_note_number(note, "doubts"),
                           hxs_note_number(note, "counts_early"),
                           hxs_note_number(note, "doubts_timestamps")},
                          hxs_note_number(note, "events"),
                          hxs_note_number(note, "gaps")};
    return HXS_OK;
}

static hxs_status save_note(hxs_store *store, recount_note note, hxs_error *err) {
    json_auto_t *encoded =
        json_pack("{si si si si sI sI}", "unfinished", note.is_unfinished, "doubts",
                  (int)note.reading.doubts, "counts_early", note.reading.counts_early,
                  "doubts_timestamps", note.reading.doubts_timestamps, "events",
                  (json_int_t)note.events, "gaps", (json_int_t)note.gaps);
    for (bool applied = false; !applied;) {
        uint64_t stamp;
        HXS_TRY(load_note(&(recount_note){0}, &stamp, store, err));
        HXS_TRY(hxs_note_save(&applied, store, NOTE_NAME, stamp, encoded, err));
    }
    return HXS_OK;
}

hxs_status recount_is_unfinished(bool *out, hxs_store *store, hxs_error *err) {
    recount_note note;
    HXS_TRY(load_note(&note, &(uint64_t){0}, store, err));
    *out = note.is_unfinished;
    return HXS_OK;
}

static hxs_status refuse(const audit *job, const audit_verdict *verdict, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer causes = {0};
    audit_explain(&causes, job, verdict);
    if (verdict->total.maybe > 0)
        hxs_buffer_printf(&causes, "It cannot tell which of %s repeated ids were counted again.\n",
                          HXS_COUNT_TEXT(verdict->total.maybe));
    for (size_t i = 0; i < causes.size; i++)
        causes.data[i] = (char)(causes.data[i] == '\n' ? ' ' : causes.data[i]);
    return HXS_FAIL(err, HXS_ERR_STATE,
                    "the source does not cover the state's history, so nothing was changed: it has "
                    "%s events and the store %s, and %s cells differ. %.*sGive everything that the "
                    "store has counted; `hexshift verify` lists the differences",
                    HXS_COUNT_TEXT(verdict->total.sure), HXS_COUNT_TEXT(verdict->total.stored),
                    HXS_COUNT_TEXT(verdict->difference_count), (int)causes.size,
                    hxs_buffer_span(&causes).data);
}

/* Leaves the ledger tallied on a reading that accounts for the store exactly. */
static hxs_status find_reading(audit_verdict *verdict, audit *job, const recount_note *note,
                               hxs_error *err) {
    if (note->is_unfinished) {
        HXS_TRY(audit_judge_as(verdict, job, note->reading, err));
        bool is_as_good = verdict->total.sure >= note->events && job->gaps <= note->gaps;
        return is_as_good && verdict->difference_count == 0 ? HXS_OK : refuse(job, verdict, err);
    }
    for (audit_doubts doubts = DOUBTS_NONE_COUNTED; doubts <= DOUBTS_ALL_COUNTED; doubts++) {
        HXS_TRY(audit_judge(verdict, job, doubts, err));
        if (audit_agrees(verdict))
            return HXS_OK;
        audit_verdict_free(verdict);
    }
    HXS_TRY(audit_judge(verdict, job, DOUBTS_OPEN, err));
    return refuse(job, verdict, err);
}

static bool needs_correcting(const ledger *book, size_t index) {
    const ledger_part *part = &book->parts[index];
    return part->tally.estimated != 0 || part->tally.pool != 0 || part->has_estimated_sums ||
           memcmp(ledger_sums(book, index, SUMS_STORED), ledger_sums(book, index, SUMS_EXPECTED),
                  book->sum_count * sizeof(uint64_t)) != 0;
}

typedef struct {
    hxs_store *store;
    const ledger *book;
    recount_totals *totals;
    hxs_correction items[CORRECTIONS_AT_ONCE];
    int64_t estimated[CORRECTIONS_AT_ONCE];
    size_t count;
    bool any_outdated;
} corrections;

static void corrections_clear(corrections *due) {
    for (; due->count > 0; due->count--)
        free((void *)due->items[due->count - 1].differences);
}

static hxs_status apply(corrections *due, hxs_error *err) {
    HXS_TRY(hxs_regions_correct(due->store, due->book->control.epoch, due->items, due->count, err));
    for (size_t i = 0; i < due->count; i++) {
        due->any_outdated |= due->items[i].outdated;
        due->totals->regions += !due->items[i].outdated;
        due->totals->estimated += due->items[i].outdated ? 0 : due->estimated[i];
    }
    corrections_clear(due);
    return HXS_OK;
}

/* The parts from `first` to `end` are all of one region's slots that are in use. */
static hxs_status add_correction(corrections *due, size_t first, size_t end, hxs_error *err) {
    const ledger *book = due->book;
    const ledger_region *region = &book->regions[book->parts[first].region];
    hxs_counts *differences;
    HXS_TRY(HXS_NEW(differences, region->slot_count, err));
    due->items[due->count] = (hxs_correction){region->cell, region->generation, differences};
    int64_t *estimated = &due->estimated[due->count++];
    *estimated = 0;
    for (size_t index = first; index < end; index++) {
        const ledger_part *part = &book->parts[index];
        *estimated += part->tally.estimated;
        differences[part->at].event_count = part->tally.sure - part->tally.stored;
        for (size_t i = 0; i < book->sum_count; i++)
            differences[part->at].sums[i] = (int64_t)(ledger_sums(book, index, SUMS_EXPECTED)[i] -
                                                      ledger_sums(book, index, SUMS_STORED)[i]);
    }
    return due->count == CORRECTIONS_AT_ONCE ? apply(due, err) : HXS_OK;
}

/* The ledger begins with the parts that the store has, region by region. */
static hxs_status correct_all(corrections *due, hxs_error *err) {
    const ledger *book = due->book;
    const ledger_part *parts = book->parts;
    size_t stored = 0;
    while (stored < book->part_count && parts[stored].at != LEDGER_NO_SLOT)
        stored++;
    for (size_t first = 0, end = 0; first < stored; first = end) {
        bool is_due = false;
        for (; end < stored && parts[end].region == parts[first].region; end++)
            is_due |= needs_correcting(book, end);
        if (is_due)
            HXS_TRY(add_correction(due, first, end, err));
        cli_progress((double)end / (double)stored, "Correcting the estimates");
    }
    return apply(due, err);
}

static hxs_status run_pass(bool *is_done, recount_totals *totals, hxs_store *store,
                           const source_options *options, hxs_error *err) {
    HXS_AUTO(audit_free) audit job = {0};
    HXS_AUTO(audit_verdict_free) audit_verdict verdict = {0};
    HXS_TRY(audit_begin(&job, store, NULL, NULL, err));
    if (job.book.control.phase == HXS_MIGRATION_CLOSING)
        return hxs_phase_refuse(&job.book.control, err);
    recount_note note;
    HXS_TRY(load_note(&note, &(uint64_t){0}, store, err));
    HXS_TRY(audit_replay(&job, options, err));
    HXS_TRY(find_reading(&verdict, &job, &note, err));
    HXS_TRY(
        save_note(store, (recount_note){true, verdict.reading, verdict.total.sure, job.gaps}, err));
    totals->events = verdict.total.sure;
    totals->misplaced = HXS_MAX(totals->misplaced, verdict.misplaced);
    HXS_AUTO(corrections_clear) corrections due = {store, &job.book, totals};
    HXS_TRY(correct_all(&due, err));
    *is_done = !due.any_outdated;
    return *is_done ? save_note(store, (recount_note){0}, err) : HXS_OK;
}

hxs_status recount_store(recount_totals *out, hxs_store *store, const source_options *options,
                         hxs_error *err) {
    *out = (recount_totals){0};
    int passes = MOST_PASSES;
    for (size_t i = 0; i < options->files.count; i++)
        passes = strcmp(options->files.items[i], "-") == 0 ? 1 : passes;
    for (bool is_done = false; passes > 0; passes--) {
        HXS_TRY(run_pass(&is_done, out, store, options, err));
        if (is_done)
            return HXS_OK;
    }
    return HXS_FAIL(err, HXS_ERR_UNAVAILABLE,
                    "some regions moved while the source was being read, and keep their estimates; "
                    "run the same command again once they are at rest");
}
