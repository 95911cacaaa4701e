#include "store/names.h"

void hxs_named_reads_free(hxs_named_reads *named) {
    free(named->names);
    free(named->reads);
}

hxs_status hxs_read_named(hxs_named_reads *out, hxs_store *store, hxs_namer name, const void *items,
                          size_t item_size, size_t count, bool stamps_only, hxs_error *err) {
    HXS_TRY(HXS_NEW(out->names, count, err));
    HXS_TRY(HXS_NEW(out->reads, count, err));
    for (size_t i = 0; i < count; i++) {
        name(&out->names[i], (const char *)items + i * item_size);
        out->reads[i] = (hxs_read){out->names[i].text, .stamp_only = stamps_only};
    }
    return hxs_store_read(store, out->reads, count, err);
}
