"""Payloads in Confluent's wire format, through a real schema registry."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from harness import manifests as m
from harness import payloads
from harness.payloads import person
from harness.purging import Topic, email, failure, ids, trace
from harness.records import Record
from harness.registry import Registry

HUGE = 2**53 + 1

CUSTOMER_PROTO = 'syntax = "proto3"; package shop; message Customer { string email = 1; }'
PERSON_PROTO = """syntax = "proto3"; package shop; import "customer.proto";
message Other { string note = 1; }
message Person { int64 userId = 1; Customer customer = 2; repeated string tags = 3; }"""


def with_references(serialize, client, topic, name, part, whole, kind):
    """The same bytes under a schema that is registered as Java clients do it: as text, with references."""
    client.register_schema(f"{topic}-customer", Schema(part, kind))
    references = [SchemaReference(name, f"{topic}-customer", 1)]
    schema_id = client.register_schema(f"{topic}-person", Schema(whole, kind, references))
    return lambda value: b"\0" + schema_id.to_bytes(4) + serialize(value)[5:]


def avro_with_references(client, topic):
    user, customer, tags = payloads.AVRO_FIELDS
    whole = {"type": "record", "name": "Person", "fields": [user, {**customer, "type": ["null", "Customer"]}, tags]}
    part = json.dumps(customer["type"][1])
    return with_references(payloads.avro(client, topic), client, topic, "Customer", part, json.dumps(whole), "AVRO")


def protobuf_with_references(client, topic):
    serialize = payloads.protobuf(client, topic)
    return with_references(serialize, client, topic, "customer.proto", CUSTOMER_PROTO, PERSON_PROTO, "PROTOBUF")


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture
def topic(segmentry, kafka, registry, tmp_path):
    topic = Topic(segmentry, tmp_path, kafka)
    topic.hub = m.event_hub(kafka.bootstrap, schemaRegistry={"url": registry.url})
    return topic


@pytest.mark.parametrize(
    "serializer",
    [payloads.avro, payloads.protobuf, payloads.json_schema, avro_with_references, protobuf_with_references],
)
def test_purge_and_refresh_need_no_registry_once_the_backup_has_run(segmentry, registry, topic, serializer):
    serialize = serializer(registry.client(), topic.name)
    # Protobuf leaves a zero off the wire.
    values = {user: serialize(person(user)) for user in (0, 1, 2, 3, HUGE - 1, HUGE)}
    topic.produce(*map(Record, values.values()))
    topic.run().ok()
    topic.request(ids(0, HUGE), "ids.csv")
    topic.request(f"customer.email\n{email(2)}\n", "emails.csv")
    topic.request("tags\ntag-3\n", "tags.csv")
    transforms = [{"columnName": "email", "transformFunction": "jsonPathString(customer, '$.email')"}]
    columns = {"userId": "LONG", "email": "STRING"}
    table = m.table(topic.name, columns, config={"ingestionConfig": {"transformConfigs": transforms}})

    result = segmentry.run([topic.storage(), table, m.purge(topic.directory), m.refresh()]).ok()

    assert result["purge"]["lastRun"]["undecodableRecords"] == result["refresh"]["lastRun"]["incompleteRows"] == 0
    rows = [(row["_value"], row["userId"], row["email"]) for row in topic.archive.rows(topic.name)]
    assert rows == [(values[user], user, email(user)) for user in (1, HUGE - 1)]
    assert topic.archive.holding(*map(trace, (0, 2, 3, HUGE))) == []


def test_each_record_is_read_by_its_own_schema(registry, topic):
    client = registry.client()
    reordered = [{"name": "shop", "type": "long", "default": 2}, *reversed(payloads.AVRO_FIELDS)]
    serializers = [
        payloads.avro(client, topic.name),
        payloads.avro(client, topic.name, reordered),
        payloads.json_schema(client, f"{topic.name}-json"),
        lambda value: json.dumps(value).encode(),
    ]
    topic.produce(*(Record(serialize(person(user))) for serialize in serializers for user in (1, 2)))
    topic.request(ids(2))

    topic.purge().ok()

    assert [record.offset for record in topic.records()] == [0, 2, 4, 6]


def test_a_key_with_a_schema_matches_by_its_value(registry, topic):
    key = payloads.avro_key(registry.client(), topic.name)
    topic.produce(*(Record(None, key=key(email(user))) for user in (1, 2)))
    topic.request(f"_key\n{email(2)}\n")

    topic.purge().ok()

    assert [record.key for record in topic.records()] == [key(email(1))]


def test_a_schema_that_the_registry_lacks_stops_the_file_but_not_the_backup(registry, topic):
    known = payloads.avro(registry.client(), topic.name)(person(2))
    unknown = b"\0" + (999_999).to_bytes(4) + known[5:]
    topic.produce(Record(known), Record(unknown), Record(known[:-3]))
    uri = topic.request(ids(2))

    result = topic.purge()

    assert result["backup"]["phase"] == "Succeeded"
    assert "onUndecodable" in failure(result, uri)
    assert [record.value for record in topic.records()] == [unknown, known[:-3]]


@pytest.mark.parametrize("absence", ["not-named", "down"])
def test_schemas_are_fetched_for_what_was_archived_without_the_registry(kafka, registry, topic, dead_address, absence):
    serialize = payloads.avro(registry.client(), topic.name)
    topic.produce(*(Record(serialize(person(user))) for user in (1, 2)))
    uri = topic.request(ids(2))
    working = topic.hub
    topic.hub = m.event_hub(
        kafka.bootstrap, schemaRegistry={"url": f"http://{dead_address}"} if absence == "down" else None
    )
    assert failure(topic.purge(), uri)
    assert len(topic.records()) == 2

    topic.hub = working

    assert topic.purge().ok()["purge"]["processedInputFiles"] == [uri]
    assert [record.offset for record in topic.records()] == [0]
