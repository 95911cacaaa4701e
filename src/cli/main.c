#include <fcntl.h>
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

/* A store's file would otherwise take a closed stream's number, and have messages written into it.
 * Each stand-in is open the wrong way, so that using it still fails. */
static void fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv) {
    fill_closed_streams();
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error like a full disk */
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
    hxs_error err;
    if (code != EXIT_FAILED && cli_flush(&err) != HXS_OK)
        return cli_failure("%s", err.message);
    return code;
}
