/* The two facts about a Parquet file that decide how DuckDB is asked to read it. Asking DuckDB for
 * them takes longer than reading a small file. */
#ifndef HXS_SOURCE_PARQUET_FOOTER_H
#define HXS_SOURCE_PARQUET_FOOTER_H

#include "base/base.h"

typedef struct {
    uint64_t schema; /* a hash, equal for files with the same columns and types */
    int64_t row_count;
} parquet_footer;

/* HXS_ERR_INPUT if the file does not end in a footer. */
hxs_status parquet_footer_read(parquet_footer *footer, int descriptor, hxs_error *err);

#endif
