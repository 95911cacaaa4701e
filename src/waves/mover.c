#include "waves/mover.h"

#include <stdio.h>

#include "store/notes.h"

#define NOTE_NAME "mover"
#define LOST_AFTER_US (30 * HXS_US_PER_S)

const char *hxs_mover_stage_name(hxs_mover_stage stage) {
    static const char *const names[] = {"none", "moving",  "soaking", "held",
                                        "done", "stopped", "failed",  "lost"};
    return (size_t)stage < HXS_COUNT_OF(names) ? names[stage] : "unknown";
}

static hxs_status load(hxs_mover_note *out, uint64_t *stamp, hxs_store *store,
                       const hxs_control *control, hxs_error *err) {
    json_auto_t *note = NULL;
    *out = (hxs_mover_note){0};
    HXS_TRY(hxs_note_load(&note, stamp, store, NOTE_NAME, err));
    if (!note || hxs_note_number(note, "migration") != control->started_us)
        return HXS_OK;
    out->mover = (hxs_mover){.stage = (hxs_mover_stage)hxs_note_number(note, "stage"),
                             .wave = (size_t)hxs_note_number(note, "wave"),
                             .wave_count = (size_t)hxs_note_number(note, "waves"),
                             .region_count = (size_t)hxs_note_number(note, "regions"),
                             .moved_count = (size_t)hxs_note_number(note, "moved"),
                             .moving_count = (size_t)hxs_note_number(note, "moving"),
                             .done = (size_t)hxs_note_number(note, "done"),
                             .total = (size_t)hxs_note_number(note, "total"),
                             .updated_us = hxs_note_number(note, "updated_us"),
                             .soak_left_us = hxs_note_number(note, "soak_left_us")};
    out->checked_us = hxs_note_number(note, "checked_us");
    out->halts = hxs_note_number(note, "halts");
    const char *reason = json_string_value(json_object_get(note, "reason"));
    snprintf(out->mover.reason, sizeof out->mover.reason, "%s", reason ? reason : "");
    return HXS_OK;
}

static json_t *encode(const hxs_mover_note *note, const hxs_control *control) {
    const hxs_mover *m = &note->mover;
    return json_pack("{sI si sI sI sI sI sI sI sI sI sI sI sI so*}", "migration",
                     (json_int_t)control->started_us, "stage", (int)m->stage, "wave",
                     (json_int_t)m->wave, "waves", (json_int_t)m->wave_count, "regions",
                     (json_int_t)m->region_count, "moved", (json_int_t)m->moved_count, "moving",
                     (json_int_t)m->moving_count, "done", (json_int_t)m->done, "total",
                     (json_int_t)m->total, "updated_us", (json_int_t)m->updated_us, "soak_left_us",
                     (json_int_t)m->soak_left_us, "checked_us", (json_int_t)note->checked_us,
                     "halts", (json_int_t)note->halts, "reason", json_string(m->reason));
}

hxs_status hxs_mover_note_load(hxs_mover_note *out, hxs_store *store, const hxs_control *control,
                               hxs_error *err) {
    return load(out, &(uint64_t){0}, store, control, err);
}

hxs_status hxs_mover_note_save(hxs_mover_note *note, hxs_store *store, const hxs_control *control,
                               hxs_error *err) {
    for (bool applied = false; !applied;) {
        hxs_mover_note stored;
        uint64_t stamp;
        HXS_TRY(load(&stored, &stamp, store, control, err));
        if (stored.halts > note->halts) {
            *note = stored;
            break;
        }
        note->checked_us = HXS_MAX(note->checked_us, stored.checked_us);
        note->mover.updated_us = hxs_store_now_us(store);
        json_auto_t *encoded = encode(note, control);
        HXS_TRY(hxs_note_save(&applied, store, NOTE_NAME, stamp, encoded, err));
    }
    return HXS_OK;
}

hxs_status hxs_mover_of(hxs_mover *out, hxs_store *store, hxs_error *err) {
    hxs_control control;
    hxs_mover_note note;
    HXS_TRY(hxs_control_load(&control, store, err));
    HXS_TRY(hxs_mover_note_load(&note, store, &control, err));
    *out = note.mover;
    int64_t silent_us = hxs_store_now_us(store) - out->updated_us;
    out->soak_left_us = HXS_MAX(out->soak_left_us - silent_us, 0);
    if (out->stage >= HXS_MOVER_MOVING && out->stage <= HXS_MOVER_HELD && silent_us > LOST_AFTER_US)
        out->stage = HXS_MOVER_LOST;
    return HXS_OK;
}
