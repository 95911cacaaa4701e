/* A key that parses is a valid cell, and is written back as a key that parses to the same. */
#include <h3/h3api.h>
#include <hexshift/key.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    for (hxs_partitioner partitioner = 0; partitioner < HXS_PARTITIONER_COUNT; partitioner++)
        REQUIRE((uint32_t)hxs_partition_of(partitioner, data, size, 12) < 12);
    hxs_key key, again;
    if (hxs_key_parse(&key, data, size, &(hxs_error){0}) != HXS_OK)
        return 0;
    char text[HXS_KEY_SIZE];
    REQUIRE(isValidCell(key.cell));
    REQUIRE(hxs_key_parse(&again, text, hxs_key_format(text, key), NULL) == HXS_OK);
    REQUIRE(again.cell == key.cell && again.bucket == key.bucket && again.bare == key.bare);
    return 0;
}
