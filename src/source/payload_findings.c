#include <inttypes.h>
#include <stdio.h>

#include "source/payload.h"

static void keep_first(char *kept, const char *text, size_t size) {
    if (!*kept && *text)
        memcpy(kept, text, size);
}

void payload_findings_add(payload_findings *total, const payload_findings *part) {
    tally_add(&total->tally, &part->tally);
    total->found |= part->found;
    for (size_t role = 0; role < ROLE_FIELDS; role++)
        keep_first(total->field[role], part->field[role], sizeof total->field[role]);
    keep_first(total->fields_seen, part->fields_seen, sizeof total->fields_seen);
    keep_first(total->likely_ids, part->likely_ids, sizeof total->likely_ids);
    keep_first(total->hint, part->hint, sizeof total->hint);
}

void payload_write_place(char *out, size_t size, row_place place, const void *context) {
    (void)context;
    snprintf(out, size, "partition %d offset %" PRId64, place.partition, place.offset);
}

static bool names_a_field(const char *id) {
    return id && strcmp(id, "offset") != 0 && strncmp(id, "header:", 7) != 0;
}

static hxs_status check_flags(const payload_findings *findings, const source_options *options,
                              hxs_error *err) {
    const struct {
        int role;
        bool wanted;
        const char *asked, *flag;
    } flags[] = {
        {ROLE_TIME, options->wanted & SOURCE_TIME, options->time, "--time"},
        {ROLE_ASSET, options->wanted & SOURCE_ASSET, options->asset, "--asset"},
        {ROLE_ID, options->wanted & SOURCE_ID && names_a_field(options->id), options->id, "--id"},
        {ROLE_TILE, options->wanted & SOURCE_TILES, options->tile, "--tile"},
        {ROLE_TILE_VERSION, options->wanted & SOURCE_TILES, options->tile_version,
         "--tile-version"},
    };
    for (size_t i = 0; findings->found && i < HXS_COUNT_OF(flags); i++)
        if (flags[i].wanted && flags[i].asked && !(findings->found >> flags[i].role & 1))
            return HXS_FAIL(err, HXS_ERR_INPUT,
                            "no record has a field \"%.100s\". Give %s one of: %s", flags[i].asked,
                            flags[i].flag, findings->fields_seen);
    return HXS_OK;
}

hxs_status payload_findings_judge(const payload_findings *findings, bool whole,
                                  const source_options *options, hxs_error *err) {
    enum { ENOUGH_RECORDS = 10000 };
    const row_tally *tally = &findings->tally;
    int64_t records = tally->accepted;
    row_fault commonest = 0;
    for (row_fault fault = 0; fault < FAULT_COUNT; fault++) {
        records += tally->faults[fault].count;
        commonest = tally->faults[fault].count > tally->faults[commonest].count ? fault : commonest;
    }
    HXS_TRY(tally_judge(tally, whole, payload_write_place, NULL, err));
    if (records == 0 || (!whole && records < ENOUGH_RECORDS))
        return HXS_OK;
    HXS_TRY(check_flags(findings, options, err));
    if (tally->accepted)
        return HXS_OK;
    if (commonest == FAULT_NO_ID)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "the records have no event id, so a producer's retry would count twice. "
                        "Name a field that is unique to each event with --id%s%s%s, or pass --id "
                        "offset if producers never retry",
                        *findings->likely_ids ? " (perhaps " : "", findings->likely_ids,
                        *findings->likely_ids ? ")" : "");
    if ((commonest == FAULT_NO_POSITION || commonest == FAULT_AMBIGUOUS_FIELDS) && *findings->hint)
        return HXS_FAIL(err, HXS_ERR_INPUT, "%s", findings->hint);
    char place[64];
    payload_write_place(place, sizeof place, tally->faults[commonest].first, NULL);
    return HXS_FAIL(err, HXS_ERR_INPUT,
                    "no record is usable: %s (first at %s). Payloads must be JSON with a position; "
                    "`hexshift watch` needs only the keys",
                    row_fault_reason(commonest), place);
}

void payload_findings_describe(source_info *info, source_rejection storage[FAULT_COUNT],
                               const payload_findings *findings) {
    const char *field[ROLE_FIELDS];
    for (size_t role = 0; role < ROLE_FIELDS; role++)
        field[role] = *findings->field[role] ? findings->field[role] : NULL;
    info->lat = field[ROLE_LAT];
    info->lon = field[ROLE_LON];
    info->time = field[ROLE_TIME] ? field[ROLE_TIME] : "record timestamp";
    info->asset = field[ROLE_ASSET];
    info->id = field[ROLE_ID];
    tally_describe(info, storage, &findings->tally, payload_write_place, NULL);
}
