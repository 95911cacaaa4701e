/* Whether a resolution fits, and the choice among several. */
#include "profile/verdict.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

hxs_limits hxs_limits_filled(const hxs_limits *limits) {
    return (hxs_limits){limits->capacity_per_s > 0 ? limits->capacity_per_s
                                                   : HXS_DEFAULT_CAPACITY_PER_S,
                        limits->utilisation > 0 ? limits->utilisation : HXS_DEFAULT_UTILISATION,
                        limits->max_cells > 0 ? limits->max_cells : HXS_DEFAULT_MAX_CELLS};
}

char *hxs_number_format(char out[HXS_QUANTITY_SIZE], double value) {
    if (!(value >= 99.95 && value < 1e15))
        snprintf(out, HXS_QUANTITY_SIZE, "%.3g", value);
    else if (value < 999.95) /* a tenth tells 900.2 from a limit of 900 */
        snprintf(out, HXS_QUANTITY_SIZE, "%.4g", value);
    else
        hxs_count_format(out, llround(value));
    return out;
}

hxs_status hxs_sentences_add(hxs_sentences *sentences, const char *text, hxs_error *err) {
    char **items = realloc(sentences->items, (sentences->count + 1) * sizeof *items);
    if (!items)
        return HXS_FAIL_MEMORY(err);
    sentences->items = items;
    if (!(items[sentences->count] = strdup(text)))
        return HXS_FAIL_MEMORY(err);
    sentences->count++;
    return HXS_OK;
}

hxs_status hxs_say(hxs_sentences *sentences, hxs_error *err, const char *format, ...) {
    char text[HXS_SENTENCE_SIZE + HXS_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return hxs_sentences_add(sentences, text, err);
}

double hxs_binding_rate(const hxs_resolution_profile *row) {
    return fmax(row->hottest_rate, fmax(row->partitions.hottest_rate, row->consumers.hottest_rate));
}

void hxs_profile_judge(hxs_resolution_profile *row, const hxs_limits *limits) {
    hxs_limits filled = hxs_limits_filled(limits);
    double limit = filled.capacity_per_s * filled.utilisation, rate = hxs_binding_rate(row);
    row->fits = hxs_within(rate, limit) && row->active_cells <= filled.max_cells;
    row->headroom = rate > 0 ? limit / rate : INFINITY;
}

const char *hxs_cause_name(hxs_cause cause) {
    static const char *const names[] = {NULL, "point_source", "too_many_cells",
                                        "too_few_partitions", "too_few_consumers"};
    return (size_t)cause < HXS_COUNT_OF(names) ? names[cause] : NULL;
}

/* What keeps this row from fitting. Later causes are nearer to a fit. */
static hxs_cause obstacle_of(const hxs_resolution_profile *row, double limit, int64_t max_cells) {
    if (!hxs_within(row->hottest_rate, limit))
        return HXS_CAUSE_POINT_SOURCE;
    if (row->active_cells > max_cells)
        return HXS_CAUSE_TOO_MANY_CELLS;
    if (!hxs_within(row->partitions.hottest_rate, limit))
        return HXS_CAUSE_TOO_FEW_PARTITIONS;
    return hxs_within(row->consumers.hottest_rate, limit) ? HXS_CAUSE_POINT_SOURCE
                                                          : HXS_CAUSE_TOO_FEW_CONSUMERS;
}

/* Of two rows with the same obstacle, whether `a` shows it better. */
static bool is_nearer(const hxs_resolution_profile *a, const hxs_resolution_profile *b,
                      hxs_cause cause) {
    if (cause == HXS_CAUSE_POINT_SOURCE)
        return a->resolution > b->resolution;
    double gain = cause == HXS_CAUSE_TOO_FEW_PARTITIONS
                      ? b->partitions.hottest_rate - a->partitions.hottest_rate
                      : b->consumers.hottest_rate - a->consumers.hottest_rate;
    return cause == HXS_CAUSE_TOO_MANY_CELLS || gain == 0 ? a->resolution < b->resolution
                                                          : gain > 0;
}

static void explain_fit(hxs_choice *out, const hxs_resolution_profile *row, double limit,
                        int64_t max_cells) {
    char partition[96] = "";
    if (row->partitions.count)
        snprintf(partition, sizeof partition, " and its hottest partition at %s/s",
                 HXS_NUMBER(row->partitions.hottest_rate));
    snprintf(out->reason, sizeof out->reason,
             "Resolution %d is the coarsest that fits: its hottest cell peaks at %s/s%s, within "
             "the limit of %s/s, and it has %s active cell%s of the %s allowed.",
             row->resolution, HXS_NUMBER(row->hottest_rate), partition, HXS_NUMBER(limit),
             HXS_COUNTED(row->active_cells), HXS_NUMBER(max_cells));
}

static void explain_failure(hxs_choice *out, const hxs_resolution_profile *row, double limit,
                            int64_t max_cells) {
    bool partitions = out->cause == HXS_CAUSE_TOO_FEW_PARTITIONS;
    const hxs_spread *spread = partitions ? &row->partitions : &row->consumers;
    if (out->cause == HXS_CAUSE_POINT_SOURCE)
        snprintf(out->reason, sizeof out->reason,
                 "No resolution fits because of a point source: even at resolution %d one cell%s%s "
                 "peaks at %s/s, above the limit of %s/s, so the key needs a second component.",
                 row->resolution, row->hottest_cell ? " " : "",
                 row->hottest_cell ? HXS_CELL(row->hottest_cell) : "",
                 HXS_NUMBER(row->hottest_rate), HXS_NUMBER(limit));
    else if (out->cause == HXS_CAUSE_TOO_MANY_CELLS)
        snprintf(out->reason, sizeof out->reason,
                 "No resolution fits because of too many cells: resolution %d is the coarsest "
                 "within %s/s, and it has %s active cells where %s are allowed.",
                 row->resolution, HXS_NUMBER(limit), HXS_NUMBER(row->active_cells),
                 HXS_NUMBER(max_cells));
    else
        snprintf(out->reason, sizeof out->reason,
                 "No resolution fits because of too few %s: at best, at resolution %d, every cell "
                 "is within the limit of %s/s, but the hottest of the %d peaks at %s/s.",
                 partitions ? "partitions" : "consumers", row->resolution, HXS_NUMBER(limit),
                 spread->count, HXS_NUMBER(spread->hottest_rate));
}

hxs_status hxs_profile_choose(hxs_choice *out, const hxs_resolution_profile *rows, size_t count,
                              const hxs_limits *limits, hxs_error *err) {
    if (count == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "there are no resolutions to choose from");
    hxs_limits filled = hxs_limits_filled(limits);
    double limit = filled.capacity_per_s * filled.utilisation;
    const hxs_resolution_profile *chosen = NULL, *nearest = rows;
    hxs_cause cause = obstacle_of(rows, limit, filled.max_cells);
    for (const hxs_resolution_profile *row = rows; row < rows + count; row++) {
        if (row->fits && (!chosen || row->resolution < chosen->resolution))
            chosen = row;
        hxs_cause own = obstacle_of(row, limit, filled.max_cells);
        if (own > cause || (own == cause && is_nearer(row, nearest, cause))) {
            cause = own;
            nearest = row;
        }
    }
    out->resolution = chosen ? chosen->resolution : HXS_NO_RESOLUTION;
    out->cause = chosen ? HXS_CAUSE_NONE : cause;
    if (chosen)
        explain_fit(out, chosen, limit, filled.max_cells);
    else
        explain_failure(out, nearest, limit, filled.max_cells);
    return HXS_OK;
}
