/* The layout: all that a producer needs in order to key an event. */
#ifndef HEXSHIFT_LAYOUT_H
#define HEXSHIFT_LAYOUT_H

#include <hexshift/events.h>
#include <hexshift/key.h>

HXS_BEGIN

#define HXS_LAYOUT_FORMAT 1

typedef struct {
    hxs_cell cell;
    int32_t buckets;
} hxs_salt;

#define HXS_NO_TARGET (-1)
#define HXS_FIELD_NAME_SIZE 128

/* The arrays come from malloc(), and hxs_layout_free() releases them. */
typedef struct {
    int64_t version; /* rises with every change in the store */
    int resolution;
    int target;        /* the resolution being migrated to, or HXS_NO_TARGET */
    hxs_cell *cutover; /* the regions that are keyed at the target, ascending */
    size_t cutover_count;
    hxs_salt *salts; /* looked up by the emitted key's cell, ascending */
    size_t salt_count;
    hxs_partitioner partitioner;
    bool bare_keys; /* keys at `resolution` have no prefix; keys at the target always have one */
    char salt_by[HXS_FIELD_NAME_SIZE]; /* the field that picks a bucket; empty for the asset */
} hxs_layout;
#define HXS_LAYOUT_INIT(res) {.resolution = (res), .target = HXS_NO_TARGET}

void hxs_layout_free(hxs_layout *layout);

/* Release *out with free(). */
hxs_status hxs_layout_to_json(char **out, const hxs_layout *layout, hxs_error *err);
hxs_status hxs_layout_from_json(hxs_layout *out, const char *json, size_t length, hxs_error *err);

/* The key of each event; its cell is HXS_NO_CELL where the position is not valid. Salted cells
 * take the bucket from the field that `salt_by` names, if the events have it, and otherwise from
 * the asset. Any number of threads may share a layout. */
hxs_status hxs_layout_keys(hxs_key *keys, const hxs_layout *layout, const hxs_events *events,
                           hxs_error *err);

HXS_END

#endif
