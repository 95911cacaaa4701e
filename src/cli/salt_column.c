#include "cli/salt_column.h"

#include <stdatomic.h>

#include "console/console.h"
#include "layout/salts.h"

hxs_status cli_want_salt_column(hxs_schema *fields, const hxs_layout *layout, hxs_error *err) {
    if (!layout->salt_by[0])
        return HXS_OK;
    for (size_t i = 0; i < fields->field_count; i++)
        if (strcmp(fields->fields[i].name, layout->salt_by) == 0)
            return HXS_OK;
    if (fields->field_count == HXS_MAX_FIELDS)
        return HXS_FAIL(err, HXS_ERR_LIMIT,
                        "the store has %d fields, so %s cannot be read too; salt by one of them",
                        HXS_MAX_FIELDS, layout->salt_by);
    hxs_field *field = &fields->fields[fields->field_count++];
    field->rule = HXS_RULE_LATEST;
    memcpy(field->name, layout->salt_by, sizeof field->name);
    return HXS_OK;
}

hxs_status cli_layout_keys(hxs_key *keys, const hxs_layout *layout, const hxs_events *events,
                           hxs_error *err) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (layout->salt_count && events->count && !hxs_layout_salt_values(layout, events) &&
        !atomic_flag_test_and_set(&warned))
        cli_warning("the layout salts by %s, and no such column is being read, so a hot cell may "
                    "stay on one partition; name the column with --asset",
                    layout->salt_by[0] ? layout->salt_by : "asset");
    return hxs_layout_keys(keys, layout, events, err);
}
