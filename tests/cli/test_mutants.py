"""The simulator must catch each fault when it is put back into a copy of one source file."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SEEDS = 1000

# A name, then the file, the text to replace, and what replaces it.
OBVIOUS_FAULTS = {
    "children are taken to tile their parent": (
        "migrate/copy.c",
        "size_t at = hxs_slot_set_find_at(&move->next, cell, guess);",
        """size_t at = hxs_slot_set_find_at(&move->next, cell, guess);
        H3Index parent;
        if (!cellToParent(cell, hxs_cell_resolution(move->record->region), &parent)
            && parent != move->record->region)
            at = move->next.count;""",
    ),
    "a later region overwrites an earlier one's part of a cell": (
        "migrate/regions.c",
        "hxs_buffer_add(&parts->refs[heir], &part, sizeof part);",
        "parts->refs[heir].size = 0; hxs_buffer_add(&parts->refs[heir], &part, sizeof part);",
    ),
    "integer division drops the remainder": ("state/counts.c", "+ (i < left)", ""),
    "a late event lands in state that was dropped": (
        "consume/apply.c",
        "if (slot->held.slot.state == HXS_SLOT_OPEN)",
        "if (slot->held.slot.state != HXS_SLOT_SEALED)",
    ),
    "a rollback finds the state deleted": (
        "migrate/copy.c",
        "shares[at] = *total;",
        "shares[at] = move->kind == HXS_ROLLBACK ? HXS_COUNTS_EMPTY : *total;",
    ),
    "the cutover set never reaches the store": (
        "migrate/migration.c",
        "hxs_layout_publish(store, sorted, p.done, err)",
        "HXS_OK",
    ),
    "ids are left behind": ("migrate/copy.c", "HXS_TRY(copy_ids(&copy, source, err));", ""),
    **{
        f"{what} are left behind": (
            "migrate/copy.c",
            "            hxs_slot_add_fact(target, fact);",
            f"if (!({kind})) hxs_slot_add_fact(target, fact);",
        )
        for what, kind in {
            "positions": "fact->kind == HXS_FACT_POSITION && fact->name.size",
            "tile versions": "fact->kind == HXS_FACT_TILE",
            "users' fields": "fact->kind >= HXS_FACT_FIELD",
        }.items()
    },
}

MISSING_STEPS = {
    "the seal is not stored": (
        "migrate/move.c",
        "held->slot.changed = true;\n    memcpy(held->slot.copied",
        "memcpy(held->slot.copied",
    ),
    "writers ignore the seal": (
        "consume/apply.c",
        "if (slot->held.slot.state == HXS_SLOT_OPEN)",
        "if (slot->held.slot.state != HXS_SLOT_GONE)",
    ),
    "no catch-up after the seal": (
        "migrate/move.c",
        "held->follows[kind] = held->loaded;",
        "held->follows[kind] = held->loaded && held->slot.state != HXS_SLOT_SEALED;",
    ),
    "a slot that is gone is sealed again": (
        "migrate/move.c",
        "move->is_over |= state == HXS_SLOT_GONE;",
        "if (state == HXS_SLOT_GONE) move->sources[i].held.slot.state = HXS_SLOT_OPEN;",
    ),
    "a target is filled after it has opened": (
        "migrate/move.c",
        "target->stamp != HXS_ABSENT && target->slot.state != HXS_SLOT_FILLING;",
        "!target;",
    ),
    "racing movers copy an id twice": (
        "migrate/copy.c",
        " || position < received_from(copy->move, target, source)",
        "",
    ),
    "a target that lost its swap is not filled again": (
        "migrate/move.c",
        "if (again && !lost_a_target(move))",
        "if (again)",
    ),
    "shares are worked out from stale targets": (
        "migrate/move.c",
        "move->targets[at].loaded = false;",
        "move->targets[at].loaded = true;",
    ),
    "a target is opened although it is not filling": (
        "state/record.c",
        "is_stored ? slot->state != HXS_SLOT_FILLING : !has_share",
        "is_stored && slot->state == HXS_SLOT_OPEN && has_share && record->stage == HXS_COMMITTED"
        " ? slot->counts.event_count == record->current.counts[at].event_count"
        " : is_stored ? slot->state != HXS_SLOT_FILLING : !has_share",
    ),
    "a source is dropped before the commit": (
        "migrate/move.c",
        "held->slot.state = HXS_SLOT_SEALED;",
        "held->slot.state = HXS_SLOT_GONE; held->slot.counts = HXS_COUNTS_EMPTY;",
    ),
    "a dropped slot keeps its pages": (
        "store/slots.c",
        "page < log->first_page; page++",
        "page < log->first_page && held->slot.state != HXS_SLOT_GONE; page++",
    ),
    "a slot is written before the record knows of it": (
        "consume/apply.c",
        "!slot || !set->refs[at].in_use",
        "!slot",
    ),
    "a reader takes a dropped slot for an empty one": (
        "cells/views.c",
        "while (has_lost_a_slot(view))",
        "while (0)",
    ),
    "a reader ignores the share of a slot that is filling": (
        "cells/views.c",
        "hxs_held_slot_open(&view->slots[i].held, view->record, view->slots[i].at, err)",
        "HXS_OK",
    ),
    "a lost write keeps its outcome": ("consume/apply.c", "take_back(b, slot);", ";"),
    "a consumer trusts its index after a failure": (
        "consume/apply.c",
        "hxs_cache_evict(&consumer->cache, INT64_MAX);",
        """if (b.touched.count == 0 || b.blocked_count > 0)
               hxs_cache_evict(&consumer->cache, INT64_MAX);
           for (size_t i = 0; i < b.touched.count && b.blocked_count == 0; i++)
               slot_at(&b.touched, i)->count = b.touched.items[i]->loaded = 0;""",
    ),
    "a consumer trusts its index across a move": (
        "consume/cache.c",
        "region->slots && knows_moved_ids(region)",
        "region->slots",
    ),
    "checkpoints are ignored": (
        "consume/apply.c",
        "partition && b->events->offset[row] <= partition->held.value.consumed",
        "0",
    ),
    "a stalled consumer does not read its checkpoints again": (
        "consume/apply.c",
        "*moved = horizon_s > consumer->horizon_s;",
        "*moved = false;",
    ),
    "ids expire by the clock": ("consume/expiry.c", "if (!checkpoints[i].complete)", "if (0)"),
    "ids never expire": ("consume/expiry.c", "return trim(s, err);", "return HXS_OK;"),
    "old regions can appear after finish": (
        "migrate/regions.c",
        "HXS_TRY(hxs_register_freeze(store, old, err));",
        "",
    ),
    "finish leaves stragglers where they are": (
        "migrate/regions.c",
        "record->stamp == HXS_ABSENT || hxs_record_is_moved(record)",
        "1",
    ),
    "a region can be created after it was closed": (
        "migrate/regions.c",
        "if (record->closed)",
        "if (record->closed || record->stamp == HXS_ABSENT)",
    ),
    "movers do not check the phase": (
        "migrate/migration.c",
        "is_same_phase(&now, &p->control) ? HXS_OK",
        "1 ? HXS_OK",
    ),
    "abandon does not fence the records": (
        "migrate/migration.c",
        "HXS_TRY(hxs_records_save(applied, p->store, left, left_count, err));",
        "memset(applied, 1, sizeof applied);",
    ),
    "a recount applies to any generation": (
        "migrate/recount.c",
        "record->generation != corrections[i].generation",
        "(record->generation != corrections[i].generation && record->current.count > 1)",
    ),
}

MUTANTS = OBVIOUS_FAULTS | MISSING_STEPS


@pytest.fixture(scope="module")
def commands(hexshift):
    """The build folder, and the commands that make the simulator there, the link last."""
    build = hexshift.path.parent
    subprocess.run(["ninja", "-C", build, "test_simulation"], check=True, capture_output=True)
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "commands", "test_simulation"])
    return build, [shlex.split(line) for line in listing.decode().splitlines()]


def simulate(commands, folder, file, old, new):
    build, lines = commands
    source = ROOT / "src" / file
    text = source.read_text()
    assert text.count(old) == 1, f"{file} has changed; bring this patch up to date"
    copy, compiled, program = folder / "mutant.c", folder / "mutant.o", folder / "mutant"
    copy.write_text("#include <h3/h3api.h>\n" + text.replace(old, new))

    compile_ = next(line for line in lines if Path(line[-1]).resolve() == source)
    flags = compile_[: compile_.index("-MD")]
    subprocess.run([*flags, "-w", "-O1", "-c", copy, "-o", compiled], cwd=build, check=True)
    # Named before the library, the copy is linked in place of the original.
    link = [word for word in lines[-1] if word not in (":", "&&") and "dependency-file" not in word]
    at = link.index("-o")
    subprocess.run([*link[:at], compiled, "-o", program, *link[at + 2 :]], cwd=build, check=True)
    return subprocess.run([program, "1", str(SEEDS)], capture_output=True, text=True, check=False)


def test_an_unchanged_copy_passes(commands, tmp_path):
    done = simulate(commands, tmp_path, "state/counts.c", "+ (i < left)", "+ (left > i)")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("fault", MUTANTS)
def test_the_simulator_catches(commands, tmp_path, fault):
    done = simulate(commands, tmp_path, *MUTANTS[fault])
    caught = re.search(r"^step \d+: .*", done.stderr, re.MULTILINE)
    seed = re.search(r"seed \d+ failed; rerun it with", done.stdout + done.stderr)
    assert done.returncode != 0
    assert caught, done.stderr
    assert seed
    print(fault, seed[0], caught[0], sep=": ")
