/* Replacing the store's estimates with the source's counts. */
#ifndef HXS_AUDIT_RECOUNT_H
#define HXS_AUDIT_RECOUNT_H

#include "source/source.h"

typedef struct {
    int64_t events;    /* in the store, as it was read */
    int64_t regions;   /* that were corrected */
    int64_t estimated; /* events that were estimates and are now exact */
    int64_t misplaced; /* of those, how many had been put in the wrong cell */
} recount_totals;

/* HXS_ERR_STATE, with nothing changed, unless the source accounts for all of the store's state. */
hxs_status recount_store(recount_totals *out, hxs_store *store, const source_options *options,
                         hxs_error *err);

/* Whether a recount has begun and not ended, so that the store's total may be off. */
hxs_status recount_is_unfinished(bool *out, hxs_store *store, hxs_error *err);

#endif
