#include "cells/slices.h"

#include "store/records.h"

enum { SLICE_BYTES = 32 << 20 };

static hxs_status note_size(hxs_region_view *view, void *context, hxs_error *err) {
    (void)err;
    int64_t **next = context;
    *(*next)++ = hxs_region_view_counts(view).bytes;
    return HXS_OK;
}

static hxs_status walk_chunk(hxs_view_walk *walk, const hxs_cell *regions, size_t count,
                             hxs_error *err) {
    int64_t sizes[HXS_RECORD_CHUNK] = {0}, *next = sizes;
    hxs_view_walk heads = {walk->store,    walk->control, HXS_READ_COUNTS,
                           walk->inherits, note_size,     &next};
    HXS_TRY(hxs_views_each(&heads, regions, count, err));
    walk->overtaken = heads.overtaken;
    for (size_t first = 0, end = 0; first < count && !walk->overtaken; first = end) {
        for (int64_t bytes = 0; end < count && bytes < SLICE_BYTES;)
            bytes += sizes[end++];
        HXS_TRY(hxs_views_each(walk, regions + first, end - first, err));
    }
    return HXS_OK;
}

hxs_status hxs_views_each_sliced(hxs_view_walk *walk, const hxs_cell *regions, size_t count,
                                 hxs_error *err) {
    if (walk->depth == HXS_READ_COUNTS)
        return hxs_views_each(walk, regions, count, err);
    walk->overtaken = false;
    for (size_t first = 0; first < count && !walk->overtaken; first += HXS_RECORD_CHUNK)
        HXS_TRY(walk_chunk(walk, regions + first, HXS_MIN(count - first, HXS_RECORD_CHUNK), err));
    return HXS_OK;
}
