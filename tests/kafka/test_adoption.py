"""Taking over from a user's own consumer, which keeps one JSON document a cell."""

import json
import threading
from datetime import UTC, datetime

import pytest
from confluent_kafka import Consumer
from support.traffic import events, records, recount, stored_counts
from support.valkey import wait_until


class OldConsumer:
    """Commits after every `commit_every` records, and keeps each cell's newest `kept_ids` ids."""

    def __init__(self, topic, server, kept_ids=10**6, commit_every=200):
        self.topic, self.server = topic, server
        self.kept_ids, self.commit_every = kept_ids, commit_every
        self.group, self.handled, self.stopping = f"{topic.name}-old", 0, False
        self.thread = threading.Thread(target=self.run)

    def handle(self, key, event):
        stored = self.server("GET", key)
        cell = json.loads(stored) if stored else {"event_count": 0, "dedup_keys": []}
        if event["event_id"] not in cell["dedup_keys"]:
            cell["event_count"] += 1
            cell["dedup_keys"] = [*cell["dedup_keys"], event["event_id"]][-self.kept_ids :]
            seen = datetime.fromtimestamp(event["timestamp"] / 1000, UTC)
            self.server("SET", key, json.dumps({**cell, "last_seen": seen.isoformat()}))

    def run(self):
        settings = {"enable_auto_commit": False, "auto_offset_reset": "earliest"}
        consumer = Consumer(self.topic.broker.settings(group_id=self.group, **settings))
        consumer.subscribe([self.topic.name])
        while not self.stopping:
            if record := consumer.poll(0.05):
                self.handle(record.key(), json.loads(record.value()))
                if (self.handled + 1) % self.commit_every == 0:
                    consumer.commit(asynchronous=False)
                self.handled += 1
        consumer.close()

    def wait_until_it_has(self, count):
        wait_until(lambda: self.handled >= count, "the old consumer has caught up")

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping = True
        self.thread.join()


@pytest.fixture
def origin(start_valkey):
    return start_valkey(appendonly="no")


def test_adoption_while_the_old_consumer_keeps_writing(hexshift, topic, origin, state):
    stream = events(20_000)
    topic.send(records(stream[:700] + stream[650:700]))
    consume = ["consume", *topic.flags, "--store", state, "--until-end"]
    with OldConsumer(topic, origin, commit_every=500) as old:
        old.wait_until_it_has(750)
        topic.send(records(stream[700:]))
        before = old.handled
        hexshift("state", "import", origin.url, "--store", state, *topic.flags, "-G", old.group)
        assert old.handled > before
        assert "old consumer's" in hexshift(*consume, "-G", old.group, code=2).stderr
        imported = sum(stored_counts(hexshift, state).values())
        result = hexshift.json(*consume, "-G", f"{topic.name}-new")
    assert result["admitted"] == len(stream) - imported
    assert stored_counts(hexshift, state) == recount(stream, 7)
    assert hexshift.json(*consume, "-G", f"{topic.name}-replay")["admitted"] == 0
    again = ["state", "import", origin.url, "--store", state, *topic.flags, "-G", old.group]
    assert "already consumed" in hexshift(*again, code=2).stderr


@pytest.mark.parametrize(
    ("kept_ids", "flags", "words"),
    [
        (190, [], None),
        (189, [], "kept too few"),
        (190, ["--id", "offset"], "no record has any of them"),
    ],
)
def test_ids_must_cover_all_190_of_the_overlap(
    hexshift, topic, origin, state, kept_ids, flags, words
):
    stream = events(390, spread_deg=0)
    topic.send(records(stream))
    with OldConsumer(topic, origin, kept_ids) as old:
        old.wait_until_it_has(390)
        hexshift("state", "import", origin.url, "--store", state, *topic.flags, "-G", old.group)
    consume = ["consume", *topic.flags, "--store", state, "--until-end"]
    if words:
        assert words in hexshift(*consume, *flags, code=2).stderr
    if kept_ids == 190:
        assert hexshift.json(*consume)["duplicates"] == 190
    assert stored_counts(hexshift, state) == recount(stream, 7)


def test_a_file_cannot_stand_for_a_running_group(hexshift, topic, origin, state):
    topic.send(records(events(200)))
    with OldConsumer(topic, origin) as old:
        old.wait_until_it_has(200)
        command = ["state", "import", "-", "--store", state, *topic.flags, "-G", old.group]
        assert "still running" in hexshift(*command, input="", code=2).stderr


def test_state_without_offsets_is_not_counted_again(hexshift, broker, topic, state):
    stream = events(100, spread_deg=0)
    [(key, count)] = recount(stream[:50], 7).items()
    line = {"key": key, "event_count": count, "last_seen": stream[49]["timestamp"]}
    hexshift("state", "import", "-", "--store", state, input=json.dumps(line))
    topic.send(records(stream))
    consume = ["consume", "--store", state, "--until-end"]
    assert "state but no offsets" in hexshift(*consume, *topic.flags, code=2).stderr
    later = broker.topic()
    later.send(records(stream[70:]))
    assert hexshift.json(*consume, *later.flags)["admitted"] == 30
