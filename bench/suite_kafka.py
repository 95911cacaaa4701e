"""`produce`, `profile` and `consume` against a real broker, and the delay from produce to state.

The broker and Valkey share this machine's cores with whatever is timed.
"""

import csv
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import (
    BENCH,
    HEXSHIFT,
    Row,
    cached,
    generated,
    program,
    python_peer,
    require_same,
    scaled,
    time_process,
)

sys.path.append(str(BENCH.parent / "tests"))
from support.kafka import Broker, Topic
from support.processes import Running
from support.valkey import Server

PARTITIONS = 6
LIVE_RATE = 20_000
TRAFFIC = ["--duration", "1h", "--start", "2026-03-02T07:00:00Z", "--retries", 0.05]


def hexshift(*arguments: object) -> str:
    return time_process([HEXSHIFT, *arguments], runs=1).output


def rate_row(work: str, count: int, ours_s: float, peer: str, peer_s: float, target: float) -> Row:
    peers = {peer: count / peer_s}
    return Row(work, count / ours_s, peers, target, "events/s", higher_is_better=True)


def filled(broker: Broker, path: Path) -> Topic:
    topic = broker.topic(PARTITIONS)
    hexshift("produce", path, *topic.flags, "--resolution", 7)
    return topic


def write_prepared(topic: Topic, path: Path) -> None:
    with path.open("wb") as file:
        for record in topic.read():
            event_id = dict(record.headers())["event_id"]
            file.write(b"%s\t%s\t%s\n" % (record.key(), event_id, record.value()))


def produce_and_profile(broker: Broker) -> Iterator[Row]:
    path = generated("csv", scaled(2_000_000), *TRAFFIC)
    full = filled(broker, path)
    count = sum(full.ends())
    prepared = cached(f"{path.stem}.records", lambda to: write_prepared(full, to))

    ours_topic, bare_topic = broker.topic(PARTITIONS), broker.topic(PARTITIONS)
    bare = time_process([program("kafka_bare"), "write", broker.address, bare_topic.name, prepared])
    ours = time_process([HEXSHIFT, "produce", path, *ours_topic.flags, "--resolution", 7])
    for topic in (ours_topic, bare_topic):
        runs = sum(topic.ends()) // count
        require_same("the write loop", [end * runs for end in full.ends()], topic.ends())
    work = f"Produce {count:,} events from CSV"
    yield rate_row(work, count, ours.seconds, "bare write loop", bare.seconds, 0.7)
    writing_s = bare.seconds

    bare = time_process([program("kafka_bare"), "read", broker.address, full.name, PARTITIONS])
    ours = time_process([HEXSHIFT, "profile", *full.flags, "--json"], codes=(0, 3))
    require_same("the read loop", json.loads(ours.output)["events"], int(bare.output))
    work = f"Profile {count:,} events from a topic"
    yield rate_row(work, count, ours.seconds, "bare read loop", bare.seconds, 0.7)

    relayed = broker.topic(PARTITIONS)
    relay = [HEXSHIFT, "produce", "--from", full.name, *relayed.flags, "--resolution", 7, "-e"]
    ours = time_process(relay, runs=1)
    require_same("the relay's source", relayed.ends(), full.ends())
    work = f"Relay {count:,} events to another topic"
    yield rate_row(work, count, ours.seconds, "both bare loops", bare.seconds + writing_s, 0.7)


def consume(broker: Broker, server: Server) -> Iterator[Row]:
    topic = filled(broker, generated("csv", scaled(300_000), *TRAFFIC))
    count, store = sum(topic.ends()), ["--store", server.url]

    def start_afresh() -> None:
        server.flush()
        hexshift("init", *store, "--resolution", 7)

    command = [HEXSHIFT, "consume", *topic.flags, "-G", topic.name, *store, "--until-end"]
    ours = time_process(command, before=start_afresh)
    cells = map(json.loads, hexshift("state", "export", "--counts", *store).splitlines())
    counts = {cell["key"]: cell["event_count"] for cell in cells}
    peer = python_peer(
        "kafka_python_consumer.py", broker.address, topic.name, "py", server.port, count
    )
    theirs = time_process(peer, runs=1, before=server.flush)
    require_same("the Python consumer", counts, json.loads(theirs.output))
    work = f"Consume {count:,} events from a topic into Valkey"
    yield rate_row(work, count, ours.seconds, "Python consumer", theirs.seconds, 5)


def delay(broker: Broker, server: Server) -> Iterator[Row]:
    path = generated("csv", 2_000_000, *TRAFFIC)
    with path.open() as file:
        rows = itertools.islice(csv.DictReader(file), 200)
        places = [row[name] for row in rows for name in ("latitude", "longitude")]
    topic, store = broker.topic(PARTITIONS), ["--store", server.url]
    server.flush()
    hexshift("init", *store, "--resolution", 7)
    with (
        Running(HEXSHIFT, "consume", *topic.flags, "-G", topic.name, *store) as consumer,
        Running(HEXSHIFT, "produce", path, *topic.flags, *store, "--max-rate", LIVE_RATE),
        Running(
            program("kafka_delay"), broker.address, topic.name, server.url, 8, *places
        ) as probes,
    ):
        consumer.wait_for(lambda: sum(topic.committed(topic.name)) > LIVE_RATE, "it has warmed up")
        steady_from = time.time()
        time.sleep(4)
        moving_from = time.time()
        hexshift("migrate", "start", "--to", 8, *store)
        subprocess.run(
            [HEXSHIFT, "migrate", "run", "--soak", "200ms", *store], check=True, capture_output=True
        )
        moving_until = time.time()
        probes.stop()
        samples = [tuple(map(float, line.split())) for line in probes.stdout.splitlines()]
    for phase, begin, end in [
        ("before", steady_from, moving_from),
        ("during", moving_from, moving_until),
    ]:
        delays_ms = sorted(seconds * 1000 for sent, seconds in samples if begin <= sent < end)
        for name, share in [("p50", 0.5), ("p99", 0.99), ("worst", 1)]:
            yield Row(
                f"Produce to state {phase} a migration, {name}",
                delays_ms[min(int(share * len(delays_ms)), len(delays_ms) - 1)],
                unit="ms",
                note=f"{len(delays_ms)} probes among {LIVE_RATE:,} events/s",
            )


def cutover(broker: Broker, server: Server) -> Iterator[Row]:
    """From the start of a command that moves the only region, to the first record keyed anew."""
    path = generated("csv", 200_000, "--hot-share", 1)
    topic, store = broker.topic(PARTITIONS), ["--store", server.url]
    server.flush()
    hexshift("init", *store, "--resolution", 7)
    hexshift("consume", path, *store)
    hexshift("migrate", "start", "--to", 8, *store)
    steps = [(["run", "--soak", "0"], b"8:"), (["rollback", "--all"], b"7:")] * 4
    begun_ms = []
    pace = ["--restamp", "--max-rate", 1000]
    with Running(HEXSHIFT, "produce", path, *topic.flags, *store, *pace) as producer:
        producer.wait_for(lambda: sum(topic.ends()), "it writes")
        for step, _ in steps:
            begun_ms.append(time.time() * 1000)
            hexshift("migrate", *step, *store)
            time.sleep(1.13)  # out of step with the polls
    sent = [(record.timestamp()[1], record.key()[:2]) for record in topic.read()]
    delays_ms = [
        min(at for at, key in sent if at > begun and key == prefix) - begun
        for begun, (_, prefix) in zip(begun_ms, steps, strict=True)
    ]
    yield Row("A producer follows a cutover, worst of 8", max(delays_ms), unit="ms", limit=1000)


def run() -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder) / "kafka", jvm_options=[]) as broker,
        Server(Path(folder) / "valkey") as server,
    ):
        yield from produce_and_profile(broker)
        yield from consume(broker, server)
        yield from delay(broker, server)
        yield from cutover(broker, server)
