/* jansson tells of a failed allocation only through errno, and otherwise blames the text. */
#ifndef HXS_JSON_H
#define HXS_JSON_H

#include <errno.h>
#include <jansson.h>

#include "base/buffer.h"

static inline json_t *hxs_json_parse(hxs_span text, size_t flags, json_error_t *problem) {
    errno = 0;
    return json_loadb(text.data, text.size, flags, problem);
}

/* The status of parsing and reading a document, so that sound data is never called damaged. */
static inline hxs_status hxs_json_outcome(hxs_status status, hxs_error *err) {
    return status != HXS_OK && errno == ENOMEM ? HXS_FAIL_MEMORY(err) : status;
}

static inline int hxs_json_piece(const char *text, size_t size, void *buffer) {
    hxs_buffer_add(buffer, text, size);
    return 0;
}

/* In place of json_dumps(), which leaves out part of a key that it has no memory for. A NULL
 * document counts as a failed allocation. Release *out with free(). */
static inline hxs_status hxs_json_dump(char **out, const json_t *document, size_t flags,
                                       hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    *out = NULL;
    if (json_dump_callback(document, hxs_json_piece, &text, flags) != 0)
        return HXS_FAIL_MEMORY(err);
    return hxs_buffer_take(out, &text, err);
}

#endif
