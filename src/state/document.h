/* A cell's state as users see it: one JSON object. */
#ifndef HXS_DOCUMENT_H
#define HXS_DOCUMENT_H

#include <hexshift/consumer.h>
#include <jansson.h>

#include "state/slot.h"

struct hxs_state {
    hxs_counts counts;
    hxs_buffer logs[HXS_LOG_COUNT]; /* empty at HXS_READ_COUNTS */
    uint32_t expired_before_s;
    hxs_read_depth depth;
    const hxs_schema *schema;

    /* Arrays of hxs_cell. */
    hxs_buffer migrated_from; /* during a migration; afterwards they are among the facts */
    hxs_buffer pending_regions;
    hxs_buffer moved_to;
    bool is_retired; /* a key of an earlier resolution, which has nothing but moved_to */

    /* On the first line of a backup. */
    hxs_checkpoint *checkpoints;
    size_t checkpoint_count;
    int64_t backup_cells; /* it has at least this many lines, unless it was cut short */
};

void hxs_state_free(hxs_state *state);

/* Whether the name is one of the object's own, and so cannot be a user field's. */
bool hxs_document_has_member(const char *name);

/* Reads one line. Its ids are admitted at `now_s`, and its facts include the line's hash. */
hxs_status hxs_state_from_json(hxs_state *out, hxs_span line, const hxs_schema *schema,
                               uint32_t now_s, hxs_error *err);

/* Text that is not UTF-8 is written as this character, U+FFFD, and then its bytes in hex. */
#define HXS_BYTES_MARK "\xef\xbf\xbd"

#endif
