"""Values as consumers in Java read them. Each function takes the bytes after the schema's id."""

import json
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from harness.cli import Json
from harness.java_helpers import ask


def avro(schema: Json, data: bytes) -> Any:
    return json.loads(ask("Consumers", {"schema": schema, "data": data}))


def protobuf(file: FileDescriptorProto, data: bytes) -> str:
    """In the text format, with unknown fields by number."""
    return ask("Consumers", {"file": file.SerializeToString(), "data": data}).decode()


def connect(data: bytes) -> str:
    return ask("Consumers", {"data": data}).decode()
