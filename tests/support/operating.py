"""A store as its operator sees it, and streams to put in it."""

import json
import random
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import h3
import pytest
from support.documents import as_lines
from support.processes import Running
from support.traffic import START_MS, events, recount, stored_counts, write_csv


class Operator:
    """Runs commands on one store."""

    def __init__(self, hexshift, store, folder, running):
        self.hexshift, self.store, self.folder = hexshift, store, folder
        self._running, self._files = running, 0

    def __call__(self, *args, **options):
        return self.hexshift(*args, "--store", self.store, **options)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def start(self, *args, **options):
        command = Running(self.hexshift.path, *args, "--store", self.store, **options)
        return self._running.enter_context(command)

    def file(self, stream):
        self._files += 1
        return write_csv(self.folder / f"events{self._files}.csv", stream)

    def consume(self, stream):
        path = self.file(stream)
        self("consume", path)
        return path

    def import_counts(self, stream, resolution):
        """As if the stream had been consumed so long ago that its ids have expired."""
        counts = recount(stream, resolution)
        self(
            "state", "import", "-", input=as_lines({k: {"event_count": counts[k]} for k in counts})
        )

    def counts(self):
        return stored_counts(self.hexshift, self.store)

    def status(self):
        return self.json("migrate", "status")

    def stage(self):
        return (self.status()["run"] or {}).get("stage")

    def cutover(self):
        return set(json.loads(self("layout", "export").stdout)["cutover"])

    def run(self, *args):
        return self.json("migrate", "run", "--soak", 0, *args)

    def migrate(self, resolution):
        self("migrate", "start", "--to", resolution)
        self.run()
        self("migrate", "finish")

    @contextmanager
    def traffic(self, make=lambda number: events(100, seed=number, first=10**6 + 100 * number)):
        """A consumer is fed without pause. The list holds all its events once the block ends."""
        consumer = self.start("consume", "-", stdin=subprocess.PIPE, text=True)
        sent, stop = [], threading.Event()

        def feed():
            with suppress(BrokenPipeError), consumer.process.stdin as pipe:
                while not stop.wait(0.01):
                    batch = make(len(sent) // 100)
                    pipe.write("".join(json.dumps(event) + "\n" for event in batch))
                    pipe.flush()
                    sent.extend(batch)

        before, feeder = self.status()["events"], threading.Thread(target=feed)
        feeder.start()
        try:
            consumer.wait_for(lambda: self.status()["events"] > before, "events arrive")
            yield sent
        finally:
            stop.set()
            feeder.join()
        consumer.wait()


@pytest.fixture
def operate(hexshift, tmp_path):
    """operate(resolution, *init_flags, store=None) sets up a store, by default a folder."""
    with ExitStack() as running:

        def set_up(resolution, *flags, store=None):
            operator = Operator(hexshift, store or tmp_path / "operated", tmp_path, running)
            operator("init", "--resolution", resolution, *flags)
            return operator

        yield set_up


def around(place, spread_deg, count, first=0):
    """Events in a square about a place, which may cross the antimeridian."""
    draw = random.Random(first)
    return [
        {
            "event_id": f"e{number}",
            "timestamp": START_MS + number,
            "lat": place[0] + draw.uniform(-spread_deg, spread_deg),
            "lon": (place[1] + draw.uniform(-spread_deg, spread_deg) + 180) % 360 - 180,
        }
        for number in range(first, first + count)
    ]


def region_of(event, resolution=7):
    return h3.latlng_to_cell(event["lat"], event["lon"], resolution)


def mixed_recount(stream, moved, old, new):
    """The counts of a layout in which only these regions have moved."""
    counts = recount([event for event in stream if region_of(event, old) in moved], new)
    return counts | recount([e for e in stream if region_of(e, old) not in moved], old)


def slot_keys(server, region, generation):
    """A Valkey's keys for a region's slots, in a store that has finished no migration."""
    return sorted(server.client.keys(f"hexshift:default:s:0:{region}:{generation}:*"))
