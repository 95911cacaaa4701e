/* What LMDB has to survive: growth in another process, killed processes, a full disk and a cut. */
#include <lmdb.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/backend.h"
#include "support/testing.h"

enum { MEGABYTE = 1 << 20 };
static const char megabyte[MEGABYTE];
static const hxs_store_options creating = {.version = 1, .create = true};

static hxs_backend *open_folder(const char *folder) {
    hxs_backend *backend;
    assert_ok(hxs_backend_open(&backend, folder, &creating, &test_error));
    return backend;
}

/* Moves the object from stamp - 1 to `stamp`, with that many more megabytes. */
static hxs_status add_pages(hxs_backend *backend, uint64_t stamp, size_t count) {
    hxs_page pages[80];
    for (size_t i = 0; i < count; i++)
        pages[i] = (hxs_page){stamp * 100 + i, {megabyte, MEGABYTE}};
    hxs_write write = {"a", stamp - 1, stamp, {megabyte, MEGABYTE}, pages, count};
    hxs_status status = backend->calls->write(backend, &write, 1, &test_error);
    return status == HXS_OK && !write.applied ? HXS_ERR_STATE : status;
}

static void assert_holds(hxs_backend *backend, uint64_t stamp, uint64_t number, size_t size) {
    hxs_page page = {number};
    hxs_read read = {"a", &page, 1};
    assert_ok(backend->calls->read(backend, &read, 1, &test_error));
    assert_int_equal(read.stamp, stamp);
    assert_int_equal(page.bytes.size, size);
}

static const char *data_file(const char *folder) {
    static char path[512];
    snprintf(path, sizeof path, "%s/data.mdb", folder);
    return path;
}

static off_t file_size(const char *folder) {
    struct stat info;
    assert_int_equal(stat(data_file(folder), &info), 0);
    return info.st_size;
}

/* Forks before the store is open, since an environment must not cross a fork. The child stops at
 * once, and again after its job. */
static pid_t prepare_child(int (*job)(const char *folder), const char *folder) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        raise(SIGSTOP);
        if (job(folder) == 0)
            raise(SIGSTOP);
        _exit(1);
    }
    waitpid(child, NULL, WUNTRACED);
    return child;
}

static void run_and_kill(pid_t child) {
    int status;
    kill(child, SIGCONT);
    waitpid(child, &status, WUNTRACED);
    assert_true(WIFSTOPPED(status));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static int outgrow_the_map(const char *folder) {
    hxs_backend *backend;
    return hxs_backend_open(&backend, folder, &creating, NULL) || add_pages(backend, 1, 80);
}

static void a_handle_follows_growth_in_another_process(void **state) {
    (void)state;
    const char *folder = scratch_folder();
    pid_t grower = prepare_child(outgrow_the_map, folder);
    hxs_backend *backend = open_folder(folder);
    run_and_kill(grower);
    assert_holds(backend, 1, 179, MEGABYTE);
    assert_ok(add_pages(backend, 2, 1));
    backend->calls->close(backend);
}

static int begin_transaction(const char *folder, unsigned flags) {
    MDB_env *env;
    MDB_txn *txn;
    return mdb_env_create(&env) || mdb_env_open(env, folder, 0, 0666) ||
           mdb_txn_begin(env, NULL, flags, &txn);
}

static int begin_reading(const char *folder) {
    return begin_transaction(folder, MDB_RDONLY);
}

static int begin_writing(const char *folder) {
    return begin_transaction(folder, 0);
}

static void killed_processes_hold_neither_pages_nor_the_lock(void **state) {
    (void)state;
    const char *folder = scratch_folder();
    pid_t reader = prepare_child(begin_reading, folder);
    pid_t writer = prepare_child(begin_writing, folder);
    hxs_backend *backend = open_folder(folder);
    run_and_kill(reader);
    run_and_kill(writer);
    for (uint64_t stamp = 1; stamp <= 30; stamp++)
        assert_ok(add_pages(backend, stamp, 0));
    assert_true(file_size(folder) < 10 * MEGABYTE);
    backend->calls->close(backend);
}

/* The limit on a file's size stands in for the disk: writes past it fall short or fail. */
static void a_full_disk_loses_nothing_and_the_handle_recovers(void **state) {
    (void)state;
    hxs_backend *backend = open_folder(scratch_folder());
    assert_ok(add_pages(backend, 1, 1));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * MEGABYTE, usual.rlim_max});
    hxs_status status = add_pages(backend, 2, 8);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(status, HXS_ERR_IO, "disk is full");
    assert_holds(backend, 1, 100, MEGABYTE);
    assert_holds(backend, 1, 200, 0);
    assert_ok(add_pages(backend, 2, 8));
    assert_holds(backend, 2, 207, MEGABYTE);
    backend->calls->close(backend);
}

static void a_file_that_is_cut_anywhere_is_an_error(void **state) {
    (void)state;
    const char *folder = scratch_folder();
    hxs_backend *backend = open_folder(folder);
    assert_ok(add_pages(backend, 1, 1));
    backend->calls->close(backend);
    for (off_t size = file_size(folder) - 1; size > 0; size -= 4000) {
        assert_int_equal(truncate(data_file(folder), size), 0);
        assert_fails(hxs_backend_open(&backend, folder, size % 3 ? NULL : &creating, &test_error),
                     HXS_ERR_CORRUPT, "copy it again");
    }
}

static bool ends_before_its_last_page(const char *folder) {
    MDB_env *env;
    MDB_envinfo info = {0};
    MDB_stat sizes = {0};
    assert_false(mdb_env_create(&env) || mdb_env_open(env, folder, MDB_RDONLY, 0) ||
                 mdb_env_info(env, &info) || mdb_env_stat(env, &sizes));
    mdb_env_close(env);
    return (size_t)file_size(folder) <= info.me_last_pgno * sizes.ms_psize;
}

static void a_file_whose_last_pages_were_never_written_is_whole(void **state) {
    (void)state;
    const char *folder = scratch_folder();
    hxs_backend *backend = open_folder(folder);
    for (uint64_t stamp = 1; stamp <= 4; stamp++) {
        hxs_page brief = {7, {megabyte, MEGABYTE}};
        hxs_write write = {"a",    stamp - 1,  stamp,         {"head", 4},
                           &brief, stamp == 4, &brief.number, 1};
        assert_ok(backend->calls->write(backend, &write, 1, &test_error));
    }
    backend->calls->close(backend);
    assert_true(ends_before_its_last_page(folder));
    backend = open_folder(folder);
    assert_holds(backend, 4, 7, 0);
    backend->calls->close(backend);
}

static void a_folder_named_by_mistake_is_left_alone(void **state) {
    (void)state;
    hxs_backend *backend;
    const char *folder = scratch_folder();
    assert_fails(hxs_backend_open(&backend, folder, NULL, &test_error), HXS_ERR_STATE,
                 "hexshift init");
    assert_int_equal(rmdir(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handle_follows_growth_in_another_process),
        cmocka_unit_test(killed_processes_hold_neither_pages_nor_the_lock),
        cmocka_unit_test(a_full_disk_loses_nothing_and_the_handle_recovers),
        cmocka_unit_test(a_file_that_is_cut_anywhere_is_an_error),
        cmocka_unit_test(a_file_whose_last_pages_were_never_written_is_whole),
        cmocka_unit_test(a_folder_named_by_mistake_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
