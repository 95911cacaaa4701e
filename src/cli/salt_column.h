/* The column that picks a salted cell's bucket, for the commands that make keys. */
#ifndef HXS_CLI_SALT_COLUMN_H
#define HXS_CLI_SALT_COLUMN_H

#include <hexshift/store.h>

/* Adds the layout's `salt_by` to the fields that a source is to read. */
hxs_status cli_want_salt_column(hxs_schema *fields, const hxs_layout *layout, hxs_error *err);

/* hxs_layout_keys(), with one warning if the events lack what their buckets are taken from. */
hxs_status cli_layout_keys(hxs_key *keys, const hxs_layout *layout, const hxs_events *events,
                           hxs_error *err);

#endif
