/* librdkafka handles, set up from kcat's flags. */
#ifndef HXS_KAFKA_CLIENT_H
#define HXS_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>

#include "source/source.h"

/* Each list holds names and values in turn, and ends with NULL. Either may be NULL. */
typedef struct {
    rd_kafka_type_t type;
    const char *const *defaults; /* the user's settings override these */
    const char *const *fixed;    /* these override the user's, since no event may be lost */
    const char *group;           /* to join, or NULL */
    const char *role;            /* ends the client id, by which a group's members are known */
    void (*prepare)(rd_kafka_conf_t *conf);
    void *owner;
} kafka_setup;

/* It is the opaque pointer of every librdkafka callback. */
typedef struct {
    rd_kafka_t *handle;
    void *owner;
    _Atomic bool connected; /* from now on, trouble is a warning rather than a reason to give up */
    _Atomic int64_t quiet_until_us;
    rd_kafka_resp_err_t trouble; /* the latest before it connected */
    char trouble_text[512];
} kafka_client;

/* `client` must stay where it is until kafka_client_close(), which also accepts a zeroed one. */
hxs_status kafka_client_open(kafka_client *client, const kafka_options *options,
                             const kafka_setup *setup, hxs_error *err);
void kafka_client_close(kafka_client *client);

/* Waits a few seconds for a broker, and says why none answered. */
hxs_status kafka_client_connect(kafka_client *client, hxs_error *err);

/* socket.timeout.ms, which is a minute unless the user has set it. */
int64_t kafka_client_timeout_us(const kafka_client *client);

/* Prints a warning, unless this client printed one a moment ago. */
void kafka_client_warn(kafka_client *client, const char *text);

/* The status that suits a librdkafka error: HXS_ERR_UNAVAILABLE if waiting may cure it. */
hxs_status kafka_status_of(rd_kafka_resp_err_t code);

/* For HXS_AUTO. */
static inline void kafka_list_free(rd_kafka_topic_partition_list_t **list) {
    if (*list)
        rd_kafka_topic_partition_list_destroy(*list);
    *list = NULL;
}

#endif
