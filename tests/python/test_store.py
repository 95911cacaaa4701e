import multiprocessing
import ssl
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import h3
import hexshift as hs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hexshift import Outcome
from support.positions import keys, pairs, traffic
from support.signals import interrupted_after
from support.tls import make_certificate, start_tls
from support.valkey import wait_until

EVENTS = traffic(3000)
AT = {"lat": 52.52, "lon": 13.40}


def counts(store):
    return {
        cell["key"]: cell["event_count"] for cell in store.cells("counts") if cell["event_count"]
    }


@pytest.fixture
def filled(tmp_path):
    with hs.Store.init(tmp_path / "store", 7) as store:
        hs.Consumer(store).apply(EVENTS)
        yield store


def test_outcomes_tell_retries_from_redeliveries(store, hexshift):
    opened = hs.Store.init(store, 7)
    events = [{**AT, "event_id": name} for name in "aba"]
    outcomes = hs.Consumer(opened, ["t:0", "t:1"]).apply(events, [0, 0, 1], [0, 1, 0])
    assert outcomes == ["admitted", "admitted", "duplicate"]

    restarted = hs.Consumer(hs.Store(store), ["t:0", "t:1"])
    events = [{**AT, "event_id": name} for name in "bbc"]
    outcomes = restarted.apply(events, np.zeros(3, "i4"), pa.array([1, 2, 3]))
    assert outcomes == [Outcome.REDELIVERED, Outcome.DUPLICATE, Outcome.ADMITTED]
    assert opened.checkpoints() == {"t:0": 3, "t:1": 0}
    key = hs.partition_key(52.52, 13.40, 7)
    assert opened.get(key)["event_count"] == 3
    assert hexshift.export(store) == {key.decode(): opened.get(key)}


def test_unusable_events_say_why_and_change_nothing_else():
    store = hs.Store.init(None, 7, fields={"km": "sum"})
    events = [
        {**AT, "event_id": "good", "km": 2.0, "time": datetime(2026, 2, 1, 8, tzinfo=UTC)},
        {"lat": None, "lon": 1, "event_id": "a"},
        AT,
        {**AT, "event_id": "x" * 5000},
        {**AT, "event_id": "b", "km": "far"},
        {**AT, "event_id": "c", "time": "soon"},
    ]
    expected = ["admitted", "no_position", "no_id", "too_long", "bad_value", "bad_value"]
    consumer = hs.Consumer(store, ["t:0"])
    assert consumer.check(events) == expected
    assert counts(store) == {}
    outcomes = consumer.apply(events, [0] * 6, range(6))
    assert outcomes == expected
    assert [each.rejected for each in outcomes] == [False] + [True] * 5
    [cell] = store.cells()
    assert (cell["km"], cell["last_seen"]) == (2, "2026-02-01T08:00:00Z")
    assert consumer.apply([AT, AT], [0, 0], [6, 7], id=False) == ["admitted"] * 2
    assert consumer.apply([], [], []) == []
    for missing in (pd.NA, float("nan"), ""):
        assert consumer.apply([{**AT, "event_id": missing}]) == ["no_id"]


def test_bad_places_are_refused():
    consumer = hs.Consumer(hs.Store.init(None, 7), ["t:0"])
    for places in [([0], None), ([0], [1, 2]), ([1], [0]), ([2**32], [0]), ([0], np.ones(1))]:
        with pytest.raises(hs.InputError, match="partition"):
            consumer.apply([{**AT, "event_id": "a"}], *places)


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pa.table, lambda e: pd.DataFrame(e).to_dict("records")]
)
def test_state_equals_the_commands_from_the_same_events(make, hexshift, tmp_path):
    events = {**EVENTS, "speed": EVENTS["lat"] * 3}
    events |= {"tile": EVENTS["vehicle_id"] % 3, "tile_version": np.arange(3000)}
    pl.DataFrame(events).write_csv(tmp_path / "events.csv")
    hs.Store.init(tmp_path / "theirs", 7, fields={"speed": "max"})
    hexshift("consume", tmp_path / "events.csv", "--store", tmp_path / "theirs")
    store = hs.Store.init(None, 7, fields={"speed": "max"})
    hs.Consumer(store).apply(make(events))
    assert {cell["key"]: cell for cell in store.cells()} == hexshift.export(tmp_path / "theirs")
    assert counts(store) == Counter(keys(EVENTS, 7))


def test_a_backup_restores(filled):
    restored = hs.Store.init(None, 7)
    cells = len(counts(filled))
    assert restored.import_cells(filled.cells("full")) == (cells, 0)
    assert restored.import_cells(filled.cells("full")) == (0, cells)
    with pytest.raises(hs.InputError, match="cut short"):
        restored.import_cells(list(filled.cells("full"))[:-1])
    assert list(restored.cells()) == list(filled.cells())
    assert restored.import_cells([]) == (0, 0)


def test_a_backup_during_a_migration_restores_at_the_old_resolution(filled):
    before, migration = counts(filled), hs.Migration(filled)
    migration.start(8)
    migration.run(limit=3, soak_seconds=0)
    restored = hs.Store.init(None, 7)
    restored.import_cells(filled.cells("full"))
    assert counts(restored) == before


def test_ids_expire_once_every_partition_is_past_the_window():
    store = hs.Store.init(None, 7, retry_window_seconds=1)
    consumer = hs.Consumer(store, ["t:0"])
    consumer.apply([{**AT, "event_id": "a"}], [0], [0])

    def has_expired():
        consumer.mark_end(0, 1, time.time() + 3600)
        consumer.idle()
        return store.get(hs.partition_key(52.52, 13.40, 7))["dedup_keys"] == []

    wait_until(has_expired, "the id has expired")


def test_offsets_without_an_event_can_be_skipped():
    store = hs.Store.init(None, 7)
    consumer = hs.Consumer(store, ["t:0"])
    consumer.apply([{**AT, "event_id": "a"}], [0], [0])
    consumer.skip_to(0, 9)
    consumer.complete(0)
    assert store.checkpoints() == {"t:0": 9}


def test_a_migration_from_plan_to_finish(filled):
    migration, before = hs.Migration(filled), list(filled.cells())
    waves = migration.plan(8)
    assert sum(wave.event_count for wave in waves) == 3000
    assert migration.status().phase == "none"
    migration.start(8)
    with pytest.raises(hs.StateError, match="8"):
        migration.start(9)
    assert migration.run(regions=[]).regions_done == 0

    migration.move(waves[-1].regions)
    assert [each.cell for each in migration.regions() if each.moved] == waves[-1].regions
    with pytest.raises(hs.StateError):
        migration.finish()
    migration.rollback(waves[-1].regions)
    with pytest.raises(hs.InputError, match=r"duty .* not 1\.5"):
        migration.run(duty=1.5)
    migration.run(limit=3, soak_seconds=0, duty=1)
    assert len(filled.layout().cutover) == 3
    migration.rollback_all()
    assert counts(filled) == {cell["key"]: cell["event_count"] for cell in before}

    seen = []
    assert migration.run(soak_seconds=0, progress=seen.append).stage == "done"
    assert "moving" in {each.stage for each in seen}
    status = migration.status()
    assert (status.phase, status.resolution, status.target) == ("running", 7, 8)
    assert status.started <= status.last_cutover <= datetime.now(UTC)
    assert "<iframe" in migration._repr_html_()
    migration.finish()
    assert counts(filled) == Counter(keys(EVENTS, 8))


def test_an_interrupt_stops_a_run_cleanly_and_it_resumes(filled):
    def interrupt(status):
        if status.regions_done > 2:
            raise KeyboardInterrupt

    migration = hs.Migration(filled)
    migration.start(8)
    with pytest.raises(KeyboardInterrupt):
        migration.run(soak_seconds=0, progress=interrupt)
    assert migration.status().run.stage == "stopped"
    assert {each.moved for each in migration.regions()} == {True, False}
    migration.run(soak_seconds=0)
    migration.finish()
    assert counts(filled) == Counter(keys(EVENTS, 8))


def test_a_wave_is_held_while_the_lag_is_unknown(filled):
    lags = [None, None]
    hs.Migration(filled).start(8)
    with pytest.raises(IndexError, match="pop"):
        hs.Migration(filled).run(soak_seconds=0, lag=lags.pop)
    assert not filled.layout().cutover


def test_a_signal_cuts_the_wait_for_a_server_short(start_valkey):
    server = start_valkey()
    store = hs.Store.init(f"{server.url}?timeout=1h", 7)
    server.kill()
    with interrupted_after(0.2), pytest.raises(KeyboardInterrupt):
        store.layout()


def test_init_again_adds_fields_and_keeps_the_window(hexshift, tmp_path):
    hs.Store.init(tmp_path, 7, namespace="buses", retry_window_seconds=90, fields={"a": "max"})
    store = hs.Store.init(tmp_path, 7, namespace="buses", fields={"b": "set"})
    assert store.fields() == {"a": "max", "b": "set"}
    shown = hexshift.json("init", "--store", tmp_path, "--namespace", "buses", "--resolution", 7)
    assert 90 in shown.values()


@pytest.mark.parametrize("in_memory", [True, False])
def test_threads_share_a_store_and_a_consumer_during_a_migration(in_memory, tmp_path):
    store = hs.Store.init(None if in_memory else tmp_path, 7)
    consumer, migration = hs.Consumer(store), hs.Migration(store)
    consumer.apply(EVENTS)
    migration.start(8)
    batches = [traffic(300, seed) for seed in range(2, 22)]
    with ThreadPoolExecutor(4) as pool:
        run = pool.submit(migration.run, soak_seconds=0)
        reads = [pool.submit(counts, store) for _ in range(3)]
        outcomes = Counter(each for part in pool.map(consumer.apply, batches * 2) for each in part)
    assert run.result().stage == "done"
    assert all(sum(read.result().values()) >= 3000 for read in reads)
    assert outcomes == {"admitted": 6000, "duplicate": 6000}
    migration.finish()
    assert counts(store) == Counter(key for each in [EVENTS, *batches] for key in keys(each, 8))


def test_a_router_follows_the_cutover(filled):
    region = h3.latlng_to_cell(52.52, 13.40, 7)
    with hs.Router(filled, refresh_seconds=0.01) as router:
        assert router.route(52.52, 13.40, event_id=17) == (
            f"7:{region}".encode(),
            [("event_id", b"17"), ("h3_resolution", b"7")],
        )
        assert router.route(52.52, 13.40).headers[0] != router.route(52.52, 13.40).headers[0]
        hs.Migration(filled).start(8)
        hs.Migration(filled).move([region])
        wait_until(
            lambda: router.route(52.52, 13.40).headers[1] == ("h3_resolution", b"8"),
            "the router has followed",
        )
        expected = [
            (new if old == f"7:{region}" else old).encode()
            for old, new in zip(keys(EVENTS, 7), keys(EVENTS, 8), strict=True)
        ]
        assert router.layout.keys(pairs(EVENTS)) == expected
        assert [router.key(*at) for at in pairs(EVENTS)] == expected


def test_a_router_goes_on_while_the_store_is_down(start_valkey, caplog):
    server = start_valkey()
    with hs.Router(hs.Store.init(f"{server.url}?timeout=100ms", 7), refresh_seconds=0.01) as router:
        server.kill()
        wait_until(lambda: "keeping layout" in caplog.text, "the outage is logged")
        assert router.key(52.52, 13.40) == hs.partition_key(52.52, 13.40, 7)
        server.start()
        hs.Migration(hs.Store(server.url)).start(8)
        wait_until(lambda: router.layout.target == 8, "the router has recovered")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("store", ["lmdb", "valkey"], indirect=True)
def test_forked_children_open_the_store_for_themselves(store):
    opened = hs.Store.init(store, 7)
    router, consumer = hs.Router(opened, refresh_seconds=0.01), hs.Consumer(opened)

    def child():
        with pytest.raises(hs.StateError, match="fork"):
            consumer.apply(EVENTS)
        hs.Consumer(opened).apply(EVENTS)
        hs.Migration(opened).start(8)
        wait_until(
            lambda: router.layout.target == opened.layout().target == 8, "the router has followed"
        )

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert set(consumer.apply(EVENTS)) == {"duplicate"}


def test_tls_trusts_the_authorities_that_python_does(start_valkey, tmp_path, monkeypatch):
    folder = tmp_path / "a b&c"
    folder.mkdir()
    _, url = start_tls(start_valkey, make_certificate(folder, "good", "IP:127.0.0.1"))
    with pytest.raises(hs.Error, match="TLS"):
        hs.Store.init(url, 7)
    paths = ssl.get_default_verify_paths()._replace(cafile=str(folder / "good.pem"))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    assert hs.Store.init(url, 7).layout().resolution == 7
    assert hs.Store(f"{url}?timeout=5s").layout().resolution == 7


def test_errors_are_exceptions_with_the_librarys_message(filled, tmp_path, valkey):
    with pytest.raises(hs.Error, match="init"):
        hs.Store(tmp_path / "missing").layout()
    with pytest.raises(hs.InputError, match="'mean' is no fold rule"):
        hs.Store.init(None, 7, fields={"speed": "mean"})
    with pytest.raises(hs.Error) as refusal:
        hs.Store(valkey.url.replace("://", "://nobody:hunter2@")).layout()
    assert "hunter2" not in str(refusal.value)
    filled.close()
    with pytest.raises(hs.StateError, match="closed"):
        filled.layout()
