"""Which records of a Table a request or a predicate erases."""

import pytest

from harness import manifests as m
from harness.purging import COLUMNS, Offline, email, ids, people, person, trace


def numbered(field, values):
    return [{"n": n, field: value} for n, value in enumerate(values)]


@pytest.mark.parametrize(
    ("data_type", "values", "cell", "left"),
    [
        pytest.param("LONG", [1, 2, None], "2", [1, None], id="null-stays"),
        pytest.param(None, [1000, "1000", 10000, "01000"], "1000", [10000, "01000"], id="number-and-string"),
        pytest.param("LONG", [1000, "1000", "01000", 100], "01000", [100], id="long-ignores-zeros"),
        pytest.param("STRING", ["1000", "01000"], "01000", ["1000"], id="string-keeps-zeros"),
        pytest.param("STRING", ["ab", "AB", "abc"], "ab", ["AB", "abc"], id="case-sensitive"),
        pytest.param("STRING", ["a,b", "a", "b"], '"a,b"', ["a", "b"], id="quoted-comma"),
        pytest.param("STRING", ["Ω-é", "Ω-e"], "Ω-é", ["Ω-e"], id="unicode"),
        pytest.param("INT", [2**40, 0, 1], str(2**40), [0, 1], id="too-large-for-its-column"),
        pytest.param("DOUBLE", [1.5, 1.25], "1.50", [1.25], id="double"),
        pytest.param(None, [["a", "b"], ["c"], [], "b"], "b", [["c"], []], id="any-element"),
    ],
)
@pytest.mark.parametrize("indexed", [False, True], ids=["scanned", "indexed"])
def test_values_match_by_type(segmentry, tmp_path, data_type, values, cell, left, indexed):
    users = Offline(segmentry, tmp_path, numbered("id", values))
    columns = {"n": "INT", **({"id": data_type} if data_type else {})}
    users.define(columns, inverted=list(columns) if indexed else [])
    users.request(f"id\n{cell}\n")

    users.run(m.refresh(), users.task()).ok()

    assert users.left("id") == left


def test_a_path_reaches_into_objects_and_lists(segmentry, tmp_path):
    customers = [{"email": email(1)}, {"email": email(2)}, [{"email": email(3)}, {"email": email(2)}], None, email(2)]
    users = Offline(segmentry, tmp_path, numbered("customer", customers))
    users.define({"n": "INT"})
    users.request(f"customer.email\n{email(2)}\n")

    users.purge().ok()

    assert users.left("n") == [0, 3, 4]


def indexed_column(users, **field):
    schema = {"schemaName": "users", "dimensionFieldSpecs": [{"name": "id", "dataType": "STRING", **field}]}
    users.define(None, schema=schema, inverted=["id"], index_config={"bloomFilterColumns": ["id"]})


@pytest.mark.parametrize(
    ("field", "values", "cells", "left"),
    [
        pytest.param({"singleValueField": False}, [["a", "b"], ["c"]], ["b"], [["c"]], id="multi-value"),
        pytest.param({"maxLength": 4}, ["abcdef", "abcdxy", "abcd"], ["abcdef"], ["abcdxy", "abcd"], id="cut-no-miss"),
        pytest.param({"maxLength": 4}, ["abcdef", "abcd"], ["abcd"], ["abcdef"], id="cut-no-false-hit"),
        pytest.param({"defaultNullValue": "x"}, [None, "x", "y"], ["x"], [None, "y"], id="default"),
        pytest.param({"dataType": "LONG"}, ["guest", 1, "other"], ["guest"], [1, "other"], id="failed-conversion"),
        pytest.param({"dataType": "LONG"}, [7.5, 7], ["7"], [7.5], id="fraction-cut-off"),
    ],
)
def test_the_payload_decides_where_the_column_differs(segmentry, tmp_path, field, values, cells, left):
    users = Offline(segmentry, tmp_path, numbered("id", values))
    indexed_column(users, **field)
    users.request("\n".join(["id", *cells]))

    users.run(m.refresh(), users.task()).ok()

    assert users.left("id") == left


def test_an_edited_transform_applies_before_any_refresh(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"a": "x", "b": "y"}], [{"a": "y", "b": "x"}])

    def derive(source):
        transforms = [{"columnName": "id", "transformFunction": f"upper({source})"}]
        users.define({"id": "STRING"}, inverted=["id"], config={"ingestionConfig": {"transformConfigs": transforms}})

    derive("a")
    users.run(m.refresh()).ok()
    derive("b")
    users.request("id\nX\n")

    users.purge().ok()

    assert users.left("b") == ["y"]


def test_a_new_indexed_column_erases_from_segments_that_lack_it(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [person(n, country=country) for n, country in enumerate(["NO", "PE", "KE"])])
    users.run().ok()
    users.define({**COLUMNS, "country": "STRING"}, inverted=["country"])
    users.add([person(3, country="PE"), person(4, country="KE"), person(0, country="KE")])
    users.request("country\nPE\n", "country.csv")
    users.request(ids(0), "ids.csv")

    users.purge().ok()

    assert users.left() == [2, 4]
    assert segmentry.count(users.archive.location, "users", "--where", "country = 'KE'") == 2


def test_a_row_that_the_filter_hides_is_erased(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2, 3))
    users.define(COLUMNS, config={"ingestionConfig": {"filterConfig": {"filterFunction": "userId < 3"}}})
    users.request(ids(2))

    users.purge().ok()

    assert users.left() == [1, 3]
    assert [row["userId"] for row in segmentry.query(users.archive.location, "users")] == [3]


@pytest.mark.parametrize(
    ("predicate", "left"),
    [
        ("userId = 2", [1, 3, 4]),
        ("userId IN (1, 4) OR customer.tier = 'gold'", [2]),
        ("userId >= 2 AND customer.tier IS NULL", [1, 3]),
        # As in SQL, a comparison with a missing value selects nothing.
        ("customer.tier <> 'gold'", [2, 3, 4]),
    ],
)
def test_where_takes_the_place_of_files(segmentry, tmp_path, predicate, left):
    rows = [person(1, customer={"tier": "tin"}), person(2), person(3, customer={"tier": "gold"}), person(4)]
    users = Offline(segmentry, tmp_path, rows)

    status = users.purge(where=predicate).ok()["purge"]

    assert users.left() == left
    assert status["recordsPurged"] == 4 - len(left)


def test_where_reaches_new_segments_and_keeps_its_keys_to_itself(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2))
    predicate = f"email = '{email(2)}'"
    first = users.purge(where=predicate).ok()
    users.add(people(2, 3))

    second = users.purge(where=predicate).ok()

    assert (users.left(), second["purge"]["recordsPurged"]) == ([1, 3], 2)
    assert {receipt["file"] for receipt in users.receipts()} == {"where:purge"}
    assert users.archive.holding(trace(2)) == []
    assert email(2) not in first.output + second.output


@pytest.mark.parametrize(("predicate", "named"), [("usrId IS NULL", "usrId"), ("userId = = 2", "where")])
def test_a_faulty_predicate_erases_nothing(segmentry, tmp_path, predicate, named):
    users = Offline(segmentry, tmp_path, people(1, 2))
    users.run().ok()

    result = users.purge(where=predicate)

    assert (result.code, named in result.output) == (1, True), result.output
    assert users.left() == [1, 2]


@pytest.mark.parametrize(
    "spec", [{"deleteProcessedFiles": True}, {"where": "userId IN (2, 5)"}], ids=["files", "where"]
)
def test_a_dry_run_counts_exactly_and_changes_nothing(segmentry, tmp_path, spec):
    users = Offline(segmentry, tmp_path, people(1, 2, 2), people(3, 4), people(5))
    users.run().ok()
    # Both files name 2, whose records must count once.
    files = [users.request(ids(2, 5, 9), "a.csv"), users.request(ids(2), "b.csv")]
    before = users.contents()

    dry = users.purge(dryRun=True, **spec).ok()["purge"]

    assert (dry["lastRun"]["recordsMatched"], dry["lastRun"]["segmentsMatched"]) == (3, 2)
    assert (dry["recordsPurged"], dry["processedInputFiles"]) == (0, [])
    assert users.contents() == before
    assert all(users.archive.get(uri) for uri in files)
    real = users.purge(**spec).ok()["purge"]["lastRun"]
    assert (real["recordsPurged"], real["segmentsRewritten"]) == (3, 2)
