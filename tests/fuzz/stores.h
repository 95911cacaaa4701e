/* Stores for the targets that need one. */
#ifndef TESTS_FUZZ_STORES_H
#define TESTS_FUZZ_STORES_H

#include <hexshift/hexshift.h>

#include "fuzz.h"

static inline void set_up(hxs_store *store) {
    hxs_schema schema = HXS_SCHEMA_INIT;
    for (hxs_rule rule = 0; rule < HXS_RULE_COUNT; rule++)
        REQUIRE(hxs_schema_add(&schema, hxs_rule_name(rule), rule, NULL) == HXS_OK);
    REQUIRE(hxs_store_init(store, &(hxs_layout)HXS_LAYOUT_INIT(7), &schema, NULL) == HXS_OK);
}

static inline hxs_status append_line(const hxs_state *state, void *lines, hxs_error *err) {
    HXS_AUTO_FREE char *line = NULL;
    HXS_TRY(hxs_state_to_json(&line, state, err));
    hxs_buffer_printf(lines, "%s\n", line);
    return HXS_OK;
}

static inline hxs_status back_up(hxs_buffer *lines, hxs_store *store) {
    hxs_buffer_printf(lines, "\n");
    return hxs_state_each(store, HXS_READ_FULL, append_line, lines, &(hxs_error){0});
}

static inline hxs_status import_lines(hxs_store *store, hxs_span lines) {
    return hxs_state_import(&(hxs_import_totals){0}, store, lines.data, lines.size, 1,
                            &(hxs_error){0});
}

#endif
