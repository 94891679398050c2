"""Protobuf, written by Google's library: one file, with a message for each case."""

from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2, wrappers_pb2
from google.type import date_pb2, timeofday_pb2

from differential.values import SECOND, SYMBOLS, TICKS, Field, Instant, Row, Type, Value

_IMPORTS = [timestamp_pb2, wrappers_pb2, date_pb2, timeofday_pb2]
_ENUM = "shop.Tier"
_TYPES = {
    Type.INT32: "sint32",
    Type.INT64: "int64",
    Type.UINT64: "uint64",
    Type.DECIMAL: "string",
    Type.FLOAT: "float",
    Type.DOUBLE: "double",
    Type.TEXT: "string",
    Type.UUID_TEXT: "string",
    Type.UUID_BYTES: "bytes",
    Type.BYTES: "bytes",
    Type.DATE: "google.type.Date",
    Type.TIME_MS: "google.type.TimeOfDay",
    Type.TIME_US: "google.type.TimeOfDay",
    **dict.fromkeys(TICKS, "google.protobuf.Timestamp"),
    Type.ENUM: _ENUM,
    Type.BOOLEAN: "bool",
}
_WRAPPERS = {
    "sint32": "google.protobuf.Int32Value",
    "int64": "google.protobuf.Int64Value",
    "uint64": "google.protobuf.UInt64Value",
    "float": "google.protobuf.FloatValue",
    "double": "google.protobuf.DoubleValue",
    "string": "google.protobuf.StringValue",
    "bytes": "google.protobuf.BytesValue",
    "bool": "google.protobuf.BoolValue",
}


class ProtobufFile:
    def __init__(self, messages: Sequence[Sequence[Field]]) -> None:
        self._messages = messages
        self._pool = descriptor_pool.DescriptorPool()
        for module in _IMPORTS:
            self._pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
        used = {_type_name(field) for fields in messages for field in fields}
        declaring = (self._pool.FindFileContainingSymbol(name) for name in used if name.startswith("google."))
        self._imports = sorted({file.name for file in declaring})
        self._pool.Add(self._descriptor())

    @property
    def text(self) -> str:
        """As Java clients register it. Registries have Google's files built in, so it needs no references."""
        lines = ['syntax = "proto3";', "package shop;", *(f'import "{name}";' for name in self._imports)]
        for index, fields in enumerate(self._messages):
            members = (f"{_type_name(field)} {field.name} = {n};" for n, field in enumerate(fields, 1))
            lines.append(f"message Person{index} {{ {' '.join(members)} }}")
        lines.append(f"enum Tier {{ {' '.join(f'{symbol} = {n};' for n, symbol in enumerate(SYMBOLS))} }}")
        return "\n".join(lines)

    def write(self, index: int, row: Row) -> bytes:
        """What follows the schema id in Confluent's wire format: the message's index, then the message."""
        message = message_factory.GetMessageClass(self._pool.FindMessageTypeByName(f"shop.Person{index}"))
        arguments = {field.name: _argument(field, row[field.name]) for field in self._messages[index]}
        assert index < 64, "its zigzag varint would take two bytes"
        return (bytes([2, 2 * index]) if index else b"\0") + message(**arguments).SerializeToString()

    def _descriptor(self) -> descriptor_pb2.FileDescriptorProto:
        file = descriptor_pb2.FileDescriptorProto(
            name="people.proto", package="shop", syntax="proto3", dependency=self._imports
        )
        tier = file.enum_type.add(name="Tier")
        for number, symbol in enumerate(SYMBOLS):
            tier.value.add(name=symbol, number=number)
        for index, fields in enumerate(self._messages):
            message = file.message_type.add(name=f"Person{index}")
            for number, field in enumerate(fields, 1):
                message.field.add(name=field.name, number=number, label="LABEL_OPTIONAL", **_declaration(field))
        return file


def _wrapped(field: Field) -> bool:
    return field.alternative and _TYPES[field.type] in _WRAPPERS


def _type_name(field: Field) -> str:
    return _WRAPPERS[_TYPES[field.type]] if _wrapped(field) else _TYPES[field.type]


def _declaration(field: Field) -> Mapping[str, str]:
    name = _type_name(field)
    if "." not in name:
        return {"type": f"TYPE_{name.upper()}"}
    return {"type": "TYPE_ENUM" if name == _ENUM else "TYPE_MESSAGE", "type_name": f".{name}"}


def _argument(field: Field, value: Value) -> Any:
    match value:
        case Instant():
            return {"seconds": value.nanos // SECOND, "nanos": value.nanos % SECOND}
        case date():
            return {"year": value.year, "month": value.month, "day": value.day}
        case time():
            nanos = value.microsecond * 1000
            return {"hours": value.hour, "minutes": value.minute, "seconds": value.second, "nanos": nanos}
        case UUID() if field.type is Type.UUID_BYTES:
            value = value.bytes
        case UUID() | Decimal():
            value = str(value)
    return {"value": value} if _wrapped(field) else value
