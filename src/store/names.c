#include "store/names.h"

#include "base/decimal.h"
#include "layout/cell_text.h"

char *hxs_name_add_number(char *end, uint64_t number) {
    char room[HXS_DECIMAL_SIZE];
    hxs_span digits = hxs_decimal(room, number);
    *end = ':';
    end = mempcpy(end + 1, digits.data, digits.size);
    *end = '\0';
    return end;
}

char *hxs_name_add_cell(char *end, hxs_cell cell) {
    *end = ':';
    return hxs_cell_format(end + 1, cell) + HXS_CELL_DIGITS;
}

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
