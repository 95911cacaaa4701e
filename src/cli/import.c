#include "cli/import.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "layout/cell_text.h"
#include "store/valkey/scan.h"

enum { BATCH_BYTES = 4 << 20, BATCH_KEYS = 512 };

static hxs_status import_lines(hxs_import_totals *totals, hxs_store *store, hxs_buffer *lines,
                               int64_t first_line, hxs_error *err) {
    HXS_TRY(hxs_buffer_status(lines, err));
    hxs_span text = hxs_buffer_span(lines);
    lines->size = 0;
    HXS_TRY(hxs_state_import(totals, store, text.data, text.size, first_line, err));
    cli_progress(-1, "%" PRId64 " cells", totals->imported + totals->unchanged);
    return HXS_OK;
}

/* The checkpoints of a backup that was cut short would vouch for events that it has lost. */
static hxs_status check_backup_is_whole(hxs_span first_line, int64_t cells, hxs_error *err) {
    json_auto_t *line = json_loadb(first_line.data, first_line.size, JSON_ALLOW_NUL, NULL);
    int64_t promised = json_integer_value(json_object_get(line, "backup_cells"));
    if (cells >= promised)
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "the backup is cut short: it has %" PRId64 " of its %" PRId64 " cells. Copy or "
                    "export it again; to import only a part, remove \"backup_cells\" and "
                    "\"checkpoints\" from its first line",
                    cells, promised);
}

static hxs_status import_stream(hxs_import_totals *totals, hxs_store *store, FILE *file,
                                hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer lines = {0};
    HXS_AUTO(hxs_buffer_free) hxs_buffer held = {0};
    HXS_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    int64_t first_line = 1, next_line = 1, held_line = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0;) {
        size_t mark = next_line++ == 1 && strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        /* A backup's checkpoints go in last: they vouch for every cell. */
        if (!held_line && (strstr(line, "\"checkpoints\":") || strstr(line, "\"backup_cells\":"))) {
            held_line = next_line - 1;
            hxs_buffer_add(&held, line + mark, (size_t)size - mark);
            hxs_buffer_add(&lines, "\n", 1);
        } else {
            hxs_buffer_add(&lines, line + mark, (size_t)size - mark);
        }
        if (lines.size >= BATCH_BYTES) {
            HXS_TRY(import_lines(totals, store, &lines, first_line, err));
            first_line = next_line;
        }
    }
    if (!feof(file))
        return HXS_FAIL(err, HXS_ERR_IO,
                        "cannot read the input to its end; check that it is a file");
    HXS_TRY(import_lines(totals, store, &lines, first_line, err));
    if (!held_line)
        return HXS_OK;
    HXS_TRY(check_backup_is_whole(hxs_buffer_span(&held), totals->imported + totals->unchanged + 1,
                                  err));
    return import_lines(totals, store, &held, held_line, err);
}

hxs_status import_file(hxs_import_totals *totals, hxs_store *store, const char *path,
                       hxs_error *err) {
    if (strcmp(path, "-") == 0)
        return import_stream(totals, store, stdin, err);
    FILE *file = fopen(path, "r");
    if (!file) /* A mistyped URL may hold a password. */
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "cannot open %s (%s); name a file, - or a valkey:// URL",
                        strpbrk(path, "@?") ? "that" : path, strerror(errno));
    hxs_status status = import_stream(totals, store, file, err);
    fclose(file);
    return status;
}

typedef struct {
    char text[HXS_KEY_SIZE];
} key_text;

typedef struct {
    int resolution;
    key_text *keys;
    size_t count, capacity;
    size_t other_count; /* of keys that start as a cell's do, and are left out */
    key_text other;
} key_list;

static void free_keys(key_list *list) {
    free(list->keys);
}

static hxs_status collect_key(hxs_span text, void *context, hxs_error *err) {
    key_list *list = context;
    key_text *copy = &list->other;
    hxs_key key;
    if (hxs_key_parse(&key, text.data, text.size, NULL) == HXS_OK &&
        hxs_cell_resolution(key.cell) == list->resolution) {
        HXS_TRY(HXS_GROW(list->keys, list->capacity, list->count + 1, err));
        copy = &list->keys[list->count++];
    } else {
        list->other_count++;
    }
    snprintf(copy->text, sizeof copy->text, "%.*s", (int)text.size, text.data);
    return HXS_OK;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(a, b);
}

static hxs_status list_keys(key_list *list, hxs_client *origin, hxs_error *err) {
    HXS_TRY(hxs_scan_keys(origin, "[0-9]*:8??????????????*", collect_key, list, err));
    if (list->count == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "%s has no key of the form %d:<cell>%s%s; check the URL's database, and "
                        "that the store's resolution is that of the keys",
                        origin->routes.url.label, list->resolution,
                        list->other_count ? ", only such as " : "", list->other.text);
    if (list->other_count)
        cli_warning("left out %zu keys that are not cells of resolution %d, such as %s",
                    list->other_count, list->resolution, list->other.text);
    qsort(list->keys, list->count, sizeof *list->keys, compare_keys);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (compare_keys(&list->keys[i], &list->keys[kept - 1]) != 0)
            list->keys[kept++] = list->keys[i];
    list->count = kept;
    return HXS_OK;
}

/* Adds the document as a line, with its key. */
static hxs_status add_document(hxs_buffer *lines, const char *key, hxs_span text, hxs_error *err) {
    json_error_t problem;
    json_auto_t *document = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (!json_is_object(document))
        return HXS_FAIL(err, HXS_ERR_INPUT, "key %s: not a JSON object%s%s; repair or remove it",
                        key, document ? "" : ": ", document ? "" : problem.text);
    json_t *own_key = json_object_get(document, "key");
    if (own_key && (!json_is_string(own_key) || strcmp(json_string_value(own_key), key) != 0))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "key %s: its member \"key\" says otherwise; rename that member", key);
    HXS_AUTO_FREE char *line = json_object_set_new(document, "key", json_string(key)) == 0
                                   ? json_dumps(document, JSON_COMPACT)
                                   : NULL;
    if (!line)
        return HXS_FAIL_MEMORY(err);
    hxs_buffer_add(lines, line, strlen(line));
    return HXS_OK;
}

/* The library counts lines, where the user knows keys. */
static void name_the_key(hxs_error *err, const key_text *keys, size_t count) {
    hxs_error cause = *err;
    if (strncmp(cause.message, "line ", 5) != 0)
        return;
    char *rest;
    size_t line = strtoul(cause.message + 5, &rest, 10);
    if (line >= 1 && line <= count)
        hxs_error_set(err, cause.status, "key %s%s", keys[line - 1].text, rest);
}

static hxs_status import_keys(hxs_import_totals *totals, hxs_store *store, hxs_client *origin,
                              const key_text *keys, size_t count, hxs_error *err) {
    hxs_span names[BATCH_KEYS] = {0}, values[BATCH_KEYS];
    for (size_t i = 0; i < count; i++)
        names[i] = (hxs_span){keys[i].text, strlen(keys[i].text)};
    HXS_TRY(hxs_scan_values(values, origin, names, count, err));
    HXS_AUTO(hxs_buffer_free) hxs_buffer lines = {0};
    for (size_t i = 0; i < count; i++) {
        if (values[i].data)
            HXS_TRY(add_document(&lines, keys[i].text, values[i], err));
        hxs_buffer_add(&lines, "\n", 1);
    }
    hxs_status status = import_lines(totals, store, &lines, 1, err);
    if (status != HXS_OK)
        name_the_key(err, keys, count);
    return status;
}

static void close_client(hxs_client **client) {
    hxs_client_close(*client);
}

hxs_status import_server(hxs_import_totals *totals, hxs_store *store, const char *url,
                         hxs_error *err) {
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    HXS_TRY(hxs_store_layout(&layout, store, err));
    /* Its own variables, so that the store's password never goes to another server. */
    HXS_AUTO(close_client) hxs_client *origin = NULL;
    HXS_TRY(hxs_client_open(&origin, url, "HEXSHIFT_IMPORT", true, err));
    HXS_AUTO(free_keys) key_list list = {.resolution = layout.resolution};
    HXS_TRY(list_keys(&list, origin, err));
    for (size_t at = 0; at < list.count; at += BATCH_KEYS)
        HXS_TRY(import_keys(totals, store, origin, list.keys + at,
                            HXS_MIN(list.count - at, BATCH_KEYS), err));
    return HXS_OK;
}
