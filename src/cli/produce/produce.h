/* The two inputs of `hexshift produce`, which key and send records alike. */
#ifndef HXS_CLI_PRODUCE_H
#define HXS_CLI_PRODUCE_H

#include "cli/produce/live_layout.h"
#include "kafka/intake.h"

typedef struct {
    kafka_topic *topic;
    kafka_writer *writer;
    live_layout *layout;
    int64_t produced[HXS_MAX_RESOLUTION + 1];
    int64_t rejected;
} producer;

/* Gives the record its key and its headers, and queues it. */
hxs_status producer_send(producer *self, kafka_record record, hxs_key key, hxs_span id,
                         hxs_error *err);

int64_t producer_total(const producer *self);

typedef struct {
    double speed; /* replay this many times as fast as the events happened, or 0 */
    bool restamp; /* give each event the time at which it is sent */
} replay_options;

/* Ctrl-C ends both with HXS_OK. The caller flushes the writer. */
hxs_status produce_files(producer *self, const source_options *options, replay_options replay,
                         hxs_error *err);
hxs_status produce_relay(producer *self, const source_options *options,
                         const intake_options *handling, hxs_error *err);

#endif
