/* Finding damage that LMDB does not, since it trusts its file. Transactions here are read-only. */
#ifndef HXS_LMDB_DAMAGE_H
#define HXS_LMDB_DAMAGE_H

#include "store/lmdb_folder.h"

/* The file is read through a map, where a missing page is a SIGBUS. Gives 0, HXS_LMDB_CUT_SHORT or
 * another code. One call at a time. */
int hxs_lmdb_check_length(MDB_txn *txn);

/* For a key that was not found. A search that damage has led astray ends beside a damaged entry, so
 * this gives MDB_CORRUPTED unless those on both sides are sound. */
int hxs_lmdb_check_gap(MDB_txn *txn, MDB_dbi table, MDB_val key, bool (*is_sound)(MDB_val key));

/* For mdb_env_set_assert(), so that a check fails where LMDB would abort. */
void hxs_lmdb_on_assertion(MDB_env *env, const char *message);

#endif
