/* Times and durations as text. */
#ifndef HXS_TIMESTAMP_H
#define HXS_TIMESTAMP_H

#include "base/base.h"

#define HXS_TIME_SIZE 40

/* RFC 3339 in UTC, with a fraction only where there is one. Returns `out`. */
char *hxs_time_format(char out[HXS_TIME_SIZE], int64_t time_us);

/* Any spelling that can be read only one way: RFC 3339 and its relatives (UTC unless it has an
 * offset), a date alone, or epoch seconds, milliseconds, microseconds or nanoseconds. */
bool hxs_time_parse(int64_t *time_us, hxs_span text);

/* "90s", "1.5h", "250ms", "7d", "1h30m"; a bare number is seconds. */
bool hxs_duration_parse(int64_t *duration_us, const char *text);

/* Short and rounded, for people: "850 ms", "2.5 min", "3.5 days". Returns `out`. */
char *hxs_duration_format(char out[HXS_TIME_SIZE], int64_t duration_us);

#endif
