#include <stdio.h>

#include "base/timestamp.h"
#include "cli/cli.h"

#define NOT_GIVEN (-1)

typedef struct {
    cli_store store;
    int resolution;
    int64_t retry_window_us;
    text_list fields;
    const char *partitioner;
    bool bare_keys;
    bool json;
} arguments;

static hxs_status add_field(hxs_schema *schema, const char *flag, hxs_error *err) {
    const char *colon = strrchr(flag, ':');
    if (!colon)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "--field %s has no fold rule; write %s:RULE, with sum, max, min, set or "
                        "latest",
                        flag, flag);
    HXS_AUTO_FREE char *name = strndup(flag, (size_t)(colon - flag));
    if (!name)
        return HXS_FAIL_MEMORY(err);
    hxs_rule rule;
    HXS_TRY(hxs_rule_parse(&rule, colon + 1, err));
    return hxs_schema_add(schema, name, rule, err);
}

static hxs_status read_flags(hxs_layout *layout, hxs_schema *schema, const arguments *args,
                             hxs_error *err) {
    if (args->partitioner)
        HXS_TRY(hxs_partitioner_parse(&layout->partitioner, args->partitioner, err));
    if (args->retry_window_us != NOT_GIVEN)
        schema->retry_window_s = (args->retry_window_us + HXS_US_PER_S - 1) / HXS_US_PER_S;
    for (size_t i = 0; i < args->fields.count; i++)
        HXS_TRY(add_field(schema, args->fields.items[i], err));
    return HXS_OK;
}

/* So that adding a field does not put the retry window back to its default. */
static hxs_status keep_what_is_not_given(hxs_layout *layout, hxs_schema *schema, hxs_store *store,
                                         const arguments *args, hxs_error *err) {
    HXS_AUTO(hxs_layout_free) hxs_layout stored = {0};
    hxs_status status = hxs_store_layout(&stored, store, err);
    if (status != HXS_OK)
        return status == HXS_ERR_STATE && args->resolution != NOT_GIVEN ? HXS_OK : status;
    if (args->resolution == NOT_GIVEN)
        layout->resolution = stored.resolution;
    if (!args->partitioner)
        layout->partitioner = stored.partitioner;
    layout->bare_keys |= stored.bare_keys;
    hxs_schema stored_schema;
    HXS_TRY(hxs_store_schema(&stored_schema, store, err));
    if (args->retry_window_us == NOT_GIVEN)
        schema->retry_window_s = stored_schema.retry_window_s;
    return HXS_OK;
}

static hxs_status print_as_json(const char *label, const hxs_layout *layout,
                                const hxs_schema *schema, hxs_error *err) {
    json_t *fields = json_object();
    for (size_t i = 0; i < schema->field_count; i++)
        json_object_set_new(fields, schema->fields[i].name,
                            json_string(hxs_rule_name(schema->fields[i].rule)));
    return cli_print_json(json_pack("{so?sisssbsIso}", "store", json_string(label), "resolution",
                                    layout->resolution, "partitioner",
                                    hxs_partitioner_name(layout->partitioner), "bare_keys",
                                    layout->bare_keys, "retry_window_s",
                                    (json_int_t)schema->retry_window_s, "fields", fields),
                          err);
}

static void print_as_table(const char *label, const hxs_layout *layout, const hxs_schema *schema) {
    char window[HXS_TIME_SIZE];
    printf("store         %s\n"
           "resolution    %d%s\n"
           "partitioner   %s\n"
           "retry window  %s\n",
           label, layout->resolution, layout->bare_keys ? ", with bare keys" : "",
           hxs_partitioner_name(layout->partitioner),
           hxs_duration_format(window, schema->retry_window_s * HXS_US_PER_S));
    for (size_t i = 0; i < schema->field_count; i++)
        printf("field         %s (%s)\n", schema->fields[i].name,
               hxs_rule_name(schema->fields[i].rule));
}

static hxs_status set_up(const arguments *args, hxs_error *err) {
    hxs_layout layout = HXS_LAYOUT_INIT(args->resolution);
    layout.bare_keys = args->bare_keys;
    hxs_schema schema = HXS_SCHEMA_INIT;
    HXS_TRY(read_flags(&layout, &schema, args, err));

    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    hxs_status status = cli_store_open(&store, &args->store, args->resolution != NOT_GIVEN, err);
    if (status == HXS_OK)
        status = keep_what_is_not_given(&layout, &schema, store, args, err);
    if (status == HXS_ERR_STATE && args->resolution == NOT_GIVEN)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "a new store needs --resolution, the one that the topic's keys have now; "
                        "for a new topic, `hexshift profile` chooses one");
    HXS_TRY(status);
    HXS_TRY(hxs_store_init(store, &layout, &schema, err));
    HXS_TRY(hxs_store_schema(&schema, store, err));
    if (args->json)
        return print_as_json(hxs_store_label(store), &layout, &schema, err);
    print_as_table(hxs_store_label(store), &layout, &schema);
    return HXS_OK;
}

static int run(void *args, text_list operands) {
    (void)operands;
    hxs_error err;
    return cli_exit_code(set_up(args, &err), &err);
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"resolution", "R", OPTION_RESOLUTION, AT(resolution), "the resolution of the topic's keys"},
    {"retry-window", "D", OPTION_DURATION, AT(retry_window_us),
     "how long an id is kept to catch retries (default 1h)"},
    {"field", "NAME:RULE", OPTION_LIST, AT(fields),
     "keep a field of yours, folded by sum, max, min, set or latest"},
    {"partitioner", "NAME", OPTION_TEXT, AT(partitioner),
     "the producers': murmur2 (default), crc32, fnv1a or fnv1a-masked"},
    {"bare-keys", NULL, OPTION_FLAG, AT(bare_keys), "the topic's keys are cells without a prefix"},
    {0},
};

const cli_command init_command = {
    .name = "init",
    .summary = "Set up a store for one topic's layout and state",
    .about = "Run it again to add fields or change the retry window. What you leave out is kept.",
    .example = "hexshift init --store fleet --resolution 7\n"
               "hexshift init --store valkey://localhost --namespace buses --resolution 7 "
               "--field speed:max",
    .groups =
        (const cli_group[]){
            {options, 0}, {cli_store_options, AT(store)}, {cli_json_options, AT(json)}, {0}},
    .defaults = &(const arguments){.resolution = NOT_GIVEN, .retry_window_us = NOT_GIVEN},
    .size = sizeof(arguments),
    .run = run,
};
