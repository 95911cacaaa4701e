/* Whole numbers as text, where printf would cost too much. */
#ifndef HXS_DECIMAL_H
#define HXS_DECIMAL_H

#include "base/base.h"

#define HXS_DECIMAL_SIZE 20

/* Writes the digits at the end of `room`. */
static inline hxs_span hxs_decimal(char room[HXS_DECIMAL_SIZE], uint64_t value) {
    size_t at = HXS_DECIMAL_SIZE;
    do
        room[--at] = (char)('0' + value % 10);
    while (value /= 10);
    return (hxs_span){room + at, HXS_DECIMAL_SIZE - at};
}

#endif
