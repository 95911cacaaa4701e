"""The widest covers and the longest ids, and what lies beyond them, under caps."""

import json

import h3
import pytest
from support.documents import as_lines
from support.limits import caps
from support.operating import around
from support.traffic import recount

BERLIN = (52.52, 13.40)


@pytest.mark.parametrize("to", [0, 14])
@pytest.mark.parametrize("step", ["plan", "start"])
def test_seven_steps_are_refused_at_once(operate, step, to):
    operator = operate(7)
    operator.consume(around(BERLIN, 0.05, 100))
    refusal = operator("migrate", step, "--to", to, code=2, preexec_fn=caps(100))
    assert "at most 6 steps" in refusal.stderr
    assert operator.status()["phase"] == "none"


def test_six_steps_move_and_roll_back(operate):
    operator = operate(7)
    regions = h3.grid_disk(h3.latlng_to_cell(*BERLIN, 7), 1)[:3]
    event = {"event_count": 1, "dedup_keys": ["e"]}
    lines = as_lines(
        {f"7:{cell}": event | {"dedup_positions": [h3.cell_to_latlng(cell)]} for cell in regions}
    )
    operator("state", "import", "-", input=lines)
    assert "up to a second" in operator("migrate", "start", "--to", 13).stderr
    capped = {"preexec_fn": caps(400)}
    status = operator.json("migrate", "run", "--soak", 0, **capped)
    assert (status["moved"], status["events"]) == (len(regions), len(regions))
    operator("migrate", "rollback", "--all", **capped)
    operator("migrate", "abandon", **capped)
    # Each record still names its cover, so these lines are taken one at a time.
    again = operator.json("state", "import", "-", input=lines, **capped)
    assert again == {"imported": 0, "unchanged": len(regions)}


def test_a_recount_over_a_wide_cover_grows_no_faster_than_it(operate):
    operator = operate(7)
    stream = around(h3.cell_to_latlng(h3.latlng_to_cell(*BERLIN, 7)), 0.006, 20_000)
    operator.import_counts([stream[0]], 7)
    operator.consume(stream[1:])
    operator("migrate", "start", "--to", 12)
    operator.run()
    operator("recount", operator.file(stream), preexec_fn=caps(300))
    assert operator.counts() == recount(stream, 12)


def test_an_id_of_4096_bytes_is_kept_and_a_longer_one_is_rejected(operate):
    operator = operate(7)
    ids = ["x" * size for size in (4096, 4096, 4097, 4_000_000)]
    lines = "".join(json.dumps({"event_id": text, "lat": 1, "lon": 1}) + "\n" for text in ids)
    done = operator("consume", "-", "--json", input=lines, preexec_fn=caps(400))
    assert (
        json.loads(done.stdout).items() >= {"admitted": 1, "duplicates": 1, "rejected": 2}.items()
    )
    assert "4096 bytes" in done.stderr.replace(",", "")

    line = as_lines({f"7:{h3.latlng_to_cell(*BERLIN, 7)}": {"dedup_keys": ids[-1:]}})
    refusal = operator("state", "import", "-", input=line, code=2, preexec_fn=caps(100))
    assert "1 to 4096 bytes" in refusal.stderr
