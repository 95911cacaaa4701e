/* The fewest partitions, on a ladder of round numbers, that hold when the sample is replayed.
 *
 * More partitions do not always help, since every count hashes the keys anew. So the count rises
 * whenever a period fails under it, until every period has passed under the same one. */
#include "profile/loads.h"
#include "profile/verdict.h"

#define USUAL_MOST_PARTITIONS 4096

typedef struct {
    const hxs_study *study;
    const hxs_level *level;
    uint32_t *first_key; /* by cell, with an end; a salted cell has a key for each bucket */
    uint32_t *cell_of_key;
    bool salted;
    hxs_tally keys, loads; /* of the open period alone */
    uint32_t *owners;      /* by key: its consumer plus one, or 0 until it is needed */

    uint32_t partitions, consumers, most;
    uint32_t rung;    /* counts the attempts, from 1 */
    uint32_t *passed; /* by period: the rung that it last passed on */
    uint64_t hottest;
} search;

static void free_search(search *s) {
    free(s->first_key);
    free(s->cell_of_key);
    free(s->passed);
    free(s->owners);
    hxs_tally_free(&s->keys);
    hxs_tally_free(&s->loads);
}

/* 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32 and so on. */
static uint32_t round_above(uint32_t count) {
    uint32_t unit = 1;
    while (count >= 8 * unit)
        unit *= 2;
    uint32_t next = count / unit + 1;
    return (next == 7 ? 8 : next) * unit;
}

/* More consumers come first, because they move no keys. */
static void climb(search *s) {
    if (s->consumers < s->partitions)
        s->consumers = HXS_MIN(round_above(s->consumers), s->partitions);
    else
        s->consumers = s->partitions = round_above(s->partitions);
    s->rung++;
    s->hottest = 0;
    memset(s->owners, 0, s->keys.count * sizeof *s->owners);
}

static bool wants_period(void *context, size_t period) {
    const search *s = context;
    return s->partitions <= s->most && s->passed[period] != s->rung &&
           (uint64_t)s->study->timeline.periods[period].events > s->hottest;
}

static hxs_status add_rows(void *context, size_t period, const hxs_rows *rows, hxs_error *err) {
    (void)period, (void)err;
    search *s = context;
    if (!s->salted)
        hxs_tally_rows(&s->keys, rows, HXS_COLUMN_PLACE, s->level->cell_of_place);
    for (size_t n = 0; s->salted && n < rows->count; n++) {
        uint32_t cell = s->level->cell_of_place[rows->columns[HXS_COLUMN_PLACE][n]];
        uint32_t key = s->first_key[cell], buckets = s->first_key[cell + 1] - key;
        if (buckets > 1)
            key += hxs_asset_bucket_of(s->study, rows->columns[HXS_COLUMN_ASSET][n], buckets);
        hxs_tally_add(&s->keys, key, hxs_row_events(rows, n));
    }
    return HXS_OK;
}

static uint32_t consumer_of_key(const search *s, uint32_t key) {
    uint32_t cell = s->cell_of_key[key], first = s->first_key[cell];
    int32_t bucket = s->first_key[cell + 1] - first > 1 ? (int32_t)(key - first) : HXS_NO_BUCKET;
    uint32_t partition = hxs_partition_of_cell(&s->study->result->options, s->level->cells[cell],
                                               bucket, (int32_t)s->partitions);
    return hxs_consumer_of(partition, s->partitions, s->consumers);
}

static uint64_t fullest_consumer(search *s) {
    uint64_t fullest = 0;
    for (size_t n = 0; n < s->keys.open_count; n++) {
        uint32_t key = s->keys.open_keys[n];
        if (s->owners[key] == 0)
            s->owners[key] = consumer_of_key(s, key) + 1;
        hxs_tally_add(&s->loads, s->owners[key] - 1, hxs_open_events(&s->keys, n));
    }
    for (size_t n = 0; n < s->loads.open_count; n++)
        fullest = HXS_MAX(fullest, hxs_open_events(&s->loads, n));
    hxs_tally_clear(&s->loads);
    return fullest;
}

static hxs_status settle_period(void *context, size_t period, hxs_error *err) {
    (void)err;
    search *s = context;
    const hxs_profile_result *result = s->study->result;
    for (; s->partitions <= s->most; climb(s)) {
        uint64_t fullest = fullest_consumer(s);
        if (hxs_within(hxs_rate_of(result, fullest), result->limit_per_s)) {
            s->hottest = HXS_MAX(s->hottest, fullest);
            s->passed[period] = s->rung;
            break;
        }
    }
    hxs_tally_clear(&s->keys);
    return HXS_OK;
}

static hxs_status number_keys(search *s, hxs_error *err) {
    const hxs_composite *composite = &s->study->result->composite;
    size_t cells = s->level->count;
    HXS_TRY(HXS_NEW(s->first_key, cells + 1, err));
    HXS_TRY(HXS_NEW(s->cell_of_key, cells + (size_t)composite->salted_keys, err));
    for (uint32_t cell = 0, key = 0; cell < cells; s->first_key[++cell] = key) {
        const hxs_salt *salt = s->salted
                                   ? bsearch(&s->level->cells[cell], composite->salts,
                                             composite->salt_count, sizeof *salt, hxs_compare_u64)
                                   : NULL;
        for (int32_t bucket = 0; bucket < (salt ? salt->buckets : 1); bucket++)
            s->cell_of_key[key++] = cell;
    }
    HXS_TRY(HXS_NEW(s->owners, s->first_key[cells], err));
    return hxs_tally_open(&s->keys, s->first_key[cells], err);
}

/* Replaces the recommendation if this resolution holds on fewer consumers. The current one wins a
 * tie, since it needs no migration. */
static hxs_status try_level(hxs_study *study, size_t index, bool salted, hxs_error *err) {
    hxs_profile_result *result = study->result;
    const hxs_timeline *timeline = &study->timeline;
    uint32_t partitions = (uint32_t)HXS_MAX(result->options.partitions, 1);
    uint32_t consumers = (uint32_t)result->options.consumers;
    double most = HXS_MAX(16 * result->peak_rate / result->limit_per_s, USUAL_MOST_PARTITIONS);
    HXS_AUTO(free_search)
    search s = {.study = study,
                .level = &study->levels[index],
                .salted = salted,
                .partitions = partitions,
                .consumers = consumers ? HXS_MIN(consumers, partitions) : partitions,
                .most = HXS_MAX((uint32_t)HXS_MIN(most, HXS_MAX_PARTITIONS), partitions),
                .rung = 1};
    HXS_TRY(number_keys(&s, err));
    HXS_TRY(hxs_tally_open(&s.loads, s.most, err));
    HXS_TRY(HXS_NEW(s.passed, timeline->period_count, err));

    /* The busiest period usually settles the count, and rules out the quiet ones unseen. */
    hxs_visitor visitor = {salted ? HXS_COLUMN_ASSET : HXS_COLUMN_WEIGHT, wants_period, add_rows,
                           settle_period};
    for (uint32_t rung = 0; rung != s.rung;) {
        HXS_TRY(hxs_replay(&study->history, timeline->periods, timeline->busiest,
                           timeline->busiest + 1, &visitor, &s, err));
        rung = s.rung;
        HXS_TRY(hxs_replay(&study->history, timeline->periods, 0, timeline->period_count, &visitor,
                           &s, err));
    }
    hxs_recommendation *best = &result->recommendation;
    double rate = hxs_rate_of(result, s.hottest);
    bool is_current = result->resolutions[index].resolution == result->options.current;
    if (s.partitions <= s.most &&
        (!best->consumers || (int32_t)s.consumers < best->consumers + is_current))
        *best = (hxs_recommendation){result->resolutions[index].resolution,
                                     (int32_t)s.partitions,
                                     (int32_t)s.consumers,
                                     salted,
                                     rate,
                                     result->limit_per_s / rate};
    return HXS_OK;
}

hxs_status hxs_study_recommend(hxs_study *study, hxs_error *err) {
    hxs_profile_result *result = study->result;
    const hxs_profile_options *options = &result->options;
    const hxs_resolution_profile *chosen = hxs_profile_at(result, result->choice.resolution);
    if (chosen && options->partitions) {
        int32_t consumers = options->consumers ? options->consumers : options->partitions;
        result->recommendation = (hxs_recommendation){chosen->resolution,
                                                      options->partitions,
                                                      HXS_MIN(consumers, options->partitions),
                                                      false,
                                                      hxs_binding_rate(chosen),
                                                      chosen->headroom};
        return HXS_OK;
    }
    for (size_t index = 0; index < result->resolution_count; index++) {
        const hxs_resolution_profile *row = &result->resolutions[index];
        bool salted = row->resolution == result->composite.resolution;
        if (salted || (hxs_within(row->hottest_rate, result->limit_per_s) &&
                       row->active_cells <= result->limits.max_cells))
            HXS_TRY(try_level(study, index, salted, err));
        if (chosen && result->recommendation.partitions)
            break;
    }
    return HXS_OK;
}
