"""Logical types and their values, apart from any format."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, auto
from uuid import UUID

SECOND = 10**9
SYMBOLS = ("BRONZE", "SILVER", "GOLD", "GOLD_PLUS")
"""Those of every enum. Protobuf leaves the first off the wire."""


class Type(Enum):
    INT32 = auto()
    INT64 = auto()
    UINT64 = auto()
    DECIMAL = auto()
    FLOAT = auto()
    DOUBLE = auto()
    TEXT = auto()
    UUID_TEXT = auto()
    UUID_BYTES = auto()
    BYTES = auto()
    DATE = auto()
    TIME_MS = auto()
    TIME_US = auto()
    INSTANT_MS = auto()
    INSTANT_US = auto()
    INSTANT_NS = auto()
    ENUM = auto()
    BOOLEAN = auto()


TICKS = {Type.INSTANT_MS: 10**6, Type.INSTANT_US: 10**3, Type.INSTANT_NS: 1}
"""The nanoseconds in the unit of each type of instant."""


@dataclass(frozen=True)
class Instant:
    """Python's datetime stops at microseconds."""

    nanos: int

    def clock(self, zone_hours: int = 0) -> datetime:
        """What a clock in that zone shows, in whole seconds."""
        return datetime(1970, 1, 1) + timedelta(seconds=self.nanos // SECOND, hours=zone_hours)

    def text(self, separator: str, *digits: int, zone_hours: int = 0) -> str:
        """With no zone after it. See `fraction` for `digits`."""
        return self.clock(zone_hours).isoformat(separator) + fraction(self.nanos % SECOND, *digits)


Value = bool | int | float | Decimal | str | UUID | bytes | date | time | Instant
Row = Mapping[str, Value]
"""A record or a row of a request. A field that it lacks is null."""


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    scale: int = 0
    """Of a decimal."""
    alternative: bool = False
    """Asks for a format's other way to hold the type, if it has one: a wrapper in Protobuf, `fixed` in Avro."""


def fraction(nanos: int, *digits: int) -> str:
    """A fraction of a second, with its point, in the first number of `digits` that loses nothing, or else the least."""
    needed = f"{nanos:09}".rstrip("0")
    width = next((width for width in digits if width >= len(needed)), len(needed))
    return "." + needed.ljust(width, "0") if width else ""


def time_text(value: time, *digits: int) -> str:
    return f"{value:%H:%M:%S}" + fraction(value.microsecond * 1000, *digits)


def plain(value: Value) -> str:
    """The text that an application writes where its format has no such type."""
    match value:
        case Instant():
            return value.text("T", 0, 6, 9) + "+00:00"
        case bytes():
            return value.hex()
        case _:
            return str(value)
