"""Puts a batch's records into a new topic, and their schema into the registry."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from confluent_kafka.schema_registry import Schema

from differential import files
from differential.cases import Case, Source
from differential.java_writers import JavaWriters, avro_schema
from differential.protobuf_writer import ProtobufFile
from harness.kafka import Kafka
from harness.records import Record
from harness.registry import Registry


@dataclass(frozen=True)
class Servers:
    kafka: Kafka
    registry: Registry
    java: JavaWriters
    s3_endpoint: str
    """A local address. Storage is a directory, so nothing calls it."""


def produce(servers: Servers, cases: Sequence[Case]) -> str:
    """Each record's key is its label, and its partition its segment. Returns the topic."""
    topic = servers.kafka.create_topic(partitions=2)
    entries = [entry for case in cases for entry in case.entries]
    pairs = zip(entries, _values(servers, topic, cases), strict=True)
    servers.kafka.produce(
        topic, [Record(value, entry.label.encode(), partition=entry.segment) for entry, value in pairs]
    )
    return topic


def _values(servers: Servers, topic: str, cases: Sequence[Case]) -> list[bytes]:
    def framed(schema: Schema, bodies: list[bytes]) -> list[bytes]:
        schema_id: int = servers.registry.client().register_schema(f"{topic}-value", schema)
        return [b"\0" + schema_id.to_bytes(4) + body for body in bodies]

    fields = [field for case in cases for field in case.record_fields]
    rows = [entry.row for case in cases for entry in case.entries]
    match source := cases[0].setting.source:
        case Source.JSON_TOPIC:
            return [files.json_object(fields, row) for row in rows]
        case Source.CONNECT_TOPIC:
            return servers.java.connect_records(fields, rows)
        case Source.AVRO_TOPIC:
            schema = avro_schema(fields, nullable=True)
            return framed(Schema(json.dumps(schema), "AVRO"), servers.java.avro_records(schema, rows))
        case Source.PROTOBUF_TOPIC:
            file = ProtobufFile([case.record_fields for case in cases])
            bodies = [file.write(index, entry.row) for index, case in enumerate(cases) for entry in case.entries]
            return framed(Schema(file.text, "PROTOBUF"), bodies)
        case _:
            raise ValueError(f"{source} is not a topic")
