/* Batches of events, as plain columns that the library only borrows during a call. */
#ifndef HEXSHIFT_EVENTS_H
#define HEXSHIFT_EVENTS_H

#include <hexshift/error.h>

HXS_BEGIN

/* Times are microseconds since the Unix epoch. */
#define HXS_NO_TIME INT64_MIN

/* The years 1 to 9999, which RFC 3339 can write. */
static inline bool hxs_time_is_valid(int64_t time_us) {
    return time_us >= INT64_C(-62135596800000000) && time_us < INT64_C(253402300800000000);
}

/* The longest id, asset, tile or field value, in bytes. */
#define HXS_MAX_TEXT 4096

/* Strings in Arrow's layout: row i is bytes[offsets[i] .. offsets[i + 1]). An empty string is a
 * missing value, and a column with NULL offsets is absent. */
typedef struct {
    const int32_t *offsets;
    const char *bytes;
} hxs_texts;

/* Values for a field that the store declares. Numbers are written out in decimal. */
typedef struct {
    const char *name;
    hxs_texts values;
} hxs_field_column;

/* Only the positions are required. Zero the rest. */
typedef struct {
    size_t count;
    const double *lat_deg;
    const double *lon_deg;
    const int64_t *time_us; /* HXS_NO_TIME where a row has none */
    hxs_texts asset;
    hxs_texts id;
    hxs_texts tile;
    hxs_texts tile_version; /* whole numbers */
    const hxs_field_column *fields;
    size_t field_count;

    /* Where each event was read: an index into the consumer's partitions, and the offset there. */
    const int32_t *partition;
    const int64_t *offset;
} hxs_events;

HXS_END

#endif
