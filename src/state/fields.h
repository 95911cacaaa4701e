/* User fields: how each rule's values become facts, and come back. */
#ifndef HXS_FIELDS_H
#define HXS_FIELDS_H

#include <hexshift/store.h>

#include "state/facts.h"

/* The field's index in the schema, or -1. */
int hxs_schema_find(const hxs_schema *schema, const char *name);

/* Where a sum field stands in hxs_counts.sums. */
size_t hxs_schema_sum_index(const hxs_schema *schema, size_t field);

typedef struct {
    bool is_whole;
    int64_t whole;
    double real;
} hxs_number;

/* A finite decimal number. 3.0 is whole. */
bool hxs_number_parse(hxs_number *out, hxs_span text);

/* A value of a set or latest field. */
typedef struct {
    bool is_json; /* otherwise it is a string, as it stands */
    hxs_span text;
} hxs_value;

/* An event's text: JSON if it is plainly a number or a truth value, and otherwise a string. */
hxs_value hxs_value_of_text(hxs_span text);

/* For max and min fields. */
void hxs_field_write_number(hxs_buffer *log, const hxs_schema *schema, size_t field,
                            hxs_number number);
hxs_number hxs_field_read_number(const hxs_schema *schema, const hxs_fact *fact);

/* For set and latest fields; only the latter keep the time. */
void hxs_field_write_value(hxs_buffer *log, const hxs_schema *schema, size_t field, hxs_value value,
                           int64_t time_us);
hxs_value hxs_field_read_value(const hxs_schema *schema, const hxs_fact *fact, int64_t *time_us);

#endif
