/* The contract of store/backend.h, on every backend. */
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/backend.h"
#include "support/testing.h"

static char location[512]; /* empty for the store in memory */
static char name_space[32];

static hxs_backend *open_in(const char *name) {
    hxs_backend *backend;
    hxs_store_options options = {.version = 1, .create = true, .name = name};
    assert_ok(*location ? hxs_backend_open(&backend, location, &options, &test_error)
                        : hxs_memory_open(&backend, &test_error));
    return backend;
}

static int open_fresh(void **state) {
    static int count;
    snprintf(name_space, sizeof name_space, "topic-%d", count++);
    *state = open_in(name_space);
    return 0;
}

static int close_backend(void **state) {
    hxs_backend *backend = *state;
    backend->calls->close(backend);
    return 0;
}

static hxs_span text(const char *words) {
    return (hxs_span){words, strlen(words)};
}

static void assert_bytes(hxs_span got, hxs_span want) {
    assert_int_equal(got.size, want.size);
    assert_memory_equal(got.data, want.data, want.size);
}

static hxs_write write_one(hxs_backend *backend, hxs_write write) {
    assert_ok(backend->calls->write(backend, &write, 1, &test_error));
    return write;
}

static hxs_read read_one(hxs_backend *backend, hxs_read read) {
    assert_ok(backend->calls->read(backend, &read, 1, &test_error));
    return read;
}

static void absent_objects_and_empty_calls(void **state) {
    hxs_backend *backend = *state;
    hxs_page page = {7, text("stale")};
    hxs_read read = read_one(backend, (hxs_read){"a", &page, 1, .stamp = 9});
    assert_true(read.stamp == HXS_ABSENT && read.head.size == 0 && !page.bytes.data);
    hxs_write write = write_one(backend, (hxs_write){"a", 5, 6, text("x")});
    assert_true(!write.applied && write.found_stamp == HXS_ABSENT && write.found_head.size == 0);
    assert_true(read_one(backend, (hxs_read){"a"}).stamp == HXS_ABSENT);
    assert_ok(backend->calls->read(backend, &read, 0, &test_error));
    assert_ok(backend->calls->write(backend, &write, 0, &test_error));
}

static void a_conflict_changes_nothing_and_shows_the_winner(void **state) {
    hxs_backend *backend = *state;
    hxs_page kept = {1, text("kept")}, refused = {2, text("refused")};
    /* These stamps are one and the same as doubles. */
    assert_true(write_one(backend, (hxs_write){"a", 0, UINT64_MAX, text("won"), &kept, 1}).applied);
    hxs_write lost = write_one(
        backend, (hxs_write){"a", UINT64_MAX - 1, 3, text("lost"), &refused, 1, &kept.number, 1});
    assert_true(!lost.applied && lost.found_stamp == UINT64_MAX);
    assert_bytes(lost.found_head, text("won"));
    assert_false(write_one(backend, (hxs_write){"a", HXS_ABSENT, 4, text("lost")}).applied);

    hxs_page pages[] = {{2}, {1}};
    assert_bytes(read_one(backend, (hxs_read){"a", pages, 2}).head, text("won"));
    assert_null(pages[0].bytes.data);
    assert_bytes(pages[1].bytes, text("kept"));
}

static void a_resent_write_counts_as_applied(void **state) {
    hxs_write write = {"a", HXS_ABSENT, 1, text("once")};
    assert_true(write_one(*state, write).applied);
    assert_true(write_one(*state, write).applied);
    hxs_page page = {0};
    hxs_read read = read_one(*state, (hxs_read){"a", &page, 1, .stamp_only = true});
    assert_true(read.stamp == 1 && read.head.size == 0 && !page.bytes.data);
}

static void any_bytes_names_and_numbers_come_back(void **state) {
    enum { SIZE = 3 << 20 };
    HXS_AUTO_FREE char *bytes = malloc(SIZE);
    for (uint64_t i = 0, seed = 1; i < SIZE; i++)
        bytes[i] = (char)hxs_random(&seed);
    char name[HXS_NAME_SIZE] = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`|~";
    memset(name + strlen(name), 'x', sizeof name - 1 - strlen(name));
    hxs_page puts[] = {{0, {"\0\r\n", 3}}, {UINT64_MAX, {bytes, 32768}}, {UINT64_MAX - 1, {"", 1}}};
    assert_true(write_one(*state, (hxs_write){name, 0, 1, {bytes, SIZE}, puts, 3}).applied);
    hxs_page pages[] = {{0}, {UINT64_MAX}, {UINT64_MAX - 1}};
    assert_bytes(read_one(*state, (hxs_read){name, pages, 3}).head, (hxs_span){bytes, SIZE});
    for (size_t i = 0; i < 3; i++)
        assert_bytes(pages[i].bytes, puts[i].bytes);
}

static void one_write_takes_more_pages_than_lua_unpacks(void **state) {
    enum { COUNT = 10001 };
    static hxs_page pages[COUNT];
    static uint64_t numbers[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        numbers[i] = i;
        pages[i] = (hxs_page){i, {(char *)&numbers[i], 8}};
    }
    write_one(*state, (hxs_write){"a", 0, 1, text("full"), pages, COUNT});
    read_one(*state, (hxs_read){"a", pages, COUNT});
    for (size_t i = 0; i < COUNT; i++)
        assert_bytes(pages[i].bytes, (hxs_span){(char *)&numbers[i], 8});
    write_one(*state, (hxs_write){"a", 1, 2, text("one"), NULL, 0, numbers + 1, COUNT - 1});
    read_one(*state, (hxs_read){"a", pages, COUNT});
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(pages[i].bytes.size, i == 0 ? 8 : 0);
}

enum { OBJECTS = 700, PAGES = 6, LONGEST = 3000 };

typedef struct {
    char name[16];
    uint64_t stamp;
    hxs_span head;
    bool has_page[PAGES];
    hxs_page pages[PAGES];
    uint64_t doomed;
} modelled;

static char noise[2 * LONGEST];

static hxs_span noise_for(uint64_t value) {
    return (hxs_span){noise + hxs_mix(value) % LONGEST, 1 + hxs_mix(~value) % LONGEST};
}

static void write_at_random(hxs_backend *backend, modelled *objects, uint64_t *seed) {
    hxs_write writes[OBJECTS];
    for (size_t i = 0; i < OBJECTS; i++) {
        modelled *object = &objects[i];
        uint64_t stamp = hxs_random(seed), page = hxs_random(seed) % PAGES;
        object->pages[0] = (hxs_page){page, noise_for(i * PAGES + page)};
        object->doomed = (page + 1 + hxs_random(seed) % (PAGES - 1)) % PAGES;
        writes[i] = (hxs_write){object->name,    object->stamp + (hxs_random(seed) % 4 == 0),
                                stamp,           noise_for(stamp),
                                object->pages,   hxs_random(seed) % 2,
                                &object->doomed, hxs_random(seed) % 2};
    }
    assert_ok(backend->calls->write(backend, writes, OBJECTS, &test_error));
    for (size_t i = 0; i < OBJECTS; i++) {
        modelled *object = &objects[i];
        assert_int_equal(writes[i].applied, writes[i].expected == object->stamp);
        if (!writes[i].applied) {
            assert_true(writes[i].found_stamp == object->stamp);
            assert_bytes(writes[i].found_head, object->head);
            continue;
        }
        object->stamp = writes[i].stamp;
        object->head = writes[i].head;
        object->has_page[object->pages[0].number] |= writes[i].put_count > 0;
        object->has_page[object->doomed] &= writes[i].delete_count == 0;
    }
}

static void compare_with_model(hxs_backend *backend, modelled *objects) {
    hxs_read reads[OBJECTS];
    for (size_t i = 0; i < OBJECTS; i++) {
        reads[i] = (hxs_read){objects[i].name, objects[i].pages, PAGES};
        for (size_t p = 0; p < PAGES; p++)
            objects[i].pages[p].number = p;
    }
    assert_ok(backend->calls->read(backend, reads, OBJECTS, &test_error));
    for (size_t i = 0; i < OBJECTS; i++) {
        assert_true(reads[i].stamp == objects[i].stamp);
        assert_bytes(reads[i].head, objects[i].head);
        for (size_t p = 0; p < PAGES; p++)
            assert_bytes(objects[i].pages[p].bytes,
                         objects[i].has_page[p] ? noise_for(i * PAGES + p) : text(""));
    }
}

static void random_batches_match_a_model(void **state) {
    uint64_t seed = 7;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)hxs_random(&seed);
    HXS_AUTO_FREE modelled *objects = calloc(OBJECTS, sizeof *objects);
    for (size_t i = 0; i < OBJECTS; i++) {
        snprintf(objects[i].name, sizeof objects[i].name, "o%zu", i);
        objects[i].head = text("");
    }
    for (int round = 0; round < 6; round++) {
        write_at_random(*state, objects, &seed);
        compare_with_model(*state, objects);
    }
}

static void space_and_time_are_plausible(void **state) {
    hxs_backend *backend = *state;
    static const char megabyte[1 << 20];
    write_one(backend, (hxs_write){"a", 0, 1, {megabyte, sizeof megabyte}});
    hxs_space space;
    assert_ok(backend->calls->space(backend, &space, &test_error));
    assert_true(space.used_bytes >= (int64_t)sizeof megabyte && space.object_overhead_bytes > 0);
    assert_true(llabs(backend->calls->now_us(backend) - hxs_wall_clock_us()) < 30 * HXS_US_PER_S);
}

static void handles_share_a_namespace_and_no_other(void **state) {
    write_one(*state, (hxs_write){"a", 0, 1, text("mine")});
    hxs_backend *same = open_in(name_space), *other = open_in("elsewhere");
    assert_bytes(read_one(same, (hxs_read){"a"}).head, text("mine"));
    assert_true(read_one(other, (hxs_read){"a"}).stamp == HXS_ABSENT);
    same->calls->close(same);
    other->calls->close(other);
}

enum { RACERS = 3, INCREMENTS = 25 };

/* Each write adds one to the stamp's high half, and copies the stamp to the head and a page. */
static void *increment(void *argument) {
    hxs_backend *backend = argument;
    for (int done = 0; done < INCREMENTS;) {
        hxs_read read = {"counter"};
        if (backend->calls->read(backend, &read, 1, NULL) != HXS_OK)
            break;
        uint64_t stamp = ((read.stamp >> 32) + 1) << 32 | (uint32_t)hxs_entropy();
        hxs_page page = {stamp, {(char *)&stamp, 8}};
        hxs_write write = {"counter", read.stamp, stamp, page.bytes, &page, 1, &read.stamp, 1};
        if (backend->calls->write(backend, &write, 1, NULL) != HXS_OK)
            break;
        done += write.applied;
    }
    backend->calls->close(backend);
    return NULL;
}

static void racing_writers_lose_no_update(void **state) {
    pthread_t racers[RACERS];
    for (size_t i = 0; i < RACERS; i++)
        assert_int_equal(pthread_create(&racers[i], NULL, increment, open_in(name_space)), 0);
    for (size_t i = 0; i < RACERS; i++)
        pthread_join(racers[i], NULL);
    hxs_page page = {read_one(*state, (hxs_read){"counter"}).stamp};
    hxs_read read = read_one(*state, (hxs_read){"counter", &page, 1});
    assert_int_equal(read.stamp >> 32, RACERS * INCREMENTS);
    assert_bytes(page.bytes, read.head);
}

static void tell(const char *command) {
    redisContext *server =
        redisConnect("127.0.0.1", (int)strtol(strrchr(location, ':') + 1, NULL, 10));
    redisReply *reply = redisCommand(server, command);
    assert_int_equal(reply->type, REDIS_REPLY_STATUS);
    freeReplyObject(reply);
    redisFree(server);
}

static void a_handle_outlives_an_outage(void **state) {
    (void)state;
    char url[sizeof location + 16];
    snprintf(url, sizeof url, "%s?timeout=1s", location);
    hxs_backend *backend;
    assert_ok(hxs_backend_open(&backend, url, NULL, &test_error));
    hxs_write write = {"a", 0, 1, text("late")};
    tell("CLIENT PAUSE 600000 WRITE");
    hxs_status status = backend->calls->write(backend, &write, 1, &test_error);
    tell("CLIENT UNPAUSE");
    assert_fails(status, HXS_ERR_UNAVAILABLE, "timed out");
    for (int tries = 0; tries < 100 && status == HXS_ERR_UNAVAILABLE; tries++)
        status = backend->calls->write(backend, &write, 1, &test_error);
    assert_ok(status);
    assert_true(write.applied);
    backend->calls->close(backend);
}

static void a_full_server_takes_only_writes_that_free_pages(void **state) {
    hxs_backend *backend = *state;
    hxs_page page = {1, text("old")};
    write_one(backend, (hxs_write){"a", 0, 1, text("first"), &page, 1});
    tell("CONFIG SET maxmemory 1");
    hxs_write growing = {"a", 1, 2, text("grown"), &(hxs_page){2, text("new")}, 1};
    assert_fails(backend->calls->write(backend, &growing, 1, &test_error), HXS_ERR_IO, "full");
    hxs_space space;
    assert_ok(backend->calls->space(backend, &space, &test_error));
    assert_int_equal(space.free_bytes, 0);
    hxs_write shrinking = {"a", 1, 3, text("shrunk"), NULL, 0, &page.number, 1};
    assert_true(write_one(backend, shrinking).applied);
    tell("CONFIG SET maxmemory 0");
}

/* Starts tests/support/valkey.py, whose servers last until *lifeline is closed. */
static pid_t start_servers(int *lifeline, char server[64], char cluster[64]) {
    char script[512];
    snprintf(script, sizeof script, "%.*s/../support/valkey.py",
             (int)(strrchr(__FILE__, '/') - __FILE__), __FILE__);
    int input[2], output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    pid_t child;
    int failed = posix_spawnp(&child, "python", &actions, NULL,
                              (char *[]){"python", "-P", script, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    *lifeline = input[1];
    FILE *urls = fdopen(output[0], "r");
    if (!urls)
        return -1;
    failed |= fscanf(urls, "%63s %63s", server, cluster) != 2;
    fclose(urls);
    return failed ? -1 : child;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, open_fresh, close_backend)

static int run_on(const char *kind, const char *where) {
    const struct CMUnitTest alone[] = {
        TEST(absent_objects_and_empty_calls),
        TEST(a_conflict_changes_nothing_and_shows_the_winner),
        TEST(a_resent_write_counts_as_applied),
        TEST(any_bytes_names_and_numbers_come_back),
        TEST(one_write_takes_more_pages_than_lua_unpacks),
        TEST(random_batches_match_a_model),
        TEST(space_and_time_are_plausible),
    };
    const struct CMUnitTest shared[] = {
        TEST(handles_share_a_namespace_and_no_other),
        TEST(racing_writers_lose_no_update),
    };
    snprintf(location, sizeof location, "%s", where);
    return cmocka_run_group_tests_name(kind, alone, NULL, NULL) +
           (*where ? cmocka_run_group_tests_name(kind, shared, NULL, NULL) : 0);
}

int main(void) {
    int failures = run_on("memory", "") + run_on("lmdb", scratch_folder());
    char server[64], cluster[64];
    int lifeline;
    pid_t servers = start_servers(&lifeline, server, cluster);
    if (servers < 0) {
        fputs("could not start the servers; run this through `make test`\n", stderr);
        return 1;
    }
    failures += run_on("cluster", cluster);
    failures += run_on("valkey", server);
    const struct CMUnitTest faults[] = {
        TEST(a_handle_outlives_an_outage),
        TEST(a_full_server_takes_only_writes_that_free_pages),
    };
    failures += cmocka_run_group_tests_name("valkey", faults, NULL, NULL);
    close(lifeline);
    waitpid(servers, NULL, 0);
    return failures;
}
