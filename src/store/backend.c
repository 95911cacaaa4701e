#include "store/backend.h"

#include "store/valkey/url.h"

enum { LONGEST_NAMESPACE = 249 };

int64_t hxs_backend_local_clock(hxs_backend *backend) {
    (void)backend;
    return hxs_wall_clock_us();
}

hxs_status hxs_backend_not_set_up(const hxs_backend *backend, hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_STATE,
                    "no store is set up at %s in this namespace; create one with `hexshift init`",
                    backend->label);
}

/* Such as host:6379 or a mistyped URL, which would otherwise become a folder on this machine. */
static bool looks_like_an_address(const char *location) {
    return location[strcspn(location, ":/")] == ':' || strstr(location, "//:") ||
           strstr(location, "://");
}

hxs_status hxs_backend_open(hxs_backend **out, const char *location,
                            const hxs_store_options *options, hxs_error *err) {
    hxs_store_options checked = options ? *options : (hxs_store_options)HXS_STORE_OPTIONS_INIT;
    if (checked.version != 1)
        return HXS_FAIL(err, HXS_ERR_INPUT, "start store options from HXS_STORE_OPTIONS_INIT");
    checked.name = checked.name ? checked.name : "default";
    size_t length = strspn(checked.name, "abcdefghijklmnopqrstuvwxyz"
                                         "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (length == 0 || length > LONGEST_NAMESPACE || checked.name[length])
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "a namespace is 1 to %d letters, digits, dots, dashes or underscores",
                        LONGEST_NAMESPACE);
    if (hxs_is_valkey_url(location))
        return hxs_valkey_open(out, location, &checked, err);
    if (looks_like_an_address(location)) /* not repeated, as it may hold a password */
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "a store is a folder, or a URL that starts with valkey://, redis://, "
                        "valkeys:// or rediss://; start a folder's name with ./ if it has a colon");
    return hxs_lmdb_open(out, location, &checked, err);
}
