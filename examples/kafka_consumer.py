"""Counts a topic's events into the store, and prints each new one's id, until Ctrl-C.

Example: python kafka_consumer.py localhost:9092 positions counters state
"""

import contextlib
import json
import sys
import time
from typing import Any

import hexshift
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from hexshift import Outcome
from hexshift.kafka import partition_names

MARK_EVERY_SECONDS = 5


def decode(record: Any) -> dict[str, Any]:
    """Put your Avro or Protobuf here. What cannot be decoded is rejected for its position."""
    with contextlib.suppress(ValueError, TypeError, KeyError):
        event = json.loads(record.value())
        return {
            "lat": event["latitude"],
            "lon": event["longitude"],
            "time": event["timestamp"],
            "asset": event["vehicle_id"],
            "event_id": dict(record.headers() or [])["event_id"],
        }
    return dict.fromkeys(["lat", "lon"])


def mark_ends(counter: hexshift.Consumer, kafka: Consumer, admin: AdminClient, topic: str) -> None:
    """Ids expire only as every partition is consumed past the ends that it once had."""
    names, asked_at = partition_names(admin, topic), time.time()
    counter.declare(names)
    for number in range(len(names)):
        _, end = kafka.get_watermark_offsets(TopicPartition(topic, number), timeout=30)
        counter.mark_end(number, end, asked_at)


def handle(counter: hexshift.Consumer, records: list[Any]) -> None:
    events = [decode(record) for record in records]
    outcomes = counter.apply(
        events,
        partitions=[record.partition() for record in records],
        offsets=[record.offset() for record in records],
    )
    for record, event, outcome in zip(records, events, outcomes, strict=True):
        # After a crash, a redelivered event is counted but its side effect may not have happened.
        if outcome in (Outcome.ADMITTED, Outcome.REDELIVERED):
            print(event["event_id"].decode(), outcome)
        elif outcome.rejected:
            print(f"rejected {record.partition()}:{record.offset()}: {outcome}", file=sys.stderr)
    sys.stdout.flush()


def main(brokers: str, topic: str, group: str, location: str) -> None:
    admin = AdminClient({"bootstrap.servers": brokers})
    counter = hexshift.Consumer(hexshift.Store(location))
    settings: dict[str, Any] = {"bootstrap.servers": brokers, "group.id": group}
    settings |= {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
    with contextlib.closing(Consumer(settings)) as kafka, contextlib.suppress(KeyboardInterrupt):
        # An assignment may bring a partition that the topic has just gained.
        kafka.subscribe([topic], on_assign=lambda *_: mark_ends(counter, kafka, admin, topic))
        marked_at = time.monotonic()
        while True:
            records = kafka.consume(10_000, timeout=0.2)
            for record in records:
                if record.error():
                    raise KafkaException(record.error())
            if records:
                handle(counter, records)
                # Only now, so that a crash before this line replays the side effects.
                kafka.commit(asynchronous=True)
            if time.monotonic() - marked_at > MARK_EVERY_SECONDS:
                mark_ends(counter, kafka, admin, topic)
                marked_at = time.monotonic()
            counter.idle()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
