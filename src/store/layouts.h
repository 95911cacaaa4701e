/* The layout in the store. It only steers producers: state follows the records, so a layout that
 * lags behind them costs nothing but balance. */
#ifndef HXS_LAYOUTS_H
#define HXS_LAYOUTS_H

#include "store/store.h"

/* Brings the layout in line with the control object, and with the records of these regions. */
hxs_status hxs_layout_publish(hxs_store *store, const hxs_cell *regions, size_t count,
                              hxs_error *err);

/* When producers were last given different keys, or HXS_NO_TIME. */
hxs_status hxs_layout_cutover_time(int64_t *time_us, hxs_store *store, hxs_error *err);

#endif
