#ifndef HXS_KAFKA_TOPIC_SOURCE_H
#define HXS_KAFKA_TOPIC_SOURCE_H

#include "source/source.h"

/* The files or the topic that the options name. A topic is read to the end that it has now, in no
 * group. The options must outlive the source. */
hxs_status source_open(source **out, const source_options *options, hxs_error *err);

#endif
