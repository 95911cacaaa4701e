/* The delay from produce to state: sends a probe every few milliseconds, and watches the store
 * for it. Usage: BROKERS TOPIC STORE TARGET_RESOLUTION LAT LON [LAT LON]...
 *
 * A probe is stamped with the present, which no other event of the benchmark is, so it has arrived
 * when its cell's last_seen says so. Probes go on schedule whether or not the earlier ones have
 * arrived. Each prints when it was sent and its delay, in seconds, until Ctrl-C. */
#include <hexshift/state.h>
#include <inttypes.h>
#include <stdio.h>

#include "console/console.h"
#include "kafka/writer.h"
#include "source/payload.h"

enum { FIRST_PLACE = 5, INTERVAL_US = 10000, POLL_US = 500, MOST_PENDING = 4096 };

typedef struct {
    int64_t sent_us;
    hxs_cell cells[2]; /* before its region moves, and after */
} probe;

typedef struct {
    hxs_store *store;
    hxs_layout layout;
    kafka_writer *writer;
    int target;
    probe pending[MOST_PENDING];
    size_t count;
} prober;

static hxs_status send_probe(prober *self, double lat_deg, double lon_deg, hxs_error *err) {
    hxs_key key;
    probe *sent = &self->pending[self->count++];
    HXS_TRY(hxs_store_refresh_layout(&self->layout, self->store, err));
    HXS_TRY(hxs_layout_keys(&key, &self->layout, &(hxs_events){1, &lat_deg, &lon_deg}, err));
    HXS_TRY(
        hxs_points_to_cells(&sent->cells[0], &lat_deg, &lon_deg, 1, self->layout.resolution, err));
    HXS_TRY(hxs_points_to_cells(&sent->cells[1], &lat_deg, &lon_deg, 1, self->target, err));
    sent->sent_us = hxs_wall_clock_us();
    char text[HXS_KEY_SIZE], value[200];
    int size = snprintf(value, sizeof value,
                        "{\"lat\":%.17g,\"lon\":%.17g,\"event_id\":%" PRId64 ",\"" TIME_FIELD
                        "\":%" PRId64 "}",
                        lat_deg, lon_deg, sent->sent_us, sent->sent_us);
    kafka_record record = {{text, hxs_key_format(text, key)},
                           {value, (size_t)size},
                           HXS_NO_TIME,
                           rd_kafka_headers_new(0)};
    return kafka_write(self->writer, record, err);
}

static hxs_status note_last_seen(const hxs_state *state, void *last_seen_us, hxs_error *err) {
    (void)err;
    *(int64_t *)last_seen_us =
        HXS_MAX(*(int64_t *)last_seen_us, hxs_state_counts(state)->last_seen_us);
    return HXS_OK;
}

static hxs_status collect_probes(prober *self, hxs_error *err) {
    size_t kept = 0, cells = self->layout.target == HXS_NO_TARGET ? 1 : 2;
    for (const probe *each = self->pending; each < self->pending + self->count; each++) {
        int64_t last_seen_us = HXS_NO_TIME;
        for (size_t i = 0; i < cells; i++)
            HXS_TRY(hxs_state_get(self->store, each->cells[i], HXS_READ_COUNTS, note_last_seen,
                                  &last_seen_us, err));
        if (last_seen_us >= each->sent_us)
            printf("%.6f %.6f\n", (double)each->sent_us / 1e6,
                   (double)(hxs_wall_clock_us() - each->sent_us) / 1e6);
        else
            self->pending[kept++] = *each;
    }
    self->count = kept;
    return HXS_OK;
}

static hxs_status measure(prober *self, int argc, char **argv, hxs_error *err) {
    kafka_options kafka = {argv[1], argv[2]};
    HXS_AUTO(kafka_topic_close) kafka_topic *topic = NULL;
    HXS_TRY(kafka_topic_open(&topic, &kafka, err));
    HXS_TRY(kafka_writer_open(&self->writer, topic, &kafka, HXS_PARTITIONER_MURMUR2, err));
    HXS_TRY(hxs_store_open(&self->store, argv[3], NULL, err));
    self->target = (int)strtol(argv[4], NULL, 10);
    cli_catch_interrupts();
    int64_t due_us = hxs_steady_clock_us();
    for (int next = 0; !cli_interrupted() || self->count; hxs_sleep_us(POLL_US)) {
        for (; !cli_interrupted() && due_us <= hxs_steady_clock_us(); due_us += INTERVAL_US) {
            if (self->count == MOST_PENDING)
                return HXS_FAIL(err, HXS_ERR_LIMIT, "the probes are not arriving");
            char **place = argv + FIRST_PLACE + next;
            HXS_TRY(send_probe(self, strtod(place[0], NULL), strtod(place[1], NULL), err));
            next = (next + 2) % (argc - FIRST_PLACE);
        }
        HXS_TRY(collect_probes(self, err));
    }
    return HXS_OK;
}

int main(int argc, char **argv) {
    static prober self;
    hxs_error err;
    if (argc < FIRST_PLACE + 2 || (argc - FIRST_PLACE) % 2)
        return EXIT_USAGE;
    return measure(&self, argc, argv, &err) == HXS_OK ? EXIT_DONE : cli_failure("%s", err.message);
}
