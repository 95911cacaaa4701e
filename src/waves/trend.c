#include "waves/trend.h"

#include <math.h>

#define LEAST_READINGS 5
#define STANDARD_ERRORS 3
#define DRIFT 1.1 /* traffic itself changes a little from one soak to the next */
#define LEAST_GROWTH_PER_S 1

void hxs_trend_add(hxs_trend *trend, int64_t time_us, int64_t lag) {
    double time_s = (double)time_us / HXS_US_PER_S;
    double time_step = time_s - trend->mean_s, lag_step = (double)lag - trend->mean_lag;
    trend->count++;
    trend->mean_s += time_step / trend->count;
    trend->mean_lag += lag_step / trend->count;
    trend->time_squares += time_step * (time_s - trend->mean_s);
    trend->lag_squares += lag_step * ((double)lag - trend->mean_lag);
    trend->products += time_step * ((double)lag - trend->mean_lag);
}

bool hxs_trend_is_known(const hxs_trend *trend) {
    return trend->count >= LEAST_READINGS && trend->time_squares > 0;
}

double hxs_trend_per_s(const hxs_trend *trend) {
    return trend->products / trend->time_squares;
}

static double slope_variance(const hxs_trend *trend) {
    double residue = trend->lag_squares - hxs_trend_per_s(trend) * trend->products;
    return fmax(residue, 0) / (trend->count - 2) / trend->time_squares;
}

bool hxs_trend_is_worse(const hxs_trend *now, const hxs_trend *before) {
    double noise_per_s = STANDARD_ERRORS * sqrt(slope_variance(now) + slope_variance(before));
    return hxs_trend_per_s(now) >
           DRIFT * fmax(hxs_trend_per_s(before), 0) + fmax(noise_per_s, LEAST_GROWTH_PER_S);
}
