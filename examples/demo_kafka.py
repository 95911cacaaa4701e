"""The whole story on a real broker and a real Valkey. Usage: demo_kafka.py PATH/TO/hexshift"""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.kafka import QUICK_GROUP, Broker, Topic
from support.processes import Running
from support.valkey import Server

HEXSHIFT = str(Path(sys.argv[1]).resolve())
EVENTS, RATE = 150_000, 5000
CAPACITY = ["--capacity", 900]


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show(*arguments: object) -> list[str]:
    words = list(map(str, arguments))
    print("$ hexshift", *words, flush=True)
    return [HEXSHIFT, *words]


def run(*arguments: object) -> None:
    subprocess.run(show(*arguments), check=True)


def quietly(*arguments: object) -> str:
    command = [HEXSHIFT, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def print_fresh_lines(watcher: Running, count: int) -> None:
    seen = len(watcher.stdout.splitlines())
    watcher.wait_for(lambda: len(watcher.stdout.splitlines()) >= seen + count, "it reports")
    print(*watcher.stdout.splitlines()[seen + count - 2 :][:2], sep="\n")


def tell_the_story(stack: ExitStack, folder: Path, topic: Topic, store: list[str]) -> None:
    def start(*arguments: object) -> Running:
        running: Running = stack.enter_context(Running(*show(*arguments)))
        return running

    traffic = folder / "fleet.csv"
    say("A fleet sends positions keyed at resolution 7, and 5% of them are retried")
    run("generate", "--events", EVENTS, "--retries", 0.05, "--radius", 6, "-o", traffic)
    run("init", *store, "--resolution", 7)
    watcher = start(
        "watch", *topic.flags, "-G", "cells", "--window", "3s", "--listen", 0, *CAPACITY
    )
    consume = ["consume", *topic.flags, "-G", "cells", *store, *QUICK_GROUP]
    consumers = [start(*consume), start(*consume)]
    producer = start("produce", traffic, *topic.flags, *store, "--max-rate", RATE, "--restamp")

    say("One cell is more than a consumer can take")
    consumers[0].wait_for(lambda: sum(topic.committed("cells")) > 4 * RATE, "it has caught up")
    print_fresh_lines(watcher, 4)
    say("The topic's own traffic says which resolution fits")
    profile = [
        "profile",
        *topic.flags,
        "--resolutions",
        "6-10",
        "--window",
        "2s",
    ]
    run(*profile, *CAPACITY)
    chosen = json.loads(quietly(*profile, *CAPACITY, "--json"))["chosen"]

    say("The state moves there, quietest regions first, while the stream goes on")
    run("migrate", "start", "--to", chosen, *store)
    run("migrate", "run", "--regions", 10, "--soak", 0, *store)
    say("A consumer dies by kill -9, and the migration carries on")
    consumers[0].kill()
    run("migrate", "run", "--soak", "200ms", *store)
    print_fresh_lines(watcher, 16)

    say("When the file has been sent and consumed, the migration is closed")
    producer.wait()
    consumers[1].wait_for(lambda: topic.committed("cells") == topic.ends(), "it has caught up")
    run("migrate", "run", "--soak", 0, *store)
    run("migrate", "finish", *store)
    say("A replay of the topic agrees with the state")
    run("verify", *topic.flags, *store)
    cells = map(json.loads, quietly("state", "export", "--counts", *store).splitlines())
    counted = sum(cell["event_count"] for cell in cells)
    print(f"\n{sum(topic.ends()):,} records, {EVENTS:,} distinct events, {counted:,} counted.")
    if counted != EVENTS:
        sys.exit("The count is wrong.")


def main() -> None:
    say("Starting Kafka and Valkey on loopback")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder / "kafka"))
        server = stack.enter_context(Server(folder / "valkey"))
        topic = broker.topic(partitions=48, name="positions")
        tell_the_story(stack, folder, topic, ["--store", server.url])


if __name__ == "__main__":
    main()
