"""A real Apache Kafka broker on loopback, for the tests, the demo and the benchmarks."""

import contextlib
import hashlib
import itertools
import json
import os
import subprocess
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from support.tls import make_certificate
from support.valkey import free_port, wait_until

BROKER_POM = Path(__file__).with_name("broker") / "pom.xml"
SYSTEM_TRUST_STORE = Path("/etc/ssl/certs/java/cacerts")
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
SCRAM_USER, SCRAM_PASSWORD = "fleet", "correct-horse-battery"

# Settings under which a group notices a killed member within seconds.
QUICK_GROUP = ["-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=300"]


def classpath(pom):
    """The jars that a pom names. Maven fetches them once, and the list is kept beside them."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hexshift"
    saved = cache / f"classpath-{hashlib.sha256(pom.read_bytes()).hexdigest()[:16]}"
    if not saved.exists() or not all(map(os.path.exists, saved.read_text().split(os.pathsep))):
        cache.mkdir(parents=True, exist_ok=True)
        fresh = saved.with_suffix(f".{os.getpid()}")
        command = ["mvn", "-q", "-B", "-U", "-f", pom, f"-Dmdep.outputFile={fresh}"]
        # conda's Java has its own list of authorities, which lacks those of a company's proxy.
        if SYSTEM_TRUST_STORE.exists():
            command.append(f"-Djavax.net.ssl.trustStore={SYSTEM_TRUST_STORE}")
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
        subprocess.run([*command, goal], check=True)
        fresh.replace(saved)
    return saved.read_text()


class Broker:
    """One KRaft node with plain, SASL/SCRAM and TLS listeners. Use it in a `with` block."""

    def __init__(self, folder, jvm_options=QUICK_JVM):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port, scram_port, controller_port = free_port(), free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.scram_address = f"127.0.0.1:{scram_port}"
        self.tls_address = f"127.0.0.1:{free_port()}"
        self.certificate = make_certificate(self.folder, "broker", "IP:127.0.0.1")
        parts = [self.certificate.with_suffix(suffix).read_text() for suffix in (".key", ".pem")]
        (self.folder / "keystore.pem").write_text("".join(parts))
        self._java = ["java", "-Xmx768m", *jvm_options, "-cp", classpath(BROKER_POM)]
        self._numbers = itertools.count(1)
        self._properties = self.folder / "server.properties"
        self._properties.write_text(self._settings(f"127.0.0.1:{controller_port}"))
        user = f"SCRAM-SHA-256=[name={SCRAM_USER},password={SCRAM_PASSWORD}]"
        cluster = "c" + os.urandom(10).hex() + "A"
        format_ = ["format", "-t", cluster, "-c", self._properties, "--add-scram", user]
        subprocess.run(
            [*self._java, "kafka.tools.StorageTool", *format_], check=True, capture_output=True
        )

    def _settings(self, controller):
        clients = f"PLAINTEXT://{self.address},SASL_PLAINTEXT://{self.scram_address}"
        clients += f",SSL://{self.tls_address}"
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        return f"""
            node.id=1
            process.roles=broker,controller
            log.dirs={self.folder / "data"}
            listeners={clients},CONTROLLER://{controller}
            advertised.listeners={clients}
            controller.listener.names=CONTROLLER
            controller.quorum.voters=1@{controller}
            listener.security.protocol.map=\\
                PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT
            ssl.keystore.type=PEM
            ssl.keystore.location={self.folder / "keystore.pem"}
            ssl.truststore.type=PEM
            ssl.truststore.location={self.certificate}.pem
            ssl.client.auth=required
            sasl.enabled.mechanisms=SCRAM-SHA-256
            listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config={scram}
            auto.create.topics.enable=false
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.num.partitions=1
            transaction.state.log.min.isr=1
            group.initial.rebalance.delay.ms=0
            group.min.session.timeout.ms=1000
            group.consumer.heartbeat.interval.ms=300
            group.consumer.min.heartbeat.interval.ms=300
            broker.heartbeat.interval.ms=300
            broker.session.timeout.ms=4000
            log.cleaner.backoff.ms=300
            log.cleaner.dedupe.buffer.size=8388608
            log.index.size.max.bytes=1048576
        """

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "broker.log"
        with log.open("w") as output:
            command = [*self._java, "kafka.Kafka", self._properties]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)

        def started():
            assert self.process.poll() is None, log.read_text()[-4000:]
            return "Kafka Server started" in log.read_text()

        try:
            wait_until(started, "the broker has started", seconds=180)
        except BaseException:
            self.kill()
            raise
        self.admin = AdminClient(self.settings())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def settings(self, **more):
        """For a confluent-kafka client; write an underscore for each dot."""
        more = {name.replace("_", "."): value for name, value in more.items()}
        return {"bootstrap.servers": self.address, "log_level": 0, **more}

    def topic(self, partitions=3, name=None, **config):
        """Creates a topic. It keeps records of any age, unless `retention_ms` says otherwise."""
        name = name or f"positions-{next(self._numbers)}"
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        new = NewTopic(name, partitions, 1, config={"retention.ms": "-1", **config})
        self.admin.create_topics([new])[name].result()
        topic = Topic(self, name, partitions)
        wait_until(topic.is_ready, f"{name} has leaders")
        return topic


class Topic:
    def __init__(self, broker, name, partitions):
        self.broker, self.name, self.partitions = broker, name, partitions
        self.flags = ["-b", broker.address, "-t", name]

    def delete_before(self, partition, offset):
        """As retention does."""
        cut = TopicPartition(self.name, partition, offset)
        self.broker.admin.delete_records([cut])[cut].result()

    def _each_partition(self, *offset):
        return [TopicPartition(self.name, number, *offset) for number in range(self.partitions)]

    def is_ready(self):
        with contextlib.suppress(KafkaException):
            self.broker.admin.list_topics(self.name, timeout=10)  # ends() trusts the cache
            return len(self.ends()) == self.partitions

    def ends(self):
        wanted = {partition: OffsetSpec.latest() for partition in self._each_partition()}
        found = self.broker.admin.list_offsets(wanted, request_timeout=10)
        return [found[partition].result().offset for partition in wanted]

    def committed(self, group):
        """The group's offset in each partition, 0 where it has none."""
        # The admin call for this crashes librdkafka 2.14 when the group's coordinator has moved.
        with contextlib.closing(Consumer(self.broker.settings(group_id=group))) as asker:
            ordered = asker.committed(self._each_partition(), timeout=60)
        return [max(each.offset, 0) for each in ordered]

    def send(self, records, **settings):
        """Each record holds arguments of Producer.produce(); a dict value is sent as JSON."""
        failures = []
        producer = Producer(
            self.broker.settings(max_in_flight=1, **settings),
            on_delivery=lambda error, _: error and failures.append(error),
        )
        for record in records:
            if isinstance(record.get("value"), dict):
                record = {**record, "value": json.dumps(record["value"])}
            while len(producer) > 50_000:
                producer.poll(0.05)
            producer.produce(self.name, **record)
        assert producer.flush(60) == 0 and not failures, failures

    def read(self):
        """Yields every committed record, in order within each partition."""
        settings = {"enable_partition_eof": True, "enable_auto_commit": False}
        settings |= {"group_id": "unused", "fetch_wait_max_ms": 20, "fetch_queue_backoff_ms": 10}
        with contextlib.closing(Consumer(self.broker.settings(**settings))) as consumer:
            consumer.assign(self._each_partition(OFFSET_BEGINNING))
            unfinished = set(range(self.partitions))
            while unfinished:
                for record in consumer.consume(10_000, 0.05):
                    if record.error():
                        unfinished.discard(record.partition())
                    else:
                        yield record
