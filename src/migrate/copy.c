#include "migrate/copy.h"

#define EVERY_TARGET SIZE_MAX

enum { WIDE_COVER = 4096 }; /* five steps or more */

static hxs_move_kind kind_of(const hxs_record *record) {
    if (record->current.inherited)
        return HXS_MERGE;
    if (record->to_resolution == record->current.resolution)
        return HXS_RECOUNT;
    return hxs_record_is_moved(record) ? HXS_ROLLBACK : HXS_SPLIT;
}

static hxs_status name_targets(hxs_move *move, hxs_error *err) {
    const hxs_record *record = move->record;
    size_t count = move->kind == HXS_RECOUNT ? record->current.count : 1;
    if (move->kind == HXS_SPLIT) {
        HXS_TRY(hxs_cover_of(&move->cover, record->region, record->to_resolution, err));
        count = move->cover.count;
    }
    HXS_TRY(HXS_NEW(move->next.refs, count, err));
    HXS_TRY(HXS_NEW_LARGE(move->targets, count, err));
    move->next.resolution = record->to_resolution;
    move->next.count = count;
    for (size_t i = 0; i < count; i++) {
        hxs_cell cell = move->kind == HXS_SPLIT     ? move->cover.cells[i]
                        : move->kind == HXS_RECOUNT ? record->current.refs[i].match
                                                    : record->region;
        move->next.refs[i] = (hxs_slot_ref){cell, record->generation + 1};
        /* Taken to be absent, until a lost save shows otherwise. */
        hxs_held_slot_init(&move->targets[i], record, &move->next, i);
    }
    return HXS_OK;
}

hxs_status hxs_move_init(hxs_move *move, hxs_record *record, hxs_error *err) {
    *move = (hxs_move){.record = record, .kind = kind_of(record)};
    HXS_TRY(HXS_NEW(move->sources, hxs_slot_set_in_use(&record->current), err));
    for (size_t i = 0; i < record->current.count; i++) {
        if (!record->current.refs[i].in_use)
            continue;
        hxs_move_source *source = &move->sources[move->source_count++];
        source->at = i;
        hxs_held_slot_init(&source->held, record, &record->current, i);
    }
    return name_targets(move, err);
}

void hxs_move_free(hxs_move *move) {
    for (size_t i = 0; i < move->source_count; i++)
        hxs_held_slot_free(&move->sources[i].held);
    for (size_t i = 0; i < move->next.count; i++)
        hxs_held_slot_free(&move->targets[i]);
    free(move->sources);
    free(move->targets);
    free(move->next.refs);
    hxs_cover_free(&move->cover);
}

/* One pass of copying. */
typedef struct {
    hxs_move *move;
    bool only_lost;
    hxs_buffer lat_deg, lon_deg; /* arrays of double */
    hxs_cell *cells;             /* at the target resolution, for each position that was noted */
    size_t cell_capacity;
    uint32_t guesses[256]; /* where a cell was found among the targets, by its hash */
} pass;

static void pass_free(pass *copy) {
    hxs_buffer_free(&copy->lat_deg);
    hxs_buffer_free(&copy->lon_deg);
    free(copy->cells);
}

static void note_position(pass *copy, hxs_span packed) {
    hxs_position at = hxs_position_unpack(packed);
    hxs_buffer_add(&copy->lat_deg, &at.lat_deg, sizeof at.lat_deg);
    hxs_buffer_add(&copy->lon_deg, &at.lon_deg, sizeof at.lon_deg);
}

static hxs_status locate_positions(pass *copy, hxs_error *err) {
    HXS_TRY(hxs_buffer_status(&copy->lat_deg, err));
    HXS_TRY(hxs_buffer_status(&copy->lon_deg, err));
    size_t count = copy->lat_deg.size / sizeof(double);
    copy->lat_deg.size = copy->lon_deg.size = 0;
    HXS_TRY(HXS_GROW(copy->cells, copy->cell_capacity, count, err));
    return hxs_points_to_cells(copy->cells, (const double *)copy->lat_deg.data,
                               (const double *)copy->lon_deg.data, count,
                               copy->move->next.resolution, err);
}

/* The target for entry `entry` of those located. A new cell's parent need not be the region, so
 * it is the position that decides. What has no position goes everywhere. */
static size_t destination(pass *copy, const hxs_move_source *source, size_t entry) {
    const hxs_move *move = copy->move;
    if (move->kind != HXS_SPLIT)
        return move->kind == HXS_RECOUNT ? source->at : 0;
    hxs_cell cell = copy->cells[entry];
    uint32_t *guess = &copy->guesses[hxs_mix(cell) % HXS_COUNT_OF(copy->guesses)];
    size_t at = hxs_slot_set_find_at(&move->next, cell, guess);
    return at < move->next.count ? at : EVERY_TARGET;
}

/* The target, made ready to fill; NULL if this pass leaves it alone. */
static hxs_slot *filling(const pass *copy, size_t at) {
    hxs_held_slot *target = &copy->move->targets[at];
    if (copy->only_lost && !target->lost)
        return NULL;
    target->slot.state = HXS_SLOT_FILLING;
    return &target->slot;
}

/* Which entry of a target's `received` is this source's: the one at its place, as every process on
 * the store reads it. In a recount a target has one source, so the entries before would grow with
 * the square of a wide cover. There, the last entry is the source's. */
static size_t entry_of(const hxs_move *move, const hxs_slot *target,
                       const hxs_move_source *source) {
    bool is_wide_recount = move->kind == HXS_RECOUNT && move->next.count > WIDE_COVER;
    return is_wide_recount ? HXS_MAX(target->received_count, 1) - 1 : source->at;
}

static uint64_t received_from(const hxs_move *move, const hxs_slot *target,
                              const hxs_move_source *source) {
    size_t entry = entry_of(move, target, source);
    return entry < target->received_count ? target->received[entry] : 0;
}

static hxs_status note_received(const hxs_move *move, hxs_slot *target,
                                const hxs_move_source *source, hxs_error *err) {
    size_t entry = entry_of(move, target, source), count = target->received_count;
    if (entry >= count) {
        HXS_TRY(HXS_GROW(target->received, target->received_capacity, entry + 1, err));
        memset(target->received + count, 0, (entry + 1 - count) * sizeof *target->received);
        target->received_count = entry + 1;
    }
    uint64_t *received = &target->received[entry];
    *received = HXS_MAX(*received, source->held.read_to[HXS_IDS].position);
    return HXS_OK;
}

static void give_id(const pass *copy, const hxs_move_source *source, size_t to, const hxs_id *id,
                    uint64_t position) {
    size_t first = to == EVERY_TARGET ? 0 : to;
    for (size_t at = first; at < (to == EVERY_TARGET ? copy->move->next.count : to + 1); at++) {
        hxs_slot *target = filling(copy, at);
        if (!target || position < received_from(copy->move, target, source))
            continue;
        hxs_slot_add_id(target, id);
        target->counts.event_count += id->position.size > 0;
    }
}

static hxs_status copy_ids(pass *copy, const hxs_move_source *source, hxs_error *err) {
    hxs_move *move = copy->move;
    hxs_span log = hxs_buffer_span(&source->held.fresh[HXS_IDS]);
    if (log.size == 0)
        return HXS_OK;
    hxs_id_reader reader;
    if (move->kind == HXS_SPLIT) {
        for (hxs_id_reader_start(&reader, log); hxs_id_read(&reader);)
            note_position(copy, reader.id.position);
        HXS_TRY(locate_positions(copy, err));
    }
    hxs_id_reader_start(&reader, log);
    for (size_t entry = 0;; entry++) {
        uint64_t position = source->held.read_to[HXS_IDS].position - hxs_reader_left(&reader.in);
        if (!hxs_id_read(&reader))
            break;
        hxs_id id = reader.id;
        size_t to = destination(copy, source, entry);
        /* The split gave every slot of the cover the same ids without a position. */
        bool is_repeat = move->kind == HXS_ROLLBACK && id.position.size == 0 && source->at > 0;
        if (to == EVERY_TARGET)
            id.position.size = 0;
        if (!is_repeat && id.admitted_s >= source->held.slot.expired_before_s)
            give_id(copy, source, to, &id, position);
    }
    bool has_one_target = move->kind == HXS_RECOUNT;
    size_t end = has_one_target ? source->at + 1 : move->next.count;
    for (size_t at = has_one_target ? source->at : 0; at < end; at++)
        if (move->targets[at].slot.changed)
            HXS_TRY(note_received(move, &move->targets[at].slot, source, err));
    return hxs_id_reader_status(&reader, err);
}

static void give_fact(const pass *copy, size_t to, const hxs_fact *fact) {
    size_t first = to == EVERY_TARGET ? 0 : to;
    for (size_t at = first; at < (to == EVERY_TARGET ? copy->move->next.count : to + 1); at++) {
        hxs_slot *target = filling(copy, at);
        if (target)
            hxs_slot_add_fact(target, fact);
    }
}

static size_t largest_overlap(const hxs_cover *cover) {
    size_t largest = 0;
    for (size_t at = 1; at < cover->count; at++)
        largest = cover->areas[at] > cover->areas[largest] ? at : largest;
    return largest;
}

static hxs_status copy_facts(pass *copy, const hxs_move_source *source, hxs_error *err) {
    hxs_move *move = copy->move;
    if (source->held.fresh[HXS_FACTS].size == 0)
        return HXS_OK;
    HXS_AUTO(hxs_fact_set_free) hxs_fact_set set = {0};
    HXS_TRY(hxs_facts_fold(&set, hxs_buffer_span(&source->held.fresh[HXS_FACTS]), err));
    for (size_t i = 0; i < set.count && move->kind == HXS_SPLIT; i++) {
        hxs_span packed = {0};
        if (set.facts[i].kind == HXS_FACT_POSITION)
            hxs_ordered_unpack(set.facts[i].value, &packed);
        note_position(copy, packed);
    }
    HXS_TRY(locate_positions(copy, err));
    for (size_t i = 0; i < set.count; i++) {
        const hxs_fact *fact = &set.facts[i];
        /* Provenance only has to survive a rollback, and a merge writes its own. */
        if (!hxs_fact_is_provenance(fact) || move->kind == HXS_ROLLBACK ||
            move->kind == HXS_RECOUNT)
            give_fact(copy, destination(copy, source, i), fact);
        else if (move->kind == HXS_SPLIT)
            give_fact(copy, largest_overlap(&move->cover), fact);
    }
    return HXS_OK;
}

static hxs_status note_origin(const pass *copy, const hxs_move_source *source, hxs_error *err) {
    HXS_AUTO(hxs_buffer_free) hxs_buffer entry = {0};
    hxs_fact_write_provenance(&entry, HXS_FACT_ORIGIN,
                              copy->move->record->current.refs[source->at].match);
    give_fact(copy, 0, &(hxs_fact){.whole = hxs_buffer_span(&entry)});
    return hxs_buffer_status(&entry, err);
}

hxs_status hxs_move_copy(hxs_move *move, bool only_lost, hxs_error *err) {
    HXS_AUTO(pass_free) pass copy = {move, only_lost};
    for (size_t i = 0; i < move->source_count; i++) {
        hxs_move_source *source = &move->sources[i];
        HXS_TRY(copy_ids(&copy, source, err));
        HXS_TRY(copy_facts(&copy, source, err));
        if (move->kind == HXS_MERGE && (only_lost || !source->origin_is_noted) &&
            !hxs_slot_is_empty(&source->held.slot)) {
            HXS_TRY(note_origin(&copy, source, err));
            source->origin_is_noted = true;
        }
    }
    return HXS_OK;
}

static hxs_status work_out_shares(hxs_counts *shares, const hxs_move *move,
                                  const hxs_counts *sealed, const hxs_counts *total,
                                  hxs_error *err) {
    const hxs_record *record = move->record;
    for (size_t at = 0; at < move->next.count; at++) {
        if (move->kind == HXS_SPLIT) {
            shares[at].event_count = move->targets[at].slot.counts.event_count;
        } else if (move->kind == HXS_RECOUNT) {
            shares[at] = sealed[at];
            if (record->current.counts)
                hxs_counts_add(&shares[at], &record->current.counts[at]);
            hxs_counts_copy_estimates(&shares[at], &HXS_COUNTS_EMPTY);
        } else {
            shares[at] = *total;
        }
    }
    if (move->kind == HXS_ROLLBACK)
        hxs_counts_copy_estimates(&shares[0], &record->before_move);
    return move->kind == HXS_SPLIT ? hxs_counts_split(shares, total, &move->cover, err) : HXS_OK;
}

/* Fills in the sealed slots' counts and ends, and returns their total. */
static hxs_counts read_seals(hxs_counts *sealed, const hxs_move *move) {
    hxs_record *record = move->record;
    hxs_counts total = HXS_COUNTS_EMPTY;
    for (size_t at = 0; at < record->current.count; at++)
        sealed[at] = HXS_COUNTS_EMPTY;
    for (size_t i = 0; i < move->source_count; i++) {
        const hxs_slot *slot = &move->sources[i].held.slot;
        sealed[move->sources[i].at] = slot->counts;
        hxs_counts_add(&total, &slot->counts);
        record->current.refs[move->sources[i].at].id_end = hxs_log_end(&slot->logs[HXS_IDS]);
        record->expired_before_s = HXS_MAX(record->expired_before_s, slot->expired_before_s);
    }
    return total;
}

hxs_status hxs_move_cut_over(hxs_move *move, hxs_error *err) {
    hxs_record *record = move->record;
    HXS_AUTO_FREE hxs_counts *sealed = NULL;
    HXS_AUTO(hxs_slot_set_free)
    hxs_slot_set next = {move->next.resolution, false, move->next.count};
    HXS_TRY(HXS_NEW(sealed, record->current.count, err));
    HXS_TRY(HXS_NEW(next.refs, next.count, err));
    HXS_TRY(HXS_NEW(next.counts, next.count, err));
    hxs_counts total = read_seals(sealed, move);
    HXS_TRY(work_out_shares(next.counts, move, sealed, &total, err));
    /* A time alone does not make a cell of the cover worth storing, unless it is all there is. */
    bool time_is_state = move->kind != HXS_SPLIT || total.event_count == 0;
    for (size_t at = 0; at < next.count; at++) {
        const hxs_held_slot *target = &move->targets[at];
        hxs_slot_ref *ref = &next.refs[at];
        *ref = move->next.refs[at];
        ref->id_end = hxs_log_end(&target->slot.logs[HXS_IDS]);
        ref->has_share = ref->in_use =
            target->stamp != HXS_ABSENT || !hxs_counts_are_zero(&next.counts[at]) ||
            (time_is_state && next.counts[at].last_seen_us != HXS_NO_TIME);
        if (!ref->has_share)
            next.counts[at] = HXS_COUNTS_EMPTY;
    }

    hxs_slot_set_free(&record->previous);
    record->previous = record->current;
    free(record->previous.counts);
    record->previous.counts = sealed;
    record->current = next;
    sealed = NULL;
    next = (hxs_slot_set){0};
    record->before_move = move->kind == HXS_SPLIT ? total : HXS_COUNTS_EMPTY;
    record->generation++;
    record->stage = HXS_COMMITTED;
    return HXS_OK;
}
