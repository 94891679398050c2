"""Avro and Kafka Connect's JSON: their schemas, and the one JVM in which Writers.java writes them."""

import json
import subprocess
import threading
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from differential.values import SYMBOLS, Field, Row, Type, plain
from harness.cli import Json
from harness.settings import installed


def avro_schema(fields: Sequence[Field], *, nullable: bool) -> Json:
    def declared(field: Field) -> Json:
        return {"type": ["null", _avro_type(field)], "default": None} if nullable else {"type": _avro_type(field)}

    members = [{"name": field.name, **declared(field)} for field in fields]
    return {"type": "record", "name": "Person", "namespace": "shop", "fields": members}


def _avro_type(field: Field) -> Any:
    fixed = {"type": "fixed", "name": f"{field.name}_fixed", "size": 16}
    decimal = {"logicalType": "decimal", "precision": 30, "scale": field.scale}
    decimal |= fixed if field.alternative else {"type": "bytes"}
    return {
        Type.INT32: "int",
        Type.INT64: "long",
        Type.UINT64: decimal,
        Type.DECIMAL: decimal,
        Type.FLOAT: "float",
        Type.DOUBLE: "double",
        Type.TEXT: {"type": "string", "avro.java.string": "String"} if field.alternative else "string",
        Type.UUID_TEXT: "string" if field.alternative else {"type": "string", "logicalType": "uuid"},
        Type.UUID_BYTES: fixed if field.alternative else {**fixed, "logicalType": "uuid"},
        Type.BYTES: "bytes",
        Type.DATE: {"type": "int", "logicalType": "date"},
        Type.TIME_MS: {"type": "int", "logicalType": "time-millis"},
        Type.TIME_US: {"type": "long", "logicalType": "time-micros"},
        Type.INSTANT_MS: {"type": "long", "logicalType": "timestamp-millis"},
        Type.INSTANT_US: {"type": "long", "logicalType": "timestamp-micros"},
        Type.INSTANT_NS: {"type": "long", "logicalType": "timestamp-nanos"},
        Type.ENUM: {"type": "enum", "name": f"{field.name}_enum", "symbols": SYMBOLS},
        Type.BOOLEAN: "boolean",
    }[field.type]


def _connect_type(field: Field) -> Json:
    """Connect's own logical types, and Debezium's where Connect has none."""
    own = "org.apache.kafka.connect.data"
    decimal = {"type": "bytes", "name": f"{own}.Decimal", "parameters": {"scale": str(field.scale)}}
    types: dict[Type, Json] = {
        Type.INT32: {"type": "int32"},
        Type.INT64: {"type": "int64"},
        Type.UINT64: decimal,
        Type.DECIMAL: decimal,
        Type.FLOAT: {"type": "float"},
        Type.DOUBLE: {"type": "double"},
        Type.TEXT: {"type": "string"},
        Type.UUID_TEXT: {"type": "string", "name": "io.debezium.data.Uuid"},
        Type.UUID_BYTES: {"type": "bytes"},
        Type.BYTES: {"type": "bytes"},
        Type.DATE: {"type": "int32", "name": f"{own}.Date"},
        Type.TIME_MS: {"type": "int32", "name": f"{own}.Time"},
        Type.TIME_US: {"type": "int64", "name": "io.debezium.time.MicroTime"},
        Type.INSTANT_MS: {"type": "int64", "name": f"{own}.Timestamp"},
        Type.INSTANT_US: {"type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        Type.INSTANT_NS: {"type": "int64", "name": "io.debezium.time.NanoTimestamp"},
        Type.ENUM: {"type": "string", "name": "io.debezium.data.Enum", "parameters": {"allowed": ",".join(SYMBOLS)}},
        Type.BOOLEAN: {"type": "boolean"},
    }
    return {"field": field.name, "optional": field.alternative, **types[field.type]}


class JavaWriters:
    """Threads may share it."""

    def __init__(self) -> None:
        # Avro comes with the registry, and JsonConverter with Kafka.
        libraries = installed("registry") / "lib"
        [avro] = libraries.glob("org.apache.avro.avro-*.jar")
        [compress] = libraries.glob("*.commons-compress-*.jar")
        command = [
            *("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            *("-cp", f"{installed('kafka')}/*:{avro}:{compress}"),
            str(Path(__file__).with_name("Writers.java")),
        ]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def avro_records(self, schema: Json, rows: Sequence[Row]) -> list[bytes]:
        return self._write("avro-records", schema, rows)

    def avro_file(self, schema: Json, rows: Sequence[Row]) -> bytes:
        return self._write("avro-file", schema, rows)[0]

    def connect_records(self, fields: Sequence[Field], rows: Sequence[Row]) -> list[bytes]:
        schema = {"type": "struct", "name": "shop.Person", "fields": [_connect_type(field) for field in fields]}
        return self._write("connect", schema, rows)

    def _write(self, verb: str, schema: Json, rows: Sequence[Row]) -> list[bytes]:
        texts = [{name: plain(value) for name, value in row.items()} for row in rows]
        assert self._process.stdin
        assert self._process.stdout
        with self._lock:
            print(json.dumps({"verb": verb, "schema": schema, "rows": texts}), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError("Writers.java has exited: its error is on standard error")
        return [b64decode(result) for result in json.loads(answer)]
