/* Prometheus metrics. A command writes a whole page now and then, and the server hands out the
 * latest one, so a scrape never waits for the command or touches its data. */
#ifndef HXS_METRICS_H
#define HXS_METRICS_H

#include <hexshift/consumer.h>

#include "base/buffer.h"

typedef struct metrics_server metrics_server;

/* `address` is as for http_listen(). NULL gives a NULL server, which the calls below accept. */
hxs_status metrics_listen(metrics_server **out, const char *address, hxs_error *err);
void metrics_close(metrics_server **server); /* suits HXS_AUTO */

/* Serves this page from now on, and leaves *page empty. */
void metrics_publish(metrics_server *server, hxs_buffer *page);

/* A metric with one value. It is a counter if its name ends in _total, and otherwise a gauge. */
void metrics_add(hxs_buffer *page, const char *name, const char *help, double value);

/* A metric with one label: the heading, then its values. Label values are hexshift's own words,
 * numbers and cells, never the user's text. */
void metrics_heading(hxs_buffer *page, const char *name, const char *help);
void metrics_labelled(hxs_buffer *page, const char *name, const char *label,
                      const char *label_value, double value);

/* What `consume` serves. */
void metrics_publish_consumer(metrics_server *server, const hxs_consumer_totals *totals,
                              bool store_is_up);

/* What `migrate run` serves, and the alert rules read. */
typedef struct {
    int64_t waiting, moving, moved; /* regions by phase */
    int64_t migrated;               /* regions that this process has moved */
    bool held;                      /* the next wave waits for the group's lag to settle */
} metrics_migration;
void metrics_publish_migration(metrics_server *server, metrics_migration migration);

#endif
