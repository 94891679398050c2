"""`query` on a column of each type: its predicates, with and without indexes, and its output."""

import csv
import io

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.cli import Segmentry
from harness.tables import Offline, columns, ingestion

TYPES = {
    "id": "INT",
    "big": "LONG",
    "ratio": "FLOAT",
    "price": "BIG_DECIMAL",
    "active": "BOOLEAN",
    "at": "TIMESTAMP",
    "name": "STRING",
    "doc": "JSON",
    "hash": "BYTES",
    "tags": "INT[]",
}
ROWS = [
    [1, 2**53, 0.1, "9.50", True, "2026-01-01 00:00:00", 'It\'s, "é"', {"k": [1]}, "cafe", [1, 2]],
    [2, 2**53 + 1, -2.5, "10.000000000000000001", False, "2026-01-02 00:00:00", "", {"k": [2]}, "00", [2]],
    [3],
]
ALL_INDEXES = {"invertedIndexColumns", "rangeIndexColumns", "bloomFilterColumns"}


@pytest.fixture(scope="module", params=["no index", *sorted(ALL_INDEXES)])
def table(request, shared_minio, tmp_path_factory):
    segmentry = Segmentry(tmp_path_factory.mktemp("segmentry"), shared_minio.endpoint)
    table = Offline(segmentry, Archive(segmentry, tmp_path_factory.mktemp("table")))
    # One row a segment gives statistics and indexes every chance to rule a row out wrongly.
    table.put(*([dict(zip(TYPES, row, strict=False))] for row in ROWS))
    indexes = {request.param: list(TYPES)} if request.param in ALL_INDEXES else {}
    table.refresh(columns(**TYPES), {"tableIndexConfig": {"nullHandlingEnabled": True, **indexes}})
    return table


def test_predicates(table):
    expected = {
        "big = 9007199254740993": [2],
        "big > 9007199254740992": [2],
        "id = 4294967297": [],
        "id < 4294967297": [1, 2, 3],
        "id > 1.5": [2, 3],
        "ratio = 0.1": [1],
        "ratio < 0": [2],
        "price = 9.5": [1],
        "price = '9.500'": [1],
        "price > 10": [2],
        "price < 10": [1],
        "active = true": [1],
        "active = 'false'": [2],
        "active = 1": [1],
        "at = '2026-01-02'": [2],
        "at < '2026-01-01T12:00:00Z'": [1],
        "at >= 1767225600001": [2],
        "name = ''": [2],
        "name = 'It''s, \"é\"'": [1],
        "name > 'I'": [1],
        "name != ''": [1],
        "name IS NULL": [3],
        "name IS NOT NULL": [1, 2],
        "name NOT IN ('')": [1],
        "hash = 'CAFE'": [1],
        "tags = 2": [1, 2],
        "tags < 2": [1],
        "tags != 1": [2],
        "jsonPathLong(doc, '$.k[0]') = 2": [2],
        "toEpochDays(at) = 20454 OR id % 3 = 0": [1, 3],
        "_offset = 1": [2],
    }

    assert {where: table.select("id", where) for where in expected} == expected


@pytest.mark.parametrize("table", ["no index"], indirect=True)
def test_output_of_each_type(table):
    first = [1, 2**53, 0.1, "9.5", True, 1767225600000, 'It\'s, "é"', '{"k":[1]}', "cafe", [1, 2]]

    rows = table.query()
    as_csv = table.segmentry("query", table.archive.location, "users", "-o", "csv").ok().stdout

    assert rows[0] == dict(zip(TYPES, first, strict=True))
    assert rows[2] == {**dict.fromkeys(TYPES), "id": 3}
    header, *cells = csv.reader(io.StringIO(as_csv))
    assert header == list(TYPES)
    assert cells[0] == ["1", str(2**53), "0.1", "9.5", "true", "1767225600000", first[6], first[7], "cafe", "1;2"]
    assert cells[2] == ["3"] + [""] * 9


@pytest.mark.parametrize("table", ["no index"], indirect=True)
@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--where", "nmae = 'a'"], "`name`"),
        (["--columns", "id,nmae"], "`name`"),
        (["--where", "soundex(name) = 'a'"], "soundex"),
        (["--where", "id = = 1"], "column"),
    ],
)
def test_a_bad_query_names_its_cause(table, arguments, named):
    result = table.segmentry("query", table.archive.location, "users", *arguments)

    assert (result.code, result.stdout) == (1, "")
    assert named in result.stderr


def test_one_expression_means_the_same_in_a_transform_a_query_and_a_purge(segmentry, tmp_path):
    table = Offline(segmentry, Archive(segmentry, tmp_path))
    table.put([{"id": n, "name": name} for n, name in enumerate(["Ab", "aB", "b", "AB"])])
    test = "upper(concat(name, 'c', '-')) = 'AB-C' AND id * 2 < 5"
    definition = columns(id="INT", name="STRING", hit="BOOLEAN"), ingestion({"hit": test})
    table.apply(*definition)

    assert table.stored("hit") == [True, True, False, False]
    assert table.select("id", test) == [0, 1]
    table.run(*definition, m.purge(where=test)).ok()
    assert table.stored("id") == [2, 3]


@pytest.mark.parametrize("where", ["big = 'abc'", "big <> 'abc'", "id IN (1, 'abc')"])
def test_text_against_a_number_is_refused(table, where):
    result = table.segmentry("query", table.archive.location, "users", "--where", where)

    assert (result.code, "is a number" in result.stderr) == (1, True)


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("abs(", ")"), ("CASE WHEN id > 0 THEN ", " END")])
def test_deep_nesting_of_any_kind_names_the_limit(table, opening, closing):
    def nested(depth):
        where = f"{opening * depth}id{closing * depth} = 1"
        return table.segmentry("query", table.archive.location, "users", "--where", where, "--count")

    assert nested(40).ok().stdout.strip() == "1"
    assert "more than 45 deep" in nested(60).stderr
