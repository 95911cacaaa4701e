/* The usual consumer, made as fast as it can be: one script call an event, pipelined deeply.
 *
 * Usage: bench_per_event PORT FILE RESOLUTION, for a CSV from `hexshift generate`. It
 * reads and keys the file before the clock starts, and prints the seconds and the events admitted.
 * The calls go in transactions, which spare the server most of its syncs. */
#include <h3/h3api.h>
#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"

enum { PIPELINE_DEPTH = 10000, CALLS_PER_TRANSACTION = 1000 };

/* It keeps the id, the count, the latest time and the asset's position, and never expires an id. */
static const char script[] = "if redis.call('SADD', KEYS[2], ARGV[1]) == 0 then return 0 end "
                             "redis.call('HINCRBY', KEYS[1], 'event_count', 1) "
                             "redis.call('HSET', KEYS[1], 'last_seen', ARGV[3], ARGV[2], ARGV[4]) "
                             "return 1";

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "bench_per_event: %s\n", what);
    exit(1);
}

static void add_word(hxs_buffer *calls, const char *inline_command) {
    hxs_buffer_sized(calls, (hxs_span){inline_command, strlen(inline_command)});
}

static void add_call(hxs_buffer *calls, char *row, const char *sha, int resolution) {
    const char *id = strsep(&row, ","), *asset = strsep(&row, ","), *time = strsep(&row, ",");
    require(row, "a row is too short");
    const char *position = strsep(&row, "\n");
    char *comma;
    LatLng point = {.lat = degsToRads(strtod(position, &comma))};
    point.lng = degsToRads(strtod(comma + 1, NULL));
    H3Index cell;
    require(latLngToCell(&point, resolution, &cell) == E_SUCCESS, "a position is not valid");
    char *call;
    int size = redisFormatCommand(&call, "EVALSHA %s 2 %d:%" PRIx64 " ids:%" PRIx64 " %s %s %s %s",
                                  sha, resolution, cell, cell, id, asset, time, position);
    require(size > 0, "out of memory");
    hxs_buffer_sized(calls, (hxs_span){call, (size_t)size});
    redisFreeCommand(call);
}

static int64_t take_replies(redisContext *server, size_t count) {
    int64_t admitted = 0;
    for (; count > 0; count--) {
        redisReply *reply;
        require(redisGetReply(server, (void **)&reply) == REDIS_OK, server->errstr);
        require(reply->type != REDIS_REPLY_ERROR, reply->str);
        admitted += reply->integer;
        for (size_t i = 0; i < reply->elements; i++)
            admitted += reply->element[i]->integer;
        freeReplyObject(reply);
    }
    return admitted;
}

/* Tops the pipeline up when half of it has been answered, so that the server never idles. */
static int64_t send_calls(redisContext *server, hxs_reader calls) {
    int64_t admitted = 0;
    size_t in_flight = 0;
    while (hxs_reader_left(&calls)) {
        hxs_span call = hxs_read_sized(&calls);
        redisAppendFormattedCommand(server, call.data, call.size);
        if (++in_flight < PIPELINE_DEPTH)
            continue;
        for (int sent = 0; !sent;)
            require(redisBufferWrite(server, &sent) == REDIS_OK, server->errstr);
        admitted += take_replies(server, PIPELINE_DEPTH / 2);
        in_flight -= PIPELINE_DEPTH / 2;
    }
    return admitted + take_replies(server, in_flight);
}

int main(int argc, char **argv) {
    require(argc == 4, "give a port, a file and a resolution");
    redisContext *server = redisConnect("127.0.0.1", (int)strtol(argv[1], NULL, 10));
    require(server && !server->err, "cannot connect");
    redisReply *sha = redisCommand(server, "SCRIPT LOAD %s", script);
    require(sha && sha->type == REDIS_REPLY_STRING, "cannot load the script");

    FILE *file = fopen(argv[2], "r");
    char row[256];
    require(file && fgets(row, sizeof row, file), "cannot read the file");
    HXS_AUTO(hxs_buffer_free) hxs_buffer calls = {0};
    while (!feof(file) && !ferror(file)) {
        add_word(&calls, "MULTI\r\n");
        for (int i = 0; i < CALLS_PER_TRANSACTION && fgets(row, sizeof row, file); i++)
            add_call(&calls, row, sha->str, (int)strtol(argv[3], NULL, 10));
        add_word(&calls, "EXEC\r\n");
    }
    require(calls.data && !calls.failed, "out of memory");
    fclose(file);

    int64_t start_us = hxs_steady_clock_us();
    int64_t admitted = send_calls(server, hxs_reader_of(hxs_buffer_span(&calls)));
    printf("%f %" PRId64 "\n", (double)(hxs_steady_clock_us() - start_us) / 1e6, admitted);
    freeReplyObject(sha);
    redisFree(server);
    return 0;
}
