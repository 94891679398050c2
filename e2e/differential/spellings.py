"""How the tools that people make requests with write a value."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import partial
from random import Random
from uuid import UUID

from differential.values import SECOND, Field, Instant, Type, Value, plain, time_text

LOST_DIGITS = "lost digits"
TWO_READINGS = "reads two ways"


class FileFormat(Enum):
    CSV = "CSV"
    JSON = "JSON"
    AVRO = "AVRO"
    PARQUET = "PARQUET"


@dataclass(frozen=True)
class Cell:
    value: Value
    type: Type = Type.TEXT
    doubt: str | None = None
    """Why no reader could tell whom it means. A refusal is then the right answer."""


@dataclass(frozen=True)
class Wanted:
    """What a request has to say."""

    field: Field
    value: Value
    typed: bool
    """Whether the records hold the value as its type, and not as text."""
    rng: Random


@dataclass(frozen=True)
class Style:
    name: str
    format: FileFormat
    spell: Callable[[Wanted], Cell]
    delimiter: str = ","
    spreadsheet: bool = False
    """With a byte order mark and CRLF."""


@dataclass(frozen=True)
class Locale:
    date: str
    point: str
    true: str
    false: str


def _spreadsheet(locale: Locale, wanted: Wanted) -> Cell:
    """A value that a numeric cell cannot hold is in a text cell, apart from the ids that get mangled."""

    def local(day: date, rest: str = "") -> Cell:
        either_way = "/" in locale.date and day.day <= 12 and day.day != day.month
        return Cell(locale.date.format(day) + rest, doubt=TWO_READINGS if either_way else None)

    match value := wanted.value:
        case bool():
            return Cell(locale.true if value else locale.false)
        case int() if value >= 10**11 and wanted.rng.random() < 0.5:
            return Cell(f"{value:.5E}".replace(".", locale.point), doubt=LOST_DIGITS)
        case float() | Decimal() if abs(float(value)) < 10**11:
            return Cell(f"{Decimal(str(value)).normalize():f}".replace(".", locale.point))
        case date():
            return local(value)
        case time() if not value.microsecond:
            return Cell(f"{value.hour}:{value:%M:%S}")
        case Instant() if value.nanos % SECOND == 0:
            return local(value.clock(), f" {value.clock().hour}:{value.clock():%M:%S}")
        case Instant():
            return Cell(value.text(" ", 3, 6, 9))
        case str() if value.startswith("0") and wanted.rng.random() < 0.5:
            return Cell(f'="{value}"')
        case _:
            return Cell(plain(value))


def _pandas_frame(wanted: Wanted) -> Cell:
    """What a DataFrame holds, which is also what `to_parquet` writes."""
    match value := wanted.value:
        case bool():
            return Cell(value, Type.BOOLEAN)
        case int() if wanted.rng.random() < 0.6:
            # One missing value turns a column of integers into floats.
            return Cell(float(value), Type.DOUBLE, LOST_DIGITS if value > 2**53 else None)
        case date():
            return Cell(Instant((value - date(1970, 1, 1)).days * 86400 * SECOND), Type.INSTANT_NS)
        case Instant():
            return Cell(value, Type.INSTANT_NS)
        case UUID():
            return Cell(str(value))
        case _:
            return _typed(wanted)


def _pandas_csv(wanted: Wanted) -> Cell:
    cell = _pandas_frame(wanted)
    if isinstance(cell.value, Instant):
        return Cell(cell.value.text(" ", 0, 6, 9) + ("" if wanted.field.type is Type.DATE else "+00:00"))
    return Cell(plain(cell.value), doubt=cell.doubt)


def _pandas_json(wanted: Wanted) -> Cell:
    """`to_json`, with ISO dates in a unit that loses nothing."""
    cell = _pandas_frame(wanted)
    if isinstance(cell.value, Instant):
        return Cell(cell.value.text("T", 3, 6, 9) + ("" if wanted.field.type is Type.DATE else "Z"))
    return cell


def _java(wanted: Wanted) -> Cell:
    """`toString`, and HexFormat for bytes."""
    match value := wanted.value:
        case bool():
            return Cell(str(value).lower())
        case float() if value >= 10**7:
            digits = Decimal(str(value)).normalize()
            mantissa = str(digits.scaleb(-digits.adjusted()))
            return Cell(f"{mantissa if '.' in mantissa else mantissa + '.0'}E{digits.adjusted()}")
        case time():
            return Cell(time_text(value, 0, 3, 6) if value.second or value.microsecond else f"{value:%H:%M}")
        case Instant():
            instant, sql_timestamp = value.text("T", 0, 3, 6, 9) + "Z", value.text(" ", 1)
            return Cell(wanted.rng.choice([instant, instant, sql_timestamp]))
        case _:
            return Cell(plain(value))


def _jackson(wanted: Wanted) -> Cell:
    match value := wanted.value:
        case int() | float() | Decimal():
            return _typed(wanted)
        # Where the records hold hex text, nothing says that base64 means the same.
        case bytes() if wanted.typed:
            return Cell(b64encode(value).decode())
        case _:
            return _java(wanted)


def _postgres(wanted: Wanted) -> Cell:
    match value := wanted.value:
        case bool():
            return Cell("t" if value else "f")
        case float():
            return Cell(str(value).removesuffix(".0"))
        case bytes():
            return Cell(f"\\x{value.hex()}")
        case time():
            return Cell(time_text(value))
        case Instant():
            zone = wanted.rng.choice([0, 0, 2, -5])
            return Cell(f"{value.text(' ', zone_hours=zone)}{zone:+03}")
        case _:
            return Cell(plain(value))


def _postgres_json(wanted: Wanted) -> Cell:
    match value := wanted.value:
        case int() | float() | Decimal():
            return _typed(wanted)
        case Instant():
            return Cell(value.text("T") + "+00:00")
        case _:
            return _postgres(wanted)


def _sql_server(wanted: Wanted) -> Cell:
    match value := wanted.value:
        case bool():
            return Cell(str(int(value)))
        case UUID():
            return Cell(str(value).upper())
        case bytes():
            return Cell(f"0x{value.hex().upper()}")
        case time():
            return Cell(time_text(value, 7))
        case Instant():
            return Cell(value.text(" ", 7) + wanted.rng.choice(["", " +00:00"]))
        case _:
            return Cell(plain(value))


def _typed(wanted: Wanted) -> Cell:
    return Cell(wanted.value, wanted.field.type)


def _warehouse(wanted: Wanted) -> Cell:
    """An export with types of its own: integers of one width, and instants in microseconds where they fit."""
    wider = {Type.INT32: Type.INT64, Type.TIME_MS: Type.TIME_US, Type.INSTANT_MS: Type.INSTANT_US, Type.ENUM: Type.TEXT}
    cell = _typed(wanted)
    return replace(cell, type=wider.get(cell.type, cell.type))


def _sheet(name: str, delimiter: str, locale: Locale) -> Style:
    return Style(f"spreadsheet, {name}", FileFormat.CSV, partial(_spreadsheet, locale), delimiter, spreadsheet=True)


STYLES = [
    _sheet("US", ",", Locale("{0.month}/{0.day}/{0.year}", ".", "TRUE", "FALSE")),
    _sheet("UK", ",", Locale("{0:%d/%m/%Y}", ".", "TRUE", "FALSE")),
    _sheet("German", ";", Locale("{0:%d.%m.%Y}", ",", "WAHR", "FALSCH")),
    Style("pandas", FileFormat.CSV, _pandas_csv),
    Style("pandas", FileFormat.JSON, _pandas_json),
    Style("pandas", FileFormat.PARQUET, _pandas_frame),
    Style("Java", FileFormat.CSV, _java),
    Style("Java", FileFormat.JSON, _jackson),
    Style("Java", FileFormat.AVRO, _typed),
    Style("Java", FileFormat.PARQUET, _typed),
    Style("database, PostgreSQL", FileFormat.CSV, _postgres),
    Style("database, PostgreSQL", FileFormat.JSON, _postgres_json),
    Style("database, SQL Server", FileFormat.CSV, _sql_server),
    Style("database, warehouse", FileFormat.AVRO, _warehouse),
    Style("database, warehouse", FileFormat.PARQUET, _warehouse),
]
