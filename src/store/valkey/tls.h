/* TLS as a filter between plain bytes and the wire, so that the socket is handled in one place. */
#ifndef HXS_VALKEY_TLS_H
#define HXS_VALKEY_TLS_H

#include <openssl/types.h>

#include "base/buffer.h"
#include "store/valkey/url.h"

/* What the sessions with one URL's nodes share. Release *out with SSL_CTX_free(). */
hxs_status hxs_tls_settings_new(SSL_CTX **out, const hxs_url *url, hxs_error *err);

typedef struct {
    SSL *ssl;
    const char *names[2]; /* borrowed; the certificate must be for one of them */
    bool verified;
} hxs_tls;

/* A cluster's nodes go by their own address or by the name in the URL. */
hxs_status hxs_tls_start(hxs_tls *tls, SSL_CTX *settings, const char *host, const char *url_host,
                         hxs_error *err);
void hxs_tls_end(hxs_tls *tls);

/* Adds to `wire` what is due: the handshake, then, once the server is verified, all of `plain`. */
hxs_status hxs_tls_seal(hxs_tls *tls, hxs_buffer *wire, hxs_buffer *plain, hxs_error *err);

/* Adds to `plain` what these bytes from the wire complete. */
hxs_status hxs_tls_unseal(hxs_tls *tls, hxs_buffer *plain, hxs_span wire, hxs_error *err);

#endif
