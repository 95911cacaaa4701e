"""Runs `consume` and `watch` on a live topic for some minutes, through a migration.

It fails unless their memory is flat in the last half, ids expire, and every event is counted once.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import BENCH, HEXSHIFT, BenchError, progress, require_same, time_process

sys.path.append(str(BENCH.parent / "tests"))
from support.kafka import Broker, Topic
from support.processes import Running
from support.valkey import Server

RATE = 5_000
RETRIES = 0.05
RETRY_WINDOW_S = 10
SAMPLES = 40
MIGRATION_SAMPLE = SAMPLES // 4
MB = 1e6

Sample = dict[str, float]


def hexshift(*arguments: object) -> str:
    return time_process([HEXSHIFT, *arguments], runs=1).output


def resident_mb(command: Running) -> float:
    """Without mapped files, whose pages belong to the system's cache."""
    if (code := command.process.poll()) is not None:
        raise BenchError(f"a command has exited with {code}:\n{command.stderr}")
    status = Path(f"/proc/{command.process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / MB


def total(store: object, field: str) -> int:
    lines = hexshift("state", "export", "--counts", "--store", store).splitlines()
    return sum(json.loads(line)[field] for line in lines)


def migrate(store: object) -> None:
    for step in (["start", "--to", "8"], ["run", "--soak", "0"], ["finish"]):
        hexshift("migrate", *step, "--store", store)


def start_traffic(running: ExitStack, topic: Topic, store: str, seconds: int) -> Running:
    fleet = ["--events", RATE * seconds, "--duration", f"{seconds}s", "--retries", RETRIES]
    generate = [str(HEXSHIFT), "generate", *map(str, fleet)]
    rows = running.enter_context(subprocess.Popen(generate, stdout=subprocess.PIPE)).stdout
    pace = ["--restamp", "--max-rate", RATE * (1 + RETRIES)]
    command = [HEXSHIFT, "produce", "-", *topic.flags, "--store", store, *pace]
    return running.enter_context(Running(*command, stdin=rows))


def check_counts(topic: Topic, stores: dict[str, str], watcher: Running, events: int) -> None:
    def watched() -> float:
        return float(sum(n for name, n in watcher.metrics().items() if "events_total" in name))

    watcher.wait_for(lambda: watched() >= sum(topic.ends()), "it has seen every record")
    require_same("the topic's length", watched(), sum(topic.ends()))
    for name, store in stores.items():
        watcher.wait_for(lambda name=name: topic.committed(name) == topic.ends(), "lag is 0")
        require_same(f"the number of events for {name}", total(store, "event_count"), events)
        hexshift("verify", *topic.flags, "--store", store)
        cells = map(json.loads, hexshift("state", "export", "--store", store).splitlines())
        if (held := sum(len(cell["dedup_keys"]) for cell in cells)) > 3 * RETRY_WINDOW_S * RATE:
            raise BenchError(f"{name} still holds {held:,} ids")


def soak(running: ExitStack, folder: Path, seconds: int) -> list[Sample]:
    topic = running.enter_context(Broker(folder / "kafka")).topic(6)
    server = running.enter_context(Server(folder / "valkey"))
    stores = {"Valkey": server.url, "LMDB": str(folder / "state")}
    commands = {}
    for name, store in stores.items():
        hexshift(
            "init", "--store", store, "--resolution", 7, "--retry-window", f"{RETRY_WINDOW_S}s"
        )
        consume = Running(
            HEXSHIFT, "consume", *topic.flags, "-G", name, "--store", store, "--listen", 0
        )
        commands[f"consume, {name}"] = running.enter_context(consume)
    watch = Running(HEXSHIFT, "watch", *topic.flags, "-G", "LMDB", "--listen", 0, "--window", "12s")
    commands["watch"] = running.enter_context(watch)
    watch.metrics()
    producer = start_traffic(running, topic, server.url, seconds)

    samples: list[Sample] = []
    begun = time.monotonic()
    for number in range(1, SAMPLES + 1):
        time.sleep(max(begun + seconds * number / SAMPLES - time.monotonic(), 0))
        sample = {name: resident_mb(command) for name, command in commands.items()}
        sample["Valkey store"] = server.client.info("memory")["used_memory"] / MB
        sample["LMDB store"] = (folder / "state" / "data.mdb").stat().st_size / MB
        for command in commands.values():
            command.metrics()
        samples.append(sample)
        if number == 1:
            print("minute" + "".join(f"{name:>17}" for name in sample), " (MB)")
        if number % (SAMPLES // 10) == 0:
            row = "".join(f"{size:17.1f}" for size in sample.values())
            print(f"{(time.monotonic() - begun) / 60:6.1f}{row}", flush=True)
        if number == MIGRATION_SAMPLE:
            progress("migrating both stores from resolution 7 to 8")
            for store in stores.values():
                migrate(store)
            if time.monotonic() - begun > seconds * 0.6:
                raise BenchError("the migration left no time to measure; soak for longer")
    producer.process.wait()
    producer.wait()
    check_counts(topic, stores, watch, RATE * seconds)
    return [{name: sample[name] for name in commands} for sample in samples]


def check_flat(samples: list[Sample]) -> None:
    """The last quarter may peak 10% and 1 MB above the one before."""
    third, last = samples[SAMPLES // 2 : SAMPLES * 3 // 4], samples[SAMPLES * 3 // 4 :]
    for name in samples[0]:
        before, after = (max(sample[name] for sample in part) for part in (third, last))
        if after > 1.1 * before + 1:
            raise BenchError(f"{name} grew from {before:.1f} MB to {after:.1f} MB")


def main() -> None:
    seconds = round(float(sys.argv[1]) * 60)
    try:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
            check_flat(soak(running, Path(folder), seconds))
    except BenchError as error:
        sys.exit(f"soak: {error}")
    print(f"Memory is flat, and each store counted {RATE * seconds:,} events once.")


if __name__ == "__main__":
    main()
