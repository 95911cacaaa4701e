import json
import subprocess
import time

import pytest
from support.peaks import murmur2
from support.traffic import events, key_of, records, recount, stored_counts, write_csv


def placed(topic):
    return sorted((each.key(), each.partition()) for each in topic.read())


@pytest.mark.parametrize(("ours", "theirs"), [("murmur2", "murmur2"), ("crc32", "consistent")])
def test_keys_partitions_and_headers(hexshift, broker, tmp_path, ours, theirs):
    stream, store = events(500), tmp_path / "state"
    topic, oracle = broker.topic(partitions=5), broker.topic(partitions=5)
    hexshift("init", "--store", store, "--resolution", 8, "--partitioner", ours)
    path = write_csv(tmp_path / "a.csv", [*stream, {**stream[0], "lat": ""}])
    result = hexshift.json("produce", path, *topic.flags, "--store", store)
    assert result == {"produced": 500, "rejected": 1, "by_resolution": {"8": 500}}
    oracle.send(records(stream, resolution=8), partitioner=theirs)
    assert placed(topic) == placed(oracle)
    for record in topic.read():
        payload = json.loads(record.value())
        event = stream[int(payload["event_id"][1:])]
        assert dict(record.headers()) == {
            "h3_resolution": b"8",
            "event_id": event["event_id"].encode(),
        }
        assert (payload["lat"], payload["lon"]) == (event["lat"], event["lon"])
        assert record.timestamp()[1] == event["timestamp"]


@pytest.mark.parametrize(
    "config", [{}, {"retention_ms": 86_400_000}, {"message_timestamp_type": "LogAppendTime"}]
)
def test_the_state_is_the_same_through_a_topic_as_from_the_file(hexshift, broker, tmp_path, config):
    path = tmp_path / "a.csv"
    path.write_text(
        "lat,lon,time,vehicle_id,fare,tile,tile_version\n"
        '52.5,13.4,2017-03-21T08:00:00.000123Z,"bus ""é"" \\",5,t1,2\n'
        "52.5,13.4,2017-03-21T08:00:01Z,tram,7,t1,4\n"
        "48.1,11.5,2099-01-01T00:00:00Z,tram,1,,\n"
    )
    topic, stores = broker.topic(**config), [tmp_path / "direct", tmp_path / "relayed"]
    for store in stores:
        hexshift("init", "--store", store, "--resolution", 7, "--field", "fare:sum")
    hexshift("consume", path, "--store", stores[0])
    for _ in range(2):
        hexshift("produce", path, *topic.flags, "--store", stores[1])
    result = hexshift.json("consume", *topic.flags, "--store", stores[1], "--until-end")
    assert (result["admitted"], result["duplicates"]) == (3, 3)
    assert hexshift.export(stores[0]) == hexshift.export(stores[1])
    if config:
        assert all(each.timestamp()[1] > (time.time() - 3600) * 1000 for each in topic.read())


def test_it_follows_a_cutover_and_outlives_the_store(
    hexshift, topic, start, start_valkey, tmp_path
):
    server, [event] = start_valkey(), events(1)
    store = ["--store", server.url + "?timeout=1s"]
    hexshift("init", *store, "--resolution", 7)
    hexshift("consume", write_csv(tmp_path / "a.csv", [event]), *store)
    producer = start("produce", "-", *topic.flags, *store, stdin=subprocess.PIPE, text=True)
    numbers = iter(range(10**6))

    def next_key():
        name = f"n{next(numbers)}"
        producer.process.stdin.write(json.dumps({**event, "event_id": name}) + "\n")
        producer.process.stdin.flush()
        producer.wait_for(lambda: sum(topic.ends()) > int(name[1:]), "the record arrives")
        return next(
            each.key().decode() for each in topic.read() if f'"{name}"'.encode() in each.value()
        )

    assert next_key() == key_of(event, 7)
    hexshift("migrate", "start", "--to", 8, *store)
    hexshift("migrate", "run", "--soak", 0, *store)
    producer.wait_for(lambda: next_key() == key_of(event, 8), "it has the new layout")
    server.kill()
    assert next_key() == key_of(event, 8)
    producer.wait_for(lambda: "Keeping the last layout" in producer.stderr, "it misses the store")
    assert next_key() == key_of(event, 8)
    producer.stop()


def test_a_record_that_is_not_delivered_is_a_failure(hexshift, broker, tmp_path):
    topic = broker.topic(max_message_bytes=100)
    path = write_csv(tmp_path / "a.csv", events(3))
    done = hexshift("produce", path, *topic.flags, "--resolution", 7, code=1)
    assert "not delivered" in done.stderr and done.stdout == ""


@pytest.mark.parametrize("pace", [["--max-rate", 100], ["--speed", 10]])
def test_a_paced_replay_spreads_out(hexshift, topic, tmp_path, pace):
    path = write_csv(tmp_path / "a.csv", events(60))
    hexshift("produce", path, *topic.flags, "--resolution", 7, "--restamp", *pace)
    times_ms = [each.timestamp()[1] for each in topic.read()]
    assert len(times_ms) == 60 and max(times_ms) - min(times_ms) >= 300


def test_relay_rekeys_and_resumes(hexshift, broker, topic, state, tmp_path):
    raw, stream = broker.topic(partitions=2), events(300)
    sent = [{**each, "key": "bus", "headers": {"trace": "t"}} for each in records(stream)]
    raw.send([*sent[:200], {"key": "bus", "value": b"junk"}, *sent[200:]])
    relay = ["produce", "--from", raw.name, *topic.flags, "--store", state, "--until-end"]
    assert "not valid JSON" in hexshift(*relay, code=2).stderr
    assert sum(topic.ends()) == sum(raw.committed(f"hexshift-relay-{topic.name}")) == 200
    result = hexshift.json(*relay, "--dead-letter-file", tmp_path / "dead")
    assert (result["produced"], result["rejected"]) == (100, 1)
    assert hexshift.json(*relay)["produced"] == 0
    for record in topic.read():
        event = json.loads(record.value())
        assert event == stream[int(event["event_id"][1:])]
        assert (record.key().decode(), record.timestamp()[1]) == (
            key_of(event, 7),
            event["timestamp"],
        )
        assert dict(record.headers())["trace"] == b"t"
    hexshift("consume", *topic.flags, "--store", state, "--until-end")
    assert stored_counts(hexshift, state) == recount(stream, 7)


def test_buckets_follow_the_layouts_column(hexshift, broker, state, tmp_path):
    stream = [
        {**event, "lat": 52.5, "lon": 13.4, "kind": f"kind{n % 50}"}
        for n, event in enumerate(events(3000))
    ]
    plain = key_of(stream[0], 7)
    composite = {"resolution": 7, "buckets": {plain[2:]: 9}, "by": "kind", "by_asset": False}
    hexshift("layout", "apply", "-", "--store", state, input=json.dumps({"composite": composite}))
    wanted = {
        each["event_id"]: f"{plain}#{(murmur2(each['kind'].encode()) & 0x7FFFFFFF) % 9}"
        for each in stream
    }
    direct, relayed = broker.topic(), broker.topic()
    hexshift("produce", write_csv(tmp_path / "a.csv", stream), *direct.flags, "--store", state)
    hexshift("produce", "--from", direct.name, *relayed.flags, "--store", state, "--until-end")
    for topic in (direct, relayed):
        keys = {json.loads(each.value())["event_id"]: each.key().decode() for each in topic.read()}
        assert keys == wanted
