/* Exit codes, messages, Ctrl-C and the progress bar, for every part of the command. */
#ifndef HXS_CONSOLE_H
#define HXS_CONSOLE_H

#include <pthread.h>

#include "base/base.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_NO = 3 };

/* These print one line to standard error, with control characters made harmless. */
void cli_note(const char *format, ...) HXS_PRINTF(1);
void cli_warning(const char *format, ...) HXS_PRINTF(1);
int cli_usage_error(const char *format, ...) HXS_PRINTF(1); /* returns EXIT_USAGE */
int cli_failure(const char *format, ...) HXS_PRINTF(1);     /* returns EXIT_FAILED */

/* After this, the first Ctrl-C or SIGTERM only sets cli_interrupted(); the second one kills. */
void cli_catch_interrupts(void);
bool cli_interrupted(void);

/* Starts a thread that takes no signals, so that Ctrl-C wakes the main one from a blocked read. */
hxs_status cli_start_thread(pthread_t *out, void *(*run)(void *), void *argument, hxs_error *err);

/* Draws a bar if standard error is a terminal, at most ten times a second. A negative fraction
 * shows the text alone. Messages clear the bar; so must whatever prints results. */
void cli_progress(double fraction, const char *format, ...) HXS_PRINTF(2);
void cli_progress_clear(void);

#endif
