"""Damaged stores, full disks and slips of the hand: a clear error, and nothing lost."""

import os
import random
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.limits import LOST_OUTPUTS, bound_by_permissions, small_files
from support.traffic import events


@pytest.fixture
def day(hexshift, tmp_path):
    path = tmp_path / "day.csv"
    hexshift("generate", "--events", 3000, "--output", path)
    return path


@pytest.mark.parametrize("size", [100, 20_000])
def test_a_store_that_was_cut_short_is_an_error(hexshift, day, tmp_path, size):
    at = ["--store", tmp_path / "store"]
    hexshift("init", *at, "--resolution", 7)
    hexshift("consume", day, *at)
    os.truncate(tmp_path / "store" / "data.mdb", size)
    for command in (["state", "export"], ["consume", day], ["migrate", "status"]):
        assert "import a backup" in hexshift(*command, *at, code=1).stderr


@pytest.mark.parametrize("harm", ["zeroed page", "zeroed sector", "random page"])
def test_a_store_with_a_damaged_page_gives_an_error_or_the_whole_state(
    operate, hexshift, tmp_path, harm
):
    operator, draw = operate(7), random.Random(1)
    operator.consume(events(600))
    whole = operator("state", "export").stdout
    file = operator.store / "data.mdb"
    sound, refusals = file.read_bytes(), 0
    for end in range(4096, len(sound) + 1, 4096):
        size = 512 if harm == "zeroed sector" else 4096
        damage = draw.randbytes(size) if harm == "random page" else bytes(size)
        file.write_bytes(sound[: end - size] + damage + sound[end:])
        export = hexshift.start("state", "export", "--store", operator.store)
        stdout, stderr = export.communicate()
        if export.returncode or stdout != whole:
            assert export.returncode == 1 and "damaged" in stderr and "backup" in stderr
            refusals += 1
    assert refusals > 5


def make_read_only(folder):
    for path in [*folder.iterdir(), folder]:
        path.chmod(path.stat().st_mode & ~0o222)


@pytest.mark.parametrize("lock", ["read-only", "missing", "writable"])
def test_a_read_only_store_can_be_read_and_says_why_it_cannot_change(operate, day, lock):
    operator = operate(7)
    operator("consume", day)
    operator("migrate", "start", "--to", 8)
    operator.run("--regions", 5)
    key = next(iter(operator.counts()))
    readers = [["state", "export"], ["state", "get", key], ["state", "checkpoints"], ["key", day]]
    readers += [["migrate", "status", "--json"], ["layout", "export"], ["verify", day]]
    expected = [operator(*command).stdout for command in readers]
    data = (operator.store / "data.mdb").read_bytes()
    if lock == "missing":
        (operator.store / "lock.mdb").unlink()
    make_read_only(operator.store)
    if lock == "writable":
        (operator.store / "lock.mdb").chmod(0o644)

    bound = {"preexec_fn": bound_by_permissions}
    assert [operator(*command, **bound).stdout for command in readers] == expected
    operator("migrate", "plan", **bound)
    row = "lat,lon\n1,2\n"
    writers = [["consume", "-"], ["migrate", "run"], ["migrate", "rollback", "--all"]]
    for command in [*writers, ["init", "--resolution", 7]]:
        done = operator(*command, input=row, code=1, **bound)
        assert "Permission denied; run this as a user who may write" in done.stderr
    assert (operator.store / "data.mdb").read_bytes() == data


def test_reading_beside_a_writer_needs_the_lock(operate):
    operator = operate(7)
    writer = operator.start("consume", "-", stdin=subprocess.PIPE, text=True)
    print('{"lat": 1, "lon": 2}', file=writer.process.stdin, flush=True)
    writer.wait_for(operator.counts, "it has written")
    make_read_only(operator.store)
    export = {"preexec_fn": bound_by_permissions}
    assert "write to its lock.mdb" in operator("state", "export", code=1, **export).stderr
    (operator.store / "lock.mdb").chmod(0o644)
    assert '"event_count":1' in operator("state", "export", **export).stdout.replace(" ", "")


def test_a_full_disk_under_the_store_loses_nothing(operate, day):
    operator = operate(7)
    for command in (["consume", day], ["migrate", "run", "--soak", 0], ["migrate", "finish"]):
        full = small_files(max((operator.store / "data.mdb").stat().st_size, 100_000))
        done = operator(*command, code=1, preexec_fn=full)
        assert "disk is full" in done.stderr and done.stdout == ""
        operator(*command)
        if command[0] == "consume":
            operator("migrate", "start", "--to", 10)
    assert operator.json("verify", day)["stored"] == 3000


def test_a_baseline_that_cannot_be_written_leaves_the_old_one(operate, day, tmp_path):
    operator, baseline = operate(7), tmp_path / "baselines" / "monday"
    baseline.parent.mkdir()
    operator("verify", "--record", baseline)
    operator("consume", day)
    done = operator("verify", "--record", baseline, code=1, preexec_fn=small_files(20_000))
    assert "File too large" in done.stderr and list(baseline.parent.iterdir()) == [baseline]
    operator("verify", day, "--baseline", baseline)


@pytest.mark.parametrize("output", ["full", "closed", "unread"])
def test_output_that_goes_nowhere_is_a_failure(operate, hexshift, day, output):
    operator = operate(7)
    at = ["--store", operator.store]
    commands = [["init", "--resolution", 7], ["consume", day], ["verify", day], ["recount", day]]
    commands += [["state", "export"], ["state", "checkpoints"], ["layout", "export"]]
    commands += [["migrate", *step] for step in (["start", "--to", 8], ["plan"], ["status"])]
    commands += [["migrate", "run", "--soak", 0], ["migrate", "finish"]]
    commands = [[*command, *at] for command in commands]
    for command in [*commands, ["rehearse", day, "--from", 7, "--to", 8]]:
        process = hexshift.start(*command, stdout=None, preexec_fn=LOST_OUTPUTS[output])
        stderr = process.communicate()[1]
        if output == "unread":
            assert process.returncode == -signal.SIGPIPE, command
        else:
            assert process.returncode == 1 and "could not write the output" in stderr, command
    assert operator.json("verify", day)["stored"] == 3000


def test_messages_for_closed_streams_do_not_land_in_the_store(operate, day):
    operator = operate(7)
    day.write_text(day.read_text() + "a,rejected,row\n")
    operator("consume", day, code=1, preexec_fn=lambda: os.closerange(0, 3))
    assert operator.json("verify", day)["stored"] == 3000


def test_a_store_in_a_missing_folder_is_bad_usage(hexshift, tmp_path):
    done = hexshift("init", "--store", tmp_path / "a" / "b", "--resolution", 7, code=2)
    assert "whose parent exists" in done.stderr


def test_a_failed_write_names_its_cause_and_leaves_no_part(hexshift, day, tmp_path):
    out = tmp_path / "out.csv"
    for command in (["generate", "--events", 5000, "--output"], ["profile", day, "--html"]):
        done = hexshift(*command, out, code=1, preexec_fn=small_files(4096))
        assert "File too large" in done.stderr
        assert not out.exists()


@pytest.mark.parametrize("flag", ["--csv", "--geojson", "--html"])
def test_profile_does_not_overwrite_its_input(hexshift, day, flag):
    before = day.read_bytes()
    for operand in (day, day.parent, day.with_name("*.csv"), "-"):
        with day.open() as rows:
            done = hexshift("profile", operand, flag, day, stdin=rows, code=2)
        assert "would be overwritten" in done.stderr
    assert day.read_bytes() == before


def test_an_empty_time_range_is_named(hexshift, day):
    assert "--since" in hexshift("profile", day, "--since", "2090-01-01", code=2).stderr


@pytest.mark.parametrize(
    ("kind", "unit", "beyond"),
    [
        (pa.timestamp("us"), 10**6, 2**62),
        (pa.timestamp("us", "UTC"), 10**6, 2**63 - 1),
        (pa.timestamp("ms"), 10**3, -(10**15)),
        (pa.int64(), 1, -9 * 10**10),
        (pa.float64(), 1, float("inf")),
    ],
)
@pytest.mark.parametrize("missing", [[], [None]])
def test_a_parquet_time_beyond_the_calendar_is_rejected(
    hexshift, tmp_path, kind, unit, beyond, missing
):
    times = [(1_780_000_000 + second) * unit for second in (0, 7, 100)] + [beyond, *missing]
    places = [52.5] * len(times)
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"lat": places, "lon": places, "time": pa.array(times, kind)}), path)
    result = hexshift.json("profile", path)
    assert (result["events"], result["rejected"]) == (len(times) - 1, 1)
    assert result["span_seconds"] == 100


def test_a_backup_that_was_cut_short_vouches_for_nothing(hexshift, day, tmp_path):
    old, new = (["--store", tmp_path / name] for name in ("old", "new"))
    for at in (old, new):
        hexshift("init", *at, "--resolution", 7)
    hexshift("consume", day, *old)
    lines = hexshift("state", "export", "--full", *old).stdout.splitlines(keepends=True)
    done = hexshift("state", "import", "-", *new, input="".join(lines[:-1]), code=2)
    assert f"{len(lines) - 1} of its {len(lines)} cells" in done.stderr
    assert hexshift.json("state", "checkpoints", *new) == {"checkpoints": []}
    hexshift("state", "import", "-", *new, input="".join(lines))
    assert hexshift.export(new[1], "--full") == hexshift.export(old[1], "--full")
