#include "source/source.h"

hxs_status source_open(source **out, const source_options *options, hxs_error *err) {
    return file_source_open(out, options, err);
}
