#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/help.h"

typedef struct {
    const cli_command *command;
    const char *path; /* such as "hexshift migrate run" */
    char *arguments;
    char **words;
    int word_count;
    int next;
} parser;

/* The closest of the names offered, to suggest for a mistyped one. */
typedef struct {
    hxs_span typed;
    const char *name;
    size_t distance;
} suggestion;

static void consider(suggestion *best, const char *name) {
    enum { LONGEST = 40 };
    size_t length = strlen(name), row[LONGEST + 1];
    if (length > LONGEST)
        return;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < best->typed.size; i++) {
        size_t diagonal = row[0]++;
        int typed = tolower((unsigned char)best->typed.data[i]);
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (typed != name[j - 1]);
            diagonal = row[j];
            row[j] = HXS_MIN(replace, HXS_MIN(row[j], row[j - 1]) + 1);
        }
    }
    size_t shorter = HXS_MIN(length, best->typed.size);
    bool shares_start = shorter >= 3 && memcmp(name, best->typed.data, shorter) == 0;
    bool close = shares_start || row[length] <= 1 + length / 4;
    if (close && (!best->name || row[length] < best->distance)) {
        best->name = name;
        best->distance = row[length];
    }
}

static int report_unknown(const char *path, const char *what, const char *dashes,
                          const suggestion *best) {
    int length = (int)best->typed.size;
    if (best->name)
        return cli_usage_error("unknown %s %s%.*s; did you mean %s%s?", what, dashes, length,
                               best->typed.data, *dashes ? "--" : "", best->name);
    return cli_usage_error("unknown %s %s%.*s; see `%s --help`", what, dashes, length,
                           best->typed.data, path);
}

/* Returns what the value should have been, or NULL if it was stored. */
static const char *store_value(cli_option_kind kind, void *target, const char *text) {
    char *end;
    errno = 0;
    switch (kind) {
    case OPTION_FLAG:
        *(bool *)target = true;
        return NULL;
    case OPTION_TEXT:
        *(const char **)target = text;
        return NULL;
    case OPTION_LIST: {
        text_list *list = target;
        list->items[list->count++] = text;
        return NULL;
    }
    case OPTION_COUNT:
        *(int64_t *)target = strtoll(text, &end, 10);
        return end == text || *end || errno || *(int64_t *)target < 0 ? "a whole number" : NULL;
    case OPTION_NUMBER: {
        double number = *(double *)target = strtod(text, &end);
        return *end || !(number > 0) || isinf(number) ? "a number above 0" : NULL;
    }
    case OPTION_DURATION:
        return hxs_duration_parse(target, text) ? NULL : "a duration such as 90s, 5m or 1h";
    case OPTION_TIME:
        return hxs_time_parse(target, (hxs_span){text, strlen(text)})
                   ? NULL
                   : "a time such as 2026-03-21T08:00:00Z";
    case OPTION_RESOLUTION: {
        long resolution = strtol(text, &end, 10);
        *(int *)target = (int)resolution;
        bool valid = end != text && !*end && resolution >= 0 && resolution <= HXS_MAX_RESOLUTION;
        return valid ? NULL : "a resolution from 0 to 15";
    }
    }
    return NULL;
}

static bool is_named(const cli_option *option, const char *word) {
    size_t length = strcspn(word, "=");
    return strlen(option->name) == length && memcmp(option->name, word, length) == 0;
}

static bool names_an_option(const cli_command *command, const char *word) {
    CLI_EACH_OPTION(command) {
        if (is_named(option, word))
            return true;
    }
    return false;
}

/* `--html --json` is a forgotten value, not a file named --json. */
static bool has_value_next(const parser *p) {
    const char *word = p->next < p->word_count ? p->words[p->next] : NULL;
    return word && !(strncmp(word, "--", 2) == 0 && names_an_option(p->command, word + 2));
}

static int apply_option(parser *p, const cli_option *option, void *target, const char *value) {
    if (option->kind == OPTION_FLAG && value)
        return cli_usage_error("--%s takes no value", option->name);
    if (option->kind != OPTION_FLAG && !value) {
        if (!has_value_next(p))
            return cli_usage_error("--%s needs a value: %s", option->name, option->value);
        value = p->words[p->next++];
    }
    text_list *list = target;
    if (option->kind == OPTION_LIST && !list->items &&
        HXS_NEW(list->items, p->word_count, NULL) != HXS_OK)
        return cli_failure("out of memory");
    const char *expected = store_value(option->kind, target, value ? value : "");
    if (expected)
        return cli_usage_error("--%s takes %s, not '%s'", option->name, expected, value);
    return EXIT_DONE;
}

static int parse_option(parser *p, const char *word) {
    bool is_long = word[1] == '-';
    const char *name = word + 1 + is_long;
    suggestion best = {.typed = {name, strcspn(name, "=")}};
    /* `-time` is a slip for --time, not the topic "ime". */
    bool is_letter = !is_long && !names_an_option(p->command, name);
    consider(&best, "help");
    CLI_EACH_OPTION(p->command) {
        void *target = p->arguments + group->offset + option->offset;
        const char *after = name + best.typed.size;
        if (is_letter && option->letter == name[0])
            return apply_option(p, option, target, name[1] ? name + 1 : NULL);
        if (is_long && is_named(option, name))
            return apply_option(p, option, target, *after ? after + 1 : NULL);
        consider(&best, option->name);
    }
    return report_unknown(p->path, "option", is_long ? "--" : "-", &best);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int parse_and_run(parser *p, text_list *operands) {
    for (bool options_ended = false; p->next < p->word_count;) {
        const char *word = p->words[p->next++];
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            operands->items[operands->count++] = word;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (asks_for_help(word)) {
            cli_print_help(stdout, p->command, p->path);
            return EXIT_DONE;
        } else {
            int code = parse_option(p, word);
            if (code != EXIT_DONE)
                return code;
        }
    }
    if (operands->count > 0 && !p->command->usage)
        return cli_usage_error("unexpected argument '%s'; see `%s --help`", operands->items[0],
                               p->path);
    return p->command->run(p->arguments, *operands);
}

static int run_command(const cli_command *command, const char *path, int argc, char **argv) {
    HXS_AUTO_FREE char *arguments = malloc(command->size);
    HXS_AUTO_FREE const char **operands = calloc((size_t)argc + 1, sizeof *operands);
    if (!arguments || !operands)
        return cli_failure("out of memory");
    memcpy(arguments, command->defaults, command->size);
    int code = parse_and_run(&(parser){command, path, arguments, argv, argc, 0},
                             &(text_list){operands, 0});
    CLI_EACH_OPTION(command) {
        if (option->kind == OPTION_LIST)
            free(((text_list *)(arguments + group->offset + option->offset))->items);
    }
    return code;
}

static const cli_command *subcommand(const cli_command *command, const char *name) {
    const cli_command *const *sub = command->subcommands;
    while (sub && *sub && strcmp((*sub)->name, name) != 0)
        sub++;
    return sub ? *sub : NULL;
}

static int report_unknown_command(const cli_command *parent, const char *path, const char *word) {
    if (word[0] == '-')
        return cli_usage_error("a command must come before %s; see `%s --help`", word, path);
    suggestion best = {.typed = {word, strlen(word)}};
    for (const cli_command *const *sub = parent->subcommands; *sub; sub++) {
        if (subcommand(*sub, word))
            return cli_usage_error("unknown command %s; did you mean %s %s?", word, (*sub)->name,
                                   word);
        consider(&best, (*sub)->name);
    }
    return report_unknown(path, "command", "", &best);
}

int cli_dispatch(const cli_command *root, int argc, char **argv) {
    char path[128];
    int length = snprintf(path, sizeof path, "%s", root->name);
    const cli_command *command = root;
    bool help = argc > 0 && strcmp(argv[0], "help") == 0;
    for (argc -= help, argv += help; command->subcommands; argc--, argv++) {
        if (argc == 0 || asks_for_help(argv[0])) {
            help = help || argc > 0;
            cli_print_help(help ? stdout : stderr, command, path);
            return help ? EXIT_DONE : EXIT_USAGE;
        }
        const cli_command *sub = subcommand(command, argv[0]);
        if (!sub)
            return report_unknown_command(command, path, argv[0]);
        command = sub;
        length += snprintf(path + length, sizeof path - (size_t)length, " %s", command->name);
    }
    if (!help)
        return run_command(command, path, argc, argv);
    cli_print_help(stdout, command, path);
    return EXIT_DONE;
}
