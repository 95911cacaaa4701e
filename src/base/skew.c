#include "base/skew.h"

#include <math.h>

hxs_status hxs_skew_of(double *cv, double *gini, const int64_t *events, int32_t count,
                       hxs_error *err) {
    HXS_AUTO_FREE int64_t *sorted = NULL;
    HXS_TRY(HXS_NEW(sorted, count, err));
    memcpy(sorted, events, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, hxs_compare_u64);
    double total = 0, squares = 0, ranked = 0;
    for (int32_t i = 0; i < count; i++)
        total += (double)sorted[i];
    for (int32_t i = 0; i < count; i++) {
        double deviation = (double)sorted[i] - total / count;
        squares += deviation * deviation;
        ranked += (2.0 * i + 1 - count) * (double)sorted[i];
    }
    *cv = total > 0 ? sqrt(squares * count) / total : 0;
    *gini = total > 0 ? ranked / (count * total) : 0;
    return HXS_OK;
}
