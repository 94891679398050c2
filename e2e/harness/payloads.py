"""One person as Avro, Protobuf and JSON Schema, written by Confluent's serializers."""

import json
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from harness.purging import email

Person = dict[str, Any]
"""{userId, customer: {email}, tags: [...]}"""
Serialize = Callable[[Person], bytes]

AVRO_FIELDS = [
    {"name": "userId", "type": "long"},
    {
        "name": "customer",
        "type": ["null", {"type": "record", "name": "Customer", "fields": [{"name": "email", "type": "string"}]}],
    },
    {"name": "tags", "type": {"type": "array", "items": "string"}},
]

JSON_SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "Person",
    "type": "object",
    "properties": {
        "userId": {"type": "integer"},
        "customer": {"type": "object", "properties": {"email": {"type": "string"}}},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
}

# Person comes second, so that each record has to name its message by index.
PROTO_FILE = """
name: "person.proto" package: "shop" syntax: "proto3"
message_type { name: "Customer" field { name: "email" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING } }
message_type {
  name: "Person"
  field { name: "userId" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 }
  field { name: "customer" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".shop.Customer" }
  field { name: "tags" number: 3 label: LABEL_REPEATED type: TYPE_STRING }
}
"""


def person(user: int) -> Person:
    return {"userId": user, "customer": {"email": email(user)}, "tags": ["all", f"tag-{user}"]}


def _bound(serializer: Any, topic: str, part: MessageField = MessageField.VALUE) -> Callable[[Any], bytes]:
    return lambda value: bytes(serializer(value, SerializationContext(topic, part)))


def avro(client: SchemaRegistryClient, topic: str, fields: list[Any] = AVRO_FIELDS) -> Serialize:
    schema = json.dumps({"type": "record", "name": "Person", "fields": fields})
    return _bound(AvroSerializer(client, schema), topic)


def avro_key(client: SchemaRegistryClient, topic: str) -> Callable[[str], bytes]:
    return _bound(AvroSerializer(client, '{"type": "string"}'), topic, MessageField.KEY)


def json_schema(client: SchemaRegistryClient, topic: str) -> Serialize:
    return _bound(JSONSerializer(json.dumps(JSON_SCHEMA), client), topic)


def protobuf(client: SchemaRegistryClient, topic: str) -> Serialize:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(PROTO_FILE, descriptor_pb2.FileDescriptorProto()))
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Person"))
    serialize = _bound(ProtobufSerializer(message, client), topic)
    return lambda fields: serialize(message(**fields))
