/* Counting unusable rows, and telling a few bad rows from input that is misread as a whole. */
#ifndef HXS_SOURCE_REJECTIONS_H
#define HXS_SOURCE_REJECTIONS_H

#include "source/source.h"

typedef enum {
    FAULT_NO_POSITION,
    FAULT_NOT_A_NUMBER,
    FAULT_NOT_AVAILABLE,
    FAULT_LATITUDE, /* beyond 90, in a position that would be valid the other way round */
    FAULT_OUT_OF_RANGE,
    FAULT_NOT_DEGREES,
    FAULT_TIME,
    FAULT_NO_TIME,
    FAULT_AMBIGUOUS_DATE,
    FAULT_DATE_ORDER,
    FAULT_EXTRA_FIELDS,
    FAULT_CUT_SHORT,
    FAULT_NOT_JSON,
    FAULT_TOO_LARGE,
    FAULT_NO_PAYLOAD,
    FAULT_BINARY,
    FAULT_REGISTRY_BINARY,
    FAULT_AMBIGUOUS_FIELDS,
    FAULT_NO_ID,
    FAULT_COUNT,
} row_fault;

/* For people, such as "no position". */
const char *row_fault_reason(row_fault fault);

typedef struct {
    int32_t partition; /* the index of the file, or of the topic's partition */
    int64_t offset;    /* of the row within it */
    int64_t line;      /* where the row starts in a text file, or 0 */
} row_place;

typedef struct {
    int64_t count;
    row_place first;
    char value[64]; /* the first one's, for messages */
} fault_tally;

/* Starts zeroed. */
typedef struct {
    int64_t accepted;
    bool has_wide_longitude; /* an accepted one is beyond 90, so it cannot be a latitude */
    fault_tally faults[FAULT_COUNT];
} row_tally;

/* The result is the same in any order of adding. */
void tally_add(row_tally *total, const row_tally *part);

/* Writes a place for people, such as "buses.csv line 14". */
typedef void (*place_writer)(char *out, size_t size, row_place place, const void *context);

/* Fills in the info's rejections, which it keeps in `storage`. */
void tally_describe(source_info *info, source_rejection storage[FAULT_COUNT],
                    const row_tally *tally, place_writer write, const void *context);

/* Fails if the rows are plainly in metres, have latitude and longitude swapped, mostly have
 * unreadable times, or have a date whose day and month are in doubt. A few rows prove nothing
 * about positions and times, unless they are the `whole` input. */
hxs_status tally_judge(const row_tally *tally, bool whole, place_writer write, const void *context,
                       hxs_error *err);

#endif
