import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import h3
import hexshift as hs
from support.processes import Running
from support.traffic import stored_counts

EXAMPLES = Path(__file__).parents[2] / "examples"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(hs.__file__).parents[1])}


def test_the_examples_count_once_through_a_migration_and_a_replay(hexshift, broker, topic, state):
    generated = hexshift("generate", "--events", 2000, "--retries", 0.1, "--format", "jsonl")
    lines = generated.stdout.splitlines(keepends=True)
    events = {event["event_id"]: event for event in map(json.loads, lines)}

    def produce(some):
        command = [
            sys.executable,
            EXAMPLES / "kafka_producer.py",
            broker.address,
            topic.name,
            state,
        ]
        subprocess.run(command, input="".join(some), text=True, env=ENVIRONMENT, check=True)

    def consumer(group):
        arguments = EXAMPLES / "kafka_consumer.py", broker.address, topic.name, group, state
        return Running(sys.executable, *arguments, env=ENVIRONMENT)

    def catch_up(running, group):
        running.wait_for(lambda: topic.committed(group) == topic.ends(), "it has caught up")

    migration = hs.Migration(hs.Store(state))
    with consumer("first") as first:
        produce(lines[:1000])
        topic.send([{"value": b"\x00not json", "partition": 0}])
        catch_up(first, "first")
        migration.start(8)
        migration.run(soak_seconds=0)
        produce(lines[1000:])
        catch_up(first, "first")
        first.stop()
        assert sorted(first.stdout.splitlines()) == sorted(f"{name} admitted" for name in events)
        assert "no_position" in first.stderr
    migration.finish()

    # A group that has lost its offsets, as after a crash before any commit.
    with consumer("second") as second:
        catch_up(second, "second")
        assert set(second.stdout.splitlines()) == {f"{name} redelivered" for name in events}

    cells = (h3.latlng_to_cell(each["latitude"], each["longitude"], 8) for each in events.values())
    assert stored_counts(hexshift, state) == Counter(f"8:{cell}" for cell in cells)
    keyed = [record for record in topic.read() if record.key()]
    assert {record.key()[:1] for record in keyed} == {b"7", b"8"}
    assert all(dict(each.headers())["h3_resolution"] == each.key()[:1] for each in keyed)

    # The command knows the partitions by the same names.
    before = hs.Store(state).checkpoints()
    hexshift(
        "consume", *topic.flags, "--store", state, "--until-end", "--dead-letter-file", os.devnull
    )
    assert hs.Store(state).checkpoints() == before
