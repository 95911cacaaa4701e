/* Whether imported ids can tell which records the imported counts already hold. */
#ifndef HXS_KAFKA_OVERLAP_H
#define HXS_KAFKA_OVERLAP_H

#include "kafka/topic.h"

/* The old consumer had counted all before `start`, and nothing from `end` on. */
typedef struct {
    int64_t start, end;
} overlap_range;

typedef struct {
    const overlap_range *items; /* by partition */
    int32_t count;
    bool is_recorded; /* the state is known to come from this topic */
} overlap_ranges;

/* HXS_ERR_STATE if some cell may have counted one of those records without keeping its id. This
 * takes it that the old consumer forgot its oldest ids first, if any. */
hxs_status overlap_check(hxs_store *store, kafka_topic *topic, const source_options *options,
                         overlap_ranges ranges, hxs_error *err);

#endif
