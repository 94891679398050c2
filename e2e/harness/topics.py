"""Fills topics, and reads back their records, settings and consumer groups."""

import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_STORED, Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from harness.kafka import Brokers
from harness.records import Record
from harness.server import unique
from harness.waiting import eventually

_TIMEOUT = 60


def numbered(numbers: Iterable[int], *, partitions: int = 1, **fields: Any) -> list[Record]:
    """The payload of record `n` is {"id": n}."""
    return [Record.of({"id": n}, key=b"%d" % n, partition=n % partitions, **fields) for n in numbers]


def ids(records: Iterable[Record]) -> list[int]:
    return [record.payload["id"] for record in records]


def without_offsets(records: Iterable[Record]) -> list[Record]:
    """What a Restore keeps. Offsets move, since its transactions take some."""
    return [replace(record, offset=None) for record in records]


def filled_topic(
    kafka: Brokers, count: int, *, name: str | None = None, partitions: int = 1, config: Mapping[str, str] | None = None
) -> str:
    topic = kafka.create_topic(name, partitions=partitions, config=config)
    kafka.produce(topic, numbered(range(count), partitions=partitions))
    return topic


def recreate(kafka: Brokers, topic: str, numbers: Iterable[int], *, partitions: int = 1) -> None:
    kafka.delete_topic(topic)
    kafka.create_topic(topic, partitions=partitions)
    kafka.produce(topic, numbered(numbers, partitions=partitions))


def consumer(kafka: Brokers, group: str | None = None) -> Consumer:
    return Consumer(
        {
            "bootstrap.servers": kafka.bootstrap,
            "group.id": group or unique("reader"),
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "fetch.wait.max.ms": 10,
        }
    )


def read(kafka: Brokers, topic: str, *, group: str | None = None) -> list[Record]:
    """Committed records by partition and offset: all, or those that `group` has yet to read.

    Unlike `kafka.java.dump` it starts no JVM, and a topic that does not exist has no records.
    """
    unread, records = set(range(kafka.topics().get(topic, 0))), []
    with closing(consumer(kafka, group)) as client:
        client.assign([TopicPartition(topic, index, OFFSET_STORED if group else OFFSET_BEGINNING) for index in unread])
        while unread:
            message: Any = client.poll(_TIMEOUT)
            assert message is not None, f"{topic} did not end"
            if error := message.error():
                assert error.code() == KafkaError._PARTITION_EOF, error
                unread.discard(message.partition())
                continue
            fields = (message.value(), message.key(), message.headers() or (), message.timestamp()[1])
            records.append(Record(*fields, partition=message.partition(), offset=message.offset()))
    return sorted(records, key=lambda record: (record.partition, record.offset))


def commit_group(kafka: Brokers, topic: str, *offsets: int, group: str | None = None) -> str:
    """Commits one offset for each partition in turn. Returns the group, which by default is new."""
    group = group or unique("group")
    with closing(consumer(kafka, group)) as client:
        positions = [TopicPartition(topic, index, offset) for index, offset in enumerate(offsets)]
        client.commit(offsets=positions, asynchronous=False)
    return group


def group_offset(kafka: Brokers, group: str, topic: str) -> int | None:
    """In partition 0."""
    with closing(consumer(kafka, group)) as client:
        [position] = client.committed([TopicPartition(topic, 0)], _TIMEOUT)
    return position.offset if position.offset >= 0 else None


def topic_config(kafka: Brokers, topic: str) -> dict[str, str]:
    [result] = kafka.admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
    return {name: entry.value for name, entry in result.result(_TIMEOUT).items()}


def set_config(kafka: Brokers, topic: str, name: str, value: str) -> None:
    change = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[change])
    kafka.admin.incremental_alter_configs([resource])[resource].result(_TIMEOUT)
    eventually(lambda: topic_config(kafka, topic)[name] == value, f"{name} to change")


def days_ago(days: float) -> int:
    return int((time.time() - days * 86_400) * 1000)
