#include "cli/profile/reading.h"

#include <stdatomic.h>
#include <sys/stat.h>

#include "console/console.h"
#include "kafka/topic_source.h"
#include "profile/jobs.h"
#include "profile/verdict.h"

typedef struct {
    source *from;
    hxs_profile *profile;
    pthread_t main_thread; /* draws the progress bar */
    _Atomic int64_t rows;
    atomic_bool failed;
} feeding;

bool profile_can_reread(const source_options *input) {
    for (size_t n = 0; n < input->files.count; n++) {
        const char *path = input->files.items[n];
        struct stat file;
        if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ||
            (stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode)))
            return false;
    }
    return input->files.count > 0;
}

hxs_status profile_reading_open(profile_reading *reading, const source_options *input,
                                bool with_assets, hxs_error *err) {
    reading->input = *input;
    reading->input.wanted = SOURCE_TIME | SOURCE_KEYS | (with_assets ? SOURCE_ASSET : 0);
    return source_open(&reading->from, &reading->input, err);
}

static hxs_status feed(void *context, size_t thread, hxs_error *err) {
    (void)thread;
    feeding *job = context;
    hxs_status status = HXS_OK;
    while (status == HXS_OK && !job->failed) {
        source_batch batch;
        status = source_next(job->from, &batch, err);
        if (status != HXS_OK || batch.events.count == 0)
            break;
        status = hxs_profile_add(job->profile, &batch.events, err);
        int64_t rows = (job->rows += (int64_t)batch.events.count);
        source_release(job->from, &batch);
        if (pthread_equal(pthread_self(), job->main_thread))
            cli_progress(source_progress(job->from), "%s rows", HXS_NUMBER(rows));
    }
    if (status != HXS_OK)
        job->failed = true;
    return status;
}

static void free_profile(hxs_profile **profile) {
    hxs_profile_free(*profile);
}

static hxs_status describe_input(profile_reading *reading, hxs_error *err) {
    const source_info *info = source_info_of(reading->from);
    HXS_TRY(HXS_NEW(reading->rejections, info->rejection_count, err));
    for (size_t n = 0; n < info->rejection_count; n++) {
        const source_rejection *each = &info->rejections[n];
        reading->rejections[n] = (hxs_rejection){each->reason, each->count, each->first};
    }
    reading->result->input = (hxs_profile_input){
        info->name,           info->lat, info->lon, info->time, info->asset, reading->rejections,
        info->rejection_count};
    return HXS_OK;
}

hxs_status profile_reading_run(profile_reading *reading, const hxs_profile_options *options,
                               hxs_error *err) {
    HXS_AUTO(free_profile) hxs_profile *profile = NULL;
    HXS_TRY(hxs_profile_new(&profile, options, err));
    feeding job = {.from = reading->from, .profile = profile, .main_thread = pthread_self()};
    int threads = hxs_threads_or_cores(options->threads);
    HXS_TRY(hxs_run_jobs(feed, &job, (size_t)threads, threads, err));
    if (job.rows == 0 && source_has_range(&reading->input))
        return HXS_FAIL(
            err, HXS_ERR_INPUT,
            "there are no events to profile between --since and --until; widen the range");
    cli_progress(-1, "Finding the peaks of %s rows", HXS_NUMBER(job.rows));
    HXS_TRY(hxs_profile_finish(&reading->result, profile, err));
    return describe_input(reading, err);
}

void profile_reading_free(profile_reading *reading) {
    hxs_profile_result_free(reading->result);
    free(reading->rejections);
    source_close(&reading->from);
}
