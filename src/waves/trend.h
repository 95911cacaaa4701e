/* How fast lag grows: a straight line through readings that commits make jagged. */
#ifndef HXS_TREND_H
#define HXS_TREND_H

#include "base/base.h"

/* Starts zeroed. Means and sums of squares are kept as Welford's, so huge lags lose nothing. */
typedef struct {
    double count;
    double mean_s, mean_lag;
    double time_squares, lag_squares, products;
} hxs_trend;

void hxs_trend_add(hxs_trend *trend, int64_t time_us, int64_t lag);

/* Whether it has enough readings for the two below. */
bool hxs_trend_is_known(const hxs_trend *trend);

double hxs_trend_per_s(const hxs_trend *trend);

/* Whether lag grows, and faster than before by more than the scatter of the readings explains. */
bool hxs_trend_is_worse(const hxs_trend *now, const hxs_trend *before);

#endif
