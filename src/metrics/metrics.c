#include "metrics/metrics.h"

#include <pthread.h>

#include "metrics/http.h"

struct metrics_server {
    http_server *http;
    pthread_mutex_t lock;
    hxs_buffer page;
};

static http_reply serve_page(hxs_buffer *body, const char *path, void *context) {
    metrics_server *server = context;
    if (strcmp(path, "/metrics") != 0) {
        hxs_buffer_printf(body, "The metrics are at /metrics.\n");
        return (http_reply){404, "text/plain"};
    }
    pthread_mutex_lock(&server->lock);
    hxs_buffer_add(body, server->page.data, server->page.size);
    pthread_mutex_unlock(&server->lock);
    return (http_reply){200, "text/plain; version=0.0.4"};
}

hxs_status metrics_listen(metrics_server **out, const char *address, hxs_error *err) {
    *out = NULL;
    if (!address)
        return HXS_OK;
    HXS_TRY(HXS_NEW(*out, 1, err));
    pthread_mutex_init(&(*out)->lock, NULL);
    hxs_status status = http_listen(&(*out)->http, address, "/metrics", serve_page, *out, err);
    if (status != HXS_OK)
        metrics_close(out);
    return status;
}

void metrics_close(metrics_server **server) {
    if (!*server)
        return;
    http_close(&(*server)->http);
    pthread_mutex_destroy(&(*server)->lock);
    hxs_buffer_free(&(*server)->page);
    free(*server);
    *server = NULL;
}

void metrics_publish(metrics_server *server, hxs_buffer *page) {
    if (server && !page->failed) {
        pthread_mutex_lock(&server->lock);
        hxs_buffer old = server->page;
        server->page = *page;
        *page = old;
        pthread_mutex_unlock(&server->lock);
    }
    hxs_buffer_free(page);
}

void metrics_heading(hxs_buffer *page, const char *name, const char *help) {
    bool is_counter = strcmp(strrchr(name, '_'), "_total") == 0;
    hxs_buffer_printf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                      is_counter ? "counter" : "gauge");
}

void metrics_add(hxs_buffer *page, const char *name, const char *help, double value) {
    metrics_heading(page, name, help);
    hxs_buffer_printf(page, "%s %.15g\n", name, value);
}

void metrics_labelled(hxs_buffer *page, const char *name, const char *label,
                      const char *label_value, double value) {
    hxs_buffer_printf(page, "%s{%s=\"%s\"} %.15g\n", name, label, label_value, value);
}

void metrics_publish_consumer(metrics_server *server, const hxs_consumer_totals *totals,
                              bool store_is_up) {
    hxs_buffer page = {0};
    metrics_add(&page, "h3_events_admitted_total", "Events counted.", (double)totals->admitted);
    metrics_add(&page, "h3_events_duplicate_total", "Retries and replays that were not counted.",
                (double)totals->duplicates);
    metrics_add(&page, "h3_events_rejected_total", "Unusable records.", (double)totals->rejected);
    metrics_add(&page, "h3_move_wait_seconds_total", "Time spent waiting for moving regions.",
                (double)totals->waited_us / 1e6);
    metrics_add(&page, "h3_move_longest_wait_seconds", "The longest such wait of one batch.",
                (double)totals->longest_wait_us / 1e6);
    metrics_add(&page, "h3_store_up", "0 while the store is out of reach.", store_is_up);
    metrics_publish(server, &page);
}

void metrics_publish_migration(metrics_server *server, metrics_migration migration) {
    hxs_buffer page = {0};
    const char *regions = "h3_migration_regions";
    metrics_heading(&page, regions, "Regions of the running migration, by phase.");
    metrics_labelled(&page, regions, "phase", "waiting", (double)migration.waiting);
    metrics_labelled(&page, regions, "phase", "moving", (double)migration.moving);
    metrics_labelled(&page, regions, "phase", "moved", (double)migration.moved);
    metrics_add(&page, "h3_state_migrated_total", "Regions that this process has moved.",
                (double)migration.migrated);
    metrics_add(&page, "h3_migration_held", "1 while the next wave waits for lag to settle.",
                migration.held);
    metrics_publish(server, &page);
}
