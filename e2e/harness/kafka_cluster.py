"""Three real brokers, with replication 3 and min.insync.replicas=2."""

import socket
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from confluent_kafka import ElectionType, KafkaException, TopicPartition
from confluent_kafka.cimpl import NewTopic

from harness.java_client import java, run_java
from harness.kafka import BROKER_SETTINGS, Brokers, new_cluster_id
from harness.server import Server, unique
from harness.settings import HOST
from harness.waiting import eventually

T = TypeVar("T")

OFFSETS_TOPIC = "__consumer_offsets"
"""It has one partition, so all groups share a coordinator."""
_CONTROLLER = 9
_SETTINGS = {
    **BROKER_SETTINGS,
    "default.replication.factor": "3",
    "min.insync.replicas": "2",
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    # Leaders move only when a test moves them.
    "auto.leader.rebalance.enable": "false",
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "6000",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "inter.broker.listener.name": "PLAINTEXT",
    "controller.listener.names": "CONTROLLER",
}


class _Node(Server):
    def __init__(self, directory: Path, number: int, cluster_id: str, controller: Self | None = None) -> None:
        super().__init__(directory / str(number))
        self.directory.mkdir()
        self.address: str = f"{HOST}:{self.port}"
        self._cluster_id = cluster_id
        properties = {
            **_SETTINGS,
            "process.roles": "broker" if controller else "controller",
            "node.id": str(number),
            "log.dirs": str(self.directory / "log"),
            "listeners": f"{'PLAINTEXT' if controller else 'CONTROLLER'}://{self.address}",
            "controller.quorum.voters": f"{_CONTROLLER}@{(controller or self).address}",
        }
        self._config = self.directory / "server.properties"
        self._config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def format(self) -> None:
        run_java("kafka.tools.StorageTool", "format", f"--cluster-id={self._cluster_id}", "-c", str(self._config))

    def _command(self) -> list[str]:
        return java("kafka.Kafka", str(self._config), heap="384m")

    def _ready(self) -> bool:
        try:
            socket.create_connection((HOST, self.port), timeout=1).close()
        except OSError:
            return False
        return True


class KafkaCluster(Brokers):
    """Brokers 1, 2 and 3. The controller is a fourth process, so that any number of them can be down."""

    replication = 3

    def __init__(self, directory: Path) -> None:
        cluster_id = new_cluster_id()
        self._controller = _Node(directory, _CONTROLLER, cluster_id)
        self._nodes = {number: _Node(directory, number, cluster_id, self._controller) for number in (1, 2, 3)}
        self.ids = list(self._nodes)
        super().__init__(",".join(node.address for node in self._nodes.values()))

    def __enter__(self) -> Self:
        nodes = [self._controller, *self._nodes.values()]
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(_Node.format, nodes))
                list(pool.map(_Node.start, nodes))
            self.heal()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._admin = None
        for node in (*self._nodes.values(), self._controller):
            node.kill()

    def _until(self, probe: Callable[[], T | None], what: str) -> T:
        def asked() -> T | None:
            self._admin = None  # One that saw a broker go down would be backing off, or remember the old coordinator.
            try:
                return probe()
            except (KafkaException, TimeoutError, KeyError) as error:
                raise AssertionError(repr(error)) from error

        return eventually(asked, what, timeout=180)

    def _await_listed(self, broker: int, listed: bool) -> None:
        what = f"broker {broker} to {'join' if listed else 'leave'}"
        self._until(lambda: (broker in self.admin.list_topics(timeout=5).brokers) == listed, what)

    def start(self, *brokers: int) -> None:
        """Returns once they have joined the cluster. Their replicas may still be behind."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(_Node.start, (self._nodes[broker] for broker in brokers)))
        for broker in brokers:
            self._await_listed(broker, True)

    def stop(self, broker: int) -> None:
        """A controlled shutdown, which hands its partitions over first."""
        self._nodes[broker].stop()
        self._await_listed(broker, False)

    def kill(self, broker: int, *, wait: bool = True) -> None:
        """With `wait`, returns once the controller has noticed. Until then, clients are still sent to the broker."""
        self._nodes[broker].kill()
        if wait:
            self._await_listed(broker, False)

    def heal(self) -> None:
        """Starts the brokers that are down, and waits until every replica is in sync."""
        self.start(*self.ids)

        def in_sync() -> bool:
            topics = self.admin.list_topics(timeout=5).topics.values()
            partitions = [partition for topic in topics for partition in topic.partitions.values()]
            return all(item.leader >= 0 and len(item.isrs) == len(item.replicas) for item in partitions)

        self._until(in_sync, "every replica to be in sync")

    def restart(self, broker: int) -> None:
        self.stop(broker)
        self.heal()

    def roll(self) -> None:
        """Restarts each broker in turn, and then gives the partitions back to their preferred leaders."""
        for broker in self.ids:
            self.restart(broker)
        self._elect(ElectionType.PREFERRED, None)

    def create_topic_on(self, replicas: Sequence[int], config: Mapping[str, str] | None = None) -> str:
        """A topic of one partition, which the first of `replicas` leads and which one replica can keep writable."""
        name = unique("topic")
        settings = {"min.insync.replicas": "1", **(config or {})}
        self.admin.create_topics([NewTopic(name, 1, replica_assignment=[list(replicas)], config=settings)])[
            name
        ].result(60)
        self._await_partitions(name, 1)
        return name

    def _partition(self, topic: str, partition: int) -> Any:
        return self._until(lambda: self.admin.list_topics(timeout=5).topics[topic].partitions[partition], topic)

    def leader(self, topic: str, partition: int = 0) -> int | None:
        leader = int(self._partition(topic, partition).leader)
        return leader if leader >= 0 else None

    def preferred_leader(self, topic: str, partition: int = 0) -> int:
        return int(self._partition(topic, partition).replicas[0])

    def coordinator(self, group: str) -> int:
        def described() -> Any:
            return self.admin.describe_consumer_groups([group], request_timeout=5)[group].result(10)

        return int(self._until(described, f"the coordinator of {group}").coordinator.id)

    def _elect(self, kind: ElectionType, partitions: list[TopicPartition] | None) -> None:
        self._until(lambda: self.admin.elect_leaders(kind, partitions).result(30) is not None, "an election")

    def elect_preferred(self, topic: str, partition: int = 0) -> None:
        """Moves the leader while both brokers stay up."""

        def elected() -> bool:
            self._elect(ElectionType.PREFERRED, [TopicPartition(topic, partition)])
            return self.leader(topic, partition) == self.preferred_leader(topic, partition)

        eventually(elected, f"the preferred leader of {topic}")

    def elect_unclean(self, topic: str, partition: int = 0) -> int:
        """Makes a replica that is behind the leader of a partition that has none. Returns that broker."""

        def elected() -> int | None:
            self._elect(ElectionType.UNCLEAN, [TopicPartition(topic, partition)])
            return self.leader(topic, partition)

        return eventually(elected, f"an unclean leader of {topic}")
