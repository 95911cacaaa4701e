#include "cli/cli.h"

#include <stdio.h>

int cli_exit_code(hxs_status status, const hxs_error *err) {
    if (status == HXS_OK)
        return EXIT_DONE;
    if (status == HXS_ERR_INPUT || status == HXS_ERR_LIMIT || status == HXS_ERR_STATE)
        return cli_usage_error("%s", err->message);
    return cli_failure("%s", err->message);
}

hxs_status cli_print_json(json_t *value, hxs_error *err) {
    HXS_AUTO_FREE char *text = json_dumps(value, JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!text)
        return HXS_FAIL_MEMORY(err);
    cli_progress_clear();
    puts(text);
    return HXS_OK;
}
