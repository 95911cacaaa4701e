/* What every command shares: results, common flags and the console. */
#ifndef HXS_CLI_H
#define HXS_CLI_H

#include <jansson.h>

#include "cli/options.h"
#include "console/console.h"
#include "source/source.h"

/* EXIT_DONE for HXS_OK. Otherwise prints the error and returns the code that suits it. */
int cli_exit_code(hxs_status status, const hxs_error *err);

/* Prints the value as one line, and releases it. NULL counts as a failed allocation. */
hxs_status cli_print_json(json_t *value, hxs_error *err);

/* Fails if any of the output so far could not be written. */
hxs_status cli_flush(hxs_error *err);

/* The same, after adding the bytes to it. */
hxs_status cli_write(hxs_span bytes, hxs_error *err);

/* Standard input, and a topic that is followed, go on until Ctrl-C. */
bool cli_source_has_end(const source_options *options);

/* For a command that Ctrl-C ends in good order: fails if its source has an end, which it missed. */
hxs_status cli_check_ended(const source_options *options, const char *advice, hxs_error *err);

extern const cli_option cli_json_options[];   /* on a bool */
extern const cli_option cli_column_options[]; /* on source_options */
extern const cli_option cli_kafka_options[];  /* on kafka_options */

/* Both groups of a command that reads a SOURCE, for the source_options at `offset`. */
#define CLI_SOURCE_GROUPS(offset)                                                                  \
    {cli_column_options, (offset)}, {                                                              \
        cli_kafka_options, (offset) + offsetof(source_options, kafka)                              \
    }

typedef struct {
    const char *location;
    const char *name;
    bool allow_volatile;
} cli_store;
extern const cli_option cli_store_options[]; /* on cli_store */

/* Opens the store that the flags or the environment name. Only `init` creates one. */
hxs_status cli_store_open(hxs_store **out, const cli_store *flags, bool create, hxs_error *err);

/* For HXS_AUTO. */
static inline void cli_store_close(hxs_store **store) {
    hxs_store_close(*store);
}

#endif
