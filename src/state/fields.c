#include "state/fields.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "state/document.h"

static const char *const rule_names[HXS_RULE_COUNT] = {"sum", "max", "min", "set", "latest"};

const char *hxs_rule_name(hxs_rule rule) {
    return (unsigned)rule < HXS_RULE_COUNT ? rule_names[rule] : "unknown";
}

hxs_status hxs_rule_parse(hxs_rule *out, const char *name, hxs_error *err) {
    for (*out = 0; *out < HXS_RULE_COUNT; ++*out)
        if (strcasecmp(name, rule_names[*out]) == 0)
            return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_INPUT, "'%s' is no fold rule; use sum, max, min, set or latest",
                    name);
}

int hxs_schema_find(const hxs_schema *schema, const char *name) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (strcmp(schema->fields[i].name, name) == 0)
            return (int)i;
    return -1;
}

size_t hxs_schema_sum_index(const hxs_schema *schema, size_t field) {
    size_t index = 0;
    for (size_t i = 0; i < field; i++)
        index += schema->fields[i].rule == HXS_RULE_SUM;
    return index;
}

hxs_status hxs_schema_add(hxs_schema *schema, const char *name, hxs_rule rule, hxs_error *err) {
    errno = 0;
    json_auto_t *as_text = json_string(name);
    if (!as_text && errno == ENOMEM)
        return HXS_FAIL_MEMORY(err);
    if (!as_text || !*name || strlen(name) >= HXS_FIELD_NAME_SIZE)
        return HXS_FAIL(err, HXS_ERR_INPUT, "a field's name is 1 to %d bytes of UTF-8",
                        HXS_FIELD_NAME_SIZE - 1);
    if (hxs_document_has_member(name))
        return HXS_FAIL(err, HXS_ERR_INPUT, "'%s' is built in; give the field another name", name);
    if ((unsigned)rule >= HXS_RULE_COUNT)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "field '%s' needs a fold rule: sum, max, min, set or latest", name);
    int known = hxs_schema_find(schema, name);
    if (known >= 0 && schema->fields[known].rule != rule)
        return HXS_FAIL(
            err, HXS_ERR_INPUT,
            "field '%s' has the rule %s, which cannot change; declare it under a new name", name,
            hxs_rule_name(schema->fields[known].rule));
    if (known >= 0)
        return HXS_OK;
    if (schema->field_count == HXS_MAX_FIELDS ||
        (rule == HXS_RULE_SUM && hxs_schema_sum_index(schema, schema->field_count) == HXS_MAX_SUMS))
        return HXS_FAIL(err, HXS_ERR_LIMIT, "a store has at most %d fields, and %d of them sums",
                        HXS_MAX_FIELDS, HXS_MAX_SUMS);
    hxs_field *field = &schema->fields[schema->field_count++];
    snprintf(field->name, sizeof field->name, "%s", name);
    field->rule = rule;
    return HXS_OK;
}

static hxs_number number_of_real(double real) {
    bool is_whole = fabs(real) <= 0x1p53 && real == trunc(real);
    return (hxs_number){is_whole, is_whole ? (int64_t)real : 0, real};
}

/* Up to 15 digits and a point, as most values are. A double holds those digits and their scale
 * exactly, so one division rounds as strtod() does. */
static bool parse_short(hxs_number *out, hxs_span text) {
    bool is_negative = text.size > 0 && text.data[0] == '-', has_point = false;
    int64_t digits = 0, scale = 1;
    size_t count = 0;
    for (size_t at = is_negative; at < text.size; at++) {
        unsigned digit = (unsigned)(text.data[at] - '0');
        if (text.data[at] == '.' && !has_point) {
            has_point = true;
            continue;
        }
        if (digit > 9 || ++count > 15)
            return false;
        digits = digits * 10 + digit;
        scale *= has_point ? 10 : 1;
    }
    int64_t whole = is_negative ? -digits : digits;
    *out = has_point ? number_of_real((is_negative ? -1 : 1) * ((double)digits / (double)scale))
                     : (hxs_number){true, whole, (double)whole};
    return count > 0;
}

bool hxs_number_parse(hxs_number *out, hxs_span text) {
    char copy[64], *end;
    if (parse_short(out, text))
        return true;
    if (text.size == 0 || text.size >= sizeof copy)
        return false;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    errno = 0;
    int64_t whole = strtoll(copy, &end, 10);
    if (end == copy + text.size && errno == 0) {
        *out = (hxs_number){true, whole, (double)whole};
        return true;
    }
    double real = strtod(copy, &end);
    if (end != copy + text.size || !isfinite(real) || strpbrk(copy, "xX"))
        return false;
    *out = number_of_real(real);
    return true;
}

/* Only spellings that survive a trip through a double, so that 007 and long serials stay text. */
static bool is_plain_number(hxs_span text) {
    enum { MOST_CHARACTERS = 16 };
    size_t at = text.size > 0 && text.data[0] == '-', first = at, point = 0;
    for (; at < text.size; at++) {
        if (text.data[at] == '.' && point == 0 && at > first && at + 1 < text.size)
            point = at;
        else if (text.data[at] < '0' || text.data[at] > '9')
            return false;
    }
    size_t whole_digits = (point ? point : text.size) - first;
    return whole_digits > 0 && text.size <= MOST_CHARACTERS + (point ? 4 : 0) &&
           (whole_digits == 1 || text.data[first] != '0');
}

hxs_value hxs_value_of_text(hxs_span text) {
    bool is_truth = (text.size == 4 && memcmp(text.data, "true", 4) == 0) ||
                    (text.size == 5 && memcmp(text.data, "false", 5) == 0);
    return (hxs_value){is_truth || is_plain_number(text), text};
}

/* Turns a double's bits into an integer with the same order, and back. */
static int64_t flip_if_negative(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

/* The double ranks first, and the integer settles what a double cannot tell apart. Inverting every
 * bit reverses the order, which makes a minimum a maximum. */
void hxs_field_write_number(hxs_buffer *log, const hxs_schema *schema, size_t field,
                            hxs_number number) {
    int64_t invert = schema->fields[field].rule == HXS_RULE_MIN ? -1 : 0, bits;
    memcpy(&bits, &number.real, sizeof bits);
    char whole[HXS_ORDERED_SIZE];
    hxs_fact_write_ranked(
        log, HXS_FACT_FIELD + (unsigned)field, (hxs_span){0}, flip_if_negative(bits) ^ invert,
        number.is_whole ? hxs_ordered_pack(whole, number.whole ^ invert) : (hxs_span){0});
}

hxs_number hxs_field_read_number(const hxs_schema *schema, const hxs_fact *fact) {
    int64_t invert = schema->fields[fact->kind - HXS_FACT_FIELD].rule == HXS_RULE_MIN ? -1 : 0;
    hxs_span rest;
    int64_t bits = flip_if_negative(hxs_ordered_unpack(fact->value, &rest) ^ invert);
    hxs_number number = {.is_whole = rest.size > 0};
    number.whole = hxs_ordered_unpack(rest, &rest) ^ invert;
    memcpy(&number.real, &bits, sizeof bits);
    return number;
}

/* A set's member is the key. The latest value ranks by time, then as a number if it is one, then
 * as text. Either way a last byte tells JSON from a string. */
void hxs_field_write_value(hxs_buffer *log, const hxs_schema *schema, size_t field, hxs_value value,
                           int64_t time_us) {
    char tagged[HXS_MAX_TEXT + 1], rank[2 * HXS_ORDERED_SIZE];
    *(char *)mempcpy(tagged, value.text.data, value.text.size) = (char)value.is_json;
    hxs_span text = {tagged, value.text.size + 1}, none = {0};
    unsigned kind = HXS_FACT_FIELD + (unsigned)field;
    if (schema->fields[field].rule == HXS_RULE_SET) {
        hxs_fact_write(log, kind, text, none, none);
        return;
    }
    hxs_number number;
    int64_t bits = INT64_MAX;
    if (value.is_json && hxs_number_parse(&number, value.text))
        memcpy(&bits, &number.real, sizeof bits);
    hxs_ordered_pack(rank, time_us);
    hxs_ordered_pack(rank + HXS_ORDERED_SIZE, flip_if_negative(bits));
    hxs_fact_write(log, kind, none, (hxs_span){rank, sizeof rank}, text);
}

hxs_value hxs_field_read_value(const hxs_schema *schema, const hxs_fact *fact, int64_t *time_us) {
    hxs_span text = fact->name;
    *time_us = HXS_NO_TIME;
    if (schema->fields[fact->kind - HXS_FACT_FIELD].rule == HXS_RULE_LATEST) {
        *time_us = hxs_ordered_unpack(fact->value, &text);
        hxs_ordered_unpack(text, &text);
    }
    if (text.size == 0)
        return (hxs_value){false, text};
    return (hxs_value){text.data[text.size - 1] != 0, {text.data, text.size - 1}};
}
