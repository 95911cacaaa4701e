#include "source/json_frame.h"

#include "source/byte_search.h"

/* Just past the string whose quote is at `at`, or NULL. */
static const char *string_end(const char *at, const char *end) {
    for (at++; at < end; at++) {
        if (*at == '"')
            return at + 1;
        at += *at == '\\';
    }
    return NULL;
}

const char *json_value_end(const char *at, const char *end) {
    char opening = *at, closing = (char)(opening + 2);
    uint64_t in_string = 0;
    bool escaped = false;
    for (size_t depth = 0; at < end; at += SEARCH_BLOCK) {
        uint64_t quotes = find_either(at, '"', '"'), slashes = find_either(at, '\\', '\\');
        uint64_t hidden = escaped;
        for (escaped = false; (slashes &= ~hidden); slashes &= slashes - 1) {
            hidden |= (slashes & -slashes) << 1;
            escaped = (slashes & -slashes) >> (SEARCH_BLOCK - 1);
        }
        /* A running parity of the quotes marks the bytes inside strings. */
        quotes &= ~hidden;
        for (int shift = 1; shift < SEARCH_BLOCK; shift *= 2)
            quotes ^= quotes << shift;
        quotes ^= in_string;
        in_string = 0 - (quotes >> (SEARCH_BLOCK - 1));
        for (uint64_t marks = find_either(at, opening, closing) & ~quotes; marks;
             marks &= marks - 1) {
            const char *mark = at + __builtin_ctzll(marks);
            depth = *mark == opening ? depth + 1 : depth - 1;
            if (depth == 0)
                return mark < end ? mark + 1 : NULL;
        }
    }
    return NULL;
}

hxs_status json_walk_enter(json_walk *walk, const char **at, hxs_error *err) {
    if (walk->depth == JSON_FRAME_DEPTH)
        return HXS_FAIL(err, HXS_ERR_LIMIT, "the JSON nests over %d deep; extract its records",
                        JSON_FRAME_DEPTH);
    walk->open[walk->depth].is_array = *(*at)++ == '[';
    walk->open[walk->depth++].path_size = walk->path_size;
    walk->after_colon = false;
    return HXS_OK;
}

static void set_key(json_walk *walk, const char *key, size_t size) {
    size_t at = walk->open[walk->depth - 1].path_size;
    if (at && at < JSON_FRAME_PATH_SIZE - 1)
        walk->path[at++] = '.';
    size = HXS_MIN(size, JSON_FRAME_PATH_SIZE - 1 - at);
    memcpy(walk->path + at, key, size);
    walk->path_size = at + size;
}

hxs_status json_walk_next(bool *found, json_walk *walk, const char **at, const char *end,
                          hxs_error *err) {
    *found = false;
    while (*at < end) {
        char c = **at;
        bool in_object = walk->depth && !walk->open[walk->depth - 1].is_array;
        if (c == '{' && !in_object) {
            walk->path[walk->path_size] = '\0';
            *found = true;
            break;
        }
        if (c == '{' || c == '[') {
            HXS_TRY(json_walk_enter(walk, at, err));
        } else if (c == '"' && walk->depth) {
            const char *after = string_end(*at, end);
            if (!after)
                break;
            if (in_object && !walk->after_colon)
                set_key(walk, *at + 1, (size_t)(after - *at - 2));
            *at = after;
        } else if (walk->depth && c == (in_object ? '}' : ']')) {
            walk->path_size = walk->open[--walk->depth].path_size;
            ++*at;
        } else if (c == '}' || c == ']' || (!walk->depth && c != ',' && c > ' ')) {
            return HXS_FAIL(err, HXS_ERR_INPUT, "not valid JSON at '%c'; repair the file there", c);
        } else {
            walk->after_colon = c == ':' || (walk->after_colon && c != ',');
            ++*at;
        }
    }
    return HXS_OK;
}
