"""A predicate compares times as times, and a record on which it cannot be decided is not someone else's."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest

from harness import manifests as m
from harness.producers import DATE, assert_erased, assert_erased_or_refused, assert_refused, avro_record, offsets
from harness.purging import Offline
from harness.records import Record

TIMES = [datetime(2026, 12, 22, 9, minute, tzinfo=UTC) for minute in (11, 12, 40, 41)]
ZONED = [(26, 9), (22, -8), (100, 0)]
"""Hours ago, and the zone's offset."""


def millis(time):
    return int(time.timestamp() * 1000)


def queried(scene, where):
    rows = scene.segmentry.query(scene.archive.location, scene.name, "--columns", "_offset", "--where", where)
    return [row["_offset"] for row in rows]


@pytest.mark.parametrize(
    ("where", "encoding"),
    [
        ("_value LIKE '%ann@example.org%'", "latin-1"),
        ("regexpLike(_value, 'ann@example[.]org')", "latin-1"),
        ("_value LIKE '%José%'", "latin-1"),
        ("_value LIKE '%ann@example.org%'", "utf-16"),
        ("_key LIKE '%ann@example.org%'", "latin-1"),
        ("_headers.line LIKE '%ann@example.org%'", "latin-1"),
    ],
)
def test_a_line_that_is_not_utf_8_is_not_taken_for_someone_else(stream, where, encoding):
    lines = [b"Bob wrote to bob@example.org", "José wrote to ann@example.org".encode(encoding)]
    stream.produce(*(Record(line, line, [("line", line)]) for line in lines))

    assert_erased_or_refused(stream, stream.purge(where=where), others=[0])


@pytest.mark.parametrize("where", ["_value NOT LIKE '%bob@example.org%'", "NOT contains(_value, 'bob@example.org')"])
def test_a_line_that_is_not_utf_8_is_not_erased_by_a_negation(stream, where):
    stream.values("José wrote to bob@example.org".encode("latin-1"), b"ann@example.org")

    assert_erased_or_refused(stream, stream.purge(where=where), others=[0])


@pytest.mark.parametrize("where", ["_key.id = 7", "_key.id IS NULL"])
def test_a_key_that_cannot_be_read_is_undecodable(stream, where):
    write = stream.registry.avro(avro_record({"id": "long"}))
    stream.keys(write({"id": 8}), replace(write, id=999)({"id": 7}))

    assert "onUndecodable" in assert_refused(stream, stream.purge(where=where), others=[0, 1])


def test_a_failed_expression_is_not_someone_else(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"n": 0, "day": day} for day in ("22/12/2026", "2020-01-01", "01/01/2020")])
    users.define({"n": "INT"})

    result = users.purge(where=f"fromDateTime(day, 'dd/MM/yyyy') < {millis(TIMES[0]) - 86_400_000}")

    assert "onUndecodable" in assert_refused(users, result, others=[0, 1])


@pytest.mark.parametrize(
    ("where", "layout"),
    [
        ("_timestamp BETWEEN '2026-12-22 09:12:00' AND '2026-12-22 09:40:00'", "no-column"),
        ("_timestamp >= '2026-12-22T10:12:00+01:00' AND '2026-12-22T09:41:00Z' > _timestamp", "range"),
        ("_timestamp IN ('2026-12-22 09:12:00', '2026-12-22T09:40:00.000Z')", "column"),
    ],
)
def test_a_records_timestamp_is_compared_as_a_time(stream, where, layout):
    stream.produce(*(Record.of({"n": 1}, timestamp=millis(time)) for time in TIMES))
    table = stream.table({"n": "INT"}, layout)
    stream.run(table).ok()

    assert queried(stream, where) == [1, 2]
    assert_erased(stream, stream.run(table, stream.task(where=where)), left=[0, 3])


@pytest.mark.parametrize("columns", [{"n": "INT"}, {"at": "STRING"}, {"at": "TIMESTAMP"}], ids=["path", "text", "time"])
def test_iso_text_is_compared_with_ago_as_a_time(segmentry, tmp_path, columns):
    now = datetime.now(UTC)
    # As text, the second would sort before the first.
    times = [(now - timedelta(hours=hours)).astimezone(timezone(timedelta(hours=zone))) for hours, zone in ZONED]
    users = Offline(segmentry, tmp_path, *([{"n": 0, "at": time.isoformat(timespec="seconds")}] for time in times))
    users.define(columns, index_config={"rangeIndexColumns": list(columns)})
    users.run(m.refresh()).ok()
    where = "at < ago('P1D')"

    assert queried(users, where) == [0, 2]
    assert_erased(users, users.purge(where=where), left=[1])


@pytest.mark.parametrize("where", ["born < '1990-05-18'", "seen < '2026-12-22 09:12:00'"])
def test_avros_dates_and_instants_are_compared_as_times(stream, where):
    write = stream.registry.avro(
        avro_record({"born": DATE, "seen": {"type": "long", "logicalType": "timestamp-micros"}})
    )
    stream.values(*(write({"born": 7441 + n, "seen": millis(TIMES[n]) * 1000}) for n in (0, 1)))
    stream.run().ok()

    assert queried(stream, where) == [0]
    assert_erased(stream, stream.purge(where=where), left=[1])


@pytest.mark.parametrize(
    "where", ["_timestamp > 'yesterday'", "_timestamp != '2026-13-45'", "_offset < 'many'", "at < '22 Dez'"]
)
def test_a_literal_that_cannot_be_compared_is_an_error(segmentry, tmp_path, where):
    users = Offline(segmentry, tmp_path, [{"at": time.isoformat()} for time in TIMES])
    users.define({"at": "TIMESTAMP"})
    users.run().ok()

    query = segmentry("query", users.archive.location, "users", "--where", where)
    purge = users.purge(where=where)

    assert (query.code != 0, query.stdout, purge.code) == (True, "", 1), query.output
    assert (offsets(users), users.receipts()) == ([0, 1, 2, 3], [])


def test_a_column_that_nothing_fills_fails_a_predicate(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, [{"id": 7, "email": "a"}, {"id": 8, "email": "b"}])

    assert "userId" in assert_refused(users, users.purge(where="userId = 7"), others=[0, 1])
