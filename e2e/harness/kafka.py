"""A real Apache Kafka broker: one KRaft node."""

import socket
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.java_client import JavaClient, java, run_java
from harness.records import Record
from harness.server import Server, free_port, unique
from harness.settings import HOST
from harness.waiting import eventually

_TIMEOUT = 60
_MAX_MESSAGE_BYTES = 32 << 20
_JARS = {"4.3": "kafka", "3.9": "kafka-3.9"}
BROKER_SETTINGS = {
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "message.max.bytes": str(_MAX_MESSAGE_BYTES),
    "log.cleaner.backoff.ms": "500",
    # Tests write timestamps from decades ago and decades ahead.
    "log.retention.ms": "-1",
    "log.message.timestamp.after.max.ms": str(2**63 - 1),
}


def new_cluster_id() -> str:
    return urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Brokers:
    """What a test does with a cluster of any size, through its plaintext listeners."""

    replication = 1

    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap
        self.java = JavaClient(bootstrap)
        self._admin: AdminClient | None = None

    @property
    def admin(self) -> AdminClient:
        if self._admin is None:
            self._admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})
        return self._admin

    def topics(self) -> dict[str, int]:
        """The number of partitions of each topic."""
        return {name: len(topic.partitions) for name, topic in self.admin.list_topics(timeout=_TIMEOUT).topics.items()}

    def create_topic(
        self, name: str | None = None, *, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> str:
        """Returns the name, which by default no other test has."""
        name = name or unique("topic")
        topic = NewTopic(name, partitions, self.replication, config=dict(config or {}))
        self.admin.create_topics([topic])[name].result(_TIMEOUT)
        self._await_partitions(name, partitions)
        return name

    def add_partitions(self, topic: str, total: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result(_TIMEOUT)
        self._await_partitions(topic, total)

    def _await_partitions(self, topic: str, count: int) -> None:
        def served() -> bool:
            try:
                return topic in self.topics() and len(self.end_offsets(topic)) == count
            except KafkaException:
                return False

        eventually(served, f"{count} partitions of {topic}", timeout=180, interval=0.05)

    def delete_topic(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result(_TIMEOUT)
        eventually(lambda: topic not in self.topics(), f"{topic} to go")

    def delete_records(self, topic: str, *, before: int, partition: int = 0) -> None:
        """Moves the start of the log, as retention does."""
        for result in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            result.result(_TIMEOUT)

    def end_offsets(self, topic: str) -> list[int]:
        """High watermarks, by partition."""
        partitions = [TopicPartition(topic, index) for index in range(self.topics()[topic])]
        results = self.admin.list_offsets({partition: OffsetSpec.latest() for partition in partitions})
        return [results[partition].result(_TIMEOUT).offset for partition in partitions]

    def producer(self, properties: Mapping[str, Any] | None = None) -> Producer:
        """A librdkafka producer, for a test that holds a transaction open or keeps up a load."""
        defaults = {
            "bootstrap.servers": self.bootstrap,
            "enable.idempotence": True,
            "message.max.bytes": _MAX_MESSAGE_BYTES,
            "queue.buffering.max.messages": 0,
        }
        return Producer({**defaults, **(properties or {})})

    def produce(self, topic: str, records: Iterable[Record], properties: Mapping[str, Any] | None = None) -> None:
        """Returns once the broker has every record. Quicker than `java.produce`, but a timestamp of 0 means now."""
        producer = self.producer(properties)
        errors: list[KafkaError] = []
        for record in records:
            producer.produce(
                topic,
                value=record.value,
                key=record.key,
                headers=list(record.headers),
                partition=-1 if record.partition is None else record.partition,
                timestamp=record.timestamp or 0,
                on_delivery=lambda error, _: errors.append(error) if error else None,
            )
        if (unsent := producer.flush(180)) or errors:
            raise RuntimeError(f"{unsent} records unsent and {len(errors)} refused: {errors[:1]}")

    def tool(self, name: str, *args: str) -> str:
        """Runs one of Kafka's own tools, such as TopicCommand or consumer.group.ConsumerGroupCommand."""
        return run_java(f"org.apache.kafka.tools.{name}", "--bootstrap-server", self.bootstrap, *args)


class Kafka(Server, Brokers):
    """Each broker has its own cluster id and a plaintext listener, which the helpers use.

    `listeners` adds others, from name to protocol, such as {"SECURE": "SASL_SSL"}: see `address`.
    `settings` go into server.properties, and `format_args` to `kafka-storage format` (--add-scram).
    `version` is "4.3" or "3.9"; the Java client is always the newer.
    """

    def __init__(
        self,
        directory: Path,
        *,
        listeners: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        format_args: Sequence[str] = (),
        cluster_id: str | None = None,
        version: str = "4.3",
    ) -> None:
        Server.__init__(self, directory)
        self._jars = _JARS[version]
        self.cluster_id = cluster_id or new_cluster_id()
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._ports = {name: self.port if name == "PLAINTEXT" else free_port() for name in protocols}
        Brokers.__init__(self, self.address("PLAINTEXT"))

        properties = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "log.dirs": str(directory / "log"),
            "listeners": ",".join(f"{name}://{self.address(name)}" for name in protocols),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            **BROKER_SETTINGS,
            **(settings or {}),
        }
        self._config = directory / "server.properties"
        self._config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        run_java(
            "kafka.tools.StorageTool",
            "format",
            f"--cluster-id={self.cluster_id}",
            "-c",
            str(self._config),
            *format_args,
            jars=self._jars,
        )

    def address(self, listener: str) -> str:
        return f"{HOST}:{self._ports[listener]}"

    def _command(self) -> list[str]:
        return java("kafka.Kafka", str(self._config), jars=self._jars)

    def _ready(self) -> bool:
        self._admin = None  # One that saw the broker go down would be backing off.
        try:
            socket.create_connection((HOST, self.port), timeout=1).close()
            return bool(self.admin.list_topics(timeout=5).brokers)
        except (OSError, KafkaException):
            return False
