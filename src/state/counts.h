/* The conserved part of a cell's state: how it adds up, splits and is stored. */
#ifndef HXS_COUNTS_H
#define HXS_COUNTS_H

#include <hexshift/state.h>

#include "base/buffer.h"

#define HXS_COUNTS_EMPTY ((hxs_counts){.last_seen_us = HXS_NO_TIME})

void hxs_counts_add(hxs_counts *total, const hxs_counts *part);

/* Whether it holds no count, sum or estimate. */
bool hxs_counts_are_zero(const hxs_counts *counts);

/* Copies the estimated parts alone. */
void hxs_counts_copy_estimates(hxs_counts *to, const hxs_counts *from);

/* Shares `total` among the cells of a cover. On entry, each share's event_count is the number of
 * events known to have happened in that cell; the rest is split and marked as an estimate. */
hxs_status hxs_counts_split(hxs_counts *shares, const hxs_counts *total, const hxs_cover *cover,
                            hxs_error *err);

/* The cell, id_count and bytes are not stored. */
void hxs_counts_write(hxs_buffer *out, const hxs_counts *counts);
hxs_counts hxs_counts_read(hxs_reader *in);

#endif
