"""A key or a header is this person's, someone else's, or undecodable: never someone else's for being unreadable."""

import json
import struct
from dataclasses import replace

import pytest

from harness.producers import assert_erased, assert_erased_or_refused, assert_refused, avro_record, connect, offsets
from harness.records import Record

KEY = avro_record({"id": "string"}, "Key")
WINDOW = 1_797_930_720_000


def unreadable_key(stream, fault):
    write = stream.registry.avro(KEY)
    person = {"id": "ann-1990"}
    broken = {
        "unknown-schema": replace(write, id=999)(person),
        "cut-short": write(person)[:-2],
        "broken-json": json.dumps(person).encode()[:-1],
    }[fault]
    stream.keys(write(person), write({"id": "bob-1985"}), broken)


@pytest.mark.parametrize(
    ("fault", "field"),
    [("unknown-schema", "_key.id"), ("unknown-schema", "_key"), ("cut-short", "_key.id"), ("broken-json", "_key.id")],
)
def test_a_key_that_cannot_be_read_is_undecodable(stream, fault, field):
    unreadable_key(stream, fault)
    stream.request(f"{field}\nann-1990\n")

    reason = assert_refused(stream, stream.purge(), others=[1])

    assert offsets(stream) == [1, 2]
    assert "onUndecodable" in reason
    assert "key" in reason.replace("_key", "")
    assert "Erase them by `_key`" not in reason, "it advises what was just done"
    assert "ann-1990" not in reason


def test_a_receipt_counts_the_keys_that_could_not_be_read(stream):
    unreadable_key(stream, "unknown-schema")
    stream.request("_key.id\nann-1990\n")

    stream.purge(onUndecodable="Report").ok()

    assert [(receipt["recordsPurged"], receipt["undecodableRecords"]) for receipt in stream.receipts()] == [(1, 1)]


def test_a_key_that_cannot_be_read_is_undecodable_through_a_mapping(stream):
    unreadable_key(stream, "unknown-schema")
    stream.request("userId\nann-1990\n")

    result = stream.purge(fieldMappings=stream.mappings("userId", "_key.id"))

    assert "onUndecodable" in assert_refused(stream, result, others=[1, 2])


def test_a_key_that_cannot_be_read_does_not_matter_to_a_request_by_payload(stream):
    unreadable_key(stream, "unknown-schema")
    stream.request("n\n0\n")

    assert_erased(stream, stream.purge(), left=[1, 2])


def test_a_record_with_no_key_is_someone_else(stream):
    stream.produce(Record.of({}, key=b'{"id": 7}'), Record.of({}), Record.of({}, key=b'{"id": 8}'))
    stream.request("_key.id\n7\n")

    assert_erased(stream, stream.purge(), left=[1, 2])


@pytest.mark.parametrize(
    ("inner", "window"),
    [("text", [WINDOW]), ("long", [WINDOW]), ("avro", [WINDOW]), ("long", [WINDOW + 60_000, WINDOW])],
)
def test_a_windowed_key_is_not_taken_for_someone_else(stream, inner, window):
    """Kafka Streams appends a window's start, or a session's end and start, to the key."""
    write = stream.registry.avro("long")
    serialize = {"text": lambda user: b"%d" % user, "long": lambda user: user.to_bytes(8), "avro": write}[inner]
    suffix = struct.pack(f">{len(window)}q", *window)
    stream.keys(serialize(8), serialize(7) + suffix, serialize(8) + suffix, serialize(70) + suffix)
    stream.request("_key\n7\n")

    assert_erased_or_refused(stream, stream.purge(), others=[0, 2, 3])


def test_a_longer_text_key_is_not_a_windowed_one(stream):
    stream.keys(b"ann", b"ann-12345678", b"ann12345678")
    stream.request("_key\nann\n")

    assert_erased(stream, stream.purge(), left=[1, 2])


@pytest.mark.parametrize("field", ["_key", "_key.id"])
def test_a_connect_struct_as_text_is_not_taken_for_someone_else(stream, field):
    keys = [connect("string", id=("int64", user)) for user in (7, 8, 77)]
    assert keys[0] == b"Struct{id=7}"
    # The last key shows the field, so the file cannot fail as misspelt.
    stream.keys(*keys, b'{"id": 9}')
    stream.request(f"{field}\n7\n")

    assert_erased_or_refused(stream, stream.purge(), others=[1, 2, 3])


def test_a_connect_struct_of_two_fields_erases_nobody_by_the_other(stream):
    pairs = [(1, 7), (7, 8)]
    stream.keys(*(connect("string", shop=("int64", shop), id=("int64", user)) for shop, user in pairs), b'{"id": 9}')
    stream.request("_key.id\n7\n")

    assert_erased_or_refused(stream, stream.purge(), others=[1, 2])


@pytest.mark.parametrize("field", ["_key", "_key.id"])
def test_a_json_key_of_one_field_matches(stream, field):
    stream.keys(*(connect("json", id=("int64", user)) for user in (7, 8)), b'{ "id" : "7" }')
    stream.request(f"{field}\n7\n")

    assert_erased(stream, stream.purge(), left=[1])


@pytest.mark.parametrize("field", ["_key", "_key.id", "_key.payload.id"])
def test_a_json_key_with_its_schema_is_not_taken_for_someone_else(stream, field):
    stream.keys(*(connect("json-with-schema", id=("int64", user)) for user in (7, 8)), b'{"id": 9}')
    stream.request(f"{field}\n7\n")

    assert_erased_or_refused(stream, stream.purge(), others=[1, 2])


def test_a_json_key_of_two_fields_is_not_taken_for_someone_else(stream):
    stream.keys(*(connect("json", shop=("string", "eu"), id=("int64", user)) for user in (7, 8)))
    stream.request("_key\n7\n")

    assert_erased_or_refused(stream, stream.purge(), others=[1])


@pytest.mark.parametrize("field", ["_key", "_headers.user"])
def test_a_key_or_header_in_latin_1_is_not_taken_for_someone_else(stream, field):
    names = ["Zoe".encode("latin-1"), "Zoë".encode("latin-1")]
    stream.produce(*(Record.of({}, key=name, headers=[("user", name)]) for name in names))
    stream.request(f"{field}\nZoë\n")

    assert_erased_or_refused(stream, stream.purge(), others=[0])


def test_any_header_of_a_name_matches(stream):
    users = [[b"7", b"8"], [b"8", b"7"], [b"8", None]]
    stream.produce(*(Record.of({}, headers=[("user", user) for user in pair]) for pair in users))
    stream.request("_headers.user\n7\n")

    assert_erased(stream, stream.purge(), left=[2])
