"""For consumers on confluent-kafka."""

from confluent_kafka import TopicCollection
from confluent_kafka.admin import AdminClient


def partition_names(admin: AdminClient, topic: str, timeout: float = 30) -> list[str]:
    """The names under which `hexshift consume` and `verify` know the topic's partitions.

    They hold the cluster's and the topic's ids, so a recreated topic is not taken for a replay.
    """
    cluster = admin.list_topics(timeout=timeout).cluster_id
    found = admin.describe_topics(TopicCollection([topic]), request_timeout=timeout)[topic].result()
    return [f"kafka:{cluster}:{topic}:{found.topic_id}:{i}" for i in range(len(found.partitions))]
