import re

import pytest
from support.operating import around
from support.processes import Running
from support.traffic import START_MS, events, recount, write_csv


def assert_passed(report, count):
    assert report["passed"] and report["events"] == report["stored"] == count
    assert report["lost"] == report["admitted_twice"] == report["wrong_cells"] == 0


def test_austin_survives_every_fault(hexshift, samples):
    path = samples / "buses-austin-2017-03-21.csv"
    report = hexshift.json("rehearse", path, "--from", 7, "--to", 8)
    assert_passed(report, 45386)
    faults = ["retries", "stale_keys", "redelivered", "consumer_crashes", "mover_crashes"]
    assert all(report[fault] > 0 for fault in [*faults, "rolled_back"])
    assert 0 < report["misplaced"] < report["estimated"]
    assert hexshift.json("rehearse", path, "--from", 7, "--to", 8) == report


@pytest.mark.parametrize("target", [5, 8, 10])
def test_the_estimate_is_what_has_left_the_retry_window(hexshift, tmp_path, target):
    day = [{**event, "timestamp": START_MS + n * 17_280} for n, event in enumerate(events(5000))]
    command = ["rehearse", write_csv(tmp_path / "day.csv", day[::-1]), "--from", 7, "--to", target]
    hourly = hexshift.json(*command)
    assert_passed(hourly, 5000)
    # Most regions lie wholly in one coarser cell, and need no estimate.
    assert (2000 if target > 7 else 0) < hourly["estimated"] < 4000
    weekly = hexshift.json(*command, "--retry-window", "7d")
    assert (weekly["estimated"], weekly["cells"]) == (0, len(recount(day, target)))


@pytest.mark.parametrize(
    "stream",
    [
        events(1),
        events(300) * 2,
        [{"lat": event["lat"], "lon": event["lon"]} for event in events(300)],
        [{**event, "timestamp": "2026-01-05T08:00:00Z"} for event in around((0, 180), 0.1, 300)],
        [
            {**event, "timestamp": f"{1970 + n % 3 * 100}-06-01"}
            for n, event in enumerate(events(9))
        ],
    ],
    ids=["one event", "repeats", "no times or ids", "one time", "stray times"],
)
def test_odd_samples(hexshift, tmp_path, stream):
    path = write_csv(tmp_path / "odd.csv", stream)
    distinct = len({event.get("event_id", id(event)) for event in stream})
    assert_passed(hexshift.json("rehearse", path, "--from", 7, "--to", 8), distinct)


def test_a_long_sample_is_cut_short_aloud(hexshift, tmp_path):
    path = write_csv(tmp_path / "long.csv", events(500))
    done = hexshift("rehearse", path, "--from", 7, "--to", 8, "--events", 100)
    assert "first 100 events" in done.stderr
    assert "on 100 events" in done.stdout and "Passed" in done.stdout


@pytest.mark.parametrize(
    ("flags", "advice"),
    [("--to 8", "--from"), ("--from 2 --to 9", "at most 6"), ("--from 7 --to 8", "no usable")],
)
def test_refusals(hexshift, flags, advice):
    assert advice in hexshift("rehearse", "-", *flags.split(), input="lat,lon\n", code=2).stderr


def test_a_sample_of_too_many_regions_is_cut_short(hexshift, tmp_path):
    """Five steps make 17,000 slots of each region, so about 60 regions are taken."""
    ships = tmp_path / "ships.csv"
    hexshift("generate", "--shape", "ships", "--events", 1000, "--output", ships)
    with Running(hexshift.path, "rehearse", ships, "--from", 7, "--to", 12) as rehearsal:
        rehearsal.wait_for(lambda: "are rehearsed" in rehearsal.stderr, "it has read the sample")
        assert 59 <= int(re.search(r"only the first (\d+)", rehearsal.stderr)[1]) < 100
