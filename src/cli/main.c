#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/reference.h"
#include "command_list.h"
#include "store/lmdb_folder.h"

#define DECLARE(command) extern const cli_command command;
#define ADDRESS(command) &(command),
EACH_COMMAND(DECLARE)

static const cli_command root = {
    .name = "hexshift",
    .summary = "Choose the H3 resolution of a Kafka stream, and move its live state there",
    .about = "Exit codes: 0 done, 1 something failed, 2 bad usage or input, 3 the answer is no.\n"
             "`hexshift --reference man|bash|zsh|fish` prints the manual or shell completions.",
    .example = "hexshift profile positions.csv\nhexshift migrate --help",
    .subcommands = (const cli_command *const[]){EACH_COMMAND(ADDRESS) NULL},
};

/* LMDB trusts the pages that it maps, so a damaged one can be a signal and not an error. */
static void report_damage(int signal_number) {
    static const char message[] = "hexshift: the store's data.mdb is damaged, so copy it again, or "
                                  "make a new store and import a backup\n";
    if (hxs_lmdb_is_transacting()) {
        (void)!write(STDERR_FILENO, message, sizeof message - 1);
        _exit(EXIT_FAILED);
    }
    raise(signal_number);
}

int main(int argc, char **argv) {
    struct sigaction on_crash = {.sa_handler = report_damage, .sa_flags = SA_RESETHAND};
    sigaction(SIGBUS, &on_crash, NULL);
    sigaction(SIGSEGV, &on_crash, NULL);
    sigaction(SIGABRT, &on_crash, NULL);
    int code = EXIT_DONE;
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        printf("hexshift %s\n", hxs_version());
    else if (argc == 3 && strcmp(argv[1], "--reference") == 0)
        code = cli_print_reference(&root, argv[2]);
    else
        code = cli_dispatch(&root, argc - 1, argv + 1);
    cli_progress_clear();
    /* A result that was cut short must not pass for a whole one. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && code != EXIT_FAILED)
        return cli_failure("could not write the output: %s", strerror(errno));
    return code;
}
