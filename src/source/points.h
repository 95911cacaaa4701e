/* A position in one value, as spatial databases write it. */
#ifndef HXS_SOURCE_POINTS_H
#define HXS_SOURCE_POINTS_H

#include "source/rows.h"

typedef enum { POINT_LON, POINT_LAT } point_axis;

/* One coordinate of a point in well-known text, or in well-known binary, raw or in hexadecimal.
 * Each may have an SRID and more dimensions. NaN for any other shape or text. */
double point_degrees(hxs_span point, point_axis axis);

/* rows_add(), for text whose position may be one column of points. */
static inline void rows_add_text(row_batch *batch, const hxs_span *values, const row_place *place) {
    if (!columns_share_position(batch->columns)) {
        rows_add(batch, values, place);
        return;
    }
    double lat_deg = point_degrees(values[ROLE_LAT], POINT_LAT);
    double lon_deg = point_degrees(values[ROLE_LAT], POINT_LON);
    rows_add_typed(batch, &(row_numbers){&lat_deg, &lon_deg}, values, place);
}

#endif
