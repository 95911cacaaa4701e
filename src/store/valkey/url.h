/* The URL of a Valkey or Redis server. No message ever repeats a part of it that may be secret. */
#ifndef HXS_VALKEY_URL_H
#define HXS_VALKEY_URL_H

#include "base/base.h"

#define HXS_MAX_SEEDS 16
#define HXS_ADDRESS_SIZE 272

typedef struct {
    char host[256];
    int port;
} hxs_address;

/* Returns `out`. */
char *hxs_address_format(char out[HXS_ADDRESS_SIZE], const hxs_address *address);

/* The strings are NULL unless given. */
typedef struct {
    hxs_address seeds[HXS_MAX_SEEDS];
    size_t seed_count;
    int database;
    bool tls;
    char *user;
    char *password;
    char *ca_file;
    char *certificate_file;
    char *key_file;
    int64_t timeout_us;         /* how long an outage is ridden out */
    char password_variable[64]; /* for messages */
    char label[256];            /* without the user, the password and the options */
} hxs_url;

/* Whether the text starts with one of the schemes that hxs_url_parse() takes. */
bool hxs_is_valkey_url(const char *text);

/* A user or password that the URL lacks comes from <variables>_USER or <variables>_PASSWORD.
 * Release *out with hxs_url_free(), after a failure too. */
hxs_status hxs_url_parse(hxs_url *out, const char *text, const char *variables, hxs_error *err);
void hxs_url_free(hxs_url *url);

#endif
