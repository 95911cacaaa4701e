"""Whole migrations through the command, against plain recounts by libh3."""

import csv
import json
import math
import shlex

import h3
import pytest
from support.documents import as_lines
from support.operating import around, mixed_recount, region_of, slot_keys
from support.traffic import events, recount

PENTAGON, NEIGHBOUR = (h3.cell_to_latlng(cell) for cell in h3.get_pentagons(0)[:2])


def midway(a, b):
    def vector(lat, lon):
        lat, lon = math.radians(lat), math.radians(lon)
        return math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)

    x, y, z = map(sum, zip(vector(*a), vector(*b), strict=True))
    return math.degrees(math.atan2(z, math.hypot(x, y))), math.degrees(math.atan2(y, x))


FACE_EDGE = midway(PENTAGON, NEIGHBOUR)
AWKWARD_PLACES = [PENTAGON, FACE_EDGE, (-16.8, 180.0), (89.9, 0.0)]


def test_the_awkward_places_are_awkward():
    assert h3.is_pentagon(h3.latlng_to_cell(*PENTAGON, 7))
    assert len(h3.get_icosahedron_faces(h3.latlng_to_cell(*FACE_EDGE, 7))) == 2


def awkward_events(first):
    return [
        event
        for index, place in enumerate(AWKWARD_PLACES)
        for event in around(place, 0.04, 300, first + 300 * index)
    ]


def test_one_migration_after_another_finer_and_coarser(operate, store):
    operator = operate(7, store=store)
    stream = awkward_events(0)
    operator.consume(stream)
    for old, new in [(7, 8), (8, 6), (6, 9), (9, 5)]:
        operator("migrate", "start", "--to", new)
        half = operator.status()["regions"] // 2
        assert operator.run("--regions", half)["moved"] == half
        fresh = awkward_events(len(stream))
        stream += fresh
        totals = operator.json("consume", operator.file(stream))
        assert totals["admitted"] == len(fresh)
        assert operator.counts() == mixed_recount(stream, operator.cutover(), old, new)
        assert "regions remain" in operator("migrate", "finish", code=2).stderr
        operator.run()
        assert operator.json("migrate", "finish")["phase"] == "none"
        assert operator.counts() == recount(stream, new)


def test_austin_migrates_while_more_events_arrive(operate, store, samples):
    with open(samples / "buses-austin-2017-03-21.csv") as file:
        stream = [
            {"event_id": f"row{number}", "lat": float(r["latitude"]), "lon": float(r["longitude"])}
            for number, r in enumerate(csv.DictReader(file))
        ]
    operator = operate(7, store=store)
    operator.consume(stream[:15000])
    operator("migrate", "start", "--to", 8)
    with operator.traffic(lambda n: stream[15000 + 100 * n :][:100]) as sent:
        before = operator.status()["events"]
        mover = operator.start("migrate", "run", "--soak", "50ms", "--json")
        assert mover.wait()["events"] > before
    whole = operator.file(stream)
    arrived = {event["event_id"] for event in sent}  # a slow run outlasts the stream, which repeats
    assert operator.json("consume", whole)["admitted"] == len(stream) - 15000 - len(arrived)
    operator.run()
    operator("migrate", "finish")
    assert operator.json("consume", operator.file(stream[::-1]))["admitted"] == 0
    assert operator.counts() == recount(stream, 8)
    assert operator.json("verify", whole)["stored"] == len(stream) == 45386


def test_rollback_keeps_the_events_since_and_abandon_allows_another(operate, store):
    operator = operate(7, store=store)
    old, new = events(1000), events(1000, seed=2, first=1000)
    operator.import_counts(old, 7)
    operator("migrate", "start", "--to", 9)
    assert operator.run()["estimated"] == 1000
    operator.consume(new)
    assert "rollback --all" in operator("migrate", "abandon", code=2).stderr

    region = region_of(old[0])
    operator("migrate", "rollback", f"7:{region}")
    assert region not in operator.cutover()
    assert operator.counts()[f"7:{region}"] == recount(old + new, 7)[f"7:{region}"]
    assert operator.json("migrate", "rollback", "--all")["estimated"] == 0
    assert operator.cutover() == set()
    assert operator.json("migrate", "abandon")["phase"] == "none"
    assert operator.counts() == recount(old + new, 7)
    assert operator.json("migrate", "start", "--to", 6)["to"] == 6


def test_ctrl_c_stops_cleanly_and_the_next_run_checks_that_wave(operate, store):
    operator = operate(7, store=store)
    stream = events(2000)
    operator.consume(stream)
    operator("migrate", "start", "--to", 8)
    mover = operator.start("migrate", "run", "--soak", "1h")
    mover.wait_for(lambda: operator.stage() == "soaking", "it soaks")
    assert operator.status()["next"] is None
    mover.stop(code=1)
    status = operator.status()
    assert (status["moved"], status["run"]["stage"]) == (1, "stopped")
    assert status["next"].startswith("hexshift migrate run")
    assert [wave["resumed"] for wave in operator.json("migrate", "plan")["waves"][:2]] == [1, 0]
    assert operator.run()["next"].startswith("hexshift migrate finish")
    assert operator.counts() == recount(stream, 8)


def test_two_runs_at_once_beside_a_consumer_that_finds_new_regions(operate, store):
    operator = operate(7, store=store)
    stream = events(2000)
    operator.consume(stream)
    operator("migrate", "start", "--to", 8)

    def spreading(n):
        return events(100, seed=n, first=10**6 + 100 * n, spread_deg=min(0.02 + 0.001 * n, 0.15))

    with operator.traffic(spreading) as sent:
        movers = [operator.start("migrate", "run", "--soak", "30ms") for _ in range(2)]
        for mover in movers:
            mover.wait()
    operator.run()
    operator("migrate", "finish")
    assert operator.counts() == recount(stream + sent, 8)


def test_a_run_moves_the_regions_that_appear_while_it_soaks(operate):
    operator = operate(7)
    first, later = around((10, 10), 0, 5), around((20, 20), 0.05, 50, first=5)
    operator.consume(first)
    operator("migrate", "start", "--to", 8)
    with operator.traffic(lambda n: around((10, 10), 0, 100, 100 + 100 * n)) as sent:
        mover = operator.start("migrate", "run", "--json")
        mover.wait_for(lambda: operator.stage() == "soaking", "it soaks")
        operator.consume(later)
    assert mover.wait()["next"].startswith("hexshift migrate finish")
    assert operator.counts() == recount(first + later + sent, 8)


def test_a_run_outlasts_a_restart_of_its_store(operate, start_valkey):
    server = start_valkey()
    operator = operate(7, store=server.url)
    stream = events(500, spread_deg=0.01)
    operator.consume(stream)
    operator("migrate", "start", "--to", 8)
    mover = operator.start("migrate", "run", "--soak", "300ms")
    mover.wait_for(lambda: "Wave 1" in mover.stderr, "it begins")
    server.restart()
    mover.wait()
    assert operator.counts() == recount(stream, 8)


def test_status_writes_a_page_and_says_how_long_old_keys_last(operate, tmp_path):
    operator = operate(7)
    operator.consume(events(300))
    assert "no migration under way" in operator("migrate", "status").stdout
    operator("migrate", "start", "--to", 8)
    assert operator.run("--regions", 3)["old_keys_until"] is None
    operator("migrate", "status", "--html", tmp_path / "status.html")
    assert "hexshift migrate run" in (tmp_path / "status.html").read_text()
    status = operator.run()
    assert status["old_keys_until"] > status["cutover"]
    assert "assumed" in operator("migrate", "status").stdout
    assert json.loads(operator("layout", "export").stdout)["target"] == 8


def test_the_next_command_can_be_pasted_and_has_no_password(hexshift, tmp_path, start_valkey):
    flags = ["--store", tmp_path / "Bob's $state", "--namespace", "buses"]
    hexshift("init", "--resolution", 7, *flags)
    command = hexshift.json("migrate", "start", "--to", 8, *flags)["next"]
    assert hexshift.json(*shlex.split(command)[1:])["from"] == 8

    url = start_valkey(requirepass="sesame").url
    flags = ["--store", url.replace("//", "//:sesame@")]
    hexshift("init", "--resolution", 7, *flags)
    assert hexshift.json("migrate", "start", "--to", 8, *flags)["next"].endswith(f"--store {url}")


@pytest.mark.parametrize(
    ("started", "command", "advice"),
    [
        (False, "start", "--to R"),
        (False, "start --to 7", "already at resolution 7"),
        (False, "plan --to 15", "at most 6 steps"),
        (False, "plan", "migrate start"),
        (False, "run", "migrate start"),
        (False, "finish", "migrate start"),
        (False, "rollback --all", "migrate start"),
        (True, "start --to 9", "is under way"),
        (True, "plan --to 9", "is under way"),
        (True, "rollback", "--all"),
        (True, "rollback --all 871f1d489ffffff", "--all"),
        (True, "rollback berlin", "berlin"),
        (True, "run 881f1d4895fffff", "resolution"),
        (True, "run -t positions", "-G"),
    ],
)
def test_a_refusal_says_what_to_do(operate, started, command, advice):
    operator = operate(7)
    if started:
        operator("migrate", "start", "--to", 8)
    assert advice in operator("migrate", *command.split(), code=2).stderr


def comparable(backup):
    """Ids lie in the order of the slots that they came through."""
    cells = [json.loads(line) for line in backup.splitlines()]
    for cell in cells:
        cell["ids"] = dict(zip(cell["dedup_keys"], cell.pop("dedup_positions"), strict=True))
        assert len(cell["ids"]) == len(cell.pop("dedup_keys"))
    return cells


@pytest.mark.parametrize("to", [9, 5])
def test_a_backup_during_a_migration_is_what_a_rollback_leaves(operate, tmp_path, to):
    fields = "--field", "load:sum", "--field", "speed:max"
    stream = [
        event | {"vehicle_id": f"v{number % 40}", "load": number % 7, "speed": number % 90}
        for number, event in enumerate(around((52.52, 13.40), 0.05, 3000))
    ]
    operator = operate(7, *fields)
    older = {"event_count": 50, "estimated_count": 9, "dedup_keys": ["old"], "load": 11}
    lines = as_lines(dict.fromkeys(recount(stream[:10], 7), older))
    operator("state", "import", "-", input=lines)
    operator("consume", "-", input="".join(json.dumps(event) + "\n" for event in stream[:2000]))
    regions = operator.json("migrate", "start", "--to", to)["regions"]
    operator.run("--regions", regions - 2)
    operator("consume", "-", input="".join(json.dumps(event) + "\n" for event in stream[1500:]))

    backup = operator("state", "export", "--full")
    assert "resolution 7" in backup.stderr
    assert sum(cell["load"] for cell in comparable(backup.stdout)) > 8000
    operator("migrate", "rollback", "--all")
    assert comparable(backup.stdout) == comparable(operator("state", "export", "--full").stdout)

    restored = operate(7, *fields, store=tmp_path / "restored")
    restored("state", "import", "-", input=backup.stdout)
    restored.consume(stream)
    assert restored.counts() == operator.counts()


@pytest.mark.parametrize("part", ["record", "head", "page"])
def test_a_damaged_region_is_named_and_the_others_roll_back(operate, valkey, part):
    operator = operate(7, store=valkey.url)
    stream = around((52.52, 13.40), 0.05, 500) + around((10, 10), 0, 500, first=500)
    damaged = region_of(stream[-1])
    operator.consume(stream)
    operator("migrate", "start", "--to", 8)
    regions = operator.run()["moved"]
    key = f"hexshift:default:region:0:{damaged}"
    key = key if part == "record" else slot_keys(valkey, damaged, 1)[0]
    field = "0" if part == "page" else "head"
    sound = valkey.client.hget(key, field)
    valkey.client.hset(key, field, sound[::-1])

    if part != "page":  # the status reads no pages
        assert f"Damaged   {damaged}" in operator("migrate", "status", code=1).stdout
        status = operator.json("migrate", "status", code=1)
        assert (status["damaged"], status["moved"]) == ([damaged], regions - 1)
    assert damaged in operator("migrate", "rollback", "--all", code=1).stderr
    assert operator.cutover() == {damaged}

    valkey.client.hset(key, field, sound)
    assert operator.counts() == mixed_recount(stream, {damaged}, 7, 8)
    assert operator.json("migrate", "rollback", "--all")["damaged"] == []
    assert operator.counts() == recount(stream, 7)
