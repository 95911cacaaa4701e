#include "base/timestamp.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

char *hxs_time_format(char out[HXS_TIME_SIZE], int64_t time_us) {
    int fraction_us = (int)((time_us % HXS_US_PER_S + HXS_US_PER_S) % HXS_US_PER_S);
    time_t seconds = time_us / HXS_US_PER_S - (time_us % HXS_US_PER_S < 0);
    struct tm parts;
    size_t length = strftime(out, HXS_TIME_SIZE, "%04Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    if (fraction_us == 0)
        snprintf(out + length, HXS_TIME_SIZE - length, "Z");
    else if (fraction_us % 1000 == 0)
        snprintf(out + length, HXS_TIME_SIZE - length, ".%03dZ", fraction_us / 1000);
    else
        snprintf(out + length, HXS_TIME_SIZE - length, ".%06dZ", fraction_us);
    return out;
}

bool hxs_duration_parse(int64_t *duration_us, const char *text) {
    static const struct {
        const char *name;
        double us;
    } units[] = {{"", 1e6},     {"ms", 1e3},   {"s", 1e6},     {"m", 60e6},
                 {"min", 60e6}, {"h", 3600e6}, {"d", 86400e6}, {"w", 7 * 86400e6}};
    double total_us = 0;
    do {
        char *unit;
        double amount = strtod(text, &unit);
        size_t digits = strspn(text, "0123456789.");
        if (digits == 0 || unit != text + digits)
            return false;
        size_t length = strspn(unit, "abcdefghijklmnopqrstuvwxyz"), i = 0;
        while (i < HXS_COUNT_OF(units) &&
               (strlen(units[i].name) != length || memcmp(units[i].name, unit, length) != 0))
            i++;
        if (i == HXS_COUNT_OF(units) || (length == 0 && (*unit || total_us > 0)))
            return false;
        total_us += amount * units[i].us;
        text = unit + length;
    } while (*text);
    if (total_us > 1e17)
        return false;
    *duration_us = llround(total_us);
    return true;
}

char *hxs_duration_format(char out[HXS_TIME_SIZE], int64_t duration_us) {
    double seconds = (double)duration_us / 1e6;
    if (seconds < 0.9995)
        snprintf(out, HXS_TIME_SIZE, "%.3g ms", seconds * 1000);
    else if (seconds < 120)
        snprintf(out, HXS_TIME_SIZE, "%.3g s", seconds);
    else if (seconds < 7200)
        snprintf(out, HXS_TIME_SIZE, "%.3g min", seconds / 60);
    else if (seconds < 2 * 86400)
        snprintf(out, HXS_TIME_SIZE, "%.3g h", seconds / 3600);
    else
        snprintf(out, HXS_TIME_SIZE, seconds < 999 * 86400 ? "%.3g days" : "%.0f days",
                 seconds / 86400);
    return out;
}
