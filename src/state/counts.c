#include "state/counts.h"

/* With fewer recent events than this, overlap area predicts the older ones better. */
enum { ENOUGH_TO_WEIGH = 100 };

/* Sums wrap, so that a total which fits is right whatever the order of its parts. */
static int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

void hxs_counts_add(hxs_counts *total, const hxs_counts *part) {
    total->event_count = wrapping_add(total->event_count, part->event_count);
    total->estimated_count = wrapping_add(total->estimated_count, part->estimated_count);
    total->estimate_pool = wrapping_add(total->estimate_pool, part->estimate_pool);
    total->last_seen_us = HXS_MAX(total->last_seen_us, part->last_seen_us);
    total->id_count = wrapping_add(total->id_count, part->id_count);
    total->bytes = wrapping_add(total->bytes, part->bytes);
    for (size_t i = 0; i < HXS_MAX_SUMS; i++) {
        total->sums[i] = wrapping_add(total->sums[i], part->sums[i]);
        total->estimated_sums[i] = wrapping_add(total->estimated_sums[i], part->estimated_sums[i]);
    }
}

static size_t sums_in_use(const hxs_counts *counts) {
    size_t used = HXS_MAX_SUMS;
    while (used > 0 && counts->sums[used - 1] == 0 && counts->estimated_sums[used - 1] == 0)
        used--;
    return used;
}

bool hxs_counts_are_zero(const hxs_counts *counts) {
    return counts->event_count == 0 && counts->estimate_pool == 0 && sums_in_use(counts) == 0;
}

void hxs_counts_copy_estimates(hxs_counts *to, const hxs_counts *from) {
    to->estimated_count = from->estimated_count;
    to->estimate_pool = from->estimate_pool;
    memcpy(to->estimated_sums, from->estimated_sums, sizeof to->estimated_sums);
}

typedef struct {
    uint64_t remainder;
    uint64_t weight;
    size_t index;
    int64_t part;
} claim;

static int by_largest_remainder(const void *a, const void *b) {
    const claim *left = a, *right = b;
    int order = hxs_compare_u64(&right->remainder, &left->remainder);
    return order ? order : (left->index > right->index) - (left->index < right->index);
}

/* Largest-remainder shares, which add up to `amount` exactly. It reorders the claims. */
static void apportion(claim *claims, size_t count, int64_t amount) {
    uint64_t total_weight = 0, size = amount < 0 ? 0 - (uint64_t)amount : (uint64_t)amount;
    for (size_t i = 0; i < count; i++)
        total_weight += claims[i].weight;
    uint64_t left = size;
    for (size_t i = 0; i < count; i++) {
        unsigned __int128 scaled = (unsigned __int128)size * claims[i].weight;
        claims[i].part = (int64_t)(scaled / HXS_MAX(total_weight, 1));
        claims[i].remainder = (uint64_t)(scaled % HXS_MAX(total_weight, 1));
        left -= (uint64_t)claims[i].part;
    }
    if (left > 0)
        qsort(claims, count, sizeof *claims, by_largest_remainder);
    for (size_t i = 0; i < count; i++) {
        uint64_t part = (uint64_t)claims[i].part + (i < left);
        claims[i].part = (int64_t)(amount < 0 ? 0 - part : part);
    }
}

static void weigh(claim *claims, const hxs_counts *shares, const hxs_cover *cover, bool by_count) {
    for (size_t i = 0; i < cover->count; i++) {
        uint64_t area = (uint64_t)(cover->areas[i] * 0x1p50);
        claims[i] =
            (claim){.weight = by_count ? (uint64_t)shares[i].event_count : area, .index = i};
    }
}

hxs_status hxs_counts_split(hxs_counts *shares, const hxs_counts *total, const hxs_cover *cover,
                            hxs_error *err) {
    int64_t known = 0;
    size_t only = 0;
    for (size_t i = 0; i < cover->count; i++) {
        known += shares[i].event_count;
        only = shares[i].event_count > shares[only].event_count ? i : only;
        shares[i] =
            (hxs_counts){.event_count = shares[i].event_count, .last_seen_us = total->last_seen_us};
    }
    /* A recount can leave more ids than events. They then serve only as weights: to refuse would
     * leave the region sealed for good. */
    bool ids_are_events = known <= total->event_count - total->estimated_count;
    int64_t older = total->event_count - (ids_are_events ? known : 0);
    bool all_in_one =
        older == 0 && total->estimate_pool == 0 && known > 0 && shares[only].event_count == known;
    if (all_in_one || cover->count == 1) {
        shares[only] = *total;
        return HXS_OK;
    }

    HXS_AUTO_FREE claim *claims = NULL;
    HXS_TRY(HXS_NEW(claims, cover->count, err));
    weigh(claims, shares, cover, known >= ENOUGH_TO_WEIGH);
    apportion(claims, cover->count, older);
    for (size_t i = 0; i < cover->count; i++) {
        hxs_counts *share = &shares[claims[i].index];
        share->event_count = (ids_are_events ? share->event_count : 0) + claims[i].part;
        share->estimated_count = claims[i].part;
        share->estimate_pool = wrapping_add(older - total->estimated_count, total->estimate_pool);
    }
    for (size_t sum = 0; sum < sums_in_use(total); sum++) {
        weigh(claims, shares, cover, total->event_count > 0);
        apportion(claims, cover->count, total->sums[sum]);
        for (size_t i = 0; i < cover->count; i++) {
            hxs_counts *share = &shares[claims[i].index];
            share->sums[sum] = share->estimated_sums[sum] = claims[i].part;
        }
    }
    return HXS_OK;
}

void hxs_counts_write(hxs_buffer *out, const hxs_counts *counts) {
    hxs_buffer_signed(out, counts->event_count);
    hxs_buffer_signed(out, counts->estimated_count);
    hxs_buffer_signed(out, counts->estimate_pool);
    size_t sums = sums_in_use(counts);
    bool was_seen = counts->last_seen_us != HXS_NO_TIME;
    hxs_buffer_varint(out, sums << 1 | was_seen);
    if (was_seen)
        hxs_buffer_signed(out, counts->last_seen_us);
    for (size_t i = 0; i < sums; i++) {
        hxs_buffer_signed(out, counts->sums[i]);
        hxs_buffer_signed(out, counts->estimated_sums[i]);
    }
}

hxs_counts hxs_counts_read(hxs_reader *in) {
    hxs_counts counts = HXS_COUNTS_EMPTY;
    counts.event_count = hxs_read_signed(in);
    counts.estimated_count = hxs_read_signed(in);
    counts.estimate_pool = hxs_read_signed(in);
    uint64_t shape = hxs_read_varint(in);
    if (shape & 1)
        counts.last_seen_us = hxs_read_signed(in);
    if (shape >> 1 > HXS_MAX_SUMS)
        hxs_reader_fail(in);
    for (size_t i = 0; i < shape >> 1 && !in->failed; i++) {
        counts.sums[i] = hxs_read_signed(in);
        counts.estimated_sums[i] = hxs_read_signed(in);
    }
    return counts;
}
