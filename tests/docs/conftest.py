"""What the manual supposes that a reader has. Every file and topic holds the same events."""

import functools
import gzip
import json
import shutil
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from support.terminal import Terminal
from support.traffic import events, key_of, records
from support.valkey import wait_until

START_MS = 1_774_072_800_000  # 2026-03-21T06:00Z
STREAM = [
    {**event, "timestamp": START_MS + number * 70}
    for number, event in enumerate(events(1000, spread_deg=0.004))
]


@pytest.fixture(scope="module")
def files(hexshift, tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("files"), pd.DataFrame(STREAM)
    for name in ("positions", "day", "last-week"):
        frame.to_csv(folder / f"{name}.csv", index=False)
        frame.to_json(folder / f"{name}.jsonl", orient="records", lines=True)
        frame.to_parquet(folder / f"{name}.parquet")
    for name, columns in [("archive", {}), ("exports/2026-03", {"timestamp": "recorded_at"})]:
        (folder / name).mkdir(parents=True)
        frame.rename(columns=columns).to_parquet(folder / name / "part.parquet")
    taxis = frame.rename(columns={"lat": "pickup_latitude", "lon": "pickup_longitude"})
    (folder / "taxis.csv.gz").write_bytes(gzip.compress(taxis.to_csv().encode()))
    depot = ["--events", 80_000, "--duration", "60s", "--hot-share", 0.8]
    hexshift("generate", *depot, "--output", folder / "depot.csv")
    return folder


def fill_as_an_old_consumer(server):
    ids = defaultdict(list)
    for event in STREAM:
        ids[key_of(event, 7)].append(event["event_id"])
    for key, held in ids.items():
        server("SET", key, json.dumps({"event_count": len(held), "dedup_keys": held}))


def commit_as_an_old_consumer(topic, group):
    ends = [TopicPartition(topic.name, *end) for end in enumerate(topic.ends())]
    request = ConsumerGroupTopicPartitions(group, ends)

    def is_accepted():
        answer = topic.broker.admin.alter_consumer_group_offsets([request])[group].result()
        return not any(partition.error for partition in answer.topic_partitions)

    wait_until(is_accepted, "the group has offsets")


@pytest.fixture
def terminal(hexshift, files, start_valkey, request, tmp_path_factory):
    """Servers named old-anything and the group `old` are those of a reader's own consumer."""
    folder = Path(shutil.copytree(files, tmp_path_factory.mktemp("reader"), dirs_exist_ok=True))

    @functools.cache
    def server(name):
        if not name.startswith("old"):
            return start_valkey()
        old = start_valkey(requirepass="...")
        fill_as_an_old_consumer(old)
        return old

    @functools.cache
    def topic(name):
        made = request.getfixturevalue("broker").topic(name=f"{name}-{folder.name}")
        made.send(records(STREAM))
        commit_as_an_old_consumer(made, f"old-{folder.name}")
        return made

    with Terminal(hexshift, folder, server, topic) as opened:
        opened.type("export HEXSHIFT_IMPORT_PASSWORD=...")
        yield opened
