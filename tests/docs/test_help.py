"""Each command's --help, and what it says to a slip of the hand."""

import pytest
from conftest import Command
from support.manual import flags, helps

HELPS = {" ".join(path): text for path, text in helps(Command())}

# What an example takes as done already.
EMPTY = """
    hexshift init --store state --resolution 7
    hexshift init --store fleet --resolution 7
"""
COUNTED = EMPTY + "hexshift consume day.csv --store state\nhexshift consume day.csv --store fleet\n"
STARTED = COUNTED + "hexshift migrate start --to 8 --store state\n"
MOVED = STARTED + "hexshift migrate run --store state"
BEFORE = {
    "consume": EMPTY + "hexshift init --store valkey://localhost --resolution 7",
    "init": "",
    "layout": EMPTY + "hexshift profile depot.csv --resolutions 7 --json > profile.json # exits 3",
    "migrate abandon": STARTED,
    "migrate finish": MOVED,
    "migrate rollback": MOVED,
    "migrate run": STARTED + "hexshift consume -b kafka -t positions -G counters --store state",
    "migrate status": STARTED,
    "serve": "hexshift init --store valkey://localhost --resolution 8",
    "state checkpoints": EMPTY + "hexshift consume -b kafka -t old-topic --store fleet",
    "state get": "hexshift init --store fleet --resolution 8",
    "state import": EMPTY
    + """hexshift init --store other --resolution 7
    hexshift consume day.csv --store other
    hexshift state export --store other --full > backup.jsonl""",
}


@pytest.mark.parametrize("command", HELPS)
def test_the_example_runs(command, terminal):
    example = HELPS[command].split("\nExample:\n")[1]
    assert f"hexshift {command}" in example
    terminal.type(BEFORE.get(command, COUNTED))
    terminal.type(example)


@pytest.mark.parametrize("command", HELPS)
def test_every_flag_is_suggested_for_a_slip(command, hexshift):
    for number, flag in enumerate(flags(HELPS[command])):
        slip = [flag + flag[-1], flag[1:], flag.upper()][number % 3]
        assert f"did you mean {flag}?" in hexshift(*command.split(), slip, code=2).stderr


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("migrat", "did you mean migrate?"),
        ("status", "did you mean migrate status?"),
        ("--store state migrate status", "a command must come before --store"),
        ("init --resolutoin 7", "did you mean --resolution?"),
        ("profile day.csv -time when", "did you mean --time?"),
        ("init --hlep", "did you mean --help?"),
        ("profile day.csv --html --json", "--html needs a value"),
    ],
)
def test_a_slip_gets_advice(typed, advice, hexshift):
    assert advice in hexshift(*typed.split(), code=2).stderr
