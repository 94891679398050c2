"""What a refresh does to the stored values, for each kind of edit."""

import re

import pyarrow as pa
import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.cli import condition
from harness.tables import INT_MIN, LONG_MIN, Offline, columns, counts, field, ingestion, schema

ID = field("id", "INT")


@pytest.fixture
def table(segmentry, tmp_path):
    return Offline(segmentry, Archive(segmentry, tmp_path))


def row_counts(status):
    return tuple(status["lastRun"][f"{kind}Rows"] for kind in ("incomplete", "dropped", "sanitized"))


def test_a_dimension_moved_to_the_metrics_takes_the_metric_default(table):
    table.put([{"id": 1, "score": 5}, {"id": 2}])
    table.apply(schema(ID))
    table.refresh(schema(ID, field("score", "INT")))
    assert table.stored("score") == [5, INT_MIN]

    table.refresh(schema(ID, metrics=[field("score", "INT")]))

    assert table.stored("score") == table.select("score") == [5, 0]


def test_a_changed_default_reaches_only_rows_that_lack_the_field(table):
    table.put([{"id": 1, "tier": "a"}, {"id": 2}])
    table.apply(schema(ID))
    table.refresh(schema(ID, field("tier", "STRING", defaultNullValue="a")))
    assert table.stored("tier") == ["a", "a"]

    table.refresh(schema(ID, field("tier", "STRING", defaultNullValue="b")))

    assert table.stored("tier") == ["a", "b"]


def test_a_column_and_one_derived_from_it_are_added_in_one_edit(table):
    table.put([{"id": 1, "B": 10}, {"id": 2, "B": 20}])
    table.apply(schema(ID))

    table.refresh(columns(id="INT", D="INT", C="INT", B="INT"), ingestion({"D": "C * 2", "C": "B + 1"}))

    assert [table.stored(column) for column in "BCD"] == [[10, 20], [11, 21], [22, 42]]


def test_a_null_input_gives_the_default_in_that_row_alone(table):
    table.put([{"id": 1, "name": "a"}, {"id": 2, "name": None}, {"id": 3, "name": "c"}])
    table.apply(schema(ID))

    status = table.refresh(
        schema(ID, field("loud", "STRING", defaultNullValue="?")), ingestion({"loud": "upper(name)"})
    )

    assert table.stored("loud") == ["A", "?", "C"]
    assert row_counts(status) == (0, 0, 0)


def test_a_changed_transform_also_rebuilds_the_columns_that_use_it(table):
    table.put([{"id": 1}, {"id": 2}])
    fields = columns(id="INT", inner="INT", outer="INT")
    table.apply(fields, ingestion({"inner": "id * 10", "outer": "inner + 1"}))

    table.refresh(fields, ingestion({"inner": "id * 100", "outer": "inner + 1"}))

    assert (table.stored("inner"), table.stored("outer")) == ([100, 200], [101, 201])


def test_a_removed_column_comes_back_with_its_values(table):
    table.put([{"id": 1, "city": "Oslo"}])
    both = columns(id="INT", city="STRING"), {"tableIndexConfig": {"invertedIndexColumns": ["city"]}}
    table.refresh(*both)
    records, [first] = table.archive.records("users"), table.segments()

    table.refresh(schema(ID))

    assert "city" not in table.files()[0].schema_arrow.names
    assert (table.query(), table.segments()[0]["indexes"]) == ([{"id": 1}], [])
    assert table.archive.records("users") == records
    table.refresh(*both)
    assert table.stored("city") == ["Oslo"]
    assert table.segments()[0]["crc"] == first["crc"]


@pytest.mark.parametrize(
    ("values", "old", "new", "arrow_type", "expected"),
    [
        ([7, None], "INT", "LONG", pa.int64(), [7, LONG_MIN]),
        ([7, None], "INT", "STRING", pa.string(), ["7", "null"]),
        ([7, -3], "LONG", "INT", pa.int32(), [7, -3]),
        ([7], "LONG", "FLOAT", pa.float32(), [7.0]),
        # The old column lost these digits, so they can only have come from the payload.
        ([2.75], "INT", "DOUBLE", pa.float64(), [2.75]),
        (["007"], "INT", "STRING", pa.string(), ["007"]),
        ([True], "BOOLEAN", "STRING", pa.string(), ["true"]),
        (["cafe"], "STRING", "BYTES", pa.binary(), [b"\xca\xfe"]),
    ],
)
def test_a_new_type_is_converted_from_the_payload(table, values, old, new, arrow_type, expected):
    table.put([{"x": value} for value in values])
    table.apply(columns(x=old))

    assert counts(table.refresh(columns(x=new))) == (1, 0, 0)

    assert table.stored("x") == expected
    assert table.files()[0].schema_arrow.field("x").type == arrow_type


def test_a_single_value_column_becomes_multi_value(table):
    table.put([{"x": 1}, {"x": [2, 3]}])
    assert table.apply(columns(x="INT"))["incompleteRows"] == 1

    table.refresh(columns(x="INT[]"))

    assert table.stored("x") == [[1], [2, 3]]


@pytest.mark.parametrize(
    ("old", "fits", "misfits"),
    [("LONG", 5, [2**31, -(2**40), 987654321987]), ("STRING", "5", ["five", "5.5", "987654321987"])],
)
def test_values_that_stop_converting_fail_their_segment(table, old, fits, misfits):
    table.put([{"amount": fits}], [{"amount": value} for value in [fits, *misfits]], [{"amount": fits}])
    table.apply(columns(amount=old))
    before = table.segments()

    result = table.run(columns(amount="INT"), None, m.refresh())

    status = result["refresh"]
    assert (result.code, status["phase"], counts(status), status["staleSegments"]) == (1, "Failed", (2, 0, 1), 1)
    message = condition(status, "Failed")["message"]
    assert "amount" in message
    assert re.search(r"\b3\b", message), message
    assert "987654321987" not in result.output
    assert table.segments()[1] == before[1]
    assert table.stored("amount") == [5, fits, *misfits, 5]
    table.segmentry.verify(table.archive.location).ok()

    status = table.refresh(columns(amount="INT"), ingestion(continueOnError=True))

    assert (status["phase"], status["staleSegments"], row_counts(status)) == ("Succeeded", 0, (3, 0, 0))
    assert table.stored("amount") == [5, 5, None, None, None, 5]


def test_undoing_a_failed_edit_brings_every_value_back(table):
    table.put([{"x": 1}], [{"x": 2**31}])
    table.apply(columns(x="LONG"))
    crcs = [segment["crc"] for segment in table.segments()]
    assert table.run(columns(x="INT"), None, m.refresh()).code == 1

    status = table.refresh(columns(x="LONG"))

    assert (status["phase"], status["staleSegments"]) == ("Succeeded", 0)
    assert [segment["crc"] for segment in table.segments()] == crcs


def test_rows_that_were_already_incomplete_fail_nothing(table):
    table.put([{"x": 1}, {"x": "one"}])
    table.apply(columns(x="LONG"))

    status = table.refresh(columns(x="INT"))

    assert (counts(status), row_counts(status)) == ((1, 0, 0), (1, 0, 0))
    assert table.stored("x") == [1, None]


def test_a_repaired_row_does_not_hide_a_newly_broken_one(table):
    # One row fails under each type, so the number of failures alone does not change.
    table.put([{"x": "12"}, {"x": "cafe"}, {"x": "123"}])
    table.apply(columns(x="INT"))

    result = table.run(columns(x="BYTES"), None, m.refresh())

    assert (result.code, counts(result["refresh"])) == (1, (0, 0, 1))
    assert table.stored("x") == [12, None, 123]


def test_a_new_column_whose_history_does_not_convert_fails_nothing(table):
    table.put([{"id": 1, "x": 1}, {"id": 2, "x": "one"}])
    table.apply(schema(ID))

    status = table.refresh(columns(id="INT", x="INT"))

    assert (row_counts(status), table.stored("x")) == ((1, 0, 0), [1, None])


def test_max_length_cuts_values_and_gives_them_back(table):
    table.put([{"s": "ab"}, {"s": "abcdef"}, {"s": "uvwxyz"}])
    table.apply(columns(s="STRING"))

    assert row_counts(table.refresh(schema(field("s", "STRING", maxLength=3)))) == (0, 0, 2)
    assert table.stored("s") == ["ab", "abc", "uvw"]
    assert row_counts(table.refresh(columns(s="STRING"))) == (0, 0, 0)
    assert table.stored("s") == ["ab", "abcdef", "uvwxyz"]


def test_a_filter_hides_rows_and_loses_none(table):
    table.put([{"id": 1}, {"id": 2}], [{"id": 3}, {"id": 4}])
    table.apply(schema(ID))
    records = table.archive.records("users")

    status = table.refresh(schema(ID), ingestion(drop="id > 1"))

    assert (row_counts(status), table.select("id")) == ((0, 3, 0), [1])
    assert table.stored("_filtered") == [False, True, True, True]
    assert table.archive.records("users") == records
    table.refresh(schema(ID))
    assert table.select("id") == [1, 2, 3, 4]
    assert "_filtered" not in table.files()[0].schema_arrow.names


def test_turning_null_handling_on_reaches_old_rows(table):
    table.put([{"id": INT_MIN}, {}])
    table.apply(schema(ID))

    table.refresh(schema(ID), {"tableIndexConfig": {"nullHandlingEnabled": True}})

    assert table.stored("id") == [INT_MIN, None]
