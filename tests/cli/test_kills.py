"""Real processes under kill -9 through two migrations, compared with a plain count by libh3."""

import csv
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import h3
import pytest

EVENTS_A_FILE = 10_000

# What the operators do while the next two files are consumed, and the resolution that it leaves.
STAGES = [
    (["start --to 8", "run --soak 0"], 8),
    (["rollback --all"], 7),
    (["run --soak 0", "finish"], 8),
    (["start --to 7", "run --soak 0", "finish"], 7),
]


class Stream:
    """Files of events. Each also repeats events of the earlier ones, as producers' retries do."""

    def __init__(self, folder):
        self.folder, self.random = folder, random.Random(1)
        self.events, self.counts = [], {7: Counter(), 8: Counter()}
        self.file_count = 0
        # The first file visits them all, so that no `finish` is refused for a new region.
        self.places = [self.place() for _ in range(EVENTS_A_FILE)]

    def place(self):
        # Half go to one spot, so that one region has a long log and many writers.
        spread = self.random.choice([0.002, 0.08])
        position = [centre + self.random.uniform(-spread, spread) for centre in (30.27, -97.74)]
        return position, {r: f"{r}:{h3.latlng_to_cell(*position, r)}" for r in self.counts}

    def next_file(self):
        first = len(self.events)
        for number, (position, keys) in enumerate(self.places, first):
            self.events.append([f"e{number}", f"v{number % 99}", 1_700_000_000 + number, *position])
            for resolution, counts in self.counts.items():
                counts[keys[resolution]] += 1
        rows = self.events[first:] + self.random.sample(self.events, EVENTS_A_FILE // 5)
        self.random.shuffle(rows)
        self.file_count += 1
        path = self.folder / f"{self.file_count}.csv"
        with open(path, "w", newline="") as file:
            csv.writer(file).writerows([["event_id", "vehicle_id", "time", "lat", "lon"], *rows])
        return path


class Killer:
    """Kills a command ever later in its run and starts it again, until it gets to its end."""

    def __init__(self, hexshift, store):
        self.hexshift, self.store = hexshift, store
        self.kills = []

    def see_through(self, *args, is_done=lambda: False):
        delay_s = random.uniform(0.002, 0.004)
        while True:
            with self.hexshift.start(*args, "--store", self.store) as process:
                try:
                    _, errors = process.communicate(timeout=delay_s)
                except subprocess.TimeoutExpired:
                    process.kill()
                    _, errors = process.communicate()
            if process.returncode != -signal.SIGKILL:
                assert process.returncode == 0 or is_done(), errors
                return
            self.kills.append(args[0])
            delay_s *= random.uniform(1.2, 1.8)

    def is_finished(self):
        return self.hexshift.json("migrate", "status", "--store", self.store)["phase"] == "none"

    def migrate(self, step):
        # A finish that is killed after its last write leaves the next with nothing to finish.
        is_done = self.is_finished if step == "finish" else lambda: False
        self.see_through("migrate", *step.split(), is_done=is_done)

    def operate(self, steps):
        """Two operators race through each step."""
        with ThreadPoolExecutor() as pool:
            for step in steps:
                list(pool.map(self.migrate, [step, step]))


def run_stages(hexshift, store, folder, disturb=lambda: None, sources=lambda path: [path]):
    stream, killer = Stream(folder), Killer(hexshift, store)
    hexshift("init", "--store", store, "--resolution", 7)
    killer.see_through("consume", *sources(stream.next_file()))
    for steps, resolution in STAGES:
        inputs = [sources(stream.next_file()) for _ in range(2)]
        with ThreadPoolExecutor(8) as pool:
            # One input has two consumers at once, as when a rebalance has missed one.
            jobs = [pool.submit(killer.see_through, "consume", *i) for i in [*inputs, inputs[0]]]
            jobs += [pool.submit(killer.operate, steps), pool.submit(disturb)]
            for job in jobs:
                job.result()
        cells = hexshift.export(store, "--counts")
        assert {key: cell["event_count"] for key, cell in cells.items()} == stream.counts[
            resolution
        ]

    cells = hexshift.export(store).values()
    assert not any(cell["estimated_count"] for cell in cells)
    ids = Counter(key for cell in cells for key in cell["dedup_keys"])
    assert ids == Counter(event[0] for event in stream.events)
    assert {"consume", "migrate"} <= set(killer.kills)


def restart(node):
    time.sleep(random.uniform(0.05, 0.3))
    node.restart()


def test_killed_consumers_and_movers_on_lmdb(hexshift, tmp_path):
    run_stages(hexshift, tmp_path / "store", tmp_path)


def test_a_server_that_is_killed_too(hexshift, start_valkey, tmp_path):
    server = start_valkey()
    run_stages(hexshift, server.url, tmp_path, lambda: restart(server))


def test_cluster_nodes_that_are_killed_too(hexshift, start_cluster, tmp_path):
    cluster = start_cluster()

    def disturb():
        restart(random.choice(cluster.nodes))
        cluster.wait_until_ready()

    run_stages(hexshift, cluster.url, tmp_path, disturb)


def test_a_cluster_that_is_resharded_meanwhile(hexshift, start_cluster, tmp_path):
    cluster = start_cluster()
    moved = []
    run_stages(hexshift, cluster.url, tmp_path, lambda: moved.append(cluster.reshard(6)))
    assert all(moved)


@pytest.mark.parametrize("store", ["valkey"], indirect=True)
def test_killed_consumers_of_a_topic(hexshift, broker, store, tmp_path):
    topic = broker.topic(partitions=3)

    def produce(path):
        hexshift("produce", path, *topic.flags, "--store", store)
        return [*topic.flags, "--until-end"]

    run_stages(hexshift, store, tmp_path, sources=produce)
