"""A round gives some workers one run each. This is what it asks of them, as manifests."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness import manifests as m
from harness.bucket import Bucket
from harness.cli import Json
from harness.purging import COLUMNS

KINDS = {
    "backup": "Backup",
    "purge": "SegmentPurgeTask",
    "redaction": "SegmentPurgeTask",
    "refresh": "RefreshSegmentTask",
    "merge": "MergeRollupTask",
    "load": "Table",
    "drill": "RestoreDrill",
    "restore": "Restore",
}
"""By worker, which is also the name of its resource."""


def ends_of(segments: Sequence[Json]) -> dict[int, int]:
    return {segment["partition"]: segment["lastOffset"] + 1 for segment in segments}


@dataclass
class Round:
    name: str
    topic: str
    workers: Sequence[str]
    segments: Sequence[Json]
    """Those that were live when it began."""
    users: dict[str, int]
    """Whom the purge is to erase, and whom the redaction is to redact."""
    statuses: dict[str, Json] = field(default_factory=dict)
    """By task, once all have ended."""

    @property
    def tasks(self) -> list[str]:
        return [worker for worker in self.workers if worker != "backup"]

    @property
    def ends(self) -> dict[int, int]:
        return ends_of(self.segments)

    @property
    def column(self) -> str:
        """One that no segment has yet."""
        return f"added_in_{self.name}"

    @property
    def target(self) -> str:
        return f"{self.topic}-{self.name}"

    def manifests(self, bucket: Bucket) -> list[m.Manifest]:
        """The tasks are suspended, so that each runs only for its trigger."""
        redact = [{"topic": self.topic, "paths": ["email"]}]
        tasks = [
            m.purge(bucket.uri("purge/"), suspend=True),
            m.purge(bucket.uri("redaction/"), name="redaction", redact=redact, suspend=True),
            m.refresh(suspend=True),
            m.merge(table="users", bucketTimePeriod="36500d", suspend=True),
            m.offline_table(bucket.uri("load/"), "JSON", COLUMNS, name="load"),
            m.drill(source="reader", suspend=True),
            self._restore(),
        ]
        for task in tasks:
            task["metadata"]["annotations"] = {"segmentry.io/trigger": self.name}
        edits = [users_table(self.topic, self.column)] if "refresh" in self.workers else []
        return [*edits, *(task for task in tasks if task["metadata"]["name"] in self.workers)]

    def _restore(self) -> m.Manifest:
        restore = m.restore({self.topic: self.target}, source="reader")
        if self.users:
            # It would idle until the purges are done, and meet no fault. Its ends are fixed, so that they are known.
            config = restore["spec"]["config"]
            config["waitForPurges"] = False
            config["topics"][0]["partitions"] = [
                {"number": partition, "restoreUntilOffset": end} for partition, end in self.ends.items()
            ]
        return restore


def users_table(topic: str, *more: str) -> m.Manifest:
    return m.table(topic, {**COLUMNS, "n": "LONG", **dict.fromkeys(more, "INT")}, inverted=["email"])
