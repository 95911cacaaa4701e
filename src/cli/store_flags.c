#include <stdatomic.h>

#include "cli/cli.h"

#define AT(member) offsetof(cli_store, member)
const cli_option cli_store_options[] = {
    {"store", "STORE", OPTION_TEXT, AT(location),
     "a folder, or a valkey:// or redis:// URL (default: $HEXSHIFT_STORE)"},
    {"namespace", "NAME", OPTION_TEXT, AT(name), "keeps one topic's state apart from another's"},
    {"allow-volatile", NULL, OPTION_FLAG, AT(allow_volatile), "accept a server that may lose data"},
    {0},
};

hxs_status cli_store_open(hxs_store **out, const cli_store *flags, bool create, hxs_error *err) {
    const char *location = flags->location ? flags->location : getenv("HEXSHIFT_STORE");
    if (!location || !*location)
        return HXS_FAIL(err, HXS_ERR_INPUT, "name the store with --store FOLDER or --store URL");
    hxs_store_options options = HXS_STORE_OPTIONS_INIT;
    options.create = create;
    options.allow_volatile = flags->allow_volatile;
    options.name = flags->name;
    options.gives_up = cli_interrupted;
    HXS_TRY(hxs_store_open(out, location, &options, err));
    static atomic_flag advised = ATOMIC_FLAG_INIT; /* some commands open several handles */
    if (hxs_store_advice(*out) && !atomic_flag_test_and_set(&advised))
        cli_warning("%s", hxs_store_advice(*out));
    return HXS_OK;
}
