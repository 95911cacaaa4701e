"""Peak rates and the choice, against a plain recount."""

import csv
import json
import math
import os
import pty
import random
import resource
import subprocess
from datetime import UTC, datetime

import pytest
from support.peaks import START, Event, cell_figures, write_events

BERLIN = (52.52, 13.405)


def city(count, seconds, seed=1):
    rng = random.Random(seed)
    return [
        Event(
            rng.gauss(BERLIN[0], 0.03),
            rng.gauss(BERLIN[1], 0.05),
            START + rng.randrange(seconds),
            f"v{rng.randrange(50)}",
        )
        for _ in range(count)
    ]


def assert_recount(result, events, window=60):
    assert result["events"] == len(events)
    for row in result["resolutions"]:
        want = cell_figures(events, row["resolution"], window)
        assert {name: row[name] for name in want} == pytest.approx(want)


def warned(result, words):
    return any(words in warning for warning in result["warnings"])


def seconds_of(text):
    time = datetime.fromisoformat(text)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def read_sample(path):
    if path.suffix == ".geojson":
        return [
            Event(*f["geometry"]["coordinates"][1::-1], f["properties"]["time"] / 1000)
            for f in json.loads(path.read_text())["features"]
        ]
    columns = {
        "ais": ("LAT", "LON", "BaseDateTime"),
        "buses": ("latitude", "longitude", "timestamp"),
        "earthquakes": ("latitude", "longitude", "time"),
    }
    lat, lon, time = columns[path.name.split("-")[0]]
    with open(path, encoding="utf-8") as rows:
        return [
            Event(float(r[lat]), float(r[lon]), seconds_of(r[time])) for r in csv.DictReader(rows)
        ]


@pytest.mark.parametrize(
    "name",
    [
        "ais-new-york-2020-06-30.csv",
        "buses-austin-2015-03-08.csv",
        "buses-austin-2015-03-18.csv",
        "buses-austin-2017-03-21.csv",
        "earthquakes-2018-02.geojson",
        "earthquakes-2025-07.csv",
    ],
)
def test_samples_equal_a_recount(hexshift, samples, name):
    result = hexshift.json("profile", samples / name)
    assert [row["resolution"] for row in result["resolutions"]] == list(range(4, 11))
    assert result["rejected"] == 0
    assert_recount(result, read_sample(samples / name))
    assert warned(result, "under a week") == (not name.startswith("earthquakes"))


def test_samples_that_need_a_message(hexshift, samples):
    empty = hexshift("profile", samples / "buses-austin-2017-03-19.csv", code=2)
    assert "no events" in empty.stderr
    assert warned(hexshift.json("profile", samples / "buses-austin-2015-03-18.csv"), "0,0")
    assert not warned(hexshift.json("profile", samples / "buses-austin-2017-03-21.csv"), "0,0")


def test_every_resolution_and_another_window(hexshift, tmp_path):
    events = city(3000, 900)
    path = write_events(tmp_path / "a.csv", events)
    result = hexshift.json("profile", path, "--resolutions", "0-15", "--window", "7s")
    assert len(result["resolutions"]) == 16
    assert_recount(result, events, 7)
    assert_recount(hexshift.json("profile", path, "--resolutions", "1,8,14-15"), events)


def test_order_and_threads_change_nothing(hexshift, tmp_path):
    events = city(60000, 40000)
    flags = ["--partitions", 6, "--consumers", 4, "--scale", 3000]
    results = [
        hexshift.json(
            "profile", write_events(tmp_path / "a.csv", rows), "--threads", n, *flags, code=3
        )
        for rows, n in [(events, 1), (events[::-1], 7), (sorted(events, key=lambda e: e.time), 2)]
    ]
    assert results[0] == results[1] == results[2]


def test_a_terminal_in_a_city(hexshift, tmp_path):
    rng = random.Random(2)
    events = []
    for n in range(200_000):
        km, angle = (0.1 if n % 5 < 2 else 15) * math.sqrt(rng.random()), rng.uniform(0, math.tau)
        place = 52.5228 + km * math.sin(angle) / 111.2, 13.4057 + km * math.cos(angle) / 67.7
        events.append(Event(*place, round(START + 17 + n * 0.0003, 4)))
    result = hexshift.json(
        "profile", write_events(tmp_path / "a.csv", events, ("lat", "lon", "ts"))
    )
    assert_recount(result, events)
    fitting = [row["resolution"] for row in result["resolutions"] if row["hottest_rate"] <= 900]
    assert result["chosen"] == fitting[0] > 5
    assert result["rates_are_means"]


def test_one_point_needs_a_second_component(hexshift, tmp_path):
    path = write_events(tmp_path / "a.csv", [BERLIN] * 100_000, ("lat", "lon"))
    done = hexshift("profile", path, "--duration", "60s", code=3)
    assert "second component" in done.stdout
    assert "second component" in done.stderr
    result = hexshift.json("profile", path, "--duration", "60s", code=3)
    assert (result["chosen"], result["cause"], result["composite"]) == (None, "point_source", None)
    assert result["resolutions"][0]["hottest_rate"] == pytest.approx(100_000 / 60)
    assert warned(result, "means")


@pytest.mark.parametrize("columns", [("lat", "lon"), ("lat", "lon", "timestamp")])
def test_a_sample_without_a_length(hexshift, tmp_path, columns):
    path = write_events(tmp_path / "a.csv", [Event(*BERLIN, START)] * 50, columns)
    assert "--duration" in hexshift("profile", path, code=2).stderr
    result = hexshift.json("profile", path, "--duration", "10s", "--scale", 3)
    assert result["resolutions"][0]["hottest_rate"] == 15


def test_the_limits_are_inclusive_and_marked_assumed(hexshift, tmp_path):
    path = write_events(tmp_path / "a.csv", [BERLIN] * 57, ("lat", "lon"))
    flags = ["profile", path, "--duration", "1s", "--capacity", 100, "--utilisation"]
    result = hexshift.json(*flags, 0.57)
    assert (result["chosen"], result["limits"]["assumed"]) == (4, ["max_cells"])
    hexshift(*flags, 0.569, code=3)
    assert hexshift("profile", path, "--duration", "1s").stdout.count("(assumed)") == 3


def test_too_many_cells(hexshift, tmp_path):
    path = write_events(tmp_path / "a.csv", city(5000, 300))
    result = hexshift.json("profile", path, "--capacity", 1, "--max-cells", 50, code=3)
    assert result["cause"] == "too_many_cells"
    assert result["recommendation"] is None


@pytest.mark.parametrize("seconds", [45, 3600])
@pytest.mark.parametrize("stray", [0, 4070908800])
def test_a_stray_timestamp_distorts_nothing(hexshift, tmp_path, seconds, stray):
    events = city(2000, seconds)
    clean = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    events.append(events[0]._replace(time=stray))
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["events"] == 2001
    assert warned(result, "stray")
    assert warned(result, "under a week")
    for name in ("span_seconds", "peak_rate", "mean_rate", "first_time", "last_time"):
        assert result[name] == clean[name]
    for ours, theirs in zip(result["resolutions"], clean["resolutions"], strict=True):
        for name in ("hottest_rate", "hottest_mean_rate", "p99_rate"):
            assert ours[name] == theirs[name]


@pytest.mark.parametrize(("sound", "strays"), [(2, 1), (2, 2), (3, 5), (7, 1), (50, 2), (400, 100)])
@pytest.mark.parametrize("stray", ["1970-01-01", "1980-01-06", "2000-01-01", "2099-12-31"])
def test_strays_distort_no_sample_however_small(hexshift, tmp_path, sound, strays, stray):
    events = [Event(*BERLIN, START + 7 + n * 101) for n in range(sound)]
    clean = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    events += [Event(*BERLIN, int(seconds_of(stray)) + n) for n in range(strays)]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["events"] == sound + strays
    assert warned(result, f"{strays} stray")
    for name in ("span_seconds", "peak_rate", "mean_rate", "first_time", "last_time"):
        assert result[name] == clean[name]


def test_an_old_sample_does_not_hide_a_new_peak(hexshift, tmp_path):
    events = [Event(*BERLIN, int(seconds_of("2009-01-05")) + n * 7) for n in range(1000)]
    events += [Event(*BERLIN, START + n / 10) for n in range(600)]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["resolutions"][0]["hottest_rate"] == 10
    assert not warned(result, "stray")


def test_times_that_count_from_zero_are_not_strays(hexshift, tmp_path):
    events = [Event(*BERLIN, time) for time in (*range(0, 350, 7), START)]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["span_seconds"] == 343
    assert warned(result, "1 stray")


def test_unset_clocks_make_no_peak(hexshift, tmp_path):
    events = city(2000, 7200)
    unset = [event._replace(time=0) for event in events[:400]]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events + unset))
    assert result["resolutions"][0]["hottest_rate"] == cell_figures(events, 4)["hottest_rate"]


@pytest.mark.parametrize(
    ("tick", "window"), [(3600, "60s"), (300, "60s"), (60, "90s"), (1, "100ms")]
)
def test_coarse_timestamps_make_no_false_peak(hexshift, tmp_path, tick, window):
    events = [Event(*BERLIN, START + n // tick * tick) for n in range(4 * 3600)]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events), "--window", window)
    assert result["resolutions"][0]["hottest_rate"] == 1
    assert result["mean_rate"] == 1
    assert warned(result, "too coarse")


def steady(seconds, rounded_share, step):
    """Two events a second at one place. The given share of them is rounded down to the step."""
    rng = random.Random(4)
    times = [START + n / 2 + 0.125 for n in range(2 * seconds)]
    return [
        Event(*BERLIN, time // step * step if rng.random() < rounded_share else time)
        for time in times
    ]


@pytest.mark.parametrize(
    ("share", "step"), [(0.999, 3600), (0.995, 300), (0.9, 3600), (0.5, 300), (0.15, 3600)]
)
def test_fine_timestamps_do_not_hide_coarse_ones(hexshift, tmp_path, share, step):
    events = steady(4 * 3600, share, step) + [Event(*BERLIN, START + n) for n in (7, 19, 41)]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["resolutions"][0]["hottest_rate"] == (2 * step + 3) / step
    assert (result["window_seconds"], result["span_seconds"]) == (step, 4 * 3600)
    assert warned(result, "too coarse")


def test_a_few_coarse_timestamps_neither_make_a_peak_nor_hide_one(hexshift, tmp_path):
    rush = [Event(*BERLIN, START + 5000 + n / 7) for n in range(60)]
    events = steady(4 * 3600, 0.05, 3600) + rush
    fine = [event for event in events if event.time % 3600]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["events"] == len(events)
    assert result["resolutions"][0]["hottest_rate"] == cell_figures(fine, 4)["hottest_rate"] > 2.5
    assert warned(result, f"{len(events) - len(fine):,} events stamped in steps of 60 min")


@pytest.mark.parametrize("share", [0.05, 0.15, 0.5, 0.9])
def test_coarse_timestamps_do_not_flatten_a_rush_of_fine_ones(hexshift, tmp_path, share):
    events = steady(4 * 3600, share, 3600)
    events += [Event(*BERLIN, START + 5000 + n / 20) for n in range(600)]
    fine = [event for event in events if event.time % 3600]
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    row = result["resolutions"][0]
    assert row["hottest_rate"] == cell_figures(fine, 4)["hottest_rate"] > 10
    assert row["hottest_mean_rate"] == result["mean_rate"]
    assert result["mean_rate"] == pytest.approx(len(events) / (4 * 3600), rel=0.01)


def test_a_cell_with_only_coarse_timestamps_keeps_its_rate(hexshift, tmp_path):
    fine = [Event(n % 80, n % 79, START + n / 2 + 0.125) for n in range(2 * 4 * 3600)]
    depot = [Event(*BERLIN, START + hour * 3600) for hour in range(4)] * 720
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", fine + depot))
    assert result["resolutions"][0]["hottest_rate"] == 720 / 3600


@pytest.mark.parametrize("hours", [[8, 12], [6, 14, 22], [7, 31, 55]])
def test_changes_of_shift_are_real_peaks(hexshift, tmp_path, hours):
    events = [Event(*BERLIN, START + n * 30 + 0.5) for n in range((hours[-1] + 2) * 120)]
    events += [Event(*BERLIN, START + hour * 3600) for hour in hours] * 598
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["resolutions"][0]["hottest_rate"] == 10
    assert not warned(result, "too coarse")


@pytest.mark.parametrize("bursts", [[3600], [3600, 3720], [60, 7200, 9000]])
def test_bursts_on_the_minute_are_real_peaks(hexshift, tmp_path, bursts):
    events = steady(4 * 3600, 0, 1) + [Event(*BERLIN, START + time) for time in bursts] * 600
    result = hexshift.json("profile", write_events(tmp_path / "a.csv", events))
    assert result["resolutions"][0]["hottest_rate"] == 12
    assert not warned(result, "too coarse")


def test_peak_time_is_the_earliest_busiest_window(hexshift, tmp_path):
    counts = {0: 3, 70: 9, 500: 2, 601: 9}
    events = [Event(*BERLIN, START + time) for time, count in counts.items() for _ in range(count)]
    row = hexshift.json("profile", write_events(tmp_path / "a.csv", events[::-1]))["resolutions"][0]
    assert (row["peak_time"], row["hottest_rate"]) == ("2026-01-05T00:01:00Z", 9 / 60)
    assert row["hottest_mean_rate"] == pytest.approx(23 / 601)
    assert row["headroom"] == pytest.approx(900 / (9 / 60))


def test_rejected_rows_are_counted_and_null_island_is_not(hexshift, tmp_path):
    events = city(500, 600) + [Event(0, 0, START + n) for n in range(200)]
    path = write_events(tmp_path / "a.csv", [*events, Event(91, 181, START), ("", "", START, "v")])
    result = hexshift.json("profile", path)
    assert result["rejected"] == sum(each["count"] for each in result["rejections"]) == 2
    assert_recount(result, events)
    assert warned(result, "0,0")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--resolutions", "10-4"], "4-10"),
        (["--resolutions", "4-16"], "0 to 15"),
        (["--resolutions", "4,"], "4-10"),
        (["--utilisation", "75"], "at most 1"),
        (["--window", "0"], "window"),
        (["--partitions", "0"], "above 0"),
        (["--partitions", "99999999999"], "1,000,000"),
        (["--consumers", "3"], "partitions"),
        (["--partitioner", "md5"], "murmur2"),
    ],
)
def test_bad_flags(hexshift, tmp_path, flags, words):
    path = write_events(tmp_path / "a.csv", city(10, 600))
    assert words in hexshift("profile", path, *flags, code=2).stderr


def test_more_cells_than_memory_holds_are_refused_at_once(hexshift):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    with hexshift.start("generate", "-n", 10**9, "--shape", "ships") as endless:
        flags = ["--resolutions", 15, "--threads", 1]
        done = hexshift("profile", "-", *flags, stdin=endless.stdout, preexec_fn=cap, code=1)
        endless.kill()
    assert "active cells" in done.stderr and "coarser resolutions" in done.stderr
    assert done.stdout == ""


def test_a_terminal_gets_a_progress_bar(hexshift, tmp_path):
    path = write_events(tmp_path / "a.csv", city(100, 600))
    assert "\r" not in hexshift("profile", path, text=False).stderr.decode()
    ours, theirs = pty.openpty()
    subprocess.run(
        [hexshift.path, "profile", path, "--threads", "1"],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
        check=True,
    )
    assert "100 rows" in os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
