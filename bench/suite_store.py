"""Consuming and migrating on each store, with durable settings."""

import json
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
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
SPARSE_EVENTS = EVENTS // 10
PEER = "one script call an event"
MIGRATIONS = 5  # one is a few dozen batches, and its share varies by several points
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


def traffic(events: int, shape: str = "city") -> Path:
    if shape == "ships":
        return generated("csv", events, "--shape", shape, "--retries", 0.05)
    return generated("csv", events, "--duration", "10m", "--retries", 0.05)


def consume(store: Store, file: Path, resolution: int) -> float:
    """The seconds that the whole command takes."""
    command = [HEXSHIFT, "consume", file, "--store", store.location]
    return time_process(command, runs=5, before=lambda: store.reset(resolution)).seconds


def per_event(store: Store, file: Path, resolution: int) -> tuple[float, float]:
    """The peer's distinct events a second once it has read the file, and its whole time."""
    store.reset(resolution)
    store.run("consume", file)
    ours = store.counts()
    (server,) = store.servers
    timing = time_process([program("per_event"), server.port, file, resolution], before=store.empty)
    seconds, admitted = timing.output.split()
    keys = server.client.keys(f"{resolution}:*")
    counts = server.client.pipeline(transaction=False)
    for key in keys:
        counts.hget(key, "event_count")
    theirs = {key.decode(): int(count) for key, count in zip(keys, counts.execute(), strict=True)}
    require_same("one script call an event", ours, theirs)
    return int(admitted) / float(seconds), timing.seconds


def rate_row(work: str, ours: float, peers: dict[str, float], target: float, note: str = "") -> Row:
    return Row(work, ours, peers, target, "events/s", higher_is_better=True, note=note)


def consuming(lmdb: Store, valkey: Store, cluster: Store) -> Iterator[Row]:
    # Nearly each of the ships' events has a cell of its own, so a batch has nothing to gather.
    cases = (("city", 7, EVENTS), ("city", 9, EVENTS), ("ships", 9, SPARSE_EVENTS))
    for shape, resolution, events in cases:
        file, stores = traffic(events, shape), (lmdb, valkey, cluster)
        on_lmdb, on_valkey, on_cluster = (events / consume(s, file, resolution) for s in stores)
        counts = lmdb.counts()
        for store in (valkey, cluster):
            require_same(store.name, counts, store.counts())
        peer_events = min(events, PEER_EVENTS)
        peer = {PEER: per_event(valkey, traffic(peer_events, shape), resolution)[0]}
        cells = f"{events:,} events in {len(counts):,} cells"
        note = (
            f"the peer is timed on {peer_events:,} events; a cluster of three on the same cores "
            f"{on_cluster:,.0f} events/s"
        )
        yield rate_row(f"consume into Valkey, {cells}", on_valkey, peer, 5, note)
        yield rate_row(f"consume into LMDB, {cells}", on_lmdb, {"into Valkey": on_valkey}, 1)
    tiny = traffic(1000)
    yield Row(
        "consume into Valkey, 1,000 events",
        consume(valkey, tiny, 7),
        {PEER: per_event(valkey, tiny, 7)[1]},
        2,
        note="whole processes, both of which spend about half of it loading libraries",
    )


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
    runs = []
    for _ in range(MIGRATIONS):
        load = from_scratch(store, "load")
        steady = from_scratch(store, "steady", int(load["total"]))
        runs.append((100 * steady["seconds"] / load["seconds"], load))
    runs.sort(key=lambda run: run[0])
    share, load = runs[MIGRATIONS // 2]
    rate = (load["total"] - EVENTS) / load["seconds"]
    yield Row(
        f"Throughput during a migration with no soaks, {store.name}",
        share,
        unit="%",
        higher_is_better=True,
        limit=80,
        note=f"the median of {MIGRATIONS}, from {runs[0][0]:.0f}% to {runs[-1][0]:.0f}%: "
        f"{rate:,.0f} events/s for {load['seconds']:.1f} s, against {100 * rate / share:,.0f} for "
        f"the same events without it, and {load['rate_after']:,.0f} once every region has moved",
    )


def waits(store: Store) -> Iterator[Row]:
    for resolution in (8, 11, 13):
        store.reset()
        wait = scenario(store, "wait", EVENTS, resolution)
        yield Row(
            f"Longest wait while {EVENTS:,} ids move from 7 to {resolution}, {store.name}",
            1000 * wait["longest"],
            unit="ms",
            limit=None if resolution > 11 else 50,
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
        for measure in (bytes_per_id, live_migration, waits, many_regions):
            for store in (lmdb, valkey):
                yield from measure(store)
