#include "store/lmdb_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/lmdb_damage.h"

#define DATA_FILE "data.mdb"
#define LOCK_FILE "lock.mdb"

enum { FIRST_MAP_SIZE = 64 << 20, MAX_READERS = 1024, MAX_NAMESPACES = 256, READER_SLOT_SIZE = 64 };

/* LMDB forbids opening a folder twice in one process, so handles share this. */
struct hxs_lmdb_folder {
    hxs_lmdb_folder *next;
    dev_t device;
    ino_t inode;
    pid_t process; /* a forked child holds none of its parent's locks, so it opens its own */
    int descriptor;
    size_t users;
    MDB_env *env;
    int write_failure;         /* why it is open for reading alone, or 0 */
    bool is_unlocked;          /* writers know nothing of its readers */
    pthread_rwlock_t map_lock; /* transactions share it; resizing the map takes it alone */
    int map_failure;           /* a failed resize leaves no map */
};

static pthread_mutex_t folders_lock = PTHREAD_MUTEX_INITIALIZER;
static hxs_lmdb_folder *folders;
static _Thread_local bool is_transacting;

/* ---- Transactions ---- */

static int resize_map(hxs_lmdb_folder *folder, bool grow) {
    pthread_rwlock_wrlock(&folder->map_lock);
    MDB_envinfo info;
    if (!folder->map_failure) {
        mdb_env_info(folder->env, &info);
        /* Zero adopts the size that another process has set. */
        folder->map_failure = mdb_env_set_mapsize(folder->env, grow ? info.me_mapsize * 2 : 0);
    }
    int code = folder->map_failure;
    pthread_rwlock_unlock(&folder->map_lock);
    return code;
}

/* Every process that shares the lock file holds a lock on its first byte. */
static int check_unused(const hxs_lmdb_folder *folder) {
    int file = openat(folder->descriptor, LOCK_FILE, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? 0 : errno;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    bool is_used = fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(file);
    return is_used ? HXS_LMDB_IN_USE : 0;
}

/* Without the lock, a writer that has started meanwhile may reuse the pages that were read. */
static bool is_overtaken(MDB_txn *txn) {
    MDB_envinfo info;
    mdb_env_info(mdb_txn_env(txn), &info);
    return info.me_last_txnid != mdb_txn_id(txn);
}

static int attempt(hxs_lmdb_folder *folder, unsigned flags, int (*body)(MDB_txn *, void *),
                   void *context) {
    MDB_txn *txn;
    int code = folder->map_failure;
    if (code || (folder->is_unlocked && (code = check_unused(folder))) ||
        (code = mdb_txn_begin(folder->env, NULL, flags, &txn)))
        return code;
    code = body(txn, context);
    if (folder->is_unlocked && is_overtaken(txn))
        code = HXS_LMDB_IN_USE;
    if (!code)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return code;
}

int hxs_lmdb_transact(hxs_lmdb_folder *folder, unsigned flags,
                      int (*body)(MDB_txn *txn, void *context), void *context) {
    if (flags != MDB_RDONLY) {
        if (folder->write_failure)
            return folder->write_failure;
        /* A killed reader would keep every page that is freed after it from being reused. */
        mdb_reader_check(folder->env, NULL);
    }
    for (;;) {
        pthread_rwlock_rdlock(&folder->map_lock);
        is_transacting = true;
        int code = attempt(folder, flags, body, context);
        is_transacting = false;
        pthread_rwlock_unlock(&folder->map_lock);
        int dead_readers = 0;
        if (code == MDB_READERS_FULL)
            mdb_reader_check(folder->env, &dead_readers);
        if (code == MDB_MAP_FULL || code == MDB_MAP_RESIZED) {
            code = resize_map(folder, code == MDB_MAP_FULL);
            if (code)
                return code;
        } else if (dead_readers == 0) {
            return code;
        }
    }
}

bool hxs_lmdb_is_transacting(void) {
    return is_transacting;
}

/* ---- Opening and closing ---- */

/* LMDB writes its lock file through a map, where a full disk would be a SIGBUS. */
static int reserve_lock_file(const hxs_lmdb_folder *folder) {
    int file = openat(folder->descriptor, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;
    int code = posix_fallocate(file, 0, MAX_READERS * READER_SLOT_SIZE);
    close(file);
    return code;
}

static int open_environment(hxs_lmdb_folder *folder, const char *path, bool create) {
    folder->write_failure = reserve_lock_file(folder);
    folder->is_unlocked = folder->write_failure != 0;
    if (!create && !folder->write_failure &&
        faccessat(folder->descriptor, DATA_FILE, W_OK, AT_EACCESS) != 0)
        folder->write_failure = errno;
    unsigned flags = MDB_NOTLS | (folder->write_failure ? MDB_RDONLY : 0) |
                     (folder->is_unlocked ? MDB_NOLOCK : 0);
    int code = create ? folder->write_failure : 0;
    if (code || (code = mdb_env_create(&folder->env)) ||
        (code = mdb_env_set_assert(folder->env, hxs_lmdb_on_assertion)) ||
        (code = mdb_env_set_maxreaders(folder->env, MAX_READERS)) ||
        (code = mdb_env_set_maxdbs(folder->env, MAX_NAMESPACES)) ||
        (code = mdb_env_set_mapsize(folder->env, FIRST_MAP_SIZE)))
        return code;
    return mdb_env_open(folder->env, path, flags, 0666);
}

static void leave(hxs_lmdb_folder *folder) {
    if (--folder->users > 0)
        return;
    hxs_lmdb_folder **link = &folders;
    while (*link != folder)
        link = &(*link)->next;
    *link = folder->next;
    mdb_env_close(folder->env);
    close(folder->descriptor);
    pthread_rwlock_destroy(&folder->map_lock);
    free(folder);
}

/* Sets *out, to be left, even if it fails afterwards. */
static int join(hxs_lmdb_folder **out, const char *path, bool create) {
    struct stat about;
    if (stat(path, &about) != 0)
        return errno == ENOENT ? MDB_NOTFOUND : errno;
    hxs_lmdb_folder *folder = folders;
    while (folder && (folder->device != about.st_dev || folder->inode != about.st_ino ||
                      folder->process != getpid()))
        folder = folder->next;
    if ((*out = folder)) {
        folder->users++;
        return 0;
    }
    if (!(folder = malloc(sizeof *folder)))
        return ENOMEM;
    *folder = (hxs_lmdb_folder){folders, about.st_dev, about.st_ino, getpid(), .users = 1};
    pthread_rwlock_init(&folder->map_lock, NULL);
    *out = folders = folder;
    if ((folder->descriptor = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return errno;
    /* Opening would otherwise leave LMDB's files in any folder that was named by mistake. */
    if (!create && fstatat(folder->descriptor, DATA_FILE, &about, 0) != 0)
        return errno == ENOENT ? MDB_NOTFOUND : errno;
    return !create && about.st_size == 0 ? MDB_NOTFOUND : open_environment(folder, path, create);
}

static int check_length(MDB_txn *txn, void *context) {
    (void)context;
    return hxs_lmdb_check_length(txn);
}

typedef struct {
    const char *name;
    unsigned flags;
    MDB_dbi *table;
} table_request;

static bool is_table_name(MDB_val key) {
    return key.mv_size > 0 && !memchr(key.mv_data, 0, key.mv_size);
}

static int open_table(MDB_txn *txn, void *context) {
    const table_request *request = context;
    MDB_dbi names;
    int code = mdb_dbi_open(txn, request->name, request->flags, request->table);
    if (code != MDB_NOTFOUND || (code = mdb_dbi_open(txn, NULL, 0, &names)))
        return code;
    MDB_val name = {strlen(request->name), (void *)request->name};
    code = hxs_lmdb_check_gap(txn, names, name, is_table_name);
    return code ? code : MDB_NOTFOUND;
}

int hxs_lmdb_folder_open(hxs_lmdb_folder **out, MDB_dbi *table, const char *path, const char *name,
                         bool create) {
    if (create && mkdir(path, 0777) != 0 && errno != EEXIST)
        return errno;
    hxs_lmdb_folder *folder = NULL;
    table_request request = {name, create ? MDB_CREATE : 0};
    request.table = table;
    pthread_mutex_lock(&folders_lock);
    int code = join(&folder, path, create);
    if (!code && !(code = hxs_lmdb_transact(folder, MDB_RDONLY, check_length, NULL)))
        code = hxs_lmdb_transact(folder, create ? 0 : MDB_RDONLY, open_table, &request);
    if (code && folder)
        leave(folder);
    pthread_mutex_unlock(&folders_lock);
    *out = code ? NULL : folder;
    return code;
}

void hxs_lmdb_folder_close(hxs_lmdb_folder *folder) {
    pthread_mutex_lock(&folders_lock);
    leave(folder);
    pthread_mutex_unlock(&folders_lock);
}
