"""verify and recount, against plain recounts by libh3."""

import os
import signal
import time
from collections import Counter

import pytest
from support.documents import as_lines
from support.operating import around, mixed_recount, region_of, slot_keys
from support.traffic import events, key_of, recount

OLD, NEW = events(3000), events(3000, seed=2, first=3000)


def with_fuel(stream):
    return [{**event, "fuel": int(event["event_id"][1:]) % 9 - 2} for event in stream]


def fuel_by_key(stream, resolution):
    sums = Counter()
    for event in stream:
        sums[key_of(event, resolution)] += event["fuel"]
    return {key: total for key, total in sums.items() if total}


def test_verify_names_exactly_the_cells_that_differ(operate, store):
    operator = operate(7, store=store)
    path = operator.consume(OLD + OLD[:100] + [{**OLD[0], "lat": ""}])
    operator("migrate", "start", "--to", 8)
    operator.run("--regions", 15)
    verdict = operator.json("verify", path)
    assert verdict["matches"] and verdict["cells"] == len(operator.counts())
    assert [verdict[name] for name in ("stored", "duplicates", "rejected")] == [3000, 100, 1]

    # As many events, but some in other places: the total alone would not show it.
    other = OLD[:2990] + NEW[:10]
    stored, expected = (mixed_recount(each, operator.cutover(), 7, 8) for each in (OLD, other))
    verdict = operator.json("verify", operator.file(other), code=3)
    assert verdict["total_difference"] is None
    assert {each["key"]: (each["stored"], each["expected"]) for each in verdict["differences"]} == {
        key: (stored.get(key, 0), expected.get(key, 0))
        for key in stored | expected
        if stored.get(key) != expected.get(key)
    }


def test_verify_catches_a_store_that_has_lost_a_write(operate, valkey):
    operator = operate(7, store=valkey.url)
    first = operator.consume(OLD)
    (slot,) = slot_keys(valkey, region_of(NEW[0]), 0)
    older = valkey.client.dump(slot)
    second = operator.consume(NEW)
    operator("verify", second, first)
    valkey.client.restore(slot, 0, older, replace=True)
    (difference,) = operator.json("verify", first, second, code=3)["differences"]
    key = key_of(NEW[0], 7)
    assert difference["key"] == key
    assert difference["expected"] - difference["stored"] == recount(NEW, 7)[key]
    assert key in operator("verify", first, second, code=3).stdout


def test_verify_says_when_a_file_is_missing_or_was_never_consumed(operate):
    operator = operate(7)
    first, second = operator.consume(OLD), operator.file(NEW)
    assert "never have consumed" in operator("verify", first, second, code=3).stderr
    operator("consume", second)
    assert "the source lacks" in operator("verify", second, code=3).stderr
    assert "name the source" in operator("verify", code=2).stderr
    operator("verify", "-", input=operator.file(NEW + OLD).read_text())


def test_estimates_pass_within_their_bounds_and_no_further(operate):
    operator = operate(7)
    operator.import_counts(OLD, 7)
    old, new = operator.file(OLD), operator.consume(NEW)
    operator("migrate", "start", "--to", 8)
    operator.run()
    verdict = operator.json("verify", old, new)
    true = recount(OLD + NEW, 8)
    misplaced = sum(max(count - true.get(key, 0), 0) for key, count in operator.counts().items())
    assert (verdict["estimated"], verdict["misplaced"]) == (3000, misplaced) and misplaced > 0

    # Each cell's estimate could hide one event that went to another region. The regions' cannot.
    stray = next(event for event in NEW if region_of(event) != region_of(OLD[0]))
    shifted = operator.file([{**stray, "event_id": OLD[0]["event_id"]}, *OLD[1:]])
    differences = operator.json("verify", shifted, new, code=3)["differences"]
    assert {each["key"] for each in differences} == {key_of(OLD[0], 7), key_of(stray, 7)}


def test_verify_compares_sums(operate):
    operator = operate(7, "--field", "speed:max", "--field", "fuel:sum")
    stream = [{**event, "speed": 1} for event in with_fuel(OLD)]
    path = operator.consume(stream)
    wrong = operator.file([{**stream[0], "fuel": 100}, *stream[1:]])
    operator("verify", path)
    (difference,) = operator.json("verify", wrong, code=3)["differences"]
    assert (difference["key"], difference["field"]) == (key_of(OLD[0], 7), "fuel")
    operator.migrate(8)
    operator("verify", path)
    assert operator.json("verify", wrong, code=3)["total_difference"]["field"] == "fuel"


@pytest.mark.parametrize("store", ["lmdb", "valkey"], indirect=True)
def test_verify_is_exact_beside_a_consumer_and_after_its_death(operate, hexshift, store, tmp_path):
    path = tmp_path / "day.csv"
    hexshift("generate", "--events", 600_000, "--retries", 0.05, "--output", path)
    operator = operate(7, store=store)
    operator("migrate", "start", "--to", 8)
    consumer = operator.start("consume", path)
    consumer.wait_for(lambda: operator.status()["events"], "events arrive")
    consumer.process.send_signal(signal.SIGSTOP)
    stopped = operator.json("verify", path)
    assert stopped["stored"] == stopped["expected"] > 0
    consumer.process.send_signal(signal.SIGCONT)
    live = operator.json("verify", path)
    assert live["stored"] == live["expected"] >= stopped["stored"]
    consumer.kill()
    operator.run("--regions", 250)
    operator("verify", path)
    operator("consume", path)
    assert operator.json("verify", path)["stored"] == 600_000


def test_a_long_source_goes_through_a_temporary_file(operate, hexshift, tmp_path):
    path = tmp_path / "long.csv"
    hexshift("generate", "--events", 2_200_000, "--retries", 0.05, "--output", path)
    operator = operate(6)
    duplicates = operator.json("consume", path)["duplicates"]
    verdict = operator.json("verify", path)
    assert (verdict["expected"], verdict["duplicates"]) == (2_200_000, duplicates)
    nowhere = {**os.environ, "TMPDIR": str(tmp_path / "nowhere")}
    assert "TMPDIR" in operator("verify", path, code=1, env=nowhere).stderr
    path.unlink()


def test_a_retry_after_the_window_is_reported_and_is_no_fault(operate, hexshift):
    operator = operate(7, "--retry-window", "1s")
    first = operator.consume(OLD)
    time.sleep(3.1)
    second = operator.consume(NEW)
    held = {id_ for cell in hexshift.export(operator.store).values() for id_ in cell["dedup_keys"]}
    late = [event for event in OLD if event["event_id"] not in held][:50]
    third = operator.consume(late)
    verdict = operator.json("verify", first, second, third)
    assert [verdict[name] for name in ("stored", "expected", "uncertain")] == [6050, 6000, 50]
    operator.migrate(8)
    assert operator.json("recount", first, second, third)["events"] == 6050
    assert operator.counts() == Counter(recount(OLD + NEW, 8)) + Counter(recount(late, 8))


def test_an_id_that_is_used_twice_counts_once_in_each_region(operate):
    operator = operate(7)
    reused = [{**event, "event_id": event["vehicle_id"]} for event in OLD]
    verdict = operator.json("verify", operator.consume(reused))
    assert verdict["expected"] == len({(event["event_id"], region_of(event)) for event in reused})
    assert verdict["uncertain"] == 0


def test_a_baseline_stands_in_for_what_the_source_has_lost(operate, store, tmp_path):
    operator = operate(7, "--field", "fuel:sum", store=store)
    adopted = {key: {"event_count": 40, "fuel": 7} for key in recount(OLD, 7)}
    adopted[key_of(NEW[0], 7)]["dedup_keys"] = [NEW[0]["event_id"]]
    operator("state", "import", "-", input=as_lines(adopted))
    operator.consume(with_fuel(OLD))
    baseline = tmp_path / "baseline"
    assert operator.json("verify", "--record", baseline)["stored"] == 3000 + 40 * len(adopted)

    since = with_fuel(NEW + OLD[:200])
    path, short = operator.consume(since), operator.file(since[:1500] + since[1501:])
    assert "--record" in operator("verify", path, code=3).stderr

    def assert_tells_them_apart():
        assert operator.json("verify", path, "--baseline", baseline)["duplicates"] == 201
        verdict = operator.json("verify", short, "--baseline", baseline, code=3)
        assert verdict["stored"] - verdict["expected"] == 1
        return [each["key"] for each in verdict["differences"]]

    assert assert_tells_them_apart() == [key_of(NEW[1500], 7)]
    operator("migrate", "start", "--to", 8)
    operator.run()
    assert assert_tells_them_apart() in ([key_of(NEW[1500], 7)], [key_of(NEW[1500], 8)])
    operator("migrate", "finish")
    assert_tells_them_apart()


def test_a_baseline_is_whole_and_replaces_no_other_file(operate, tmp_path):
    operator = operate(7)
    path, baseline = operator.consume(OLD), tmp_path / "baseline"
    contents = path.read_bytes()
    assert "it was kept" in operator("verify", "--record", path, code=2).stderr
    assert path.read_bytes() == contents
    operator("verify", path, "--record", baseline)
    operator("verify", "--record", baseline)
    whole = baseline.read_bytes()
    flipped = whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]
    for damaged in (whole[:-1], whole[: len(whole) // 2], flipped, contents, b""):
        baseline.write_bytes(damaged)
        refusal = operator("verify", path, "--baseline", baseline, code=2).stderr
        assert "not a whole baseline" in refusal


@pytest.mark.parametrize("finished", [False, True])
def test_recount_makes_counts_and_sums_exact(operate, hexshift, store, finished):
    operator = operate(7, "--field", "fuel:sum", store=store)
    old, new = with_fuel(OLD), with_fuel(NEW)
    fuel = fuel_by_key(old, 7)
    adopted = {k: {"event_count": n, "fuel": fuel.get(k, 0)} for k, n in recount(old, 7).items()}
    operator("state", "import", "-", input=as_lines(adopted))
    paths = operator.file(old), operator.consume(new)
    operator("migrate", "start", "--to", 9)
    operator.run()
    if finished:
        operator("migrate", "finish")
    estimates = operator.counts()
    for partial in (paths[:1], paths[1:], [operator.file(old[1:]), paths[1]]):
        assert "does not cover" in operator("recount", *partial, code=2).stderr
    assert operator.counts() == estimates != recount(old + new, 9)

    assert operator.json("recount", *paths)["recounted"] == 3000
    cells = hexshift.export(store)
    assert operator.counts() == recount(old + new, 9)
    assert {key: c["fuel"] for key, c in cells.items() if c.get("fuel")} == fuel_by_key(
        old + new, 9
    )
    assert operator.json("verify", *paths)["estimated"] == 0
    assert operator.json("recount", *paths)["regions"] == 0
    assert operator.json("consume", operator.file(new[::-1]))["admitted"] == 0


def test_recount_is_safe_to_kill_and_repeat(operate, valkey):
    operator = operate(7, store=valkey.url)
    stream = around((52.5, 13.4), 0.2, 8000)
    operator.import_counts(stream, 7)
    operator.migrate(8)
    path, keys = operator.file(stream), valkey.client.dbsize()
    recounting = operator.start("recount", path)
    while valkey.client.dbsize() < keys + 400 and recounting.process.poll() is None:
        pass
    recounting.kill()
    status = operator.status()
    assert status["events"] == 8000 or status["next"].startswith("hexshift recount")
    operator("recount", operator.file(stream[1:]), code=2)
    assert operator.json("recount", path)["events"] == 8000
    assert operator.counts() == recount(stream, 8)
    operator("verify", path)
