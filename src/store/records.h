/* Regions' records in the store, many to a round trip. */
#ifndef HXS_RECORDS_H
#define HXS_RECORDS_H

#include "state/record.h"
#include "store/store.h"

/* Reads each record by its epoch and region. */
hxs_status hxs_records_load(hxs_store *store, hxs_record *const *records, size_t count,
                            hxs_error *err);

/* Reads again those that have changed in the store, and leaves only them in the list. */
hxs_status hxs_records_renew(hxs_store *store, hxs_record **records, size_t *count, hxs_error *err);

/* Saves each record if it is unchanged in the store, and otherwise replaces it with what stands
 * there. Either way it is then as stored. `applied` may be NULL. */
hxs_status hxs_records_save(bool *applied, hxs_store *store, hxs_record *const *records,
                            size_t count, hxs_error *err);

/* Loads the regions' records a chunk at a time, and lends each chunk to `visit`. */
typedef hxs_status (*hxs_records_visitor)(hxs_record *const *records, size_t count, void *context,
                                          hxs_error *err);
hxs_status hxs_records_each(hxs_store *store, uint64_t epoch, const hxs_cell *regions, size_t count,
                            hxs_records_visitor visit, void *context, hxs_error *err);

/* A chunk ends at so many records, or with the one that takes their slots past so many. */
#define HXS_RECORD_CHUNK 256
#define HXS_CHUNK_SLOTS 32768

#endif
