import copy
import dataclasses
import html
import json
import mmap
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import hexshift as hs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hexshift import ResolutionProfile
from support.positions import figures, pairs, traffic
from support.signals import interrupted_after

EVENTS = traffic(40_000)
POSITIONS = {"lat": EVENTS["lat"], "lon": EVENTS["lon"]}
TIMES = EVENTS["time"]


def rows(profile):
    return [dataclasses.astuple(row)[1:5] for row in profile]


@pytest.fixture(scope="module")
def recount():
    return [pytest.approx(figures(EVENTS, resolution)) for resolution in (6, 9)]


def test_a_list_of_pairs_is_one_window():
    found = hs.profile(pairs(EVENTS), 10)
    assert [row.resolution for row in found] == list(range(4, 11))
    assert rows(found) == [pytest.approx(figures(POSITIONS, each, 10)) for each in range(4, 11)]
    assert [row.fits for row in found] == [row.hottest_rate <= 900 for row in found]
    assert hs.choose(found) == hs.choose(found[::-1]) == found.chosen == 7
    assert found == hs.profile(iter(pairs(EVENTS)), window_seconds=10.0) == copy.deepcopy(found)
    assert rows(hs.profile(pairs(EVENTS), 3600, [8])) == [
        pytest.approx(figures(POSITIONS, 8, 3600))
    ]
    with pytest.raises(dataclasses.FrozenInstanceError):
        found[0].fits = True


def test_limits_are_keywords():
    assert hs.choose(hs.profile(pairs(EVENTS), 10, capacity=10_000, utilisation=0.5)) == 4
    assert not hs.profile(pairs(EVENTS), 10, [10], max_cells=100)[0].fits


def test_choosing_from_plain_rows():
    plain = [
        ResolutionProfile(6, 900, "a", 14_000, 9000, False),
        ResolutionProfile(7, 6000, "b", 3200, 1500, False),
        ResolutionProfile(8, 40_000, "c", 900, 300, True),
    ]
    assert hs.choose(plain) == 8
    with pytest.raises(ValueError):
        hs.choose([])


def test_a_point_source_needs_a_second_component():
    found = hs.profile([(52.52, 13.40)] * 20_000, 10)
    assert found.chosen is None
    for profiles in (found, list(found)):
        with pytest.raises(ValueError, match="second component"):
            hs.choose(profiles)


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda events: pa.table(events).to_reader(777),
        lambda events: pd.DataFrame(events).set_index("time").rename_axis(None),
        lambda events: pd.DataFrame(events).convert_dtypes(dtype_backend="pyarrow"),
        lambda events: pd.DataFrame(events).to_dict("records"),
        lambda events: duckdb.from_arrow(pa.table(events)),
    ],
)
def test_every_container_gives_the_peak_rates(make, recount):
    assert rows(hs.profile(make(EVENTS), resolutions=[6, 9])) == recount


@pytest.mark.parametrize(
    "times",
    [
        *(TIMES.astype(f"M8[{unit}]") for unit in ["m", "s", "us", "ns"]),
        *(pa.array(TIMES).cast(pa.timestamp(unit, "+05:45")) for unit in ["s", "ms", "us", "ns"]),
        pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("Asia/Kathmandu"),
        pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("America/Chicago").astype(str),
        pl.Series(TIMES).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin"),
        TIMES.astype(int),
        TIMES.astype("M8[s]").astype("i8").astype("u4"),
        TIMES.astype(int) / 1000 + 0.999,
        TIMES.tolist(),
    ],
)
def test_every_unit_and_zone_gives_the_same_instants(times):
    expected = hs.profile({**POSITIONS, "time": TIMES.astype("M8[m]")}, resolutions=[7]).to_dict()
    found = hs.profile({**POSITIONS, "time": times}, resolutions=[7]).to_dict()
    assert found["resolutions"][0]["peak_time"] == expected["resolutions"][0]["peak_time"]
    assert found["resolutions"][0]["hottest_rate"] == pytest.approx(figures(EVENTS, 7)[2])


def test_a_late_date_settles_the_order_of_day_and_month():
    dates = ["01/02/2026 08:00"] * 39_999 + ["13/02/2026 08:00"]
    found = hs.profile({**POSITIONS, "time": dates}, resolutions=[0]).to_dict()
    assert found["resolutions"][0]["peak_time"].startswith("2026-02-01T08:00")
    with pytest.raises(hs.InputError, match="`date_order` dmy"):
        hs.profile({**POSITIONS, "time": dates[:1] * 40_000})


def test_missing_values_are_counted_not_hidden():
    frame = pd.DataFrame(EVENTS)
    frame.loc[:9, "lat"] = None
    frame.loc[10:11, "lon"] = 999
    frame.loc[20:29, "time"] = None
    with pytest.warns(UserWarning, match="no position: 10"):
        found, from_arrow = hs.profile(frame), hs.profile(pa.table(frame))
    assert (found.events, found.rejected) == (39_988, 12)
    assert found.to_dict() == from_arrow.to_dict()


def test_it_agrees_with_the_command(hexshift, tmp_path):
    frame = pl.DataFrame({**EVENTS, "lat": np.where(np.arange(40_000) % 2, EVENTS["lat"], 52.5)})
    frame = frame.with_columns(lon=pl.when(pl.col("lat") == 52.5).then(13.4).otherwise("lon"))
    frame.write_parquet(tmp_path / "events.parquet")
    flags = ["--capacity", 40, "--partitions", 12, "--partitioner", "crc32"]
    theirs = hexshift.json("profile", tmp_path / "events.parquet", *flags, code=3)
    ours = hs.profile(frame, capacity=40, partitions=12, partitioner="crc32").to_dict()
    assert ours["composite"]["buckets"]
    for member in ("events", "chosen", "resolutions", "composite"):
        assert ours[member] == theirs[member]


def test_real_buses(hexshift, samples):
    path = samples / "buses-austin-2015-03-08.csv"
    theirs = hexshift.json("profile", path)
    for frame in (pd.read_csv(path, float_precision="round_trip"), pl.read_csv(path)):
        assert hs.profile(frame).to_dict()["resolutions"] == theirs["resolutions"]


def test_another_column_salts_what_the_asset_cannot():
    events = {"lat": [52.5] * 600, "lon": [13.4] * 600, "vehicle_id": ["gate"] * 600}
    events["kind"] = [n % 50 for n in range(600)]
    assert hs.profile(events, 60, capacity=5).to_dict()["chatty_asset"]["name"] == "gate"
    composite = hs.profile(events, 60, capacity=5, salt_by="kind").to_dict()["composite"]
    assert (composite["by"], composite["by_asset"]) == ("kind", False)
    assert composite["hottest_rate"] <= 3.75
    with pytest.raises(hs.InputError, match="Give `salt_by` one of"):
        hs.profile(events, 60, salt_by="nope")


def test_cells_that_are_listed_later_are_the_same():
    profiler = hs.Profiler()
    profiler.add(EVENTS)
    at_once, later = profiler.result(), hs.profile(EVENTS)
    profiler.add(EVENTS)
    assert later.to_csv(9) == at_once.to_csv(9)
    assert later.to_html() == at_once.to_html()


def test_many_small_profiles_hold_little_memory():
    def mapped_bytes():
        return int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE

    before = mapped_bytes()
    kept = [hs.profile([(52.5, 13.4)] * 100, 60) for _ in range(200)]
    assert (mapped_bytes() - before) / len(kept) < 10e6


def test_reports():
    found = hs.profile(pd.DataFrame(EVENTS), resolutions=[7])
    assert found[0].hottest_cell in str(found)
    assert html.escape(found.to_html()) in found._repr_html_()
    assert len(json.loads(found.to_geojson())["features"]) == found[0].active_cells
    assert len(found.to_csv(7).splitlines()) == found[0].active_cells + 1


def test_partial_profiles_merge_exactly():
    table, total = pa.table(EVENTS), hs.Profiler()
    for start, length in [(30_000, 10_000), (0, 1), (1, 0), (1, 29_999)]:
        part = hs.Profiler()
        part.add(table.slice(start, length))
        total.merge(part.save())
    total.merge(hs.Profiler().save())
    expected = hs.profile(table).to_dict()["resolutions"]
    assert total.result().to_dict()["resolutions"] == expected

    saved = part.save()
    for damaged in (b"", saved[:40], saved[:-9] + saved[-1:]):
        with pytest.raises(hs.CorruptError):
            total.merge(damaged)
    with pytest.raises(hs.InputError):
        hs.Profiler(30).merge(saved)
    assert total.result().to_dict()["resolutions"] == expected


@pytest.mark.parametrize("rounded_share", [0.05, 0.5])
def test_merging_keeps_rounded_timestamps_apart_from_fine_ones(rounded_share):
    events = traffic(20_000, seconds=4 * 3600)
    rounded = np.random.default_rng(1).random(20_000) < rounded_share
    events["time"][rounded] = events["time"][rounded].astype("M8[h]")
    table, total = pa.table(events), hs.Profiler()
    for half in (0, 1):
        part = hs.Profiler()
        part.add(table.take(np.arange(half, 20_000, 2)))
        total.merge(part.save())
    merged, whole = total.result(), hs.profile(table)
    assert (merged, merged.warnings) == (whole, whole.warnings)
    assert any("too coarse" in warning for warning in merged.warnings)


def test_threads_share_a_profiler():
    profiler, table = hs.Profiler(), pa.table(EVENTS)

    def add(batch):
        profiler.add(batch)
        return profiler.result()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, table.to_batches(2000)))
    assert profiler.result() == hs.profile(table)


def endless():
    """Billions of rows, which all share one chunk's memory."""
    return pa.Table.from_batches([pa.record_batch(POSITIONS)] * 100_000)


def test_other_threads_and_ctrl_c_get_through():
    profiler, table, ticks = hs.Profiler(60), endless(), []
    ticker = threading.Timer(0.2, lambda: ticks.append(1))
    ticker.start()
    with interrupted_after(1), pytest.raises(KeyboardInterrupt):
        profiler.add(table)
    assert ticks
    with pytest.raises(hs.StateError, match="only partly added"):
        profiler.result()


def test_a_stream_that_fails_half_way_gives_no_result():
    def failing():
        yield from pairs(EVENTS) * 30
        raise OSError

    profiler = hs.Profiler(60)
    with pytest.raises(OSError):
        profiler.add(failing())
    with pytest.raises(hs.StateError, match="only partly added"):
        profiler.result()


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        ([], {"window_seconds": 1}, "no events"),
        ([(1, 2)], {}, "window_seconds"),
        ([(1, 2)], {"window_seconds": 0}, "above 0"),
        ([(1, 2)], {"window_seconds": 1, "capacity": 0}, "above 0"),
        ([(1, 2)], {"window_seconds": 1, "utilisation": 75}, "utilisation"),
        ([(1, 2)], {"window_seconds": 1, "resolutions": [16]}, "0 to 15"),
        ([(-122.4, 37.8)], {"window_seconds": 1}, "swapped"),
        (EVENTS, {"time": "when"}, 'no column "when"'),
    ],
)
def test_bad_input_names_the_cause(sample, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.profile(sample, **options)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="utilisation"):
        hs.profile(EVENTS, utilization=0.5)


def test_pandas_works_without_pyarrow():
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import hexshift, pandas
        frame = pandas.DataFrame({"lat": [1, None], "lon": 2.0, "asset": "a"}).convert_dtypes()
        print(hexshift.partition_keys(frame, 3).tolist(), hexshift.profile(frame, 1).events)
    """
    folder = Path(hs.__file__).parents[1]
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    assert printed == f"[{hs.partition_key(1, 2, 3).decode()!r}, <NA>] 1\n"
