/* Whatever imports can be imported again with no effect, and its backup restores. */
#include "stores.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    hxs_store *store, *restored;
    REQUIRE(hxs_store_open_memory(&store, NULL) == HXS_OK);
    set_up(store);
    if (import_lines(store, (hxs_span){data, size}) == HXS_OK) {
        HXS_AUTO(hxs_buffer_free) hxs_buffer first = {0}, second = {0};
        REQUIRE(back_up(&first, store) == HXS_OK);
        REQUIRE(import_lines(store, (hxs_span){data, size}) == HXS_OK);
        REQUIRE(back_up(&second, store) == HXS_OK);
        REQUIRE(hxs_span_compare(hxs_buffer_span(&first), hxs_buffer_span(&second)) == 0);
        REQUIRE(hxs_store_open_memory(&restored, NULL) == HXS_OK);
        set_up(restored);
        REQUIRE(import_lines(restored, hxs_buffer_span(&first)) == HXS_OK);
        hxs_store_close(restored);
    }
    hxs_store_close(store);
    return 0;
}
