import json
import signal

import pytest
from confluent_kafka import Consumer
from confluent_kafka.admin import NewPartitions
from support.kafka import QUICK_GROUP
from support.traffic import events, key_of, records, recount, stored_counts
from support.valkey import wait_until


@pytest.fixture
def consume(hexshift, topic, state):
    """Consumes to the end. Gives the three totals, or the message if it is to fail."""

    def run(*flags, code=0, topic=topic, store=state):
        command = ["consume", *topic.flags, "--store", store, "--until-end", "--json", *flags]
        done = hexshift(*command, code=code)
        if code:
            return done.stderr
        return tuple(map(json.loads(done.stdout).get, ["admitted", "duplicates", "rejected"]))

    return run


def test_any_key_counts_alike_and_a_replay_after_finish_is_right(hexshift, topic, state, consume):
    stream = events(2000)
    spellings = [
        lambda event: key_of(event, 7),
        lambda event: key_of(event, 8),
        lambda event: key_of(event, 7) + "#3",
        lambda event: key_of(event, 7)[2:],
        lambda event: None,
    ]
    sent = stream + stream[1:101]
    topic.send({"key": spellings[n % 5](event), "value": event} for n, event in enumerate(sent))
    assert consume("-G", f"{topic.name}-a") == (2000, 100, 0)
    assert topic.committed(f"{topic.name}-a") == topic.ends()
    assert consume("-G", f"{topic.name}-a") == consume() == (0, 0, 0)
    for step in (["start", "--to", 8], ["run", "--soak", 0], ["finish"]):
        hexshift("migrate", *step, "--store", state)
    assert consume("-G", f"{topic.name}-b") == (0, 2100, 0)
    assert stored_counts(hexshift, state) == recount(stream, 8)


def test_the_store_decides_where_to_resume_not_the_group(hexshift, topic, consume, tmp_path):
    topic.send(records(events(100)))
    consume("-G", topic.name)
    hexshift("init", "--store", tmp_path / "other", "--resolution", 7)
    assert consume("-G", topic.name, store=tmp_path / "other") == (100, 0, 0)


def test_ids_from_a_field_a_header_a_cloud_event_or_the_offset(hexshift, topic, state, consume):
    at = {"lat": 52.5, "lon": 13.4}
    cloud = {"specversion": "1.0", "id": "1", "data": at}
    sent = [
        {"value": {**at, "event_id": "a"}, "headers": {"event_id": "unused"}},
        {"value": at, "headers": {"event_id": "b"}},
        {"value": {**cloud, "source": "/x"}},
        {"value": {**cloud, "source": "/y"}},
        {"value": at, "headers": {"ce_id": "2", "ce_source": "/x"}},
    ]
    topic.send(sent * 2)
    assert consume() == (5, 5, 0)
    [cell] = hexshift.export(state).values()
    assert sorted(cell["dedup_keys"]) == ["/x 1", "/x 2", "/y 1", "a", "b"]


def test_a_topic_without_ids_is_refused(topic, consume, tmp_path):
    topic.send({"value": {"lat": 1, "lon": 2, "id": 7, "msg_uuid": n}} for n in range(10))
    message = consume("--dead-letter-file", tmp_path / "dead", code=2)
    assert "perhaps id, msg_uuid" in message and "--id offset" in message
    assert (tmp_path / "dead").read_text() == ""
    assert 'no record has a field "uuid"' in consume("--id", "uuid", code=2)
    assert consume("--id", "offset") == (10, 0, 0)


def test_a_wrong_flag_does_not_send_the_topic_to_the_dead_letters(broker, consume, tmp_path):
    topic = broker.topic(partitions=1)
    topic.send(records(events(300)), linger_ms=1000)
    flags = ["--dead-letter-file", tmp_path / "dead"]
    assert 'no column "north"' in consume(*flags, "--lat", "north", topic=topic, code=2)
    assert consume(*flags, topic=topic) == (300, 0, 0)


def test_it_stops_before_an_unusable_record_until_there_is_a_place_for_it(
    hexshift, broker, state, consume, tmp_path
):
    hexshift("init", "--store", state, "--resolution", 7, "--field", "fare:sum")
    topic, letters = broker.topic(partitions=1), broker.topic(partitions=1)
    good = records(events(20))
    bad = [
        {"key": "k", "value": b"\x08\x96\x01\xff", "headers": {"trace": "t"}},
        {"value": {**events(1, first=50)[0], "fare": "much"}},
        {"value": {"lat": 52.5, "lon": 13.4}},
    ]
    topic.send(good[:10] + bad + good[10:])
    for _ in range(2):
        message = consume("-G", topic.name, topic=topic, code=2)
        assert "offset 10: a binary payload" in message and "--dead-letter-topic" in message
        assert topic.committed(topic.name) == [10]
        assert sum(stored_counts(hexshift, state).values()) == 10

    flags = ["--dead-letter-topic", letters.name, "--dead-letter-file", tmp_path / "dead"]
    assert consume("-G", topic.name, *flags, topic=topic) == (10, 0, 3)
    lines = [json.loads(line) for line in (tmp_path / "dead").read_text().splitlines()]
    assert [line["offset"] for line in lines] == [10, 11, 12]
    assert (lines[0]["value"], lines[0]["headers"]) == ({"hex": "089601ff"}, [["trace", "t"]])
    assert lines[2]["reason"] == "no event id"
    kept = list(letters.read())
    assert [dict(each.headers())["hexshift_reason"].decode() for each in kept] == [
        line["reason"] for line in lines
    ]
    assert (kept[0].key(), kept[0].value()) == (b"k", bad[0]["value"])
    assert consume("-G", f"{topic.name}-replay", topic=topic)[:2] == (0, 20)


def test_since_and_until_cut_the_log_and_never_leave_a_hole(hexshift, topic, state, consume):
    stream = events(400)
    topic.send(records(stream))
    at = [stream[number]["timestamp"] for number in (100, 200, 300)]
    assert consume("--since", at[0], "--until", at[1]) == (100, 0, 0)
    assert "--since would skip" in consume("--since", at[2], code=2)
    assert consume("--since", at[1], "--until", at[2]) == (100, 0, 0)
    assert consume("-G", topic.name) == (100, 200, 0)
    assert stored_counts(hexshift, state) == recount(stream[100:], 7)
    earlier = hexshift("consume", *topic.flags, "--store", state, "--until-end", "--since", 1)
    assert "300 duplicates" in earlier.stdout and "use a new store" in earlier.stderr


@pytest.mark.parametrize("in_group", [False, True])
def test_records_lost_to_retention_are_not_passed_over_silently(broker, consume, in_group):
    topic = broker.topic(partitions=1)
    group = ["-G", topic.name] * in_group
    topic.send(records(events(10)))
    consume(*group, topic=topic)
    topic.send(records(events(10, first=10)))
    topic.delete_before(0, 15)
    assert "offsets 10 to 14" in consume(*group, topic=topic, code=2)
    assert consume(*group, "--accept-gap", topic=topic) == (5, 0, 0)


def test_a_recreated_topic_is_not_taken_for_a_replay(broker, topic, consume):
    topic.send(records(events(30)))
    consume()
    broker.admin.delete_topics([topic.name])[topic.name].result()
    wait_until(lambda: topic.name not in broker.admin.list_topics().topics, "it is gone")
    broker.topic(name=topic.name).send(records(events(30, first=30)))
    assert consume() == (30, 0, 0)


def test_members_can_start_together_with_the_broker(hexshift, broker, topic, state, start):
    topic.send(records(events(100)))
    broker.restart()
    flags = [*topic.flags, "-G", topic.name, "--store", state, "--until-end", "--json"]
    members = [start("consume", *flags, *QUICK_GROUP) for _ in range(2)]
    assert sum(member.wait()["admitted"] for member in members) == 100


def test_a_group_with_a_foreign_member_is_refused(broker, topic, consume):
    other = Consumer(broker.settings(group_id=topic.name, client_id="billing"))
    other.subscribe([topic.name])
    wait_until(lambda: other.poll(0.05) or other.assignment(), "it has joined")
    assert "foreign member (client billing" in consume("-G", topic.name, code=2)
    other.close()


@pytest.mark.parametrize(
    "settings",
    [
        QUICK_GROUP,
        [*QUICK_GROUP, "-X", "partition.assignment.strategy=range"],
        ["-X", "group.protocol=consumer"],
    ],
    ids=["cooperative", "eager", "kip-848"],
)
def test_members_come_and_go(hexshift, topic, state, start, settings):
    flags = [*topic.flags, "-G", topic.name, "--store", state, "--listen", 0, "--json", *settings]
    sent = []

    def send_until_admitted_by(member):
        def admitted():
            sent.extend(events(50, first=len(sent), seed=len(sent)))
            topic.send(records(sent[-50:]))
            return member.metrics()["h3_events_admitted_total"]

        member.wait_for(admitted, "it has a partition")

    first = start("consume", *flags)
    send_until_admitted_by(first)
    second = start("consume", *flags)
    send_until_admitted_by(second)
    results = [first.stop()]
    second.wait_for(lambda: topic.committed(topic.name) == topic.ends(), "it has caught up")
    results.append(second.stop())
    assert sum(result["admitted"] for result in results) == len(sent)
    assert sum(result["duplicates"] for result in results) == 0
    assert stored_counts(hexshift, state) == recount(sent, 7)


def test_it_waits_out_the_store_and_commits_nothing_meanwhile(hexshift, topic, start, start_valkey):
    server, stream = start_valkey(), events(200)
    hexshift("init", "--store", server.url, "--resolution", 7)
    topic.send(records(stream[:100]))
    impatient = server.url + "?timeout=200ms"
    consumer = start("consume", *topic.flags, "-G", topic.name, "--store", impatient, "--listen", 0)
    consumer.wait_for(lambda: sum(topic.committed(topic.name)) == 100, "it has caught up")
    server.kill()
    topic.send(records(stream[100:]))
    consumer.wait_for(lambda: consumer.metrics()["h3_store_up"] == 0, "it misses the store")
    assert sum(topic.committed(topic.name)) == 100
    server.start()
    consumer.wait_for(lambda: sum(topic.committed(topic.name)) == 200, "it has resumed")
    consumer.stop()
    assert stored_counts(hexshift, server.url) == recount(stream, 7)


def test_it_waits_for_a_store_that_starts_late_and_names_it(hexshift, topic, start, start_valkey):
    server = start_valkey()
    hexshift("init", "--store", server.url, "--resolution", 7)
    topic.send(records(events(10)))
    server.kill()
    command = ["consume", *topic.flags, "--store", server.url]
    consumer, impatient = start(*command, "--listen", 0), start(*command)
    assert "check the address" in hexshift(*command, "--until-end", code=1).stderr
    assert consumer.metrics()["h3_store_up"] == 0
    assert f"{server.port}: cannot connect" in consumer.stderr
    impatient.wait_for(lambda: "Waiting for the store" in impatient.stderr, "it says so")
    impatient.stop(code=1)
    server.start()
    consumer.wait_for(lambda: consumer.metrics()["h3_events_admitted_total"] == 10, "it counts")
    consumer.stop()


def test_ctrl_c_while_the_store_is_down_commits_nothing(hexshift, topic, start, start_valkey):
    server = start_valkey()
    hexshift("init", "--store", server.url, "--resolution", 7)
    topic.send(records(events(10)))
    patient = server.url + "?timeout=1h"
    consumer = start("consume", *topic.flags, "-G", topic.name, "--store", patient)
    consumer.wait_for(lambda: sum(topic.committed(topic.name)) == 10, "it has caught up")
    server.kill()
    topic.send(records(events(10, first=10)))
    consumer.process.send_signal(signal.SIGINT)
    consumer.process.wait(timeout=60)
    assert sum(topic.committed(topic.name)) == 10


def test_new_partitions_are_read_and_ids_expire(hexshift, broker, topic, state, start):
    hexshift("init", "--store", state, "--resolution", 7, "--retry-window", "1s")
    consumer = start("consume", *topic.flags, "--store", state)
    topic.send(records(events(20)))
    consumer.wait_for(lambda: stored_counts(hexshift, state), "it reads")
    broker.admin.create_partitions([NewPartitions(topic.name, 4)])[topic.name].result()
    topic.partitions = 4
    wait_until(topic.is_ready, "the partition has a leader")
    topic.send(records(events(20, first=20), partition=3))

    def has_forgotten():
        cells = hexshift.export(state).values()
        counted = sum(cell["event_count"] for cell in cells)
        return counted == 40 and not any(cell["dedup_keys"] for cell in cells)

    consumer.wait_for(has_forgotten, "every id has expired")
