#include "console/console.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static atomic_bool interrupted;
static atomic_bool bar_is_shown;
static _Atomic int64_t next_bar_us;

/* A message may quote any argument, and a misplaced one may be a store's URL. */
static void drop_logins(char *line) {
    for (char *login = line; (login = strstr(login, "://"));) {
        login += strlen("://");
        char *host = login + strcspn(login, " \n");
        while (host > login && host[-1] != '@')
            host--;
        if (*login != '[') /* which begins a description of the syntax */
            memmove(login, host, strlen(host) + 1);
    }
}

/* File and column names are the user's text, and must not steer the terminal. */
__attribute__((format(printf, 2, 0))) static void print_line(const char *prefix, const char *format,
                                                             va_list arguments) {
    char line[4096];
    vsnprintf(line, sizeof line, format, arguments);
    drop_logins(line);
    for (char *at = line; *at; at++)
        if (((unsigned char)*at < ' ' && *at != '\n') || *at == '\x7f')
            *at = '?';
    cli_progress_clear();
    fprintf(stderr, "%s%s\n", prefix, line);
}

#define PRINT_LINE(prefix)                                                                         \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    print_line(prefix, format, arguments);                                                         \
    va_end(arguments)

void cli_note(const char *format, ...) {
    PRINT_LINE("");
}

void cli_warning(const char *format, ...) {
    PRINT_LINE("warning: ");
}

int cli_usage_error(const char *format, ...) {
    PRINT_LINE("hexshift: ");
    return EXIT_USAGE;
}

int cli_failure(const char *format, ...) {
    PRINT_LINE("hexshift: ");
    return EXIT_FAILED;
}

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
}

void cli_catch_interrupts(void) {
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool cli_interrupted(void) {
    return interrupted;
}

hxs_status cli_start_thread(pthread_t *out, void *(*run)(void *), void *argument, hxs_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* a blocked fault would bypass its handler */
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int code = pthread_create(out, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? HXS_FAIL(err, HXS_ERR_IO,
                           "cannot start a thread: %s. Raise `ulimit -u`, or free some memory",
                           strerror(code))
                : HXS_OK;
}

void cli_progress(double fraction, const char *format, ...) {
    enum { WIDTH = 24, INTERVAL_US = 100000 };
    int64_t now_us = hxs_steady_clock_us(), due_us = next_bar_us;
    if (now_us < due_us ||
        !atomic_compare_exchange_strong(&next_bar_us, &due_us, now_us + INTERVAL_US) ||
        !isatty(STDERR_FILENO))
        return;
    char text[48], bar[WIDTH + 1] = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (int i = 0; i < WIDTH; i++)
        bar[i] = i < fraction * WIDTH ? '#' : '.';
    if (fraction < 0)
        fprintf(stderr, "\r%s\033[K", text);
    else
        fprintf(stderr, "\r[%s] %3.0f%% %s\033[K", bar, HXS_MIN(fraction, 1) * 100, text);
    bar_is_shown = true;
}

void cli_progress_clear(void) {
    if (atomic_exchange(&bar_is_shown, false))
        fputs("\r\033[K", stderr);
}
