"""A million events through a migration, while everything that can fail does."""

import csv
import json
import subprocess
from collections import Counter
from datetime import datetime

import h3
from support.kafka import QUICK_GROUP
from support.valkey import wait_until

EVENTS, ACTS = 1_000_000, 8


class Stream:
    """Generated traffic, dealt in equal acts to two producers that never exit."""

    def __init__(self, hexshift, path):
        hexshift("generate", "--events", EVENTS, "--retries", 0.05, "--duration", "1h", "-o", path)
        self.header, *self.lines = path.read_text().splitlines(keepends=True)
        self.sent = 0

    def begin(self, *producers):
        self.producers = producers
        for producer in producers:
            producer.process.stdin.write(self.header)

    def play_act(self):
        size = -(-len(self.lines) // ACTS)
        act = self.lines[self.sent :][:size]
        self.sent += len(act)
        for number, producer in enumerate(self.producers):
            producer.process.stdin.writelines(act[number::2])
            producer.process.stdin.flush()

    def counts(self, resolution):
        distinct = {row[0]: row for row in csv.reader(self.lines)}
        assert len(distinct) == EVENTS < len(self.lines) * 0.96
        cells = (
            h3.latlng_to_cell(float(row[3]), float(row[4]), resolution) for row in distinct.values()
        )
        return Counter(f"{resolution}:{cell}" for cell in cells)


def test_nothing_is_lost_or_counted_twice(hexshift, broker, start, start_valkey, tmp_path):
    topic, server = broker.topic(partitions=6), start_valkey()
    store = ["--store", server.url]
    hexshift("init", *store, "--resolution", 7)
    stream = Stream(hexshift, tmp_path / "traffic.csv")
    piped = {"stdin": subprocess.PIPE, "text": True}
    fresh = start("produce", "-", *topic.flags, *store, "--json", **piped)
    stale = start("produce", "-", *topic.flags, "--resolution", 7, "--json", **piped)
    stream.begin(fresh, stale)

    def start_consumer():
        return start("consume", *topic.flags, "-G", topic.name, *store, *QUICK_GROUP)

    def replace(number):
        assert consumers[number].process.poll() is None, consumers[number].stderr
        consumers[number].kill()
        consumers[number] = start_consumer()

    def layout():
        return json.loads(hexshift("layout", "show", *store, "--json").stdout)

    def catch_up():
        for consumer in consumers:
            consumer.wait_for(
                lambda: (
                    sum(ends := topic.ends()) >= stream.sent and topic.committed(topic.name) == ends
                ),
                "the group has caught up",
                seconds=120,
            )

    consumers = [start_consumer() for _ in range(3)]
    stream.play_act()
    catch_up()

    stream.play_act()
    hexshift("migrate", "start", "--to", 8, *store)
    mover = start("migrate", "run", "--soak", "100ms", *store)
    mover.wait_for(lambda: len(layout()["cutover"]) > 3, "regions have moved")
    mover.kill()
    replace(0)

    stream.play_act()
    mover = start("migrate", "run", "--soak", 0, "--regions", 20, *store)
    server.restart()
    stream.play_act()
    mover.kill()
    replace(1)

    stream.play_act()
    broker.restart()
    wait_until(topic.is_ready, "the broker leads the topic")
    stream.play_act()
    hexshift("migrate", "run", "--soak", 0, *store)
    catch_up()

    cells = hexshift.export(server.url, "--counts").values()
    busiest = max(cells, key=lambda cell: cell["event_count"])["key"][2:]
    region = h3.cell_to_parent(busiest, 7)
    stream.play_act()
    hexshift("migrate", "rollback", region, *store)
    replace(2)
    assert region not in layout()["cutover"]

    crossing = cross_the_boundary(hexshift, topic, store, region, layout()["cutover"])
    stream.play_act()
    hexshift("migrate", "run", "--soak", 0, *store)
    for producer in (fresh, stale):
        producer.process.stdin.close()
    assert set(fresh.wait()["by_resolution"]) == {"7", "8"}
    assert set(stale.wait()["by_resolution"]) == {"7"}
    catch_up()
    hexshift("migrate", "run", "--soak", 0, *store)
    hexshift("migrate", "finish", *store)
    for consumer in consumers:
        consumer.stop()

    cells = hexshift.export(server.url)
    expected = stream.counts(8) + Counter(f"8:{h3.latlng_to_cell(*at, 8)}" for at in crossing)
    assert {
        key: cell["event_count"] for key, cell in cells.items() if cell["event_count"]
    } == expected
    hexshift("verify", *topic.flags, *store)
    sightings = [
        cell["positions"]["ferry"] for cell in cells.values() if "ferry" in cell["positions"]
    ]
    last = max(sightings, key=lambda position: datetime.fromisoformat(position["time"]))
    assert h3.great_circle_distance((last["lat"], last["lon"]), crossing[-1], "m") < 0.1


def cross_the_boundary(hexshift, topic, store, unmoved, cutover):
    """Drives one vehicle from a region at 7 into one at 8, and returns where it was."""
    moved = next(cell for cell in h3.grid_ring(unmoved, 1) if cell in cutover)
    (lat, lon), (to_lat, to_lon) = h3.cell_to_latlng(unmoved), h3.cell_to_latlng(moved)
    path = [
        (lat + (to_lat - lat) * step / 9, lon + (to_lon - lon) * step / 9) for step in range(10)
    ]
    rows = [f"ferry-{n},ferry,{1_772_000_000 + n},{at[0]},{at[1]}\n" for n, at in enumerate(path)]
    text = "event_id,vehicle_id,timestamp,lat,lon\n" + "".join(rows)
    sent = hexshift.json("produce", "-", *topic.flags, *store, input=text)
    assert sent["by_resolution"] == {"7": 5, "8": 5}
    return path
