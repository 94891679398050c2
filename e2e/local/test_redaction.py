"""Records that stay without some of their values. Java's libraries read what is left."""

import json
from dataclasses import replace

import jsonschema
import pytest
from google.protobuf import descriptor_pb2, text_format

from harness import consumers
from harness import manifests as m
from harness.producers import UUID, avro_record, connect
from harness.purging import Offline, Topic, email, failure, ids, person, trace
from harness.records import Record
from harness.topics import without_offsets

PASSENGERS = [{"name": name, "email": f"{name.lower()}@example.org"} for name in ("Ann", "Bob", "Eve")]
BOB = "passengers.email\nbob@example.org\n"
NAMED = ["passengers.name", "passengers.email"]

BOOKING_PROTO = """
name: "booking.proto" syntax: "proto2"
message_type {
  name: "Booking"
  field { name: "total" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 }
  field { name: "passengers" number: 2 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Passenger" }
  field { name: "ids" number: 3 label: LABEL_REPEATED type: TYPE_INT64 options { packed: true } }
  field { name: "notes" number: 4 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Booking.NotesEntry" }
  nested_type {
    name: "NotesEntry" options { map_entry: true }
    field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
    field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_STRING }
  }
}
message_type {
  name: "Passenger"
  field { name: "name" number: 1 label: LABEL_REQUIRED type: TYPE_STRING }
  field { name: "email" number: 2 label: LABEL_OPTIONAL type: TYPE_STRING }
}
"""
BOOKING_FILE = text_format.Parse(BOOKING_PROTO, descriptor_pb2.FileDescriptorProto())
UNKNOWN_FIELD = b"\x78\x2a"


def redact(scene, request, *paths, **spec):
    """Gives the payloads that are left."""
    scene.request(request)
    status = scene.purge(redact=[{"topic": scene.name, "paths": list(paths)}], **spec).ok()["purge"]
    assert (status["recordsPurged"], status["lastRun"]["undecodableRecords"]) == (0, 0)
    return [record.value for record in scene.records()]


def test_a_restore_differs_only_in_the_values_of_the_one_who_asked(segmentry, minio, kafka):
    topic = Topic(segmentry, minio.create_bucket(versioned=True), kafka)
    text = '{ "total":1.50, "passengers" : [%s,\n {"name":%s , "email": %s},%s], "n":1e3}'
    ann, _, eve = map(json.dumps, PASSENGERS)
    headers = [("client-ip", b"198.51.100.7"), ("via", b"web"), ("client-ip", b"198.51.100.8")]
    topic.produce(
        Record((text % (ann, '"B\\u006fb"', '"bob@example.org"', eve)).encode(), b"b-1", headers),
        Record.of({"passengers": PASSENGERS[:1]}, key=b"b-2", headers=[("client-ip", b"192.0.2.1")]),
    )
    booking, other = kafka.java.dump(topic.name)

    redact(topic, BOB, *NAMED, "_headers.client-ip")
    topic.run(m.restore({topic.name: f"{topic.name}-back"})).ok()

    headers = [("client-ip", None), ("via", b"web"), ("client-ip", None)]
    expected = [replace(booking, value=(text % (ann, "null", "null", eve)).encode(), headers=headers), other]
    assert topic.records() == expected
    assert without_offsets(kafka.java.dump(f"{topic.name}-back")) == without_offsets(expected)
    assert topic.archive.holding(b"bob@example.org", b"198.51.100.") == []
    [receipt] = topic.receipts()
    assert (receipt["recordsRedacted"], receipt["recordsPurged"]) == (1, 0)


@pytest.mark.parametrize(
    ("payload", "request_data", "path", "expected"),
    [
        ('{"id":7,"p":[{"n":"a"},{"n":"b"}]}', "id\n7", "p.n", '{"id":7,"p":[{"n":null},{"n":null}]}'),
        ('{"id":7,"tags":["a","b"]}', "id\n7", "tags", '{"id":7,"tags":null}'),
        ('{"to":["a","b","c","b"]}', "to\nb", "to", '{"to":["a",null,"c",null]}'),
        ('{"p":[{"id":1},{"id":7}]}', "p.id\n7", "p", '{"p":[{"id":1},null]}'),
        ('{"p":[{"id":7}],"q":[{"n":1},{"n":2}]}', "p.id\n7", "q.n", '{"p":[{"id":7}],"q":[{"n":null},{"n":null}]}'),
        (
            '{"a":[{"n":1,"b":[{"id":1,"n":2},{"id":7,"n":3}]},{"n":4,"b":[{"id":2,"n":5}]}]}',
            "a.b.id\n7",
            "a.n a.b.n",
            '{"a":[{"n":null,"b":[{"id":1,"n":2},{"id":7,"n":null}]},{"n":4,"b":[{"id":2,"n":5}]}]}',
        ),
        (
            '{"p":[{"a":1,"b":2},{"a":1,"b":3},{"a":2,"b":3}]}',
            "p.a,p.b\n1,3",
            "p.b",
            '{"p":[{"a":1,"b":2},{"a":1,"b":null},{"a":2,"b":3}]}',
        ),
        (
            '{"id":7,"n":"a","n":"b","x.n":1,"x":{"n":2}}',
            "id\n7",
            "n x.n",
            '{"id":7,"n":null,"n":null,"x.n":null,"x":{"n":null}}',
        ),
        (
            r'{"id":7,"d":"{\"é\":\"\ud83d\ude00\/\",\"n\":\"a\"}"}',
            "id\n7",
            "d.n",
            r'{"id":7,"d":"{\"é\":\"\ud83d\ude00\/\",\"n\":null}"}',
        ),
        (r'"{\"id\":7,\"n\":\"a\"}"', "id\n7", "n", r'"{\"id\":7,\"n\":null}"'),
        ('{"id":7,"d":"eyJuIjoiYSJ9"}', "id\n7", "d.n", '{"id":7,"d":"eyJuIjpudWxsfQ=="}'),
        ('\ufeff {"id":7,"n":{"a":1}}\r\n', "id\n7", "n", '\ufeff {"id":7,"n":null}\r\n'),
    ],
)
def test_json_changes_only_where_it_must(stream, payload, request_data, path, expected):
    stream.values(payload.encode())

    assert redact(stream, request_data, *path.split()) == [expected.encode()]


def test_connect_still_reads_a_field_that_is_not_optional(stream):
    fields = {"id": ("int64", 7), "name": ("string", "Bob"), "pay": ("decimal", "12.50"), "age": ("int64", 41)}
    stream.values(connect("json-with-schema", **fields))

    [value] = redact(stream, "id\n7\n", "payload.name", "pay", "age")

    assert consumers.connect(value) == "Struct{id=7,name=,pay=0.00,age=0}"


def test_json_still_fits_its_schema(stream):
    address = {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}}
    properties = {
        "name": {"type": "string"},
        "phone": {"oneOf": [{"type": "null"}, {"type": "string"}]},
        "tier": {"enum": ["none", "gold"]},
        "home": {"$ref": "#/definitions/address"},
    }
    schema = {"properties": properties, "definitions": {"address": address}}
    write = stream.registry.json_schema(**schema)
    stream.values(write({"id": 7, "name": "Bob", "phone": "1", "tier": "gold", "home": {"city": "Oslo", "Bob": 1}}))

    [value] = redact(stream, "id\n7\n", *properties)

    assert (
        value
        == b"\0" + write.id.to_bytes(4) + b'{"id": 7, "name": "", "phone": null, "tier": "none", "home": {"city":""}}'
    )
    jsonschema.validate(json.loads(value[5:]), schema)


@pytest.mark.parametrize("framing", ["prefix", "header"])
def test_avro_changes_in_one_passenger(stream, framing):
    passenger = avro_record({"name": "string", "email": ["string", "null"]}, "Passenger")
    schema = avro_record({"passengers": {"type": "array", "items": passenger}, "total": "int"})
    write = stream.registry.avro(schema)
    booking = {"passengers": [{**one, "email": {"string": one["email"]}} for one in PASSENGERS], "total": 9}
    prefix = write(booking)[:5] if framing == "prefix" else b""
    stream.produce(Record(prefix + write.bare(booking), headers=[] if prefix else [write.header()]))

    [value] = redact(stream, BOB, *NAMED)

    ann, _, eve = PASSENGERS
    assert value.startswith(prefix)
    assert consumers.avro(schema, value[len(prefix) :]) == {
        "passengers": [ann, {"name": "", "email": None}, eve],
        "total": 9,
    }


def test_each_avro_type_has_an_empty_value_that_java_reads(stream):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    types = {
        "flag": ("boolean", True, False),
        "ratio": ("double", 1.5, 0.0),
        "small": ("float", 1.5, 0.0),
        "uuid": (UUID, "123e4567-e89b-12d3-a456-426614174000", "00000000-0000-0000-0000-000000000000"),
        "pay": (decimal, b"\x04\xe2", "\0"),
        "hash": ({"type": "fixed", "name": "Hash", "size": 2}, b"ab", [0, 0]),
        "tier": ({"type": "enum", "name": "Tier", "symbols": ["NONE", "GOLD"]}, "GOLD", "NONE"),
        "tags": ({"type": "array", "items": "string"}, ["a"], []),
        "notes": ({"type": "map", "values": "string"}, {"a": "b"}, {}),
        "either": (["int", "string"], {"string": "a"}, ""),
        "home": (
            avro_record({"city": "string", "zip": ["null", "int"]}, "Home"),
            {"city": "a", "zip": {"int": 1}},
            {"city": "", "zip": None},
        ),
    }
    schema = avro_record({"id": "long", **{name: kind for name, (kind, _, _) in types.items()}, "last": "string"})
    stream.values(
        stream.registry.avro(schema)({"id": 7, **{name: value for name, (_, value, _) in types.items()}, "last": "z"})
    )

    [value] = redact(stream, "id\n7\n", *types)

    assert consumers.avro(schema, value[5:]) == {
        "id": 7,
        **{name: empty for name, (_, _, empty) in types.items()},
        "last": "z",
    }


def test_a_field_is_redacted_under_its_earlier_name_too(stream):
    old = avro_record({"id": "long", "mail": "string"})
    new = avro_record({"id": "long", "email": ("string", {"aliases": ["mail"]})})
    stream.values(stream.registry.avro(old)({"id": 7, "mail": "a"}), stream.registry.avro(new)({"id": 7, "email": "b"}))

    first, second = redact(stream, "id\n7\n", "email")

    assert [consumers.avro(old, first[5:]), consumers.avro(new, second[5:])] == [
        {"id": 7, "mail": ""},
        {"id": 7, "email": ""},
    ]


def test_a_list_is_the_same_list_under_another_name(stream):
    guests = {"type": "array", "items": avro_record({"id": "long", "name": "string"}, "Guest")}
    schema = avro_record({"guests": (guests, {"aliases": ["people"]})})
    stream.values(stream.registry.avro(schema)({"guests": [{"id": 6, "name": "Ann"}, {"id": 7, "name": "Bob"}]}))

    [value] = redact(stream, "people.id\n7\n", "guests.name")

    assert consumers.avro(schema, value[5:]) == {"guests": [{"id": 6, "name": "Ann"}, {"id": 7, "name": ""}]}


@pytest.mark.parametrize("framing", ["prefix", "header"])
def test_protobuf_changes_in_one_passenger_and_keeps_unknown_fields(stream, framing):
    write = stream.registry.protobuf_file(BOOKING_FILE)
    ann, bob, eve = ('passengers {{ name: "{name}" email: "{email}" }}'.format(**one) for one in PASSENGERS)
    booking = f"total: 9 {ann} {bob} {eve}"
    prefix = write(booking)[:6] if framing == "prefix" else b""
    stream.produce(Record(prefix + write.bare(booking) + UNKNOWN_FIELD, headers=[] if prefix else [write.header()]))

    [value] = redact(stream, BOB, *NAMED)

    assert value.startswith(prefix)
    assert (
        consumers.protobuf(BOOKING_FILE, value[len(prefix) :])
        == f'total: 9 {ann} passengers {{ name: "" }} {eve} 15: 42'
    )


def test_protobuf_changes_in_a_packed_list_and_a_map(stream):
    kept = 'notes { key: "seat" value: "1A" }'
    stream.values(
        stream.registry.protobuf_file(BOOKING_FILE)(f'ids: [300, 700, 900] notes {{ key: "diet" value: "x" }} {kept}')
    )

    [value] = redact(stream, "ids\n700\n", "ids", "notes.diet")

    read = consumers.protobuf(BOOKING_FILE, value[6:])
    assert [
        part for part in ("ids: 300 ids: 0 ids: 900", 'notes { key: "diet" value: "" }', kept) if part not in read
    ] == []


def test_protobuf_changes_inside_well_known_types(stream):
    write = stream.registry.protobuf({"id": "int64", "more": "google.protobuf.Struct", "born": "google.type.Date"})
    stream.values(write({"id": 7, "more": {"who": {"name": "Bob"}}, "born": {"year": 1990, "month": 5, "day": 17}}))

    assert redact(stream, "id\n7\n", "more.who.name", "born") == [write({"id": 7, "more": {"who": {"name": None}}})]


@pytest.mark.parametrize("edit", ["none", "dropped", "renamed"])
def test_no_column_statistic_or_index_keeps_the_value(segmentry, minio, edit):
    rows = [person(user, tags=[email(user), "all"], note="x" * 200) for user in range(1000, 9000)]
    users = Offline(segmentry, minio.create_bucket(versioned=True), rows)
    columns = [
        {"name": "userId", "dataType": "LONG"},
        {"name": "email", "dataType": "STRING"},
        {"name": "tags", "dataType": "STRING", "singleValueField": False},
        {"name": "loud", "dataType": "STRING"},
    ]

    def define(columns, **options):
        transform = {"columnName": columns[-1]["name"], "transformFunction": "upper(email)"}
        config = {"ingestionConfig": {"transformConfigs": [transform]}} if len(columns) > 1 else {}
        users.define(None, schema={"dimensionFieldSpecs": columns}, config=config, **options)

    define(columns, inverted=["email"], index_config={"bloomFilterColumns": ["email"]})
    users.run(m.refresh()).ok()
    before = users.archive.rows("users")
    if edit != "none":
        define(columns[:1] if edit == "dropped" else [*columns[:3], {"name": "shout", "dataType": "STRING"}])
    asked = (1000, 4321, 8999)

    redact(users, ids(*asked), "email", "tags")

    assert users.archive.holding(*map(trace, asked), *(trace(user).upper() for user in asked)) == []
    after = users.archive.rows("users")
    assert [old["userId"] for old, new in zip(before, after, strict=True) if old != new] == list(asked)
    segmentry.verify(users.archive.location).ok()
    define(columns, inverted=["email"], index_config={"bloomFilterColumns": ["email"]})
    users.run(m.refresh()).ok()
    fresh = Offline(segmentry, minio.create_bucket(), [json.loads(row["_value"]) for row in after])
    fresh.table = {**users.table, "spec": {**users.table["spec"], "input": fresh.table["spec"]["input"]}}
    fresh.run().ok()
    typed = [
        [[row[column["name"]] for column in columns] for row in scene.archive.rows("users")] for scene in (users, fresh)
    ]
    assert typed[0] == typed[1]


def test_each_request_counts_what_changed_for_it_and_nothing_twice(stream):
    stream.values({"passengers": PASSENGERS}, {"passengers": [{"email": "bob@example.org", "name": None}]})
    stream.request("passengers.email\neve@example.org\n", "eve.csv")

    [booking, _] = redact(stream, BOB, "passengers.name")
    redact(stream, BOB + "\n", "passengers.name")

    assert [one["name"] for one in json.loads(booking)["passengers"]] == ["Ann", None, None]
    assert sorted(receipt["recordsRedacted"] for receipt in stream.receipts()) == [0, 1, 1]


def test_a_path_stays_known_after_its_last_value_has_gone(stream):
    stream.values(stream.registry.protobuf_file(BOOKING_FILE)('passengers { name: "Bob" email: "bob@example.org" }'))
    redact(stream, BOB, "passengers.email")

    redact(stream, "passengers.email\nann@example.org\n", "passengers.email")

    assert len(stream.receipts()) == 2


def test_where_redacts_the_elements_that_it_holds_for(stream):
    stream.values({"p": [{"age": 40, "name": "Ann"}, {"age": 9, "name": "Bob"}]})

    stream.purge(where="p.age < 18", redact=[{"topic": stream.name, "paths": ["p.name"]}]).ok()

    assert stream.left("p") == [[{"age": 40, "name": "Ann"}, {"age": 9, "name": None}]]


@pytest.mark.parametrize(
    "value", [b"\x1f\x8b\x08\x00", b'{"doc": "<name>Bob</name>"}', b'{"doc": "{\\"name\\": \\"Bob"}']
)
def test_a_record_that_cannot_be_rewritten_is_undecodable(stream, value):
    stream.produce(Record.of({"doc": {"name": "Bob"}}, key=b"7"), Record(value, b"7"))
    uri = stream.request("_key\n7\n")

    reason = failure(stream.purge(redact=[{"topic": stream.name, "paths": ["doc.name"]}]), uri)

    assert "cannot be redacted" in reason
    assert [record.value for record in stream.records()] == [b'{"doc": {"name": null}}', value]


def test_a_match_that_names_no_element_changes_nobody(stream):
    stream.values({"passengers": PASSENGERS})
    uri = stream.request("email\nbob@example.org\n")
    mapping = {"topic": stream.name, "field": "email", "path": "_value", "contains": True}

    result = stream.purge(fieldMappings=[mapping], redact=[{"topic": stream.name, "paths": NAMED}])

    assert "which element" in failure(result, uri)
    assert stream.left("passengers") == [PASSENGERS]


def test_what_a_redaction_leaves_can_be_a_trace(stream):
    stream.values({"passengers": PASSENGERS, "note": "call bob@example.org"})

    redact(stream, BOB, *NAMED, traceAllTables=True, onTrace="Report")

    assert stream.receipts()[0]["tables"][0]["traces"] == [{"path": "note", "records": 1}]


def test_one_who_booked_and_travels_loses_only_their_own_element(segmentry, tmp_path):
    bob = "bob@example.org"
    scene = Offline(segmentry, tmp_path, [{"userId": 7, "passengers": PASSENGERS, "cc": ["ann@example.org", bob]}])
    mappings = [{"topic": scene.name, "field": "mail", "path": path} for path in ("passengers.email", "cc")]

    [left] = redact(scene, f"userId,mail\n7,{bob}\n", *NAMED, "cc", match="Any", fieldMappings=mappings)

    passengers = [PASSENGERS[0], {"name": None, "email": None}, PASSENGERS[2]]
    assert json.loads(left) == {"userId": 7, "passengers": passengers, "cc": ["ann@example.org", None]}


def test_a_receipt_claims_no_path_that_came_after_the_record_stopped_matching(segmentry, tmp_path):
    scene = Offline(segmentry, tmp_path, [{"userId": 1, "passengers": PASSENGERS}])
    redact(scene, BOB, "passengers.email")

    scene.purge(redact=[{"topic": scene.name, "paths": NAMED}])

    assert b"Bob" in scene.records()[0].value
    assert [receipt["tables"][0]["redactedPaths"] for receipt in scene.receipts()] == [["passengers.email"]]


def test_a_value_fits_every_alternative_of_a_json_schema(stream):
    kinds = {"a": ["string", "null"], "b": "string"}
    branches = [{"properties": {"kind": {"const": kind}, "name": {"type": of}}} for kind, of in kinds.items()]
    stream.values(stream.registry.json_schema(oneOf=branches)({"userId": 7, "kind": "b", "name": "Bob"}))

    [left] = redact(stream, ids(7), "name")

    jsonschema.validate(json.loads(left[5:]), {"oneOf": branches})
    assert b"Bob" not in left
