"""A Backup, a purge, a refresh and a Restore, while brokers come and go and the store throttles."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count

from confluent_kafka import KafkaException

from harness import manifests as m
from harness.archive import PREFIX, Archive
from harness.bucket import Bucket
from harness.cli import Segmentry
from harness.kafka_cluster import KafkaCluster
from harness.proxy import FaultProxy
from harness.purging import COLUMNS, ids, person
from harness.records import Record
from harness.round_trip import holds
from harness.server import unique
from harness.topics import commit_group, consumer, group_offset, without_offsets
from harness.waiting import eventually

_PARTITIONS = 3
_PATIENCE = 240
_ERASED = 1000
"""Round n erases the user of this number plus n, whose records come before the load's."""


@contextmanager
def _background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(work, done)
        try:
            yield
        finally:
            done.set()
        running.result()


def _produce(brokers: KafkaCluster, topic: str, done: threading.Event) -> None:
    """Transactions across all partitions, of which every fifth is aborted."""
    producer = brokers.producer({"transactional.id": unique("load"), "log_level": 0, "reconnect.backoff.max.ms": 1000})

    def insist(step: Callable[[float], object]) -> None:
        for attempt in range(8, -1, -1):
            try:
                step(30)
                return
            except KafkaException as error:
                if not (attempt and error.args[0].retriable()):
                    raise

    insist(producer.init_transactions)
    serial = count()
    for transaction in count(1):
        producer.begin_transaction()
        try:
            for user in range(4 * _PARTITIONS):
                value = Record.of(person(user, n=next(serial))).value
                producer.produce(topic, value, b"%d" % user, partition=user % _PARTITIONS)
            producer.flush(30)  # An abort would drop what is unsent, and leave nothing in the log to skip.
            insist(producer.commit_transaction if transaction % 5 else producer.abort_transaction)
        except KafkaException as error:
            if error.args[0].fatal():
                raise
            insist(producer.abort_transaction)
        if done.wait(0.2):
            return


def _consume(brokers: KafkaCluster, topic: str, group: str, done: threading.Event) -> None:
    with closing(consumer(brokers, group)) as client:
        client.subscribe([topic])
        while not done.wait(0.2):
            if client.consume(1000, 0.2):
                with suppress(KafkaException):  # The coordinator is on the move; the next commit makes up for it.
                    client.commit(asynchronous=False)


def survive(segmentry: Segmentry, brokers: KafkaCluster, bucket: Bucket, proxy: FaultProxy, *, rounds: int) -> None:
    """Each round has a rolling restart, a killed leader and a killed coordinator, beside a purge and a refresh."""
    archive, topic = Archive(segmentry, bucket), brokers.create_topic(partitions=_PARTITIONS)
    erased = [_ERASED + number for number in range(rounds)]
    brokers.produce(topic, [Record.of(person(user), partition=n) for user in erased for n in range(_PARTITIONS)])
    group = commit_group(brokers, topic, *[0] * _PARTITIONS)
    hub, storage = m.event_hub(brokers.bootstrap), m.s3_storage(bucket, prefix=PREFIX, endpoint=proxy.endpoint)
    backup_manifests = [hub, storage, m.backup(topic, timeout=10)]
    proxy.throttle(0.3, latency=0.02)

    with segmentry.follow(backup_manifests) as backup:
        with (
            _background(lambda done: _produce(brokers, topic, done)),
            _background(lambda done: _consume(brokers, topic, group, done)),
        ):
            eventually(lambda: not backup.running or archive.segments(topic), "a commit", timeout=_PATIENCE, interval=1)
            for user in erased:
                assert backup.running, backup.wait()
                request = archive.put(f"requests/{user}.csv", ids(user))
                table = m.table(topic, {**COLUMNS, f"c{user}": "INT"})
                with segmentry.start([storage, table, m.purge(archive.uri("requests/")), m.refresh()]) as tasks:
                    began = time.monotonic()
                    brokers.roll()
                    roll_seconds = time.monotonic() - began
                    for victim in (lambda: brokers.leader(topic), lambda: brokers.coordinator(group)):
                        assert backup.running, backup.wait()
                        brokers.kill(eventually(victim))
                        brokers.heal()
                    assert backup.running, backup.wait()
                    result = tasks.wait(_PATIENCE).ok()
                assert request in result["purge"]["processedInputFiles"]
                assert result["refresh"]["phase"] == "Succeeded"
                assert result["refresh"]["lastRun"]["segmentsFailed"] == 0
        backup.terminate().ok()

    status = segmentry.run(backup_manifests, timeout=_PATIENCE).ok()["backup"]
    assert (status["gaps"], holds(status, "DataLost"), holds(status, "CaughtUp")) == ([], False, True)
    assert group_offset(brokers, group, topic), "the group never committed"
    expected = [record for record in brokers.java.dump(topic) if record.payload["userId"] not in erased]
    assert archive.records(topic) == expected

    # The limit makes the Restore last about as long as a rolling restart.
    target, rate = unique("restored"), max(1, int(len(expected) / roll_seconds))
    restore = m.restore({topic: target}, consumerGroups=[group], rateLimit={"recordsPerSecond": rate})

    def writing() -> bool:
        with suppress(KafkaException):
            return target in brokers.topics() and any(brokers.end_offsets(target))
        return False

    with segmentry.start([hub, storage, restore]) as restoring:
        eventually(lambda: not restoring.running or writing(), "the first restored record", timeout=_PATIENCE)
        assert restoring.running, restoring.wait()
        brokers.roll()
        status = restoring.wait(_PATIENCE).ok()["restore"]

    assert without_offsets(brokers.java.dump(target)) == without_offsets(expected)
    assert status["recordsRestored"] == len(expected)
    assert group_offset(brokers, group, target)
    assert len(segmentry.receipts(archive.location)) == rounds
    segmentry.verify(archive.location).ok()
    assert any(request.status == 503 for request in proxy.requests())
