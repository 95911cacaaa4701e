#include "store/lmdb_damage.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

enum { FREE_PAGES_TABLE = 0 };

static _Thread_local sigjmp_buf *escape;
static struct sigaction callers_action;

void hxs_lmdb_on_assertion(MDB_env *env, const char *message) {
    (void)env, (void)message;
    if (escape)
        siglongjmp(*escape, 1);
}

static void on_missing_page(int signal_number) {
    if (escape)
        siglongjmp(*escape, 1);
    sigaction(signal_number, &callers_action, NULL); /* another thread's fault, which will recur */
}

/* Each entry is a count, and that many page numbers. */
static size_t count_free_from(size_t first_page, MDB_cursor *cursor) {
    size_t count = 0, page;
    for (MDB_val key, pages; mdb_cursor_get(cursor, &key, &pages, MDB_NEXT) == 0;) {
        size_t listed;
        memcpy(&listed, pages.mv_data, sizeof listed);
        for (size_t i = 1; i <= listed && i < pages.mv_size / sizeof page; i++) {
            memcpy(&page, (const char *)pages.mv_data + i * sizeof page, sizeof page);
            count += page >= first_page;
        }
    }
    return count;
}

/* LMDB never writes a page that one transaction both took and freed, so a whole file can end before
 * its last page. Only the list of free pages tells that from a cut, and the list may itself lie in
 * the part that is missing. So in that rare case alone, SIGBUS is caught while it is read. */
static bool are_free(size_t first_page, size_t count, MDB_cursor *cursor) {
    sigjmp_buf jump;
    volatile bool all_free = false;
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_missing_page}, &callers_action);
    escape = &jump;
    if (sigsetjmp(jump, true) == 0)
        all_free = count_free_from(first_page, cursor) == count;
    escape = NULL;
    sigaction(SIGBUS, &callers_action, NULL);
    return all_free;
}

int hxs_lmdb_check_length(MDB_txn *txn) {
    MDB_env *env = mdb_txn_env(txn);
    MDB_envinfo info;
    MDB_stat sizes;
    mdb_filehandle_t file;
    struct stat about;
    mdb_env_info(env, &info);
    mdb_env_stat(env, &sizes);
    mdb_env_get_fd(env, &file);
    if (fstat(file, &about) != 0)
        return errno;
    size_t present = (size_t)about.st_size / sizes.ms_psize;
    /* A process that has just committed has made this check itself. */
    if (present > info.me_last_pgno || info.me_last_txnid != mdb_txn_id(txn))
        return 0;
    MDB_cursor *cursor;
    int code = mdb_cursor_open(txn, FREE_PAGES_TABLE, &cursor);
    if (code)
        return code;
    bool is_whole = are_free(present, info.me_last_pgno + 1 - present, cursor);
    mdb_cursor_close(cursor);
    return is_whole ? 0 : HXS_LMDB_CUT_SHORT;
}

static bool has_sound_sides(MDB_cursor *cursor, MDB_val key, bool (*is_sound)(MDB_val key)) {
    int code = mdb_cursor_get(cursor, &key, NULL, MDB_SET_RANGE);
    if (code ? code != MDB_NOTFOUND : !is_sound(key))
        return false;
    code = mdb_cursor_get(cursor, &key, NULL, code ? MDB_LAST : MDB_PREV);
    return code ? code == MDB_NOTFOUND : is_sound(key);
}

int hxs_lmdb_check_gap(MDB_txn *txn, MDB_dbi table, MDB_val key, bool (*is_sound)(MDB_val key)) {
    MDB_cursor *cursor;
    int code = mdb_cursor_open(txn, table, &cursor);
    if (code)
        return code;
    sigjmp_buf jump;
    volatile bool is_gap = false;
    escape = &jump;
    if (sigsetjmp(jump, false) == 0)
        is_gap = has_sound_sides(cursor, key, is_sound);
    escape = NULL;
    mdb_cursor_close(cursor);
    return is_gap ? 0 : MDB_CORRUPTED;
}
