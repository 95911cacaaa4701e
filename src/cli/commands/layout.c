#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "layout/cell_text.h"
#include "layout/layout_json.h"
#include "layout/salts.h"

typedef struct {
    cli_store store;
    bool json;
} arguments;

static void print_table(const hxs_layout *layout) {
    printf("Version       %" PRId64 "\n", layout->version);
    printf("Resolution    %d%s\n", layout->resolution, layout->bare_keys ? ", with bare keys" : "");
    if (layout->target != HXS_NO_TARGET)
        printf("Migrating to  %d, with %zu %s cut over\n", layout->target, layout->cutover_count,
               layout->cutover_count == 1 ? "region" : "regions");
    printf("Partitioner   %s\n", hxs_partitioner_name(layout->partitioner));
    printf("Salted cells  %zu\n", layout->salt_count);
    if (layout->salt_by[0] && layout->salt_count > 0)
        printf("Buckets by    %s\n", layout->salt_by);
    if (layout->salt_count > 0)
        puts("\nresolution  cell             buckets");
    for (size_t i = 0; i < layout->salt_count; i++) {
        char name[HXS_CELL_SIZE];
        hxs_salt salt = layout->salts[i];
        printf("%10d  %s  %7d\n", hxs_cell_resolution(salt.cell), hxs_cell_format(name, salt.cell),
               salt.buckets);
    }
}

static hxs_status print_layout(hxs_store *store, bool json, hxs_error *err) {
    HXS_AUTO(hxs_layout_free) hxs_layout layout = {0};
    HXS_TRY(hxs_store_layout(&layout, store, err));
    if (json)
        return cli_print_json(hxs_layout_to_object(&layout), err);
    print_table(&layout);
    return HXS_OK;
}

static hxs_status read_json(json_t **out, const char *path, hxs_error *err) {
    FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
    if (!in)
        return HXS_FAIL(err, HXS_ERR_INPUT, "cannot open %s: %s", path, strerror(errno));
    /* Some editors save a byte order mark, which jansson refuses. */
    if (fscanf(in, "\xef\xbb\xbf") == EOF)
        clearerr(in);
    json_error_t cause;
    *out = json_loadf(in, 0, &cause);
    if (in != stdin)
        fclose(in);
    if (!*out)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "%s line %d: %s; give the output of `hexshift profile --json` or "
                        "`hexshift layout export`",
                        in == stdin ? "standard input" : path, cause.line, cause.text);
    return HXS_OK;
}

/* A profile proposes salts for one resolution. During a migration, the other's are kept. */
static hxs_status salts_of_profile(hxs_layout *wanted, const json_t *profile,
                                   const hxs_layout *current, hxs_error *err) {
    const json_t *composite = json_object_get(profile, "composite");
    if (json_is_null(composite))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "this profile proposes no salting, so nothing was changed; "
                        "`hexshift layout clear` removes the salting that is there");
    HXS_TRY(hxs_salts_from_object(&wanted->salts, &wanted->salt_count,
                                  json_object_get(composite, "buckets"), err));
    if (json_is_false(json_object_get(composite, "by_asset")))
        HXS_TRY(hxs_layout_set_salt_by(wanted, json_string_value(json_object_get(composite, "by")),
                                       err));
    size_t capacity = wanted->salt_count;
    json_int_t resolution = json_integer_value(json_object_get(composite, "resolution"));
    for (size_t i = 0; i < current->salt_count; i++) {
        if (hxs_cell_resolution(current->salts[i].cell) == resolution)
            continue;
        HXS_TRY(HXS_GROW(wanted->salts, capacity, wanted->salt_count + 1, err));
        wanted->salts[wanted->salt_count++] = current->salts[i];
    }
    return HXS_OK;
}

static hxs_status apply_salts(hxs_store *store, const char *path, hxs_error *err) {
    json_auto_t *document = NULL;
    HXS_AUTO(hxs_layout_free) hxs_layout current = {0};
    HXS_AUTO(hxs_layout_free) hxs_layout wanted = {0};
    HXS_TRY(read_json(&document, path, err));
    HXS_TRY(hxs_store_layout(&current, store, err));
    const json_t *composite = json_object_get(document, "composite");
    hxs_status status = composite ? salts_of_profile(&wanted, document, &current, err)
                                  : hxs_layout_from_object(&wanted, document, err);
    if (status != HXS_OK)
        return status == HXS_ERR_CORRUPT ? HXS_ERR_INPUT : status;
    HXS_TRY(hxs_store_set_salts_by(store, wanted.salts, wanted.salt_count, wanted.salt_by, err));

    const char *column = json_string_value(json_object_get(composite, "by"));
    if (strcmp(wanted.salt_by, current.salt_by) != 0 && wanted.salt_by[0])
        cli_note("Producers must take the bucket from %s. Restart `hexshift produce` and `key`, "
                 "so that they read it.",
                 wanted.salt_by);
    else if (column)
        cli_note("Producers must take the bucket from %s.", column);
    const char *partitioner = json_string_value(json_object_get(document, "partitioner"));
    if (partitioner && strcmp(partitioner, hxs_partitioner_name(current.partitioner)) != 0)
        cli_warning("this salting was worked out for the partitioner %s, and the store has %s; "
                    "profile with that --partitioner to check the load on partitions",
                    partitioner, hxs_partitioner_name(current.partitioner));
    return HXS_OK;
}

static int run_show(void *raw, text_list operands) {
    (void)operands;
    const arguments *args = raw;
    hxs_error err;
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    hxs_status status = cli_store_open(&store, &args->store, false, &err);
    return cli_exit_code(status == HXS_OK ? print_layout(store, args->json, &err) : status, &err);
}

/* Applies the file at `path`, or without one clears the salts, and shows the outcome. */
static hxs_status change_salts(const arguments *args, const char *path, hxs_error *err) {
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_TRY(cli_store_open(&store, &args->store, false, err));
    HXS_TRY(path ? apply_salts(store, path, err) : hxs_store_set_salts(store, NULL, 0, err));
    return print_layout(store, args->json, err);
}

static int run_apply(void *args, text_list operands) {
    if (operands.count != 1)
        return cli_usage_error("name one file from `hexshift profile --json` or "
                               "`hexshift layout export`, or - for standard input");
    hxs_error err;
    return cli_exit_code(change_salts(args, operands.items[0], &err), &err);
}

static int run_clear(void *args, text_list operands) {
    (void)operands;
    hxs_error err;
    return cli_exit_code(change_salts(args, NULL, &err), &err);
}

static const cli_group groups[] = {
    {cli_store_options, offsetof(arguments, store)},
    {cli_json_options, offsetof(arguments, json)},
    {0},
};
static const arguments as_table = {0}, as_json = {.json = true};

static const cli_command show = {
    .name = "show",
    .summary = "Show the resolution, a migration's cutover and the salted cells",
    .example = "hexshift layout show --store state",
    .groups = groups,
    .defaults = &as_table,
    .size = sizeof(arguments),
    .run = run_show,
};

static const cli_command export = {
    .name = "export",
    .summary = "Print the layout as the JSON that producers read",
    .example = "hexshift layout export --store state > layout.json",
    .groups = groups,
    .defaults = &as_json,
    .size = sizeof(arguments),
    .run = run_show,
};

static const cli_command apply = {
    .name = "apply",
    .summary = "Salt the cells that a profile proposes or an exported layout lists",
    .usage = "FILE",
    .about = "It replaces the salted cells and nothing else, and moves no state. A salted cell's\n"
             "events no longer share a partition. Producers follow at their next poll.",
    .example =
        "hexshift profile depot.csv --resolutions 7 --json | hexshift layout apply - --store state",
    .groups = groups,
    .defaults = &as_table,
    .size = sizeof(arguments),
    .run = run_apply,
};

static const cli_command clear = {
    .name = "clear",
    .summary = "Stop salting every cell",
    .example = "hexshift layout clear --store state",
    .groups = groups,
    .defaults = &as_table,
    .size = sizeof(arguments),
    .run = run_clear,
};

const cli_command layout_command = {
    .name = "layout",
    .summary = "Show or export how events are keyed, and salt hot cells",
    .example = "hexshift layout show --store state\n"
               "hexshift layout apply profile.json --store state",
    .subcommands = (const cli_command *const[]){&show, &export, &apply, &clear, NULL},
};
