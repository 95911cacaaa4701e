/* The input is a partial profile without its checksum. One that is refused changes nothing. One
 * that merges can be reported, and gives the same result once saved and merged again. */
#include <hexshift/hexshift.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "fuzz.h"

static hxs_profile *new_profile(hxs_asset_use assets) {
    hxs_profile_options options = HXS_PROFILE_OPTIONS_INIT;
    options.resolutions = HXS_RESOLUTIONS(7, 8);
    options.assets = assets;
    options.partitions = 3;
    options.keep_cells = true;
    options.threads = 1;
    options.spill_bytes = 1 << 18;
    hxs_profile *profile;
    REQUIRE(hxs_profile_new(&profile, &options, NULL) == HXS_OK);
    return profile;
}

/* The result as JSON, or NULL if the sample has no events or no length. */
static char *result_of(hxs_profile *profile) {
    hxs_profile_result *result;
    hxs_status status = hxs_profile_finish(&result, profile, NULL);
    if (status == HXS_ERR_INPUT)
        return NULL;
    REQUIRE(status == HXS_OK);
    HXS_AUTO_FREE char *table = NULL, *map = NULL;
    char *json;
    REQUIRE(hxs_profile_to_table(&table, result, NULL) == HXS_OK);
    REQUIRE(hxs_profile_to_geojson(&map, result, 8, NULL) == HXS_OK);
    REQUIRE(hxs_profile_to_json(&json, result, NULL) == HXS_OK);
    hxs_profile_result_free(result);
    return json;
}

static void merge(hxs_span partial, hxs_asset_use assets) {
    hxs_profile *profile = new_profile(assets), *again = new_profile(assets);
    bool merged = hxs_profile_merge(profile, partial.data, partial.size, NULL) == HXS_OK;
    HXS_AUTO_FREE char *first = result_of(profile), *saved = NULL, *second = NULL;
    REQUIRE(merged || !first);
    if (first) {
        size_t size;
        REQUIRE(hxs_profile_save(&saved, &size, profile, NULL) == HXS_OK);
        REQUIRE(hxs_profile_merge(again, saved, size, NULL) == HXS_OK);
        REQUIRE((second = result_of(again)) && strcmp(first, second) == 0);
    }
    hxs_profile_free(profile);
    hxs_profile_free(again);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer partial = {0};
    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(data, size));
    hxs_buffer_add(&partial, data, size);
    hxs_buffer_add(&partial, &checksum, sizeof checksum);
    merge(hxs_buffer_span(&partial), HXS_ASSETS_IGNORED);
    merge(hxs_buffer_span(&partial), HXS_ASSETS_MOVING);
    return 0;
}
