#include "layout/cell_text.h"

#include <endian.h>
#include <h3/h3api.h>

/* Spreads each nibble into a byte, then turns all eight into digits at once. */
static void put_eight_digits(char *out, uint32_t value) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t nibbles = value;
    nibbles = (nibbles | nibbles << 16) & UINT64_C(0x0000ffff0000ffff);
    nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
    nibbles = (nibbles | nibbles << 4) & 0xf * ones;
    uint64_t letters = (nibbles + 6 * ones) >> 4 & ones;
    uint64_t digits = htobe64(nibbles + '0' * ones + letters * ('a' - '9' - 1));
    memcpy(out, &digits, sizeof digits);
}

char *hxs_cell_format(char out[HXS_CELL_SIZE], hxs_cell cell) {
    put_eight_digits(out, (uint32_t)(cell >> 28));
    put_eight_digits(out + 8, (uint32_t)(cell << 4));
    out[HXS_CELL_DIGITS] = '\0';
    return out;
}

bool hxs_cell_parse(hxs_cell *out, hxs_span text) {
    if (text.size != HXS_CELL_DIGITS)
        return false;
    hxs_cell cell = 0;
    for (size_t i = 0; i < HXS_CELL_DIGITS; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        unsigned letter = (unsigned)((text.data[i] | 0x20) - 'a');
        if (digit > 9 && letter > 5)
            return false;
        cell = cell << 4 | (digit <= 9 ? digit : letter + 10);
    }
    *out = cell;
    return isValidCell(cell);
}
