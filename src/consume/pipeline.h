/* Two steps over a list, overlapped: a second thread fills the items in order, and never waits,
 * while the caller's thread saves whatever is filled. So a store that is slow for a moment, as
 * beside a mover, gets a larger write next, and holds up nothing. */
#ifndef HXS_PIPELINE_H
#define HXS_PIPELINE_H

#include "base/base.h"

typedef struct {
    size_t count;
    size_t weight; /* at least the sum of what `fill` gives, in about what one event costs */
    hxs_status (*fill)(size_t *weight, void *context, size_t item, hxs_error *err);
    hxs_status (*save)(void *context, size_t first, size_t count, hxs_error *err);
    void *context;
} hxs_pipeline;

/* Light work is filled and saved on the caller's thread, in one piece. */
hxs_status hxs_pipeline_run(const hxs_pipeline *work, hxs_error *err);

#endif
