"""Plans, soaks, and the checks that stop a run."""

from collections import Counter

import h3
import pytest
from support.documents import as_lines
from support.operating import around, region_of, slot_keys
from support.traffic import events, recount

BERLIN = (52.52, 13.40)


def city():
    """A hot spot, a centre and wide suburbs."""
    return (
        around(BERLIN, 0.001, 3000)
        + around(BERLIN, 0.05, 4000, first=3000)
        + around(BERLIN, 0.3, 3000, first=7000)
    )


def test_a_plan_goes_from_quiet_to_hot_and_changes_nothing(operate, valkey):
    operator = operate(7, store=valkey.url)
    stream = city()
    operator.consume(stream)
    traffic = Counter(map(region_of, stream))

    def contents():
        return {key: valkey.client.hgetall(key) for key in valkey.client.keys("hexshift:default:*")}

    before = contents()
    plan = operator.json("migrate", "plan", "--to", 8)
    assert contents() == before

    waves = plan["waves"]
    order = [cell for wave in waves for cell in wave["cells"]]
    assert order == sorted(traffic, key=lambda cell: (traffic[cell], cell))
    assert [wave["regions"] for wave in waves[:6]] == [1, 2, 4, 8, 16, 32]
    assert waves[-1]["regions"] == 1
    for wave in waves:
        count = sum(traffic[cell] for cell in wave["cells"])
        assert (wave["events"], wave["estimated"]) == (count, 0)
        assert wave["traffic_share"] == pytest.approx(count / len(stream))
        assert wave["regions"] == 1 or count <= len(stream) / 10
        assert wave["move_s"] > 0
    table = operator("migrate", "plan", "--to", 8).stdout
    assert order[-1] in table and len(table.splitlines()) < len(waves) + 12


def test_a_plan_foretells_the_estimate_and_the_memory(operate, start_valkey):
    server = start_valkey()
    operator = operate(7, store=server.url)
    counts = recount(city(), 7)
    adopted = {
        key: {"event_count": counts[key], "dedup_keys": [f"{key}-{n}" for n in range(20)]}
        for key in counts
    }
    operator("state", "import", "-", input=as_lines(adopted))
    operator.consume(events(5000, first=10**5))
    operator("migrate", "start", "--to", 8)
    plan = operator.json("migrate", "plan")
    assert operator.run()["estimated"] == plan["total"]["estimated"] == 10000
    grown = server.client.info("memory")["used_memory"] - plan["used_bytes"]
    assert grown <= plan["total"]["peak_bytes"] - plan["used_bytes"] <= 3 * grown


def test_a_plan_knows_that_a_coarser_cell_takes_whole_regions_exactly(operate):
    operator = operate(7)
    operator.import_counts(city(), 7)
    foretold = operator.json("migrate", "plan", "--to", 5)["total"]["estimated"]
    operator("migrate", "start", "--to", 5)
    assert 0 < operator.run()["estimated"] == foretold < 10000


def test_only_named_or_hot_regions_move(operate):
    operator = operate(7)
    stream = city()
    operator.consume(stream)
    operator("migrate", "start", "--to", 8)
    hottest = Counter(map(region_of, stream)).most_common(1)[0][0]
    # The events were admitted within one minute of the clock, or two.
    operator.run("--above", 1000 / 60)
    assert operator.cutover() == {hottest}
    quiet, unseen = region_of(stream[-1]), h3.latlng_to_cell(0, 0, 7)
    assert operator.run(f"7:{quiet}", unseen, hottest)["run"]["moved"] == 2
    assert operator.cutover() == {hottest, quiet, unseen}


def test_the_default_soak_waits_only_while_events_arrive(operate):
    operator = operate(7)
    operator.consume(events(1000))
    operator("migrate", "start", "--to", 8)
    with operator.traffic():
        mover = operator.start("migrate", "run", "--json")
        mover.wait_for(lambda: operator.stage() == "soaking", "it soaks")
        mover.wait_for(lambda: operator.status()["run"]["soak_left_s"] < 298, "time passes")
        assert operator.status()["run"]["soak_left_s"] > 60
    assert mover.wait()["next"].startswith("hexshift migrate finish")


def test_a_wave_that_has_no_room_is_refused(operate, start_valkey):
    server = start_valkey()
    operator = operate(7, store=server.url)
    operator.consume(around(BERLIN, 0.0001, 100_000) + around((10, 10), 0, 1, first=100_000))
    operator("migrate", "start", "--to", 8)
    server("CONFIG SET", "maxmemory", server.client.info("memory")["used_memory"] + 1_000_000)
    assert not operator.json("migrate", "plan")["fits"]
    assert "has room for" in operator("migrate", "run", "--soak", 0, code=2).stderr
    status = operator.status()
    assert status["moved"] == 1 and "has room for" in status["run"]["reason"]
    server("CONFIG SET", "maxmemory", 0)
    assert operator.run()["moved"] == 2


@pytest.fixture
def soaking(operate, valkey):
    """A run that soaks one region, after a quieter one has moved for good."""
    operator = operate(7, store=valkey.url)
    operator.centre = h3.cell_to_latlng(h3.latlng_to_cell(*BERLIN, 7))
    operator.stream = around(operator.centre, 0.006, 60)
    operator.region = region_of(operator.stream[0])
    operator.consume(operator.stream + around((10, 10), 0, 1, first=-1))
    operator("migrate", "start", "--to", 8)
    operator.run("--regions", 1)
    operator.mover = operator.start("migrate", "run", "--soak", "1h")
    operator.mover.wait_for(lambda: operator.stage() == "soaking", "it soaks")
    operator.slots = slot_keys(valkey, operator.region, 1)
    return operator


def assert_rolled_back(operator, message):
    assert operator.region in message and "was rolled back;" in message
    status = operator.status()
    assert (status["moved"], status["run"]["stage"]) == (1, "failed")
    assert operator.region in status["run"]["reason"]
    assert operator.region not in operator.cutover()


def test_a_wave_is_rolled_back_when_the_store_forgets_writes(soaking, valkey):
    older = {key: valkey.client.dump(key) for key in soaking.slots}
    soaking.consume(around(soaking.centre, 0.006, 60, first=60))
    seen = soaking.status()["run"]["soak_left_s"]
    soaking.mover.wait_for(lambda: soaking.status()["run"]["soak_left_s"] < seen - 2.5, "it looks")
    for key, value in older.items():
        valkey.client.restore(key, 0, value, replace=True)
    soaking.mover.wait(code=1)
    assert "fell from" in soaking.mover.stderr
    assert_rolled_back(soaking, soaking.mover.stderr)


def test_new_events_do_not_hide_a_loss_and_a_kill_does_not_skip_the_check(soaking, valkey):
    soaking.mover.kill()
    counts = recount(soaking.stream, 8)
    by_count = sorted(soaking.slots, key=lambda key: counts[f"8:{key.decode()[-15:]}"])
    valkey.client.copy(by_count[0], by_count[-1], replace=True)
    elsewhere = h3.cell_to_latlng(by_count[-2].decode()[-15:])
    soaking.consume(around(elsewhere, 0, 500, first=60))
    assert soaking.status()["events"] > 61
    assert_rolled_back(soaking, soaking("migrate", "run", "--soak", 0, code=1).stderr)


def test_a_region_that_cannot_be_read_is_named_and_left_alone(soaking, valkey):
    valkey.client.delete(soaking.slots[0])
    soaking.mover.wait(code=1)
    assert soaking.region in soaking.mover.stderr and "too damaged" in soaking.mover.stderr
    assert soaking.region in soaking("migrate", "finish", code=1).stderr
    assert soaking.region in soaking.cutover()


@pytest.mark.parametrize("everything", [False, True])
def test_a_rollback_stops_a_run(soaking, everything):
    soaking("migrate", "rollback", "--all" if everything else soaking.region)
    soaking.mover.wait(code=2)
    assert "rolled back" in soaking.mover.stderr
    assert soaking.status()["moved"] == (0 if everything else 1)


def test_a_run_serves_metrics(operate):
    operator = operate(7)
    operator.consume(events(500))
    regions = operator.json("migrate", "start", "--to", 8)["regions"]
    mover = operator.start("migrate", "run", "--soak", "1h", "--listen", "127.0.0.1:0")
    mover.wait_for(lambda: operator.stage() == "soaking", "it soaks")
    assert mover.metrics() == {
        'h3_migration_regions{phase="waiting"}': regions - 1,
        'h3_migration_regions{phase="moving"}': 0,
        'h3_migration_regions{phase="moved"}': 1,
        "h3_state_migrated_total": 1,
        "h3_migration_held": 0,
    }
