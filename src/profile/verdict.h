/* The one place that compares a rate with its limit, and how the sentences write numbers. */
#ifndef HXS_VERDICT_H
#define HXS_VERDICT_H

#include <hexshift/profile.h>

#include "base/quantity.h"
#include "base/timestamp.h"
#include "layout/cell_text.h"

hxs_limits hxs_limits_filled(const hxs_limits *limits);

/* The allowance is for rounding, as in 100 * 0.57 < 57. */
static inline bool hxs_within(double rate, double limit_per_s) {
    return rate <= limit_per_s * (1 + 1e-14);
}

/* The highest of a row's rates: that of a cell, a partition or a consumer. */
double hxs_binding_rate(const hxs_resolution_profile *row);

/* With thousands separators, and three figures below 100. Returns `out`. */
char *hxs_number_format(char out[HXS_QUANTITY_SIZE], double value);

/* For printf() arguments. The text lasts until the end of the block. */
#define HXS_NUMBER(value) hxs_number_format((char[HXS_QUANTITY_SIZE]){0}, (double)(value))

hxs_status hxs_say(hxs_sentences *sentences, hxs_error *err, const char *format, ...) HXS_PRINTF(3);

#endif
