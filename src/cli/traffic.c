#include "cli/traffic.h"

#include <math.h>

#define EARTH_RADIUS_M 6371007.0
#define RADIANS_PER_DEGREE (M_PI / 180)
#define MINUTE_US (60 * HXS_US_PER_S)

enum { HUBS = 96, RECENT_EVENTS = 64, MINUTES_PER_DAY = 1440 };

typedef struct {
    double x, y, z;
} vector;

/* An asset travels from `depart_us` to `arrive_us`, then waits until `leave_us`. */
typedef struct {
    vector from, to;
    int64_t depart_us, arrive_us, leave_us;
} trip;

/* Assets that behave alike. */
typedef struct {
    vector hubs[HUBS];
    size_t hub_count;
    double spread_m; /* of stops round a hub */
    bool even;       /* stops fill that disc evenly, instead of thinning out beyond it */
    double speed_m_per_s, stop_s;
    int64_t first_asset, asset_count;
} fleet;

struct traffic {
    traffic_options options;
    uint64_t random, first_id;
    fleet roaming, terminal;
    trip *trips;

    /* The clock: each event takes an equal part of the area under the day's curve. */
    double activity[MINUTES_PER_DAY];
    double area_per_event, area_before_minute;
    int64_t minute_start_us;

    int64_t made, made_hot, retried;
    traffic_event recent[RECENT_EVENTS];
};

static double uniform(traffic *t) {
    return hxs_random_unit(&t->random);
}

static int64_t below(traffic *t, int64_t bound) {
    return (int64_t)(uniform(t) * (double)bound);
}

static vector vector_of(traffic_place place) {
    double lat = place.lat_deg * RADIANS_PER_DEGREE, lon = place.lon_deg * RADIANS_PER_DEGREE;
    return (vector){cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)};
}

static traffic_place place_of(vector v) {
    return (traffic_place){atan2(v.z, sqrt(v.x * v.x + v.y * v.y)) / RADIANS_PER_DEGREE,
                           atan2(v.y, v.x) / RADIANS_PER_DEGREE};
}

static vector blend(vector a, double of_a, vector b, double of_b) {
    return (vector){a.x * of_a + b.x * of_b, a.y * of_a + b.y * of_b, a.z * of_a + b.z * of_b};
}

static double chord_m(vector a, vector b) {
    vector gap = blend(a, 1, b, -1);
    return sqrt(gap.x * gap.x + gap.y * gap.y + gap.z * gap.z) * EARTH_RADIUS_M;
}

/* The place at that distance, in a random direction. */
static vector away_from(traffic *t, vector v, double distance_m) {
    double lon = atan2(v.y, v.x), bearing = 2 * M_PI * uniform(t);
    vector east = {-sin(lon), cos(lon), 0};
    vector north = {-v.z * east.y, v.z * east.x, v.x * east.y - v.y * east.x};
    double angle = distance_m / EARTH_RADIUS_M;
    return blend(v, cos(angle), blend(north, cos(bearing), east, sin(bearing)), sin(angle));
}

/* The first hubs are the busiest. Of two, the nearer to `from` wins, which keeps trips local. */
static vector next_stop(traffic *t, const fleet *f, vector from) {
    vector first = f->hubs[(size_t)(pow(uniform(t), 2) * (double)f->hub_count)];
    vector second = f->hubs[(size_t)(pow(uniform(t), 2) * (double)f->hub_count)];
    double spreads = f->even ? sqrt(uniform(t)) : -log(1 - uniform(t));
    return away_from(t, chord_m(from, first) < chord_m(from, second) ? first : second,
                     spreads * f->spread_m);
}

static void begin_trip(traffic *t, const fleet *f, trip *next, int64_t now_us) {
    next->from = next->leave_us == HXS_NO_TIME ? next_stop(t, f, (vector){0}) : next->to;
    next->to = next_stop(t, f, next->from);
    double speed_m_per_s = f->speed_m_per_s * (0.6 + 0.8 * uniform(t));
    int64_t travel_us = 1 + (int64_t)(chord_m(next->from, next->to) / speed_m_per_s * 1e6);
    int64_t whole_us = travel_us + (int64_t)(2e6 * f->stop_s * uniform(t));
    /* An asset that is new, or has long been silent, is found part of the way through. */
    next->depart_us =
        next->leave_us > now_us - whole_us ? next->leave_us : now_us - below(t, whole_us);
    next->arrive_us = next->depart_us + travel_us;
    next->leave_us = next->depart_us + whole_us;
}

static traffic_place locate(traffic *t, const fleet *f, trip *current, int64_t now_us) {
    if (now_us >= current->leave_us)
        begin_trip(t, f, current, now_us);
    double along = fmin(1, (double)(now_us - current->depart_us) /
                               (double)(current->arrive_us - current->depart_us));
    return place_of(blend(current->from, 1 - along, current->to, along));
}

static double bump(double hour, double peak_hour, double width_hours) {
    return exp(-pow((hour - peak_hour) / width_hours, 2) / 2);
}

static double city_activity(double hour) {
    return 0.08 + 0.4 * bump(hour, 13, 4) + 0.9 * bump(hour, 8, 0.8) + 0.6 * bump(hour, 17.5, 1.2);
}

static int64_t minute_end_us(const traffic *t, int64_t start_us) {
    return HXS_MIN((start_us / MINUTE_US + 1) * MINUTE_US,
                   t->options.start_us + t->options.duration_us);
}

static double activity_at(const traffic *t, int64_t time_us) {
    return t->activity[time_us / MINUTE_US % MINUTES_PER_DAY];
}

static void set_clock(traffic *t) {
    for (int minute = 0; minute < MINUTES_PER_DAY; minute++)
        t->activity[minute] = t->options.ships ? 1 : city_activity(minute / 60.0);
    double area = 0;
    t->minute_start_us = t->options.start_us;
    for (int64_t at_us = t->minute_start_us, end_us; (end_us = minute_end_us(t, at_us)) > at_us;
         at_us = end_us)
        area += activity_at(t, at_us) * (double)(end_us - at_us);
    t->area_per_event = area / (double)HXS_MAX(t->options.events, 1);
}

static int64_t next_time_us(traffic *t) {
    double area = ((double)t->made + uniform(t)) * t->area_per_event;
    for (;;) {
        int64_t start_us = t->minute_start_us, end_us = minute_end_us(t, start_us);
        double activity = activity_at(t, start_us);
        int64_t time_us = start_us + (int64_t)((area - t->area_before_minute) / activity);
        if (time_us < end_us || minute_end_us(t, end_us) == end_us)
            return HXS_MIN(time_us, end_us - 1);
        t->area_before_minute += activity * (double)(end_us - start_us);
        t->minute_start_us = end_us;
    }
}

static void place_fleets(traffic *t) {
    const traffic_options *o = &t->options;
    double radius_m = o->radius_km * 1000;
    t->roaming = o->ships ? (fleet){.spread_m = 150e3, .speed_m_per_s = 8, .stop_s = 86400}
                          : (fleet){.spread_m = radius_m / 12, .speed_m_per_s = 9, .stop_s = 180};
    t->roaming.hub_count = HUBS;
    t->roaming.asset_count = o->assets;
    for (size_t i = 0; i < HUBS; i++) {
        if (o->ships) {
            double lat_deg = asin(0.9 * (2 * uniform(t) - 1)) / RADIANS_PER_DEGREE;
            t->roaming.hubs[i] = vector_of((traffic_place){lat_deg, 360 * uniform(t)});
        } else {
            t->roaming.hubs[i] =
                away_from(t, vector_of(o->centre), radius_m * sqrt((double)i / HUBS));
        }
    }
    t->terminal = (fleet){.hubs = {vector_of(o->hot_place)},
                          .hub_count = 1,
                          .spread_m = (double)o->hot_radius_m,
                          .even = true,
                          .speed_m_per_s = 3,
                          .stop_s = 30,
                          .first_asset = o->assets,
                          .asset_count = o->hot_assets};
}

hxs_status traffic_new(traffic **out, const traffic_options *options, hxs_error *err) {
    HXS_TRY(HXS_NEW(*out, 1, err));
    traffic *t = *out;
    t->options = *options;
    t->random = hxs_mix((uint64_t)options->seed);
    /* Another seed or another day is other events, so it must not repeat these ids. */
    t->first_id = hxs_mix(hxs_random(&t->random) + (uint64_t)options->start_us);
    place_fleets(t);
    set_clock(t);
    HXS_TRY(HXS_NEW(t->trips, options->assets + options->hot_assets, err));
    for (int64_t i = 0; i < options->assets + options->hot_assets; i++)
        t->trips[i].leave_us = HXS_NO_TIME;
    return HXS_OK;
}

void traffic_free(traffic **model) {
    if (*model)
        free((*model)->trips);
    free(*model);
}

/* Spreads `share` of the events evenly, so that their number is exact. */
static bool is_due(int64_t done, double share, int64_t events) {
    return (double)done + 0.5 < share * (double)events;
}

bool traffic_next(traffic *t, traffic_event *event) {
    if (is_due(t->retried, t->options.retry_share, t->made)) {
        /* A hash and no draw, so that the events are the same with and without retries. */
        uint64_t choice = hxs_mix(t->first_id - (uint64_t)++t->retried);
        *event = t->recent[choice % (uint64_t)HXS_MIN(t->made, RECENT_EVENTS)];
        return true;
    }
    if (t->made == t->options.events)
        return false;
    bool hot = is_due(t->made_hot, t->options.hot_share, t->made + 1);
    const fleet *f = hot ? &t->terminal : &t->roaming;
    event->id = hxs_mix(t->first_id + (uint64_t)t->made);
    event->asset = f->first_asset + below(t, f->asset_count);
    event->time_us = next_time_us(t);
    event->place = locate(t, f, &t->trips[event->asset], event->time_us);
    t->made_hot += hot;
    t->recent[t->made++ % RECENT_EVENTS] = *event;
    return true;
}
