"""`query` answers in full or fails, and reads whatever a purge can."""

import pytest

from harness.purging import person
from harness.records import Record


def query(stream, *args):
    return stream.segmentry("query", stream.archive.location, stream.name, "-o", "json", *args)


def rows(stream, *args):
    return stream.segmentry.query(stream.archive.location, stream.name, *args)


CUSTOMERS = [person(7, customer={"tier": "gold"}), person(8, customer={"tier": "tin"}, note="late")]


@pytest.mark.parametrize("layout", ["no-column", "column"])
def test_a_misspelt_field_is_an_error(stream, layout):
    stream.values(*CUSTOMERS)
    stream.run(stream.table({"userId": "LONG"}, layout)).ok()
    mistakes = [
        ("usrId", ["--where", "usrId = 7"]),
        ("usrId", ["--where", "usrId IS NULL", "--count"]),
        ("customer.teir", ["--where", "userId = 7 OR customer.teir = 'tin'"]),
        ("emial", ["--columns", "userId,emial"]),
    ]

    results = [(name, arguments, query(stream, *arguments)) for name, arguments in mistakes]

    assert [arguments for name, arguments, result in results if result.code == 0 or name not in result.stderr] == []


def test_a_field_that_only_some_records_have_is_no_mistake(stream):
    stream.values(*CUSTOMERS)
    stream.run(size=1).ok()

    assert rows(stream, "--columns", "userId", "--where", "note = 'late'") == [{"userId": 8}]
    assert rows(stream, "--columns", "userId", "--where", "note = 'early'") == []
    assert rows(stream, "--columns", "userId,note", "--limit", "1") == [{"userId": 7, "note": None}]


@pytest.mark.parametrize(
    ("layout", "unreadable"),
    [("no-column", b"user 7 logged in"), ("column", b"\0\0\0\3\xe7\x0e")],
    ids=["text", "unknown-schema"],
)
def test_a_path_over_undecodable_records_is_an_error(stream, layout, unreadable):
    stream.values(*CUSTOMERS, unreadable)
    stream.run(stream.table({"userId": "LONG"}, layout)).ok()

    results = [query(stream, "--where", "customer.tier = 'gold'", *more) for more in ([], ["--count"])]

    assert [(result.code != 0, "decod" in result.stderr) for result in results] == [(True, True)] * 2, results
    assert rows(stream, "--columns", "_offset", "--where", "_offset > 1") == [{"_offset": 2}]


def test_a_tombstone_is_not_undecodable(stream):
    stream.produce(Record.of(CUSTOMERS[0]), Record(None, b"7"))
    stream.run().ok()

    assert rows(stream, "--columns", "_offset", "--where", "customer.tier = 'gold'") == [{"_offset": 0}]


@pytest.mark.parametrize("layout", ["no-column", "column"])
def test_a_star_gives_at_least_the_default_columns(stream, layout):
    stream.values(*CUSTOMERS)
    stream.run(stream.table({"userId": "LONG", "email": "STRING"}, layout)).ok()

    default, star = rows(stream), rows(stream, "--columns", "*")

    assert len(default) == 2
    assert [{name: row.get(name) for name in default[0]} for row in star] == default
    assert "*" not in star[0]


@pytest.mark.parametrize("layout", ["no-column", "inverted"])
def test_generations_can_be_told_apart(stream, layout):
    table = stream.table({"userId": "LONG"}, layout)
    stream.produce(7)
    stream.run(table).ok()
    stream.recreate()
    stream.produce(8)
    stream.run(table, onTopicRecreated="NewGeneration").ok()

    assert [list(row.values()) for row in rows(stream, "--columns", "_generation,_offset")] == [[1, 0], [2, 0]]
    assert rows(stream, "--columns", "userId", "--where", "_generation = 2") == [{"userId": 8}]


@pytest.mark.parametrize("layout", ["column", "inverted"])
def test_payload_paths_work_beside_a_table(stream, layout):
    stream.values(*CUSTOMERS)
    stream.run(stream.table({"userId": "LONG"}, layout)).ok()

    assert rows(stream, "--where", "customer.tier = 'gold'") == [{"userId": 7}]
    assert rows(stream, "--where", "userId = 7 OR note = 'late'") == [{"userId": 7}, {"userId": 8}]
    assert rows(stream, "--columns", "customer.tier", "--where", "userId = 8") == [{"customer.tier": "tin"}]
