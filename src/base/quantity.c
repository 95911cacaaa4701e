#include "base/quantity.h"

#include <inttypes.h>
#include <stdio.h>

char *hxs_count_format(char out[HXS_QUANTITY_SIZE], int64_t count) {
    char digits[HXS_QUANTITY_SIZE], *at = out;
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return out;
}

char *hxs_bytes_format(char out[HXS_QUANTITY_SIZE], int64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 999.5 && unit + 1 < HXS_COUNT_OF(units); unit++)
        size /= 1000;
    snprintf(out, HXS_QUANTITY_SIZE, "%.*f %s", unit > 0 && size < 100, size, units[unit]);
    return out;
}
