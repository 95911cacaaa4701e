#include "simulator/cell_check.h"

#include <inttypes.h>

#include "layout/cell_text.h"
#include "simulator/traffic.h"
#include "state/document.h"
#include "state/fields.h"

/* Keeps an event's value, and its negation, above zero. */
enum { BIAS = 2000 };

static void raise_to(sim_maxima *maxima, size_t which, int64_t value) {
    maxima->of[which] = HXS_MAX(maxima->of[which], value);
}

void sim_maxima_add(sim_maxima *maxima, const sim_event *event) {
    raise_to(maxima, SIM_LAST_SEEN, event->time_us);
    if (sim.plan.has_assets && !event->is_imported)
        raise_to(maxima, SIM_POSITION + (size_t)event->asset, event->time_us);
    if (!sim.plan.has_fields || event->is_imported)
        return;
    raise_to(maxima, SIM_FIELD + HXS_RULE_MAX, BIAS + event->value);
    raise_to(maxima, SIM_FIELD + HXS_RULE_MIN, BIAS - event->value);
    raise_to(maxima, SIM_FIELD + HXS_RULE_LATEST, event->time_us);
    raise_to(maxima, SIM_TILE + (size_t)event->tile, BIAS + event->value);
    raise_to(maxima, SIM_COLOUR + (size_t)event->colour, 1);
}

/* A moved region answers with the slots of its cover, so the test is at the cell's resolution. */
static void check_place(const sim_event *event, hxs_span packed, hxs_cell cell) {
    hxs_position at = hxs_position_unpack(packed);
    SIM_REQUIRE(event->admitted_at && at.lat_deg == event->lat_deg &&
                    at.lon_deg == event->lon_deg && event->cells[hxs_cell_resolution(cell)] == cell,
                "the position of event %td is misplaced in %" PRIx64, event - sim.events, cell);
}

static void read_field(sim_maxima *maxima, const hxs_schema *schema, const hxs_fact *fact) {
    hxs_rule rule = (hxs_rule)(fact->kind - HXS_FACT_FIELD);
    if (rule == HXS_RULE_MAX || rule == HXS_RULE_MIN) {
        int64_t value = hxs_field_read_number(schema, fact).whole;
        raise_to(maxima, SIM_FIELD + rule, BIAS + (rule == HXS_RULE_MAX ? value : -value));
        return;
    }
    int64_t time_us;
    hxs_number number;
    hxs_span text = hxs_field_read_value(schema, fact, &time_us).text;
    if (rule == HXS_RULE_SET) {
        raise_to(maxima, SIM_COLOUR + sim_number_in(text) % SIM_COLOURS, 1);
        return;
    }
    SIM_REQUIRE(hxs_number_parse(&number, text) &&
                    number.whole == sim.events[time_us % SIM_MOST_EVENTS].value,
                "a latest field has another event's value");
    raise_to(maxima, SIM_FIELD + rule, time_us);
}

static void read_facts(sim_cell *out, const hxs_state *state) {
    hxs_reader in = hxs_reader_of(hxs_buffer_span(&state->logs[HXS_FACTS]));
    for (hxs_fact fact; hxs_fact_read(&fact, &in);) {
        hxs_span rest;
        int64_t rank = hxs_ordered_unpack(fact.value, &rest);
        if (fact.kind == HXS_FACT_POSITION) {
            check_place(&sim.events[rank % SIM_MOST_EVENTS], rest, state->counts.cell);
            raise_to(&out->maxima, SIM_POSITION + sim_number_in(fact.name) % SIM_ASSETS, rank);
        } else if (fact.kind == HXS_FACT_TILE) {
            raise_to(&out->maxima, SIM_TILE + sim_number_in(fact.name) % SIM_TILES, BIAS + rank);
        } else if (fact.kind >= HXS_FACT_FIELD) {
            read_field(&out->maxima, state->schema, &fact);
        }
    }
    SIM_REQUIRE(!in.failed, "a cell's facts are damaged");
}

void sim_cell_read(sim_cell *out, const hxs_state *state) {
    *out = (sim_cell){state->counts};
    raise_to(&out->maxima, SIM_LAST_SEEN, state->counts.last_seen_us);
    read_facts(out, state);
    hxs_id_reader reader;
    hxs_id_reader_start(&reader, hxs_buffer_span(&state->logs[HXS_IDS]));
    while (hxs_id_read(&reader)) {
        const sim_event *event = sim_event_named(reader.id.text);
        size_t index = (size_t)(event - sim.events);
        uint64_t *word = &out->ids[index / 64], bit = UINT64_C(1) << index % 64;
        if (reader.id.admitted_s < state->expired_before_s)
            continue;
        if (!event->is_imported) {
            check_place(event, reader.id.position, state->counts.cell);
            SIM_REQUIRE(!(*word & bit), "the id of event %zu is held twice", index);
        }
        *word |= bit;
    }
    SIM_OK(hxs_id_reader_status(&reader, &sim_error));
}

bool sim_cell_is_pure(hxs_cell cell) {
    return sim.epoch == 0 && hxs_cell_resolution(cell) == sim.plan.resolution;
}

void sim_cell_expect(sim_cell *cell, const sim_event *event, bool certain, int64_t newest_us) {
    cell->most.events++;
    cell->most.weight += event->weight;
    sim_maxima_add(&cell->most_maxima, event);
    if (!certain)
        return;
    cell->least.events++;
    cell->least.weight += event->weight;
    int64_t *position = &cell->least_maxima.of[SIM_POSITION + event->asset], before = *position;
    sim_maxima_add(&cell->least_maxima, event);
    /* A region keeps one position an asset, so after a split only the newest is sure to be left. */
    if (!sim_cell_is_pure(cell->counts.cell) && event->time_us < newest_us)
        *position = before;

    size_t index = (size_t)(event - sim.events);
    bool may_be_retried = sim.now_us <= event->produced_us + sim.plan.retry_window_s * HXS_US_PER_S;
    SIM_REQUIRE(!may_be_retried || cell->ids[index / 64] >> index % 64 & 1,
                "the id of event %zu is missing from %" PRIx64, index, cell->counts.cell);
}

static void check_counts(const sim_cell *cell) {
    const hxs_counts *counts = &cell->counts;
    int64_t exact = counts->event_count - counts->estimated_count;
    int64_t exact_weight = counts->sums[0] - counts->estimated_sums[0];
    SIM_REQUIRE(exact >= 0 && counts->estimated_count >= 0 && exact <= cell->most.events &&
                    cell->least.events <= exact + counts->estimate_pool,
                "%" PRIx64 " shows %" PRId64 " events, %" PRId64
                " of them estimated out of %" PRId64 ", but had %" PRId64 " to %" PRId64,
                counts->cell, counts->event_count, counts->estimated_count, counts->estimate_pool,
                cell->least.events, cell->most.events);
    bool is_pure = sim_cell_is_pure(counts->cell);
    SIM_REQUIRE(exact_weight <= cell->most.weight &&
                    (!is_pure || exact_weight >= cell->least.weight),
                "%" PRIx64 " shows an exact sum of %" PRId64 ", but had %" PRId64 " to %" PRId64,
                counts->cell, exact_weight, cell->least.weight, cell->most.weight);
    SIM_REQUIRE(!is_pure || counts->estimate_pool == 0,
                "%" PRIx64 " has an estimate although its events never left it", counts->cell);
}

void sim_cell_check(const sim_cell *cell, const sim_maxima *anywhere) {
    check_counts(cell);
    const sim_maxima *most = sim_cell_is_pure(cell->counts.cell) ? &cell->most_maxima : anywhere;
    for (int i = 0; i < SIM_MAXIMA; i++)
        SIM_REQUIRE(
            cell->least_maxima.of[i] <= cell->maxima.of[i] && cell->maxima.of[i] <= most->of[i],
            "%" PRIx64 " shows %" PRId64 " for %s, which is not from %" PRId64 " to %" PRId64,
            cell->counts.cell, cell->maxima.of[i],
            i >= SIM_POSITION ? "a position's time"
            : i >= SIM_FIELD  ? "a tile or field"
                              : "last_seen",
            cell->least_maxima.of[i], most->of[i]);
}
