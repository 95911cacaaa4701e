#include "report/page.h"

#include <errno.h>
#include <math.h>

#include "base/buffer.h"
#include "page_files.h"

json_t *hxs_page_text(const char *text) {
    if (!text)
        return json_null();
    char copy[2048];
    size_t length = strnlen(text, sizeof copy);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    errno = 0;
    json_t *string = json_stringn(text, length);
    if (string || errno == ENOMEM)
        return string;
    /* Not UTF-8, as a file's name need not be. */
    for (size_t i = 0; i < length; i++)
        copy[i] = (char)(text[i] & 0x80 ? '?' : text[i]);
    return json_stringn(copy, length);
}

json_t *hxs_page_time(int64_t time_us) {
    return time_us == HXS_NO_TIME ? json_null() : json_integer(time_us / 1000);
}

json_t *hxs_page_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

void hxs_page_append(json_t **array, json_t *item) {
    if (json_array_append_new(*array, item) != 0) {
        json_decref(*array);
        *array = NULL;
    }
}

json_t *hxs_page_sentences(const hxs_sentences *sentences, size_t most) {
    json_t *texts = json_array();
    for (size_t i = 0; i < HXS_MIN(sentences->count, most); i++)
        hxs_page_append(&texts, hxs_page_text(sentences->items[i]));
    return texts;
}

json_t *hxs_page_rejections(const hxs_profile_input *input, size_t most) {
    json_t *rejections = json_array();
    for (size_t i = 0; i < HXS_MIN(input->rejection_count, most); i++) {
        const hxs_rejection *each = &input->rejections[i];
        hxs_page_append(&rejections,
                        json_pack("{so sI so}", "reason", hxs_page_text(each->reason), "count",
                                  (json_int_t)each->count, "first", hxs_page_text(each->first)));
    }
    return rejections;
}

/* Without a '<', nothing in the JSON can end its script element or open a comment. */
static int add_json(const char *text, size_t size, void *page) {
    const char *end = text + size;
    for (const char *angle; (angle = memchr(text, '<', (size_t)(end - text))); text = angle + 1)
        hxs_buffer_printf(page, "%.*s\\u003c", (int)(angle - text), text);
    hxs_buffer_add(page, text, (size_t)(end - text));
    return 0;
}

/* Adds the template up to its next {{slot}}, or to its end, and returns what follows. */
static const char *add_until_slot(hxs_buffer *page, const char *template) {
    const char *slot = strstr(template, "{{");
    hxs_buffer_add(page, template, slot ? (size_t)(slot - template) : strlen(template));
    return slot ? strstr(slot, "}}") + 2 : NULL;
}

hxs_status hxs_page_render(char **out, hxs_page_kind kind, json_t *data, hxs_error *err) {
    bool profile = kind == HXS_PAGE_PROFILE;
    HXS_AUTO(hxs_buffer_free) hxs_buffer page = {0};
    const char *rest = add_until_slot(&page, page_html);
    hxs_buffer_printf(&page, "%s", page_css);
    rest = add_until_slot(&page, rest);
    hxs_buffer_printf(&page, "%s", profile ? profile_html : migration_html);
    rest = add_until_slot(&page, rest);
    page.failed |= json_dump_callback(data, add_json, &page, JSON_COMPACT | JSON_REAL_PRECISION(9));
    json_decref(data);
    rest = add_until_slot(&page, rest);
    hxs_buffer_printf(&page, "%s%s%s%s%s", parts_js, charts_js, globe_js, map_js,
                      profile ? profile_js : migration_js);
    add_until_slot(&page, rest);
    return hxs_buffer_take(out, &page, err);
}
