#include "kafka/client.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <syslog.h>

#include "console/console.h"

#define CONNECT_LIMIT_US (10 * HXS_US_PER_S)
#define WARNING_INTERVAL_US (10 * HXS_US_PER_S)

static const char *const COMMON_DEFAULTS[] = {"allow.auto.create.topics", "false",
                                              "reconnect.backoff.max.ms", "1000", NULL};

static char *trimmed(char *text) {
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text + strspn(text, " \t");
}

/* Messages never show a value, or what follows a mistyped name: either may be a password. */
static hxs_status apply_setting(rd_kafka_conf_t *conf, const char *setting, hxs_error *err) {
    HXS_AUTO_FREE char *copy = strdup(setting);
    if (!copy)
        return HXS_FAIL_MEMORY(err);
    char *equals = strchr(copy, '='), reason[512];
    if (!equals)
        return HXS_FAIL(err, HXS_ERR_INPUT, "write each setting as NAME=VALUE");
    *equals = '\0';
    char *name = trimmed(copy), *value = trimmed(equals + 1);
    /* Only -G names a group, so that a shared file cannot make a reader disturb one. */
    if (strcmp(name, "group.id") == 0)
        return HXS_OK;
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, value, reason, sizeof reason);
    if (result == RD_KAFKA_CONF_UNKNOWN && strncmp(name, "topic.", 6) == 0)
        result = rd_kafka_conf_set(conf, name + 6, value, reason, sizeof reason);
    if (result == RD_KAFKA_CONF_UNKNOWN)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "librdkafka has no setting %.*s; its CONFIGURATION.md lists them",
                        (int)strspn(name, "abcdefghijklmnopqrstuvwxyz._"), name);
    if (result == RD_KAFKA_CONF_OK)
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_INPUT, "librdkafka refuses this value of %s: %s", name,
                    *value && strstr(reason, value) ? "see its CONFIGURATION.md" : reason);
}

static hxs_status apply_file(rd_kafka_conf_t *conf, const char *path, hxs_error *err) {
    FILE *file = fopen(path, "r");
    if (!file)
        return HXS_FAIL(err, HXS_ERR_INPUT, "cannot read -F %s: %s", path, strerror(errno));
    HXS_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    hxs_status status = HXS_OK;
    for (int number = 1; status == HXS_OK && getline(&line, &capacity, file) >= 0; number++) {
        const char *text = trimmed(line + (strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
        if (*text && *text != '#' && (status = apply_setting(conf, text, err)) != HXS_OK)
            hxs_error_prefix(err, "%s line %d", path, number);
    }
    if (status == HXS_OK && ferror(file))
        status = HXS_FAIL(err, HXS_ERR_INPUT, "cannot read -F %s: %s", path, strerror(errno));
    fclose(file);
    return status;
}

static void apply_pairs(rd_kafka_conf_t *conf, const char *const *pairs) {
    for (; pairs && *pairs; pairs += 2)
        rd_kafka_conf_set(conf, pairs[0], pairs[1], NULL, 0);
}

static const char *setting_of(char *out, size_t size, const rd_kafka_conf_t *conf,
                              const char *name) {
    if (rd_kafka_conf_get(conf, name, out, &size) != RD_KAFKA_CONF_OK)
        *out = '\0';
    return out;
}

static hxs_status apply_options(rd_kafka_conf_t *conf, const kafka_options *options,
                                hxs_error *err) {
    if (options->settings_file)
        HXS_TRY(apply_file(conf, options->settings_file, err));
    for (size_t i = 0; i < options->settings.count; i++)
        HXS_TRY(apply_setting(conf, options->settings.items[i], err));
    if (options->brokers)
        rd_kafka_conf_set(conf, "bootstrap.servers", options->brokers, NULL, 0);
    char brokers[4096];
    if (!*setting_of(brokers, sizeof brokers, conf, "bootstrap.servers"))
        return HXS_FAIL(err, HXS_ERR_INPUT, "name the Kafka brokers with -b HOST:PORT");
    if (strchr(brokers, '@'))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "-b takes HOST:PORT alone. Put sasl.username and sasl.password in a file, "
                        "and name it with -F");
    return HXS_OK;
}

static hxs_status configure(rd_kafka_conf_t *conf, const kafka_options *options,
                            const kafka_setup *setup, hxs_error *err) {
    apply_pairs(conf, COMMON_DEFAULTS);
    apply_pairs(conf, setup->defaults);
    HXS_TRY(apply_options(conf, options, err));
    char text[200], id[256];
    /* The newer group protocol leaves these to the broker, and refuses a client that sets them. */
    if (setup->group &&
        strcmp(setting_of(text, sizeof text, conf, "group.protocol"), "consumer") != 0) {
        apply_pairs(conf, (const char *[]){"partition.assignment.strategy", "cooperative-sticky",
                                           "session.timeout.ms", "10000", NULL});
        HXS_TRY(apply_options(conf, options, err));
    }
    apply_pairs(conf, setup->fixed);
    bool is_named = strcmp(setting_of(text, sizeof text, conf, "client.id"), "rdkafka") != 0;
    if (setup->group || !is_named) {
        snprintf(id, sizeof id, "%s%s%s", is_named ? text : "", is_named ? "-" : "", setup->role);
        rd_kafka_conf_set(conf, "client.id", id, NULL, 0);
    }
    if (setup->group)
        rd_kafka_conf_set(conf, "group.id", setup->group, NULL, 0);
    if (setup->prepare)
        setup->prepare(conf);
    return HXS_OK;
}

void kafka_client_warn(kafka_client *client, const char *text) {
    int64_t now_us = hxs_steady_clock_us();
    if (now_us < client->quiet_until_us)
        return;
    client->quiet_until_us = now_us + WARNING_INTERVAL_US;
    cli_warning("Kafka: %s", text);
}

/* Settings for the other kind of client are no fault, since one -F file serves both. Nor is
 * the short wait for a producer id on a cluster that has just started. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    kafka_client *client = rd_kafka_opaque(handle);
    if (level == LOG_DEBUG)
        cli_note("%s: %s", facility, text);
    else if (level <= LOG_WARNING && client->connected && !strstr("CONFWARN GETPID", facility))
        kafka_client_warn(client, text);
}

static bool is_refusal(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
}

static void on_error(rd_kafka_t *handle, int code, const char *text, void *opaque) {
    (void)handle;
    kafka_client *client = opaque;
    if (client->connected) {
        kafka_client_warn(client, text);
    } else if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && !is_refusal(client->trouble)) {
        /* TLS 1.3 turns a client's certificate down after the handshake, so a read fails. */
        client->trouble = strstr(text, " alert ") ? RD_KAFKA_RESP_ERR__SSL : code;
        snprintf(client->trouble_text, sizeof client->trouble_text, "%s", text);
    }
}

hxs_status kafka_client_open(kafka_client *client, const kafka_options *options,
                             const kafka_setup *setup, hxs_error *err) {
    *client = (kafka_client){.owner = setup->owner};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    char reason[512];
    hxs_status status = configure(conf, options, setup, err);
    if (status == HXS_OK &&
        !(client->handle = rd_kafka_new(setup->type, conf, reason, sizeof reason)))
        status = HXS_FAIL(err, HXS_ERR_INPUT, "%s. Check the -X and -F settings", reason);
    if (status != HXS_OK)
        rd_kafka_conf_destroy(conf);
    return status;
}

void kafka_client_close(kafka_client *client) {
    client->connected = false;
    if (client->handle)
        rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    client->handle = NULL;
}

hxs_status kafka_client_connect(kafka_client *client, hxs_error *err) {
    int64_t deadline_us = hxs_steady_clock_us() + CONNECT_LIMIT_US;
    do {
        char *cluster_id = rd_kafka_clusterid(client->handle, 20);
        if (cluster_id) {
            rd_kafka_mem_free(client->handle, cluster_id);
            client->connected = true;
            return HXS_OK;
        }
        /* A client with a group can miss its first chance to connect, and would then sleep for a
         * second. Any question about the group wakes it. */
        rd_kafka_mem_free(client->handle, rd_kafka_memberid(client->handle));
        rd_kafka_poll(client->handle, 0);
        if (is_refusal(client->trouble))
            return HXS_FAIL(err, HXS_ERR_IO, "Kafka refused the connection: %s. Check -X and -F",
                            client->trouble_text);
    } while (hxs_steady_clock_us() < deadline_us && !cli_interrupted());
    return HXS_FAIL(err, HXS_ERR_UNAVAILABLE,
                    "no Kafka broker answered%s%s. Check -b, and security.protocol in -X or -F",
                    *client->trouble_text ? ": " : "", client->trouble_text);
}

int64_t kafka_client_timeout_us(const kafka_client *client) {
    char text[32];
    setting_of(text, sizeof text, rd_kafka_conf(client->handle), "socket.timeout.ms");
    return strtoll(text, NULL, 10) * 1000;
}

hxs_status kafka_status_of(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        return HXS_OK;
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
        return HXS_ERR_INPUT;
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
    case RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID:
        return HXS_ERR_STATE;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR__LOG_TRUNCATION:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR__FATAL:
        return HXS_ERR_IO;
    default:
        return HXS_ERR_UNAVAILABLE;
    }
}
