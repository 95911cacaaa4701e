"""The consumer that a team would write in Python. Usage: BROKERS TOPIC GROUP PORT RECORDS

It keeps what hexshift keeps (count, ids, last seen, positions) through one pipelined script call
an event, commits after each batch, and prints each cell's count.
"""

import json
import sys

import h3
import redis
from confluent_kafka import Consumer

ADMIT = """
if redis.call('SADD', KEYS[2], ARGV[1]) == 0 then return 0 end
redis.call('HINCRBY', KEYS[1], 'event_count', 1)
if tonumber(redis.call('HGET', KEYS[1], 'last_seen') or 0) <= tonumber(ARGV[2]) then
    redis.call('HSET', KEYS[1], 'last_seen', ARGV[2], ARGV[3], ARGV[4])
end
return 1
"""


def main(brokers: str, topic: str, group: str, port: str, records: str) -> None:
    server = redis.Redis("127.0.0.1", int(port))
    script = str(server.script_load(ADMIT))
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 2,
        }
    )
    consumer.subscribe([topic])
    remaining, keys = int(records), set()
    while remaining:
        batch = consumer.consume(min(remaining, 10_000), 0.1)
        pipeline = server.pipeline(transaction=False)
        for record in batch:
            event = json.loads(record.value() or b"")
            lat, lon = event["lat"], event["lon"]
            key = "7:" + h3.latlng_to_cell(lat, lon, 7)
            keys.add(key)
            values = event["event_id"], event["timestamp"], "at:" + event["asset"], f"{lat},{lon}"
            pipeline.evalsha(script, 2, key, key + ":ids", *values)
        pipeline.execute()
        if batch:
            consumer.commit(asynchronous=True)
        remaining -= len(batch)
    consumer.close()
    pipeline = server.pipeline(transaction=False)
    for key in keys:
        pipeline.hget(key, "event_count")
    print(json.dumps(dict(zip(keys, map(int, pipeline.execute()), strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
