/* Finding the separator and the header of delimited text, below any title lines. */
#ifndef HXS_SOURCE_CSV_HEADER_H
#define HXS_SOURCE_CSV_HEADER_H

#include "source/csv_split.h"
#include "source/reader.h"

#define CSV_MOST_COLUMNS 16384

/* Chooses the reader's columns, and leaves its input at the first row. */
hxs_status csv_read_header(csv_dialect *dialect, size_t *width, reader *from, hxs_error *err);

#endif
