"""`hexshift profile` at seven resolutions, as a whole process, beside the same table from peers."""

import json
from collections.abc import Iterator
from pathlib import Path

from harness import (
    HEXSHIFT,
    Row,
    Timing,
    generated,
    program,
    python_peer,
    require_same,
    scaled,
    time_process,
)
from profile_peers import PEERS

KINDS = {"parquet": "Parquet", "csv": "CSV", "jsonl": "JSON Lines"}
CASES = [("parquet", 4_000_000, 15), ("csv", 2_000_000, 5), ("jsonl", 2_000_000, 5)]

# Nearly every event of a ship has a cell of its own. Small files show the cost of starting.
CORNERS = [
    ("parquet", 2_000_000, "ships", 15),
    ("parquet", 1_000_000, "city", 15),
    ("parquet", 1_000, "city", 2),
    ("csv", 1_000, "city", 2),
]


def profile(path: Path, *flags: object) -> Timing:
    return time_process([HEXSHIFT, "profile", path, "--json", *flags], runs=5)


def peak_table(timing: Timing) -> list[str]:
    return [
        f"{row['resolution']},{row['active_cells']},{int(row['hottest_cell'], 16)},"
        f"{round(row['hottest_rate'] * 60)}"
        for row in json.loads(timing.output)["resolutions"]
    ]


def time_peers(path: Path, table: list[str], runs: int = 2) -> dict[str, float]:
    commands = {name: python_peer("profile_peers.py", name, path) for name in PEERS}
    commands["libh3 loop"] = [program("libh3_profile"), path]
    seconds = {}
    for name, command in commands.items():
        timing = time_process(command, runs=runs)
        require_same(name, table, timing.output.split())
        seconds[name] = timing.seconds
    return seconds


def run() -> Iterator[Row]:
    for extension, full_size, target in CASES:
        events = scaled(full_size)
        path = generated(extension, events)
        work = f"Profile, {events:,} events, {KINDS[extension]}"
        ours = profile(path)
        peers = time_peers(path, peak_table(ours))
        yield Row(work, ours.seconds, peers, target, note=f"at most {ours.peak_bytes / 1e6:.0f} MB")
        if extension == "parquet":
            partitioned = profile(path, "--partitions", 24)
            require_same("--partitions", peak_table(ours), peak_table(partitioned))
            without = {"hexshift without": ours.seconds}
            yield Row(f"{work}, with partitions", partitioned.seconds, without, 1 / 1.5)
        else:
            scan = time_process(python_peer("profile_peers.py", "scan", path), runs=1)
            scanned = {"DuckDB, reading only": float(scan.output)}
            yield Row(f"{work}, against a bare scan", ours.seconds, scanned, 1 / 1.3)
    for extension, full_size, shape, target in CORNERS:
        events = max(scaled(full_size), 1_000)
        path = generated(extension, events, "--shape", shape)
        ours = profile(path)
        peers = time_peers(path, peak_table(ours), runs=1 if shape == "ships" else 2)
        work = f"Profile, {events:,} events, {KINDS[extension]}, {shape}"
        note = f"at most {ours.peak_bytes / 1e6:.0f} MB"
        if full_size == 1_000:
            # The loop reads through hexshift's own source, so here it only times our start.
            note += f"; the libh3 loop on the same reader takes {peers.pop('libh3 loop'):.3f} s"
        yield Row(work, ours.seconds, peers, target, note=note)
