/* The move: copy, seal, catch up, commit, open, drop. Each step is one swap on one slot or record,
 * so anyone can take over from a mover that died, and movers that race agree. */
#ifndef HXS_MOVE_H
#define HXS_MOVE_H

#include "store/records.h"

/* Marks the record as moving; the move has begun once that is saved. */
void hxs_move_begin(hxs_record *record, int to_resolution, hxs_store *store);

/* Takes each record that is moving through its commit. That is all that a writer needs. */
hxs_status hxs_moves_commit(hxs_store *store, hxs_record *const *records, size_t count,
                            hxs_error *err);

/* Carries every move of these records to its end, and leaves them settled. */
hxs_status hxs_moves_settle(hxs_store *store, hxs_record *const *records, size_t count,
                            hxs_error *err);

#endif
