#include "store/valkey/tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

static const char *last_reason(void) {
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "unknown error";
}

static int refuse_to_prompt(char *passphrase, int size, int writing, void *context) {
    (void)passphrase, (void)size, (void)writing, (void)context;
    return -1;
}

hxs_status hxs_tls_settings_new(SSL_CTX **out, const hxs_url *url, hxs_error *err) {
    SSL_CTX *settings = *out = SSL_CTX_new(TLS_client_method());
    if (!settings)
        return HXS_FAIL_MEMORY(err);
    SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
    SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_default_passwd_cb(settings, refuse_to_prompt);
    if (!(url->ca_file ? SSL_CTX_load_verify_file(settings, url->ca_file)
                       : SSL_CTX_set_default_verify_paths(settings)))
        return HXS_FAIL(err, HXS_ERR_INPUT, "cannot load cacert (%s); give it a PEM file",
                        last_reason());
    const char *key_file = url->key_file ? url->key_file : url->certificate_file;
    if (key_file && (!url->certificate_file ||
                     !SSL_CTX_use_certificate_chain_file(settings, url->certificate_file) ||
                     !SSL_CTX_use_PrivateKey_file(settings, key_file, SSL_FILETYPE_PEM)))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "cannot load cert and key (%s); give them matching, unencrypted PEM files",
                        last_reason());
    return HXS_OK;
}

static bool is_ip_address(const char *host) {
    struct in_addr address;
    return strchr(host, ':') || inet_pton(AF_INET, host, &address) == 1;
}

hxs_status hxs_tls_start(hxs_tls *tls, SSL_CTX *settings, const char *host, const char *url_host,
                         hxs_error *err) {
    *tls = (hxs_tls){.ssl = SSL_new(settings), .names = {host, url_host}};
    if (!tls->ssl)
        return HXS_FAIL_MEMORY(err);
    SSL_set_bio(tls->ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(tls->ssl);
    const char *name = is_ip_address(host) ? url_host : host;
    if (!SSL_get_rbio(tls->ssl) || !SSL_get_wbio(tls->ssl) ||
        (!is_ip_address(name) && !SSL_set_tlsext_host_name(tls->ssl, name)))
        return HXS_FAIL_MEMORY(err);
    return HXS_OK;
}

void hxs_tls_end(hxs_tls *tls) {
    SSL_free(tls->ssl);
    *tls = (hxs_tls){0};
}

/* HXS_OK if the call only needs more bytes from the server. */
static hxs_status explain(hxs_tls *tls, int result, hxs_error *err) {
    int cause = SSL_get_error(tls->ssl, result);
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_ZERO_RETURN)
        return HXS_OK;
    const char *reason = last_reason();
    long verdict = SSL_get_verify_result(tls->ssl);
    if (verdict != X509_V_OK)
        return HXS_FAIL(err, HXS_ERR_IO,
                        "the server's TLS certificate is not trusted (%s); add ?cacert=FILE to the "
                        "URL to name its authority",
                        X509_verify_cert_error_string(verdict));
    return HXS_FAIL(err, HXS_ERR_IO,
                    "TLS failed (%s); check that this is the server's TLS port, and add "
                    "?cert=FILE&key=FILE to the URL if it asks for a client certificate",
                    reason);
}

static bool is_for(X509 *certificate, const char *name) {
    return (is_ip_address(name) ? X509_check_ip_asc(certificate, name, 0)
                                : X509_check_host(certificate, name, 0, 0, NULL)) == 1;
}

static hxs_status shake_hands(hxs_tls *tls, hxs_error *err) {
    ERR_clear_error();
    if (tls->verified)
        return HXS_OK;
    int result = SSL_do_handshake(tls->ssl);
    if (result != 1)
        return explain(tls, result, err);
    X509 *certificate = SSL_get0_peer_certificate(tls->ssl);
    if (!certificate || !(is_for(certificate, tls->names[0]) || is_for(certificate, tls->names[1])))
        return HXS_FAIL(err, HXS_ERR_IO,
                        "the server's TLS certificate is not for %s; put the name that it was "
                        "issued for in the URL",
                        tls->names[0]);
    tls->verified = true;
    return HXS_OK;
}

hxs_status hxs_tls_seal(hxs_tls *tls, hxs_buffer *wire, hxs_buffer *plain, hxs_error *err) {
    HXS_TRY(shake_hands(tls, err));
    if (tls->verified && plain->size) {
        size_t written;
        if (SSL_write_ex(tls->ssl, plain->data, plain->size, &written))
            plain->size = 0;
        else
            HXS_TRY(explain(tls, 0, err));
    }
    char *sealed;
    long size = BIO_get_mem_data(SSL_get_wbio(tls->ssl), &sealed);
    if (size > 0) {
        hxs_buffer_add(wire, sealed, (size_t)size);
        (void)BIO_reset(SSL_get_wbio(tls->ssl));
    }
    return hxs_buffer_status(wire, err);
}

hxs_status hxs_tls_unseal(hxs_tls *tls, hxs_buffer *plain, hxs_span wire, hxs_error *err) {
    size_t size;
    if (!BIO_write_ex(SSL_get_rbio(tls->ssl), wire.data, wire.size, &size))
        return HXS_FAIL_MEMORY(err);
    HXS_TRY(shake_hands(tls, err));
    while (tls->verified) {
        char *room = hxs_buffer_room(plain, SSL3_RT_MAX_PLAIN_LENGTH);
        if (!room)
            return HXS_FAIL_MEMORY(err);
        if (!SSL_read_ex(tls->ssl, room, SSL3_RT_MAX_PLAIN_LENGTH, &size))
            return explain(tls, 0, err);
        plain->size += size;
    }
    return HXS_OK;
}
