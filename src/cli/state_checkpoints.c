/* `hexshift state checkpoints`. */
#include <fnmatch.h>
#include <hexshift/consumer.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/timestamp.h"
#include "cli/cli.h"

typedef struct {
    cli_store store;
    const char *forget;
    bool json;
} arguments;

static void free_consumer(hxs_consumer **consumer) {
    hxs_consumer_free(*consumer);
}

static hxs_status forget(hxs_store *store, const char *pattern, hxs_error *err) {
    HXS_AUTO_FREE hxs_checkpoint *all = NULL;
    size_t count, matches = 0;
    HXS_TRY(hxs_store_checkpoints(&all, &count, store, err));
    HXS_AUTO(free_consumer) hxs_consumer *consumer = NULL;
    HXS_TRY(hxs_consumer_new(&consumer, store, err));
    for (const hxs_checkpoint *each = all; each < all + count; each++) {
        if (strcmp(pattern, each->name) != 0 && fnmatch(pattern, each->name, 0) != 0)
            continue;
        int32_t partition;
        HXS_TRY(hxs_consumer_partition(&partition, consumer, each->name, err));
        hxs_consumer_complete(consumer, partition);
        matches++;
    }
    if (matches == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "no checkpoint is named %s; `hexshift state checkpoints` lists them",
                        pattern);
    return hxs_consumer_commit(consumer, err);
}

/* A name comes from a file or a broker. The ? that stands for an odd byte also matches it. */
static void mask_odd_bytes(char *name) {
    for (; *name; name++)
        if (*name < ' ' || *name > '~')
            *name = '?';
}

static hxs_status print_as_json(const hxs_checkpoint *all, size_t count, hxs_error *err) {
    json_auto_t *list = json_array();
    for (const hxs_checkpoint *each = all; each < all + count; each++) {
        char time[HXS_TIME_SIZE];
        hxs_time_format(time, each->caught_up_s * HXS_US_PER_S);
        if (json_array_append_new(list, json_pack("{sssIss?sb}", "name", each->name, "consumed",
                                                  (json_int_t)each->consumed, "caught_up",
                                                  each->caught_up_s > 0 ? time : NULL, "complete",
                                                  each->complete)) != 0)
            return HXS_FAIL_MEMORY(err);
    }
    return cli_print_json(json_pack("{sO}", "checkpoints", list), err);
}

static void print_as_table(const hxs_checkpoint *all, size_t count) {
    printf("%14s  %-20s  %s\n", "offset", "caught up to", "partition");
    for (const hxs_checkpoint *each = all; each < all + count; each++) {
        char time[HXS_TIME_SIZE] = "never";
        if (each->caught_up_s > 0)
            hxs_time_format(time, each->caught_up_s * HXS_US_PER_S);
        printf("%14" PRId64 "  %-20s  %s\n", each->consumed, each->complete ? "complete" : time,
               each->name);
    }
}

static int by_name(const void *a, const void *b) {
    return strverscmp(((const hxs_checkpoint *)a)->name, ((const hxs_checkpoint *)b)->name);
}

static hxs_status show(const arguments *args, hxs_error *err) {
    HXS_AUTO(cli_store_close) hxs_store *store = NULL;
    HXS_TRY(cli_store_open(&store, &args->store, false, err));
    if (args->forget)
        HXS_TRY(forget(store, args->forget, err));
    HXS_AUTO_FREE hxs_checkpoint *all = NULL;
    size_t count;
    HXS_TRY(hxs_store_checkpoints(&all, &count, store, err));
    if (count > 0)
        qsort(all, count, sizeof *all, by_name);
    for (size_t i = 0; i < count; i++)
        mask_odd_bytes(all[i].name);
    if (args->json)
        return print_as_json(all, count, err);
    print_as_table(all, count);
    return HXS_OK;
}

static int run(void *args, text_list operands) {
    (void)operands;
    hxs_error err;
    return cli_exit_code(show(args, &err), &err);
}

#define AT(member) offsetof(arguments, member)
static const cli_option options[] = {
    {"forget", "NAME", OPTION_TEXT, AT(forget),
     "stop waiting for these partitions; * matches any text"},
    {0},
};

const cli_command state_checkpoints_command = {
    .name = "checkpoints",
    .summary = "Show how far each source partition has been consumed",
    .about =
        "Ids expire only as fast as the slowest partition, so a deleted topic or a half-read file\n"
        "keeps them for ever. Forgetting it keeps its offset, so a replay still counts nothing "
        "twice.",
    .example = "hexshift state checkpoints --store fleet\n"
               "hexshift state checkpoints --store fleet --forget '*old-topic*'",
    .groups =
        (const cli_group[]){
            {options, 0}, {cli_store_options, AT(store)}, {cli_json_options, AT(json)}, {0}},
    .defaults = &(const arguments){.json = false},
    .size = sizeof(arguments),
    .run = run,
};
