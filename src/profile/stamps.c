#include "profile/stamps.h"

#define HOUR_US (3600 * HXS_US_PER_S)
#define DAY_US (24 * HOUR_US)
#define YEAR_US (36525 * DAY_US / 100)
#define STRAY_GAP_US (30 * DAY_US)

/* A silence this long parts two eras. */
#define ERA_GAP_US (15 * YEAR_US)

/* Clocks that were never set start in 1970, 1980 or 2000, and 2099 stands for "never". */
#define LIKELY_FROM_US ((2001 - 1970) * YEAR_US)
#define LIKELY_UNTIL_US ((2090 - 1970) * YEAR_US)

#define MIN_PILE_EVENTS 10

int64_t hxs_events_in(const hxs_window *windows, size_t first, size_t end) {
    int64_t events = 0;
    while (first < end)
        events += windows[first++].events;
    return events;
}

static int64_t gap_before(const hxs_window *windows, size_t n) {
    return windows[n].first_us - windows[n - 1].last_us;
}

/* Keeps the era with the most events. One whose clocks run in a likely year needs only 1%, and
 * then the others like it are kept too, since any of them may hold the peak. */
static void find_era(const hxs_window *windows, size_t *first, size_t *end) {
    int64_t best = 0;
    bool best_is_likely = false;
    size_t likely_first = *end, likely_end = 0;
    for (size_t low = *first, high, all = *end; low < all; low = high) {
        for (high = low + 1; high < all && gap_before(windows, high) <= ERA_GAP_US;)
            high++;
        int64_t from_us = windows[low].first_us, until_us = windows[high - 1].last_us;
        bool likely = from_us < until_us && until_us >= LIKELY_FROM_US && from_us < LIKELY_UNTIL_US;
        int64_t weight = hxs_events_in(windows, low, high) * (likely ? 100 : 1);
        if (likely) {
            likely_first = HXS_MIN(likely_first, low);
            likely_end = high;
        }
        if (weight > best) {
            best = weight;
            best_is_likely = likely;
            *first = low;
            *end = high;
        }
    }
    if (best_is_likely) {
        *first = likely_first;
        *end = likely_end;
    }
}

/* Within its era, the body grows from the median event. It stops at a gap of over a month, and
 * longer than itself, with at most 1% of the events beyond. */
void hxs_find_body(const hxs_window *windows, size_t *first, size_t *end) {
    find_era(windows, first, end);
    int64_t total = hxs_events_in(windows, *first, *end), before = 0;
    if (total == 0)
        return;
    int64_t few = total < 8 ? 0 : HXS_MAX(total / 100, 1);
    size_t low = *first;
    while (2 * (before + windows[low].events) <= total)
        before += windows[low++].events;
    size_t high = low + 1;
    int64_t after = total - before - windows[low].events;
    for (;;) {
        int64_t gap = HXS_MAX(STRAY_GAP_US, windows[high - 1].last_us - windows[low].first_us);
        if (low > *first && (gap_before(windows, low) <= gap || before > few))
            before -= windows[--low].events;
        else if (high < *end && (gap_before(windows, high) <= gap || after > few))
            after -= windows[high++].events;
        else
            break;
    }
    *first = low;
    *end = high;
}

/* The longest step that some windows' times all lie on. Starts zeroed. */
typedef struct {
    const hxs_window *first, *last;
    int64_t step_us;
} ruler;

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void measure(ruler *steps, const hxs_window *window) {
    steps->first = steps->first ? steps->first : window;
    steps->last = window;
    steps->step_us = common_divisor(window->first_us - steps->first->first_us, steps->step_us);
    steps->step_us = common_divisor(window->last_us - steps->first->first_us, steps->step_us);
}

static hxs_rounding rounding_on(const ruler *steps) {
    if (steps->step_us == 0)
        return (hxs_rounding){0};
    /* Any two times are one step apart, so two alone must also look rounded. */
    int64_t first_us = steps->first->first_us;
    bool chance = steps->last->last_us - first_us == steps->step_us && first_us % steps->step_us;
    return (hxs_rounding){chance ? 0 : steps->step_us, steps->first->start_us};
}

/* The step between timestamps, if no window holds more than two of them. Windows of up to `few`
 * events are passed over, as long as that leaves 99% of the events. */
static hxs_rounding common_step(const hxs_window *windows, size_t count, int64_t few) {
    ruler steps = {0};
    int64_t spare = hxs_events_in(windows, 0, count) / 100;
    for (const hxs_window *window = windows; window < windows + count; window++) {
        if (window->events <= few)
            spare -= window->events;
        else if (window->varied)
            return (hxs_rounding){0};
        else
            measure(&steps, window);
    }
    return spare < 0 ? (hxs_rounding){0} : rounding_on(&steps);
}

/* Longer steps are a timetable's, such as changes of shift. */
static bool is_clock_step(const hxs_rounding *rounding) {
    return rounding->step_us <= HOUR_US ||
           (rounding->step_us == DAY_US && rounding->origin_us % DAY_US == 0);
}

/* Rounded timestamps among fine ones show as piles: a window's first instant outweighs its rest.
 * A real burst can look the same, so piles count only if they come at a third of all steps. */
static hxs_rounding step_of_piles(const hxs_window *windows, size_t count, int64_t window_us) {
    ruler steps = {0};
    int64_t piles = 0;
    for (const hxs_window *window = windows; window < windows + count; window++) {
        bool has_rest = window + 1 < windows + count && window[1].start_us == window->start_us;
        if (window->last_us == window->start_us && window->events >= MIN_PILE_EVENTS &&
            (!has_rest || window->events > window[1].events)) {
            measure(&steps, window);
            piles++;
        }
    }
    hxs_rounding found = rounding_on(&steps);
    if (found.step_us == 0 || found.step_us == window_us || !is_clock_step(&found) ||
        3 * piles < (windows[count - 1].last_us - windows[0].first_us) / found.step_us)
        return (hxs_rounding){0};
    found.is_partial = true;
    return found;
}

hxs_rounding hxs_rounding_of(const hxs_window *windows, size_t count, int64_t window_us) {
    hxs_rounding found = common_step(windows, count, 0);
    if (2 * found.step_us > window_us)
        return found;

    /* A few finely stamped rows must not hide that all the others are rounded. */
    int64_t most = 0;
    for (size_t n = 0; n < count; n++)
        most = HXS_MAX(most, windows[n].events);
    found = common_step(windows, count, most / 100);
    if (2 * found.step_us > window_us)
        return found;

    /* With so few instants in a window, its first can outweigh the rest by chance. */
    return 4 * found.step_us > window_us ? (hxs_rounding){0}
                                         : step_of_piles(windows, count, window_us);
}

bool hxs_is_on_step(const hxs_rounding *rounding, const hxs_window *window) {
    return (window->last_us - rounding->origin_us) % rounding->step_us == 0;
}
