#include "audit/sightings.h"

#include <errno.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SPILL_BYTES = 128 << 10 };

void sightings_free(sightings *seen) {
    for (size_t i = 0; i < PILE_COUNT; i++) {
        hxs_buffer_free(&seen->piles[i].newest);
        hxs_buffer_free(&seen->piles[i].extents);
    }
    if (seen->file)
        fclose(seen->file);
    seen->file = NULL;
}

static hxs_status scratch_failure(hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_IO,
                    "cannot use a temporary file in %s: %s; point TMPDIR at a folder with room for "
                    "32 bytes an event",
                    hxs_temp_folder(), strerror(errno));
}

static hxs_status open_scratch(sightings *seen, hxs_error *err) {
    int descriptor = hxs_temp_file();
    if (descriptor < 0)
        return scratch_failure(err);
    seen->file = fdopen(descriptor, "w+");
    if (!seen->file)
        close(descriptor);
    return seen->file ? HXS_OK : HXS_FAIL_MEMORY(err);
}

static hxs_status spill(sightings *seen, struct pile *pile, hxs_error *err) {
    if (!seen->file)
        HXS_TRY(open_scratch(seen, err));
    if (fwrite(pile->newest.data, pile->newest.size, 1, seen->file) != 1 || fflush(seen->file) != 0)
        return scratch_failure(err);
    int64_t extent[] = {seen->file_size, (int64_t)pile->newest.size};
    hxs_buffer_add(&pile->extents, extent, sizeof extent);
    seen->file_size += extent[1];
    pile->newest.size = 0;
    return hxs_buffer_status(&pile->extents, err);
}

hxs_status sightings_add(sighting **out, sightings *seen, hxs_span id, uint64_t scope,
                         hxs_error *err) {
    XXH128_hash_t hash = XXH3_128bits(id.data, id.size);
    struct pile *pile = &seen->piles[(hash.low64 >> 32) % PILE_COUNT];
    if (pile->newest.size + seen->size > SPILL_BYTES)
        HXS_TRY(spill(seen, pile, err));
    char *room = hxs_buffer_room(&pile->newest, seen->size);
    if (!room)
        return HXS_FAIL_MEMORY(err);
    pile->newest.size += seen->size;
    *out = memset(room, 0, seen->size);
    (*out)->hash = hash.high64 ^ hxs_mix(scope);
    (*out)->more_hash = (uint32_t)hash.low64;
    return HXS_OK;
}

hxs_status sightings_read(hxs_buffer *out, const sightings *seen, size_t pile, hxs_error *err) {
    const struct pile *from = &seen->piles[pile];
    const int64_t *extents = (const int64_t *)from->extents.data;
    out->size = 0;
    for (size_t i = 0; i < from->extents.size / sizeof *extents; i += 2) {
        size_t length = (size_t)extents[i + 1];
        char *room = hxs_buffer_room(out, length);
        if (!room)
            return HXS_FAIL_MEMORY(err);
        if (pread(fileno(seen->file), room, length, extents[i]) != (ssize_t)length)
            return scratch_failure(err);
        out->size += length;
    }
    hxs_buffer_add(out, from->newest.data, from->newest.size);
    return hxs_buffer_status(out, err);
}

uint32_t sighting_place(double lat_deg, double lon_deg) {
    double position[] = {lat_deg + 0.0, lon_deg + 0.0}; /* -0.0 becomes 0.0 */
    return (uint32_t)XXH3_64bits(position, sizeof position) | 1;
}
