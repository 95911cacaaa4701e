/* A page is a fixed template from page/ and one JSON value, which its script draws. Users' text
 * only ever travels in that value, so it cannot become markup. */
#ifndef HXS_PAGE_H
#define HXS_PAGE_H

#include <hexshift/profile.h>

#include <jansson.h>

#include "base/base.h"

typedef enum { HXS_PAGE_PROFILE, HXS_PAGE_MIGRATION } hxs_page_kind;

/* Releases `data`. NULL counts as a failed allocation. */
hxs_status hxs_page_render(char **out, hxs_page_kind kind, json_t *data, hxs_error *err);

/* Any text as a string of bounded length, or null for NULL. */
json_t *hxs_page_text(const char *text);

/* Milliseconds, as JavaScript counts them, or null for HXS_NO_TIME. */
json_t *hxs_page_time(int64_t time_us);

/* Null where JSON has no such number. */
json_t *hxs_page_real(double value);

/* Hands `item` to the array. If either is NULL, or memory runs out, *array becomes NULL. */
void hxs_page_append(json_t **array, json_t *item);

/* Arrays of the first `most`. */
json_t *hxs_page_sentences(const hxs_sentences *sentences, size_t most);
json_t *hxs_page_rejections(const hxs_profile_input *input, size_t most);

#endif
