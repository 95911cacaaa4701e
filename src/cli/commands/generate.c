#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/save.h"
#include "cli/traffic.h"
#include "source/duckdb.h"

#define MAX_ASSETS 50000000
#define MAX_DURATION_US (3660 * 86400 * HXS_US_PER_S)
#define YEAR_9000_US (221845392000 * HXS_US_PER_S)

typedef struct {
    traffic_options traffic;
    const char *shape, *centre, *hot_place, *format, *output;
} arguments;

/* What goes round the five values of a row. */
typedef struct {
    const char *header;
    const char *before_id, *before_asset, *before_time, *before_lat, *before_lon, *end;
} text_format;

static const text_format csv = {
    "event_id,vehicle_id,timestamp,latitude,longitude\n", "e", ",v", ",", "Z,", ",", "\n"};
static const text_format json_lines = {"",
                                       "{\"event_id\":\"e",
                                       "\",\"vehicle_id\":\"v",
                                       "\",\"timestamp\":\"",
                                       "Z\",\"latitude\":",
                                       ",\"longitude\":",
                                       "}\n"};

static char *put_text(char *at, const char *text) {
    while (*text)
        *at++ = *text++;
    return at;
}

static inline char *put_digits(char *at, uint64_t value, unsigned base, int least_digits) {
    int count = 1;
    for (uint64_t rest = value; rest >= base; rest /= base)
        count++;
    count = HXS_MAX(count, least_digits);
    for (int i = count - 1; i >= 0; i--, value /= base)
        at[i] = "0123456789abcdef"[value % base];
    return at + count;
}

/* Six decimals, a tenth of a metre. printf() would take most of the command's time. */
static char *put_degrees(char *at, double degrees) {
    uint64_t millionths = (uint64_t)llrint(fabs(degrees) * 1e6);
    if (degrees < 0 && millionths > 0)
        *at++ = '-';
    at = put_digits(at, millionths / 1000000, 10, 1);
    *at++ = '.';
    return put_digits(at, millionths % 1000000, 10, 6);
}

/* The text of the last minute seen, since the calendar is slow. */
typedef struct {
    int64_t minute;
    char text[HXS_TIME_SIZE];
} minute_text;

static char *put_time(char *at, minute_text *last, int64_t time_us) {
    const size_t minute_length = sizeof "2026-01-05T08:00:" - 1;
    uint64_t time_ms = (uint64_t)time_us / 1000;
    if (last->minute != (int64_t)(time_ms / 60000)) {
        last->minute = (int64_t)(time_ms / 60000);
        hxs_time_format(last->text, time_us);
    }
    at = put_digits(mempcpy(at, last->text, minute_length), time_ms / 1000 % 60, 10, 2);
    *at++ = '.';
    return put_digits(at, time_ms % 1000, 10, 3);
}

static hxs_status write_text(FILE *out, const traffic_options *options, const text_format *format,
                             hxs_error *err) {
    enum { CHUNK_BYTES = 1 << 16, MAX_ROW_BYTES = 256 };
    HXS_AUTO(traffic_free) traffic *model = NULL;
    HXS_TRY(traffic_new(&model, options, err));
    char chunk[CHUNK_BYTES + MAX_ROW_BYTES], *at = put_text(chunk, format->header);
    minute_text last = {.minute = -1};
    double rows = 0, all_rows = (double)options->events * (1 + options->retry_share);
    for (bool more = true; more && !ferror(out); at = chunk) {
        traffic_event event;
        for (; at < chunk + CHUNK_BYTES && (more = traffic_next(model, &event)); rows++) {
            at = put_digits(put_text(at, format->before_id), event.id, 16, 16);
            at = put_digits(put_text(at, format->before_asset), (uint64_t)event.asset, 10, 5);
            at = put_time(put_text(at, format->before_time), &last, event.time_us);
            at = put_degrees(put_text(at, format->before_lat), event.place.lat_deg);
            at = put_degrees(put_text(at, format->before_lon), event.place.lon_deg);
            at = put_text(at, format->end);
        }
        size_t size = (size_t)(at - chunk);
        if (out == stdout)
            HXS_TRY(cli_write((hxs_span){chunk, size}, err));
        else if (fwrite(chunk, 1, size, out) == size)
            cli_progress(rows / all_rows, "generating");
    }
    return HXS_OK;
}

/* By way of CSV, so that every format holds exactly the same values. DuckDB sees only descriptors,
 * so it takes no name for a pattern, a URL or SQL. */
static hxs_status convert_to_parquet(FILE *out, FILE *text, hxs_error *err) {
    char sql[512];
    snprintf(sql, sizeof sql,
             "COPY (FROM read_csv('/dev/fd/%d', header = true, auto_detect = false, columns = "
             "{event_id: VARCHAR, vehicle_id: VARCHAR, timestamp: TIMESTAMPTZ, latitude: DOUBLE, "
             "longitude: DOUBLE})) TO '/dev/fd/%d' (FORMAT parquet, USE_TMP_FILE false)",
             fileno(text), fileno(out));
    HXS_AUTO(duckdb_stop) duckdb *database = NULL;
    HXS_TRY(duckdb_start(&database, 0, err));
    return duckdb_run(database, sql, err);
}

static hxs_status write_parquet(FILE *out, const traffic_options *options, hxs_error *err) {
    int descriptor = hxs_temp_file();
    FILE *text = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    hxs_status status = text ? write_text(text, options, &csv, err) : HXS_OK;
    if (!text || fflush(text) != 0 || ferror(text))
        status = HXS_FAIL(err, HXS_ERR_IO, "cannot write a temporary file in %s: %s; set TMPDIR",
                          hxs_temp_folder(), strerror(errno));
    if (status == HXS_OK)
        status = convert_to_parquet(out, text, err);
    if (text)
        fclose(text);
    return status;
}

/* Parquet, if `format` is NULL. */
static hxs_status write_file(const char *path, const traffic_options *options,
                             const text_format *format, hxs_error *err) {
    FILE *out = fopen(path, "w");
    if (!out)
        return HXS_FAIL(err, HXS_ERR_INPUT, "cannot create %s: %s", path, strerror(errno));
    hxs_status status =
        format ? write_text(out, options, format, err) : write_parquet(out, options, err);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed)
        return cli_save_failed(path, errno, err);
    if (status != HXS_OK) {
        cli_save_failed(path, 0, NULL);
        hxs_error_prefix(err, "%s", path);
    }
    return status;
}

static hxs_status write_output(const arguments *args, hxs_error *err) {
    const char *path = args->output && strcmp(args->output, "-") != 0 ? args->output : NULL;
    const char *dot = path ? strrchr(basename(path), '.') : NULL;
    const char *name = args->format ? args->format : dot ? dot + 1 : "csv";
    if (strcasecmp(name, "parquet") == 0)
        return path ? write_file(path, &args->traffic, NULL, err)
                    : HXS_FAIL(err, HXS_ERR_INPUT,
                               "Parquet needs a file: add --output FILE.parquet");
    const text_format *format = strcasecmp(name, "csv") == 0 ? &csv : NULL;
    if (strcasecmp(name, "jsonl") == 0 || strcasecmp(name, "ndjson") == 0)
        format = &json_lines;
    if (!format)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "cannot write the format '%s'; use --format csv, jsonl or parquet", name);
    return path ? write_file(path, &args->traffic, format, err)
                : write_text(stdout, &args->traffic, format, err);
}

static hxs_status parse_place(traffic_place *place, const char *flag, const char *text,
                              hxs_error *err) {
    char *comma, *end = NULL;
    place->lat_deg = strtod(text, &comma);
    if (comma != text && *comma == ',')
        place->lon_deg = strtod(comma + 1, &end);
    if (!end || end == comma + 1 || *end || !hxs_position_is_valid(place->lat_deg, place->lon_deg))
        return HXS_FAIL(err, HXS_ERR_INPUT, "--%s takes LAT,LON such as 52.52,13.405, not '%s'",
                        flag, text);
    return HXS_OK;
}

static const char *problem_with(const arguments *args) {
    const traffic_options *o = &args->traffic;
    if (!o->ships && strcmp(args->shape, "city") != 0)
        return "--shape takes city or ships";
    if (o->assets < 1 || o->assets > MAX_ASSETS || o->hot_assets < 1 || o->hot_assets > MAX_ASSETS)
        return "--assets and --hot-assets take 1 to 50,000,000";
    if (o->hot_share > 1 || o->retry_share > 1)
        return "--hot-share and --retries take a share of at most 1, such as 0.4";
    if (o->hot_share == 0 && (args->hot_place || o->hot_radius_m))
        return "a terminal needs its share of the events: add --hot-share 0.4";
    if (o->radius_km > 10000 || o->hot_radius_m > 10000000)
        return "a radius can be at most 10,000 km; for the whole globe use --shape ships";
    if (o->duration_us < 1 || o->duration_us > MAX_DURATION_US)
        return "--duration must be above 0 and at most ten years";
    if (o->start_us < 0 || o->start_us > YEAR_9000_US)
        return "--start must lie between the years 1970 and 9000";
    return NULL;
}

static hxs_status generate(arguments *args, hxs_error *err) {
    traffic_options *o = &args->traffic;
    o->ships = strcmp(args->shape, "ships") == 0;
    const char *problem = problem_with(args);
    if (problem)
        return HXS_FAIL(err, HXS_ERR_INPUT, "%s", problem);
    HXS_TRY(parse_place(&o->centre, "centre", args->centre, err));
    o->hot_place = o->centre;
    if (args->hot_place)
        HXS_TRY(parse_place(&o->hot_place, "hot-at", args->hot_place, err));
    return write_output(args, err);
}

static int run(void *args, text_list operands) {
    (void)operands;
    hxs_error err;
    return cli_exit_code(generate(args, &err), &err);
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"events", "N", OPTION_COUNT, AT(traffic.events), "distinct events (default 1000000)", 'n'},
    {"assets", "N", OPTION_COUNT, AT(traffic.assets), "vehicles or ships (default 5000)"},
    {"start", "T", OPTION_TIME, AT(traffic.start_us), "when (default 2026-01-05T00:00:00Z)"},
    {"duration", "D", OPTION_DURATION, AT(traffic.duration_us), "for how long (default 24h)"},
    {"shape", "city|ships", OPTION_TEXT, AT(shape), "a city (default), or ports round the globe"},
    {"centre", "LAT,LON", OPTION_TEXT, AT(centre), "the city's centre (default 52.52,13.405)"},
    {"radius", "KM", OPTION_NUMBER, AT(traffic.radius_km), "the city's radius (default 15)"},
    {"hot-share", "F", OPTION_NUMBER, AT(traffic.hot_share), "the share that a terminal sends"},
    {"hot-radius", "METRES", OPTION_COUNT, AT(traffic.hot_radius_m), "its radius (default 0)"},
    {"hot-at", "LAT,LON", OPTION_TEXT, AT(hot_place), "its place (default: the centre)"},
    {"hot-assets", "N", OPTION_COUNT, AT(traffic.hot_assets), "its own assets (default 500)"},
    {"retries", "F", OPTION_NUMBER, AT(traffic.retry_share), "add F repeated rows for each event"},
    {"seed", "N", OPTION_COUNT, AT(traffic.seed), "the same seed gives the same rows (default 1)"},
    {"format", "FORMAT", OPTION_TEXT, AT(format), "csv, jsonl or parquet (default: by extension)"},
    {"output", "FILE", OPTION_TEXT, AT(output), "write here instead of to standard output", 'o'},
    {0},
};

const cli_command generate_command = {
    .name = "generate",
    .summary = "Write synthetic fleet traffic to try things on",
    .about = "Rows have event_id, vehicle_id, timestamp, latitude and longitude, in time order.\n"
             "A city has rush hours at 08:00 and 17:30 UTC. Ships sail all day and ignore land.",
    .example = "hexshift generate --events 100000 --output day.parquet\n"
               "hexshift generate --duration 60s --hot-share 0.4 --hot-radius 100 | "
               "hexshift profile - # exits 3",
    .groups = (const cli_group[]){{options, 0}, {0}},
    .defaults = &(const arguments){.traffic = {.seed = 1,
                                               .events = 1000000,
                                               .assets = 5000,
                                               .start_us = 1767571200 * HXS_US_PER_S,
                                               .duration_us = 86400 * HXS_US_PER_S,
                                               .radius_km = 15,
                                               .hot_assets = 500},
                                   .shape = "city",
                                   .centre = "52.52,13.405"},
    .size = sizeof(arguments),
    .run = run,
};
