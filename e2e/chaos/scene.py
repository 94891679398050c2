"""A Backup, a purge and a refresh on one table of a versioned bucket: what the faults are aimed at."""

import time
from dataclasses import dataclass, field
from random import Random

from harness import manifests as m
from harness.bucket import Bucket, Version
from harness.cli import Json
from harness.cluster import Cluster, Namespace
from harness.kafka import Kafka
from harness.load import Load, holders
from harness.minio import Minio
from harness.proxy import FaultProxy, Rule
from harness.purging import COLUMNS, COMPLETION, PART, email, trace
from harness.records import Record
from harness.server import unique
from harness.waiting import eventually

KINDS = {"backup": "Backup", "purge": "SegmentPurgeTask", "refresh": "RefreshSegmentTask"}
SPOOL = "/dev/shm"
"""Each pod has its own, of 64 MiB, so filling it leaves the node's disk alone."""
PATIENCE = 240


@dataclass
class Scene:
    cluster: Cluster
    namespace: Namespace
    kafka: Kafka
    minio: Minio
    proxy: FaultProxy
    bucket: Bucket
    topic: str
    load: Load
    random: Random
    erased: list[int] = field(default_factory=list)
    remains: set[Version] = field(default_factory=set)
    """Object versions that held an erased user after status had listed the request as processed."""
    _uploads: Rule | None = None

    def apply(self) -> None:
        self.namespace.apply(
            [
                m.event_hub(self.kafka.bootstrap),
                m.s3_storage(self.bucket, endpoint=self.proxy.endpoint),
                self._table(),
                m.backup(self.topic, timeout=15, extraEnvVars=[{"name": "TMPDIR", "value": SPOOL}]),
                m.purge(self.bucket.uri("requests/"), schedule="*/20 * * * * ?"),
                m.refresh(schedule="*/20 * * * * ?"),
            ]
        )
        eventually(lambda: self.namespace.status("backup/backup").get("records"), "a commit", timeout=PATIENCE)

    def _table(self) -> m.Manifest:
        """Each erasure comes with a column that no segment has yet."""
        column = f"c{len(self.erased)}"
        return m.table(self.topic, {**COLUMNS, "n": "LONG", column: "INT"}, inverted=["email"])

    def request_erasure(self) -> str:
        user = self.random.choice(self.load.users)
        self.load.replace(user)
        self.erased.append(user)
        return self.bucket.put(f"requests/{user}.csv", f"email\n{email(user)}\n")

    def begin_work(self) -> str:
        """Gives every worker something to upload, and holds the uploads until `release`. Returns the request."""
        self._uploads = self.proxy.hold(self.random.choice([PART, COMPLETION]), times=None)
        request = self.request_erasure()
        self.namespace.apply(self._table())
        for task in ("purge", "refresh"):
            self.namespace.trigger(f"{task}/{task}", request)

        def at_work() -> bool:
            assert request in self.namespace.status("purge/purge")["processingInputFiles"]
            refresh = self.namespace.status("refresh/refresh")
            return bool(refresh["phase"] == "Running" and refresh["staleSegments"])

        self._uploads.wait(PATIENCE)
        eventually(at_work, "the purge and the refresh to be at work", timeout=PATIENCE, interval=1)
        time.sleep(self.random.uniform(0, 2))
        return request

    def release(self) -> None:
        assert self._uploads
        self._uploads.release()

    def pod(self, worker: str) -> Json:
        return eventually(lambda: self.namespace.running(KINDS[worker], worker), worker, timeout=PATIENCE)[0]

    def await_recovery(self, request: str) -> None:
        """A request is processed only once the backup has committed all that came before it."""

        def recovered() -> bool:
            assert request in self.namespace.status("purge/purge")["processedInputFiles"]
            assert self.namespace.status("refresh/refresh")["phase"] == "Succeeded"
            return bool(self.namespace.status("table/users")["staleSegments"] == 0)

        eventually(recovered, f"{request} to be processed, and no segment to be stale", timeout=PATIENCE, interval=1)

    def look_for_remains(self) -> None:
        self.remains.update(holders(self.bucket, *map(trace, self.erased)))

    def restore(self) -> list[Record]:
        target = unique("restored")
        self.namespace.apply(m.restore({self.topic: target}))
        self.namespace.wait("restore/restore", "Complete", timeout=PATIENCE)
        return self.kafka.java.dump(target)
