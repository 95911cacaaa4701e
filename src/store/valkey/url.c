#include "store/valkey/url.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/timestamp.h"

#define DEFAULT_PORT 6379
#define DEFAULT_TIMEOUT_US (30 * HXS_US_PER_S) /* outlasts a cluster's default failover */
#define BAD_URL(err, problem)                                                                      \
    HXS_FAIL((err), HXS_ERR_INPUT,                                                                 \
             "the server's URL " problem "; write valkey://[[USER]:PASSWORD@]HOST[:PORT][/DB]")

static const struct scheme {
    const char *prefix;
    bool tls;
} schemes[] = {
    {"valkey://", false}, {"redis://", false}, {"valkeys://", true}, {"rediss://", true}};

typedef enum { USERNAME, PASSWORD, DB, TIMEOUT, CACERT, CERT, KEY, UNKNOWN_OPTION } option;
static const char *const option_names[] = {
    "username=", "password=", "db=", "timeout=", "cacert=", "cert=", "key="};

static hxs_span between(const char *from, const char *to) {
    return (hxs_span){from, (size_t)(to - from)};
}

static const char *find_or_end(const char *from, const char *end, char wanted) {
    const char *found = memchr(from, wanted, (size_t)(end - from));
    return found ? found : end;
}

static bool parse_number(int *out, hxs_span digits, int most) {
    *out = 0;
    for (size_t i = 0; i < digits.size; i++)
        if (!isdigit((unsigned char)digits.data[i]) ||
            (*out = *out * 10 + (digits.data[i] - '0')) > most)
            return false;
    return digits.size > 0;
}

/* "host", "host:port" or "[v6]:port". */
static bool parse_address(hxs_address *out, hxs_span text) {
    const char *end = text.data + text.size;
    bool bracketed = text.size > 0 && text.data[0] == '[';
    const char *rest = find_or_end(text.data, end, bracketed ? ']' : ':');
    hxs_span host = between(text.data + bracketed, rest);
    if ((bracketed && rest++ == end) || host.size == 0 || host.size >= sizeof out->host)
        return false;
    for (size_t i = 0; i < host.size; i++)
        if (!isalnum((unsigned char)host.data[i]) && !strchr(".-_:%", host.data[i]))
            return false;
    *out = (hxs_address){.port = DEFAULT_PORT};
    memcpy(out->host, host.data, host.size);
    return rest == end ||
           (*rest == ':' && parse_number(&out->port, between(rest + 1, end), 65535) && out->port);
}

char *hxs_address_format(char out[HXS_ADDRESS_SIZE], const hxs_address *address) {
    snprintf(out, HXS_ADDRESS_SIZE, strchr(address->host, ':') ? "[%s]:%d" : "%s:%d", address->host,
             address->port);
    return out;
}

/* Replaces *out. A percent sign that starts no escape stands for itself. */
static hxs_status unescape(char **out, hxs_span text, hxs_error *err) {
    free(*out);
    char *to = *out = strndup(text.data, text.size);
    if (!to)
        return HXS_FAIL_MEMORY(err);
    const unsigned char *in = (const unsigned char *)text.data;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == '%' && i + 2 < text.size && isxdigit(in[i + 1]) && isxdigit(in[i + 2])) {
            byte = (char)strtol((char[]){text.data[i + 1], text.data[i + 2], 0}, NULL, 16);
            i += 2;
        }
        *to++ = byte;
    }
    *to = '\0';
    return HXS_OK;
}

static const struct scheme *scheme_of(const char *text) {
    for (size_t i = 0; i < HXS_COUNT_OF(schemes); i++)
        if (strncasecmp(text, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return &schemes[i];
    return NULL;
}

bool hxs_is_valkey_url(const char *text) {
    return scheme_of(text) != NULL;
}

static option option_at(const char *text) {
    option found = USERNAME;
    while (found < UNKNOWN_OPTION &&
           strncmp(text, option_names[found], strlen(option_names[found])) != 0)
        found++;
    return found;
}

static hxs_status parse_database(hxs_url *url, hxs_span text, hxs_error *err) {
    if (text.size && !parse_number(&url->database, text, 1 << 24))
        return BAD_URL(err, "has a database that is not a number");
    return HXS_OK;
}

static hxs_status parse_option(hxs_url *url, hxs_span text, hxs_error *err) {
    option name = option_at(text.data);
    if (name == UNKNOWN_OPTION)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the server's URL has an unknown option; it takes username, password, db, "
                        "timeout, cacert, cert and key");
    hxs_span value = between(text.data + strlen(option_names[name]), text.data + text.size);
    if (name == DB)
        return parse_database(url, value, err);
    HXS_AUTO_FREE char *timeout = NULL;
    char **targets[] = {
        [USERNAME] = &url->user,  [PASSWORD] = &url->password,     [TIMEOUT] = &timeout,
        [CACERT] = &url->ca_file, [CERT] = &url->certificate_file, [KEY] = &url->key_file};
    HXS_TRY(unescape(targets[name], value, err));
    if (timeout && (!hxs_duration_parse(&url->timeout_us, timeout) || url->timeout_us <= 0))
        return HXS_FAIL(err, HXS_ERR_INPUT, "the URL's timeout must be a duration, such as 30s");
    return HXS_OK;
}

static hxs_status parse_seeds(hxs_url *url, const char *at, const char *end, hxs_error *err) {
    for (const char *comma; at <= end; at = comma + 1) {
        comma = find_or_end(at, end, ',');
        if (url->seed_count == HXS_MAX_SEEDS)
            return HXS_FAIL(err, HXS_ERR_LIMIT, "name at most %d of the nodes", HXS_MAX_SEEDS);
        if (!parse_address(&url->seeds[url->seed_count++], between(at, comma)))
            return BAD_URL(err, "has no valid host and port");
    }
    return HXS_OK;
}

static hxs_status take_variable(char **secret, const char *name, hxs_error *err) {
    if (*secret && **secret)
        return HXS_OK;
    free(*secret);
    const char *value = getenv(name);
    *secret = value && *value ? strdup(value) : NULL;
    return value && *value && !*secret ? HXS_FAIL_MEMORY(err) : HXS_OK;
}

static hxs_status parse_login(hxs_url *url, hxs_span login, const char *variables, hxs_error *err) {
    const char *end = login.data + login.size, *colon = find_or_end(login.data, end, ':');
    if (login.size)
        HXS_TRY(unescape(&url->user, between(login.data, colon), err));
    if (colon < end)
        HXS_TRY(unescape(&url->password, between(colon + 1, end), err));
    char user_variable[sizeof url->password_variable];
    snprintf(user_variable, sizeof user_variable, "%s_USER", variables);
    snprintf(url->password_variable, sizeof url->password_variable, "%s_PASSWORD", variables);
    HXS_TRY(take_variable(&url->password, url->password_variable, err));
    if (login.size && colon == end && !url->password) {
        /* A lone word before the @ is the password, as valkey-cli reads it. */
        url->password = url->user;
        url->user = NULL;
    }
    return take_variable(&url->user, user_variable, err);
}

hxs_status hxs_url_parse(hxs_url *out, const char *text, const char *variables, hxs_error *err) {
    *out = (hxs_url){.timeout_us = DEFAULT_TIMEOUT_US};
    const struct scheme *scheme = scheme_of(text);
    if (!scheme)
        return BAD_URL(err, "has an unknown scheme");
    out->tls = scheme->tls;
    const char *start = text + strlen(scheme->prefix), *end = start + strlen(start);

    /* Passwords are pasted unescaped, so the login runs to the last @ before any real option. */
    const char *query = find_or_end(start, end, '?');
    while (query < end && option_at(query + 1) == UNKNOWN_OPTION)
        query = find_or_end(query + 1, end, '?');
    const char *at_sign = memrchr(start, '@', (size_t)(query - start));
    const char *hosts = at_sign ? at_sign + 1 : start;
    query = find_or_end(hosts, end, '?');
    const char *path = find_or_end(hosts, query, '/');

    HXS_TRY(parse_seeds(out, hosts, path, err));
    if (path < query)
        HXS_TRY(parse_database(out, between(path + 1, query), err));
    for (const char *next; query + 1 < end; query = next) {
        next = find_or_end(query + 1, end, '&');
        HXS_TRY(parse_option(out, between(query + 1, next), err));
    }
    if (!out->tls && (out->ca_file || out->certificate_file || out->key_file))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the URL names certificates but not TLS; start it with valkeys://");
    snprintf(out->label, sizeof out->label, out->database ? "%s%.*s/%d" : "%s%.*s", scheme->prefix,
             (int)(path - hosts), hosts, out->database);
    return parse_login(out, between(start, at_sign ? at_sign : start), variables, err);
}

void hxs_url_free(hxs_url *url) {
    if (url->password)
        explicit_bzero(url->password, strlen(url->password));
    free(url->user);
    free(url->password);
    free(url->ca_file);
    free(url->certificate_file);
    free(url->key_file);
    *url = (hxs_url){0};
}
