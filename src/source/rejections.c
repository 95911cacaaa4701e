#include "source/rejections.h"

static const char *const reasons[FAULT_COUNT] = {
    [FAULT_NO_POSITION] = "no position",
    [FAULT_NOT_A_NUMBER] = "position is not a number",
    [FAULT_NOT_AVAILABLE] = "position not available (91, 181)",
    [FAULT_LATITUDE] = "latitude out of range",
    [FAULT_OUT_OF_RANGE] = "position out of range",
    [FAULT_NOT_DEGREES] = "position is not in degrees",
    [FAULT_TIME] = "unreadable time",
    [FAULT_NO_TIME] = "no time to compare with --since or --until",
    [FAULT_AMBIGUOUS_DATE] = "day and month in doubt (give --date-order)",
    [FAULT_DATE_ORDER] = "day and month in the other order",
    [FAULT_EXTRA_FIELDS] = "more fields than the header",
    [FAULT_CUT_SHORT] = "last row is cut short",
    [FAULT_NOT_JSON] = "not valid JSON",
    [FAULT_TOO_LARGE] = "record is too large",
    [FAULT_NO_PAYLOAD] = "no payload",
    [FAULT_BINARY] = "a binary payload, such as Protobuf or Avro",
    [FAULT_REGISTRY_BINARY] = "a binary payload behind a Schema Registry prefix (Avro or Protobuf)",
    [FAULT_AMBIGUOUS_FIELDS] = "several fields could be meant",
    [FAULT_NO_ID] = "no event id",
};

const char *row_fault_reason(row_fault fault) {
    return reasons[fault];
}

static bool comes_before(row_place a, row_place b) {
    return a.partition != b.partition ? a.partition < b.partition : a.offset < b.offset;
}

void tally_add(row_tally *total, const row_tally *part) {
    total->accepted += part->accepted;
    total->has_wide_longitude |= part->has_wide_longitude;
    for (size_t i = 0; i < FAULT_COUNT; i++) {
        fault_tally *sum = &total->faults[i];
        const fault_tally *added = &part->faults[i];
        int64_t count = sum->count + added->count;
        if (added->count && (!sum->count || comes_before(added->first, sum->first)))
            *sum = *added;
        sum->count = count;
    }
}

void tally_describe(source_info *info, source_rejection storage[FAULT_COUNT],
                    const row_tally *tally, place_writer write, const void *context) {
    info->rejected = 0;
    info->rejections = storage;
    info->rejection_count = 0;
    for (size_t i = 0; i < FAULT_COUNT; i++) {
        if (!tally->faults[i].count)
            continue;
        source_rejection *entry = &storage[info->rejection_count++];
        *entry = (source_rejection){reasons[i], tally->faults[i].count};
        write(entry->first, sizeof entry->first, tally->faults[i].first, context);
        info->rejected += entry->count;
    }
}

/* The fault that condemns the input, or FAULT_COUNT. */
static row_fault ruling_fault(const row_tally *tally, bool whole) {
    enum { ENOUGH_ROWS = 20, SWAPPED_SHARE = 5 };
    if (tally->faults[FAULT_DATE_ORDER].count)
        return FAULT_DATE_ORDER;
    if (tally->faults[FAULT_AMBIGUOUS_DATE].count)
        return FAULT_AMBIGUOUS_DATE;
    static const row_fault telling[] = {FAULT_NOT_DEGREES, FAULT_LATITUDE, FAULT_TIME,
                                        FAULT_EXTRA_FIELDS};
    for (size_t i = 0; i < HXS_COUNT_OF(telling); i++) {
        int64_t count = tally->faults[telling[i]].count;
        if (count > tally->accepted && (whole || count >= ENOUGH_ROWS))
            return telling[i];
    }
    /* Swapped traffic from all over the globe looks valid wherever the longitude is within 90. */
    int64_t swapped = tally->faults[FAULT_LATITUDE].count;
    if (swapped >= ENOUGH_ROWS && swapped * SWAPPED_SHARE > tally->accepted &&
        !tally->has_wide_longitude)
        return FAULT_LATITUDE;
    return FAULT_COUNT;
}

hxs_status tally_judge(const row_tally *tally, bool whole, place_writer write, const void *context,
                       hxs_error *err) {
    static const char *const verdicts[FAULT_COUNT] = {
        [FAULT_DATE_ORDER] = "has its day and month in the other order than --date-order or the "
                             "other dates. Correct the flag, or read such files separately",
        [FAULT_AMBIGUOUS_DATE] = "could have the day or the month first, and no other date tells. "
                                 "Give --date-order dmy or --date-order mdy",
        [FAULT_NOT_DEGREES] = "is not a position in degrees; it looks like projected metres. "
                              "Convert it to WGS 84 (EPSG:4326), or name other columns with --lat "
                              "and --lon",
        [FAULT_LATITUDE] = "has a latitude beyond 90, as many rows do: latitude and longitude look "
                           "swapped. Name them the other way round with --lat and --lon",
        [FAULT_EXTRA_FIELDS] = "has more fields than the header, as most rows do. Name every "
                               "column in the header, and quote values that hold the separator",
        [FAULT_TIME] = "is not a date and time that can be read, and neither are most others. Name "
                       "another column with --time, or two with --time DATE,TIME, or write times "
                       "like 2026-02-01T08:30:00Z",
    };
    row_fault fault = ruling_fault(tally, whole);
    if (fault == FAULT_COUNT)
        return HXS_OK;
    source_rejection where;
    write(where.first, sizeof where.first, tally->faults[fault].first, context);
    const char *value = tally->faults[fault].value;
    if (!*value)
        return HXS_FAIL(err, HXS_ERR_INPUT, "%s %s", where.first, verdicts[fault]);
    return HXS_FAIL(err, HXS_ERR_INPUT, "%s: \"%s\" %s", where.first, value, verdicts[fault]);
}
