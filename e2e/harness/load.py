"""A steady stream of records, and a way to search an archive that is being written."""

import threading
from typing import Self

from botocore.exceptions import ClientError

from harness.bucket import Bucket, Version
from harness.kafka import Brokers
from harness.purging import person
from harness.records import Record
from harness.waiting import eventually


class Load:
    """Produces a record for each of `users`, ten times a second. It outlasts a restart of the broker."""

    def __init__(self, kafka: Brokers, topic: str, users: int = 30) -> None:
        self.sent: list[tuple[int, bytes | None]] = []
        self.users = list(range(users))
        self._topic, self._partitions = topic, kafka.topics()[topic]
        self._producer = kafka.producer({"log_level": 0, "reconnect.backoff.max.ms": 1000})
        self._lock, self._done = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        assert self._producer.flush(60) == 0

    def _run(self) -> None:
        while not self._done.wait(0.1):
            with self._lock:
                for user in self.users:
                    n = len(self.sent)
                    value = Record.of(person(user, n=n, a=n % 3, b=n % 5)).value
                    self._producer.produce(self._topic, value, partition=n // 7 % self._partitions)
                    self.sent.append((user, value))

    def replace(self, user: int) -> None:
        """Puts a new user in this one's place. Returns once Kafka has all their records, so a request covers them."""
        with self._lock:
            self.users[self.users.index(user)] = max(self.users) + 1
            assert self._producer.flush(60) == 0


def holders(bucket: Bucket, *needles: bytes) -> list[Version]:
    """Pods go on deleting versions from the archive, so a scan may have to start again."""

    def scan() -> list[list[Version]]:
        try:
            return [bucket.holding(*needles, prefix="archive/")]
        except ClientError as error:
            raise AssertionError(error) from error

    return eventually(scan, "a whole scan of the bucket")[0]
