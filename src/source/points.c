#include "source/points.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "source/byte_search.h"
#include "source/degrees.h"

static double from_binary(hxs_span wkb, point_axis axis) {
    enum { POINT = 1, HAS_SRID = 0x20000000, FLAGS_SHIFT = 4, DIMENSION_STEP = 1000 };
    uint32_t type;
    uint64_t bits;
    if (wkb.size < 1 + sizeof type)
        return NAN;
    bool swap = (wkb.data[0] == 0) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    memcpy(&type, wkb.data + 1, sizeof type);
    type = swap ? __builtin_bswap32(type) : type;
    size_t at = 1 + sizeof type * (type & HAS_SRID ? 2 : 1) + axis * sizeof bits;
    if ((type & UINT32_MAX >> FLAGS_SHIFT) % DIMENSION_STEP != POINT || wkb.size < at + sizeof bits)
        return NAN;
    memcpy(&bits, wkb.data + at, sizeof bits);
    bits = swap ? __builtin_bswap64(bits) : bits;
    double coordinate;
    memcpy(&coordinate, &bits, sizeof coordinate);
    return coordinate;
}

static double from_hexadecimal(hxs_span text, point_axis axis) {
    enum { SHORTEST_POINT = 21, LONGEST_POINT = 41 };
    unsigned char wkb[LONGEST_POINT] = {0};
    if (text.size / 2 < SHORTEST_POINT || text.size / 2 > LONGEST_POINT || text.size % 2)
        return NAN;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char digit = (unsigned char)text.data[i];
        if (!isxdigit(digit))
            return NAN;
        wkb[i / 2] = (unsigned char)(wkb[i / 2] << 4 | ((digit & 15) + (digit >> 6) * 9));
    }
    return wkb[0] <= 1 ? from_binary((hxs_span){(char *)wkb, text.size / 2}, axis) : NAN;
}

static hxs_span after(hxs_span text, size_t size) {
    return trim_spaces((hxs_span){text.data + size, text.size - size});
}

static bool take_word(hxs_span *text, const char *word) {
    bool found = text->size >= strlen(word) && strncasecmp(text->data, word, strlen(word)) == 0;
    if (found)
        *text = after(*text, strlen(word));
    return found;
}

/* Takes the text up to the mark, and the mark. Without one, that is all of it. */
static hxs_span take_until(hxs_span *text, char mark) {
    const char *stop = memchr(text->data, mark, text->size);
    hxs_span taken = {text->data, stop ? (size_t)(stop - text->data) : text->size};
    *text = after(*text, taken.size + (stop != NULL));
    return taken;
}

/* POINT (-97.75 30.25), or SRID=4326;POINT ZM(-97.75 30.25 150 0). */
static double from_text(hxs_span text, point_axis axis) {
    if (take_word(&text, "SRID="))
        take_until(&text, ';');
    if (!take_word(&text, "POINT"))
        return NAN;
    take_word(&text, "Z");
    take_word(&text, "M");
    if (!take_word(&text, "(") || !memchr(text.data, ')', text.size))
        return NAN;
    hxs_span rest = text;
    text = take_until(&rest, ')');
    if (rest.size || memchr(text.data, ',', text.size))
        return NAN;
    hxs_span lon = take_until(&text, ' ');
    return axis == POINT_LON ? degrees_parse(lon, "EW")
                             : degrees_parse(take_until(&text, ' '), "NS");
}

double point_degrees(hxs_span point, point_axis axis) {
    if (point.size == 0)
        return NAN;
    if ((unsigned char)*point.data <= 1)
        return from_binary(point, axis);
    return *point.data == '0' ? from_hexadecimal(point, axis) : from_text(trim_spaces(point), axis);
}
