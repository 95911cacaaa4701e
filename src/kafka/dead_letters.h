/* Where unusable records go, whole and with the reason: a topic, a file of JSON lines, or both. */
#ifndef HXS_KAFKA_DEAD_LETTERS_H
#define HXS_KAFKA_DEAD_LETTERS_H

#include "kafka/writer.h"

typedef struct {
    const char *topic, *file;
} dead_letter_options;

/* Starts zeroed. */
typedef struct {
    kafka_options options;
    kafka_topic *topic;
    kafka_writer *writer;
    const char *path; /* NULL unless `file` is open */
    int file;
    bool unsaved;
} dead_letters;

/* The topic is on the cluster that `kafka` names. */
hxs_status dead_letters_open(dead_letters *letters, const dead_letter_options *options,
                             const kafka_options *kafka, hxs_error *err);
void dead_letters_close(dead_letters *letters);

static inline bool dead_letters_are_kept(const dead_letters *letters) {
    return letters->writer || letters->path;
}

hxs_status dead_letters_add(dead_letters *letters, const rd_kafka_message_t *record,
                            const char *reason, hxs_error *err);

/* Makes them durable. No offset may pass a record before this. */
hxs_status dead_letters_save(dead_letters *letters, hxs_error *err);

#endif
