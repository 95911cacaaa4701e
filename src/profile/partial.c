/* Partial profiles as bytes. After the magic, all numbers are varints:
 *
 *   format, resolutions, window, whether it has assets, rejected rows
 *   places:  a count, then each one's spot and parities, or 0 and its cells
 *   assets:  a count, then each name
 *   windows: a count, then each one's first and last time, whether its times vary, and a counted
 *            list of place, asset (if it has assets) and events
 *
 * and last comes a checksum of it all. One window may be listed in several parts. */
#include <h3/h3api.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "profile/shares.h"
#include "profile/study.h"

static const char magic[4] = {'H', 'X', 'S', 'P'};

static bool has_assets(const hxs_profile *profile) {
    return profile->options.assets != HXS_ASSETS_IGNORED;
}

/* ---- Saving ---- */

typedef struct {
    const hxs_study *study;
    hxs_buffer out;
    hxs_shares shares;
    uint32_t *hints; /* for those, by place */
} saving;

static void free_saving(saving *s) {
    hxs_buffer_free(&s->out);
    hxs_shares_free(&s->shares);
    free(s->hints);
}

static void save_names(hxs_buffer *out, const hxs_study *study) {
    const hxs_places *places = &study->profile->places;
    const hxs_assets *assets = &study->profile->assets;
    hxs_buffer_varint(out, places->ids.count);
    for (size_t id = 0; id < places->ids.count; id++) {
        uint64_t spot = places->ids.wide[id];
        bool listed = spot >= HXS_LISTED_SPOT;
        hxs_buffer_varint(out, listed ? 0 : spot);
        if (!listed)
            hxs_buffer_varint(out, places->ids.narrow[id]);
        for (int resolution = 0; listed && resolution <= HXS_MAX_RESOLUTION; resolution++)
            hxs_buffer_varint(out, places->listed[spot - HXS_LISTED_SPOT].at[resolution]);
    }
    hxs_buffer_varint(out, assets->ids.count);
    for (uint32_t id = 0; id < assets->ids.count; id++)
        hxs_buffer_sized(out, hxs_asset_name(assets, id));
}

static hxs_status count_rows(void *context, size_t window, const hxs_rows *rows, hxs_error *err) {
    (void)window;
    saving *s = context;
    const uint32_t *places = rows->columns[HXS_COLUMN_PLACE];
    const uint32_t *assets = rows->columns[HXS_COLUMN_ASSET];
    for (size_t n = 0; n < rows->count; n++)
        HXS_TRY(hxs_shares_add(&s->shares, &s->hints[places[n]], places[n], assets ? assets[n] : 0,
                               hxs_row_events(rows, n), err));
    return HXS_OK;
}

static hxs_status save_window(void *context, size_t index, hxs_error *err) {
    saving *s = context;
    const hxs_window *window = &s->study->timeline.windows[index];
    hxs_buffer_signed(&s->out, window->first_us);
    hxs_buffer_signed(&s->out, window->last_us);
    hxs_buffer_varint(&s->out, window->varied);
    hxs_buffer_varint(&s->out, s->shares.count);
    for (size_t n = 0; n < s->shares.count; n++) {
        hxs_share share = s->shares.items[n];
        hxs_buffer_varint(&s->out, hxs_share_where(share));
        if (has_assets(s->study->profile))
            hxs_buffer_varint(&s->out, hxs_share_asset(share));
        hxs_buffer_varint(&s->out, share.value);
    }
    hxs_shares_clear(&s->shares);
    return hxs_buffer_status(&s->out, err);
}

static XXH64_canonical_t checksum_of(const char *bytes, size_t size) {
    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(bytes, size));
    return checksum;
}

hxs_status hxs_profile_save(char **out, size_t *size, hxs_profile *profile, hxs_error *err) {
    static const hxs_visitor visitor = {HXS_COLUMN_ASSET, NULL, count_rows, save_window};
    *out = NULL;
    HXS_AUTO(hxs_study_free) hxs_study study = {0};
    HXS_TRY(hxs_study_open(&study, profile, HXS_WHOLE_STEPS, err));
    HXS_AUTO(free_saving) saving s = {.study = &study};
    HXS_TRY(HXS_NEW_LARGE(s.hints, profile->places.ids.count, err));
    hxs_buffer_add(&s.out, magic, sizeof magic);
    hxs_buffer_varint(&s.out, HXS_PARTIAL_FORMAT);
    hxs_buffer_varint(&s.out, profile->places.resolutions);
    hxs_buffer_varint(&s.out, (uint64_t)profile->options.window_us);
    hxs_buffer_varint(&s.out, has_assets(profile));
    hxs_buffer_varint(&s.out, (uint64_t)profile->rejected);
    save_names(&s.out, &study);
    hxs_buffer_varint(&s.out, study.timeline.window_count);
    HXS_TRY(hxs_replay(&study.history, study.timeline.windows, 0, study.timeline.window_count,
                       &visitor, &s, err));
    XXH64_canonical_t checksum = checksum_of(s.out.data, s.out.size);
    hxs_buffer_add(&s.out, &checksum, sizeof checksum);
    *size = s.out.size;
    return hxs_buffer_take(out, &s.out, err);
}

/* ---- Merging: the bytes are read once to check them, and again to add them ---- */

typedef struct {
    hxs_profile *profile;
    hxs_reader in;
    hxs_lane *lane;
    uint32_t *places, *assets; /* their ids here; while checking, whether a window uses them */
    size_t place_count, asset_count;
} merging;

static void free_merging(merging *m) {
    free(m->places);
    free(m->assets);
    if (m->lane)
        hxs_lane_return(m->lane, &m->profile->journal);
}

static void require(merging *m, bool condition) {
    if (!condition)
        hxs_reader_fail(&m->in);
}

static uint64_t read_below(merging *m, uint64_t end) {
    uint64_t value = hxs_read_varint(&m->in);
    require(m, value < end);
    return value < end ? value : 0;
}

static hxs_status read_listed(merging *m, uint64_t *spot, hxs_error *err) {
    hxs_places *places = &m->profile->places;
    hxs_listed_place cells;
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        hxs_cell cell = cells.at[resolution] = hxs_read_varint(&m->in);
        require(m, places->resolutions >> resolution & 1
                       ? isValidCell(cell) && getResolution(cell) == resolution
                       : cell == HXS_NO_CELL);
    }
    return m->lane ? hxs_places_list(places, spot, &cells, err) : HXS_OK;
}

static void check_places(merging *m, const uint64_t *spots, const uint32_t *parities,
                         size_t count) {
    uint32_t resolutions = m->profile->places.resolutions;
    hxs_cell cells[HXS_KERNEL_BLOCK];
    for (int resolution = 0; resolution <= HXS_MAX_RESOLUTION; resolution++) {
        if (!(resolutions >> resolution & 1))
            continue;
        hxs_kernel_at(0)->places_to_cells(cells, spots, parities, count, resolutions, resolution);
        for (size_t n = 0; n < count; n++)
            require(m, spots[n] == 0 || isValidCell(cells[n]));
    }
}

static hxs_status read_places(merging *m, hxs_error *err) {
    m->place_count = hxs_read_count(&m->in);
    HXS_TRY(HXS_NEW(m->places, m->place_count, err));
    for (size_t first = 0; first < m->place_count && !m->in.failed; first += HXS_KERNEL_BLOCK) {
        uint64_t spots[HXS_KERNEL_BLOCK];
        uint32_t parities[HXS_KERNEL_BLOCK] = {0};
        size_t count = HXS_MIN(m->place_count - first, HXS_KERNEL_BLOCK);
        for (size_t n = 0; n < count; n++) {
            if ((spots[n] = read_below(m, HXS_SPOT_LIMIT)))
                parities[n] = (uint32_t)read_below(m, UINT32_MAX);
            else
                HXS_TRY(read_listed(m, &spots[n], err));
        }
        if (m->lane)
            HXS_TRY(hxs_intern(&m->profile->places.ids, m->places + first, NULL, spots, parities,
                               count, err));
        else
            check_places(m, spots, parities, count);
    }
    return HXS_OK;
}

static hxs_status read_assets(merging *m, hxs_error *err) {
    m->asset_count = hxs_read_count(&m->in);
    require(m, m->asset_count == 0 || has_assets(m->profile));
    HXS_TRY(HXS_NEW(m->assets, m->asset_count, err));
    for (size_t first = 0; first < m->asset_count; first += HXS_INTERN_BATCH) {
        hxs_span names[HXS_INTERN_BATCH];
        size_t count = HXS_MIN(m->asset_count - first, HXS_INTERN_BATCH);
        for (size_t n = 0; n < count; n++)
            names[n] = hxs_read_sized(&m->in);
        if (m->lane)
            HXS_TRY(hxs_assets_add(&m->profile->assets, m->assets + first, names, count, err));
    }
    return HXS_OK;
}

static hxs_status read_window(merging *m, uint64_t *total, hxs_error *err) {
    hxs_journal *journal = &m->profile->journal;
    hxs_window times = {.first_us = hxs_read_signed(&m->in)};
    times.last_us = hxs_read_signed(&m->in);
    times.varied = read_below(m, 2);
    int64_t start_us = hxs_window_start(journal, times.first_us);
    require(m, times.first_us <= times.last_us &&
                   start_us == hxs_window_start(journal, times.last_us) &&
                   (start_us != HXS_NO_TIME || times.last_us == HXS_NO_TIME));
    size_t left = hxs_read_count(&m->in);
    hxs_window *window = NULL;
    if (m->lane && left > 0)
        HXS_TRY(hxs_lane_window(&window, m->lane, journal, &times, err));
    for (; left > 0 && !m->in.failed; left--) {
        size_t place = read_below(m, m->place_count);
        size_t asset = has_assets(m->profile) ? read_below(m, m->asset_count) : 0;
        uint64_t events = read_below(m, HXS_MAX_EVENTS - *total);
        require(m, events > 0);
        *total += events;
        if (m->lane)
            HXS_TRY(hxs_lane_add_count(m->lane, journal, window, m->places[place], m->assets[asset],
                                       (int64_t)events, err));
        else
            m->places[place] = true;
    }
    return HXS_OK;
}

static hxs_status read_body(hxs_profile *profile, hxs_reader in, bool add, hxs_error *err) {
    HXS_AUTO(free_merging) merging m = {.profile = profile, .in = in};
    if (add) {
        hxs_lane *lane;
        HXS_TRY(hxs_lane_take(&lane, &profile->journal, err));
        m.lane = lane;
    }
    uint64_t rejected = read_below(&m, HXS_MAX_EVENTS), total = 0;
    HXS_TRY(read_places(&m, err));
    HXS_TRY(read_assets(&m, err));
    for (size_t left = hxs_read_count(&m.in); left > 0 && !m.in.failed; left--)
        HXS_TRY(read_window(&m, &total, err));
    for (size_t place = 0; !add && place < m.place_count; place++)
        require(&m, m.places[place]);
    if (m.in.failed || hxs_reader_left(&m.in))
        return HXS_FAIL(err, HXS_ERR_CORRUPT, "the partial profile is malformed; make it again");
    profile->rejected += add ? (int64_t)rejected : 0;
    return HXS_OK;
}

hxs_status hxs_profile_merge(hxs_profile *profile, const char *saved, size_t size, hxs_error *err) {
    XXH64_canonical_t checksum;
    if (size <= sizeof magic + sizeof checksum || memcmp(saved, magic, sizeof magic) != 0)
        return HXS_FAIL(err, HXS_ERR_CORRUPT, "these bytes are not a partial profile");
    size -= sizeof checksum;
    hxs_reader in = hxs_reader_of((hxs_span){saved + sizeof magic, size - sizeof magic});
    if (hxs_read_varint(&in) != HXS_PARTIAL_FORMAT)
        return HXS_FAIL(err, HXS_ERR_CORRUPT,
                        "the partial profile is of another format; run one version of hexshift "
                        "everywhere");
    checksum = checksum_of(saved, size);
    if (memcmp(&checksum, saved + size, sizeof checksum) != 0)
        return HXS_FAIL(err, HXS_ERR_CORRUPT, "the partial profile is damaged; make it again");
    if (hxs_read_varint(&in) != profile->places.resolutions ||
        hxs_read_varint(&in) != (uint64_t)profile->options.window_us ||
        hxs_read_varint(&in) != has_assets(profile))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the partial profile has other resolutions, another window or another use "
                        "of assets; make all of them with the same options");
    HXS_TRY(read_body(profile, in, false, err));
    profile->journal.weighted = true;
    return hxs_profile_added(read_body(profile, in, true, err), profile, err);
}
