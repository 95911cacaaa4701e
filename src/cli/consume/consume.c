#include "cli/consume/consume.h"

#include <inttypes.h>

#include "console/console.h"

hxs_status consume_finish(applier_counts *counts, applier *worker, hxs_status status,
                          hxs_error *err) {
    bool has_failed = status != HXS_OK && status != HXS_ERR_CANCELLED;
    hxs_status settled = applier_settle(worker, has_failed ? NULL : err);
    *counts = applier_counts_of(worker);
    return has_failed ? status : settled;
}

void consume_show_progress(double fraction, applier *worker) {
    hxs_consumer_totals totals = applier_counts_of(worker).totals;
    cli_progress(fraction, "%" PRId64 " admitted, %" PRId64 " duplicates", totals.admitted,
                 totals.duplicates);
}
