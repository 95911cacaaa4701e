/* The inside of hxs_consumer. */
#ifndef HXS_CONSUMER_H
#define HXS_CONSUMER_H

#include "consume/cache.h"
#include "consume/expiry.h"
#include "consume/partitions.h"

struct hxs_consumer {
    hxs_cache cache;
    hxs_partitions partitions;
    hxs_expiry expiry;
    hxs_consumer_totals totals;

    /* The horizon as read before the latest checkpoints, which therefore cover every event whose
     * id has expired by it. */
    uint32_t horizon_s;
    int64_t next_arrival;
    uint32_t guesses[16384]; /* where a slot was found, by a hash of its region and cell */
    hxs_buffer scratch;      /* a batch's arrays, kept to spare the page faults */
};

#endif
