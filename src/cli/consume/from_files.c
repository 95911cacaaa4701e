#include <inttypes.h>
#include <stdio.h>

#include "cli/consume/consume.h"
#include "console/console.h"
#include "kafka/topic_source.h"
#include "source/source_report.h"
#include "store/checkpoints.h"

#define LINGER_US (HXS_US_PER_S / 5)
#define PATIENCE_US (120 * HXS_US_PER_S)

static void name_partition(char out[HXS_PARTITION_NAME_SIZE], int32_t partition, void *names) {
    snprintf(out, HXS_PARTITION_NAME_SIZE, "%s", ((const char *const *)names)[partition]);
}

typedef struct {
    applier *worker;
    int64_t begun_us;
    bool *is_new;    /* by file: the store has seen none of it under these flags */
    int32_t current; /* the file that is being read, or -1 */
} file_feed;

static void file_feed_free(file_feed *self) {
    applier_stop(&self->worker);
    free(self->is_new);
}

typedef struct {
    size_t length; /* of the part that names the file and its columns */
    int64_t since_us, until_us;
} file_reading;

static file_reading reading_of(const char *name) {
    file_reading reading = {strcspn(name, "@"), INT64_MIN, INT64_MAX};
    if (name[reading.length]) {
        char *dots;
        reading.since_us = strtoll(name + reading.length + 1, &dots, 10);
        reading.until_us = *dots ? strtoll(dots + strspn(dots, "."), NULL, 10) : INT64_MAX;
    }
    return reading;
}

static bool share_rows(const char *name, const char *other_name) {
    file_reading one = reading_of(name), other = reading_of(other_name);
    return one.length == other.length && memcmp(name, other_name, one.length) == 0 &&
           one.since_us < other.until_us && other.since_us < one.until_us;
}

/* Checkpoints come sorted by name, so the readings of one file stand together. */
static const hxs_checkpoint *first_reading(const hxs_checkpoint *all, size_t count,
                                           const char *name, size_t length) {
    while (count) {
        size_t half = count / 2;
        bool is_before = strncmp(all[half].name, name, length) < 0;
        all += is_before ? half + 1 : 0;
        count = is_before ? count - half - 1 : half;
    }
    return all;
}

/* Two time ranges of one file have separate checkpoints, so only ids keep the rows that they share
 * from counting twice. A complete file's `caught_up_s` is when it was begun. */
static hxs_status check_ranges(file_feed *self, const source_info *info, hxs_store *store,
                               hxs_error *err) {
    HXS_AUTO_FREE hxs_checkpoint *all = NULL;
    size_t count;
    uint32_t horizon_s;
    HXS_TRY(hxs_horizon_load(&horizon_s, &(uint64_t){0}, store, err));
    HXS_TRY(hxs_store_checkpoints(&all, &count, store, err));
    HXS_TRY(HXS_NEW(self->is_new, info->partition_count, err));
    for (size_t file = 0; file < info->partition_count; file++) {
        const char *name = info->partitions[file];
        bool is_at_risk = false, is_done = false;
        self->is_new[file] = true;
        if (!name)
            continue;
        size_t length = reading_of(name).length;
        for (const hxs_checkpoint *each = first_reading(all, count, name, length);
             each < all + count && strncmp(each->name, name, length) == 0; each++) {
            if (strcmp(each->name, name) == 0) {
                self->is_new[file] = false;
                is_done = each->complete;
            } else if (each->complete && each->caught_up_s < horizon_s) {
                is_at_risk = is_at_risk || share_rows(name, each->name);
            }
        }
        if (is_at_risk && !is_done)
            return HXS_FAIL(err, HXS_ERR_STATE,
                            "some of these rows were consumed under another --since or --until, "
                            "and their ids have expired, so they would count twice. Give a time "
                            "range that does not overlap that one");
    }
    return HXS_OK;
}

/* Files come one after another, so each is complete when the next begins. A pipe is -1. */
static hxs_status enter_file(file_feed *self, int32_t file, hxs_error *err) {
    int32_t ended = self->current;
    self->current = file;
    if (ended < 0 || ended == file)
        return HXS_OK;
    partition_note note = {.end_time_us = self->is_new[ended] ? self->begun_us : 0,
                           .complete = true};
    return applier_note(self->worker, ended, note, err);
}

static hxs_status feed(file_feed *self, source *from, hxs_error *err) {
    while (!cli_interrupted()) {
        source_batch batch;
        hxs_status status = source_next(from, &batch, err);
        /* A file that cannot be read further is as finished as it will be, and must not keep ids
         * from expiring for ever. */
        if (status == HXS_ERR_INPUT || (status == HXS_OK && !batch.events.count)) {
            HXS_TRY(enter_file(self, -1, err));
            return status;
        }
        HXS_TRY(status);
        status = enter_file(self, batch.events.partition ? batch.events.partition[0] : -1, err);
        if (status == HXS_OK)
            status = applier_add(self->worker, &batch.events, err);
        source_release(from, &batch);
        HXS_TRY(status);
        consume_show_progress(source_progress(from), self->worker);
    }
    return HXS_OK;
}

hxs_status consume_files(applier_counts *counts, const source_options *options,
                         applier_options applying, hxs_error *err) {
    HXS_AUTO(source_close) source *from = NULL;
    HXS_TRY(source_open(&from, options, err));
    applying.name = name_partition;
    applying.context = (void *)source_info_of(from)->partitions;
    applying.linger_us = source_progress(from) < 0 ? 0 : LINGER_US;
    applying.patience_us = PATIENCE_US;
    HXS_AUTO(file_feed_free) file_feed self = {.begun_us = hxs_wall_clock_us(), .current = -1};
    HXS_TRY(check_ranges(&self, source_info_of(from), applying.store, err));
    HXS_TRY(applier_start(&self.worker, &applying, err));
    HXS_TRY(consume_finish(counts, self.worker, feed(&self, from, err), err));
    source_report(source_info_of(from));
    for (size_t outcome = HXS_REJECTED_NO_ID; outcome < HXS_COUNT_OF(counts->outcomes); outcome++)
        if (counts->outcomes[outcome])
            cli_warning("%" PRId64 " rejected: %s", counts->outcomes[outcome],
                        hxs_outcome_text(outcome));
    return HXS_OK;
}
