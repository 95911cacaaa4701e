/* What `hexshift watch` has seen, as metrics and as a line of output. */
#ifndef HXS_CLI_WATCH_REPORT_H
#define HXS_CLI_WATCH_REPORT_H

#include <hexshift/profile.h>

#include "kafka/keys.h"
#include "metrics/metrics.h"
#include "metrics/traffic_window.h"

typedef struct {
    const traffic_summary *traffic;
    const key_tally *keys;
    const int64_t *lags; /* by partition, or NULL */
    hxs_limits limits;
    bool is_in_touch; /* with the brokers */
} watch_report;

void watch_publish(metrics_server *server, const watch_report *report);
hxs_status watch_print(const watch_report *report, bool as_json, hxs_error *err);

#endif
