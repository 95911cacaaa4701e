/* Events through keys, then partitions, then consumers, as Kafka would route them. */
#ifndef HXS_LOADS_H
#define HXS_LOADS_H

#include "profile/study.h"

/* Starts zeroed. The last two stay closed unless the options ask for them. */
typedef struct {
    hxs_tally keys, partitions, consumers;
    uint32_t *partition_of_key, *consumer_of_partition;
} hxs_loads;

/* With partitions, the caller then fills in partition_of_key. */
hxs_status hxs_loads_open(hxs_loads *loads, size_t keys, const hxs_profile_options *options,
                          hxs_error *err);
void hxs_loads_free(hxs_loads *loads);

/* Replays the whole sample. A row's key is its value in the column, or keys[value]. */
hxs_status hxs_loads_replay(hxs_loads *loads, const hxs_study *study, hxs_column column,
                            const uint32_t *keys, hxs_error *err);

/* Counts one period into loads->keys, and leaves it open. */
hxs_status hxs_loads_revisit(hxs_loads *loads, const hxs_study *study, size_t period,
                             const uint32_t *cell_of_place, hxs_error *err);

hxs_status hxs_spread_of(hxs_spread *out, const hxs_tally *tally, const hxs_study *study,
                         hxs_error *err);
void hxs_spread_free(hxs_spread *spread);

uint32_t hxs_partition_of_cell(const hxs_profile_options *options, hxs_cell cell, int32_t bucket,
                               int32_t partitions);

/* The range assignor, which is every client's default: the first consumers take one extra. */
uint32_t hxs_consumer_of(uint32_t partition, uint32_t partitions, uint32_t consumers);

#endif
