"""With nothing set, a column holds what the file meant, or the load or refresh says why it cannot."""

from decimal import Decimal

import duckdb
import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.cli import condition
from harness.round_trip import failure
from harness.tables import NAME, Offline, columns, field, ingestion, schema

AMOUNTS = columns(id="LONG", amount="DOUBLE")


@pytest.fixture
def table(segmentry, tmp_path):
    return Offline(segmentry, Archive(segmentry, tmp_path))


def put_csv(table, text, name="a.csv"):
    table.input["inputFormat"] = "CSV"
    return table.archive.put(f"input/{name}", text)


def reason(result):
    [failed] = failure(result, NAME)["failedInputFiles"]
    return failed["reason"]


def with_retention(table, day, *more):
    storage, resource = table.manifests(schema(times=[day]), {"segmentsConfig": {"timeColumnName": "day"}})
    resource["spec"]["retention"] = {"deleteAfter": "1040w"}
    return table.segmentry.run([storage, resource, more])


def test_a_year_of_two_digits_is_not_the_year_26(table):
    put_csv(table, "day\n28/12/26\n")
    day = field("day", "STRING", format="1:DAYS:SIMPLE_DATE_FORMAT:dd/MM/yyyy", granularity="1:DAYS")

    with_retention(table, day).ok()

    assert [segment["endTime"] for segment in table.segments()] == [1_798_416_000_000]


def test_retention_does_not_act_on_seconds_that_a_retype_reads_as_milliseconds(table):
    table.put([{"day": 1_798_416_000}])

    for unit in ("SECONDS", "MILLISECONDS", "MILLISECONDS"):
        with_retention(table, field("day", "LONG", format=f"1:{unit}:EPOCH", granularity="1:DAYS"), m.refresh()).ok()

    assert table.stored("day") == [1_798_416_000]


def test_words_for_truth(table):
    put_csv(table, "ok\nyes\nY\nNo\nWAHR\nperhaps\n")

    status = table.apply(columns(ok="BOOLEAN"))

    assert (table.stored("ok"), status["incompleteRows"]) == ([True, True, False, None, None], 2)


@pytest.mark.parametrize(
    ("text", "separator", "expected"),
    [
        ("id;amount\n1;1.250\n2;12,50\n", None, [1250, 12.5]),
        ("id;amount\n1;1.250\n2;12.5\n", None, [1.25, 12.5]),
        ("id;amount\n1;1,250\n", ",", [1.25]),
        ('id,amount\n1,"1.250,5"\n', ",", [1250.5]),
    ],
)
def test_decimal_commas(table, text, separator, expected):
    put_csv(table, text)
    table.input |= {"decimalSeparator": separator} if separator else {}

    table.apply(AMOUNTS)

    assert table.stored("amount") == expected


@pytest.mark.parametrize("rows", ["1;1,250\n", "1;12,5\n2;12.5\n"])
def test_numbers_that_read_two_ways_fail_the_file(table, rows):
    put_csv(table, "id;amount\n" + rows)

    assert "decimalSeparator" in reason(table.run(AMOUNTS))


def test_a_renamed_column_fails_its_file_and_one_that_is_only_missing_does_not(table):
    put_csv(table, "id,amount\n1,5\n")
    table.apply(AMOUNTS)
    put_csv(table, "id,Total\n2,6\n", "b.csv")
    put_csv(table, "id\n3\n", "c.csv")

    assert "lacks `amount`" in reason(table.run(AMOUNTS))
    assert table.stored("id") == [1, 3]


def test_text_in_another_encoding_fails_until_it_is_named(table):
    put_csv(table, "name\nZoë\n".encode("windows-1252"))

    assert "`encoding`" in reason(table.run(columns(name="STRING")))

    table.input["encoding"] = "windows-1252"
    table.apply(columns(name="STRING"))
    assert table.stored("name") == ["Zoë"]


@pytest.mark.parametrize("broken", ["ship.zipp", "nosuch(ship.zip)"])
def test_a_refresh_that_would_empty_a_column_fails(table, broken):
    table.put([{"id": 1, "ship": {"zip": "0150"}}])
    zips = columns(id="LONG", zip="STRING")
    table.apply(zips, ingestion({"zip": "ship.zip"}))

    refused = failure(table.run(zips, ingestion({"zip": broken}), m.refresh()), "refresh")

    assert ("zip" in refused["message"], table.stored("zip")) == (True, ["0150"])


def test_a_groovy_column_is_null_and_query_says_why(segmentry, table):
    table.put([{"id": 1}])
    table.apply(columns(id="LONG", twice="LONG"), ingestion({"twice": "Groovy({id * 2}, id)"}))

    assert table.stored("twice") == [None]
    assert "Groovy" in segmentry("query", table.archive.location, NAME).ok().stderr


def test_a_transform_that_the_payload_always_overrides_is_a_condition(table):
    table.put([{"country": "no", "code": "se"}])

    status = table.apply(columns(country="STRING"), ingestion({"country": "upper(code)"}))

    assert "`country` never applied" in condition(status, "TransformsNotApplied")["message"]


def test_a_decimal_with_a_scale_is_a_number_to_duckdb(table):
    table.put([{"price": "994.47"}, {"price": 3126.5}])
    table.apply(schema(field("price", "BIG_DECIMAL", scale=2)))

    [path] = [segment["uri"].removeprefix("file://") for segment in table.segments()]

    assert duckdb.read_parquet(path).max("price").fetchall() == [(Decimal("3126.50"),)]
    assert [Decimal(price) for price in table.select("price", "price > 1000")] == [Decimal("3126.5")]


def test_query_can_show_times_and_text_as_people_read_them(segmentry, table):
    table.put([{"seen": 1_798_416_000_000, "note": "6869"}])
    table.apply(columns(seen="TIMESTAMP", note="BYTES"))

    assert table.query() == [{"seen": 1_798_416_000_000, "note": "6869"}]
    assert table.query("--text") == [{"seen": "2026-12-28T00:00:00Z", "note": "hi"}]
    for arguments in ((), ("-o", "csv", "--text")):
        assert "2026-12-28T00:00:00Z" in segmentry("query", table.archive.location, NAME, *arguments).ok().stdout
