/* Per-cell rates for mapping tools. */
#include <hexshift/report.h>

#include <h3/h3api.h>
#include <math.h>

#include "base/buffer.h"
#include "base/decimal.h"
#include "base/timestamp.h"
#include "layout/cell_text.h"
#include "profile/jobs.h"

enum { SHARE_CELLS = 4096, ROUND_SHARES = 32 };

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

static void add_text(hxs_buffer *text, const char *more) {
    hxs_buffer_add(text, more, strlen(more));
}

static void add_count(hxs_buffer *text, int64_t count) {
    char room[HXS_DECIMAL_SIZE];
    hxs_span digits = hxs_decimal(room, (uint64_t)count);
    hxs_buffer_add(text, digits.data, digits.size);
}

/* printf() is slow, and would write a decimal comma in a program that has set such a locale. */
static void add_decimal(hxs_buffer *text, double value) {
    const uint64_t scale = 1000000000;
    double size = HXS_MIN(fabs(value), 1e18);
    uint64_t whole = (uint64_t)size,
             fraction = (uint64_t)llround((size - (double)whole) * (double)scale);
    if (value < 0)
        add_text(text, "-");
    add_count(text, (int64_t)(whole + fraction / scale));

    /* A leading 1 keeps the fraction's zeros, and then gives its place to the point. */
    char room[HXS_DECIMAL_SIZE];
    hxs_span digits = hxs_decimal(room, scale + fraction % scale);
    room[sizeof room - digits.size] = '.';
    while (digits.size > 2 && digits.data[digits.size - 1] == '0')
        digits.size--;
    hxs_buffer_add(text, digits.data, digits.size);
}

typedef void cell_writer(hxs_buffer *text, const hxs_profile_result *result,
                         const hxs_cell_load *load);

/* Some cells for each core to write, which are then joined in order. */
typedef struct {
    const hxs_profile_result *result;
    cell_writer *write;
    const hxs_cell_load *cells;
    size_t count;
    hxs_buffer texts[ROUND_SHARES];
} writing;

static void free_writing(writing *job) {
    for (size_t share = 0; share < ROUND_SHARES; share++)
        hxs_buffer_free(&job->texts[share]);
}

static hxs_status write_share(void *context, size_t share, hxs_error *err) {
    writing *job = context;
    hxs_buffer text = job->texts[share]; /* its neighbours share a cache line */
    text.size = 0;
    for (size_t n = share * SHARE_CELLS; n < HXS_MIN(job->count, (share + 1) * SHARE_CELLS); n++)
        job->write(&text, job->result, &job->cells[n]);
    job->texts[share] = text;
    return hxs_buffer_status(&text, err);
}

static hxs_status add_cells(hxs_buffer *text, const hxs_profile_result *result, int resolution,
                            cell_writer *write, hxs_error *err) {
    const hxs_resolution_profile *row;
    HXS_TRY(find_row(&row, result, resolution, err));
    HXS_AUTO(free_writing) writing job = {result, write, row->cells};
    for (size_t left = (size_t)row->active_cells; left > 0;
         left -= job.count, job.cells += job.count) {
        job.count = HXS_MIN(left, (size_t)ROUND_SHARES * SHARE_CELLS);
        size_t shares = (job.count + SHARE_CELLS - 1) / SHARE_CELLS;
        HXS_TRY(hxs_run_jobs(write_share, &job, shares,
                             hxs_threads_or_cores(result->options.threads), err));
        for (size_t share = 0; share < shares; share++)
            hxs_buffer_add(text, job.texts[share].data, job.texts[share].size);
        HXS_TRY(hxs_buffer_status(text, err));
    }
    return HXS_OK;
}

static double mean_rate(const hxs_profile_result *result, const hxs_cell_load *load) {
    return (double)load->events * result->options.scale * 1e6 / (double)result->span_us;
}

/* A cell's six values, each behind its label. The last label is left out without a time. */
static void add_values(hxs_buffer *text, const char *const labels[6],
                       const hxs_profile_result *result, const hxs_cell_load *load) {
    add_text(text, labels[0]);
    add_text(text, HXS_CELL(load->cell));
    add_text(text, labels[1]);
    add_count(text, hxs_cell_resolution(load->cell));
    add_text(text, labels[2]);
    add_count(text, load->events);
    add_text(text, labels[3]);
    add_decimal(text, load->peak_rate);
    add_text(text, labels[4]);
    add_decimal(text, mean_rate(result, load));
    if (load->peak_time_us != HXS_NO_TIME) {
        add_text(text, labels[5]);
        add_text(text, HXS_TIME(load->peak_time_us));
    }
}

static void add_line(hxs_buffer *text, const hxs_profile_result *result,
                     const hxs_cell_load *load) {
    static const char *const commas[] = {"", ",", ",", ",", ",", ","};
    add_values(text, commas, result, load);
    add_text(text, load->peak_time_us == HXS_NO_TIME ? ",\n" : "\n");
}

hxs_status hxs_profile_to_csv(char **out, const hxs_profile_result *result, int resolution,
                              hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    /* kepler.gl makes an H3 layer of a column with this name. */
    add_text(&text, "hex_id,resolution,events,peak_rate,mean_rate,peak_time\n");
    HXS_TRY(add_cells(&text, result, resolution, add_line, err));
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
        add_text(text, i == 0 ? "[[[" : "],[");
        add_decimal(text, at.lon + shift_deg);
        add_text(text, ",");
        add_decimal(text, at.lat);
    }
    add_text(text, "]]]");
}

/* RFC 7946 has a shape that crosses the antimeridian cut in two there. */
static void add_geometry(hxs_buffer *text, hxs_cell cell) {
    ring whole = ring_of(cell);
    double crossed = 0;
    for (size_t i = 0; i < whole.count; i++)
        if (fabs(whole.corners[i].lon) > 180)
            crossed = copysign(180, whole.corners[i].lon);
    add_text(text, crossed != 0 ? "{\"type\":\"MultiPolygon\"" : "{\"type\":\"Polygon\"");
    add_text(text, ",\"coordinates\":");
    if (crossed == 0) {
        add_polygon(text, &whole, 0);
        add_text(text, "}");
        return;
    }
    ring near = cut(&whole, crossed, crossed / 180), far = cut(&whole, crossed, -crossed / 180);
    add_text(text, "[");
    add_polygon(text, &near, 0);
    add_text(text, ",");
    add_polygon(text, &far, -2 * crossed);
    add_text(text, "]}");
}

static void add_feature(hxs_buffer *text, const hxs_profile_result *result,
                        const hxs_cell_load *load) {
    static const char *const names[] = {
        "\"cell\":\"",     "\",\"resolution\":", ",\"events\":",
        ",\"peak_rate\":", ",\"mean_rate\":",    ",\"peak_time\":\""};
    add_text(text, "\n{\"type\":\"Feature\",\"properties\":{");
    add_values(text, names, result, load);
    add_text(text, load->peak_time_us == HXS_NO_TIME ? "" : "\"");
    add_text(text, "},\"geometry\":");
    add_geometry(text, load->cell);
    add_text(text, "},");
}

hxs_status hxs_profile_to_geojson(char **out, const hxs_profile_result *result, int resolution,
                                  hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    add_text(&text, "{\"type\":\"FeatureCollection\",\"features\":[");
    HXS_TRY(add_cells(&text, result, resolution, add_feature, err));
    text.size -= text.size > 0 && text.data[text.size - 1] == ',';
    add_text(&text, "\n]}\n");
    return hxs_buffer_take(out, &text, err);
}
