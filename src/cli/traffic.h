/* Synthetic traffic: assets that travel between hubs and report where they are. */
#ifndef HXS_CLI_TRAFFIC_H
#define HXS_CLI_TRAFFIC_H

#include "base/base.h"

typedef struct {
    double lat_deg, lon_deg;
} traffic_place;

typedef struct {
    int64_t seed;
    int64_t events; /* distinct ones; retries come on top */
    int64_t assets;
    int64_t start_us, duration_us;
    bool ships; /* between ports all over the globe, round the clock, instead of in a city */
    traffic_place centre;
    double radius_km;

    /* A terminal, with assets of its own. A radius of 0 makes it one point. */
    double hot_share;
    traffic_place hot_place;
    int64_t hot_radius_m;
    int64_t hot_assets;

    double retry_share;
} traffic_options;

typedef struct {
    uint64_t id;
    int64_t asset;
    int64_t time_us;
    traffic_place place;
} traffic_event;

typedef struct traffic traffic;

hxs_status traffic_new(traffic **out, const traffic_options *options, hxs_error *err);
void traffic_free(traffic **model);

/* False at the end. Events come in time order, except that a retry repeats a recent one. */
bool traffic_next(traffic *model, traffic_event *event);

#endif
