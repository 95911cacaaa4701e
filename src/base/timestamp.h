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

/* How to read a date such as 01/02/2026. */
typedef enum { HXS_ORDER_UNKNOWN, HXS_DAY_FIRST, HXS_MONTH_FIRST } hxs_date_order;

typedef enum {
    HXS_TIME_UNREADABLE,
    HXS_TIME_READ,
    HXS_TIME_DAY_FIRST,   /* read, and it shows that its source puts the day first */
    HXS_TIME_MONTH_FIRST, /* likewise */
    HXS_TIME_AMBIGUOUS,   /* it needs an order, and none was given */
} hxs_time_reading;

/* hxs_time_parse() for a column of times: `order` decides the dates that can be read two ways. */
hxs_time_reading hxs_time_read(int64_t *time_us, hxs_span text, hxs_date_order order);

/* Seconds, milliseconds, microseconds or nanoseconds since the epoch, told apart by their size,
 * or the digits of a date such as 20260201 or 20260201083000. */
int64_t hxs_time_from_integer(int64_t number);

/* The same with a fraction. HXS_NO_TIME for NaN, and beyond 64 bits. */
int64_t hxs_time_from_real(double number);

/* "90s", "1.5h", "250ms", "7d", "1h30m"; a bare number is seconds. */
bool hxs_duration_parse(int64_t *duration_us, const char *text);

/* Short and rounded, for people: "850 ms", "2.5 min", "3.5 days". Returns `out`. */
char *hxs_duration_format(char out[HXS_TIME_SIZE], int64_t duration_us);

/* The two formatters as arguments. The text lasts to the end of the block. */
#define HXS_TIME(time_us) hxs_time_format((char[HXS_TIME_SIZE]){0}, (time_us))
#define HXS_DURATION(duration_us) hxs_duration_format((char[HXS_TIME_SIZE]){0}, (duration_us))

#endif
