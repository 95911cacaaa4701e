/* How a file is known to the store. Ids follow its contents alone. A checkpoint also follows what
 * decides which rows are usable, so that a run with other columns or another range does not pass
 * for a replay. */
#ifndef HXS_SOURCE_FILE_IDENTITY_H
#define HXS_SOURCE_FILE_IDENTITY_H

#include "source/file_list.h"
#include "source/rows.h"

typedef struct {
    uint64_t hash[2]; /* of the contents after decompression; chance, for a pipe */
    char id_prefix[24];
    char checkpoint[128];
} file_identity;

/* Fills in the hash and the id prefix. That reads the file, which also proves it whole. */
hxs_status file_identity_hash(file_identity *identity, const listed_file *file, hxs_error *err);

/* Then fills in the checkpoint's name. `columns` is NULL for an empty file. */
void file_identity_name(file_identity *identity, const column_choice *columns,
                        const row_rules *rules);

#endif
