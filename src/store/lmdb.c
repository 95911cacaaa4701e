/* The embedded store: one LMDB database a namespace, and one durable transaction a call. */
#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/buffer.h"
#include "store/backend.h"

enum {
    FIRST_MAP_SIZE = 64 << 20,
    MAX_READERS = 1024,
    MAX_NAMESPACES = 256,
    STAMP_SIZE = 8,
    READER_SLOT_SIZE = 64
};

/* LMDB forbids opening a folder twice in one process, so handles share an environment. */
typedef struct environment {
    struct environment *next;
    dev_t device;
    ino_t inode;
    pid_t process; /* a forked child holds none of its parent's locks, so it opens its own */
    size_t users;
    MDB_env *env;
    pthread_rwlock_t map_lock; /* transactions share it; resizing the map takes it alone */
    int map_failure;           /* a failed resize leaves no map */
} environment;

static pthread_mutex_t environments_lock = PTHREAD_MUTEX_INITIALIZER;
static environment *environments;

typedef struct {
    hxs_backend base;
    environment *shared;
    MDB_dbi table;
    hxs_buffer replies;
} lmdb;

typedef struct {
    char bytes[1 + HXS_NAME_SIZE + 8];
    MDB_val value;
} key;

/* Heads sort apart from pages, so that a batch of small writes dirties few leaves. */
static MDB_val *head_key(key *out, const char *name) {
    out->value =
        (MDB_val){(size_t)(stpcpy(stpcpy(out->bytes, "h"), name) - out->bytes), out->bytes};
    return &out->value;
}

static MDB_val *page_key(key *out, const char *name, uint64_t number) {
    size_t size = head_key(out, name)->mv_size + 1;
    out->bytes[0] = 'p';
    for (int shift = 56; shift >= 0; shift -= 8)
        out->bytes[size++] = (char)(number >> shift);
    out->value.mv_size = size;
    return &out->value;
}

static bool means_damage(int code) {
    return code == MDB_CORRUPTED || code == MDB_INVALID || code == MDB_PAGE_NOTFOUND ||
           code == MDB_VERSION_MISMATCH;
}

static const char *advice_for(int code) {
    if (means_damage(code))
        return "; it is damaged, so make a new store, and import a backup or consume the source "
               "again";
    /* LMDB reports a short write, which a full disk causes, as EIO. */
    if (code == ENOSPC || code == EIO || code == EFBIG)
        return "; if the disk is full, free some space and run the command again";
    if (code == EACCES || code == EROFS)
        return "; even reading takes a lock in the folder, so make it writable or use a copy";
    return code == ENOENT || code == ENOTDIR ? "; name a folder whose parent exists" : "";
}

static hxs_status failure(const lmdb *store, int code, hxs_error *err) {
    hxs_status status = means_damage(code)                  ? HXS_ERR_CORRUPT
                        : code == ENOENT || code == ENOTDIR ? HXS_ERR_INPUT
                                                            : HXS_ERR_IO;
    return HXS_FAIL(err, status, "store %s: %s%s", store->base.label, mdb_strerror(code),
                    advice_for(code));
}

static int resize_map(environment *shared, bool grow) {
    pthread_rwlock_wrlock(&shared->map_lock);
    MDB_envinfo info;
    if (!shared->map_failure) {
        mdb_env_info(shared->env, &info);
        /* Zero adopts the size that another process has set. */
        shared->map_failure = mdb_env_set_mapsize(shared->env, grow ? info.me_mapsize * 2 : 0);
    }
    int code = shared->map_failure;
    pthread_rwlock_unlock(&shared->map_lock);
    return code;
}

typedef int (*transaction_body)(lmdb *store, MDB_txn *txn, void *items, size_t count);

static int attempt(lmdb *store, unsigned flags, transaction_body body, void *items, size_t count) {
    MDB_txn *txn;
    int code = store->shared->map_failure;
    if (code || (code = mdb_txn_begin(store->shared->env, NULL, flags, &txn)))
        return code;
    code = body(store, txn, items, count);
    if (!code)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return code;
}

static int transact(lmdb *store, unsigned flags, transaction_body body, void *items, size_t count) {
    for (;;) {
        pthread_rwlock_rdlock(&store->shared->map_lock);
        int code = attempt(store, flags, body, items, count);
        pthread_rwlock_unlock(&store->shared->map_lock);
        int dead_readers = 0;
        if (code == MDB_READERS_FULL)
            mdb_reader_check(store->shared->env, &dead_readers);
        if (code == MDB_MAP_FULL || code == MDB_MAP_RESIZED) {
            code = resize_map(store->shared, code == MDB_MAP_FULL);
            if (code)
                return code;
        } else if (dead_readers == 0) {
            return code;
        }
    }
}

static int get(lmdb *store, MDB_txn *txn, MDB_val *name, hxs_span *out) {
    MDB_val value = {0};
    int code = mdb_get(txn, store->table, name, &value);
    *out = (hxs_span){value.mv_data, value.mv_size};
    return code == MDB_NOTFOUND ? 0 : code;
}

static int get_head(lmdb *store, MDB_txn *txn, const char *name, uint64_t *stamp, hxs_span *head) {
    int code = get(store, txn, head_key(&(key){0}, name), head);
    *stamp = HXS_ABSENT;
    if (code || !head->data)
        return code;
    if (head->size <= STAMP_SIZE)
        return MDB_CORRUPTED;
    memcpy(stamp, head->data, STAMP_SIZE);
    *head = (hxs_span){head->data + STAMP_SIZE, head->size - STAMP_SIZE};
    return 0;
}

/* Bytes in the map last only as long as the transaction. The copies may still move, so each span
 * gets its address from point_at_copy(), in the same order, once all are made. */
static void copy_reply(lmdb *store, hxs_span bytes) {
    hxs_buffer_add(&store->replies, bytes.data, bytes.size);
}

static void point_at_copy(lmdb *store, hxs_span *bytes, size_t *offset) {
    bytes->data = bytes->size ? store->replies.data + *offset : NULL;
    *offset += bytes->size;
}

static void clear_replies(lmdb *store) {
    store->replies.size = 0;
    store->replies.failed = false;
}

static int read_all(lmdb *store, MDB_txn *txn, void *items, size_t count) {
    clear_replies(store);
    for (hxs_read *read = items; count > 0; read++, count--) {
        int code = get_head(store, txn, read->name, &read->stamp, &read->head);
        if (read->stamp_only)
            read->head = (hxs_span){0};
        copy_reply(store, read->head);
        for (size_t p = 0; p < read->page_count && !code; p++) {
            hxs_page *page = &read->pages[p];
            code = get(store, txn, page_key(&(key){0}, read->name, page->number), &page->bytes);
            copy_reply(store, page->bytes);
        }
        if (code)
            return code;
    }
    return store->replies.failed ? ENOMEM : 0;
}

static hxs_status lmdb_read(hxs_backend *backend, hxs_read *reads, size_t count, hxs_error *err) {
    lmdb *store = (lmdb *)backend;
    int code = transact(store, MDB_RDONLY, read_all, reads, count);
    if (code)
        return failure(store, code, err);
    for (size_t i = 0, offset = 0; i < count; i++) {
        point_at_copy(store, &reads[i].head, &offset);
        for (size_t p = 0; p < reads[i].page_count; p++)
            point_at_copy(store, &reads[i].pages[p].bytes, &offset);
    }
    return HXS_OK;
}

static int change_object(lmdb *store, MDB_txn *txn, const hxs_write *write) {
    key name;
    MDB_val value = {STAMP_SIZE + write->head.size, NULL};
    int code = mdb_put(txn, store->table, head_key(&name, write->name), &value, MDB_RESERVE);
    if (code)
        return code;
    memcpy(mempcpy(value.mv_data, &write->stamp, STAMP_SIZE), write->head.data, write->head.size);
    for (size_t i = 0; i < write->put_count && !code; i++) {
        const hxs_page *page = &write->puts[i];
        value = (MDB_val){page->bytes.size, (void *)page->bytes.data};
        code = mdb_put(txn, store->table, page_key(&name, write->name, page->number), &value, 0);
    }
    for (size_t i = 0; i < write->delete_count && !code; i++) {
        code = mdb_del(txn, store->table, page_key(&name, write->name, write->deletes[i]), NULL);
        code = code == MDB_NOTFOUND ? 0 : code;
    }
    return code;
}

static int write_all(lmdb *store, MDB_txn *txn, void *items, size_t count) {
    clear_replies(store);
    for (hxs_write *write = items; count > 0; write++, count--) {
        int code = get_head(store, txn, write->name, &write->found_stamp, &write->found_head);
        write->applied =
            write->found_stamp == write->expected || write->found_stamp == write->stamp;
        if (write->applied)
            write->found_head = (hxs_span){0};
        copy_reply(store, write->found_head);
        if (!code && write->found_stamp == write->expected)
            code = change_object(store, txn, write);
        if (code)
            return code;
    }
    return store->replies.failed ? ENOMEM : 0;
}

static hxs_status lmdb_write(hxs_backend *backend, hxs_write *writes, size_t count,
                             hxs_error *err) {
    lmdb *store = (lmdb *)backend;
    /* A killed reader would keep every page that is freed after it from being reused. */
    mdb_reader_check(store->shared->env, NULL);
    int code = transact(store, 0, write_all, writes, count);
    if (code)
        return failure(store, code, err);
    for (size_t i = 0, offset = 0; i < count; i++)
        point_at_copy(store, &writes[i].found_head, &offset);
    return HXS_OK;
}

static int measure(lmdb *store, MDB_txn *txn, void *items, size_t count) {
    (void)count;
    MDB_stat table;
    mdb_filehandle_t file;
    struct statvfs disk;
    int code = mdb_stat(txn, store->table, &table);
    if (code || (code = mdb_env_get_fd(store->shared->env, &file)))
        return code;
    if (fstatvfs(file, &disk) != 0)
        return errno;
    size_t pages = table.ms_branch_pages + table.ms_leaf_pages + table.ms_overflow_pages;
    *(hxs_space *)items = (hxs_space){(int64_t)(pages * table.ms_psize),
                                      (int64_t)(disk.f_bavail * disk.f_frsize), 96};
    return 0;
}

static hxs_status lmdb_space(hxs_backend *backend, hxs_space *out, hxs_error *err) {
    int code = transact((lmdb *)backend, MDB_RDONLY, measure, out, 1);
    return code ? failure((lmdb *)backend, code, err) : HXS_OK;
}

/* LMDB writes its lock file through a map, where a full disk would be a SIGBUS. */
static int reserve_lock_file(const char *folder) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer path = {0};
    hxs_buffer_printf(&path, "%s/lock.mdb", folder);
    if (path.failed)
        return ENOMEM;
    int file = open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;
    int code = posix_fallocate(file, 0, MAX_READERS * READER_SLOT_SIZE);
    close(file);
    return code;
}

static int open_environment(MDB_env **env, const char *folder) {
    int code = reserve_lock_file(folder);
    if (code || (code = mdb_env_create(env)))
        return code;
    if ((code = mdb_env_set_maxreaders(*env, MAX_READERS)) ||
        (code = mdb_env_set_maxdbs(*env, MAX_NAMESPACES)) ||
        (code = mdb_env_set_mapsize(*env, FIRST_MAP_SIZE)) ||
        (code = mdb_env_open(*env, folder, MDB_NOTLS, 0666)) ||
        (code = mdb_reader_check(*env, NULL)))
        mdb_env_close(*env);
    return code;
}

static int join_environment(lmdb *store, const char *folder) {
    struct stat info;
    if (stat(folder, &info) != 0)
        return errno;
    environment *shared = environments;
    while (shared && (shared->device != info.st_dev || shared->inode != info.st_ino ||
                      shared->process != getpid()))
        shared = shared->next;
    if (!shared) {
        shared = malloc(sizeof *shared);
        if (!shared)
            return ENOMEM;
        *shared = (environment){environments, info.st_dev, info.st_ino, getpid()};
        int code = open_environment(&shared->env, folder);
        if (code) {
            free(shared);
            return code;
        }
        pthread_rwlock_init(&shared->map_lock, NULL);
        environments = shared;
    }
    shared->users++;
    store->shared = shared;
    return 0;
}

static void lmdb_close(hxs_backend *backend) {
    lmdb *store = (lmdb *)backend;
    pthread_mutex_lock(&environments_lock);
    if (store->shared && --store->shared->users == 0) {
        environment **link = &environments;
        while (*link != store->shared)
            link = &(*link)->next;
        *link = store->shared->next;
        mdb_env_close(store->shared->env);
        pthread_rwlock_destroy(&store->shared->map_lock);
        free(store->shared);
    }
    pthread_mutex_unlock(&environments_lock);
    hxs_buffer_free(&store->replies);
    free(store);
}

static int open_table(lmdb *store, MDB_txn *txn, void *items, size_t count) {
    (void)count;
    const hxs_store_options *options = items;
    return mdb_dbi_open(txn, options->name, options->create ? MDB_CREATE : 0, &store->table);
}

/* Opening would otherwise leave LMDB's files in any folder that was named by mistake. */
static int prepare_folder(const char *folder, bool create) {
    if (create)
        return mkdir(folder, 0777) == 0 || errno == EEXIST ? 0 : errno;
    HXS_AUTO(hxs_buffer_free) hxs_buffer path = {0};
    hxs_buffer_printf(&path, "%s/data.mdb", folder);
    if (path.failed)
        return ENOMEM;
    return stat(path.data, &(struct stat){0}) == 0 ? 0 : errno == ENOENT ? MDB_NOTFOUND : errno;
}

hxs_status hxs_lmdb_open(hxs_backend **out, const char *folder, const hxs_store_options *options,
                         hxs_error *err) {
    static const hxs_backend_calls calls = {lmdb_read, lmdb_write, lmdb_space,
                                            hxs_backend_local_clock, lmdb_close};
    lmdb *store;
    HXS_TRY(HXS_NEW(store, 1, err));
    store->base.calls = &calls;
    snprintf(store->base.label, sizeof store->base.label, "%s", folder);

    pthread_mutex_lock(&environments_lock);
    int code = prepare_folder(folder, options->create);
    if (!code && !(code = join_environment(store, folder)))
        code = transact(store, options->create ? 0 : MDB_RDONLY, open_table, (void *)options, 1);
    pthread_mutex_unlock(&environments_lock);
    if (!code) {
        *out = &store->base;
        return HXS_OK;
    }
    hxs_status status = code == MDB_NOTFOUND ? hxs_backend_not_set_up(&store->base, err)
                                             : failure(store, code, err);
    lmdb_close(&store->base);
    return status;
}
