"""Dead brokers, full disks and outlandish records: a clear error, and nothing lost."""

import json
import os
import signal
import socket
import subprocess

import pytest
from support.kafka import QUICK_GROUP
from support.limits import LOST_OUTPUTS, small_files
from support.traffic import events, key_of, records, recount, stored_counts, write_csv

MARKUP = 'a"} 1\n<script>\\ é'


def test_every_command_gives_up_on_a_broker_that_is_never_up(operate, start, tmp_path):
    operator = operate(7)
    path = operator.consume(events(10))
    operator("migrate", "start", "--to", 8)
    operator.run()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        flags = ["-b", f"127.0.0.1:{deaf.getsockname()[1]}", "-t", "positions"]
        alone = [["profile"], ["watch", "--listen", 0], ["rehearse", "--from", 7, "--to", 8]]
        stored = [["produce", path], ["produce", "--from", "raw"], ["consume"], ["verify"]]
        stored += [["recount"], ["migrate", "run", "-G", "cells"], ["migrate", "finish"]]
        running = [start(*command, *flags) for command in alone]
        running += [operator.start(*command, *flags) for command in stored]
        for each in running:
            each.wait(code=1)
            assert "no Kafka broker answered" in each.stderr and "Check -b" in each.stderr
            assert each.stdout == ""
    assert operator.status()["to"] == 8


def test_a_broker_that_dies_midway(hexshift, broker, operate, start, tmp_path):
    """Commands with an end fail and print no result. The others wait, and lose nothing."""
    stream, (topic, produced, relayed) = events(3000), (broker.topic() for _ in range(3))
    topic.send(records(stream), batch_num_messages=10)
    operator, path = operate(7), write_csv(tmp_path / "a.csv", stream)
    operator("consume", *topic.flags, "-G", topic.name, "--until-end")
    operator("migrate", "start", "--to", 8)
    stores = {name: ["--store", tmp_path / name] for name in ("batch", "service")}
    for store in stores.values():
        hexshift("init", *store, "--resolution", 7)

    sipping = [
        "-Xqueued.min.messages=1",
        "-Xmax.partition.fetch.bytes=1000",
        "-Xfetch.wait.max.ms=10",
    ]
    slow = [*topic.flags, *sipping, "--max-rate", 20, "-Xsocket.timeout.ms=2500"]
    reading = [*slow, "-Xdebug=fetch"]
    readers = [start("profile", *reading), start("rehearse", *reading, "--from", 7, "--to", 8)]
    readers += [operator.start(command, *reading) for command in ("verify", "recount")]
    batch = start("consume", *slow, *stores["batch"], "--until-end")
    service = start("consume", *slow, *stores["service"], "-G", f"{topic.name}-service")
    watcher = start("watch", *topic.flags, "-G", topic.name, "--listen", 0, "--window", "1s")
    sending = ["--resolution", 7, "--max-rate", 20]
    hasty = "-Xmessage.timeout.ms=5000"
    relay = ["produce", "--from", topic.name, *relayed.flags, "--until-end", *QUICK_GROUP]
    writers = [start("produce", path, *produced.flags, *sending, hasty)]
    writers += [start(*relay, *sending, hasty)]
    patient = start("produce", path, *produced.flags, *sending)
    for each in readers:
        each.wait_for(lambda each=each: "Enqueue" in each.stderr, "it reads")
    for each, store in zip((batch, service), stores.values(), strict=True):
        each.wait_for(lambda store=store: stored_counts(hexshift, store[1]), "it counts")
    for each, target in zip(writers, (produced, relayed), strict=True):
        each.wait_for(lambda target=target: sum(target.ends()) > 20, "it writes")
    assert watcher.metrics()["h3_kafka_up"] == 1
    mover = operator.start("migrate", "run", *topic.flags, "-G", topic.name, "--soak", "2s")
    mover.wait_for(lambda: "Wave 1 of" in mover.stderr, "it moves")

    broker.kill()
    try:
        patient.wait_for(lambda: "Kafka:" in patient.stderr, "it misses the broker")
        watcher.wait_for(lambda: watcher.metrics()["h3_kafka_up"] == 0, "it misses the broker")
        patient.process.send_signal(signal.SIGINT)
        for group, words in (
            ([*readers, batch], "not read to its end"),
            ([*writers, patient], "not delivered"),
        ):
            for each in group:
                each.wait(code=1)
                assert words in each.stderr and each.stdout == ""
        mover.wait_for(lambda: "waits" in mover.stderr, "it holds the next wave")
        mover.stop(code=1)
    finally:
        broker.start()

    watcher.wait_for(lambda: watcher.metrics()["h3_kafka_up"] == 1, "it is back")
    counted = stored_counts(hexshift, stores["service"][1])
    service.wait_for(lambda: stored_counts(hexshift, stores["service"][1]) != counted, "it goes on")
    service.stop()
    for store in stores.values():
        hexshift("consume", *topic.flags, *store, "--until-end")
        assert stored_counts(hexshift, store[1]) == recount(stream, 7)
    hexshift(*relay, "--resolution", 7)
    assert {json.loads(each.value())["event_id"] for each in relayed.read()} == {
        event["event_id"] for event in stream
    }
    operator("verify", *topic.flags)


def test_ctrl_c_before_the_end_is_not_success(hexshift, topic, state, start, tmp_path):
    path = write_csv(tmp_path / "a.csv", events(1000))
    flags = [*topic.flags, "--store", state, "--json"]
    producer = start("produce", path, *flags, "--max-rate", 10)
    producer.wait_for(lambda: sum(topic.ends()), "it writes")
    assert producer.stop(code=1)["produced"] == sum(topic.ends())
    hexshift("produce", path, *flags)
    consumer = start("consume", *flags, "--until-end", "--max-rate", 10)
    consumer.wait_for(lambda: stored_counts(hexshift, state), "it counts")
    admitted = consumer.stop(code=1)["admitted"]
    assert "before the end" in producer.stderr and "before the end" in consumer.stderr
    assert admitted + hexshift.json("consume", *flags, "--until-end")["admitted"] == 1000


def test_output_that_goes_nowhere_is_a_failure(hexshift, topic, state, tmp_path):
    path = write_csv(tmp_path / "a.csv", events(10))
    commands = [["produce", path, "--store", state], ["consume", "--until-end", "--store", state]]
    for command in [*commands, ["watch", "--listen", 0, "--window", "1s"]]:
        done = hexshift(*command, *topic.flags, code=1, preexec_fn=LOST_OUTPUTS["full"])
        assert "could not write the output: No space left" in done.stderr
    assert stored_counts(hexshift, state) == recount(events(10), 7)


def test_dead_letters_that_cannot_be_written_are_not_passed(hexshift, broker, state, tmp_path):
    topic, dead = broker.topic(partitions=1), tmp_path / "dead"
    topic.send(
        [*records(events(10)[:5]), *[{"value": "junk" * 100_000}] * 3, *records(events(10)[5:])]
    )
    command = ["consume", *topic.flags, "--store", state, "--until-end", "--dead-letter-file"]
    done = hexshift(*command, dead, code=1, preexec_fn=small_files(600_000))
    assert "cannot write dead letters" in done.stderr and "File too large" in done.stderr
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["head", "-c", "1", tmp_path / "pipe"], stdout=subprocess.DEVNULL):
        assert "Broken pipe" in hexshift(*command, tmp_path / "pipe", code=1).stderr
    hexshift(*command, dead)
    assert {json.loads(line)["offset"] for line in dead.read_text().splitlines()} == {5, 6, 7}
    assert stored_counts(hexshift, state) == recount(events(10), 7)


def test_outlandish_records_are_set_aside_whole(hexshift, broker, state):
    large = {"partitions": 1, "max_message_bytes": 30_000_000}
    topic, letters, cramped = (
        broker.topic(**large),
        broker.topic(**large),
        broker.topic(max_message_bytes=1000),
    )
    good, long = events(3), "x" * 2_000_000
    bad = [
        b"[" * 1_000_000,
        b'{"a":' * 200_000 + b"1" + b"}" * 200_000,
        b"\xff" * 2_000_000,
        json.dumps({f"field{number}": number for number in range(100_000)}).encode(),
        json.dumps({**good[0], "event_id": long}).encode(),
        json.dumps({**good[0], "vehicle_id": long}).encode(),
        json.dumps({**good[0], "lat": "1" * 2_000_000}).encode(),
        json.dumps({**good[0], "note": long * 9}).encode(),
    ]
    usable = [{"key": long, "value": good[1]}, {"value": {**good[2], "note": long}}]
    topic.send(
        [{"value": good[0]}, *({"value": value} for value in bad), *usable], message_max_bytes=10**8
    )
    command = ["consume", *topic.flags, "--store", state, "--until-end", "--dead-letter-topic"]
    assert "max.message.bytes" in hexshift(*command, cramped.name, code=1).stderr
    assert hexshift.json(*command, letters.name, timeout=30)["rejected"] == len(bad)
    assert [each.value() for each in letters.read()] == bad
    assert stored_counts(hexshift, state) == recount(good, 7)
    assert hexshift.json("verify", *topic.flags, "--store", state, timeout=30)["stored"] == 3


@pytest.mark.parametrize("flag", ["-t", "--dead-letter-topic"])
def test_a_name_that_no_topic_can_have_is_bad_usage(hexshift, topic, state, flag):
    flags = {"-t": topic.name, flag: MARKUP}
    command = ["consume", *topic.flags[:2], "--store", state, *sum(flags.items(), ())]
    assert "Check the name" in hexshift(*command, code=2).stderr


def test_names_stay_text_in_metrics_headers_and_replies(
    hexshift, broker, topic, state, start, tmp_path
):
    letters, [event] = broker.topic(), events(1)
    watcher = start("watch", *topic.flags, "-G", MARKUP, "--listen", 0, "--window", "1s")
    watcher.metrics()
    named = {**event, "event_id": MARKUP, "vehicle_id": MARKUP}
    hexshift(
        "produce", write_csv(tmp_path / f"{MARKUP}.csv", [named]), *topic.flags, "--store", state
    )
    [record] = topic.read()
    assert (
        dict(record.headers())["event_id"].decode() == json.loads(record.value())["asset"] == MARKUP
    )
    topic.send(
        [{"key": f"{key_of(event, 7)}#{MARKUP}", "value": MARKUP, "headers": {MARKUP: MARKUP}}]
    )
    dead = ["--dead-letter-topic", letters.name, "--dead-letter-file", tmp_path / "dead"]
    hexshift("consume", *topic.flags, "-G", MARKUP, "--store", state, "--until-end", *dead)
    [letter] = letters.read()
    assert dict(letter.headers())[MARKUP].decode() == MARKUP
    assert json.loads((tmp_path / "dead").read_text())["headers"] == [[MARKUP, MARKUP]]
    watcher.wait_for(lambda: watcher.metrics()['h3_events_total{resolution="none"}'], "it reads")
    assert "script" not in watcher.get("/metrics")
    cell = json.loads(
        start("serve", "--store", state, "--listen", 0).get(f"/cells/{key_of(event, 7)}")
    )
    assert cell["dedup_keys"] == list(cell["positions"]) == [MARKUP]
