/* From the JSON payloads of a topic's records to events. Records need not be alike: the fields
 * are chosen anew for each set of keys that occurs. */
#ifndef HXS_SOURCE_PAYLOAD_H
#define HXS_SOURCE_PAYLOAD_H

#include "source/rows.h"

/* The headers that `produce` stamps. */
#define ID_HEADER "event_id"
#define RESOLUTION_HEADER "h3_resolution"

/* The event time, in a payload whose record could not carry it as its timestamp. */
#define TIME_FIELD "hexshift_time_us"

typedef struct {
    hxs_span value;
    int64_t time_us; /* the record's timestamp, or HXS_NO_TIME */
    row_place place;
    hxs_span (*header)(const void *record, const char *name);
    const void *record;
} payload;

/* What some payloads have shown about how well the options suit them. Starts zeroed. */
typedef struct {
    row_tally tally;
    unsigned found;                          /* bit r: some record had a field for role r */
    char field[ROLE_FIELDS][128];            /* the first such field */
    char fields_seen[400];                   /* of the first record that had a position */
    char likely_ids[200];                    /* among those */
    char hint[sizeof(hxs_error){0}.message]; /* why the first record without a position had none */
} payload_findings;

void payload_findings_add(payload_findings *total, const payload_findings *part);

/* Fails if the options do not suit the topic at all, as when no record has an id. */
hxs_status payload_findings_judge(const payload_findings *findings, bool whole,
                                  const source_options *options, hxs_error *err);

/* A place_writer, as in "partition 3 offset 70". */
void payload_write_place(char *out, size_t size, row_place place, const void *context);

/* Fills in the info's columns and rejections, which borrow from `findings` and `storage`. */
void payload_findings_describe(source_info *info, source_rejection storage[FAULT_COUNT],
                               const payload_findings *findings);

/* Use a reader from one thread at a time. It borrows `rules`, and `topic_identity`, from which
 * `--id offset` makes ids. payload_reader_free() suits HXS_AUTO. */
typedef struct payload_reader payload_reader;
hxs_status payload_reader_new(payload_reader **out, row_rules *rules, const char *topic_identity,
                              hxs_error *err);
void payload_reader_free(payload_reader **reader);

void payload_begin(payload_reader *reader);

/* Adds a row unless the record is outside the time range. *fault, unless NULL, is why the row is
 * rejected, or FAULT_COUNT. */
hxs_status payload_add(row_fault *fault, payload_reader *reader, const payload *record,
                       hxs_error *err);

/* Both last until the next payload_begin(), and the tally counts since the last one. */
hxs_status payload_finish(hxs_events *events, const payload_findings **findings,
                          payload_reader *reader, hxs_error *err);

#endif
