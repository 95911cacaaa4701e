/* No URL crashes the parser, and a password shows in neither the label nor an error. It only
 * parses: nothing is ever connected to. */
#include "store/valkey/url.h"
#include "fuzz.h"

static void parse(const char *before, const char *data, size_t size, const char *secret) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer text = {0};
    HXS_AUTO(hxs_url_free) hxs_url url = {0};
    hxs_error err = {0};
    hxs_buffer_printf(&text, "%s%.*s", before, (int)size, data);
    REQUIRE(text.data);
    hxs_url_parse(&url, text.data, "FUZZ", &err);
    if (secret && !memmem(data, size, secret, strlen(secret)))
        REQUIRE(!strstr(url.label, secret) && !strstr(err.message, secret));
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    parse("", data, size, NULL);
    parse("valkey://", data, size, NULL);
    parse("rediss://user:s3cret@", data, size, "s3cret");
    return 0;
}
