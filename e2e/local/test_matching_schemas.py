"""Schemas are read as Java's libraries and the registries read them, each within its own generation."""

import uuid
from dataclasses import replace

import pytest

from harness import manifests as m
from harness.producers import assert_erased, assert_refused, avro_record, column, offsets
from harness.purging import ids
from harness.records import Record

USER = avro_record({"userId": "long"})
ADDRESS = avro_record({"city": "string"}, "Address", namespace="shop-db.common")
LIMA = {"city": "Lima"}
TWO = {"a": LIMA, "b": LIMA}


def with_extra(kind, **attributes):
    return avro_record({"extra": (kind, attributes), "userId": "long"})


LENIENT = {
    "hyphen-in-namespace": (avro_record({"userId": "long"}, "Value", namespace="shop-db.public.users"), None),
    "hyphen-in-full-name": (avro_record({"userId": "long"}, "shop-db.2024.Value"), None),
    "named-type-used-again": (with_extra(avro_record({"a": ADDRESS, "b": "shop-db.common.Address"}, "Two")), TWO),
    "letters-beyond-ascii": (with_extra(avro_record({"straße": "string"}, "Größe")), {"straße": "x"}),
    "null-default-of-text": (with_extra("string", default=None), "x"),
    "default-of-second-branch": (with_extra(["null", "string"], default=""), {"string": "x"}),
    "text-default-of-number": (with_extra("int", default="0"), 1),
    "default-that-is-no-symbol": (with_extra({"type": "enum", "name": "E", "symbols": ["A"]}, default="B"), "A"),
    "hyphen-in-alias": (with_extra("int", aliases=["old-name"]), 1),
    "unknown-logical-type": (with_extra({"type": "string", "logicalType": "varchar", "maxLength": 9}), "x"),
    "logical-type-on-wrong-type": (with_extra({"type": "string", "logicalType": "date"}), "x"),
    "scale-over-precision": (with_extra({"type": "bytes", "logicalType": "decimal", "precision": 1, "scale": 5}), "x"),
}


def test_avro_schemas_that_java_accepts_are_read(stream):
    for schema, extra in LENIENT.values():
        write = stream.registry.avro(schema)
        stream.values(*(write({"userId": user} | ({"extra": extra} if extra else {})) for user in (7, 8)))
    stream.request(ids(7))

    result = stream.run(stream.table({"userId": "LONG"}), stream.task())

    left = offsets(stream)
    assert [case for n, case in enumerate(LENIENT) if 2 * n in left] == []
    assert_erased(stream, result, left=range(1, 2 * len(LENIENT), 2))
    assert column(stream, "userId") == [8] * len(LENIENT)


def test_a_debezium_envelope_is_read_in_its_key_and_its_value(stream):
    namespace = "shop-db.public.users"
    row = avro_record({"id": "long"}, "Value")
    envelope = avro_record({"before": ["null", row], "after": ["null", "Value"]}, "Envelope", namespace=namespace)
    value = stream.registry.avro(envelope)
    key = stream.registry.avro(avro_record({"id": "long"}, "Key", namespace=namespace))
    for user in (7, 8):
        image = {f"{namespace}.Value": {"id": user}}
        changes = [value({"before": None, "after": image}), value({"before": image, "after": None}), None]
        stream.produce(*(Record(change, key({"id": user})) for change in changes))
    stream.request(ids(7))

    result = stream.purge(fieldMappings=stream.mappings("userId", "before.id", "after.id", "_key.id"))

    assert_erased(stream, result, left=[3, 4, 5])


def test_references_of_references_are_read_as_leniently(stream):
    customer = avro_record({"id": ("long", {"default": None}), "home": "shop-db.common.Address"}, "Customer")
    order = avro_record({"buyer": "Customer", "seller": "Customer"}, "Order")
    write = stream.registry.avro(order, ADDRESS, customer)
    people = [{"id": user, "home": LIMA} for user in (7, 8)]
    stream.values(write({"buyer": people[0], "seller": people[1]}), write({"buyer": people[1], "seller": people[0]}))
    stream.request("buyer.id\n7\n")

    assert_erased(stream, stream.purge(), left=[1])


def test_a_schema_that_is_a_union_of_references_is_read(stream):
    write = stream.registry.avro(["null", "Person"], USER)
    stream.values(*(write({"Person": {"userId": user}}) for user in (7, 8)))
    stream.request(ids(7))

    assert_erased(stream, stream.purge(), left=[1])


@pytest.mark.parametrize(("name", "layout"), [("customer_id", "inverted"), ("cust_id", "no-column")])
def test_a_field_that_was_renamed_with_an_alias_goes_under_both_names(stream, name, layout):
    old = stream.registry.avro(avro_record({"cust_id": "long"}))
    new = stream.registry.avro(avro_record({"customer_id": ("long", {"aliases": ["cust_id"]})}))
    table = stream.table({"customer_id": "LONG"}, layout)
    # These are archived before any schema has told of the alias.
    stream.values(old({"cust_id": 7}), old({"cust_id": 8}))
    stream.run(table).ok()
    stream.values(new({"customer_id": 7}), new({"customer_id": 8}))
    stream.request(f"{name}\n7\n")

    assert_erased(stream, stream.run(table, stream.task()), left=[1, 3])


def test_aliases_apply_along_a_path_and_in_a_key(stream):
    old = stream.registry.avro(avro_record({"cust": avro_record({"no": "long"}, "Customer")}))
    inner = avro_record({"id": ("long", {"aliases": ["no"]})}, "Customer")
    new = stream.registry.avro(avro_record({"customer": (inner, {"aliases": ["cust"]})}))
    stream.keys(*(key for user in (7, 8) for key in (old({"cust": {"no": user}}), new({"customer": {"id": user}}))))
    stream.request("_key.customer.id\n7\n")

    assert_erased(stream, stream.purge(), left=[2, 3])


def test_an_alias_does_not_reach_a_field_that_is_there_under_its_own_name(stream):
    both = stream.registry.avro(avro_record({"id": "long", "customer_id": "long"}))
    new = stream.registry.avro(avro_record({"customer_id": ("long", {"aliases": ["id"]})}))
    stream.values(both({"id": 7, "customer_id": 8}), both({"id": 1, "customer_id": 7}), new({"customer_id": 7}))
    stream.request("customer_id\n7\n")

    assert_erased(stream, stream.purge(), left=[0])


def day(number):
    return {"year": 1990, "month": 5, "day": number}


WELL_KNOWN = [
    ("google.type.Date", day(17), day(18), "1990-05-17"),
    ("google.type.TimeOfDay", {"hours": 9, "minutes": 12}, {"hours": 9}, "09:12:00"),
    ("google.type.Decimal", {"value": "12.30"}, {"value": "123"}, "12.3"),
    ("confluent.type.Decimal", {"value": "BNI=", "scale": 2}, {"value": "BNI="}, "12.34"),
    ("google.protobuf.Timestamp", "2026-12-22T09:12:00.500Z", "2026-12-22T09:12:00Z", "2026-12-22T09:12:00.5Z"),
    ("google.protobuf.Int64Value", 0, 8, "0"),
    ("google.protobuf.StringValue", "ann", "bob", "ann"),
    ("google.protobuf.Value", "ann", "bob", "ann"),
    ("uint64", str(2**64 - 1), str(2**64 - 2), str(2**64 - 1)),
]
"""A type, the person's value, another, and the cell."""


def test_well_known_protobuf_types_match_as_a_person_writes_them(stream):
    for n, (kind, person, other, cell) in enumerate(WELL_KNOWN):
        write = stream.registry.protobuf({f"field{n}": kind})
        stream.values(write({f"field{n}": person}), write({f"field{n}": other}), write({}))
        stream.request(f"field{n}\n{cell}\n", f"{n}.csv")

    result = stream.purge()

    left = offsets(stream)
    assert [case[0] for n, case in enumerate(WELL_KNOWN) if 3 * n in left] == []
    assert_erased(stream, result, left=[n for n in range(3 * len(WELL_KNOWN)) if n % 3])


def test_a_path_reaches_into_a_protobuf_struct(stream):
    write = stream.registry.protobuf({"traits": "google.protobuf.Struct"})
    stream.values(*(write({"traits": {"user": {"id": user}}}) for user in (7, 8)))
    stream.request("traits.user.id\n7\n")

    assert_erased(stream, stream.purge(), left=[1])


def test_built_in_imports_need_no_reference(stream):
    kinds = {"born": "google.type.Date", "paid": "google.type.Money", "seen": "repeated google.type.LatLng"}
    write = stream.registry.protobuf({**kinds, "userId": "int64"})
    rest = {"born": day(17), "paid": {"currencyCode": "EUR", "units": 3}, "seen": [{"latitude": 1.5}]}
    stream.values(*(write({"userId": user, **rest}) for user in (7, 8)))
    stream.request(ids(7))

    assert_erased(stream, stream.run(stream.table({"userId": "LONG"}, "inverted"), stream.task()), left=[1])


def writer(registry, kind):
    if kind == "avro":
        return registry.avro(USER)
    return registry.protobuf({"userId": "int64"}) if kind == "protobuf" else registry.json_schema()


@pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])
def test_a_schema_named_in_a_header_is_saved_and_read(segmentry, stream, kind):
    write = writer(stream.registry, kind)
    # In Avro, 0 is a zero byte, which is also how a framed payload starts.
    stream.produce(*(Record(write.bare({"userId": user}), headers=[write.header()]) for user in (7, 8, 0)))
    stream.values(write({"userId": 7}))
    stream.run().ok()
    stream.registry.clear()
    stream.request(ids(7))

    result = segmentry.run([stream.storage(), stream.table({"userId": "LONG"}), m.purge(stream.directory)])

    assert_erased(stream, result, left=[1, 2])
    assert column(stream, "userId") == [8, 0]


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_a_keys_schema_named_in_a_header_is_read(stream, kind):
    write = writer(stream.registry, kind)
    stream.produce(*(Record(None, write.bare({"userId": user}), [write.header("key")]) for user in (7, 8)))
    stream.request("_key.userId\n7\n")

    assert_erased(stream, stream.purge(), left=[1])


def test_the_header_decides_over_a_payload_that_looks_framed(stream):
    framed = stream.registry.avro(USER, schema_id=2)
    write = stream.registry.avro(avro_record(dict.fromkeys(["a", "b", "c", "userId", "d", "e"], "long")))
    data = write.bare({"a": 0, "b": 0, "c": 0, "userId": 0, "d": 1, "e": 7})
    assert data == framed({"userId": 7})
    stream.produce(Record(data, headers=[write.header()]), Record(data))
    stream.request(ids(7))

    assert_erased(stream, stream.purge(), left=[0])


def test_a_guid_that_the_registry_lacks_is_undecodable(stream):
    write = stream.registry.avro(USER)
    unknown = replace(write, guid=uuid.uuid4())
    stream.produce(Record(write({"userId": 8})), Record(write.bare({"userId": 7}), headers=[unknown.header()]))
    stream.request(ids(7))

    assert "onUndecodable" in assert_refused(stream, stream.purge(), others=[0, 1])


def reuse_an_id(stream, kind, send, *resources):
    """Each generation gets customer 7's order 8, and then customer 8's order 7, under id 3 with the fields swapped."""
    for generation, names in enumerate([("customer", "order"), ("order", "customer")]):
        if generation:
            stream.recreate()
        if kind == "avro":
            write = stream.registry.avro(avro_record(dict.fromkeys(names, "long")), schema_id=3)
        else:
            write = stream.registry.protobuf(dict.fromkeys(names, "int64"), schema_id=3)
        send(write({"customer": 7, "order": 8}), write({"customer": 8, "order": 7}))
        stream.run(*resources, onTopicRecreated="NewGeneration").ok()


@pytest.mark.parametrize(
    ("kind", "field", "layout"),
    [("avro", "customer", "inverted"), ("protobuf", "_key.customer", "no-column")],
)
def test_each_generation_is_read_with_its_own_schema(stream, kind, field, layout):
    table = stream.table({"customer": "LONG"}, layout)
    reuse_an_id(stream, kind, stream.keys if field.startswith("_key") else stream.values, table)
    stream.request(f"{field}\n7\n")

    assert_erased(stream, stream.run(table, stream.task(), onTopicRecreated="NewGeneration"), left=[1, 1])


def test_a_refresh_and_a_query_read_each_generation_with_its_own_schema(segmentry, stream):
    reuse_an_id(stream, "avro", stream.values)

    rows = segmentry.query(stream.archive.location, stream.name, "--columns", "customer")
    segmentry.run([stream.storage(), stream.table({"customer": "LONG"})]).ok()

    assert [row["customer"] for row in rows] == column(stream, "customer") == [7, 8, 7, 8]


def test_an_earlier_generations_schema_does_not_stand_in_for_one_that_is_missing(stream):
    write = stream.registry.avro(avro_record({"customer": "long", "order": "long"}), schema_id=3)
    stream.values(write({"customer": 9, "order": 1}))
    stream.run().ok()
    write = stream.registry.avro(avro_record({"order": "long", "customer": "long"}), schema_id=3)
    stream.recreate()
    stream.values(write({"customer": 8, "order": 7}))
    stream.request("customer\n7\n")

    result = stream.run(stream.task(), onTopicRecreated="NewGeneration")

    assert offsets(stream) == [0, 0]
    assert "onUndecodable" in assert_refused(stream, result, others=[0])
