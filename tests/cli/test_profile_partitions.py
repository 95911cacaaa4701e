"""Partitions, consumers, salting and hops, against a plain replay."""

import json
import math
import os
import random
from collections import Counter
from itertools import pairwise

import h3
import pytest
from support.peaks import (
    HASHES,
    START,
    Event,
    cells_of,
    keys_of,
    partitions_of,
    peak_rates,
    write_events,
)

DEPOT = (52.52, 13.405)


def fleet(assets=60, steps=200):
    rng = random.Random(3)
    events = []
    for asset in range(assets):
        lat, lon = rng.gauss(DEPOT[0], 0.04), rng.gauss(DEPOT[1], 0.06)
        for step in sorted(rng.sample(range(1200), steps)):
            lat, lon = lat + rng.gauss(0, 0.001), lon + rng.gauss(0, 0.001)
            events.append(Event(lat, lon, START + step, f"bus-{asset}"))
    return events


def depot(count=6000, assets=40):
    rng = random.Random(4)
    return [
        Event(*DEPOT, START + rng.randrange(300), f"van-{rng.randrange(assets)}")
        for _ in range(count)
    ]


def consumers_of(partitions, partition_count, consumer_count):
    each, extra = divmod(partition_count, consumer_count)
    owners = [c for c in range(consumer_count) for _ in range(each + (c < extra))]
    return [owners[partition] for partition in partitions]


def hottest(events, labels):
    return max(peak_rates(events, labels).values())


def replay(events, plan, buckets=None):
    partitions = partitions_of(keys_of(events, plan["resolution"], buckets), plan["partitions"])
    return hottest(events, consumers_of(partitions, plan["partitions"], plan["consumers"]))


@pytest.fixture(scope="module")
def events():
    return fleet()


@pytest.fixture(scope="module")
def path(events, tmp_path_factory):
    return write_events(tmp_path_factory.mktemp("fleet") / "fleet.csv", events)


@pytest.mark.parametrize("partitioner", HASHES)
def test_partitions_equal_a_replay(hexshift, events, path, partitioner):
    flags = ["--partitions", 7, "--consumers", 3, "--partitioner", partitioner]
    result = hexshift.json("profile", path, "--resolutions", "5,7,9", *flags)
    assert result["partitioner"] == partitioner
    for row in result["resolutions"]:
        partitions = partitions_of(keys_of(events, row["resolution"]), 7, partitioner)
        peaks = peak_rates(events, partitions)
        assert row["partition_events"] == [partitions.count(n) for n in range(7)]
        assert row["partition_peak_rates"] == [peaks[n] for n in range(7)]
        assert row["hottest_partition_rate"] == max(peaks.values())
        assert row["hottest_consumer_rate"] == hottest(events, consumers_of(partitions, 7, 3))

        minute = (START + 60 * int(row["hottest_partition_time"][14:16])) // 60
        behind = Counter(
            cell
            for event, cell, partition in zip(
                events, cells_of(events, row["resolution"]), partitions, strict=True
            )
            if partition == row["hottest_partition"] and event.time // 60 == minute
        )
        assert behind.total() / 60 == row["hottest_partition_rate"]
        assert row["hottest_partition_cells"] == [
            {"cell": cell, "rate": behind[cell] / 60}
            for cell in sorted(behind, key=lambda cell: (-behind[cell], cell))[:5]
        ]


def test_skew_includes_empty_partitions(hexshift, tmp_path):
    path = write_events(tmp_path / "a.csv", depot(400))
    row = hexshift.json("profile", path, "--partitions", 4)["resolutions"][0]
    assert sorted(row["partition_events"]) == [0, 0, 0, 400]
    assert (row["partition_cv"], row["partition_gini"]) == pytest.approx((math.sqrt(3), 0.75))


def test_bare_keys_hash_as_they_are_spelled(hexshift, events, path):
    flags = ["--resolutions", 8, "--current", 7, "--bare-keys", "--partitions", 5]
    bare, prefixed = hexshift.json("profile", path, *flags)["resolutions"]
    for row, keys in [(bare, cells_of(events, 7)), (prefixed, keys_of(events, 8))]:
        assert row["partition_events"] == [partitions_of(keys, 5).count(n) for n in range(5)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], None),
        (["--partitions", 40], None),
        (["--partitions", 3], "too_few_partitions"),
        (["--partitions", 40, "--consumers", 2], "too_few_consumers"),
    ],
)
def test_the_recommendation_holds(hexshift, events, path, flags, cause):
    limits = ["--capacity", 2, "--utilisation", 1]
    result = hexshift.json("profile", path, *limits, *flags, code=3 if cause else 0)
    plan = result["recommendation"]
    assert result["cause"] == cause
    assert plan["hottest_rate"] == replay(events, plan) <= 2
    assert plan["headroom"] == pytest.approx(2 / plan["hottest_rate"])
    moves_keys = any("moves keys" in sentence for sentence in result["advice"])
    assert moves_keys == (cause == "too_few_partitions")

    again = ["--resolutions", plan["resolution"], "--partitions", plan["partitions"]]
    again += ["--consumers", plan["consumers"], "--scale"]
    hexshift("profile", path, *limits, *again, plan["headroom"] * 0.999)
    hexshift("profile", path, *limits, *again, plan["headroom"] * 1.001, code=3)


def least_buckets(events, resolution, limit):
    buckets = {}
    cells = cells_of(events, resolution)
    for cell, rate in peak_rates(events, cells).items():
        own = [event for event, its in zip(events, cells, strict=True) if its == cell]
        while rate > limit:
            buckets[cell] = buckets.get(cell, 1) + 1
            rate = hottest(own, partitions_of([event.asset for event in own], buckets[cell]))
    return buckets


def test_salting_takes_the_fewest_keys(hexshift, events, tmp_path):
    events = events + depot()
    path = write_events(tmp_path / "a.csv", events)
    flags = ["--capacity", 5, "--utilisation", 1, "--resolutions", "4-8"]
    result = hexshift.json("profile", path, *flags, code=3)
    options = {resolution: least_buckets(events, resolution, 5) for resolution in range(4, 9)}
    best = min(options, key=lambda resolution: sum(options[resolution].values()))
    composite, plan = result["composite"], result["recommendation"]
    assert (composite["resolution"], composite["buckets"]) == (best, options[best])
    assert composite["by"] == "vehicle_id"
    assert composite["hottest_rate"] == hottest(events, keys_of(events, best, options[best]))
    assert plan["salted"]
    assert plan["hottest_rate"] == replay(events, plan, options[best]) <= 5
    assert any("no longer share a partition" in sentence for sentence in result["advice"])

    piped = hexshift.json("profile", "-", *flags, input=path.read_text(), code=3)
    assert piped["composite"] == composite

    store, proposal = tmp_path / "store", tmp_path / "profile.json"
    proposal.write_text(json.dumps(result))
    hexshift("init", "--store", store, "--resolution", best)
    hexshift("layout", "apply", "--store", store, proposal)
    keys = hexshift("key", path, "--store", store).stdout.split()
    assert keys == keys_of(events, best, options[best])


def test_a_chatty_asset_is_named_and_another_column_splits_it(hexshift, tmp_path):
    rows = [(*event[:3], "gate\x1b7", f"kind{n % 50}") for n, event in enumerate(depot())]
    path = write_events(tmp_path / "a.csv", rows, ("lat", "lon", "timestamp", "vehicle_id", "kind"))
    result = hexshift.json("profile", path, "--capacity", 10, code=3)
    assert (result["composite"], result["chatty_asset"]["name"]) == (None, "gate\x1b7")
    assert '"gate?7" alone' in hexshift("profile", path, "--capacity", 10, code=3).stdout

    result = hexshift.json("profile", path, "--capacity", 10, "--salt-by", "kind", code=3)
    by_kind = [Event(*row[:3], row[4]) for row in rows]
    assert result["composite"]["by"] == "kind"
    assert result["composite"]["buckets"] == least_buckets(by_kind, 4, 7.5)
    assert list(result["composite"]["buckets"]) == [h3.latlng_to_cell(*DEPOT, 4)]


def test_hops_and_keying_by_asset(hexshift, events, tmp_path):
    path = write_events(tmp_path / "a.csv", random.Random(5).sample(events, len(events)))
    result = hexshift.json("profile", path, "--partitions", 5, "--resolutions", "6,9")
    steps = [(a, b) for a, b in pairwise(range(len(events))) if events[a].asset == events[b].asset]
    hours = sum(events[b].time - events[a].time for a, b in steps) / 3600
    for row in result["resolutions"]:
        keys = keys_of(events, row["resolution"])
        partitions = partitions_of(keys, 5)
        hops = sum(partitions[a] != partitions[b] for a, b in steps)
        assert row["cell_hop_share"] == sum(keys[a] != keys[b] for a, b in steps) / len(steps)
        assert row["partition_hop_share"] == hops / len(steps)
        assert row["partition_hops_per_hour"] == pytest.approx(hops / hours)
    by_asset = result["keyed_by_asset"]
    assert (by_asset["assets"], by_asset["fits"]) == (60, True)
    partitions = partitions_of([event.asset for event in events], 5)
    assert by_asset["hottest_partition_rate"] == hottest(events, partitions)


def test_the_current_resolution(hexshift, path):
    flags = ["profile", path, "--capacity", 2]
    chosen = hexshift.json(*flags)["chosen"]
    assert 4 < chosen < 10
    assert "still fits" in hexshift(*flags, "--current", chosen).stdout
    assert f"coarser {chosen} would do" in hexshift(*flags, "--current", 12).stdout
    done = hexshift(*flags, "--current", chosen - 1, code=3)
    assert "no longer fits" in done.stderr
    assert f"migrate start --store STORE --to {chosen}" in done.stdout


def test_the_layout_remembers_the_column_to_salt_by(hexshift, tmp_path):
    rows = [(*event[:3], "gate", f"kind{n % 50}") for n, event in enumerate(depot())]
    path = write_events(tmp_path / "a.csv", rows, ("lat", "lon", "timestamp", "vehicle_id", "kind"))
    by_kind = [Event(*row[:3], row[4]) for row in rows]
    result = hexshift.json("profile", path, "--capacity", 10, "--salt-by", "kind", code=3)
    buckets = result["composite"]["buckets"]
    at = ["--store", tmp_path / "store"]
    hexshift("init", *at, "--resolution", 4)
    hexshift("layout", "apply", "-", *at, input=json.dumps(result))
    assert hexshift("key", path, *at).stdout.split() == keys_of(by_kind, 4, buckets)

    exported = hexshift("layout", "export", *at).stdout
    assert "salt_by" not in hexshift.json("layout", "clear", *at)
    hexshift("layout", "apply", "-", *at, input=exported)
    for step in (["start", "--to", 5], ["finish"]):
        hexshift("migrate", *step, *at)
    layout = hexshift.json("layout", "show", *at)
    assert layout["salt_by"] == "kind"
    assert hexshift("key", path, *at).stdout.split() == keys_of(by_kind, 5, layout["salts"])

    without = write_events(tmp_path / "b.csv", rows)
    assert "salts by kind" in hexshift("key", without, *at).stderr


def test_the_next_command_runs_as_it_is(hexshift, events, tmp_path):
    path = write_events(tmp_path / "a.csv", events + depot())
    flags = ["--capacity", 10, "--partitioner", "crc32"]
    result = hexshift.json("profile", path, *flags, code=3)
    hexshift(*result["next_command"].split()[1:], cwd=tmp_path)
    applied = hexshift.json(
        "layout", "apply", "-", "--store", tmp_path / "STORE", input=json.dumps(result)
    )
    assert (applied["partitioner"], applied["salts"]) == ("crc32", result["composite"]["buckets"])
    assert any("layout apply" in sentence for sentence in result["advice"])


def test_the_commands_leave_out_a_store_that_the_environment_names(hexshift, events, tmp_path):
    path = write_events(tmp_path / "a.csv", events + depot())
    named = {**os.environ, "HEXSHIFT_STORE": str(tmp_path / "state")}
    shown = hexshift("profile", path, "--capacity", 10, code=3, env=named).stdout
    assert "`hexshift layout apply PROFILE.json`" in shown
    assert "--store" not in shown
    hexshift(*shown.partition("Next: hexshift")[2].split(), env=named)
    assert (tmp_path / "state").is_dir()


def test_a_missing_column_to_salt_by_names_its_own_flag(hexshift, path):
    assert "Give --salt-by one of" in hexshift("profile", path, "--salt-by", "no", code=2).stderr


def test_no_migration_is_advised_when_more_consumers_do_as_well(hexshift, events, tmp_path):
    path = write_events(tmp_path / "a.csv", events)
    flags = ["--capacity", 9, "--utilisation", 1, "--partitions", 12, "--consumers", 1]
    free = hexshift.json("profile", path, *flags, code=3)["recommendation"]
    result = hexshift.json("profile", path, *flags, "--current", 10, code=3)
    assert free["resolution"] < 10
    assert result["recommendation"]["resolution"] == 10
    assert result["recommendation"]["consumers"] == free["consumers"]
    assert result["next_command"] is None


def test_a_tight_plan_says_how_to_leave_room(hexshift, tmp_path):
    path = write_events(
        tmp_path / "a.csv", [Event(*DEPOT, START + n / 10, "a") for n in range(1200)]
    )
    advice = hexshift.json("profile", path, "--scale", 2, "--capacity", 21, "--utilisation", 1)[
        "advice"
    ]
    assert "can grow by 5% before" in advice[0]
    assert "--scale 3." in advice[1]
