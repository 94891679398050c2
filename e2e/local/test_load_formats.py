"""The formats of an OFFLINE table's files."""

import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.archive import Archive
from harness.tables import INT_MIN, Offline, columns, json_lines

FIELDS = columns(id="LONG", name="STRING", tags="INT[]")
ROWS = [{"id": 2**53 + 1, "name": 'é, "q"\nnext', "tags": [1, 2]}, {"id": 2, "name": None, "tags": []}]
EXPECTED = [ROWS[0], {"id": 2, "name": "null", "tags": [INT_MIN]}]
AVRO_TYPES = {"id": "long", "name": ["null", "string"], "tags": {"type": "array", "items": "int"}}
CSV = 'id,name,tags\n9007199254740993,"é, ""q""\nnext",1;2\n2,,\n'


def avro(rows, types=AVRO_TYPES, codec="null"):
    record = {"type": "record", "name": "Row", "fields": [{"name": name, "type": kind} for name, kind in types.items()]}
    buffer = io.BytesIO()
    fastavro.writer(buffer, record, rows, codec=codec)
    return buffer.getvalue()


def parquet(rows, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows) if isinstance(rows, list) else rows, buffer, **options)
    return buffer.getvalue()


FILES = {
    "CSV": ("CSV", CSV.encode()),
    "CSV from a spreadsheet": ("CSV", b"\xef\xbb\xbf" + CSV.replace("tags\n", "tags\r\n").encode() + b"\r\n"),
    "JSON Lines": ("JSON", json_lines(ROWS).encode()),
    "JSON array": ("JSON", json.dumps(ROWS, indent=2).encode()),
    "Avro": ("AVRO", avro(ROWS)),
    "Avro with deflate": ("avro", avro(ROWS, codec="deflate")),
    "Parquet": ("PARQUET", parquet(ROWS, row_group_size=1)),
}


@pytest.fixture
def table(segmentry, tmp_path):
    return Offline(segmentry, Archive(segmentry, tmp_path))


@pytest.mark.parametrize("name", FILES)
def test_each_format_plain_and_gzipped(table, name):
    table.input["inputFormat"], data = FILES[name]
    table.archive.put("input/a", data)
    # Two members, as `cat a.gz b.gz` and parallel compressors write.
    table.archive.put("input/b.gz", gzip.compress(data[:20]) + gzip.compress(data[20:]))

    status = table.apply(FIELDS)

    assert (status["segments"], status["incompleteRows"]) == (2, 0)
    assert [{name: row[name] for name in ROWS[0]} for row in table.archive.rows("users")] == EXPECTED * 2


@pytest.mark.parametrize("input_format", ["AVRO", "PARQUET"])
def test_logical_and_nested_types_keep_their_values(table, input_format):
    at = datetime(2026, 1, 1, 0, 0, 1, 500_000, UTC)
    row = {"at": at, "day": date(2026, 1, 1), "price": Decimal("12345678901234567890.05"), "hash": b"\xca\xfe"}
    row |= {"ratio": 0.1, "home": {"city": "Oslo"}}
    types = {
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "day": {"type": "int", "logicalType": "date"},
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 22, "scale": 2},
        "hash": "bytes",
        "ratio": "float",
        "home": {"type": "record", "name": "Home", "fields": [{"name": "city", "type": "string"}]},
    }
    table.input["inputFormat"] = input_format
    table.archive.put("input/a", avro([row], types) if input_format == "AVRO" else parquet([row]))
    fields = {"at": "TIMESTAMP", "day": "INT", "price": "BIG_DECIMAL", "hash": "BYTES", "ratio": "FLOAT"}

    table.apply(columns(**fields, **{"home.city": "STRING"}))

    assert list(table.query()[0].values()) == [1767225601500, 20454, "12345678901234567890.05", "cafe", 0.1, "Oslo"]


def test_a_json_number_keeps_every_digit(table):
    table.archive.put("input/a.json", '[{"price": 12345678901234567890.123456789}]')

    table.apply(columns(price="BIG_DECIMAL"))

    assert table.stored("price") == ["12345678901234567890.123456789"]


def test_only_a_multi_value_column_splits_a_csv_cell(table):
    table.input["inputFormat"] = "CSV"
    table.archive.put("input/a.csv", "id,x\n1,a;b\n")
    table.apply(columns(x="STRING"))
    assert table.stored("x") == ["a;b"]

    table.refresh(columns(x="STRING[]"))

    assert table.stored("x") == [["a", "b"]]


@pytest.mark.parametrize(
    ("name", "suffix", "damage"),
    [
        ("CSV", "", lambda data: data + b"private-cell,b,c,one too many\n"),
        ("CSV", "", lambda data: data + b'3,"private-cell\n'),
        ("JSON Lines", "", lambda data: data + b'{"name": "private-cell'),
        ("JSON Lines", ".gz", lambda data: gzip.compress(data)[:-6]),
        ("JSON array", "", lambda data: data[:-1]),
        ("Avro", "", lambda data: data[:-20]),
        ("Parquet", "", lambda data: data[:-20]),
    ],
    ids=["extra cell", "open quote", "cut line", "cut gzip", "cut array", "cut Avro", "cut Parquet"],
)
def test_a_damaged_file_loads_no_row_and_stops_no_other(table, name, suffix, damage):
    table.input["inputFormat"], data = FILES[name]
    bad, good = table.archive.put(f"input/a{suffix}", damage(data)), table.archive.put("input/b", data)

    result = table.run(FIELDS)

    status = result["users"]
    assert (result.code, status["loadedInputFiles"], status["rows"]) == (1, [good], 2)
    assert [(file["uri"], bool(file["reason"])) for file in status["failedInputFiles"]] == [(bad, True)]
    assert "private-cell" not in result.output
