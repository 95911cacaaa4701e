/* Regions read with their ids and facts, in bounded memory. */
#ifndef HXS_SLICES_H
#define HXS_SLICES_H

#include "cells/views.h"

/* As hxs_views_each(), but it holds no more than a few megabytes of logs, or one region's. */
hxs_status hxs_views_each_sliced(hxs_view_walk *walk, const hxs_cell *regions, size_t count,
                                 hxs_error *err);

#endif
