"""Backups and Restores between one broker and one archive."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness import manifests as m
from harness.archive import Archive
from harness.cli import Json, Result, Segmentry, condition
from harness.kafka import Brokers
from harness.server import unique


def holds(status: Json, kind: str) -> bool:
    return bool(condition(status, kind)["status"] == "True")


def failure(result: Result, name: str) -> Json:
    """The status of a resource that must have failed the run."""
    assert result.code == 1, result.output[-4000:]
    assert result[name]["phase"] == "Failed", result[name]
    return result[name]


@dataclass(frozen=True)
class RoundTrip:
    segmentry: Segmentry
    kafka: Brokers
    archive: Archive

    def manifests(self, *resources: m.Manifests) -> m.Manifests:
        return [m.event_hub(self.kafka.bootstrap), self.archive.storage, resources]

    def run(self, *resources: m.Manifests) -> Result:
        return self.segmentry.run(self.manifests(*resources))

    def backup(self, *topics: str, **spec: Any) -> Json:
        """Must succeed. Returns the status."""
        return self.run(m.backup(*topics, **spec)).ok()["backup"]

    def restore(self, topic: str, choice: Mapping[str, Any] | None = None, **config: Any) -> tuple[str, Json]:
        """Must succeed. Returns a new topic and the status. `choice` goes into the entry of `topics`."""
        target = unique("restored")
        restore = m.restore(name=target, **config)
        restore["spec"].setdefault("config", {})["topics"] = [{"source": topic, "target": target, **(choice or {})}]
        return target, self.run(restore).ok()[target]
