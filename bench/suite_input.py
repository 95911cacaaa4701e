"""Files of many shapes: a whole `hexshift profile` at one resolution, beside DuckDB's bare scan."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from harness import (
    HEXSHIFT,
    Row,
    cached,
    generated,
    python_peer,
    require_same,
    scaled,
    time_process,
)
from input_peer import CASES


def folder_of(name: str, events: int) -> Path:
    def write(folder: Path) -> None:
        source = generated("parquet", events)
        time_process(python_peer("input_peer.py", "write", name, source, folder), runs=1)

    return cached(f"input-{events}-{re.sub(r'[^0-9A-Za-z]+', '-', name)}", write)


def run() -> Iterator[Row]:
    for name, case in CASES.items():
        events = scaled(case.events)
        folder = folder_of(name, events)
        command = [HEXSHIFT, "profile", folder, "--resolutions", 7, "--json"]
        ours = time_process(command, runs=5, codes=(0, 3))
        scan = time_process(python_peer("input_peer.py", "scan", name, folder), runs=1)
        rows, seconds = scan.output.split()
        require_same("DuckDB", json.loads(ours.output)["events"], int(rows))
        peers = {"DuckDB, reading only": float(seconds)}
        yield Row(f"{name}, {events:,} events", ours.seconds, peers, 1 / 1.3)
