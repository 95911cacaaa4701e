#include "source/file_list.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>

#include "base/map.h"

typedef struct {
    file_list *files;
    hxs_map seen; /* by device and inode */
} expansion;

static hxs_status add_file(expansion *found, const char *path, const struct stat *facts,
                           hxs_error *err) {
    file_list *files = found->files;
    uint64_t identity = hxs_mix(hxs_mix(facts->st_dev + 1) + facts->st_ino) | 1;
    if (hxs_map_get(&found->seen, identity) != HXS_MAP_MISSING) {
        files->repeats++;
        return HXS_OK;
    }
    HXS_TRY(hxs_map_put(&found->seen, identity, 0, err));
    HXS_TRY(HXS_GROW(files->items, files->capacity, files->count + 1, err));
    listed_file file = {strdup(path), S_ISREG(facts->st_mode) ? facts->st_size : -1, facts->st_ino,
                        facts->st_mtim};
    if (!file.path)
        return HXS_FAIL_MEMORY(err);
    files->items[files->count++] = file;
    return HXS_OK;
}

static int compare_entries(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(FTS **walk) {
    if (*walk)
        fts_close(*walk);
}

/* The files below a folder, by name, that match the pattern after the folder's name. Names that
 * start with . or _ are the bookkeeping of Spark and the like. */
static hxs_status add_folder(expansion *found, const char *folder, const char *pattern,
                             hxs_error *err) {
    HXS_AUTO(close_walk)
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, compare_entries);
    if (!walk)
        return HXS_FAIL_MEMORY(err);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && strchr("._", *entry->fts_name))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_errno)
            return HXS_FAIL(err, HXS_ERR_INPUT, "could not read %s: %s", entry->fts_path,
                            strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE) {
            const char *tail = entry->fts_path + strlen(folder);
            while (tail && fnmatch(pattern, tail + (*tail == '/'), FNM_PATHNAME) != 0)
                tail = strchr(tail + 1, '/');
            if (tail && entry->fts_info == FTS_SLNONE)
                return HXS_FAIL(err, HXS_ERR_INPUT,
                                "%s is a link to a missing file; restore or remove it",
                                entry->fts_path);
            if (tail)
                HXS_TRY(add_file(found, entry->fts_path, entry->fts_statp, err));
        }
    }
    return HXS_OK;
}

static hxs_status add_path(expansion *found, const char *path, const char *pattern,
                           hxs_error *err) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "could not open %s: %s", path, strerror(errno));
    if (S_ISDIR(facts.st_mode))
        return add_folder(found, path, pattern ? pattern : "*", err);
    return pattern ? HXS_OK : add_file(found, path, &facts, err);
}

/* glob() knows no ** for any depth of folders, so it gets only what comes before that. */
static hxs_status add_pattern(expansion *found, const char *pattern, hxs_error *err) {
    const char *any_depth = strstr(pattern, "**/");
    HXS_AUTO_FREE char *head = !any_depth             ? strdup(pattern)
                               : any_depth == pattern ? strdup(".")
                                                      : strndup(pattern, any_depth - pattern);
    if (!head)
        return HXS_FAIL_MEMORY(err);
    HXS_AUTO(globfree) glob_t matches = {0};
    if (glob(head, GLOB_BRACE, NULL, &matches) == GLOB_NOSPACE)
        return HXS_FAIL_MEMORY(err);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        HXS_TRY(add_path(found, matches.gl_pathv[i], any_depth ? any_depth + 3 : NULL, err));
    return HXS_OK;
}

static hxs_status add_operand(expansion *found, const char *operand, hxs_error *err) {
    struct stat facts = {0};
    if (strcmp(operand, "-") == 0)
        return add_file(found, operand, &facts, err);
    bool exists = lstat(operand, &facts) == 0;
    if (!exists && strstr(operand, "://"))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "a URL is not read. Download the file first, or pipe it in and name -");
    size_t before = found->files->count + found->files->repeats;
    HXS_TRY(!exists && strpbrk(operand, "*?[{") ? add_pattern(found, operand, err)
                                                : add_path(found, operand, NULL, err));
    if (found->files->count + found->files->repeats == before)
        return HXS_FAIL(err, HXS_ERR_INPUT, "no file %s %s; check the name",
                        exists ? "is in" : "matches", operand);
    return HXS_OK;
}

hxs_status file_list_expand(file_list *files, text_list operands, hxs_error *err) {
    expansion found = {files};
    hxs_status status = HXS_OK;
    for (size_t i = 0; status == HXS_OK && i < operands.count; i++)
        status = add_operand(&found, operands.items[i], err);
    hxs_map_free(&found.seen);
    return status;
}

void file_list_free(file_list *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}

file_change listed_file_change(const listed_file *file, int descriptor) {
    struct stat now;
    if (file->size < 0)
        return FILE_SAME;
    if (fstat(descriptor, &now) != 0)
        return FILE_CHANGED;
    if (now.st_size > file->size && now.st_ino == file->inode)
        return FILE_GROWN;
    bool is_same = now.st_size == file->size && now.st_mtim.tv_sec == file->modified.tv_sec &&
                   now.st_mtim.tv_nsec == file->modified.tv_nsec;
    return is_same ? FILE_SAME : FILE_CHANGED;
}

const char *listed_file_name(const listed_file *file) {
    return strcmp(file->path, "-") ? file->path : "standard input";
}
