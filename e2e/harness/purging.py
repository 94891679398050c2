"""What the purge tests share: people to erase, tables that hold them, and the steps of an upload."""

import json
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from harness import manifests as m
from harness.archive import PREFIX, Archive
from harness.bucket import Bucket
from harness.cli import Json, Result, Segmentry
from harness.kafka import Brokers
from harness.proxy import FaultProxy, Match
from harness.records import Record

COLUMNS = {"userId": "LONG", "email": "STRING"}

MARKER = Match("PUT", "/uploads/")
PART = Match("PUT", "/segments/.*partNumber=")
COMPLETION = Match("POST", "/segments/.*uploadId=")


def commit_after_upload(proxy: FaultProxy) -> Match:
    """Tells the commit of a segment from the earlier writes of HEAD."""
    return Match("PUT", r"/HEAD(\?|$)", lambda _: any(done.status == 200 for done in proxy.requests(COMPLETION)))


def email(user: int) -> str:
    return f"user-{user}@example.com"


def trace(user: int) -> bytes:
    """Bytes that only this person's records hold."""
    return email(user).encode()


def person(user: int, **fields: Any) -> Json:
    return {"userId": user, "email": email(user), **fields}


def people(*users: int) -> list[Json]:
    return [person(user) for user in users]


def ids(*users: object) -> str:
    """A request file in CSV."""
    return "".join(f"{line}\n" for line in ("userId", *users))


def json_lines(rows: Iterable[Json]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def failure(result: Result, uri: str) -> str:
    """Checks that the task `purge` failed this file alone and does not list it as processed. Returns the reason."""
    status = result["purge"]
    assert (result.code, status["phase"]) == (1, "Failed"), status
    assert [file["uri"] for file in status["failedInputFiles"]] == [uri], status
    assert uri not in status["processedInputFiles"]
    return str(status["failedInputFiles"][0]["reason"])


class Scene:
    """An archive table, and beside it the directory of request files that the task `purge` reads."""

    name: str

    def __init__(self, segmentry: Segmentry, place: Bucket | Path) -> None:
        self.segmentry = segmentry
        self.archive = Archive(segmentry, place)
        self.directory = self.archive.uri("requests/")
        self.place = place

    def storage(self, via: FaultProxy | None = None) -> m.Manifests:
        if via is None:
            return self.archive.storage
        assert isinstance(self.place, Bucket)
        return m.s3_storage(self.place, prefix=PREFIX, endpoint=via.endpoint)

    def request(self, data: bytes | str, name: str = "a.csv") -> str:
        return self.archive.put(f"requests/{name}", data)

    def task(self, **spec: Any) -> m.Manifest:
        return m.purge(None if "where" in spec else self.directory, **spec)

    def segments(self) -> list[Json]:
        return self.archive.segments(self.name)

    def records(self) -> list[Record]:
        return self.archive.records(self.name)

    def left(self, field: str = "userId") -> list[Any]:
        """A field of each live payload, in order."""
        return [record.payload.get(field) for record in self.records()]

    def receipts(self, *args: str) -> list[Json]:
        return self.segmentry.receipts(self.archive.location, *args)

    def contents(self) -> dict[str, bytes]:
        return {uri: self.archive.get(uri) for uri in self.archive.objects()}


class Offline(Scene):
    """The OFFLINE Table `users`, with one segment for each list of rows. The next `run` loads them."""

    name = "users"

    def __init__(self, segmentry: Segmentry, place: Bucket | Path, *segments: Iterable[Json]) -> None:
        super().__init__(segmentry, place)
        self._serial = count()
        self.define(COLUMNS)
        for rows in segments:
            self.add(rows)

    def define(self, columns: Mapping[str, str] | None, **options: Any) -> None:
        self.table = m.offline_table(self.archive.uri("data/"), "JSON", columns, **options)

    def add(self, rows: Iterable[Json]) -> str:
        return self.archive.put(f"data/{next(self._serial):04}.json", json_lines(rows))

    def manifests(self, *more: m.Manifests, via: FaultProxy | None = None) -> m.Manifests:
        return [self.storage(via), self.table, more]

    def run(self, *more: m.Manifests, via: FaultProxy | None = None) -> Result:
        return self.segmentry.run(self.manifests(*more, via=via))

    def purge(self, via: FaultProxy | None = None, **spec: Any) -> Result:
        return self.run(self.task(**spec), via=via)


class Topic(Scene):
    """A new topic, which the Backup `backup` archives and the task `purge` erases from, with no Table."""

    def __init__(self, segmentry: Segmentry, place: Bucket | Path, kafka: Brokers, partitions: int = 1) -> None:
        super().__init__(segmentry, place)
        self._kafka = kafka
        self.name = kafka.create_topic(partitions=partitions)
        self.hub = m.event_hub(kafka.bootstrap)

    def produce(self, *items: Record | int) -> None:
        """A number stands for that person's record."""
        records = (Record.of(person(item)) if isinstance(item, int) else item for item in items)
        self._kafka.produce(self.name, records)

    def manifests(self, *more: m.Manifests, via: FaultProxy | None = None, **backup: Any) -> m.Manifests:
        return [self.hub, self.storage(via), m.backup(self.name, **backup), more]

    def run(self, *more: m.Manifests, **backup: Any) -> Result:
        return self.segmentry.run(self.manifests(*more, **backup))

    def task(self, **spec: Any) -> m.Manifest:
        return super().task(backup="backup", **spec)

    def purge(self, **spec: Any) -> Result:
        return self.run(self.task(**spec))
