import json
import re
import subprocess
from pathlib import Path

import h3
from support.kafka import QUICK_JVM, classpath
from support.processes import Running
from support.traffic import events, key_of, write_csv

EXAMPLE = Path(__file__).parents[2] / "examples" / "java"


def test_it_follows_a_migration_onto_the_partitions_we_predict(hexshift, broker, start, tmp_path):
    topic, predicted = broker.topic(partitions=7), broker.topic(partitions=7)
    store, stream = ["--store", tmp_path / "state"], events(600)
    path = write_csv(tmp_path / "a.csv", stream)
    salts = {"resolution": 7, "buckets": {h3.latlng_to_cell(52.52, 13.40, 7): 4}}
    (tmp_path / "profile.json").write_text(json.dumps({"composite": salts}))
    hexshift("init", *store, "--resolution", 7, "--bare-keys")
    hexshift("layout", "apply", tmp_path / "profile.json", *store)
    hexshift("consume", path, *store)
    server = start("serve", *store, "--listen", 0)
    server.get("/layout")
    url = re.search(r"http\S+", server.stderr)[0]
    java = ["java", *QUICK_JVM, "-cp", classpath(EXAMPLE / "pom.xml")]
    command = [*java, EXAMPLE / "PositionProducer.java", broker.address, topic.name, url]

    with Running(*command, stdin=subprocess.PIPE, text=True) as producer:

        def send(some):
            before = topic.ends()
            producer.process.stdin.writelines(json.dumps(event) + "\n" for event in some)
            producer.process.stdin.flush()
            producer.wait_for(lambda: sum(topic.ends()) == sum(before) + len(some), "they arrive")
            return [each for each in topic.read() if each.offset() >= before[each.partition()]]

        def check_placement():
            before = predicted.ends()
            hexshift("produce", path, *predicted.flags, *store)
            ours = [each for each in predicted.read() if each.offset() >= before[each.partition()]]
            placed = [
                {
                    json.loads(each.value())["event_id"]: (each.key(), each.partition())
                    for each in side
                }
                for side in (send(stream), ours)
            ]
            assert placed[0] == placed[1]
            return [key.decode() for key, _ in placed[0].values()]

        keys = check_placement()
        assert any("#" in key for key in keys) and not any(":" in key for key in keys)
        hexshift("migrate", "start", "--to", 8, *store)
        hexshift("migrate", "run", "--soak", 0, *store)
        hexshift("migrate", "rollback", key_of(stream[0], 7), *store)
        moved = next(event for event in stream if key_of(event, 7) != key_of(stream[0], 7))
        producer.wait_for(
            lambda: (
                sorted(b":" in each.key() for each in send([moved, stream[0]])) == [False, True]
            ),
            "it has the newest layout",
        )
        keys = check_placement()
        assert any(key.startswith("8:") and "#" in key for key in keys)
        producer.process.stdin.close()
        producer.wait()
