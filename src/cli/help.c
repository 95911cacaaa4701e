#include "cli/help.h"

static void print_indented(FILE *out, const char *lines) {
    while (*lines) {
        int length = (int)strcspn(lines, "\n");
        fprintf(out, "  %.*s\n", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void print_option(FILE *out, const cli_option *option) {
    char letter[] = {'-', option->letter, ',', '\0'}, spelling[64];
    snprintf(spelling, sizeof spelling, "%-3s --%s %s", option->letter ? letter : "", option->name,
             option->value ? option->value : "");
    fprintf(out, "  %-28s %s\n", spelling, option->help);
}

void cli_print_help(FILE *out, const cli_command *command, const char *path) {
    const char *operands = command->subcommands ? "COMMAND" : command->usage;
    fprintf(out, "%s\n\nUsage: %s%s%s [OPTION...]\n", command->summary, path, operands ? " " : "",
            operands ? operands : "");
    if (command->about)
        fprintf(out, "\n%s\n", command->about);
    fputs(command->subcommands ? "\nCommands:\n" : "\nOptions:\n", out);
    for (const cli_command *const *sub = command->subcommands; sub && *sub; sub++)
        fprintf(out, "  %-12s %s\n", (*sub)->name, (*sub)->summary);
    CLI_EACH_OPTION(command) {
        print_option(out, option);
    }
    fputs("\nExample:\n", out);
    print_indented(out, command->example);
}
