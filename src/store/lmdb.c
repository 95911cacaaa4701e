/* The embedded store: one LMDB database a namespace, and one durable transaction a call. */
#include <errno.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "base/buffer.h"
#include "store/backend.h"
#include "store/lmdb_damage.h"

enum { STAMP_SIZE = 8 };

typedef struct {
    hxs_backend base;
    hxs_lmdb_folder *folder;
    MDB_dbi table;
    hxs_buffer replies;
} lmdb;

/* One call to the backend, for its transaction. */
typedef struct {
    lmdb *store;
    void *items;
    size_t count;
} request;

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

static bool is_sound(MDB_val stored) {
    const char *bytes = stored.mv_data;
    if (stored.mv_size < 2 || stored.mv_size > sizeof((key){0}).bytes)
        return false;
    size_t length = 1;
    while (length < stored.mv_size && bytes[length] > ' ' && bytes[length] <= '~')
        length++;
    return bytes[0] == 'h' ? length == stored.mv_size
                           : bytes[0] == 'p' && length + 1 + sizeof(uint64_t) == stored.mv_size;
}

static bool means_damage(int code) {
    return code == MDB_CORRUPTED || code == MDB_INVALID || code == MDB_PAGE_NOTFOUND ||
           code == MDB_VERSION_MISMATCH || code == HXS_LMDB_CUT_SHORT;
}

static const char *advice_for(int code) {
    if (means_damage(code))
        return "; it is damaged, so copy it again, or make a new store and import a backup or "
               "consume the source again";
    /* LMDB reports a short write, which a full disk causes, as EIO. */
    if (code == ENOSPC || code == EIO || code == EFBIG || code == EDQUOT)
        return "; if the disk is full, free some space and run the command again";
    if (code == EROFS)
        return "; to change it, mount it for writing or use a copy";
    if (code == EACCES || code == EPERM)
        return "; run this as a user who may write to the folder and its files, or use a copy";
    if (code == HXS_LMDB_IN_USE)
        return "; to read it meanwhile, this user must be able to write to its lock.mdb";
    return code == ENOENT || code == ENOTDIR ? "; name a folder whose parent exists" : "";
}

static hxs_status failure(const lmdb *store, int code, hxs_error *err) {
    hxs_status status = means_damage(code)                  ? HXS_ERR_CORRUPT
                        : code == ENOENT || code == ENOTDIR ? HXS_ERR_INPUT
                                                            : HXS_ERR_IO;
    const char *cause = code == HXS_LMDB_CUT_SHORT ? "its data.mdb is cut short"
                        : code == HXS_LMDB_IN_USE  ? "another process is using it"
                                                   : mdb_strerror(code);
    return HXS_FAIL(err, status, "store %s: %s%s", store->base.label, cause, advice_for(code));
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

static int read_all(MDB_txn *txn, void *context) {
    const request *call = context;
    lmdb *store = call->store;
    clear_replies(store);
    for (hxs_read *read = call->items, *end = read + call->count; read < end; read++) {
        int code = get_head(store, txn, read->name, &read->stamp, &read->head);
        if (!code && read->stamp == HXS_ABSENT)
            code =
                hxs_lmdb_check_gap(txn, store->table, *head_key(&(key){0}, read->name), is_sound);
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
    int code =
        hxs_lmdb_transact(store->folder, MDB_RDONLY, read_all, &(request){store, reads, count});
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

static int write_all(MDB_txn *txn, void *context) {
    const request *call = context;
    lmdb *store = call->store;
    clear_replies(store);
    for (hxs_write *write = call->items, *end = write + call->count; write < end; write++) {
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
    int code = hxs_lmdb_transact(store->folder, 0, write_all, &(request){store, writes, count});
    if (code)
        return failure(store, code, err);
    for (size_t i = 0, offset = 0; i < count; i++)
        point_at_copy(store, &writes[i].found_head, &offset);
    return HXS_OK;
}

static int measure(MDB_txn *txn, void *context) {
    const request *call = context;
    MDB_stat table;
    mdb_filehandle_t file;
    struct statvfs disk;
    int code = mdb_stat(txn, call->store->table, &table);
    if (code || (code = mdb_env_get_fd(mdb_txn_env(txn), &file)))
        return code;
    if (fstatvfs(file, &disk) != 0)
        return errno;
    size_t pages = table.ms_branch_pages + table.ms_leaf_pages + table.ms_overflow_pages;
    *(hxs_space *)call->items = (hxs_space){(int64_t)(pages * table.ms_psize),
                                            (int64_t)(disk.f_bavail * disk.f_frsize), 96};
    return 0;
}

static hxs_status lmdb_space(hxs_backend *backend, hxs_space *out, hxs_error *err) {
    lmdb *store = (lmdb *)backend;
    int code = hxs_lmdb_transact(store->folder, MDB_RDONLY, measure, &(request){store, out});
    return code ? failure(store, code, err) : HXS_OK;
}

static void lmdb_close(hxs_backend *backend) {
    lmdb *store = (lmdb *)backend;
    hxs_lmdb_folder_close(store->folder);
    hxs_buffer_free(&store->replies);
    free(store);
}

hxs_status hxs_lmdb_open(hxs_backend **out, const char *folder, const hxs_store_options *options,
                         hxs_error *err) {
    static const hxs_backend_calls calls = {lmdb_read, lmdb_write, lmdb_space,
                                            hxs_backend_local_clock, lmdb_close};
    lmdb *store;
    HXS_TRY(HXS_NEW(store, 1, err));
    store->base.calls = &calls;
    snprintf(store->base.label, sizeof store->base.label, "%s", folder);
    int code =
        hxs_lmdb_folder_open(&store->folder, &store->table, folder, options->name, options->create);
    if (!code) {
        *out = &store->base;
        return HXS_OK;
    }
    hxs_status status = code == MDB_NOTFOUND ? hxs_backend_not_set_up(&store->base, err)
                                             : failure(store, code, err);
    free(store);
    return status;
}
