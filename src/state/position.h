/* A position stored without loss, so that any later resolution finds the event's own cell. */
#ifndef HXS_POSITION_H
#define HXS_POSITION_H

#include <math.h>

#include "base/base.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Stored numbers are little-endian, and are copied as they are."
#endif

/* Most telemetry has at most seven decimals, and takes the short form. */
enum { HXS_POSITION_SHORT = 8, HXS_POSITION_LONG = 16 };

typedef struct {
    double lat_deg, lon_deg;
} hxs_position;

static inline hxs_position hxs_position_unpack(hxs_span bytes) {
    hxs_position position = {NAN, NAN};
    int32_t fixed[2];
    if (bytes.size == HXS_POSITION_LONG)
        memcpy(&position, bytes.data, sizeof position);
    if (bytes.size == HXS_POSITION_SHORT) {
        memcpy(fixed, bytes.data, sizeof fixed);
        position = (hxs_position){fixed[0] / 1e7, fixed[1] / 1e7};
    }
    return position;
}

/* The position is valid. Returns the part of `out` that was written. */
static inline hxs_span hxs_position_pack(char out[HXS_POSITION_LONG], hxs_position position) {
    double lat = position.lat_deg, lon = HXS_MIN(position.lon_deg, 180.0);
    int32_t fixed[2] = {(int32_t)(lat * 1e7 + copysign(0.5, lat)),
                        (int32_t)(lon * 1e7 + copysign(0.5, lon))};
    if (fixed[0] / 1e7 == position.lat_deg && fixed[1] / 1e7 == position.lon_deg)
        return (hxs_span){memcpy(out, fixed, sizeof fixed), HXS_POSITION_SHORT};
    return (hxs_span){memcpy(out, &position, sizeof position), HXS_POSITION_LONG};
}

#endif
