"""Builders for Pinot's JSON, and an OFFLINE table that a test loads, edits and reads."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness import manifests as m
from harness.archive import Archive
from harness.cli import Json, Result, Segmentry

INT_MIN = -(2**31)
LONG_MIN = -(2**63)
NAME = "users"


def field(name: str, data_type: str, **spec: Any) -> Json:
    """A data type that ends in `[]` is multi-value."""
    multi = {"singleValueField": False} if data_type.endswith("[]") else {}
    return {"name": name, "dataType": data_type.removesuffix("[]"), **multi, **spec}


def schema(*dimensions: Json, metrics: Sequence[Json] = (), times: Sequence[Json] = (), **top: Any) -> Json:
    specs = {"dimensionFieldSpecs": dimensions, "metricFieldSpecs": metrics, "dateTimeFieldSpecs": times}
    return {"schemaName": NAME, **{key: list(fields) for key, fields in specs.items() if fields}, **top}


def columns(**types: str) -> Json:
    """A schema of plain dimensions."""
    return schema(*(field(name, data_type) for name, data_type in types.items()))


def ingestion(transforms: Mapping[str, str] | None = None, *, drop: str | None = None, **settings: Any) -> Json:
    """A table config. `drop` is the filterFunction."""
    if transforms:
        settings["transformConfigs"] = [{"columnName": c, "transformFunction": f} for c, f in transforms.items()]
    if drop:
        settings["filterConfig"] = {"filterFunction": drop}
    return {"ingestionConfig": settings}


def json_lines(rows: Iterable[Any]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def counts(status: Json) -> tuple[int, int, int]:
    """The segments that a refresh's last run refreshed, found unchanged and failed."""
    last = status["lastRun"]
    return last["segmentsRefreshed"], last["segmentsUnchanged"], last["segmentsFailed"]


class Offline:
    """The Table `users`, which loads input/ beside the archive. `storage` replaces the archive's own manifests."""

    def __init__(self, segmentry: Segmentry, archive: Archive, storage: m.Manifests | None = None) -> None:
        self.segmentry = segmentry
        self.archive = archive
        self.storage = storage or archive.storage
        self.input: Json = {"inputDirURI": archive.uri("input/"), "inputFormat": "JSON"}

    def put(self, *files: Iterable[Any]) -> list[str]:
        """Writes each list of rows as one file, which becomes one segment."""
        return [self.archive.put(f"input/{n:03}.json", json_lines(rows)) for n, rows in enumerate(files)]

    def manifests(self, schema: Json, config: Json | None = None) -> list[m.Manifests]:
        table_config = {"tableName": NAME, **(config or {})}
        table = m.resource("Table", NAME, storage="sink", input=self.input, schema=schema, tableConfig=table_config)
        return [self.storage, table]

    def run(self, schema: Json, config: Json | None = None, *others: m.Manifests) -> Result:
        return self.segmentry.run([self.manifests(schema, config), *others])

    def apply(self, schema: Json, config: Json | None = None) -> Json:
        """Returns the Table's status."""
        return self.run(schema, config).ok()[NAME]

    def refresh(self, schema: Json, config: Json | None = None, **spec: Any) -> Json:
        """Applies the Table and refreshes it. Returns the task's status."""
        return self.run(schema, config, m.refresh(**spec)).ok()["refresh"]

    def segments(self) -> list[Json]:
        return self.archive.segments(NAME)

    def files(self) -> list[pq.ParquetFile]:
        return [pq.ParquetFile(pa.BufferReader(self.archive.get(segment["uri"]))) for segment in self.segments()]

    def stored(self, column: str) -> list[Any]:
        """What the Parquet files hold. `query` would hide a segment that was not rebuilt."""
        return [row[column] for row in self.archive.rows(NAME)]

    def query(self, *args: str) -> list[Json]:
        return self.segmentry.query(self.archive.location, NAME, *args)

    def select(self, column: str, where: str | None = None) -> list[Any]:
        return [row[column] for row in self.query("--columns", column, *(["--where", where] if where else []))]

    def explain(self, where: str, *args: str) -> Json:
        arguments = ("--where", where, "--explain", "-o", "json", *args)
        return dict(self.segmentry("query", self.archive.location, NAME, *arguments).ok().json())
