"""Runs the benchmark suites beside their peers, and prints one Markdown table.

Example: python bench/run.py profile
"""

import argparse
import importlib
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import BENCH, BUILD, SCALE, BenchError, Row, progress

HEADINGS = ("Work", "hexshift", "Fastest peer", "Ratio", "Target", "Met", "Notes")


def first_line(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, cwd=BENCH)
    return done.stdout.partition("\n")[0] or "unknown"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    compiled = json.loads((BUILD / "compile_commands.json").read_text())
    return "\n".join(
        [
            f"- CPU: {model[1] if model else platform.machine()}, "
            f"{len(os.sched_getaffinity(0))} cores",
            f"- Compiler: {first_line(compiled[0]['command'].split()[0], '--version')}",
            f"- Commit: {first_line('git', 'describe', '--always', '--dirty')}",
            *([f"- Inputs scaled by {SCALE:g}"] if SCALE != 1 else []),
        ]
    )


def figure(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 999.5 else f"{value:.3g} {unit}"


def cells_of(row: Row) -> list[str]:
    peers = {name: f"{name} {figure(value, row.unit)}" for name, value in row.peers.items()}
    best = peers.pop(row.best_peer) if row.best_peer else ""
    target = f"{row.target:.3g}x" if row.target else ""
    if row.limit is not None:
        target = f"at {'least' if row.higher_is_better else 'most'} {figure(row.limit, row.unit)}"
    return [
        row.work,
        figure(row.ours, row.unit),
        best,
        f"{row.ratio:,.2f}x" if row.ratio else "",
        target,
        {True: "yes", False: "NO", None: ""}[row.met],
        "; ".join(filter(None, [row.note, *peers.values()])),
    ]


def table(rows: Sequence[Row]) -> str:
    lines = [list(HEADINGS), *map(cells_of, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    widths[-1] = len(HEADINGS[-1])
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def main() -> int:
    known = sorted(path.stem.removeprefix("suite_") for path in BENCH.glob("suite_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(known)}")
    names = parser.parse_args().suites or known
    if unknown := set(names) - set(known):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(known)}")

    rows: list[Row] = []
    failed = False
    for name in names:
        try:
            for row in importlib.import_module(f"suite_{name}").run():
                progress(f"{name}: {'  '.join(filter(None, cells_of(row)))}")
                rows.append(row)
        except BenchError as error:
            progress(f"{name} failed: {error}")
            failed = True
    print(f"{describe_machine()}\n\n{table(rows)}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
