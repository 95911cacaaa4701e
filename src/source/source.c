#include "source/source.h"

hxs_status source_open(source **out, const source_options *options, hxs_error *err) {
    const kafka_options *kafka = &options->kafka;
    if (!kafka->topic && !kafka->brokers)
        return file_source_open(out, options, err);
    if (options->files.count)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "name either files, or a topic with -b and -t, not both");
    return topic_source_open(out, options, err);
}
