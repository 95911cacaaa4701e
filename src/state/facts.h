/* Facts are the state that is safe to repeat: positions, tile versions and every user field but
 * sums. Each is a key and a value, encoded so that one rule folds them all: for a key, the value
 * that is greatest as bytes wins. Logs of facts join by concatenation. */
#ifndef HXS_FACTS_H
#define HXS_FACTS_H

#include "base/buffer.h"
#include "state/position.h"

typedef enum {
    HXS_FACT_POSITION, /* asset -> time, position */
    HXS_FACT_TILE,     /* tile -> version */
    HXS_FACT_ORIGIN,   /* a region that the last migration drew this cell from */
    HXS_FACT_IMPORT,   /* the hash of an imported line */
    HXS_FACT_FIELD,    /* plus the field's index in the schema */
} hxs_fact_kind;

typedef struct {
    unsigned kind;
    hxs_span name;
    hxs_span value;
    hxs_span whole; /* the entry as stored */
} hxs_fact;

/* An event without a time ranks by its arrival, in a range below every real time. */
#define HXS_UNTIMED_BELOW (INT64_MIN / 2)

enum { HXS_ORDERED_SIZE = 8 };

/* Eight bytes that sort as the number does. */
static inline hxs_span hxs_ordered_pack(char out[HXS_ORDERED_SIZE], int64_t number) {
    uint64_t bits = __builtin_bswap64((uint64_t)number ^ UINT64_C(1) << 63);
    return (hxs_span){memcpy(out, &bits, sizeof bits), sizeof bits};
}

/* The number at the start of a value, and what follows it. */
int64_t hxs_ordered_unpack(hxs_span value, hxs_span *rest);

/* The value is `rank`, which decides first, followed by `rest`. */
void hxs_fact_write(hxs_buffer *log, unsigned kind, hxs_span name, hxs_span rank, hxs_span rest);

/* The same with a number for the rank: a position's time, or a tile's version. */
void hxs_fact_write_ranked(hxs_buffer *log, unsigned kind, hxs_span name, int64_t rank,
                           hxs_span rest);

void hxs_fact_write_provenance(hxs_buffer *log, hxs_fact_kind kind, uint64_t value);

/* False at the end, and on damage. */
bool hxs_fact_read(hxs_fact *fact, hxs_reader *in);

/* Facts about where the state came from, rather than about traffic. */
static inline bool hxs_fact_is_provenance(const hxs_fact *fact) {
    return fact->kind == HXS_FACT_ORIGIN || fact->kind == HXS_FACT_IMPORT;
}

/* The winners of a log. Starts zeroed, and can be used again to save allocations. */
typedef struct {
    hxs_fact *facts; /* in order of first appearance; they point into the log */
    size_t count, capacity;
    uint32_t *table;
    size_t table_capacity;
} hxs_fact_set;

hxs_status hxs_facts_fold(hxs_fact_set *set, hxs_span log, hxs_error *err);
void hxs_fact_set_free(hxs_fact_set *set);

#endif
