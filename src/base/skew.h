/* How unevenly events are spread, as over partitions. */
#ifndef HXS_SKEW_H
#define HXS_SKEW_H

#include "base/base.h"

/* The coefficient of variation and the Gini coefficient. Both are 0 if there are no events. */
hxs_status hxs_skew_of(double *cv, double *gini, const int64_t *events, int32_t count,
                       hxs_error *err);

#endif
