"""A case is a person, their neighbours and a request. A seed and a number decide all of it.

The cases of a batch share a table. Each has fields, records and a request file of its own, so none can answer for
another, and a case is the same when it runs alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from random import Random

from differential.people import KINDS, Kind, People
from differential.spellings import STYLES, TWO_READINGS, Cell, FileFormat, Style, Wanted
from differential.values import Field, Row, Type

BATCH_SIZE = 40
TENANT, OTHER_TENANT = "acme", "globex"


class Source(Enum):
    JSON_TOPIC = "topic, JSON"
    CONNECT_TOPIC = "topic, Connect JSON"
    AVRO_TOPIC = "topic, Avro"
    PROTOBUF_TOPIC = "topic, Protobuf"
    CSV_FILES = "OFFLINE, CSV"
    JSON_FILES = "OFFLINE, JSON"
    AVRO_FILES = "OFFLINE, Avro"
    PARQUET_FILES = "OFFLINE, Parquet"

    @property
    def typed(self) -> bool:
        return self not in (Source.JSON_TOPIC, Source.CSV_FILES, Source.JSON_FILES)

    def path(self, field: Field) -> str:
        """What a request and a Table call the field."""
        return f"payload.{field.name}" if self is Source.CONNECT_TOPIC else field.name


class Stage(Enum):
    NO_COLUMN = "no Table, or no column"
    BUILT = "column from the start"
    STALE = "column added, not refreshed"
    REFRESHED = "column added, refreshed"


class Index(Enum):
    """By its key in tableIndexConfig."""

    NONE = None
    INVERTED = "invertedIndexColumns"
    BLOOM = "bloomFilterColumns"
    RANGE = "rangeIndexColumns"
    SORTED = "sortedColumn"


@dataclass(frozen=True)
class Setting:
    """What the cases of a batch share."""

    source: Source
    stage: Stage
    null_handling: bool
    other_format: FileFormat
    """Of the requests that are not CSV. Each format takes a task, and tasks are what a batch spends its time on."""
    redacts: bool
    """Whether the person's records stay, without their secret."""


@dataclass(frozen=True)
class Entry:
    """One record."""

    label: str
    row: Row
    is_person: bool
    segment: int

    @property
    def secret(self) -> str:
        return f"secret-of-{self.label}!"


@dataclass(frozen=True)
class Case:
    seed: int
    number: int
    setting: Setting
    kind: Kind
    field: Field
    tenant: Field | None
    """A second field, which the request names too."""
    people: People
    column: str
    index: Index
    style: Style
    cell: Cell

    @property
    def batch(self) -> int:
        return self.number // BATCH_SIZE

    @property
    def fields(self) -> Sequence[Field]:
        return [self.field, self.tenant] if self.tenant else [self.field]

    @property
    def secret(self) -> Field:
        """Has another value in each record, and is what a redaction takes out."""
        return Field(f"secret{self.number}", Type.TEXT)

    @property
    def record_fields(self) -> Sequence[Field]:
        return [*self.fields, self.secret] if self.setting.redacts else self.fields

    @property
    def entries(self) -> Sequence[Entry]:
        """The person is in segment 1 without neighbours, so that there an index has only their value to go by."""
        tenant: Row = {self.tenant.name: TENANT} if self.tenant else {}
        person = {**tenant, self.field.name: self.people.person}
        others = [{**tenant, self.field.name: value} for value in self.people.neighbours]
        if self.tenant:
            others.append({**person, self.tenant.name: OTHER_TENANT})
        neighbours = [Entry(f"{self.number}-neighbour-{n}", row, False, 0) for n, row in enumerate(others)]
        among, alone = (Entry(f"{self.number}-person-{segment}", person, True, segment) for segment in (0, 1))
        entries = [*neighbours[:1], among, *neighbours[1:], alone]
        if not self.setting.redacts:
            return entries
        return [replace(entry, row={**entry.row, self.secret.name: entry.secret}) for entry in entries]


def generate(seed: int, number: int) -> Case:
    rng = Random(f"{seed}/case/{number}")
    setting = _setting(seed, number // BATCH_SIZE)
    kind = rng.choice(KINDS)
    field = Field(f"id{number}", kind.type, kind.scale, alternative=rng.random() < 0.4)
    # A boolean alone is nobody.
    tenant = Field(f"tenant{number}", Type.TEXT) if kind.type is Type.BOOLEAN or rng.random() < 0.25 else None
    people = kind.draw(rng)
    column = rng.choice([*kind.columns, *(kind.typed_columns if setting.source.typed else ())])
    index = Index.NONE if setting.stage is Stage.NO_COLUMN else rng.choice(list(Index))
    style = rng.choice([style for style in STYLES if style.format in (FileFormat.CSV, setting.other_format)])
    cell = style.spell(Wanted(field, people.person, setting.source.typed, rng))
    if style.delimiter == ";" and not tenant and "," in str(cell.value) and not cell.doubt:
        # A header of one name shows no delimiter, so the comma may as well part two cells.
        cell = replace(cell, doubt=TWO_READINGS)
    return Case(seed, number, setting, kind, field, tenant, people, column, index, style, cell)


SETTINGS = len(Source) * len(Stage)
"""So many batches in a row have every source at every stage."""


def _setting(seed: int, batch: int) -> Setting:
    rng = Random(f"{seed}/batch/{batch}")
    lap, source = divmod(batch, len(Source))
    # Staggered, so that a short run has every stage too.
    stage = (lap + source) % len(Stage)
    other_format = rng.choice([FileFormat.JSON, FileFormat.AVRO, FileFormat.PARQUET])
    return Setting(list(Source)[source], list(Stage)[stage], rng.random() < 0.5, other_format, redacts=batch % 3 == 2)
