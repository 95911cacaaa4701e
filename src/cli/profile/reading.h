/* One pass over a source, on every core, into a profile's result. */
#ifndef HXS_CLI_PROFILE_READING_H
#define HXS_CLI_PROFILE_READING_H

#include <hexshift/profile.h>

#include "source/source.h"

/* Starts zeroed. The result borrows from the source, which borrows the options. */
typedef struct {
    source_options input;
    source *from;
    hxs_rejection *rejections;
    hxs_profile_result *result;
} profile_reading;

hxs_status profile_reading_open(profile_reading *reading, const source_options *input,
                                bool with_assets, hxs_error *err);
hxs_status profile_reading_run(profile_reading *reading, const hxs_profile_options *options,
                               hxs_error *err);
void profile_reading_free(profile_reading *reading);

/* False for a topic, standard input or a pipe. */
bool profile_can_reread(const source_options *input);

#endif
