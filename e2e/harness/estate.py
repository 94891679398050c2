"""An archive of several topics and an OFFLINE table, each of which knows a person in its own way."""

from pathlib import Path
from typing import Any

from harness import manifests as m
from harness.bucket import Bucket
from harness.cli import Json, Result, Segmentry
from harness.kafka import Kafka
from harness.producers import MockRegistry, avro_record
from harness.purging import Offline, email, people
from harness.records import Record

USERS = (1001, 1002, 1003)
"""Each table has a record for each of them, in this order."""


class Estate(Offline):
    def __init__(self, segmentry: Segmentry, place: Bucket | Path, kafka: Kafka, registry: MockRegistry) -> None:
        super().__init__(segmentry, place, people(*USERS))
        self._hub = m.event_hub(kafka.bootstrap, schemaRegistry={"url": registry.url})
        avro = registry.avro(avro_record({"customer": avro_record({"mail": "string"}, "Customer")}))
        protobuf = registry.protobuf({"userId": "int64", "total": "int32"})
        records = {
            "clicks": [Record.of({"userId": user}, key=b"k", headers=[("via", b"web")]) for user in USERS],
            "orders": [Record(avro({"customer": {"mail": email(user).upper()}})) for user in USERS],
            "payments": [Record(protobuf({"userId": user, "total": 5})) for user in USERS],
            "logs": [Record(f"[INFO] mail to <{email(user)}>, cc ann.{email(1002)}".encode()) for user in USERS],
        }
        self.topics = {label: kafka.create_topic() for label in records}
        for label, topic in self.topics.items():
            kafka.produce(topic, records[label])
        self.tables = {**self.topics, "users": "users"}
        self.mappings = [
            {"topic": self.topics["orders"], "field": "email", "path": "customer.mail"},
            {"topic": self.topics["logs"], "field": "email", "path": "_value", "contains": True},
        ]

    def resources(self, *more: m.Manifests) -> m.Manifests:
        return self.manifests(self._hub, m.backup(*self.topics.values()), more)

    def run(self, *more: m.Manifests, via: Any = None) -> Result:
        return self.segmentry.run(self.resources(*more))

    def task(self, **spec: Any) -> m.Manifest:
        defaults = {"storage": "sink", "match": "Any", "ignoreCase": ["email"], "fieldMappings": self.mappings}
        return super().task(**(defaults | spec))

    def offsets(self) -> dict[str, list[int]]:
        return {label: [row["_offset"] for row in self.archive.rows(name)] for label, name in self.tables.items()}

    def by_label(self, items: list[Json], field: str) -> dict[str, Any]:
        """A field of each item that has it, by the label of its `table`."""
        labels = {name: label for label, name in self.tables.items()}
        return {labels[item["table"]]: item[field] for item in items if field in item}
