/* One table drives a command's flags, their checks and its help. */
#ifndef HXS_CLI_OPTIONS_H
#define HXS_CLI_OPTIONS_H

#include "source/source.h"

typedef enum {
    OPTION_FLAG,       /* bool */
    OPTION_TEXT,       /* const char * */
    OPTION_LIST,       /* text_list, one item each time that it is given */
    OPTION_COUNT,      /* int64_t, 0 or more */
    OPTION_NUMBER,     /* double, above 0 */
    OPTION_DURATION,   /* int64_t microseconds, 0 or more */
    OPTION_TIME,       /* int64_t microseconds since the epoch */
    OPTION_RESOLUTION, /* int */
} cli_option_kind;

/* A table ends with a zeroed row. */
typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* its name in the help; NULL for a flag */
    cli_option_kind kind;
    size_t offset; /* of the value, in the group's struct */
    const char *help;
    char letter;
} cli_option;

/* A table, and where its struct lies in the command's arguments. A list ends with a zeroed row. */
typedef struct {
    const cli_option *options;
    size_t offset;
} cli_group;

typedef struct cli_command {
    const char *name;
    const char *summary; /* one line */
    const char *usage;   /* what follows the name; NULL if it takes no operands */
    const char *about;   /* more for the help, or NULL */
    const char *example; /* whole command lines */

    /* Either these four: `run` gets a copy of the defaults, with the flags applied. */
    const cli_group *groups;
    const void *defaults;
    size_t size;
    int (*run)(void *arguments, text_list operands);

    /* Or these, ending with NULL. */
    const struct cli_command *const *subcommands;
} cli_command;

/* Runs the statement that follows with `option` as each of the command's, in its `group`. */
#define CLI_EACH_OPTION(command)                                                                   \
    for (const cli_group *group = (command)->groups; group && group->options; group++)             \
        for (const cli_option *option = group->options; option->name; option++)

/* Finds the command that argv names below `root`, and runs it. Returns the exit code. */
int cli_dispatch(const cli_command *root, int argc, char **argv);

#endif
