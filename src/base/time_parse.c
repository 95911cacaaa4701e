/* The one parser of times: files, flags and Kafka payloads all come here. */
#include <math.h>
#include <strings.h>

#include "base/timestamp.h"

#define US_PER_DAY (86400 * HXS_US_PER_S)

typedef struct {
    const char *at, *end;
} scanner;

typedef struct {
    int year, month, day;
} date;

static inline bool is_digit(char c) {
    return (unsigned char)(c - '0') <= 9;
}

static inline bool is_letter(char c) {
    return (unsigned char)((c | 0x20) - 'a') < 26;
}

static inline char peek(const scanner *text) {
    return (char)(text->at < text->end ? *text->at : '\0');
}

static inline bool take(scanner *text, char c) {
    bool found = text->at < text->end && *text->at == c;
    text->at += found;
    return found;
}

static inline void skip_spaces(scanner *text) {
    while (take(text, ' '))
        ;
}

/* Takes up to `most` digits, and returns how many there were. */
static inline int take_digits(int *value, scanner *text, int most) {
    int count = 0;
    for (*value = 0; count < most && is_digit(peek(text)); count++)
        *value = *value * 10 + (*text->at++ - '0');
    return count;
}

/* Takes a whole word that is one of `names` or at least its first `least` letters, and returns
 * its number from 1, or 0. */
static int take_word(scanner *text, const char *const *names, size_t least) {
    scanner word = *text;
    while (is_letter(peek(&word)))
        word.at++;
    size_t length = (size_t)(word.at - text->at);
    for (int i = 0; length >= least && names[i]; i++)
        if (strncasecmp(names[i], text->at, length) == 0) {
            *text = word;
            return i + 1;
        }
    return 0;
}

static int take_month_name(scanner *text) {
    static const char *const names[] = {"january",  "february", "march",  "april",     "may",
                                        "june",     "july",     "august", "september", "october",
                                        "november", "december", NULL};
    return take_word(text, names, 3);
}

static inline bool date_to_us(int64_t *time_us, date when) {
    static const short days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (when.year < 1 || when.month < 1 || when.month > 12 || when.day < 1)
        return false;
    unsigned year = (unsigned)when.year, past = year - 1;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (when.day >
        days_before[when.month] - days_before[when.month - 1] + (leap && when.month == 2))
        return false;
    enum { DAYS_BEFORE_1970 = 719162 };
    int64_t days = past * 365 + past / 4 - past / 100 + past / 400;
    days += days_before[when.month - 1] + (leap && when.month > 2) + when.day - 1;
    *time_us = (days - DAYS_BEFORE_1970) * US_PER_DAY;
    return true;
}

static inline bool clock_to_us(int64_t *clock_us, int hour, int minute, int second) {
    *clock_us = (hour * 3600 + minute * 60 + second) * HXS_US_PER_S;
    return minute < 60 && second <= 60 && (hour < 24 || *clock_us == US_PER_DAY);
}

/* Takes every digit, and returns the millionths that they make after a decimal point. */
static inline int take_millionths(scanner *text) {
    static const int scale[] = {0, 100000, 10000, 1000, 100, 10, 1};
    int value, count = take_digits(&value, text, 6);
    while (is_digit(peek(text)))
        text->at++;
    return value * scale[count];
}

/* 8:30, 08:30:15.250, 08.30.15, 083015 or 8:30 PM. */
static inline bool take_clock(int64_t *clock_us, scanner *text) {
    int hour, minute = 0, second = 0, fraction_us = 0, digits = take_digits(&hour, text, 6);
    char mark = peek(text);
    bool has_seconds = digits == 6;
    if (has_seconds) {
        second = hour % 100;
        minute = hour / 100 % 100;
        hour /= 10000;
    } else {
        if (digits < 1 || digits > 2 || !(take(text, ':') || take(text, '.')) ||
            take_digits(&minute, text, 2) != 2)
            return false;
        has_seconds = take(text, mark);
        if (has_seconds ? take_digits(&second, text, 2) != 2 : mark == '.')
            return false;
    }
    if (has_seconds && (take(text, '.') || take(text, ',')))
        fraction_us = take_millionths(text);
    skip_spaces(text);
    char letter = (char)(peek(text) | 0x20);
    if (letter == 'a' || letter == 'p') {
        int half = take_word(text, (const char *const[]){"am", "pm", NULL}, 2);
        if (!half || hour > 12)
            return false;
        hour = hour % 12 + (half - 1) * 12;
    }
    bool valid = clock_to_us(clock_us, hour, minute, second);
    *clock_us += fraction_us;
    return valid;
}

/* Z, UTC, +01, -0530, GMT+2:00, or nothing. Names such as CST stand for several zones. */
static inline bool take_zone(int64_t *offset_us, scanner *text) {
    *offset_us = 0;
    skip_spaces(text);
    if (take(text, 'Z') || take(text, 'z') || text->at == text->end)
        return true;
    static const char *const utc[] = {"utc", "gmt", NULL};
    if (is_letter(peek(text)) && !take_word(text, utc, 3))
        return false;
    bool west = take(text, '-');
    if (!west && !take(text, '+'))
        return true;
    int hours, minutes = 0;
    if (!take_digits(&hours, text, 2) ||
        ((take(text, ':') || is_digit(peek(text))) && take_digits(&minutes, text, 2) != 2))
        return false;
    *offset_us = (hours * 3600 + minutes * 60) * (west ? -HXS_US_PER_S : HXS_US_PER_S);
    /* Java and Go follow the offset with the zone's name. */
    skip_spaces(text);
    if (peek(text) == '[' && text->end[-1] == ']')
        text->at = text->end;
    for (int letters = 0; letters < 5 && is_letter(peek(text)); letters++)
        text->at++;
    return hours <= 18 && minutes < 60;
}

static bool take_year(int *year, scanner *text) {
    int digits = take_digits(year, text, 4);
    if (digits == 2)
        *year += *year < 70 ? 2000 : 1900;
    return digits == 4 || (digits == 2 && peek(text) != ':');
}

static bool skip_date_marks(scanner *text) {
    const char *start = text->at;
    while (take(text, '-') || take(text, '/') || take(text, '.') || take(text, ' ') ||
           take(text, ','))
        ;
    return text->at > start;
}

/* The two numbers before a year are in `when` as if the day came first. */
static hxs_time_reading settle_order(date *when, hxs_date_order order) {
    hxs_time_reading reading = when->day > 12     ? HXS_TIME_DAY_FIRST
                               : when->month > 12 ? HXS_TIME_MONTH_FIRST
                                                  : HXS_TIME_READ;
    if (reading == HXS_TIME_MONTH_FIRST || (reading == HXS_TIME_READ && order == HXS_MONTH_FIRST))
        *when = (date){when->year, .month = when->day, .day = when->month};
    if (reading == HXS_TIME_READ && order == HXS_ORDER_UNKNOWN && when->day != when->month)
        return HXS_TIME_AMBIGUOUS;
    return reading;
}

/* 2026/2/1, 20260201, 1.2.2026, 01-Feb-26, or Sunday, February 1, 2026. */
static hxs_time_reading take_date(date *when, scanner *text, hxs_date_order order) {
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    if (take_word(text, weekdays, 3))
        skip_date_marks(text);
    int first, digits = take_digits(&first, text, 8);
    if (digits == 8) {
        *when = (date){first / 10000, first / 100 % 100, first % 100};
        return HXS_TIME_READ;
    }
    if (digits)
        skip_date_marks(text);
    bool named = (when->month = take_month_name(text)) != 0;
    if ((!named && !take_digits(&when->month, text, 2)) || !skip_date_marks(text))
        return HXS_TIME_UNREADABLE;
    if (digits == 4) {
        when->year = first;
        return take_digits(&when->day, text, 2) ? HXS_TIME_READ : HXS_TIME_UNREADABLE;
    }
    when->day = first;
    if (digits > 2 ||
        (digits == 0 && !(take_digits(&when->day, text, 2) && skip_date_marks(text))) ||
        !take_year(&when->year, text))
        return HXS_TIME_UNREADABLE;
    return named ? HXS_TIME_READ : settle_order(when, order);
}

/* The spelling of nearly every row, 2026-02-01, without the search that take_date() makes. */
static inline bool take_iso_date(date *when, scanner *text) {
    scanner rest = *text;
    bool found = text->end - text->at >= 10 && text->at[4] == '-' &&
                 take_digits(&when->year, &rest, 4) == 4 && take(&rest, '-') &&
                 take_digits(&when->month, &rest, 2) == 2 && take(&rest, '-') &&
                 take_digits(&when->day, &rest, 2) == 2;
    if (found)
        *text = rest;
    return found;
}

/* The unit of a count since the epoch, as nanoseconds. Each reaches from 1973 to the year 5138. */
static inline int64_t epoch_unit_ns(int64_t number) {
    uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    return size < 100000000000          ? 1000000000
           : size < 100000000000000     ? 1000000
           : size < 100000000000000000u ? 1000
                                        : 1;
}

int64_t hxs_time_from_integer(int64_t number) {
    /* As counts these would lie in 1970, 1976 or 2600, so they are the digits of a date. */
    int64_t digits = number >= 19900101 && number < 21000000           ? number * 1000000
                     : number >= 199001010000 && number < 210000000000 ? number * 100
                                                                       : number;
    if (digits >= 19900101000000 && digits < 21000000000000) {
        int day = (int)(digits / 1000000), clock = (int)(digits % 1000000);
        int64_t day_us, clock_us;
        if (date_to_us(&day_us, (date){day / 10000, day / 100 % 100, day % 100}) &&
            clock_to_us(&clock_us, clock / 10000, clock / 100 % 100, clock % 100))
            return day_us + clock_us;
    }
    int64_t unit_ns = epoch_unit_ns(number);
    int64_t time_us = unit_ns == 1 ? number / 1000 : number * (unit_ns / 1000);
    return hxs_time_is_valid(time_us) ? time_us : HXS_NO_TIME;
}

int64_t hxs_time_from_real(double number) {
    if (!(fabs(number) < 9e18))
        return HXS_NO_TIME;
    int64_t whole = (int64_t)number, time_us = hxs_time_from_integer(whole);
    if (time_us == HXS_NO_TIME)
        return HXS_NO_TIME;
    return time_us + llround((number - (double)whole) * (double)epoch_unit_ns(whole) / 1000);
}

/* 1.7699346E9, as Java prints a double. */
static bool read_scientific(int64_t *time_us, hxs_span text) {
    char copy[HXS_TIME_SIZE] = {0}, *end;
    memcpy(copy, text.data, HXS_MIN(text.size, sizeof copy - 1));
    char *comma = strchr(copy, ',');
    if (comma)
        *comma = '.';
    *time_us = hxs_time_from_real(strtod(copy, &end));
    return (size_t)(end - copy) == text.size && *time_us != HXS_NO_TIME;
}

static inline bool read_number(int64_t *time_us, scanner text) {
    hxs_span whole = {text.at, (size_t)(text.end - text.at)};
    bool negative = take(&text, '-');
    const char *start = text.at;
    uint64_t size = 0;
    while (is_digit(peek(&text)))
        size = size * 10 + (uint64_t)(*text.at++ - '0');
    if (text.at == start || text.at - start > 19 || size > INT64_MAX)
        return false;
    int64_t millionths = take(&text, '.') || take(&text, ',') ? take_millionths(&text) : 0;
    if (text.at != text.end)
        return (*text.at | 0x20) == 'e' && read_scientific(time_us, whole);
    int64_t number = negative ? -(int64_t)size : (int64_t)size;
    *time_us = hxs_time_from_integer(number);
    if (millionths && *time_us != HXS_NO_TIME)
        *time_us += (negative ? -millionths : millionths) * epoch_unit_ns(number) / 1000000000;
    return true;
}

hxs_time_reading hxs_time_read(int64_t *time_us, hxs_span span, hxs_date_order order) {
    scanner text = {span.data, span.data + span.size};
    skip_spaces(&text);
    while (text.end > text.at && text.end[-1] == ' ')
        text.end--;
    date when;
    hxs_time_reading reading = HXS_TIME_READ;
    if (!take_iso_date(&when, &text)) {
        if (read_number(time_us, text))
            return hxs_time_is_valid(*time_us) ? HXS_TIME_READ : HXS_TIME_UNREADABLE;
        reading = take_date(&when, &text, order);
    }
    if (reading == HXS_TIME_UNREADABLE || !date_to_us(time_us, when))
        return HXS_TIME_UNREADABLE;
    if (text.at == text.end)
        return reading;
    if (!(take(&text, 'T') || take(&text, ' ') || take(&text, 't') || take(&text, ',') ||
          take(&text, '_') || take(&text, ':')))
        return HXS_TIME_UNREADABLE;
    skip_spaces(&text);
    int64_t clock_us, offset_us;
    if (!take_clock(&clock_us, &text) || !take_zone(&offset_us, &text) || text.at != text.end)
        return HXS_TIME_UNREADABLE;
    *time_us += clock_us - offset_us;
    return hxs_time_is_valid(*time_us) ? reading : HXS_TIME_UNREADABLE;
}

bool hxs_time_parse(int64_t *time_us, hxs_span text) {
    hxs_time_reading reading = hxs_time_read(time_us, text, HXS_ORDER_UNKNOWN);
    return reading != HXS_TIME_UNREADABLE && reading != HXS_TIME_AMBIGUOUS;
}
