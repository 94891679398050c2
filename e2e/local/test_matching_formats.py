"""Files as other writers leave them, and values that are kept in a folder's name."""

import io
from datetime import UTC, datetime

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import manifests as m
from harness.producers import (
    Loaded,
    assert_erased,
    assert_erased_or_refused,
    assert_refused,
    avro_file,
    avro_record,
    column,
    offsets,
    parquet_file,
)
from harness.purging import Offline, ids, json_lines, people
from harness.records import Record
from harness.tables import ingestion

USER = avro_record({"userId": "long"})


def compressed(codec, *users):
    rows = [{"userId": user} for user in users]
    if codec != "xz":
        return avro_file(USER, rows, codec)
    # The testbed's jars have no xz.
    out = io.BytesIO()
    fastavro.writer(out, USER, rows, codec)
    return out.getvalue()


@pytest.mark.parametrize("codec", ["zstandard", "bzip2", "xz", "snappy", "deflate"])
def test_avro_files_are_read_with_every_codec(segmentry, tmp_path, codec):
    users = Loaded(segmentry, tmp_path, "AVRO", compressed(codec, 1, 2, 3), {"userId": "LONG"})
    users.request(compressed(codec, 2), "a.avro")

    assert_erased(users, users.purge(inputFormat="AVRO"), left=[0, 2])
    assert column(users, "userId") == [1, 3]


def test_avro_files_are_read_with_a_schema_that_only_java_accepts(segmentry, tmp_path):
    schema = avro_record({"userId": ("long", {"default": None})}, namespace="shop-db.public.users")
    data = avro_file(schema, [{"userId": 1}, {"userId": 2}])
    users = Loaded(segmentry, tmp_path, "AVRO", data, {"userId": "LONG"})
    users.request(avro_file(schema, [{"userId": 2}]), "a.avro")

    assert_erased(users, users.purge(inputFormat="AVRO"), left=[0])


def with_dictionary_offset_zero(users, dictionary):
    """As some versions of parquet-mr write: the chunk starts at the data page's offset, and the other offset is 0."""
    data = parquet_file({"userId": users}, use_dictionary=dictionary, store_schema=False)
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    first_data_page = pq.read_metadata(pa.BufferReader(data)).row_group(0).column(0).data_page_offset
    assert first_data_page < 64, "the offset must fit in one byte of Thrift's compact encoding"
    # Fields 9 and 11 of ColumnMetaData, and the head of field 12.
    written = b"\x26%c\x26\x08\x1c" % (first_data_page * 2) if dictionary else b"\x26\x08\x3c"
    footer = data[start:-8]
    assert footer.count(written) == 1
    footer = footer.replace(written, b"\x26\x08\x26\x00\x1c")
    data = data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    file = pq.ParquetFile(pa.BufferReader(data))
    assert file.metadata.row_group(0).column(0).dictionary_page_offset == 0
    assert file.read()["userId"].to_pylist() == users
    return data


@pytest.mark.parametrize("dictionary", [False, True], ids=["plain", "dictionary"])
def test_a_dictionary_page_offset_of_zero_is_read(segmentry, tmp_path, dictionary):
    data = with_dictionary_offset_zero([1, 2, 3], dictionary)
    users = Loaded(segmentry, tmp_path, "PARQUET", data, {"userId": "LONG"})
    users.request(with_dictionary_offset_zero([2], dictionary), "a.parquet")

    assert_erased(users, users.purge(inputFormat="PARQUET"), left=[0, 2])
    assert column(users, "userId") == [1, 3]


FAR_TIMES = [datetime(9999, 12, 31, 3, tzinfo=UTC), datetime(1600, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, tzinfo=UTC)]


def int96(times):
    return parquet_file({"at": pa.array(times, pa.timestamp("ms", "UTC"))}, use_deprecated_int96_timestamps=True)


def test_int96_in_a_far_year_fills_a_column(segmentry, tmp_path):
    # The last is in the year 200,000, which Python's own times cannot hold.
    millis = [*(int(time.timestamp()) * 1000 for time in FAR_TIMES), 6_249_223_180_800_000]
    data = int96(millis)
    users = Loaded(segmentry, tmp_path, "PARQUET", data, {"at": "TIMESTAMP"})

    users.run().ok()

    expected = pq.read_table(pa.BufferReader(data), coerce_int96_timestamp_unit="ms")["at"].cast(pa.int64())
    assert column(users, "at") == expected.to_pylist() == millis


def test_int96_in_a_far_year_matches(segmentry, tmp_path):
    users = Loaded(segmentry, tmp_path, "PARQUET", int96(FAR_TIMES), {"at": "TIMESTAMP"})
    users.request("at\n9999-12-31T03:00:00Z\n")

    assert_erased(users, users.purge(), left=[1, 2])


def test_int96_in_a_far_year_is_a_request(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"at": time.isoformat()} for time in FAR_TIMES])
    users.define({"at": "TIMESTAMP"})
    users.request(int96(FAR_TIMES[:1]), "a.parquet")

    assert_erased(users, users.purge(inputFormat="PARQUET"), left=[1, 2])


@pytest.mark.parametrize(
    ("path", "data", "input_format"),
    [
        pytest.param("tenant=a b/a.csv", ids(7), "CSV", id="csv"),
        pytest.param("tenant=a%20b/part-0.parquet", parquet_file({"userId": [7]}), "PARQUET", id="escaped"),
        pytest.param("eu/tenant=a b/new/a.json", '{"userId": 7}', "JSON", id="nested"),
    ],
)
def test_a_requests_folder_narrows_it(segmentry, bucket, path, data, input_format):
    rows = [{"tenant": tenant, "userId": user} for tenant in ("a b", "b") for user in (7, 8)]
    users = Offline(segmentry, bucket, rows)
    users.request(data, path)

    assert_erased_or_refused(users, users.purge(inputFormat=input_format), others=[1, 2, 3])


def test_a_folder_that_contradicts_its_request_erases_no_third_person(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"tenant": tenant, "userId": 7} for tenant in "abc"])
    users.request("tenant,userId\nb,7\n", "tenant=a/a.csv")

    assert_erased_or_refused(users, users.purge(), others=[0, 2])


def test_a_plain_folder_is_no_field(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(7, 8))
    users.request(ids(7), "2026/12/a.csv")

    assert_erased(users, users.purge(), left=[1])


@pytest.mark.parametrize("layout", ["no-column", "column", "inverted"])
def test_a_loaded_files_folder_is_not_taken_for_someone_else(segmentry, tmp_path, layout):
    users = Offline(segmentry, tmp_path)
    # This file shows the field, so the request cannot fail as misspelt.
    users.add([{"tenant": "c", "userId": 7}])
    for tenant in "ab":
        users.archive.put(f"data/tenant={tenant}/part-0.json", json_lines(people(7, 8)))
    columns = {"userId": "LONG"} | ({} if layout == "no-column" else {"tenant": "STRING"})
    users.define(columns, inverted=list(columns) if layout == "inverted" else [])
    users.request("tenant,userId\na,7\n")

    assert_erased_or_refused(users, users.run(m.refresh(), users.task()), others=[0, 2, 3, 4])


def test_a_dataset_that_is_partitioned_by_the_id_is_not_taken_as_clean(segmentry, tmp_path):
    users = Loaded(segmentry, tmp_path, "PARQUET", parquet_file({"n": [0], "userId": [9]}), {"n": "INT"})
    pq.write_to_dataset(pa.table({"n": [1, 2], "userId": [7, 8]}), tmp_path / "data", partition_cols=["userId"])
    users.request(ids(7))

    assert_erased_or_refused(users, users.purge(), others=[0, 2])


def test_a_transform_of_the_envelope_needs_no_payload(stream):
    lines = [Record(b"login %s" % name, b"k", timestamp=86_400_000 * n) for n, name in enumerate([b"ann", b"bob"], 1)]
    stream.produce(*lines)
    transforms = {"who": "splitPart(_value, ' ', 1)", "day": "toEpochDays(_timestamp)", "next": "_offset + 1"}
    table = stream.table({"who": "STRING", "day": "LONG", "next": "LONG"}, config=ingestion(transforms))

    stream.run(table).ok()

    assert {name: column(stream, name) for name in transforms} == {"who": ["ann", "bob"], "day": [1, 2], "next": [1, 2]}


@pytest.mark.parametrize("layout", ["column", "inverted"])
def test_plain_text_is_erased_by_a_transform_of_it(stream, layout):
    stream.values(b"login ann", b"login bob")
    stream.request("who\nann\n")
    table = stream.table({"who": "STRING"}, layout, config=ingestion({"who": "splitPart(_value, ' ', 1)"}))

    assert_erased(stream, stream.run(table, stream.task()), left=[1])


def grid(size, user=7):
    """Lists of lists of lists, each of them short."""
    return {"userId": user, "grid": [[[0] * size] * size] * size}


def array(items):
    return {"type": "array", "items": items}


GRID = avro_record({"userId": "long", "grid": array(array(array("int")))})


def test_an_avro_record_of_over_a_million_values_is_undecodable(stream):
    write = stream.registry.avro(GRID)
    stream.values(write(grid(103)), write(grid(90)), write(grid(1, user=8)), write(grid(20)))
    stream.request(ids(7))

    assert "onUndecodable" in assert_refused(stream, stream.purge(), others=[2])
    assert offsets(stream) == [0, 2]
    assert stream.purge(onUndecodable="Report").ok()["purge"]["lastRun"]["undecodableRecords"] == 1


def test_an_avro_file_with_over_a_million_values_in_a_row_fails_alone(segmentry, tmp_path):
    users = Loaded(segmentry, tmp_path, "AVRO", avro_file(GRID, [grid(1)]), {"userId": "LONG"})
    uri = users.archive.put("data/b.avro", avro_file(GRID, [grid(103)], "deflate"))

    status = users.run()["users"]

    assert [file["uri"] for file in status.get("failedInputFiles", [])] == [uri]
    assert column(users, "userId") == [7]
