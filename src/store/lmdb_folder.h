/* A folder's LMDB environment: shared within the process, checked on opening, grown as needed, and
 * opened for reading alone where it cannot be written. Codes are LMDB's, errno's or those below. */
#ifndef HXS_LMDB_FOLDER_H
#define HXS_LMDB_FOLDER_H

#include <lmdb.h>
#include <stdbool.h>

enum {
    HXS_LMDB_CUT_SHORT = -1, /* the file lacks pages that hold data */
    HXS_LMDB_IN_USE = -2,    /* another process has it open, and this one cannot share its lock */
};

typedef struct hxs_lmdb_folder hxs_lmdb_folder;

/* Also opens the named table. MDB_NOTFOUND if either is missing, unless `create`. */
int hxs_lmdb_folder_open(hxs_lmdb_folder **out, MDB_dbi *table, const char *path, const char *name,
                         bool create);
void hxs_lmdb_folder_close(hxs_lmdb_folder *folder);

/* Commits if `body` returns 0. It may run more than once. `flags` is 0 or MDB_RDONLY. */
int hxs_lmdb_transact(hxs_lmdb_folder *folder, unsigned flags,
                      int (*body)(MDB_txn *txn, void *context), void *context);

/* Whether this thread is, for a signal handler: a crash in there is the mark of a damaged file. */
bool hxs_lmdb_is_transacting(void);

#endif
