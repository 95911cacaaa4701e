/* Each region's counts and stage, from its record and heads. */
#ifndef HXS_SUMMARY_H
#define HXS_SUMMARY_H

#include <hexshift/migrate.h>

#include "cells/damage.h"

/* hxs_regions_list(), without the regions that it adds to *damage, unless that is NULL. */
hxs_status hxs_regions_list_sound(hxs_region **out, size_t *count, hxs_damage *damage,
                                  hxs_store *store, hxs_error *err);

#endif
