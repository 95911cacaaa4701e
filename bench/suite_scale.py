"""Each command and library call at three sizes, to show that time grows no faster than the job.

The traffic is a week of ships round the globe, with a tenth of it at one point. A row's figure is
the cost of an event at the largest size over its cost at a million.
"""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import (
    BENCH,
    DATA,
    HEXSHIFT,
    Row,
    generated,
    program,
    progress,
    python_peer,
    require_same,
    scaled,
    time_process,
)

sys.path.append(str(BENCH.parent / "tests"))
from support.kafka import Broker

MILLION = 1_000_000
LARGEST = scaled(10 * MILLION)
# Where every event is kept, by a broker or as text in memory, one machine's job ends sooner.
LARGEST_KEPT = min(LARGEST, 10 * MILLION)
MOST_GROWTH = 1.5
FROM, TO = 2, 3

Timings = Iterator[tuple[str, float]]


def traffic(events: int) -> Path:
    flags = ["--shape", "ships", "--duration", "7d", "--hot-share", 0.1, "--seed", 7]
    return generated("parquet", events, *flags)


def command(name: str, *arguments: object, label: str = "") -> tuple[str, float]:
    words = [HEXSHIFT, *name.split(), *arguments]
    codes = (0, 3) if name == "profile" else (0,)
    return f"{name} {label}".strip(), time_process(
        words, runs=1, codes=codes, keep_output=False
    ).seconds


def file_commands(events: int, folder: Path) -> Timings:
    file, store = traffic(events), ["--store", folder / "store"]
    yield command("generate", "--events", events, "--shape", "ships")
    yield command("key", file, "--resolution", 9)
    yield command("profile", file, "--resolutions", "2-7")
    page = ["--partitions", 24, "--html", folder / "page.html"]
    yield command("profile", file, "--resolutions", "2-7", *page, label="--partitions --html")
    yield command("init", *store, "--resolution", FROM)
    yield command("consume", file, *store)
    yield command("migrate plan", *store, "--to", TO)
    yield command("migrate start", *store, "--to", TO)
    yield command("migrate run", *store)
    yield command("migrate status", *store)
    yield command("layout export", *store)
    yield command("migrate rollback", *store, "--all")
    command("migrate run", *store)
    yield command("migrate finish", *store)
    yield command("verify", file, *store)
    yield command("recount", file, *store)
    yield command("state export", *store)


def backup_commands(events: int, folder: Path) -> Timings:
    file, backup = traffic(events), folder / "backup.jsonl"
    first, copy = ["--store", folder / "first"], ["--store", folder / "copy"]
    yield command("rehearse", file, "--from", FROM, "--to", TO, "--events", events)
    for store in (first, copy):
        command("init", *store, "--resolution", FROM)
    command("consume", file, *first)
    export = time_process([HEXSHIFT, "state", "export", "--full", *first], runs=1)
    backup.write_text(export.output)
    yield "state export --full", export.seconds
    yield command("state import", backup, *copy)
    yield command("state get", json.loads(export.output.partition("\n")[0])["key"], *copy)


def topic_commands(broker: Broker, events: int, folder: Path) -> Timings:
    topic, relayed, store = broker.topic(6), broker.topic(6), ["--store", folder / "store"]
    command("init", *store, "--resolution", FROM)
    yield command("produce", traffic(events), *topic.flags, *store)
    relay = ["--from", topic.name, *relayed.flags, "-G", relayed.name, "-e"]
    yield command("produce", *relay, *store, label="--from")
    yield command("profile", *topic.flags, "--resolutions", "2-7", label="-t")
    yield command("consume", *topic.flags, "-G", topic.name, "-e", *store, label="-t")
    yield command("verify", *topic.flags, *store, label="-t")


def calls(runner: list[object], with_store: bool, events: int, folder: Path) -> Timings:
    words = [*runner, traffic(events), *([folder] if with_store else [])]
    figures = json.loads(time_process(words, runs=1).output)
    require_same("the number of events", figures["events"], events)
    yield from figures["seconds"].items()


def measure(interface: str, paths: Callable[[int, Path], Timings], largest: int) -> Iterator[Row]:
    seconds: dict[str, dict[int, float]] = defaultdict(dict)
    for events in sorted({1000, MILLION, largest}):
        traffic(events)
        progress(f"{interface}: {events:,} events")
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            for name, spent in paths(events, Path(folder)):
                seconds[name][events] = spent
    for name, by_size in seconds.items():
        growth = by_size[largest] / largest / (by_size[MILLION] / MILLION)
        note = "; ".join(f"{events:,} in {spent:.3g} s" for events, spent in by_size.items())
        yield Row(f"{interface}: {name}", growth, unit="x", limit=MOST_GROWTH, note=note)


def run() -> Iterator[Row]:
    yield from measure("Command", file_commands, LARGEST)
    yield from measure("Command", backup_commands, LARGEST_KEPT)
    runners: dict[str, list[object]] = {"C": [program("calls")], "Python": python_peer("calls.py")}
    for interface, runner in runners.items():
        yield from measure(interface, partial(calls, runner, False), LARGEST)
        yield from measure(interface, partial(calls, runner, True), LARGEST_KEPT)
    with (
        tempfile.TemporaryDirectory(dir=DATA) as folder,
        Broker(Path(folder), jvm_options=[]) as broker,
    ):
        yield from measure("Command", partial(topic_commands, broker), LARGEST_KEPT)
