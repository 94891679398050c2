"""Takes each batch through the product: archive, define, refresh, purge. Then pyarrow reads what is left."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import pyarrow.parquet as pq

from differential import files, topics
from differential.cases import Case, Index, Source, Stage
from differential.oracle import Answer, Failed, Outcome, Processed, Remains, Unanswered, Verdict, judge, lacks_only
from differential.spellings import FileFormat
from differential.topics import Servers
from differential.values import Field, Type
from harness import manifests as m
from harness.archive import Archive
from harness.bucket import decoded
from harness.cli import Json, Result, Segmentry

_INPUT_FORMATS = {
    Source.CSV_FILES: FileFormat.CSV,
    Source.JSON_FILES: FileFormat.JSON,
    Source.AVRO_FILES: FileFormat.AVRO,
    Source.PARQUET_FILES: FileFormat.PARQUET,
}
# An OFFLINE row has no key to hold its label.
_LABEL = Field("label", Type.TEXT)
# More than the cores of a small machine, since a batch often waits for Kafka or the disk.
_WORKERS = 4


def run(servers: Servers, cases: Iterable[Case], directory: Path, *, keep: bool = False) -> Iterator[Outcome]:
    """`cases` are in order of their numbers. Unless `keep` is set, a batch's files go when it is judged."""

    def one(batch: Sequence[Case]) -> list[Outcome]:
        place = directory / f"batch-{batch[0].batch}"
        place.mkdir(parents=True)
        outcomes = _Batch(servers, batch, place).run()
        if not keep:
            shutil.rmtree(place)
        return outcomes

    batches = [list(batch) for _, batch in groupby(cases, lambda case: case.batch)]
    with ThreadPoolExecutor(_WORKERS) as pool:
        for outcomes in pool.map(one, batches):
            yield from outcomes


class _Batch:
    def __init__(self, servers: Servers, cases: Sequence[Case], place: Path) -> None:
        self._servers = servers
        self._cases = cases
        self._setting = cases[0].setting
        self._segmentry = Segmentry(place, servers.s3_endpoint)
        self._archive = Archive(self._segmentry, place)
        self._input_format = _INPUT_FORMATS.get(self._setting.source)
        self._name = self._write_input(self._input_format) if self._input_format else topics.produce(servers, cases)

    def run(self) -> list[Outcome]:
        for step in self._preparation():
            if (result := self._run(step)).code != 0:
                return self._all_wrong(f"could not be archived: {result.output[-1000:]}")
        before = self._read(self._live())
        if before.keys() != {entry.label for case in self._cases for entry in case.entries}:
            return self._all_wrong("could not be archived: the segments do not hold the records that were written")

        uris = [self._write_request(case) for case in self._cases]
        formats = sorted({case.style.format for case in self._cases}, key=lambda file_format: file_format.value)
        result = self._run([self._target(), *map(self._task, formats)])
        if result.code not in (0, 1) or not result.stdout.strip():
            return self._all_wrong(f"no answer: exit code {result.code}: {result.stderr[-1000:]}")

        remains = self._remains(before)
        statuses = {file_format: result[_task_name(file_format)] for file_format in formats}
        receipts = {receipt["file"]: receipt for receipt in self._segmentry.receipts(self._archive.location)}
        return [
            judge(case, _answer(case, uri, statuses[case.style.format], receipts.get(uri)), remains)
            for case, uri in zip(self._cases, uris, strict=True)
        ]

    def _remains(self, before: dict[str, bytes]) -> Remains:
        after, everything = self._read(self._live()), list(Path(self._archive.location).rglob("*.parquet"))
        intact = {label for label, value in after.items() if before.get(label) == value}
        if not self._setting.redacts:
            return Remains(intact, stored=self._read(everything))
        entries = [entry for case in self._cases for entry in case.entries]
        held = b"".join(decoded(path.read_bytes()) for path in everything)
        return Remains(
            intact,
            stored={entry.label for entry in entries if entry.secret.encode() in held},
            redacted={e.label for e in entries if lacks_only(e.secret, before[e.label], after.get(e.label, b""))},
        )

    def _preparation(self) -> list[m.Manifests]:
        """The runs that bring the archive to its stage. A stale table gets its columns in the purge's own run."""
        stage = self._setting.stage
        table = [self._table(columns=stage is Stage.BUILT)] if self._input_format or stage is Stage.BUILT else []
        first = [table, [] if self._input_format else self._backup()]
        return [first, [self._table(columns=True), m.refresh()]] if stage is Stage.REFRESHED else [first]

    @property
    def _has_table(self) -> bool:
        return self._input_format is not None or self._setting.stage is not Stage.NO_COLUMN

    def _target(self) -> m.Manifests:
        return self._table(columns=self._setting.stage is not Stage.NO_COLUMN) if self._has_table else self._backup()

    def _backup(self) -> m.Manifests:
        hub = m.event_hub(self._servers.kafka.bootstrap, schemaRegistry={"url": self._servers.registry.url})
        return [hub, m.backup(self._name)]

    def _table(self, *, columns: bool) -> m.Manifest:
        types: dict[str, str] = {}
        indexes: Json = {
            "nullHandlingEnabled": self._setting.null_handling,
            "createInvertedIndexDuringSegmentGeneration": True,
        }
        for case in self._cases if columns else ():
            for field in case.record_fields:
                path = self._setting.source.path(field)
                types[path] = case.column if field is case.field else "STRING"
                if case.index is not Index.NONE:
                    indexes.setdefault(case.index.value, []).append(path)
        if not self._input_format:
            return m.table(self._name, types, index_config=indexes)
        types[_LABEL.name] = "STRING"
        return m.offline_table(self._archive.uri("input/"), self._input_format.value, types, index_config=indexes)

    def _task(self, file_format: FileFormat) -> m.Manifest:
        mappings = [
            {"topic": self._name, "field": field.name, "path": path}
            for case in self._cases
            for field in case.fields
            if case.style.format is file_format is FileFormat.AVRO
            if (path := self._setting.source.path(field)) != field.name
        ]
        paths = [self._setting.source.path(case.secret) for case in self._cases if case.style.format is file_format]
        return m.purge(
            self._archive.uri(f"requests/{file_format.value}/"),
            name=_task_name(file_format),
            inputFormat=file_format.value,
            fieldMappings=mappings or None,
            redact=[{"topic": self._name, "paths": paths}] if self._setting.redacts else None,
            **({} if self._has_table else {"backup": "backup"}),
        )

    def _write_input(self, file_format: FileFormat) -> str:
        """Each file becomes a segment. Returns the table's name."""
        fields = [_LABEL, *(field for case in self._cases for field in case.record_fields)]
        entries = [entry for case in self._cases for entry in case.entries]
        for segment in sorted({entry.segment for entry in entries}):
            rows = [{_LABEL.name: entry.label, **entry.row} for entry in entries if entry.segment == segment]
            data = files.write(file_format, fields, rows, self._servers.java)
            self._archive.put(f"input/{segment}.{file_format.value.lower()}", data)
        return "users"

    def _write_request(self, case: Case) -> str:
        name = case.style.format.value
        return self._archive.put(
            f"requests/{name}/{case.number}.{name.lower()}", files.request(case, self._servers.java)
        )

    def _run(self, manifests: m.Manifests) -> Result:
        return self._segmentry.run([self._archive.storage, manifests])

    def _live(self) -> list[Path]:
        return [Path(segment["uri"].removeprefix("file://")) for segment in self._archive.segments(self._name)]

    def _read(self, segments: Iterable[Path]) -> dict[str, bytes]:
        """Each record's payload, by its label."""
        column = _LABEL.name if self._input_format else "_key"
        rows = (row for path in segments for row in pq.ParquetFile(path).read([column, "_value"]).to_pylist())
        return {row[column] if self._input_format else row[column].decode(): row["_value"] for row in rows}

    def _all_wrong(self, reason: str) -> list[Outcome]:
        return [Outcome(case, Verdict.WRONG, reason) for case in self._cases]


def _task_name(file_format: FileFormat) -> str:
    return f"purge-{file_format.value.lower()}"


def _answer(case: Case, uri: str, status: Json, receipt: Json | None) -> Answer:
    failures = [file["reason"] for file in status.get("failedInputFiles", []) if file["uri"] == uri]
    processed = uri in status.get("processedInputFiles", [])
    if processed == bool(failures):
        return Unanswered(f"the task is {status['phase']}: {status.get('message')}")
    counted = "recordsRedacted" if case.setting.redacts else "recordsPurged"
    return Processed(receipt[counted] if receipt else None) if processed else Failed(failures[0])
