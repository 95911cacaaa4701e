/* The two readers of `hexshift consume`, which feed the same applier. */
#ifndef HXS_CLI_CONSUME_H
#define HXS_CLI_CONSUME_H

#include "cli/consume/applier.h"
#include "kafka/intake.h"

/* Both take the store, schema and metrics from `applying`. Ctrl-C
 * ends them with HXS_OK, once all that was read is in the state. */
hxs_status consume_files(applier_counts *counts, const source_options *options,
                         applier_options applying, hxs_error *err);
hxs_status consume_topic(applier_counts *counts, const source_options *options,
                         const intake_options *handling, applier_options applying, hxs_error *err);

/* Settles the applier whatever `status` is, and returns the first failure. */
hxs_status consume_finish(applier_counts *counts, applier *worker, hxs_status status,
                          hxs_error *err);

void consume_show_progress(double fraction, applier *worker);

#endif
