/* Cells as hexadecimal text, and the resolution that a cell's bits hold. */
#ifndef HXS_CELL_TEXT_H
#define HXS_CELL_TEXT_H

#include <hexshift/grid.h>

#include "base/base.h"

/* Every valid cell has this many digits. */
#define HXS_CELL_DIGITS 15
#define HXS_CELL_SIZE (HXS_CELL_DIGITS + 1)

static inline int hxs_cell_resolution(hxs_cell cell) {
    return (int)(cell >> 52 & 0xf);
}

/* Lower case, with a NUL. Returns `out`. */
char *hxs_cell_format(char out[HXS_CELL_SIZE], hxs_cell cell);

/* The same as an argument. The text lasts to the end of the block. */
#define HXS_CELL(cell) hxs_cell_format((char[HXS_CELL_SIZE]){0}, (cell))

/* Accepts the digits of a valid cell, in either case, and nothing around them. */
bool hxs_cell_parse(hxs_cell *out, hxs_span text);

#endif
