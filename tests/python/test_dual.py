import asyncio
import copy
import itertools
import json
import random
from collections import deque
from datetime import UTC, datetime

import h3
import hexshift as hs
import pytest

PARENT = h3.latlng_to_cell(52.52, 13.40, 7)
KEY = f"7:{PARENT}"
DOCUMENT = {
    "event_count": 2_100_000,
    "last_seen": 1769904000.1234567,
    "dedup_keys": ["a", "b", "c"],
}


class Crash(Exception):
    pass


class Memory:
    """`before` and `after` run around each operation, and may crash it or interfere."""

    def __init__(self, data):
        self.data, self.log = copy.deepcopy(data), []
        self.before = self.after = lambda: None
        self.random = random.Random(1)

    async def _do(self, operation, key, effect):
        self.log.append((operation, key))
        self.before()
        for _ in range(self.random.randrange(3)):
            await asyncio.sleep(0)
        result = effect()
        self.after()
        await asyncio.sleep(0)
        return result

    async def get(self, key):
        return await self._do("get", key, lambda: self.data.get(key))

    async def set(self, key, value):
        await self._do("set", key, lambda: self.data.update({key: value}))

    async def delete(self, key):
        await self._do("delete", key, lambda: self.data.pop(key, None))

    def total(self, name="event_count"):
        return sum(cell.get(name, 0) for key, cell in self.data.items() if key.startswith("8:"))

    def at_step(self, step, action, when="before"):
        steps = itertools.count()
        setattr(self, when, lambda: next(steps) == step and action())


def crash():
    raise Crash


def migrate(store, cutover=None, cell=PARENT, recreated=None, **options):
    state = hs.DualResolutionState(store, set() if cutover is None else cutover, **options)
    asyncio.run(state.migrate_parent(cell, recreated=recreated))
    return state


def steps_of_a_fold():
    store = Memory({KEY: DOCUMENT})
    migrate(store)
    return len(store.log)


def test_the_cover_gets_the_ids_and_exactly_the_count():
    store, cutover = Memory({KEY: DOCUMENT}), set()
    state = migrate(store, cutover)
    assert cutover == {PARENT}
    assert store.log[-1] == ("delete", KEY)
    assert set(store.data) == {f"8:{cell}" for cell in hs.cover(PARENT, 8)}
    assert store.total() == store.total("estimated_count") == 2_100_000
    for child in h3.cell_to_children(PARENT):
        assert 250_000 < store.data[f"8:{child}"]["event_count"] < 301_000
    for child in store.data.values():
        assert child["dedup_keys"] == ["a", "b", "c"]
        assert child["last_seen"] == DOCUMENT["last_seen"]
        assert child["migrated_from"] == PARENT
    assert json.loads(json.dumps(store.data)) == store.data
    assert state.resolution_for(52.52, 13.40) == 8
    assert state.resolution_for(48.85, 2.35) == 7


@pytest.mark.parametrize("data", [{}, {KEY: {}}])
def test_a_parent_with_no_state_is_only_cut_over(data):
    store, cutover = Memory(data), set()
    migrate(store, cutover)
    assert (store.data, cutover) == (data, {PARENT})


def test_it_merges_into_what_is_there():
    key = f"8:{h3.cell_to_center_child(PARENT)}"
    own = {"event_count": 5, "last_seen": 1769999999, "dedup_keys": ["z", "b"], "colour": "red"}
    plain, store = Memory({KEY: DOCUMENT}), Memory({KEY: DOCUMENT, key: own})
    migrate(plain), migrate(store)
    child = store.data[key]
    assert child["event_count"] == plain.data[key]["event_count"] + 5
    assert child["estimated_count"] == child["event_count"] - 5
    assert child["dedup_keys"] == ["z", "b", "a", "c"]
    assert (child["last_seen"], child["colour"]) == (1769999999, "red")


@pytest.mark.parametrize(
    "last_seen", [0, 12.5, "2026-02-01T08:00:00+01:00", datetime.now(UTC), None]
)
@pytest.mark.parametrize("ids", [[3, "3", b"\xff"], {"x", "y"}, deque("ab", maxlen=9), ()])
def test_values_keep_their_shapes(last_seen, ids):
    store = Memory({KEY: {"event_count": 3, "last_seen": last_seen, "dedup_keys": ids}})
    migrate(store)
    assert store.total() == 3
    for child in store.data.values():
        assert repr(child["last_seen"]) == repr(last_seen)
        assert child["dedup_keys"] == ids


def test_every_field_follows_its_rule():
    fields = {"km": "sum", "top": "max", "low": "min", "kinds": "set", "mode": "latest"}
    cell = h3.cell_to_center_child(PARENT)
    lat, lon = h3.cell_to_latlng(cell)
    ping = {"lat": lat, "lon": lon, "time": 1769904000.5}
    parent = {"km": 1001, "top": 80.5, "low": 3, "kinds": {"bus"}, "mode": {"on": True}}
    parent |= {"positions": {7: ping}, "tile_versions": {"t": 2, "u": 9}}
    own = {"km": 10, "top": 90, "low": 4, "kinds": {"van"}, "mode": "off", "last_seen": 1}
    store = Memory({KEY: DOCUMENT | parent, f"8:{cell}": own | {"tile_versions": {"t": 3, "u": 1}}})
    migrate(store, fields=fields)
    child = store.data[f"8:{cell}"]
    assert store.total("km") == 1011
    assert [child[name] for name in list(fields)[1:]] == [90, 3, {"bus", "van"}, {"on": True}]
    assert child["tile_versions"] == {"t": 3, "u": 9}
    assert [each["positions"] for each in store.data.values() if each["positions"]] == [{7: ping}]


def test_what_cannot_be_folded_is_refused_before_any_write():
    last = f"8:{max(hs.cover(PARENT, 8))}"
    for data, message in [
        ({KEY: {**DOCUMENT, "speed": 3}}, '"speed", which has no fold rule'),
        ({KEY: {**DOCUMENT, "last_seen": "soon"}}, f'{KEY}: "last_seen"'),
        ({KEY: DOCUMENT, last: {"event_count": "many"}}, f'{last}: "event_count"'),
    ]:
        store, cutover = Memory(data), set()
        with pytest.raises(ValueError, match=message):
            migrate(store, cutover)
        assert (store.data, cutover) == (data, set())


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_crash_at_any_await_is_repeatable(when):
    data = {KEY: DOCUMENT, f"8:{h3.cell_to_center_child(PARENT)}": {"event_count": 5}}
    expected = Memory(data)
    migrate(expected)
    for step in range(len(expected.log)):
        store, cutover = Memory(data), set()
        store.at_step(step, crash, when)
        with pytest.raises(Crash):
            migrate(store)
        migrate(store, cutover)
        assert (store.data, cutover) == (expected.data, {PARENT})


def add_event(store):
    store.data[KEY]["event_count"] += 1
    store.data[KEY]["dedup_keys"].append("d")


def test_a_parent_that_changes_after_a_crash_is_counted_once():
    for step in range(steps_of_a_fold()):
        store = Memory({KEY: DOCUMENT})
        store.at_step(step, crash)
        with pytest.raises(Crash):
            migrate(store)
        add_event(store)
        migrate(store)
        assert store.total() == 2_100_001


def test_a_parent_that_changes_during_the_fold_is_kept():
    for step in range(1, steps_of_a_fold() - 1):
        store, cutover = Memory({KEY: DOCUMENT}), set()
        store.at_step(step, lambda store=store: add_event(store))
        with pytest.raises(hs.StateError, match=r"hexshift\.Migration"):
            migrate(store, cutover)
        assert (store.data[KEY]["event_count"], store.total(), cutover) == (2_100_001, 0, set())
        migrate(store)
        assert store.total() == 2_100_001
        assert all(child["dedup_keys"] == list("abcd") for child in store.data.values())


def test_a_parent_that_a_stale_writer_recreates_is_added():
    store = Memory({KEY: DOCUMENT})
    migrate(store)
    store.data[KEY] = {"event_count": 5, "dedup_keys": ["late"]}
    store.at_step(30, crash)
    with pytest.raises(Crash):
        migrate(store)
    migrate(store)
    assert store.total() == 2_100_005

    store.data[KEY] = {"event_count": 8, "dedup_keys": ["later"]}
    with pytest.raises(hs.StateError, match="recreated=True"):
        migrate(store)
    migrate(store, recreated=True)
    assert store.total() == 2_100_013


def test_neighbours_at_once_lose_nothing():
    cells = h3.grid_disk(PARENT, 2)
    data = {
        f"7:{cell}": {"event_count": 1000 + i, "dedup_keys": [cell]} for i, cell in enumerate(cells)
    }
    store, cutover = Memory(data), set()

    async def all_twice():
        calls = (hs.DualResolutionState(store, cutover).migrate_parent(each) for each in cells * 2)
        await asyncio.gather(*calls)

    asyncio.run(all_twice())
    assert cutover == set(cells)
    assert store.total() == sum(each["event_count"] for each in data.values())
    for cell in cells:
        assert all(cell in store.data[f"8:{each}"]["dedup_keys"] for each in hs.cover(cell, 8))
        assert {store.data[f"8:{each}"]["migrated_from"] for each in h3.cell_to_children(cell)} == {
            cell
        }


@pytest.mark.parametrize(("cell", "to"), [(h3.get_pentagons(7)[0], 8), (PARENT, 9), (PARENT, 6)])
def test_pentagons_and_other_resolutions_conserve_the_count(cell, to):
    store = Memory({f"7:{cell}": {"event_count": 1_000_003}})
    migrate(store, cell=cell, to_resolution=to)
    assert {hs.parse_key(key)[0] for key in store.data} == {to}
    assert sum(each["event_count"] for each in store.data.values()) == 1_000_003
