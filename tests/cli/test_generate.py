import io

import h3
import pandas as pd
import pytest


def rows(hexshift, *flags):
    text = hexshift("generate", *flags).stdout
    return pd.read_csv(io.StringIO(text), parse_dates=["timestamp"])


def metres_from(table, place):
    points = zip(table.latitude, table.longitude, strict=True)
    return pd.Series([h3.great_circle_distance(point, place, "m") for point in points])


def test_the_seed_decides_the_rows(hexshift):
    first = hexshift("generate", "-n", 2000).stdout
    assert hexshift("generate", "-n", 2000, "--seed", 1).stdout == first
    ids = set(rows(hexshift, "-n", 2000).event_id)
    assert len(ids) == 2000
    assert ids.isdisjoint(rows(hexshift, "-n", 2000, "--seed", 2).event_id)
    assert ids.isdisjoint(rows(hexshift, "-n", 2000, "--start", "2026-01-06T00:00:00Z").event_id)


def test_a_city_day_has_a_rush_hour(hexshift):
    day = rows(hexshift, "-n", 50_000)
    assert list(day) == ["event_id", "vehicle_id", "timestamp", "latitude", "longitude"]
    assert day.timestamp.is_monotonic_increasing
    assert set(day.timestamp.dt.day) == {5}
    by_hour = day.timestamp.dt.hour.value_counts()
    assert by_hour.idxmax() == 8 and by_hour[8] > 8 * by_hour[3]
    assert 5_000 < metres_from(day, (52.52, 13.405)).quantile(0.9) < 15_000


def test_assets_move_at_road_speeds(hexshift):
    trip = rows(hexshift, "-n", 3000, "--assets", 1, "--duration", "5h")
    places = list(zip(trip.latitude, trip.longitude, strict=True))
    steps = pd.Series(map(h3.great_circle_distance, places, places[1:])) * 1000
    seconds = trip.timestamp.diff().dt.total_seconds()[1:].reset_index(drop=True)
    assert (steps <= 13 * seconds + 1).all()
    assert steps.sum() > 50_000


@pytest.mark.parametrize("radius", [0, 100])
def test_a_terminal_sends_its_share(hexshift, radius):
    flags = ["--hot-share", 0.4, "--hot-radius", radius, "--hot-at", "-33.9,179.9999"]
    minute = rows(hexshift, "-n", 10_000, "--duration", "60s", *flags)
    metres = metres_from(minute, (-33.9, 179.9999))
    assert (metres < radius + 0.2).sum() == 4000
    assert metres[metres < 1000].max() >= 0.9 * radius
    assert minute.timestamp.dt.floor("min").nunique() == 1


def test_retries_only_repeat_rows(hexshift):
    retried = rows(hexshift, "-n", 5000, "--retries", 0.1)
    assert len(retried) == 5500
    assert retried.drop_duplicates(ignore_index=True).equals(rows(hexshift, "-n", 5000))


def test_ships_reach_the_whole_globe(hexshift):
    ships = rows(hexshift, "-n", 20_000, "--shape", "ships")
    points = zip(ships.latitude, ships.longitude, strict=True)
    assert len({h3.latlng_to_cell(lat, lon, 0) for lat, lon in points}) > 100
    assert ships.longitude.min() < -179 and ships.longitude.max() > 179


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_every_format_holds_the_same_rows(hexshift, tmp_path, extension):
    path = tmp_path / f"it's.{extension}"
    hexshift("generate", "-n", 3000, "--output", path)
    table = pd.read_json(path, lines=True) if extension == "jsonl" else pd.read_parquet(path)
    expected = rows(hexshift, "-n", 3000)
    table["timestamp"] = table.timestamp.astype(expected.timestamp.dtype)
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-12)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--centre", "95,0"], "LAT,LON"),
        (["--centre", "52.5"], "LAT,LON"),
        (["--shape", "planes"], "city or ships"),
        (["--hot-share", 40], "at most 1"),
        (["--hot-radius", 100], "--hot-share"),
        (["--assets", 0], "--assets"),
        (["--duration", 0], "--duration"),
        (["--output", "day.csv.gz"], "--format"),
    ],
)
def test_bad_flags_say_what_to_do(hexshift, tmp_path, flags, words):
    assert words in hexshift("generate", *flags, code=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
