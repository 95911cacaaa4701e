/* The manual page and shell completions, written from the commands' own tables. */
#ifndef HXS_CLI_REFERENCE_H
#define HXS_CLI_REFERENCE_H

#include "cli/options.h"

/* `format` is man, bash, zsh or fish. Returns the exit code. */
int cli_print_reference(const cli_command *root, const char *format);

#endif
