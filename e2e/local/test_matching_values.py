"""A cell matches every spelling of its value, in whichever format, and no other value."""

import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from harness import manifests as m
from harness.producers import (
    DATE,
    UUID,
    Loaded,
    assert_erased,
    assert_erased_or_refused,
    assert_refused,
    avro_file,
    avro_record,
    column,
    connect,
    indexes,
    parquet_file,
)
from harness.purging import Offline, ids
from harness.tables import ingestion

BORN, BORN_DAYS, BORN_MILLIS = date(1990, 5, 17), 7441, 642_902_400_000
ANN, BOB = uuid.UUID("3f2b8c1e-9d4a-4e6f-a1b2-c3d4e5f60718"), uuid.UUID("3f2b8c1e-9d4a-4e6f-a1b2-c3d4e5f60719")
HUGE = 2**53 + 1


def births(input_format):
    if input_format == "PARQUET":
        return parquet_file({"n": [0, 1], "born": [BORN, date(1990, 5, 18)]})
    return avro_file(avro_record({"n": "int", "born": DATE}), [{"n": n, "born": BORN_DAYS + n} for n in (0, 1)])


@pytest.mark.parametrize(
    ("input_format", "data_type", "layout"),
    [
        ("PARQUET", None, "column"),
        ("AVRO", None, "column"),
        ("PARQUET", "TIMESTAMP", "range"),
        ("AVRO", "INT", "inverted"),
        ("PARQUET", "STRING", "bloom"),
    ],
)
def test_a_date_in_a_file_matches_its_iso_text(segmentry, tmp_path, input_format, data_type, layout):
    columns = {"born": data_type} if data_type else {"n": "INT"}
    users = Loaded(segmentry, tmp_path, input_format, births(input_format), columns, layout)
    users.request("born\n1990-05-17\n")

    assert_erased(users, users.run(m.refresh(), users.task()), left=[1])


@pytest.mark.parametrize("layout", ["no-column", "inverted"])
def test_a_date_in_a_topic_matches_its_iso_text(stream, layout):
    write = stream.registry.avro(avro_record({"born": ["null", DATE]}))
    stream.values(write({"born": {"int": BORN_DAYS}}), write({"born": {"int": BORN_DAYS + 1}}), write({"born": None}))
    stream.request("born\n1990-05-17\n")

    assert_erased(stream, stream.run(stream.table({"born": "TIMESTAMP"}, layout), stream.task()), left=[1, 2])


@pytest.mark.parametrize("input_format", ["PARQUET", "AVRO"])
def test_a_date_in_a_request_file_matches_iso_text(segmentry, tmp_path, input_format):
    rows = [{"n": 0, "born": "1990-05-17"}, {"n": 0, "born": "1990-05-18"}]
    users = Offline(segmentry, tmp_path, rows)
    users.define({"n": "INT"})
    users.request(births(input_format), "a")

    assert_erased(users, users.purge(inputFormat=input_format), left=[1])


@pytest.mark.parametrize("input_format", ["PARQUET", "AVRO"])
@pytest.mark.parametrize(
    ("data_type", "held"), [("TIMESTAMP", BORN_MILLIS), ("INT", BORN_DAYS), ("STRING", "1990-05-17")]
)
def test_what_a_column_holds_of_a_date(segmentry, tmp_path, input_format, data_type, held):
    users = Loaded(segmentry, tmp_path, input_format, births(input_format), {"born": data_type})

    users.run().ok()

    assert column(users, "born")[0] == held


@pytest.mark.parametrize("cell", ["2026-12-22T09:12:00.000001Z", "2026-12-22 10:12:00.000001+01:00"])
def test_an_instant_keeps_its_precision(segmentry, tmp_path, cell):
    times = [datetime(2026, 12, 22, 9, 12, 0, micros, UTC) for micros in (0, 1, 2)]
    data = parquet_file({"at": pa.array(times, pa.timestamp("us", "UTC"))})
    users = Loaded(segmentry, tmp_path, "PARQUET", data, {"at": "TIMESTAMP"}, "range")
    users.request(f"at\n{cell}\n")

    assert_erased(users, users.run(m.refresh(), users.task()), left=[0, 2])


@pytest.mark.parametrize(
    ("data", "input_format"),
    [
        pytest.param(ids("9007199254740992.0"), "CSV", id="csv"),
        pytest.param(ids("9.007199254740992E15"), "CSV", id="csv-from-java"),
        pytest.param(json.dumps({"userId": float(HUGE)}), "JSON", id="json"),
        pytest.param(parquet_file({"userId": [float(HUGE)]}), "PARQUET", id="parquet"),
    ],
)
@pytest.mark.parametrize("columns", [{"n": "INT"}, {"userId": "LONG"}], ids=["no-column", "column"])
def test_an_id_that_went_through_a_double_is_refused(segmentry, tmp_path, data, input_format, columns):
    users = Offline(segmentry, tmp_path, [{"n": 0, "userId": HUGE}, {"n": 1, "userId": HUGE - 1}])
    users.define(columns)
    users.request(data, "a")

    reason = assert_refused(users, users.purge(inputFormat=input_format), others=[0, 1])

    assert "digits" in reason
    assert "00719925474099" not in reason


def test_an_id_that_went_through_a_float_is_refused(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"userId": 2**24 + 1}, {"userId": 2**24}])
    users.request(parquet_file({"userId": pa.array([float(2**24 + 1)], pa.float32())}), "a")

    assert "digits" in assert_refused(users, users.purge(inputFormat="PARQUET"), others=[0, 1])


@pytest.mark.parametrize(
    ("data", "input_format"),
    [(ids("1001.0"), "CSV"), (parquet_file({"userId": [1001.0]}), "PARQUET")],
    ids=["csv", "parquet"],
)
def test_a_small_id_that_went_through_a_double_matches(segmentry, tmp_path, data, input_format):
    users = Offline(segmentry, tmp_path, [{"userId": 1001}, {"userId": 10010}])
    users.request(data, "a")

    assert_erased(users, users.purge(inputFormat=input_format), left=[1])


@pytest.mark.parametrize("data_type", ["LONG", "INT"])
def test_ids_as_pandas_writes_them_fill_a_column(segmentry, tmp_path, data_type):
    users = Loaded(segmentry, tmp_path, "CSV", ids("1001.0", "-7.00", "1002"), {"userId": data_type})

    status = users.run().ok()["users"]

    assert column(users, "userId") == [1001, -7, 1002], status


@pytest.mark.parametrize("layout", ["column", "inverted"])
def test_ids_as_pandas_writes_them_are_erased(segmentry, tmp_path, layout):
    users = Loaded(segmentry, tmp_path, "CSV", ids("1001.0", "1002.0", "1001"), {"userId": "LONG"}, layout)
    users.request(ids(1001))

    assert_erased(users, users.run(m.refresh(), users.task()), left=[1])


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(pa.array([b"\xff\x00\x01", b"\xff\x00\x02"]), id="not-text"),
        pytest.param(pa.array([b"ann", b"bob"]), id="text"),
        pytest.param(pa.array([b"1234", b"1235"]), id="digits"),
        pytest.param(pa.array([ANN.bytes, BOB.bytes], pa.binary(16)), id="fixed"),
    ],
)
@pytest.mark.parametrize("columns", [{"n": "INT"}, {"id": "BYTES"}], ids=["no-column", "indexed"])
def test_binary_ids_match_a_binary_request(segmentry, tmp_path, values, columns):
    users = Loaded(segmentry, tmp_path, "PARQUET", parquet_file({"n": [0, 1], "id": values}), columns, "inverted")
    users.request(parquet_file({"id": values[:1]}), "a")

    assert_erased(users, users.run(m.refresh(), users.task(inputFormat="PARQUET")), left=[1])


def test_binary_ids_in_a_topic_match_a_binary_request(stream):
    schema = avro_record({"id": "bytes"})
    avro, protobuf = stream.registry.avro(schema), stream.registry.protobuf({"id": "bytes"})
    stream.values(avro({"id": b"\xff\0\1"}), avro({"id": b"\xff\0\2"}), protobuf({"id": "/wAB"}))
    stream.request(avro_file(schema, [{"id": b"\xff\0\1"}]), "a")

    assert_erased(stream, stream.purge(inputFormat="AVRO"), left=[1])


def test_text_in_a_binary_column_matches_that_text(segmentry, tmp_path):
    # Impala and older writers do not mark strings as UTF-8.
    data = parquet_file({"n": [0, 1], "name": [b"ann", b"bob"]})
    users = Loaded(segmentry, tmp_path, "PARQUET", data, {"n": "INT"})
    users.request("name\nann\n")

    assert_erased(users, users.purge(), left=[1])


CONNECT = {
    "whole": ("decimal", "1234", "1235", "1234"),
    "scaled": ("decimal", "-12.30", "-123.00", "-12.3"),
    "born": ("date", "1990-05-17", "1990-05-18", "1990-05-17"),
    "seen": ("timestamp", "2026-12-22T09:12:00Z", "2026-12-22T09:12:01Z", "2026-12-22 09:12:00"),
    "hash": ("bytes", "ff0001", "ff0002", "ff0001"),
}
"""By field: its type, the person's value, another, and the cell."""


def test_connect_json_is_read_by_its_schema(stream):
    for field, (kind, person, other, cell) in CONNECT.items():
        stream.values(*(connect("json-with-schema", **{field: (kind, value)}) for value in (person, other)))
        stream.request(f"payload.{field}\n{cell}\n", f"{field}.csv")

    assert_erased(stream, stream.purge(), left=range(1, 2 * len(CONNECT), 2))


def test_a_connect_decimal_matches_through_an_indexed_column(stream):
    values = [connect("json-with-schema", id=("decimal", value)) for value in (1234, 1235)]
    assert json.loads(values[0])["payload"] == {"id": "BNI="}
    stream.values(*values)
    stream.request(ids(1234))
    table = stream.table({"userId": "LONG"}, "inverted", config=ingestion({"userId": "payload.id"}))

    assert_erased(stream, stream.run(table, stream.task()), left=[1])
    assert column(stream, "userId") == [1235]


def test_a_decimal_matches_at_any_scale(stream):
    def decimal(scale):
        kind = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale}
        return stream.registry.avro(avro_record({"id": kind}))

    whole, cents = decimal(0), decimal(2)
    stream.values(whole({"id": b"\x04\xd2"}), cents({"id": b"\x04\xd2"}), cents({"id": (123_400).to_bytes(3)}))
    stream.request(parquet_file({"id": [Decimal("1234.0")]}), "a")

    assert_erased(stream, stream.purge(inputFormat="PARQUET"), left=[1])


@pytest.mark.parametrize(
    ("layout", "cell", "left"),
    [("no-column", str(ANN).upper(), [1, 2]), ("inverted", "guest", [0, 1, 3])],
    ids=["upper", "text"],
)
def test_an_avro_uuid_ignores_case_and_may_hold_other_text(stream, layout, cell, left):
    write = stream.registry.avro(avro_record({"id": UUID}))
    stream.values(*(write({"id": str(value)}) for value in (ANN, BOB, "guest", str(ANN).upper())))
    stream.request(f"id\n{cell}\n")

    assert_erased(stream, stream.run(stream.table({"id": "STRING"}, layout), stream.task()), left=left)


def test_a_parquet_uuid_ignores_case(segmentry, tmp_path):
    data = parquet_file({"id": pa.array([ANN.bytes, BOB.bytes], pa.uuid())})
    users = Loaded(segmentry, tmp_path, "PARQUET", data, {"id": "STRING"}, "bloom")
    users.request(f"id\n{str(ANN).upper()}\n")

    assert_erased(users, users.run(m.refresh(), users.task()), left=[1])


@pytest.mark.parametrize(
    ("data_type", "spellings", "other"),
    [
        pytest.param("STRING", [str(ANN), str(ANN).upper()], str(BOB), id="uuid"),
        pytest.param("LONG", ["1001", 1001, 1001.0, "1001.0"], 10010, id="number"),
        pytest.param("STRING", ["Zo\u00eb", "Zoe\u0308"], "Zoe", id="normal-form"),
        pytest.param(
            "STRING", ["2026-12-22T09:12:00Z", "2026-12-22T10:12:00.000+01:00"], "2026-12-22T10:12:00Z", id="instant"
        ),
    ],
)
@pytest.mark.parametrize("layout", ["column", "inverted"])
def test_every_spelling_in_one_table_goes(segmentry, tmp_path, data_type, spellings, other, layout):
    # One row a segment gives statistics and indexes every chance to rule a row out wrongly.
    users = Offline(segmentry, tmp_path, *([{"id": value}] for value in [other, *spellings]))
    users.define({"id": data_type}, index_config=indexes(layout, "id"))
    users.request(f"id\n{spellings[0]}\n")

    assert_erased(users, users.run(m.refresh(), users.task()), left=[0])


@pytest.mark.parametrize("layout", ["no-column", "inverted"])
def test_a_value_goes_in_every_format_of_one_topic(stream, layout):
    text = stream.registry.avro(avro_record({"id": UUID}))
    fixed = stream.registry.avro(avro_record({"id": {"type": "fixed", "name": "Id", "size": 16}}))
    for person in (ANN, BOB):
        stream.values(text({"id": str(person)}), fixed({"id": person.bytes}), {"id": str(person).upper()})
    stream.request(f"id\n{ANN}\n")

    assert_erased(stream, stream.run(stream.table({"id": "STRING"}, layout), stream.task()), left=[3, 4, 5])


def guests(*names):
    return [dict(zip(("first", "last"), name.split(), strict=True)) for name in names]


BOOKINGS = [guests("Ann Smith", "Bob Lee"), guests("Bob Smith", "Ann Lee"), guests("Ann Smith")]


def test_fields_under_one_list_come_from_one_element(stream):
    guest = avro_record({"first": "string", "last": "string"}, "Guest")
    write = stream.registry.avro(avro_record({"guests": {"type": "array", "items": guest}}))
    rows = [{"guests": booking} for booking in BOOKINGS]
    stream.values(*rows, *map(write, rows))
    stream.request("guests.first,guests.last\nAnn,Lee\n")

    assert_erased(stream, stream.purge(), left=[0, 2, 3, 5])


def test_fields_under_nested_lists_come_from_one_element_of_each(segmentry, tmp_path):
    def rooms(*bookings):
        return [{"floor": floor, "guests": booking} for floor, booking in enumerate(bookings)]

    stays = [rooms(BOOKINGS[1], BOOKINGS[0]), rooms(BOOKINGS[0], BOOKINGS[1]), rooms(BOOKINGS[2], guests("Bob Lee"))]
    users = Offline(segmentry, tmp_path, [{"hotel": "ritz", "rooms": stay} for stay in stays])
    users.define({"hotel": "STRING"})
    users.request("hotel,rooms.floor,rooms.guests.first,rooms.guests.last\nritz,1,Ann,Lee\n")

    assert_erased(users, users.purge(), left=[0, 2])


def test_mapped_fields_under_one_list_come_from_one_element(stream):
    stream.values(*({"guests": booking} for booking in BOOKINGS))
    stream.request("first,last\nAnn,Lee\n")
    mappings = stream.mappings("first", "guests.first") + stream.mappings("last", "guests.last")

    assert_erased(stream, stream.purge(fieldMappings=mappings), left=[0, 2])


def test_fields_under_different_lists_are_independent(segmentry, tmp_path):
    rows = [{"n": 0, "emails": ["a", "b"], "phones": ["x", "y"]}, {"n": 1, "emails": ["a"], "phones": ["x"]}]
    users = Offline(segmentry, tmp_path, rows)
    users.define({"n": "INT"})
    users.request("emails,phones\na,y\n")

    assert_erased(users, users.purge(), left=[1])


@pytest.mark.parametrize("wrapping", ["json", "avro", "whole-payload"])
def test_a_document_inside_text_is_not_taken_for_someone_else(stream, wrapping):
    write = stream.registry.avro(avro_record({"after": "string"}))
    wrap = {
        "json": lambda user: {"after": json.dumps(user)},
        "avro": lambda user: write({"after": json.dumps(user)}),
        "whole-payload": lambda user: json.dumps(json.dumps({"after": user})).encode(),
    }[wrapping]
    # The plain record shows the field, so the file cannot fail as misspelt.
    stream.values({"after": {"id": 8}}, wrap({"id": 7}), wrap({"id": 9}))
    stream.request("after.id\n7\n")

    assert_erased_or_refused(stream, stream.purge(), others=[0, 2])


def test_an_id_in_mongodbs_extended_json_is_not_taken_for_someone_else(stream):
    documents = [{"id": 8}, {"id": {"$numberLong": "7"}}, {"id": {"$numberLong": "9"}}]
    stream.values(*({"after": json.dumps(document)} for document in documents), {"after": {"id": 8}})
    stream.request("after.id\n7\n")

    assert_erased_or_refused(stream, stream.purge(), others=[0, 2, 3])
