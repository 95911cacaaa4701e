#ifndef HXS_CLI_HELP_H
#define HXS_CLI_HELP_H

#include <stdio.h>

#include "cli/options.h"

/* `path` is how the command is typed, such as "hexshift migrate run". */
void cli_print_help(FILE *out, const cli_command *command, const char *path);

#endif
