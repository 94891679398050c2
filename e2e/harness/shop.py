"""Topics of Avro and Protobuf with references, written and read by Confluent's own serializers."""

import json
from collections.abc import Iterable
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from harness.cli import Json
from harness.producers import avro_record
from harness.records import Record

ADDRESS = avro_record({"city": "string"}, "Address", namespace="shop")
KEY = avro_record({"order": "string"}, "OrderKey", namespace="shop")
ORDER = avro_record({"id": "long", "to": "shop.Address"}, "Order", namespace="shop")
NOTED = avro_record(
    {"id": "long", "to": "shop.Address", "note": ("string", {"default": ""})}, "Order", namespace="shop"
)
_FILES = [
    'name: "money.proto" package: "shop" syntax: "proto3"'
    ' message_type {name: "Money" field {name: "cents" number: 1 type: TYPE_INT64 label: LABEL_OPTIONAL}}',
    'name: "payment.proto" package: "shop" syntax: "proto3" dependency: "money.proto"'
    ' message_type {name: "Payment" field {name: "sum" number: 1 type_name: ".shop.Money" label: LABEL_OPTIONAL}}',
]


def _payment_type() -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    for text in _FILES:
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Payment"))


Payment = _payment_type()


def order(number: int) -> Json:
    """From 5 on, they are of the second version."""
    return {"id": number, "to": {"city": f"city-{number}"}, **({"note": "new"} if number >= 5 else {})}


def orders(client: SchemaRegistryClient, topic: str, numbers: Iterable[int]) -> list[Record]:
    client.register_schema("address", Schema(json.dumps(ADDRESS), "AVRO"))
    link = [SchemaReference("shop.Address", "address", 1)]
    first, second = (AvroSerializer(client, Schema(json.dumps(one), "AVRO", link)) for one in (ORDER, NOTED))
    key = AvroSerializer(client, json.dumps(KEY))
    return [
        Record(
            (second if number >= 5 else first)(order(number), SerializationContext(topic, MessageField.VALUE)),
            key({"order": f"order-{number}"}, SerializationContext(topic, MessageField.KEY)),
        )
        for number in numbers
    ]


def read_avro(client: SchemaRegistryClient, topic: str, values: Iterable[bytes | None]) -> list[Any]:
    read = AvroDeserializer(client)
    return [read(value, SerializationContext(topic, MessageField.VALUE)) for value in values]


def payments(client: SchemaRegistryClient, topic: str, cents: Iterable[int]) -> list[Record]:
    write, context = ProtobufSerializer(Payment, client), SerializationContext(topic, MessageField.VALUE)
    return [Record(write(Payment(sum={"cents": amount}), context)) for amount in cents]


def read_payments(client: SchemaRegistryClient, topic: str, records: Iterable[Record]) -> list[int]:
    read: Any = ProtobufDeserializer(Payment, schema_registry_client=client)
    return [read(record.value, SerializationContext(topic, MessageField.VALUE)).sum.cents for record in records]
