#include <inttypes.h>
#include <stdio.h>

#include "cli/consume/consume.h"
#include "cli/source_report.h"
#include "console/console.h"

#define LINGER_US (HXS_US_PER_S / 5)
#define PATIENCE_US (120 * HXS_US_PER_S)

static void name_partition(char out[HXS_PARTITION_NAME_SIZE], int32_t partition, void *names) {
    snprintf(out, HXS_PARTITION_NAME_SIZE, "%s", ((const char *const *)names)[partition]);
}

/* Files come one after another, so each is complete when the next begins. A pipe is -1. */
static hxs_status enter_file(int32_t *current, int32_t file, applier *worker, hxs_error *err) {
    if (*current >= 0 && *current != file)
        HXS_TRY(applier_note(worker, *current, (partition_note){.complete = true}, err));
    *current = file;
    return HXS_OK;
}

static hxs_status feed(source *from, applier *worker, hxs_error *err) {
    int32_t current = -1;
    while (!cli_interrupted()) {
        source_batch batch;
        hxs_status status = source_next(from, &batch, err);
        /* A file that cannot be read further is as finished as it will be, and must not keep ids
         * from expiring for ever. */
        if (status == HXS_ERR_INPUT || (status == HXS_OK && !batch.events.count)) {
            HXS_TRY(enter_file(&current, -1, worker, err));
            return status;
        }
        HXS_TRY(status);
        status = enter_file(&current, batch.events.partition ? batch.events.partition[0] : -1,
                            worker, err);
        if (status == HXS_OK)
            status = applier_add(worker, &batch.events, err);
        source_release(from, &batch);
        HXS_TRY(status);
        consume_show_progress(source_progress(from), worker);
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
    HXS_AUTO(applier_stop) applier *worker = NULL;
    HXS_TRY(applier_start(&worker, &applying, err));
    HXS_TRY(consume_finish(counts, worker, feed(from, worker, err), err));
    cli_report_source(source_info_of(from));
    for (size_t outcome = HXS_REJECTED_NO_ID; outcome < HXS_COUNT_OF(counts->outcomes); outcome++)
        if (counts->outcomes[outcome])
            cli_warning("%" PRId64 " rejected: %s", counts->outcomes[outcome],
                        hxs_outcome_text(outcome));
    if (cli_interrupted())
        cli_note("Interrupted. The same command resumes.");
    return HXS_OK;
}
