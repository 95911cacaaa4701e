/* Counts and sizes as text, for people. Each returns `out`. */
#ifndef HXS_QUANTITY_H
#define HXS_QUANTITY_H

#include "base/base.h"

#define HXS_QUANTITY_SIZE 32

/* "1,234,567". */
char *hxs_count_format(char out[HXS_QUANTITY_SIZE], int64_t count);

/* "850 B", "1.2 MB", in powers of 1000. */
char *hxs_bytes_format(char out[HXS_QUANTITY_SIZE], int64_t bytes);

/* The same as arguments of printf(). The text lasts to the end of the block. */
#define HXS_COUNT_TEXT(count) hxs_count_format((char[HXS_QUANTITY_SIZE]){0}, (int64_t)(count))
#define HXS_BYTES_TEXT(bytes) hxs_bytes_format((char[HXS_QUANTITY_SIZE]){0}, (int64_t)(bytes))

/* For "%s region%s". */
#define HXS_COUNTED(count) HXS_COUNT_TEXT(count), (count) == 1 ? "" : "s"

#endif
