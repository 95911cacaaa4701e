/* jansson tells of a failed allocation only through errno, and otherwise blames the text. */
#ifndef HXS_JSON_H
#define HXS_JSON_H

#include <errno.h>
#include <jansson.h>

#include "base/base.h"

static inline json_t *hxs_json_parse(hxs_span text, size_t flags, json_error_t *problem) {
    errno = 0;
    return json_loadb(text.data, text.size, flags, problem);
}

/* The status of parsing and reading a document, so that sound data is never called damaged. */
static inline hxs_status hxs_json_outcome(hxs_status status, hxs_error *err) {
    return status != HXS_OK && errno == ENOMEM ? HXS_FAIL_MEMORY(err) : status;
}

#endif
