#include <hexshift/report.h>

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/profile/reading.h"
#include "cli/save.h"
#include "source/file_list.h"
#include "source/source_report.h"

#define UNSET (-1)

typedef struct {
    source_options source;
    hxs_profile_options profile;
    const char *resolutions, *partitioner, *salt_by;
    int64_t max_cells, duration_us, partitions, consumers;
    const char *html, *geojson, *csv;
    int export_resolution;
    bool json;
} arguments;

static bool read_resolution(long *out, const char **text) {
    char *end;
    bool digit = isdigit((unsigned char)**text);
    *out = strtol(*text, &end, 10);
    *text = end;
    return digit && *out <= HXS_MAX_RESOLUTION;
}

/* "4-10", "8" or "5,7-9". */
static bool parse_resolutions(uint32_t *out, const char *text) {
    for (*out = 0;; text++) {
        long first, last;
        if (!read_resolution(&first, &text))
            return false;
        last = first;
        if (*text == '-') {
            text++;
            if (!read_resolution(&last, &text) || last < first)
                return false;
        }
        *out |= HXS_RESOLUTIONS(first, last);
        if (*text != ',')
            return *text == '\0';
    }
}

static int32_t small_count(int64_t value) {
    return (int32_t)HXS_MIN(HXS_MAX(value, 0), INT32_MAX);
}

static hxs_status refuse_to_overwrite_input(const arguments *args, hxs_error *err) {
    const char *outputs[] = {args->html, args->geojson, args->csv};
    HXS_AUTO(file_list_free) file_list inputs = {0};
    for (size_t n = 0; n < HXS_COUNT_OF(outputs); n++) {
        struct stat output, input;
        if (!outputs[n] || stat(outputs[n], &output) != 0 || !S_ISREG(output.st_mode))
            continue;
        if (!inputs.count && args->source.files.count)
            HXS_TRY(file_list_expand(&inputs, args->source.files, err));
        for (size_t i = 0; i < inputs.count; i++) {
            const listed_file *file = &inputs.items[i];
            const char *path = strcmp(file->path, "-") == 0 ? "/dev/stdin" : file->path;
            if (stat(path, &input) == 0 && input.st_dev == output.st_dev &&
                input.st_ino == output.st_ino)
                return HXS_FAIL(
                    err, HXS_ERR_INPUT,
                    "%s is being profiled, and would be overwritten; write to another file",
                    outputs[n]);
        }
    }
    return HXS_OK;
}

static hxs_status settle_options(arguments *args, hxs_error *err) {
    hxs_profile_options *options = &args->profile;
    if (args->resolutions && !parse_resolutions(&options->resolutions, args->resolutions))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "--resolutions takes numbers from 0 to 15, as in 4-10 or 5,7,9, not \"%s\"",
                        args->resolutions);
    if (args->partitioner)
        HXS_TRY(hxs_partitioner_parse(&options->partitioner, args->partitioner, err));
    const char *zero = args->max_cells == 0     ? "max-cells"
                       : args->duration_us == 0 ? "duration"
                       : args->partitions == 0  ? "partitions"
                       : args->consumers == 0   ? "consumers"
                                                : NULL;
    if (zero)
        return HXS_FAIL(err, HXS_ERR_INPUT, "--%s must be above 0", zero);
    if (args->salt_by)
        args->source.asset = args->salt_by;
    options->limits.max_cells = HXS_MAX(args->max_cells, 0);
    options->duration_us = HXS_MAX(args->duration_us, 0);
    options->partitions = small_count(args->partitions);
    options->consumers = small_count(args->consumers);
    options->threads = small_count(args->source.threads);
    options->keep_cells = args->html || args->geojson || args->csv;
    return refuse_to_overwrite_input(args, err);
}

/* A topic tells what the flags leave open. */
static void learn_from_topic(hxs_profile_options *options, const arguments *args,
                             const source_info *info) {
    if (info->topic_partitions == 0)
        return;
    if (!options->partitions)
        options->partitions = info->topic_partitions;
    if (!args->partitioner && info->topic_partitioner >= 0)
        options->partitioner = (hxs_partitioner)info->topic_partitioner;
    if (options->current == HXS_NO_RESOLUTION)
        options->current = info->topic_resolution;
    options->current_is_bare |=
        info->topic_keys_are_bare && options->current == info->topic_resolution;
}

/* Replaces `old` throughout a string that has `size` bytes of room. */
static void respell(char *text, size_t size, const char *old, const char *new) {
    size_t old_length = strlen(old), new_length = strlen(new);
    for (char *at = text; (at = strstr(at, old)) && strlen(text) - old_length + new_length < size;
         at += new_length) {
        memmove(at + new_length, at + old_length, strlen(at + old_length) + 1);
        /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): the rest follows it. */
        memcpy(at, new, new_length);
    }
}

/* The commands then run as they are. The store itself is not shown, since it may hold a password.
 */
static void leave_store_to_environment(hxs_profile_result *result) {
    static const char flag[] = " --store STORE";
    const char *store = getenv("HEXSHIFT_STORE");
    if (!store || !*store)
        return;
    respell(result->next_command, sizeof result->next_command, flag, "");
    for (size_t n = 0; n < result->advice.count; n++)
        respell(result->advice.items[n], strlen(result->advice.items[n]), flag, "");
}

static hxs_status read_once(profile_reading *reading, const arguments *args, bool with_assets,
                            hxs_error *err) {
    hxs_profile_options options = args->profile;
    HXS_TRY(profile_reading_open(reading, &args->source, with_assets, err));
    const source_info *info = source_info_of(reading->from);
    learn_from_topic(&options, args, info);
    if (with_assets)
        options.assets = args->salt_by ? HXS_ASSETS_LABELS : HXS_ASSETS_MOVING;
    return profile_reading_run(reading, &options, err);
}

static hxs_status save_files(const arguments *args, const hxs_profile_result *result,
                             hxs_error *err) {
    const char *paths[] = {args->html, args->geojson, args->csv};
    for (size_t n = 0; n < HXS_COUNT_OF(paths); n++) {
        if (!paths[n])
            continue;
        HXS_AUTO_FREE char *text = NULL;
        HXS_TRY(n == 0   ? hxs_profile_to_html(&text, result, err)
                : n == 1 ? hxs_profile_to_geojson(&text, result, args->export_resolution, err)
                         : hxs_profile_to_csv(&text, result, args->export_resolution, err));
        HXS_TRY(cli_save(paths[n], hxs_span_of(text), err));
    }
    return HXS_OK;
}

static hxs_status report(const arguments *args, profile_reading *reading, hxs_error *err) {
    hxs_profile_result *result = reading->result;
    const source_info *info = source_info_of(reading->from);
    source_report(info);
    leave_store_to_environment(result);
    for (size_t n = 0; n < result->warnings.count; n++)
        cli_warning("%s", result->warnings.items[n]);
    for (size_t n = 0; n < info->note_count; n++)
        HXS_TRY(hxs_sentences_add(&result->warnings, info->notes[n], err));

    HXS_AUTO_FREE char *text = NULL;
    HXS_TRY((args->json ? hxs_profile_to_json : hxs_profile_to_table)(&text, result, err));
    cli_progress_clear();
    printf("%s%s", text, args->json ? "\n" : "");
    fflush(stdout); /* so that a failure to save is the last line */
    return save_files(args, result, err);
}

/* Says why on standard error too, unless the reader has just seen it, so that cron mails it. */
static int answer(const arguments *args, const hxs_profile_result *result) {
    bool asked_about_current = args->profile.current != HXS_NO_RESOLUTION;
    if (asked_about_current ? result->current_fits : result->choice.cause == HXS_CAUSE_NONE)
        return EXIT_DONE;
    if (args->json || !isatty(STDOUT_FILENO)) {
        if (asked_about_current)
            cli_note("%s", result->advice.items[0]);
        cli_note("%s", result->choice.reason);
    }
    return EXIT_NO;
}

static int run(void *parsed, text_list operands) {
    arguments *args = parsed;
    args->source.files = operands;
    hxs_error err;
    hxs_status status = settle_options(args, &err);
    if (status != HXS_OK)
        return cli_exit_code(status, &err);

    /* Assets cost time, so a file is read for them only once a point source calls for it. */
    bool with_assets =
        args->profile.partitions || args->source.asset || !profile_can_reread(&args->source);
    HXS_AUTO(profile_reading_free) profile_reading first = {0};
    HXS_AUTO(profile_reading_free) profile_reading second = {0};
    profile_reading *reading = &first;
    status = read_once(&first, args, with_assets, &err);
    if (status == HXS_OK && !with_assets && first.result->choice.cause == HXS_CAUSE_POINT_SOURCE) {
        status = read_once(&second, args, true, &err);
        if (status == HXS_OK)
            reading = &second;
        if (status == HXS_ERR_INPUT) {
            cli_warning("no salting was worked out: %s", err.message);
            status = HXS_OK;
        }
    }
    if (status != HXS_OK && args->salt_by) /* the source read that column as the asset */
        respell(err.message, sizeof err.message, " --asset", " --salt-by");
    if (status == HXS_OK)
        status = report(args, reading, &err);
    else if (first.from)
        source_report(source_info_of(first.from));
    return status == HXS_OK ? answer(args, reading->result) : cli_exit_code(status, &err);
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"capacity", "N", OPTION_NUMBER, AT(profile.limits.capacity_per_s),
     "events a second that one consumer handles (assumed: 1200)"},
    {"utilisation", "F", OPTION_NUMBER, AT(profile.limits.utilisation),
     "the share of it to use (assumed: 0.75)"},
    {"max-cells", "N", OPTION_COUNT, AT(max_cells), "the most active cells (assumed: 100000)"},
    {"resolutions", "LIST", OPTION_TEXT, AT(resolutions), "the candidates (default 4-10)"},
    {"window", "D", OPTION_DURATION, AT(profile.window_us), "peaks are over this (default 60s)"},
    {"duration", "D", OPTION_DURATION, AT(duration_us), "the length of a sample without times"},
    {"scale", "N", OPTION_NUMBER, AT(profile.scale), "multiply rates: 100 for a 1% sample"},
    {"partitions", "N", OPTION_COUNT, AT(partitions), "replay the keys through N partitions"},
    {"partitioner", "NAME", OPTION_TEXT, AT(partitioner),
     "murmur2 (default), crc32, fnv1a or fnv1a-masked"},
    {"consumers", "N", OPTION_COUNT, AT(consumers), "check the load on N instances too"},
    {"current", "R", OPTION_RESOLUTION, AT(profile.current), "exit 3 if R no longer fits"},
    {"bare-keys", NULL, OPTION_FLAG, AT(profile.current_is_bare),
     "keys at the current resolution have no prefix"},
    {"salt-by", "C", OPTION_TEXT, AT(salt_by), "split hot cells on this column, not the asset"},
    {"html", "FILE", OPTION_TEXT, AT(html), "write a self-contained report with a map"},
    {"geojson", "FILE", OPTION_TEXT, AT(geojson), "write each cell's rates as GeoJSON"},
    {"csv", "FILE", OPTION_TEXT, AT(csv), "write each cell's rates as CSV for kepler.gl"},
    {"export-resolution", "R", OPTION_RESOLUTION, AT(export_resolution),
     "for those two (default: the recommended one)"},
    {"threads", "N", OPTION_COUNT, AT(source.threads), "threads to use (default: every core)"},
    {0},
};

const cli_command profile_command = {
    .name = "profile",
    .summary = "Find the resolution and partition count that a stream needs",
    .usage = "FILE... | - | -b BROKERS -t TOPIC",
    .about = "Measures each cell's peak rate at each resolution, and chooses the coarsest whose\n"
             "hottest cell one consumer can keep up with. Exits 3 if none fits.",
    .example = "hexshift profile last-week.parquet --capacity 2000 --partitions 24\n"
               "hexshift profile -b localhost:9092 -t positions --html report.html",
    .groups =
        (const cli_group[]){
            {options, 0}, CLI_SOURCE_GROUPS(AT(source)), {cli_json_options, AT(json)}, {0}},
    .defaults = &(const arguments){.source = SOURCE_OPTIONS_INIT,
                                   .profile = HXS_PROFILE_OPTIONS_INIT,
                                   .max_cells = UNSET,
                                   .duration_us = UNSET,
                                   .partitions = UNSET,
                                   .consumers = UNSET,
                                   .export_resolution = HXS_NO_RESOLUTION},
    .size = sizeof(arguments),
    .run = run,
};
