#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>

#include "base/json.h"

int cli_exit_code(hxs_status status, const hxs_error *err) {
    if (status == HXS_OK)
        return EXIT_DONE;
    if (status == HXS_ERR_INPUT || status == HXS_ERR_LIMIT || status == HXS_ERR_STATE)
        return cli_usage_error("%s", err->message);
    return cli_failure(
        "%s%s", err->message,
        status == HXS_ERR_MEMORY ? ". Free some or raise the limit, and run this again" : "");
}

hxs_status cli_print_json(json_t *value, hxs_error *err) {
    HXS_AUTO_FREE char *text = NULL;
    json_auto_t *owned = value;
    HXS_TRY(hxs_json_dump(&text, owned, JSON_REAL_PRECISION(15), err));
    cli_progress_clear();
    puts(text);
    return HXS_OK;
}

hxs_status cli_flush(hxs_error *err) {
    return cli_write(hxs_span_of(""), err);
}

hxs_status cli_write(hxs_span bytes, hxs_error *err) {
    errno = 0;
    if (fwrite(bytes.data, 1, bytes.size, stdout) == bytes.size && fflush(stdout) == 0 &&
        !ferror(stdout))
        return HXS_OK;
    return HXS_FAIL(err, HXS_ERR_IO,
                    "could not write the output%s%s. Check the disk or the pipe that takes it",
                    errno ? ": " : "", errno ? strerror(errno) : "");
}

bool cli_source_has_end(const source_options *options) {
    if (options->files.count)
        return strcmp(options->files.items[0], "-") != 0;
    return options->kafka.until_end || options->until_us != HXS_NO_TIME;
}

hxs_status cli_check_ended(const source_options *options, const char *advice, hxs_error *err) {
    return cli_interrupted() && cli_source_has_end(options)
               ? HXS_FAIL(err, HXS_ERR_CANCELLED, "interrupted before the end. %s", advice)
               : HXS_OK;
}
