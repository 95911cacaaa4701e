"""Sends JSON lines from standard input to a topic, keyed by the store's layout as it changes.

Example: hexshift generate --format jsonl | python kafka_producer.py localhost:9092 positions state
"""

import json
import sys

import hexshift
from confluent_kafka import Producer


def main(brokers: str, topic: str, location: str) -> int:
    failures: list[object] = []
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    partitions = len(producer.list_topics(topic, timeout=30).topics[topic].partitions)
    with hexshift.Store(location) as store, hexshift.Router(store) as router:
        for line in sys.stdin:
            event = json.loads(line)
            try:
                key, headers = router.route(
                    event["latitude"],
                    event["longitude"],
                    event["vehicle_id"],
                    event_id=event["event_id"],
                )
            except hexshift.InputError as error:
                failures.append(error)
                continue
            while len(producer) > 50_000:
                producer.poll(0.1)
            producer.produce(
                topic,
                line,
                key,
                # librdkafka's own partitioner differs from Java's, so follow the topic's.
                partition=router.layout.partition(key, partitions),
                headers=list(headers),
                on_delivery=lambda error, _: failures.append(error) if error else None,
            )
            producer.poll(0)
    producer.flush()
    for failure in failures:
        print(f"not sent: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
