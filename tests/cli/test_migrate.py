"""Whole migrations through the command, against plain recounts by libh3."""

import csv
import json
import math
import shlex

import h3
import pytest
from support.operating import around, mixed_recount, region_of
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
    assert operator.json("consume", whole)["admitted"] == len(stream) - 15000 - len(sent)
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
