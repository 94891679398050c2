"""What a fixture must hold, as its writer states it in `expected.json`. None of it comes from reading the archive."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from harness.bucket import Bucket
from harness.cli import Json
from harness.confluent import Confluent
from harness.fixture_tables import BUCKET
from harness.minio import Minio
from harness.records import Record

_LONGEST = 200


def files(fixture: Path) -> dict[str, bytes]:
    """What its bucket held, by key."""
    paths = (path for path in fixture.glob("*/**/*") if path.is_file())
    return {path.relative_to(fixture).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def uploaded(fixture: Path, minio: Minio) -> Iterator[Bucket]:
    minio.client.create_bucket(Bucket=BUCKET)
    bucket = Bucket(minio.client, BUCKET, minio.endpoint)
    modified = Contents.load(fixture).modified

    def keep_time(params: Json, **_: object) -> None:
        # MinIO takes an object's time from this header, as it does for its replicas.
        if time := modified.get(unquote(params["url"]).split(f"/{BUCKET}/")[1]):
            params["headers"]["x-minio-source-mtime"] = time

    minio.client.meta.events.register("before-call.s3.PutObject", keep_time)
    try:
        for key, data in files(fixture).items():
            bucket.put(key, data)
        yield bucket
    finally:
        minio.client.meta.events.unregister("before-call.s3.PutObject", keep_time)
        minio.client.delete_objects(Bucket=BUCKET, Delete={"Objects": [{"Key": key} for key in bucket.sizes()]})
        minio.client.delete_bucket(Bucket=BUCKET)


def _shown(data: bytes | None) -> str | None:
    if data is not None and len(data) > _LONGEST:
        return f"sha256:{hashlib.sha256(data).hexdigest()}"
    return None if data is None else data.decode("latin-1")


def described(record: Record) -> Json:
    return {
        "partition": record.partition,
        "offset": record.offset,
        "timestampType": record.timestamp_type,
        "timestamp": record.timestamp,
        "key": _shown(record.key),
        "value": _shown(record.value),
        "headers": [[name, _shown(value)] for name, value in record.headers],
    }


def as_restored(records: Iterable[Json]) -> list[Json]:
    """What a Restore keeps of `described` records, in the order of a dump."""
    lost = dict.fromkeys(["generation", "offset", "timestampType"])
    return [record | lost for record in sorted(records, key=lambda record: record["partition"])]


class RegistryWithRules(Confluent):
    def _register(self, subject: str, body: Json) -> int:
        schema_id = super()._register(subject, body)
        if "ruleSet" in body:
            self.schemas[schema_id]["ruleSet"] = body["ruleSet"]
        return schema_id


def registered(registry: Confluent) -> Json:
    """Each subject's compatibility level and versions."""
    return {
        subject: {
            "level": registry.levels.get(subject),
            "versions": [[n, version.id, version.deleted, registry.schemas[version.id]] for n, version in own.items()],
        }
        for subject, own in registry.subjects.items()
    }


@dataclass
class Contents:
    records: dict[str, list[Json]] = field(default_factory=dict)
    """By topic: `described` records with their `generation`, in the archive's order."""
    rows: dict[str, list[Json]] = field(default_factory=dict)
    """By Table: some columns of each row that `query` shows."""
    empty: list[str] = field(default_factory=list)
    """The tables that have only a ledger."""
    published: list[str] = field(default_factory=list)
    gaps: dict[str, list[Json]] = field(default_factory=dict)
    configs: dict[str, dict[str, str]] = field(default_factory=dict)
    unread: list[Json] = field(default_factory=list)
    """The records of `people` that its consumer group has yet to read."""
    registry: Json = field(default_factory=dict)
    requests: list[Json] = field(default_factory=list)
    drill: Json = field(default_factory=dict)
    modified: dict[str, str] = field(default_factory=dict)
    """When each input and request file was written. With another time, it would be a new version of the file."""

    def generation(self, topic: str, number: int) -> list[Json]:
        return [record for record in self.records[topic] if record["generation"] == number]

    @classmethod
    def load(cls, fixture: Path) -> Self:
        return cls(**json.loads((fixture / "expected.json").read_text()))

    def save(self, fixture: Path) -> None:
        (fixture / "expected.json").write_text(_lines(asdict(self), levels=3) + "\n")


def _lines(value: object, levels: int, indent: str = "") -> str:
    """JSON with a line for each record."""
    if not value or not levels or not isinstance(value, dict | list):
        return json.dumps(value)
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
    members = (f"{inner}{json.dumps(name)}: {_lines(item, levels - 1, inner)}" for name, item in value.items())
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"
