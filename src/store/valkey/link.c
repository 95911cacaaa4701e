#include "store/valkey/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "store/valkey/resp.h"

#define CONNECT_LIMIT_US (3 * HXS_US_PER_S)
#define SILENCE_LIMIT_US (10 * HXS_US_PER_S)

enum {
    RECEIVE_SIZE = 64 * 1024,
    FEED_SIZE =
        8 * 1024, /* the parser moves all that it holds after every kilobyte that it reads */
    LINKS_AT_ONCE = 128,
};

hxs_status hxs_link_open(hxs_link *link, const hxs_address *address, const hxs_url *url,
                         SSL_CTX *tls, hxs_error *err) {
    int64_t limit_us = HXS_MIN(url->timeout_us, CONNECT_LIMIT_US);
    struct timeval limit = {limit_us / HXS_US_PER_S, limit_us % HXS_US_PER_S};
    link->context = redisConnectWithTimeout(address->host, address->port, limit);
    if (!link->context)
        return HXS_FAIL_MEMORY(err);
    hxs_status status = HXS_OK;
    if (link->context->err) {
        status = HXS_FAIL(err, HXS_ERR_UNAVAILABLE,
                          "cannot connect (%s); check the address, and that the server is running",
                          link->context->errstr);
    } else {
        fcntl(link->context->fd, F_SETFD, FD_CLOEXEC);
        link->context->reader->maxbuf = 0;
        if (tls)
            status = hxs_tls_start(&link->tls, tls, address->host, url->seeds[0].host, err);
    }
    if (status != HXS_OK)
        hxs_link_close(link);
    return status;
}

void hxs_link_close(hxs_link *link) {
    redisFree(link->context);
    link->context = NULL;
    hxs_tls_end(&link->tls);
    hxs_buffer_free(&link->commands);
    hxs_buffer_free(&link->sealed);
    hxs_buffer_free(&link->unsealed);
    link->awaited = link->sent = 0;
}

static void drop_replies(hxs_link *link) {
    for (size_t i = 0; i < link->reply_count; i++)
        freeReplyObject(link->replies[i]);
    link->reply_count = 0;
}

void hxs_link_free(hxs_link *link) {
    hxs_link_close(link);
    drop_replies(link);
    free(link->replies);
}

void hxs_link_queue(hxs_link *link, const char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    hxs_resp_header(&link->commands, '*', count);
    for (size_t i = 0; i < count; i++)
        hxs_resp_text(&link->commands, words[i]);
    link->awaited++;
}

static hxs_buffer *outgoing(hxs_link *link) {
    return link->tls.ssl ? &link->sealed : &link->commands;
}

static hxs_status lost(hxs_link *link, const char *why) {
    bool greeting = link->tls.ssl && !link->tls.verified;
    return HXS_FAIL(&link->failure, HXS_ERR_UNAVAILABLE, "%s (%s); check %s",
                    greeting ? "the TLS handshake failed" : "the connection was lost", why,
                    greeting ? "that this is the server's TLS port"
                             : "the server, and use valkeys:// if its port needs TLS");
}

static hxs_status send_some(hxs_link *link) {
    if (link->tls.ssl)
        HXS_TRY(hxs_tls_seal(&link->tls, &link->sealed, &link->commands, &link->failure));
    hxs_buffer *bytes = outgoing(link);
    if (bytes->size == 0)
        return HXS_OK;
    ssize_t size = send(link->context->fd, bytes->data + link->sent, bytes->size - link->sent,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? HXS_OK : lost(link, strerror(errno));
    link->heard_us = hxs_steady_clock_us();
    link->sent += (size_t)size;
    if (link->sent == bytes->size)
        link->sent = bytes->size = 0;
    return HXS_OK;
}

static hxs_status parse(hxs_link *link, hxs_span bytes) {
    redisReader *reader = link->context->reader;
    for (size_t at = 0; at < bytes.size; at += FEED_SIZE) {
        redisReaderFeed(reader, bytes.data + at, HXS_MIN(bytes.size - at, FEED_SIZE));
        void *reply;
        while (link->awaited && redisReaderGetReply(reader, &reply) == REDIS_OK && reply) {
            link->replies[link->reply_count++] = reply;
            link->awaited--;
        }
        if (reader->err)
            return reader->err == REDIS_ERR_OOM ? HXS_FAIL_MEMORY(&link->failure)
                                                : HXS_FAIL_REPLY(&link->failure);
    }
    return HXS_OK;
}

static hxs_status receive_some(hxs_link *link) {
    char bytes[RECEIVE_SIZE];
    ssize_t size = recv(link->context->fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return HXS_OK;
    if (size <= 0)
        return lost(link, size ? strerror(errno) : "closed by the server");
    link->heard_us = hxs_steady_clock_us();
    hxs_span received = {bytes, (size_t)size};
    if (!link->tls.ssl)
        return parse(link, received);
    link->unsealed.size = 0;
    HXS_TRY(hxs_tls_unseal(&link->tls, &link->unsealed, received, &link->failure));
    return parse(link, hxs_buffer_span(&link->unsealed));
}

static hxs_status begin(hxs_link *link) {
    drop_replies(link);
    link->failure.status = HXS_OK;
    link->heard_us = hxs_steady_clock_us();
    HXS_TRY(hxs_buffer_status(&link->commands, &link->failure));
    HXS_TRY(HXS_GROW(link->replies, link->reply_capacity, link->awaited, &link->failure));
    return send_some(link);
}

static hxs_status advance(hxs_link *link, short events, int64_t silence_us) {
    if (events & ~POLLOUT)
        HXS_TRY(receive_some(link));
    if (events)
        return link->awaited ? send_some(link) : HXS_OK;
    return hxs_steady_clock_us() - link->heard_us < silence_us ? HXS_OK : lost(link, "timed out");
}

static void exchange_group(hxs_link *const *links, size_t count, int64_t silence_us) {
    for (size_t i = 0; i < count; i++)
        if (begin(links[i]) != HXS_OK)
            hxs_link_close(links[i]);
    for (;;) {
        struct pollfd sockets[LINKS_AT_ONCE];
        int64_t oldest_us = INT64_MAX;
        for (size_t i = 0; i < count; i++) {
            hxs_link *link = links[i];
            sockets[i] =
                (struct pollfd){.fd = link->awaited ? link->context->fd : -1,
                                .events = outgoing(link)->size ? POLLIN | POLLOUT : POLLIN};
            if (link->awaited)
                oldest_us = HXS_MIN(oldest_us, link->heard_us);
        }
        if (oldest_us == INT64_MAX)
            return;
        int64_t left_us = oldest_us + silence_us - hxs_steady_clock_us();
        poll(sockets, count, (int)HXS_MAX(left_us / 1000 + 1, 0));
        for (size_t i = 0; i < count; i++)
            if (links[i]->awaited && advance(links[i], sockets[i].revents, silence_us) != HXS_OK)
                hxs_link_close(links[i]);
    }
}

void hxs_links_exchange(hxs_link *const *links, size_t count, const hxs_url *url) {
    for (size_t at = 0; at < count; at += LINKS_AT_ONCE)
        exchange_group(links + at, HXS_MIN(count - at, LINKS_AT_ONCE),
                       HXS_MIN(url->timeout_us, SILENCE_LIMIT_US));
}

hxs_status hxs_link_exchange(hxs_link *link, const hxs_url *url, hxs_error *err) {
    hxs_links_exchange(&link, 1, url);
    if (link->failure.status != HXS_OK && err)
        *err = link->failure;
    return link->failure.status;
}

bool hxs_reply_is(const redisReply *reply, const char *code) {
    return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, code, strlen(code)) == 0;
}

hxs_status hxs_reply_status(const redisReply *reply, hxs_error *err) {
    static const char *const passing[] = {"MOVED ",
                                          "ASK ",
                                          "TRYAGAIN",
                                          "NOSCRIPT",
                                          "CLUSTERDOWN",
                                          "LOADING",
                                          "READONLY",
                                          "MASTERDOWN",
                                          "NOREPLICAS",
                                          "BUSY ",
                                          "REDIRECT",
                                          "UNBLOCKED",
                                          "ERR max number of clients"};
    if (reply->type != REDIS_REPLY_ERROR)
        return HXS_OK;
    for (size_t i = 0; i < HXS_COUNT_OF(passing); i++)
        if (hxs_reply_is(reply, passing[i]))
            return HXS_FAIL(err, HXS_ERR_UNAVAILABLE, "the server is not ready: %s", reply->str);
    /* Within a script, these come wrapped in other words. */
    if (strstr(reply->str, "OOM command"))
        return HXS_FAIL(err, HXS_ERR_IO,
                        "the server is full, and nothing stored was harmed; raise its maxmemory or "
                        "add nodes, then run the command again");
    if (strstr(reply->str, "NOPERM") || strstr(reply->str, "ACL failure"))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the server's ACL denies a command or a key; grant the user ~hexshift:* "
                        "+@read +@write +@scripting +@connection +info +time +cluster|slots");
    if (strstr(reply->str, "WRONGTYPE"))
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "a key holds another type of value than expected; check the URL's database "
                        "and the namespace");
    return HXS_FAIL(err, HXS_ERR_IO, "the server refused: %s", reply->str);
}
