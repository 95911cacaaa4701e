"""The Python package against polars-h3 and h3-py, on the same data in the same process."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from harness import BenchError, Row, generated, require_same, scaled, time_call

RESOLUTIONS = range(4, 11)
Figures = list[tuple[int, str, float, float]]


def compare(
    work: str,
    count: int,
    target: float,
    ours: Callable[[], Any],
    peer: str,
    theirs: Callable[[], Any],
) -> Row:
    """Times both in nanoseconds an event, and checks that they gave the same."""
    results: dict[str, Any] = {}

    def timed(name: str, call: Callable[[], Any], runs: int) -> float:
        def run() -> None:
            results[name] = None
            results[name] = call()

        return time_call(run, runs=runs).seconds / count * 1e9

    row = Row(
        f"{work}, {count:,} events",
        timed("ours", ours, 5),
        {peer: timed(peer, theirs, 3)},
        target,
        "ns",
    )
    require_same(
        peer, *(each if isinstance(each, list) else each.to_list() for each in results.values())
    )
    return row


def our_figures(sample: Any, window_seconds: float) -> Figures:
    import hexshift

    return [
        (row.active_cells, row.hottest_cell, round(row.hottest_rate, 6), round(row.p99_rate, 6))
        for row in hexshift.profile(sample, window_seconds)
    ]


def polars_figures(frame: Any) -> Figures:
    import polars as pl
    import polars_h3

    window = (pl.col("timestamp").dt.epoch("s") // 60).alias("window")
    peak = pl.col("len")
    queries = [
        frame.lazy()
        .group_by(polars_h3.latlng_to_cell("latitude", "longitude", each).alias("cell"), window)
        .len()
        .group_by("cell")
        .agg(peak.max())
        .sort("len", "cell", descending=[True, False])
        .select(
            cells=pl.len(), cell=pl.first("cell"), most=peak.first(), p99=peak.get(pl.len() // 100)
        )
        for each in RESOLUTIONS
    ]
    return [
        (cells, f"{cell:x}", round(most / 60, 6), round(p99 / 60, 6))
        for cells, cell, most, p99 in (table.row(0) for table in pl.collect_all(queries))
    ]


def counter_figures(pairs: list[tuple[float, float]]) -> Figures:
    from h3 import latlng_to_cell

    figures = []
    for each in RESOLUTIONS:
        counts = Counter(latlng_to_cell(lat, lon, each) for lat, lon in pairs)
        ranked = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
        most, p99 = ranked[0][1], ranked[len(ranked) // 100][1]
        figures.append((len(ranked), ranked[0][0], round(most / 60, 6), round(p99 / 60, 6)))
    return figures


def polars_keys(frame: Any) -> Any:
    import polars as pl
    import polars_h3

    cell = polars_h3.latlng_to_cell("latitude", "longitude", 8, return_dtype=pl.Utf8)
    return frame.lazy().select(pl.lit("8:") + cell).collect().to_series()


def frame_of(events: int, *flags: object) -> Any:
    import polars as pl

    path = generated("parquet", events, *flags)
    return pl.read_parquet(path, columns=["timestamp", "latitude", "longitude"])


def compare_frame(frame: Any, what: str) -> Iterator[Row]:
    import hexshift

    yield compare(
        f"Python: profile of {what}",
        len(frame),
        20,
        lambda: our_figures(frame, 60),
        "polars-h3",
        lambda: polars_figures(frame),
    )
    yield compare(
        f"Python: keys of {what}",
        len(frame),
        15,
        lambda: hexshift.partition_keys(frame, 8),
        "polars-h3",
        lambda: polars_keys(frame),
    )


def measure() -> Iterator[Row]:
    from h3 import latlng_to_cell
    from hexshift import partition_key

    frame = frame_of(scaled(4_000_000), "--duration", "1h")
    pairs = frame.select("latitude", "longitude").head(scaled(300_000)).rows()
    yield from compare_frame(frame, "a DataFrame")
    yield from compare_frame(frame_of(20_000, "--duration", "1h"), "a DataFrame")
    for events in (scaled(1_000_000), 20_000):
        yield from compare_frame(frame_of(events, "--shape", "ships"), "a DataFrame of ships")
    yield compare(
        "Python: profile of a list of tuples",
        len(pairs),
        30,
        lambda: our_figures(pairs, 60),
        "Counter over h3-py",
        lambda: counter_figures(pairs),
    )
    yield compare(
        "Python: one key a call",
        len(pairs),
        2,
        lambda: [partition_key(lat, lon, 8) for lat, lon in pairs],
        "h3-py",
        lambda: [f"8:{latlng_to_cell(lat, lon, 8)}".encode() for lat, lon in pairs],
    )


def run() -> Iterator[Row]:
    """In a process of its own, so that its data does not count in other suites' peak memory."""
    done = subprocess.run([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise BenchError("the measuring process failed")
    return (Row(**json.loads(line)) for line in done.stdout.splitlines())


if __name__ == "__main__":
    for measured in measure():
        print(json.dumps(asdict(measured)), flush=True)
