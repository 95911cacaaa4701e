/* The input is a dotted path, a newline and a payload. Every record becomes one row, whose
 * position is valid unless it was rejected. */
#include <math.h>

#include "fuzz.h"
#include "source/json_record.h"
#include "source/payload.h"

static hxs_span no_header(const void *record, const char *name) {
    (void)record, (void)name;
    return (hxs_span){"", 0};
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    const char *newline = memchr(data, '\n', size);
    size_t skipped = newline ? (size_t)(newline - data) + 1 : 0;
    HXS_AUTO_FREE char *path = skipped > 1 ? strndup(data, skipped - 1) : NULL;
    HXS_AUTO_FREE char *value = calloc(size - skipped + JSON_PADDING, 1);
    REQUIRE(value);
    source_options options = SOURCE_OPTIONS_INIT;
    options.wanted = SOURCE_TIME | SOURCE_ASSET | SOURCE_TILES | (size % 2 ? SOURCE_ID : 0);
    *(size % 3 ? &options.lat : &options.time) = path;

    row_rules rules;
    HXS_AUTO(payload_reader_free) payload_reader *reader = NULL;
    hxs_error err;
    if (row_rules_init(&rules, &options, &err) || payload_reader_new(&reader, &rules, "t", &err))
        return 0;
    payload record = {.value = {memcpy(value, data + skipped, size - skipped), size - skipped},
                      .time_us = HXS_NO_TIME,
                      .header = no_header};
    row_fault fault;
    hxs_events events;
    const payload_findings *findings;
    payload_begin(reader);
    if (payload_add(&fault, reader, &record, &err) ||
        payload_finish(&events, &findings, reader, &err))
        return 0;
    REQUIRE(events.count == 1);
    REQUIRE(fault == FAULT_COUNT ? hxs_position_is_valid(events.lat_deg[0], events.lon_deg[0])
                                 : isnan(events.lat_deg[0]));
    payload_findings_judge(findings, true, &options, &err);
    return 0;
}
