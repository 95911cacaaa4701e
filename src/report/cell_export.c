/* Per-cell rates for mapping tools. */
#include <hexshift/report.h>

#include <h3/h3api.h>
#include <math.h>

#include "base/buffer.h"
#include "base/timestamp.h"
#include "layout/cell_text.h"

static hxs_status find_row(const hxs_resolution_profile **out, const hxs_profile_result *result,
                           int resolution, hxs_error *err) {
    int wanted = resolution != HXS_NO_RESOLUTION ? resolution : result->recommendation.resolution;
    *out = NULL;
    for (size_t i = 0; i < result->resolution_count; i++)
        if (result->resolutions[i].resolution == wanted || wanted == HXS_NO_RESOLUTION)
            *out = &result->resolutions[i];
    if (!*out)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "resolution %d was not profiled; add it to the resolutions", wanted);
    if (!(*out)->cells)
        return HXS_FAIL(err, HXS_ERR_INPUT, "this profile has no cells; make it with keep_cells");
    return HXS_OK;
}

/* printf() would write a decimal comma in a program that has set such a locale. */
static void add_decimal(hxs_buffer *text, double value) {
    const uint64_t scale = 1000000000;
    double whole = floor(fabs(value));
    uint64_t fraction = (uint64_t)llround((fabs(value) - whole) * (double)scale);
    char digits[] = ".000000000";
    size_t length = 2;
    for (size_t at = sizeof digits - 2, rest = fraction % scale; at > 0; at--, rest /= 10) {
        digits[at] = (char)('0' + rest % 10);
        length = rest % 10 ? HXS_MAX(length, at + 1) : length;
    }
    hxs_buffer_printf(text, "%s%llu%.*s", value < 0 ? "-" : "",
                      (unsigned long long)fmin(whole, 1e18) + fraction / scale, (int)length,
                      digits);
}

static double mean_rate(const hxs_profile_result *result, const hxs_cell_load *load) {
    return (double)load->events * result->options.scale * 1e6 / (double)result->span_us;
}

hxs_status hxs_profile_to_csv(char **out, const hxs_profile_result *result, int resolution,
                              hxs_error *err) {
    const hxs_resolution_profile *row;
    HXS_TRY(find_row(&row, result, resolution, err));
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    /* kepler.gl makes an H3 layer of a column with this name. */
    hxs_buffer_printf(&text, "hex_id,resolution,events,peak_rate,mean_rate,peak_time\n");
    for (const hxs_cell_load *load = row->cells; load < row->cells + row->active_cells; load++) {
        char name[HXS_CELL_SIZE], time[HXS_TIME_SIZE] = "";
        if (load->peak_time_us != HXS_NO_TIME)
            hxs_time_format(time, load->peak_time_us);
        hxs_buffer_printf(&text, "%s,%d,%lld,", hxs_cell_format(name, load->cell), row->resolution,
                          (long long)load->events);
        add_decimal(&text, load->peak_rate);
        hxs_buffer_add(&text, ",", 1);
        add_decimal(&text, mean_rate(result, load));
        hxs_buffer_printf(&text, ",%s\n", time);
    }
    return hxs_buffer_take(out, &text, err);
}

/* In degrees, anticlockwise, with longitudes that run on past 180 instead of jumping. */
typedef struct {
    size_t count;
    struct corner {
        double lon, lat;
    } corners[2 * MAX_CELL_BNDRY_VERTS];
} ring;

static ring ring_of(hxs_cell cell) {
    CellBoundary boundary = {0};
    cellToBoundary(cell, &boundary);
    ring r = {0};
    for (int i = 0; i < boundary.numVerts; i++) {
        double lon = radsToDegs(boundary.verts[i].lng);
        if (i > 0)
            lon += 360 * round((r.corners[i - 1].lon - lon) / 360);
        r.corners[r.count++] = (struct corner){lon, radsToDegs(boundary.verts[i].lat)};
    }
    /* A cell round a pole ends a whole turn from its start, and is closed by way of the pole. */
    struct corner first = r.corners[0];
    double turn = r.count ? 360 * round((r.corners[r.count - 1].lon - first.lon) / 360) : 0;
    if (turn != 0) {
        r.corners[r.count++] = (struct corner){first.lon + turn, first.lat};
        r.corners[r.count++] = (struct corner){first.lon + turn, copysign(90, first.lat)};
        r.corners[r.count++] = (struct corner){first.lon, copysign(90, first.lat)};
    }
    return r;
}

/* The part west of the meridian for a `side` of 1, or east of it for -1. */
static ring cut(const ring *whole, double meridian, double side) {
    ring part = {0};
    for (size_t i = 0; i < whole->count; i++) {
        struct corner a = whole->corners[i], b = whole->corners[(i + 1) % whole->count];
        bool keep_a = (meridian - a.lon) * side >= 0, keep_b = (meridian - b.lon) * side >= 0;
        if (keep_a)
            part.corners[part.count++] = a;
        if (keep_a != keep_b)
            part.corners[part.count++] = (struct corner){
                meridian, a.lat + (b.lat - a.lat) * (meridian - a.lon) / (b.lon - a.lon)};
    }
    return part;
}

static void add_polygon(hxs_buffer *text, const ring *r, double shift_deg) {
    for (size_t i = 0; i <= r->count; i++) {
        struct corner at = r->corners[i < r->count ? i : 0];
        hxs_buffer_add(text, i == 0 ? "[[[" : "],[", 3);
        add_decimal(text, at.lon + shift_deg);
        hxs_buffer_add(text, ",", 1);
        add_decimal(text, at.lat);
    }
    hxs_buffer_add(text, "]]]", 3);
}

/* RFC 7946 has a shape that crosses the antimeridian cut in two there. */
static void add_geometry(hxs_buffer *text, hxs_cell cell) {
    ring whole = ring_of(cell);
    double crossed = 0;
    for (size_t i = 0; i < whole.count; i++)
        if (fabs(whole.corners[i].lon) > 180)
            crossed = copysign(180, whole.corners[i].lon);
    hxs_buffer_printf(
        text, "{\"type\":\"%s\",\"coordinates\":", crossed != 0 ? "MultiPolygon" : "Polygon");
    if (crossed == 0) {
        add_polygon(text, &whole, 0);
        hxs_buffer_add(text, "}", 1);
        return;
    }
    ring near = cut(&whole, crossed, crossed / 180), far = cut(&whole, crossed, -crossed / 180);
    hxs_buffer_add(text, "[", 1);
    add_polygon(text, &near, 0);
    hxs_buffer_add(text, ",", 1);
    add_polygon(text, &far, -2 * crossed);
    hxs_buffer_add(text, "]}", 2);
}

static void add_feature(hxs_buffer *text, const hxs_profile_result *result,
                        const hxs_cell_load *load) {
    char name[HXS_CELL_SIZE], time[HXS_TIME_SIZE];
    hxs_buffer_printf(text,
                      "{\"type\":\"Feature\",\"properties\":{\"cell\":\"%s\",\"resolution\":%d,"
                      "\"events\":%lld,\"peak_rate\":",
                      hxs_cell_format(name, load->cell), hxs_cell_resolution(load->cell),
                      (long long)load->events);
    add_decimal(text, load->peak_rate);
    hxs_buffer_printf(text, ",\"mean_rate\":");
    add_decimal(text, mean_rate(result, load));
    if (load->peak_time_us != HXS_NO_TIME)
        hxs_buffer_printf(text, ",\"peak_time\":\"%s\"", hxs_time_format(time, load->peak_time_us));
    hxs_buffer_printf(text, "},\"geometry\":");
    add_geometry(text, load->cell);
    hxs_buffer_add(text, "}", 1);
}

hxs_status hxs_profile_to_geojson(char **out, const hxs_profile_result *result, int resolution,
                                  hxs_error *err) {
    const hxs_resolution_profile *row;
    HXS_TRY(find_row(&row, result, resolution, err));
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    hxs_buffer_printf(&text, "{\"type\":\"FeatureCollection\",\"features\":[");
    for (int64_t i = 0; i < row->active_cells; i++) {
        hxs_buffer_printf(&text, "%s\n", i > 0 ? "," : "");
        add_feature(&text, result, &row->cells[i]);
    }
    hxs_buffer_printf(&text, "\n]}\n");
    return hxs_buffer_take(out, &text, err);
}
