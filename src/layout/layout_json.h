/* The layout as a jansson value. docs/formats.md describes its members. */
#ifndef HXS_LAYOUT_JSON_H
#define HXS_LAYOUT_JSON_H

#include <hexshift/layout.h>

#include <jansson.h>

/* NULL when out of memory. */
json_t *hxs_layout_to_object(const hxs_layout *layout);

/* Ignores unknown members. Anything damaged, or of a newer format, is HXS_ERR_CORRUPT. *out is
 * written only on success. */
hxs_status hxs_layout_from_object(hxs_layout *out, const json_t *object, hxs_error *err);

/* Reads {"<cell>": buckets, ...} in the order given. Release *out with free(), on failure too. */
hxs_status hxs_salts_from_object(hxs_salt **out, size_t *count, const json_t *object,
                                 hxs_error *err);

#endif
