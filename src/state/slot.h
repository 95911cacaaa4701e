/* A slot: one region's state in one cell, at one generation.
 *
 * It is a head and two append-only logs, of ids and of facts. The end of each log rides in the
 * head until it is worth a page, so that a small write changes one value. Changes gather here
 * until store/slots.h saves them. */
#ifndef HXS_SLOT_H
#define HXS_SLOT_H

#include "state/counts.h"
#include "state/facts.h"
#include "state/ids.h"

/* A slot that was never written is open and empty. */
typedef enum { HXS_SLOT_OPEN, HXS_SLOT_FILLING, HXS_SLOT_SEALED, HXS_SLOT_GONE } hxs_slot_state;

typedef enum { HXS_IDS, HXS_FACTS, HXS_LOG_COUNT } hxs_log_kind;

/* A place in a log. Positions count bytes from the first that the log ever held. */
typedef struct {
    uint64_t page; /* the tail counts as the page that it will become */
    uint64_t skip; /* bytes into that page */
    uint64_t position;
} hxs_cursor;

typedef struct {
    uint64_t first_page, next_page;
    uint64_t start, tail_start; /* positions */
    hxs_buffer tail;
    uint64_t stored_first_page; /* saving deletes from here up to first_page */
} hxs_log;

typedef struct {
    hxs_slot_state state;
    hxs_counts counts; /* while filling, event_count tallies the counted ids received */
    uint32_t expired_before_s;
    uint64_t folded_size; /* of the facts, when they were last folded */
    hxs_log logs[HXS_LOG_COUNT];

    hxs_cursor copied[HXS_LOG_COUNT]; /* sealed: the targets have everything before these */
    uint64_t *received;               /* filling: how far it has each source's ids */
    size_t received_count, received_capacity;

    bool changed;
    hxs_id_writer run;
    hxs_buffer new_pages; /* each a number and sized bytes */
} hxs_slot;

#define HXS_SLOT_EMPTY ((hxs_slot){.counts = HXS_COUNTS_EMPTY})

void hxs_slot_free(hxs_slot *slot);

/* Replaces the slot with a stored head, dropping unsaved changes. No bytes give an empty slot. */
hxs_status hxs_slot_decode(hxs_slot *slot, hxs_span head, hxs_error *err);

/* Appends the head to `out`, after moving long tails into new_pages. */
hxs_status hxs_slot_encode(hxs_buffer *out, hxs_slot *slot, hxs_error *err);

/* Notes that the changes are stored. */
void hxs_slot_saved(hxs_slot *slot);

void hxs_slot_add_id(hxs_slot *slot, const hxs_id *id);
void hxs_slot_add_fact(hxs_slot *slot, const hxs_fact *fact);

/* Whether superseded facts may now outweigh the rest, so that folding them pays. */
bool hxs_slot_wants_folding(const hxs_slot *slot);

/* Makes the set, folded from all the slot's facts and any new ones, its only facts. */
void hxs_slot_replace_facts(hxs_slot *slot, const hxs_fact_set *set);

/* Forgets what lies before `to`, which is the start of a page or the end of the log. */
void hxs_slot_trim(hxs_slot *slot, hxs_log_kind kind, hxs_cursor to);

/* Whether it holds nothing but a state. */
bool hxs_slot_is_empty(const hxs_slot *slot);

static inline uint64_t hxs_page_number(hxs_log_kind kind, uint64_t page) {
    return (uint64_t)kind << 40 | page;
}

static inline hxs_cursor hxs_log_start(const hxs_log *log) {
    return (hxs_cursor){log->first_page, 0, log->start};
}

static inline hxs_cursor hxs_log_end(const hxs_log *log) {
    return (hxs_cursor){log->next_page, log->tail.size, log->tail_start + log->tail.size};
}

static inline uint64_t hxs_log_size(const hxs_log *log) {
    return hxs_log_end(log).position - log->start;
}

void hxs_cursor_write(hxs_buffer *out, hxs_cursor cursor);
hxs_cursor hxs_cursor_read(hxs_reader *in);

#endif
