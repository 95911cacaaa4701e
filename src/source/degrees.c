#include "source/degrees.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

enum { MOST_DIGITS = 19, LONGEST_TEXT = 96 };

static inline const char *take_digits(uint64_t *value, const char *at, const char *end) {
    for (; at < end && (unsigned char)(*at - '0') <= 9; at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

/* Both operands are exact, so one division rounds correctly. With more than 53 bits of digits the
 * division is a wider one, and rounding twice can go wrong only from exactly between two doubles.
 */
static inline bool divide_exactly(double *value, uint64_t digits, size_t decimals) {
    static const double powers[MOST_DIGITS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                                   1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                                   1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    if (digits <= UINT64_C(1) << DBL_MANT_DIG) {
        *value = (double)(int64_t)digits / powers[decimals];
        return true;
    }
    long double wide = (long double)digits / powers[decimals];
    *value = (double)wide;
    long double mirrored = wide + (wide - *value);
    return LDBL_MANT_DIG >= 64 && (wide == *value || (double)mirrored != mirrored);
}

static bool take_text(char **at, const char *text) {
    bool found = strncmp(*at, text, strlen(text)) == 0;
    *at += found ? strlen(text) : 0;
    *at += strspn(*at, " ");
    return found;
}

/* 1 or -1, or 0 if there is no such letter. */
static int take_hemisphere(char **at, const char *hemispheres) {
    int letter = toupper((unsigned char)**at);
    int sign = letter == hemispheres[0] ? 1 : letter == hemispheres[1] ? -1 : 0;
    *at += sign != 0;
    *at += strspn(*at, " ");
    return sign;
}

static bool take_number(double *value, char **at) {
    char *end;
    *value = strtod(*at, &end);
    bool found = (isdigit((unsigned char)**at) || **at == '.') && end > *at &&
                 strspn(*at, "0123456789.eE+-") >= (size_t)(end - *at);
    if (found)
        *at = end + strspn(end, " ");
    return found;
}

static double parse_any_spelling(hxs_span text, const char *hemispheres) {
    char copy[LONGEST_TEXT] = {0}, *at = copy;
    if (text.size >= sizeof copy)
        return NAN;
    for (size_t i = 0; i < text.size; i++)
        copy[i] = (char)(text.data[i] == ',' ? '.' : text.data[i]);
    int hemisphere = take_hemisphere(&at, hemispheres);
    bool negative = !take_text(&at, "+") && (take_text(&at, "-") || take_text(&at, "\u2212"));
    double degrees, minutes = 0, seconds = 0;
    if (!take_number(&degrees, &at))
        return NAN;
    if (take_text(&at, "\u00b0") && take_number(&minutes, &at)) {
        if (!take_text(&at, "'") && !take_text(&at, "\u2032"))
            return NAN;
        if (take_number(&seconds, &at) && !take_text(&at, "\"") && !take_text(&at, "\u2033"))
            return NAN;
    }
    if (!hemisphere)
        hemisphere = take_hemisphere(&at, hemispheres);
    if (at != copy + text.size || (negative && hemisphere) || minutes >= 60 || seconds >= 60)
        return NAN;
    degrees += minutes / 60 + seconds / 3600;
    return negative || hemisphere < 0 ? -degrees : degrees;
}

double degrees_parse(hxs_span text, const char *hemispheres) {
    if (text.size == 0)
        return NAN;
    const char *start = text.data + (*text.data == '-'), *end = text.data + text.size;
    uint64_t digits = 0;
    const char *point = take_digits(&digits, start, end), *at = point;
    size_t decimals = 0;
    if (at < end && (*at == '.' || *at == ',')) {
        at = take_digits(&digits, at + 1, end);
        decimals = (size_t)(at - point - 1);
    }
    double value;
    if (at == end && point > start && (size_t)(point - start) + decimals <= MOST_DIGITS &&
        divide_exactly(&value, digits, decimals))
        return start > text.data ? -value : value;
    return parse_any_spelling(text, hemispheres);
}
