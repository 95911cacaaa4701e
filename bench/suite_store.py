"""Consuming and migrating on each store, with durable settings."""

import json
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import (
    BENCH,
    DATA,
    HEXSHIFT,
    Row,
    cached,
    generated,
    program,
    require_same,
    scaled,
    time_process,
)

sys.path.append(str(BENCH.parent / "tests"))
from support.valkey import Cluster, Server

EVENTS = scaled(1_000_000)
PEER_EVENTS = EVENTS // 4  # its rate does not rise with the size, and the whole would take long
LEAST_MIGRATING_S = 2  # a shorter migration is a few batches, so it is repeated
MIB = 1 << 20


@dataclass(frozen=True)
class Store:
    name: str
    location: str
    servers: tuple[Any, ...] = ()

    def run(self, *words: object) -> str:
        return time_process([HEXSHIFT, *words, "--store", self.location], runs=1).output

    def empty(self) -> None:
        for server in self.servers:
            server.flush()
        if not self.servers:
            shutil.rmtree(self.location, ignore_errors=True)

    def reset(self, resolution: int = 7) -> None:
        self.empty()
        self.run("init", "--resolution", resolution)

    def size_bytes(self) -> int:
        if not self.servers:
            return Path(self.location, "data.mdb").stat().st_size
        memories = [server.client.info("memory") for server in self.servers]
        return sum(each["used_memory"] - each["mem_not_counted_for_evict"] for each in memories)

    def counts(self) -> dict[str, int]:
        cells = map(json.loads, self.run("state", "export", "--counts").splitlines())
        return {cell["key"]: cell["event_count"] for cell in cells}


def consume(store: Store, file: Path, resolution: int) -> float:
    """Distinct events a second, for the whole command."""
    command = [HEXSHIFT, "consume", file, "--store", store.location]
    return EVENTS / time_process(command, before=lambda: store.reset(resolution)).seconds


def per_event(store: Store, resolution: int) -> float:
    file = generated("csv", PEER_EVENTS, "--duration", "10m", "--retries", 0.05)
    store.reset(resolution)
    store.run("consume", file)
    ours = store.counts()
    store.empty()
    (server,) = store.servers
    command = [program("per_event"), server.port, file, resolution]
    seconds, admitted = time_process(command, runs=1).output.split()
    keys = server.client.keys(f"{resolution}:*")
    theirs = {key.decode(): int(server("HGET", key, "event_count")) for key in keys}
    require_same("one script call an event", ours, theirs)
    return int(admitted) / float(seconds)


def rate_row(work: str, ours: float, peers: dict[str, float], target: float, note: str = "") -> Row:
    return Row(work, ours, peers, target, "events/s", higher_is_better=True, note=note)


def consuming(lmdb: Store, valkey: Store, cluster: Store) -> Iterator[Row]:
    file = generated("csv", EVENTS, "--duration", "10m", "--retries", 0.05)
    for resolution in (7, 9):
        stores = (lmdb, valkey, cluster)
        on_lmdb, on_valkey, on_cluster = (consume(each, file, resolution) for each in stores)
        counts = lmdb.counts()
        for store in (valkey, cluster):
            require_same(store.name, counts, store.counts())
        peer = {"one script call an event": per_event(valkey, resolution)}
        cells = f"{len(counts):,} cells"
        note = (
            f"the peer is timed on {PEER_EVENTS:,} events; a cluster of three on the same cores "
            f"{on_cluster:,.0f} events/s"
        )
        yield rate_row(f"consume into Valkey, {cells}", on_valkey, peer, 5, note)
        yield rate_row(f"consume into LMDB, {cells}", on_lmdb, {"into Valkey": on_valkey}, 1)


def with_uuids(source: Path, path: Path) -> None:
    with source.open() as rows, path.open("w") as out:
        out.write(next(rows))
        out.writelines(f"{uuid.uuid4()},{row.partition(',')[2]}" for row in rows)


def bytes_per_id(store: Store) -> Iterator[Row]:
    short = generated("csv", EVENTS, "--duration", "10m")
    files = {
        "short": short,
        "UUID": cached(f"uuids-{short.name}", lambda to: with_uuids(short, to)),
    }
    for kind, file in files.items():
        store.reset()
        before = store.size_bytes()
        store.run("consume", file)
        size = (store.size_bytes() - before) / EVENTS
        yield Row(f"Size of an id on {store.name}, {kind} ids", size, unit="bytes")


def scenario(store: Store, name: str, size: int, *more: int) -> dict[str, float]:
    timing = time_process([program("migration"), name, store.location, size, *more], runs=1)
    figures: dict[str, float] = json.loads(timing.output)
    require_same("the stored count", figures["sent"] or size, figures["stored"])
    return {**figures, "peak_bytes": timing.peak_bytes}


def from_scratch(store: Store, name: str, *more: int) -> dict[str, float]:
    store.reset()
    for server in store.servers:
        server.rewrite_log()  # or the run before would decide how many rewrites this one meets
    return scenario(store, name, EVENTS, *more)


def live_migration(store: Store) -> Iterator[Row]:
    """The hardest case: a consumer at its limit, and no soaks, which would only add rest.

    The steady rate is the old resolution's, so the lasting cost of finer cells counts against it.
    """
    events = seconds = steady_seconds = 0.0
    rates_after = []
    while seconds < LEAST_MIGRATING_S:
        load = from_scratch(store, "load")
        steady_seconds += from_scratch(store, "steady", int(load["total"]))["seconds"]
        seconds += load["seconds"]
        events += load["total"] - EVENTS
        rates_after.append(load["rate_after"])
    yield Row(
        f"Throughput during a migration with no soaks, {store.name}",
        100 * steady_seconds / seconds,
        unit="%",
        higher_is_better=True,
        limit=80,
        note=f"{events / seconds:,.0f} events/s for {seconds:.1f} s, against "
        f"{events / steady_seconds:,.0f} for the same events without it, and "
        f"{fmean(rates_after):,.0f} once every region has moved",
    )
    store.reset()
    wait = scenario(store, "wait", EVENTS)
    yield Row(
        f"Longest wait while a region with {EVENTS:,} ids moves, {store.name}",
        1000 * wait["longest"],
        unit="ms",
        limit=50,
        note=f"the move took {wait['seconds']:.1f} s",
    )


def many_regions(store: Store) -> Iterator[Row]:
    for regions in (scaled(10_000), scaled(100_000)):
        store.reset()
        events = int(scenario(store, "fill", regions)["stored"])
        move = scenario(store, "move", events)
        yield Row(
            f"Migrating {regions:,} regions, {store.name}",
            regions / move["seconds"],
            unit="regions/s",
            higher_is_better=True,
            note=f"the mover took at most {move['peak_bytes'] / MIB:,.0f} MiB, and the store holds "
            f"{store.size_bytes() / MIB:,.0f} MiB",
        )


def run() -> Iterator[Row]:
    DATA.mkdir(parents=True, exist_ok=True)
    # Not the system's temporary folder, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=DATA) as scratch, Server(Path(scratch, "one")) as server:
        lmdb = Store("LMDB", f"{scratch}/lmdb")
        valkey = Store("Valkey", server.url, (server,))
        with Cluster(Path(scratch, "cluster")) as nodes:
            yield from consuming(lmdb, valkey, Store("a cluster", nodes.url, tuple(nodes.nodes)))
        for measure in (bytes_per_id, live_migration, many_regions):
            for store in (lmdb, valkey):
                yield from measure(store)
