"""The parts of migrate, verify, recount and rehearse that talk to Kafka."""

import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

import pytest
from confluent_kafka import Consumer, TopicPartition
from support.traffic import events, records, recount
from support.valkey import wait_until

OLD, NEW = events(2000), events(2000, seed=2, first=2000)


@contextmanager
def producing(topic, resolution):
    """New events flow, each tenth of them twice. The list holds them once the block ends."""
    sent, stop = [], threading.Event()

    def flow():
        while not stop.wait(0.02):
            batch = events(50, seed=len(sent), first=10**6 * resolution + len(sent))
            sent.extend(batch)
            yield from records(batch + batch[:5], resolution, timestamp=0)

    before, producer = sum(topic.ends()), threading.Thread(target=topic.send, args=[flow()])
    producer.start()
    try:
        while sum(topic.ends()) == before:
            assert producer.is_alive()
        yield sent
    finally:
        stop.set()
        producer.join()


def test_verify_and_recount_beside_a_live_consumer(operate, topic, valkey):
    operator = operate(7, store=valkey.url)
    topic.send(records(OLD, timestamp=0))
    operator.import_counts(OLD, 7)
    since = datetime.now().astimezone().isoformat()
    consumer = operator.start("consume", *topic.flags, "--since", since)
    with producing(topic, 7) as sent:
        consumer.wait_for(lambda: operator.status()["events"] > 2000, "events arrive")
        operator.migrate(8)
        verdict = operator.json("verify", *topic.flags)
        assert verdict["stored"] == verdict["expected"] and verdict["estimated"] == 2000
        assert operator.json("recount", *topic.flags)["recounted"] == 2000
        assert operator.json("verify", *topic.flags)["estimated"] == 0
    consumer.wait_for(lambda: operator.status()["events"] == 2000 + len(sent), "it catches up")
    assert operator.counts() == recount(OLD + sent, 8)


def test_records_before_the_first_and_after_the_last_are_left_out(operate, topic):
    operator = operate(7)
    topic.send(records(OLD + NEW))
    operator("consume", *topic.flags, "--until-end", "--since", NEW[0]["timestamp"])
    topic.send(records(events(10, first=4000)))
    verdict = operator.json("verify", *topic.flags)
    assert (verdict["expected"], verdict["unconsumed"]) == (2000, 10)


def test_state_older_than_the_log_needs_a_baseline(operate, topic, tmp_path):
    operator = operate(7)
    topic.send(records(OLD))
    operator("consume", *topic.flags, "--until-end")
    operator("verify", "--record", tmp_path / "baseline")
    for partition, end in enumerate(topic.ends()):
        topic.delete_before(partition, end)
    topic.send(records(NEW + OLD[-50:]))
    operator("consume", *topic.flags, "--until-end")
    assert "the source lacks" in operator("verify", *topic.flags, code=3).stderr
    assert "does not cover" in operator("recount", *topic.flags, code=2).stderr
    verdict = operator.json("verify", *topic.flags, "--baseline", tmp_path / "baseline")
    assert (verdict["expected"], verdict["duplicates"]) == (4000, 50)


def test_a_wave_is_held_while_lag_grows(operate, topic):
    operator = operate(7)
    topic.send(records(OLD))
    group = [*topic.flags, "-G", f"{topic.name}-counters"]
    operator("migrate", "start", "--to", 8)
    assert "counters" in operator("migrate", "run", *group, code=2).stderr
    operator("consume", *group, "--until-end")
    mover = operator.start("migrate", "run", *group, "--soak", 0, "--regions", 3, "--json")
    mover.wait_for(lambda: "Wave 1 of" in mover.stderr, "the first wave moves")
    with producing(topic, 7):
        mover.wait_for(lambda: "Wave 2 waits" in mover.stderr, "the second is held")
        status = operator.status()
        assert (status["moved"], status["run"]["stage"]) == (1, "held")
        assert "lag grows by" in operator("migrate", "status").stdout
    assert mover.wait()["moved"] == 3


def test_a_run_waits_for_consumers_that_are_just_starting(operate, topic):
    operator = operate(7)
    topic.send(records(OLD))
    operator("consume", *topic.flags, "-e")
    group = [*topic.flags, "-G", f"{topic.name}-counters"]
    operator("migrate", "start", "--to", 8)
    member = Consumer(topic.broker.settings(group_id=group[-1], enable_auto_commit=False))
    with closing(member):
        member.subscribe([topic.name])
        wait_until(lambda: member.poll(0.05) or member.assignment(), "it has joined")
        mover = operator.start("migrate", "run", *group, "--soak", 0, "--regions", 1, "--json")
        time.sleep(2)  # an auto-commit is often later still
        member.commit(offsets=[TopicPartition(topic.name, 0, 0)], asynchronous=False)
        assert mover.wait()["moved"] == 1


@pytest.mark.parametrize("retention_ms", [86_400_000, -1], ids=["stamped anew", "stamp kept"])
def test_a_repeat_after_the_retry_window_is_no_fault(
    hexshift, start, broker, tmp_path, retention_ms
):
    """A file of long ago is sent again after the retry window, with the same event times."""
    topic = broker.topic(partitions=1, retention_ms=retention_ms)
    store = ["--store", tmp_path / "state"]
    hexshift("init", "--resolution", 7, "--retry-window", "1s", *store)
    old = tmp_path / "old.csv"
    old.write_text("lat,lon,time\n52.5,13.4,2015-03-08T08:00:00Z\n")
    hexshift("produce", old, *topic.flags, *store)
    consumer = start("consume", *topic.flags, *store)
    consumer.wait_for(
        lambda: [cell["dedup_keys"] for cell in hexshift.export(store[1]).values()] == [[]],
        "the id has expired",
    )
    consumer.kill()
    hexshift("produce", old, *topic.flags, *store)
    assert hexshift.json("consume", *topic.flags, *store, "-e")["admitted"] == 1
    verdict = hexshift.json("verify", *topic.flags, *store)
    assert (verdict["matches"], verdict["stored"], verdict["uncertain"]) == (True, 2, 1)
    assert hexshift.json("recount", *topic.flags, *store)["events"] == 2
    hexshift("consume", "-", *store, input="lat,lon\n52.5,13.4\n")
    hexshift("verify", *topic.flags, *store, code=3)


def test_a_pause_elsewhere_in_the_log_does_not_excuse_a_retry_that_counted(
    hexshift, start, broker, tmp_path
):
    """The retry came at once. The topic was quiet before, and has been since."""
    topic = broker.topic(partitions=1)
    store = ["--store", tmp_path / "state"]
    hexshift("init", "--resolution", 7, "--retry-window", "5s", *store)
    before, retried, following, after = OLD[0], OLD[100], OLD[110], OLD[200]
    topic.send(records([before, retried, retried, following, after]))
    consumer = start("consume", *topic.flags, *store)
    consumer.wait_for(
        lambda: [cell["dedup_keys"] for cell in hexshift.export(store[1]).values()] == [[]] * 4,
        "the ids have expired",
    )
    consumer.kill()
    hexshift("verify", *topic.flags, *store)
    hexshift("consume", "-", *store, input=f"lat,lon\n{retried['lat']},{retried['lon']}\n")
    hexshift("verify", *topic.flags, *store, code=3)


def test_finish_waits_for_stale_producers_unless_forced(operate, broker):
    topic = broker.topic(retention_ms=86_400_000, segment_ms=3_600_000)
    operator = operate(7)
    operator.consume(OLD)
    operator("migrate", "start", "--to", 8)
    operator.run()
    with producing(topic, 7):
        assert "old keys" in operator("migrate", "finish", *topic.flags, code=2).stderr
        operator("migrate", "finish", *topic.flags, "--force")
    operator("migrate", "start", "--to", 9)
    topic.send(records(OLD, 8, timestamp=0))
    operator.run()
    with producing(topic, 9):
        assert operator.json("migrate", "finish", *topic.flags)["from"] == 9
    status = operator.json("migrate", "status", *topic.flags)
    until, cutover = (datetime.fromisoformat(status[k]) for k in ("old_keys_until", "cutover"))
    assert until - cutover == timedelta(hours=25)


def test_rehearse_reads_a_topic(hexshift, topic):
    topic.send(records(OLD + OLD[:20]))
    report = hexshift.json("rehearse", *topic.flags, "--from", 7, "--to", 8)
    assert (report["passed"], report["stored"], report["sample_duplicates"]) == (True, 2000, 20)
