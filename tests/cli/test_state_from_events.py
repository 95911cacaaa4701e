"""Fields, tile versions and backups, from events to the exported state."""

import csv
import random
from collections import defaultdict

import h3
import pytest
from support.proxy import LossyProxy

RULES = ["km:sum", "top:max", "low:min", "route:set", "status:latest"]
INIT = ["init", "--resolution", 7, *(word for rule in RULES for word in ("--field", rule))]


def make_events(count):
    chance = random.Random(3)
    events = [
        {
            "event_id": f"e{n}",
            "vehicle_id": f"v{chance.randrange(20)}",
            "timestamp": f"2026-01-05T08:{n // 60:02}:{n % 60:02}Z",
            "latitude": round(chance.uniform(52.49, 52.55), 6),
            "longitude": round(chance.uniform(13.36, 13.45), 6),
            "tile": f"14/{chance.randrange(4)}",
            "tile_version": chance.randrange(1000),
            "km": chance.randrange(-5, 2**40),
            "top": chance.randrange(800) / 8,
            "low": chance.randrange(-300, 300),
            "route": chance.choice(["M4", "U2", 'Straße, "9"']),
            "status": f"s{n}",
        }
        for n in range(count)
    ]
    return chance.sample(events, count)


EVENTS = make_events(3000)


def write(path, events):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(events[0]))
        writer.writeheader()
        writer.writerows(events)
    return path


def recount(events):
    by_key = defaultdict(list)
    for event in sorted(events, key=lambda event: event["timestamp"]):
        by_key[f"7:{h3.latlng_to_cell(event['latitude'], event['longitude'], 7)}"].append(event)
    return {
        key: {
            "event_count": len(rows),
            "last_seen": rows[-1]["timestamp"],
            "dedup_keys": sorted(row["event_id"] for row in rows),
            "positions": {
                row["vehicle_id"]: {
                    "lat": row["latitude"],
                    "lon": row["longitude"],
                    "time": row["timestamp"],
                }
                for row in rows
            },
            "tile_versions": dict(sorted((row["tile"], row["tile_version"]) for row in rows)),
            "km": sum(row["km"] for row in rows),
            "top": max(row["top"] for row in rows),
            "low": min(row["low"] for row in rows),
            "route": sorted({row["route"] for row in rows}),
            "status": rows[-1]["status"],
        }
        for key, rows in by_key.items()
    }


def assert_matches_recount(exported, events):
    expected = recount(events)
    assert exported.keys() == expected.keys()
    for key, cell in exported.items():
        cell["dedup_keys"].sort()
        cell["route"].sort()
        assert {name: cell[name] for name in expected[key]} == expected[key]


def test_every_rule_matches_a_recount(hexshift, store, tmp_path):
    hexshift(*INIT, "--store", store)
    for index, part in enumerate([EVENTS[:2000], EVENTS[1000:]]):
        hexshift("consume", write(tmp_path / f"{index}.csv", part), "--store", store)
    assert_matches_recount(hexshift.export(store), EVENTS)


def test_a_restored_backup_carries_on_and_migrates_as_the_original_does(hexshift, store, tmp_path):
    original = tmp_path / "original"
    first, rest = write(tmp_path / "a.csv", EVENTS[:2000]), write(tmp_path / "b.csv", EVENTS[1000:])
    hexshift(*INIT, "--store", original)
    hexshift("consume", first, "--store", original)
    backup = hexshift("state", "export", "--full", "--store", original).stdout
    hexshift(*INIT, "--store", store)
    hexshift("state", "import", "-", "--store", store, input=backup)
    assert hexshift.export(store, "--full") == hexshift.export(original, "--full")

    for each in (original, store):
        assert hexshift.json("consume", first, "--store", each)["admitted"] == 0
        assert hexshift.json("consume", rest, "--store", each)["admitted"] == 1000
        assert_matches_recount(hexshift.export(each), EVENTS)
        for step in ["start --to 8", "run --soak 0", "finish"]:
            hexshift("migrate", *step.split(), "--store", each)
    assert hexshift.export(store) == hexshift.export(original)


@pytest.mark.parametrize("rival", [False, True])
def test_events_count_once_when_the_reply_to_their_write_is_lost(hexshift, valkey, tmp_path, rival):
    hexshift(*INIT, "--store", valkey.url)
    ours, theirs = (
        write(tmp_path / "a.csv", EVENTS[:200]),
        write(tmp_path / "b.csv", EVENTS[100:400]),
    )

    def meanwhile():
        if rival:
            hexshift("consume", theirs, "--store", valkey.url)

    with LossyProxy(valkey, "Straße".encode(), meanwhile) as proxy:
        hexshift("consume", ours, "--store", proxy.url)
    assert proxy.lost == 1
    assert_matches_recount(hexshift.export(valkey.url), EVENTS[: 400 if rival else 200])
