#include "source/file_identity.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "source/input.h"

static hxs_status hash_contents(uint64_t hash[2], const listed_file *file, hxs_error *err) {
    enum { BLOCK_BYTES = 256 << 10 };
    HXS_AUTO(input_close) input *in = NULL;
    HXS_AUTO(hxs_buffer_free) hxs_buffer block = {0};
    HXS_TRY(input_open(&in, file, err));
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    for (; !input_ended(in); block.size = 0) {
        HXS_TRY(input_read(in, &block, BLOCK_BYTES, err));
        XXH3_128bits_update(&state, block.data, block.size);
    }
    XXH128_hash_t digest = XXH3_128bits_digest(&state);
    hash[0] = digest.high64;
    hash[1] = digest.low64;
    return HXS_OK;
}

hxs_status file_identity_hash(file_identity *identity, const listed_file *file, hxs_error *err) {
    if (file->size < 0)
        identity->hash[0] = hxs_entropy();
    else
        HXS_TRY(hash_contents(identity->hash, file, err));
    snprintf(identity->id_prefix, sizeof identity->id_prefix, "%016" PRIx64 ":", identity->hash[0]);
    return HXS_OK;
}

void file_identity_name(file_identity *identity, const column_choice *columns,
                        const row_rules *rules) {
    const source_options *options = rules->options;
    uint64_t reading = 0;
    for (size_t role = 0; columns && role <= ROLE_ID; role++) {
        const char *name = role != ROLE_ASSET && columns->name[role] ? columns->name[role] : "";
        reading = XXH3_64bits_withSeed(name, strlen(name), reading);
    }
    size_t length = (size_t)snprintf(identity->checkpoint, sizeof identity->checkpoint,
                                     "file:%016" PRIx64 "%016" PRIx64 ":%016" PRIx64,
                                     identity->hash[0], identity->hash[1], reading);
    /* Each time range has a checkpoint of its own, since it passes over rows. */
    if (source_has_range(options))
        snprintf(identity->checkpoint + length, sizeof identity->checkpoint - length,
                 "@%" PRId64 "..%" PRId64 "/%d", options->since_us,
                 options->until_us == HXS_NO_TIME ? INT64_MAX : options->until_us,
                 options->date_order ? (int)rules->date_order : 0);
}
