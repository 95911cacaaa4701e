/* A store compared with a replay of its source, beside running consumers.
 *
 * The replay shares no code with the consumer but the rules for rejecting an event, so a fault in
 * deduplication or in a move shows. In order: audit_begin(), audit_replay(), audit_judge(). */
#ifndef HXS_AUDIT_H
#define HXS_AUDIT_H

#include "audit/ledger.h"
#include "audit/sightings.h"
#include "source/source.h"

/* What the store and the baseline know of one partition of the source. */
typedef struct {
    bool has_checkpoint, is_file;
    bool may_have_lost_ids; /* to expiry, during the walk */
    int64_t baseline_to, first, consumed, attempted;
    int64_t lowest; /* offset in the source */
    int64_t records;
    uint32_t clock_s; /* the newest record timestamp so far, or event time without those */
} audit_partition;

/* Starts zeroed. */
typedef struct {
    ledger book;
    sightings seen;
    audit_partition *partitions;
    size_t partition_count;
    hxs_map pauses_s; /* by audit_moment(): how long a topic's clock stood still there, if long */

    bool has_baseline;
    ledger_progress baseline;
    hxs_map unplaced_near;                /* by cell: the most older events that can lie in it */
    int64_t unplaced;                     /* older events that the baseline cannot place */
    uint64_t unplaced_sums[HXS_MAX_SUMS]; /* and the sums of their regions */
    bool is_other_epoch;                  /* a migration has finished since the baseline */

    int64_t early, unconsumed, rejected; /* records */
    int64_t unknown;                     /* records of partitions that have no checkpoint */
    int64_t gaps; /* partitions of which the store has consumed records that the source lacks */
    char first_gap[HXS_PARTITION_NAME_SIZE + 128];
} audit;

void audit_free(audit *job);

static inline uint64_t audit_moment(uint32_t partition, uint32_t clock_s) {
    return (uint64_t)partition << 32 | clock_s;
}

/* Reads the store. Either path may be NULL. With `baseline_path`, only what has changed since that
 * baseline is compared. With `record_path`, this reading is saved as a baseline. */
hxs_status audit_begin(audit *job, hxs_store *store, const char *baseline_path,
                       const char *record_path, hxs_error *err);

/* Reads the whole source, with a progress bar, and reports on it to standard error. */
hxs_status audit_replay(audit *job, const source_options *options, hxs_error *err);

/* Or takes events that have no offsets, all of which the store should have counted.
 * `produced_us` is as in source_batch, and may be NULL. */
hxs_status audit_add(audit *job, const hxs_events *events, const int64_t *produced_us,
                     hxs_error *err);

/* The store deduplicates within a region. Until regions have changed, the replay can do the same;
 * afterwards an id that was reused elsewhere may or may not have been counted again. */
static inline uint64_t audit_id_scope(const audit *job, hxs_cell region) {
    return job->book.control.epoch == 0 && !job->has_baseline ? region : 0;
}

/* What the source alone cannot tell: whether a repeat that came after its id may have expired, or
 * at another position, was counted again. */
typedef enum { DOUBTS_OPEN, DOUBTS_NONE_COUNTED, DOUBTS_ALL_COUNTED } audit_doubts;

typedef struct {
    audit_doubts doubts;

    /* Records before the first that the store consumed are in it if its state was imported. */
    bool counts_early;

    /* A record that is sent again with its first timestamp looks prompt, however late it is. It can
     * be late by as much as its partition's clock stood still around it. */
    bool doubts_timestamps;
} audit_reading;

/* Fills in what the ledger expects, on that reading, and gives the number of repeats. */
hxs_status audit_tally(int64_t *repeats, audit *job, audit_reading reading, hxs_error *err);

typedef struct {
    hxs_cell cell;
    ledger_tally tally;
    bool count_differs;
    int differing_sum; /* the first one's index, or -1 */
    int64_t stored_sum, expected_sum;
} audit_cell;

typedef struct {
    audit_reading reading;
    ledger_tally total;
    int64_t repeats;
    size_t cell_count;        /* that have events on either side */
    int64_t missing, surplus; /* events that no estimate explains */
    int64_t misplaced;        /* events that estimates have put in another cell */
    audit_cell whole;         /* how the total differs; its cell is HXS_NO_CELL */
    audit_cell *differences;  /* the largest first */
    size_t difference_count;
} audit_verdict;

/* Tallies and compares. Release *out with audit_verdict_free(). */
hxs_status audit_judge_as(audit_verdict *out, audit *job, audit_reading reading, hxs_error *err);

/* The same, on the plainest reading that explains the store, or else the one closest to its total.
 */
hxs_status audit_judge(audit_verdict *out, audit *job, audit_doubts doubts, hxs_error *err);
void audit_verdict_free(audit_verdict *verdict);

static inline bool audit_cell_differs(const audit_cell *cell) {
    return cell->count_differs || cell->differing_sum >= 0;
}

static inline bool audit_agrees(const audit_verdict *verdict) {
    return verdict->difference_count == 0 && !audit_cell_differs(&verdict->whole);
}

/* Appends the likely causes of a disagreement, each a sentence and a newline. */
void audit_explain(hxs_buffer *out, const audit *job, const audit_verdict *verdict);

#endif
