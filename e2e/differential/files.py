"""Rows as CSV, JSON, Avro and Parquet, for OFFLINE tables and for requests alike."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from differential.cases import TENANT, Case
from differential.java_writers import JavaWriters, avro_schema
from differential.spellings import FileFormat
from differential.values import TICKS, Field, Instant, Row, Type, Value, plain


def write(file_format: FileFormat, fields: Sequence[Field], rows: Sequence[Row], java: JavaWriters) -> bytes:
    match file_format:
        case FileFormat.CSV:
            return _csv(fields, rows).encode()
        case FileFormat.JSON:
            return b"".join(json_object(fields, row) + b"\n" for row in rows)
        case FileFormat.AVRO:
            return java.avro_file(avro_schema(fields, nullable=any(len(row) < len(fields) for row in rows)), rows)
        case FileFormat.PARQUET:
            return _parquet(fields, rows)


def request(case: Case, java: JavaWriters) -> bytes:
    # A name in Avro cannot have a dot, so there a task's fieldMappings give the path.
    def name(field: Field) -> str:
        return field.name if case.style.format is FileFormat.AVRO else case.setting.source.path(field)

    fields = [replace(case.field, name=name(case.field), type=case.cell.type)]
    row = {name(case.field): case.cell.value}
    if case.tenant:
        fields.append(replace(case.tenant, name=name(case.tenant)))
        row[name(case.tenant)] = TENANT
    if case.style.spreadsheet:
        return _csv(fields, [row], case.style.delimiter, "\r\n").encode("utf-8-sig")
    return write(case.style.format, fields, [row], java)


def json_object(fields: Sequence[Field], row: Row) -> bytes:
    members = {field.name: _json_value(field, row[field.name]) for field in fields if field.name in row}
    escape = not any(field.alternative for field in fields if field.name in row)
    return json.dumps(members, ensure_ascii=escape).encode()


def _json_value(field: Field, value: Value) -> Any:
    if isinstance(value, Decimal) and field.alternative and len(value.as_tuple().digits) <= 15:
        return float(value)
    return value if isinstance(value, int | float) else plain(value)


def _csv(fields: Sequence[Field], rows: Sequence[Row], delimiter: str = ",", line_end: str = "\n") -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, [field.name for field in fields], delimiter=delimiter, lineterminator=line_end)
    writer.writeheader()
    writer.writerows({name: plain(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _parquet(fields: Sequence[Field], rows: Sequence[Row]) -> bytes:
    columns = {
        field.name: pa.array([_arrow_value(field, row.get(field.name)) for row in rows], _arrow_type(field))
        for field in fields
    }
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def _arrow_type(field: Field) -> Any:
    return {
        Type.INT32: pa.int32(),
        Type.INT64: pa.int64(),
        Type.UINT64: pa.uint64(),
        Type.DECIMAL: pa.decimal128(30, field.scale),
        Type.FLOAT: pa.float32(),
        Type.DOUBLE: pa.float64(),
        Type.TEXT: pa.string(),
        Type.UUID_TEXT: pa.string(),
        Type.UUID_BYTES: pa.binary(16) if field.alternative else pa.uuid(),
        Type.BYTES: pa.binary(),
        Type.DATE: pa.date32(),
        Type.TIME_MS: pa.time32("ms"),
        Type.TIME_US: pa.time64("us"),
        Type.INSTANT_MS: pa.timestamp("ms", None if field.alternative else "UTC"),
        Type.INSTANT_US: pa.timestamp("us", None if field.alternative else "UTC"),
        Type.INSTANT_NS: pa.timestamp("ns", None if field.alternative else "UTC"),
        Type.ENUM: pa.dictionary(pa.int32(), pa.string()),
        Type.BOOLEAN: pa.bool_(),
    }[field.type]


def _arrow_value(field: Field, value: Value | None) -> Any:
    match value:
        case Instant():
            return value.nanos // TICKS[field.type]
        case UUID():
            return value.bytes if field.type is Type.UUID_BYTES else str(value)
        case _:
            return value
