/* A layout that parses can key events, and survives being written and read. */
#include <hexshift/layout.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0}, again = {0};
    if (hxs_layout_from_json(&layout, data, size, &(hxs_error){0}) != HXS_OK)
        return 0;
    hxs_key key;
    hxs_events event = {1, &(double){52.52}, &(double){13.405}};
    REQUIRE(hxs_layout_keys(&key, &layout, &event, NULL) == HXS_OK && key.cell != HXS_NO_CELL);
    HXS_AUTO_FREE char *first = NULL, *second = NULL;
    REQUIRE(hxs_layout_to_json(&first, &layout, NULL) == HXS_OK);
    REQUIRE(hxs_layout_from_json(&again, first, strlen(first), NULL) == HXS_OK);
    REQUIRE(hxs_layout_to_json(&second, &again, NULL) == HXS_OK && strcmp(first, second) == 0);
    return 0;
}
