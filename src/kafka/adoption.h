/* Taking over from a consumer that keeps running while its state is imported.
 *
 * Its group's offsets from before the scan become the store's checkpoints. The records between
 * those and the topic's end after the scan are the overlap: the import may have counted any of
 * them, and only its ids can tell which. */
#ifndef HXS_KAFKA_ADOPTION_H
#define HXS_KAFKA_ADOPTION_H

#include "kafka/topic.h"

/* Call before the scan. An import that is repeated keeps the offsets of the first. Lines that were
 * written out earlier, `from_file`, match the offsets only if the group has stopped. */
hxs_status adoption_begin(hxs_store *store, kafka_topic *topic, const char *group, bool from_file,
                          hxs_error *err);

/* Call after the last line has been imported. */
hxs_status adoption_end(hxs_store *store, kafka_topic *topic, hxs_error *err);

/* Call before consuming. If the store was adopted, this refuses the old consumer's group, and the
 * first time it proves that the imported ids cover the overlap, and sets the checkpoints. For state
 * that came without any offsets, the overlap is the whole topic. */
hxs_status adoption_check(hxs_store *store, kafka_topic *topic, const source_options *options,
                          hxs_error *err);

#endif
