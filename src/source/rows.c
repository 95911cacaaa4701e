#include "source/rows.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "source/degrees.h"

#define NO_FAULT FAULT_COUNT

hxs_status row_rules_init(row_rules *rules, const source_options *options, hxs_error *err) {
    const char *order = options->date_order;
    rules->options = options;
    rules->date_order = !order                      ? HXS_ORDER_UNKNOWN
                        : !strcasecmp(order, "dmy") ? HXS_DAY_FIRST
                        : !strcasecmp(order, "mdy") ? HXS_MONTH_FIRST
                                                    : HXS_ORDER_UNKNOWN;
    if (order && rules->date_order == HXS_ORDER_UNKNOWN)
        return HXS_FAIL(err, HXS_ERR_INPUT, "--date-order takes dmy or mdy, not \"%s\"", order);
    if (options->until_us != HXS_NO_TIME && options->until_us <= options->since_us)
        return HXS_FAIL(err, HXS_ERR_INPUT, "--until must be later than --since");
    return HXS_OK;
}

void rows_begin(row_batch *batch, row_rules *rules, const column_choice *columns,
                const char *id_prefix) {
    batch->rules = rules;
    batch->columns = columns;
    batch->count = batch->text_role_count = 0;
    batch->id_prefix = (hxs_span){id_prefix, id_prefix ? strlen(id_prefix) : 0};
    batch->tally = (row_tally){0};
    for (size_t role = ROLE_ASSET; role < columns->count; role++) {
        if (!columns->name[role] && !(role == ROLE_ID && id_prefix))
            continue;
        batch->text_roles[batch->text_role_count++] = (uint8_t)role;
        batch->texts[role].bytes.size = 0;
        batch->capacity = HXS_MIN(batch->capacity, batch->texts[role].capacity);
    }
}

static bool resize(void *array, size_t size) {
    void *resized = realloc(*(void **)array, size);
    if (resized)
        *(void **)array = resized;
    return resized;
}

static bool grow(row_batch *batch) {
    size_t rows = HXS_MAX(batch->capacity * 2, 1024);
    bool grown = resize(&batch->lat_deg, rows * sizeof(double)) &&
                 resize(&batch->lon_deg, rows * sizeof(double)) &&
                 resize(&batch->time_us, rows * sizeof(int64_t)) &&
                 resize(&batch->offset, rows * sizeof(int64_t)) &&
                 resize(&batch->partition, rows * sizeof(int32_t));
    for (size_t i = 0; grown && i < batch->text_role_count; i++) {
        text_column *column = &batch->texts[batch->text_roles[i]];
        if ((grown = resize(&column->offsets, (rows + 1) * sizeof(int32_t)))) {
            column->offsets[0] = 0;
            column->capacity = rows;
        }
    }
    batch->failed |= !grown;
    batch->capacity = grown ? rows : batch->capacity;
    return grown;
}

bool rows_means_missing(hxs_span text) {
    static const char *const words[] = {"\\N",  "NA",   "N/A",  "NaN", "NaT",
                                        "NULL", "None", "#N/A", "<NA>"};
    for (size_t i = 0; text.size <= 4 && i < HXS_COUNT_OF(words); i++)
        if (text.size == strlen(words[i]) && strncasecmp(words[i], text.data, text.size) == 0)
            return true;
    return text.size == 0;
}

static row_fault read_one_time(int64_t *time_us, row_rules *rules, hxs_span text) {
    hxs_date_order order = atomic_load_explicit(&rules->date_order, memory_order_relaxed);
    hxs_time_reading reading = hxs_time_read(time_us, text, order);
    if (reading == HXS_TIME_READ)
        return NO_FAULT;
    if (reading == HXS_TIME_UNREADABLE || reading == HXS_TIME_AMBIGUOUS) {
        *time_us = HXS_NO_TIME;
        return reading == HXS_TIME_AMBIGUOUS ? FAULT_AMBIGUOUS_DATE
               : rows_means_missing(text)    ? NO_FAULT
                                             : FAULT_TIME;
    }
    hxs_date_order shown = reading == HXS_TIME_DAY_FIRST ? HXS_DAY_FIRST : HXS_MONTH_FIRST;
    if (order == HXS_ORDER_UNKNOWN &&
        atomic_compare_exchange_strong(&rules->date_order, &order, shown))
        return NO_FAULT;
    return order == shown ? NO_FAULT : FAULT_DATE_ORDER;
}

enum { JOINED_SIZE = 128 };

/* The time column's text, after the date column's unless it has a date of its own. */
static inline hxs_span time_text(char joined[JOINED_SIZE], const row_batch *batch,
                                 const hxs_span *values) {
    enum { LONGEST_DAY_NUMBER = 8 };
    hxs_span clock = values[ROLE_TIME];
    if (!batch->columns->name[ROLE_DATE] || clock.size == 0)
        return clock;
    hxs_span date = values[ROLE_DATE];
    const char *colon = memchr(clock.data, ':', clock.size);
    bool has_date =
        colon ? colon - clock.data > 2 : clock.size > LONGEST_DAY_NUMBER && clock.data[6] != '.';
    if (has_date || date.size + clock.size >= JOINED_SIZE)
        return clock;
    /* A spreadsheet writes a date as its midnight. */
    const char *midnight = memmem(date.data, date.size, "00:00", 5);
    if (midnight && midnight > date.data)
        date.size = (size_t)(midnight - date.data - 1);
    memcpy(joined, date.data, date.size);
    joined[date.size] = ' ';
    memcpy(joined + date.size + 1, clock.data, clock.size);
    return (hxs_span){joined, date.size + 1 + clock.size};
}

static row_fault position_fault(double lat_deg, double lon_deg, bool missing) {
    if (isnan(lat_deg) || isnan(lon_deg))
        return missing ? FAULT_NO_POSITION : FAULT_NOT_A_NUMBER;
    if (lat_deg == 91 && lon_deg == 181)
        return FAULT_NOT_AVAILABLE;
    if (lat_deg != 91 && hxs_position_is_valid(lon_deg, lat_deg))
        return FAULT_LATITUDE;
    /* Devices write 999 or 9999.99 for "unknown", in both columns alike. */
    bool metres = fmax(fabs(lat_deg), fabs(lon_deg)) > 1000 && fabs(lat_deg) != fabs(lon_deg);
    return metres ? FAULT_NOT_DEGREES : FAULT_OUT_OF_RANGE;
}

static inline bool is_unreadable(int64_t time_us) {
    return (time_us != HXS_NO_TIME) & !hxs_time_is_valid(time_us);
}

static inline bool in_range(const source_options *options, int64_t time_us) {
    return time_us >= options->since_us &&
           (options->until_us == HXS_NO_TIME || time_us < options->until_us);
}

static void add_made_id(hxs_buffer *bytes, hxs_span prefix, int64_t offset) {
    char digits[24], *end = digits + sizeof digits, *at = end;
    do
        *--at = (char)('0' + offset % 10);
    while (offset /= 10);
    hxs_buffer_add(bytes, prefix.data, prefix.size);
    hxs_buffer_add(bytes, at, (size_t)(end - at));
}

static bool holds_numbers(const row_batch *batch, size_t role) {
    if (role < ROLE_FIELDS)
        return role == ROLE_TILE_VERSION;
    hxs_rule rule = batch->rules->options->schema->fields[role - ROLE_FIELDS].rule;
    return rule == HXS_RULE_SUM || rule == HXS_RULE_MAX || rule == HXS_RULE_MIN;
}

static bool has_comma(hxs_span text) {
    return text.size && memchr(text.data, ',', text.size);
}

static inline void add_text(row_batch *batch, size_t role, const hxs_span *values, int64_t offset) {
    hxs_buffer *bytes = &batch->texts[role].bytes;
    hxs_span text = batch->columns->name[role] ? values[role] : (hxs_span){"", 0};
    bool numeric = holds_numbers(batch, role);
    /* Taken as an id, "NULL" would make each such row a duplicate of the first. */
    if ((numeric || role == ROLE_ID) && rows_means_missing(text)) {
        if (role == ROLE_ID && batch->id_prefix.data)
            add_made_id(bytes, batch->id_prefix, offset);
        return;
    }
    /* The position shows whether a comma in this row is a decimal one. */
    bool decimal_comma = numeric && (has_comma(values[ROLE_LAT]) || has_comma(values[ROLE_LON]));
    /* pandas writes 12 as 12.0 in a column that has gaps. */
    if (numeric && text.size > 2 &&
        !memcmp(text.data + text.size - 2, decimal_comma ? ",0" : ".0", 2))
        text.size -= 2;
    hxs_buffer_add(bytes, text.data, text.size);
    if (decimal_comma && has_comma(text) && !bytes->failed)
        *(char *)memrchr(bytes->data, ',', bytes->size) = '.';
}

/* A rejected row has no `values`. */
static inline void append(row_batch *batch, double lat_deg, double lon_deg, int64_t time_us,
                          const hxs_span *values, const row_place *place) {
    if (batch->count == batch->capacity && !grow(batch))
        return;
    size_t row = batch->count++;
    batch->lat_deg[row] = lat_deg;
    batch->lon_deg[row] = lon_deg;
    batch->time_us[row] = time_us;
    batch->partition[row] = place->partition;
    batch->offset[row] = place->offset;
    for (size_t i = 0; i < batch->text_role_count; i++) {
        text_column *column = &batch->texts[batch->text_roles[i]];
        if (values)
            add_text(batch, batch->text_roles[i], values, place->offset);
        column->offsets[row + 1] = (int32_t)column->bytes.size;
    }
}

void rows_reject(row_batch *batch, row_fault fault, const row_place *place) {
    fault_tally *tally = &batch->tally.faults[fault];
    if (tally->count++ == 0)
        tally->first = *place;
    batch->last_fault = fault;
    append(batch, NAN, NAN, HXS_NO_TIME, NULL, place);
}

static void reject_position(row_batch *batch, double lat_deg, double lon_deg, bool missing,
                            const row_place *place) {
    row_fault fault = position_fault(lat_deg, lon_deg, missing);
    fault_tally *tally = &batch->tally.faults[fault];
    if (!tally->count)
        snprintf(tally->value, sizeof tally->value, "%.10g, %.10g", lat_deg, lon_deg);
    rows_reject(batch, fault, place);
}

static void reject_time(row_batch *batch, row_fault fault, hxs_span text, const row_place *place) {
    fault_tally *tally = &batch->tally.faults[fault];
    if (!tally->count)
        snprintf(tally->value, sizeof tally->value, "%.*s", (int)text.size, text.data);
    rows_reject(batch, fault, place);
}

void rows_add_typed(row_batch *batch, const row_numbers *numbers, const hxs_span *values,
                    const row_place *place) {
    const source_options *options = batch->rules->options;
    int64_t time_us = numbers->time_us ? *numbers->time_us : HXS_NO_TIME;
    char joined[JOINED_SIZE];
    hxs_span time = {"", 0};
    row_fault time_fault = NO_FAULT;
    if (!numbers->time_us && batch->columns->name[ROLE_TIME]) {
        time = time_text(joined, batch, values);
        time_fault = read_one_time(&time_us, batch->rules, time);
    } else if (is_unreadable(time_us)) {
        time = hxs_span_of("a year outside 1 to 9999");
        time_fault = FAULT_TIME;
    }
    if (time_fault == NO_FAULT && source_has_range(options)) {
        if (time_us == HXS_NO_TIME)
            time_fault = FAULT_NO_TIME;
        else if (!in_range(options, time_us))
            return;
    }
    double lat_deg = numbers->lat_deg ? *numbers->lat_deg : degrees_parse(values[ROLE_LAT], "NS");
    double lon_deg = numbers->lon_deg ? *numbers->lon_deg : degrees_parse(values[ROLE_LON], "EW");
    if (!hxs_position_is_valid(lat_deg, lon_deg)) {
        bool missing = (isnan(lat_deg) && rows_means_missing(values[ROLE_LAT])) ||
                       (isnan(lon_deg) && rows_means_missing(values[ROLE_LON]));
        reject_position(batch, lat_deg, lon_deg, missing, place);
    } else if (time_fault != NO_FAULT) {
        reject_time(batch, time_fault, time, place);
    } else {
        batch->tally.accepted++;
        batch->tally.has_wide_longitude |= fabs(lon_deg) > 90;
        append(batch, lat_deg, lon_deg, time_us, values, place);
    }
}

void rows_add(row_batch *batch, const hxs_span *values, const row_place *place) {
    rows_add_typed(batch, &(const row_numbers){0}, values, place);
}

bool rows_pass_whole(row_batch *batch, const hxs_events *events) {
    const source_options *options = batch->rules->options;
    if (batch->id_prefix.data || batch->text_role_count > (events->asset.offsets != NULL))
        return false;
    /* Counting, without a branch, lets the compiler use vectors. */
    int64_t unfit = 0, wide = 0;
    for (size_t i = 0; i < events->count; i++) {
        double lat_deg = events->lat_deg[i], lon_deg = events->lon_deg[i];
        unfit += !((fabs(lat_deg) <= 90) & (lon_deg >= -180) & (lon_deg <= 360));
        wide += fabs(lon_deg) > 90;
    }
    for (size_t i = 0; events->time_us && i < events->count; i++)
        unfit += is_unreadable(events->time_us[i]);
    for (size_t i = 0; events->time_us && source_has_range(options) && i < events->count; i++)
        unfit += events->time_us[i] == HXS_NO_TIME || !in_range(options, events->time_us[i]);
    if (unfit)
        return false;
    batch->tally.accepted += (int64_t)events->count;
    batch->tally.has_wide_longitude |= wide > 0;
    return true;
}

hxs_status rows_finish(hxs_events *events, row_batch *batch, hxs_error *err) {
    const source_options *options = batch->rules->options;
    if (batch->failed)
        return HXS_FAIL_MEMORY(err);
    *events = (hxs_events){batch->count, batch->lat_deg, batch->lon_deg, .fields = batch->fields};
    if (batch->columns->name[ROLE_TIME])
        events->time_us = batch->time_us;
    if (options->wanted & SOURCE_OFFSETS) {
        events->partition = batch->partition;
        events->offset = batch->offset;
    }
    hxs_texts *own[] = {&events->asset, &events->id, &events->tile, &events->tile_version};
    for (size_t i = 0; i < batch->text_role_count; i++) {
        size_t role = batch->text_roles[i];
        const text_column *column = &batch->texts[role];
        HXS_TRY(hxs_buffer_status(&column->bytes, err));
        if (column->bytes.size > INT32_MAX)
            return HXS_FAIL(err, HXS_ERR_LIMIT,
                            "one batch of column \"%s\" is over 2 GiB; pass fewer rows at a time",
                            batch->columns->name[role]);
        hxs_texts texts = {column->offsets, hxs_buffer_span(&column->bytes).data};
        if (role < ROLE_FIELDS)
            *own[role - ROLE_ASSET] = texts;
        else
            batch->fields[events->field_count++] =
                (hxs_field_column){options->schema->fields[role - ROLE_FIELDS].name, texts};
    }
    return HXS_OK;
}

void row_batch_free(row_batch *batch) {
    free(batch->lat_deg);
    free(batch->lon_deg);
    free(batch->time_us);
    free(batch->offset);
    free(batch->partition);
    for (size_t role = 0; role < ROLE_LIMIT; role++) {
        free(batch->texts[role].offsets);
        hxs_buffer_free(&batch->texts[role].bytes);
    }
}
