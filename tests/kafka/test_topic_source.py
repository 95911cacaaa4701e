import json
import time

import pytest
from confluent_kafka import Producer
from support.kafka import SCRAM_PASSWORD, SCRAM_USER
from support.tls import make_certificate
from support.traffic import START_MS, events, key_of, records, write_csv
from support.valkey import wait_until


def keys(hexshift, topic, *flags, **options):
    return hexshift("key", *topic.flags, "--resolution", 9, *flags, **options).stdout.splitlines()


def peaks(profile):
    names = ["resolution", "active_cells", "hottest_cell", "hottest_rate", "p99_rate"]
    return [[row[name] for name in names] for row in profile["resolutions"]]


def test_profile_equals_that_of_the_same_file_and_leaves_no_group(hexshift, broker, tmp_path):
    stream, topic = events(5000), broker.topic(partitions=6)
    topic.send(records(stream), partitioner="murmur2")
    groups = {group.group_id for group in broker.admin.list_consumer_groups().result().valid}
    done = hexshift("profile", *topic.flags, "--json", "-X", "group.id=mine")
    profile = json.loads(done.stdout)
    assert peaks(profile) == peaks(hexshift.json("profile", write_csv(tmp_path / "a.csv", stream)))
    [at_7] = [row for row in profile["resolutions"] if row["resolution"] == 7]
    assert at_7["partition_events"] == topic.ends()
    assert "up to 5000 records" in done.stderr and "disagree" not in done.stdout + done.stderr
    assert groups == {each.group_id for each in broker.admin.list_consumer_groups().result().valid}


@pytest.mark.parametrize(("theirs", "ours"), [("consistent", "crc32"), ("fnv1a", "fnv1a")])
def test_profile_finds_the_partitioner_and_the_resolution(hexshift, broker, theirs, ours):
    topic = broker.topic(partitions=6)
    sent = records(events(2000), resolution=8)
    topic.send([{**each, "key": each["key"][2:]} for each in sent], partitioner=theirs)
    profile = hexshift.json("profile", *topic.flags)
    [at_8] = [row for row in profile["resolutions"] if row["resolution"] == 8]
    assert (profile["partitioner"], at_8["partition_events"]) == (ours, topic.ends())


def test_profile_says_when_producers_disagree(hexshift, topic):
    topic.send(records(events(900)), partitioner="murmur2")
    topic.send(records(events(100, first=900), resolution=8), partitioner="consistent")
    done = hexshift("profile", *topic.flags)
    assert "900 keys at 7, 100 keys at 8" in done.stdout + done.stderr
    assert "disagree on the partitioner" in done.stdout + done.stderr


def test_payload_shapes_mix_in_one_topic(hexshift, broker):
    lat, lon = 52.5, 13.4
    flat = json.dumps({"Latitude": lat, "LNG": str(lon)}).encode()
    point = {"type": "Point", "coordinates": [lon, lat]}
    values = [
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": []}},
        {"type": "Feature", "geometry": point},
        flat,
        {"vehicle": {"position": {"latitude": lat, "longitude": lon}}},
        {"specversion": "1.0", "id": "1", "source": "/bus", "data": {"lat": lat, "lon": lon}},
        b"\0\0\0\0\7" + flat,
        b"\1" + bytes(range(16)) + flat,
        b'{"speed": NaN, "lat": 52.5, "lon": 13.4}',
        {"heartbeat": True},
        None,
        flat[:-3],
    ]
    topic = broker.topic(partitions=1)
    topic.send({"value": value} for value in values)
    key = key_of({"lat": lat, "lon": lon}, 9)
    assert keys(hexshift, topic) == ["", *[key] * 7, "", "", ""]


@pytest.mark.parametrize(
    ("value", "flags", "words"),
    [
        (b"\x0a\x03abc\x15\x00\x00\x52\x42", [], "binary payload, such as Protobuf"),
        (b"\0\0\0\0\7\x06abc\x00\x00", [], "behind a Schema Registry prefix"),
        ({"north": 52.5, "east": 13.4}, [], "--lat: north (1), east (2)"),
        ({"a": {"lat": 1, "lon": 2}, "b": {"lat": 1, "lon": 2}}, [], "a.lat (1), b.lat (3)"),
        ({"lat": 1, "lon": 2}, ["--time", "seen"], 'no record has a field "seen"'),
    ],
)
def test_an_unreadable_topic_is_explained(hexshift, topic, value, flags, words):
    topic.send([{"value": value}] * 3)
    assert words in hexshift("profile", *topic.flags, *flags, code=2).stderr


def test_a_range_holds_exactly_its_events_however_timestamps_run(hexshift, topic):
    stream = events(900)
    sent = [{**each, "partition": n // 300} for n, each in enumerate(records(stream))]
    topic.send(sent[:300] + sent[599:299:-1] + sent[600:])
    span = ["--since", stream[250]["timestamp"], "--until", stream[450]["timestamp"]]
    expected = sorted(key_of(event, 9) for event in stream[250:450])
    assert sorted(keys(hexshift, topic, *span)) == expected


def test_time_is_the_records_unless_a_field_is_named(hexshift, topic):
    stream = events(100)
    topic.send(records(stream, timestamp=START_MS - 5000))
    assert keys(hexshift, topic, "--since", START_MS) == []
    assert len(keys(hexshift, topic, "--since", START_MS, "--time", "timestamp")) == 100


def test_transactions_aborted_and_open_are_left_out(hexshift, broker):
    topic = broker.topic(partitions=1)
    producer = Producer(broker.settings(transactional_id=topic.name))
    producer.init_transactions()
    stream = events(40)
    ends = [producer.commit_transaction, producer.abort_transaction, producer.commit_transaction]
    for number, end in enumerate([*ends, producer.flush]):
        producer.begin_transaction()
        for event in stream[number * 10 :][:10]:
            producer.produce(topic.name, json.dumps(event))
        producer.flush()
        end()
    expected = [key_of(event, 9) for event in stream[:10] + stream[20:30]]
    wait_until(lambda: keys(hexshift, topic) == expected, "the last marker is written", 20)
    producer.abort_transaction()
    assert keys(hexshift, topic) == expected


def test_compaction_gaps(hexshift, broker):
    settings = {"cleanup_policy": "compact", "min_cleanable_dirty_ratio": 0.01, "segment_ms": 1}
    topic = broker.topic(partitions=1, **settings)
    for part in (events(300), events(1, first=5000)):
        topic.send({**each, "key": each["value"]["vehicle_id"]} for each in records(part))
    wait_until(lambda: len(list(topic.read())) < 100, "the log is compacted")
    assert keys(hexshift, topic) == [key_of(json.loads(each.value()), 9) for each in topic.read()]


def test_max_rate_slows_the_reading(hexshift, topic):
    topic.send(records(events(500)))
    begun = time.monotonic()
    assert len(keys(hexshift, topic, "--max-rate", 1000)) == 500
    assert time.monotonic() - begun > 0.35


def test_scram_from_a_file_and_no_secret_in_any_message(hexshift, broker, topic, tmp_path):
    topic.send(records(events(5)))
    settings = tmp_path / "kcat.conf"
    settings.write_text(
        f"\ufeff# ours\r\nbootstrap.servers={broker.scram_address}\r\n\r\n"
        "security.protocol = SASL_PLAINTEXT\r\nsasl.mechanisms=SCRAM-SHA-256\r\n"
        f"sasl.username={SCRAM_USER}\r\nsasl.password={SCRAM_PASSWORD}\r\n"
    )
    command = ["key", "-t", topic.name, "-F", settings, "--resolution", 7]
    done = hexshift(*command, "-X", "debug=security,conf,broker")
    assert len(done.stdout.split()) == 5 and SCRAM_PASSWORD not in done.stderr
    for setting, code, words in [
        ("sasl.password=Hunter2", 1, "refused the connection"),
        ("sasl.password:Hunter2", 2, "NAME=VALUE"),
        ("sasl.password:Hunter2==", 2, "no setting sasl.password"),
        ("security.protocol=Hunter2", 2, "security.protocol"),
    ]:
        stderr = hexshift(*command, "-X", setting, code=code).stderr
        assert words in stderr and "unter2" not in stderr


def test_tls_checks_the_broker_and_shows_a_certificate(hexshift, broker, topic, state, tmp_path):
    ours, other = broker.certificate, make_certificate(tmp_path, "other", "IP:127.0.0.1")

    def flags(authority=ours, identity=ours):
        settings = ["security.protocol=SSL", f"ssl.ca.location={authority}.pem"]
        settings += [f"ssl.certificate.location={identity}.pem", f"ssl.key.location={identity}.key"]
        return ["-b", broker.tls_address, "-t", topic.name, *(f"-X{each}" for each in settings)]

    hexshift("produce", write_csv(tmp_path / "a.csv", events(50)), *flags(), "--store", state)
    group = ["-G", topic.name, "--until-end", "--store", state]
    assert hexshift.json("consume", *flags(), *group)["admitted"] == 50
    assert "verify failed" in hexshift("profile", *flags(authority=other), code=1).stderr
    assert "refused the connection" in hexshift("profile", *flags(identity=other), code=1).stderr


def test_a_missing_topic_is_not_created(hexshift, broker):
    assert "no topic typo" in hexshift("profile", "-b", broker.address, "-t", "typo", code=2).stderr
    assert "typo" not in broker.admin.list_topics().topics
