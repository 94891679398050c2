"""Builders for manifests. Keyword arguments go into `spec` under their own names; None leaves a field out."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.bucket import Bucket
from harness.minio import ACCESS_KEY, SECRET_KEY

Manifest = dict[str, Any]
Manifests = Manifest | Iterable["Manifests"]
"""Lists may nest, since some builders return more than one resource."""


def flatten(manifests: Manifests) -> list[Manifest]:
    if isinstance(manifests, dict):
        return [manifests]
    return [manifest for item in manifests for manifest in flatten(item)]


def resource(kind: str, name: str, /, **spec: Any) -> Manifest:
    return {
        "apiVersion": "segmentry.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {field: value for field, value in spec.items() if value is not None},
    }


def secret(name: str, data: Mapping[str, str]) -> Manifest:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": dict(data)}


def secret_ref(name: str, key: str) -> dict[str, Any]:
    return {"secretKeyRef": {"name": name, "key": key}}


def event_hub(
    bootstrap: str,
    *,
    name: str = "source",
    properties: Mapping[str, str] | None = None,
    properties_from: Sequence[Mapping[str, Any]] = (),
    **spec: Any,
) -> Manifest:
    kafka: dict[str, Any] = {"properties": {"bootstrap.servers": bootstrap, **(properties or {})}}
    if properties_from:
        kafka["propertiesFrom"] = list(properties_from)
    return resource("EventHub", name, kafka=kafka, **spec)


def s3_storage(
    bucket: Bucket, *, name: str = "sink", prefix: str = "archive", endpoint: str | None = None, **spec: Any
) -> list[Manifest]:
    """A Secret named `<name>-s3`, and a Storage whose archive is `bucket.uri(prefix)`."""
    s3 = {
        "bucket": bucket.name,
        "prefix": prefix,
        "endpoint": endpoint or bucket.endpoint,
        "forcePathStyle": True,
        "accessKeyIdFrom": secret_ref(f"{name}-s3", "id"),
        "secretAccessKeyFrom": secret_ref(f"{name}-s3", "secret"),
    }
    return [secret(f"{name}-s3", {"id": ACCESS_KEY, "secret": SECRET_KEY}), resource("Storage", name, s3=s3, **spec)]


def directory_storage(path: Path, *, name: str = "sink") -> Manifest:
    return resource("Storage", name, directory={"path": str(path)})


def backup(
    *topics: str, name: str = "backup", size: str | int | None = None, timeout: int | None = None, **spec: Any
) -> Manifest:
    """With no topics it takes every topic on the broker, so it needs a broker of its own."""
    triggers = {field: value for field, value in (("size", size), ("timeoutSeconds", timeout)) if value is not None}
    defaults = {
        "source": "source",
        "sink": "sink",
        "streams": [{"topic": topic} for topic in topics] or None,
        "segmentRolloverTriggers": triggers or None,
    }
    return resource("Backup", name, **{**defaults, **spec})


def table(
    topic: str | None,
    columns: Mapping[str, str] | None = None,
    *,
    name: str = "users",
    inverted: Sequence[str] = (),
    index_config: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
    **spec: Any,
) -> Manifest:
    """`columns` maps each dimension to its data type; pass `schema` for anything more.

    `index_config` is merged into tableIndexConfig, and `config` into tableConfig.
    """
    dimensions = [{"name": column, "dataType": data_type} for column, data_type in (columns or {}).items()]
    indexes = {"invertedIndexColumns": list(inverted), **(index_config or {})}
    defaults = {
        "storage": "sink",
        "topic": topic,
        "schema": {"schemaName": name, "dimensionFieldSpecs": dimensions},
        "tableConfig": {"tableName": name, "tableIndexConfig": indexes, **(config or {})},
    }
    return resource("Table", name, **{**defaults, **spec})


def offline_table(uri: str, input_format: str, columns: Mapping[str, str] | None = None, **options: Any) -> Manifest:
    return table(None, columns, input={"inputDirURI": uri, "inputFormat": input_format}, **options)


def purge(uri: str | None = None, *, name: str = "purge", **spec: Any) -> Manifest:
    """Erases from the Table `users`, unless `table`, `backup` or `storage` is given."""
    target = {} if spec.keys() & {"backup", "storage"} else {"table": "users"}
    return resource("SegmentPurgeTask", name, **{**target, "inputDirURI": uri, **spec})


def refresh(*, name: str = "refresh", **spec: Any) -> Manifest:
    return resource("RefreshSegmentTask", name, **{"table": "users", **spec})


def merge(*, name: str = "merge", **spec: Any) -> Manifest:
    """Merges the Backup `backup`, unless `table` is given. It takes the newest segments too."""
    target = {} if "table" in spec else {"backup": "backup"}
    return resource("MergeRollupTask", name, **{**target, "bufferTimePeriod": "0s", **spec})


def drill(*, name: str = "drill", **spec: Any) -> Manifest:
    return resource("RestoreDrill", name, **{"source": "sink", "sink": "source", **spec})


def restore(topics: Mapping[str, str] | None = None, *, name: str = "restore", **config: Any) -> Manifest:
    """`topics` maps source to target. `source`, `sink` and `enabled` go into `spec`; the rest into `spec.config`."""
    defaults = {"source": "sink", "sink": "source", "enabled": True}
    spec = {field: config.pop(field, default) for field, default in defaults.items()}
    if topics:
        config["topics"] = [{"source": source, "target": target} for source, target in topics.items()]
    return resource("Restore", name, **spec, config=config or None)
