"""Every archive that a release wrote stays readable, and open to purge, refresh and restore."""

import json
import shutil

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.fixture import FIXTURES, GROUP, OFFLINE, TOPIC, as_text, offline_table, topic_table
from harness.purging import ids, trace
from harness.round_trip import RoundTrip
from harness.tables import field
from harness.topics import read, topic_config


@pytest.fixture(params=["format-1"])
def expected(request, tmp_path):
    shutil.copytree(FIXTURES / request.param / "archive", tmp_path / "archive")
    return json.loads((FIXTURES / request.param / "expected.json").read_text())


@pytest.fixture
def old(segmentry, kafka, tmp_path, expected):
    return RoundTrip(segmentry, kafka, Archive(segmentry, tmp_path))


def test_it_opens_whole(old, segmentry, expected):
    location = old.archive.location

    reports = {report["table"]: report for report in segmentry.verify(location, "-o", "json").ok().json()}

    assert [(gap["firstOffset"], gap["lastOffset"]) for gap in reports[TOPIC]["gaps"]] == [(34, 34)]
    for table, rows in expected["rows"].items():
        assert segmentry.query(location, table) == [json.loads(row) for row in rows]
    assert [receipt["recordsPurged"] for receipt in segmentry.receipts(location)] == [2]
    for where in ("tags = 'tag-11'", "userId BETWEEN 11 AND 11", "email = 'user-11@example.com'"):
        assert [row["userId"] for row in segmentry.query(location, TOPIC, "--where", where)] == [11]
    assert len(old.archive.rows(TOPIC)) == sum(map(len, expected["generations"]))


def test_it_restores(old, kafka, expected):
    first, _ = old.restore(TOPIC, {"generation": 1})
    second, _ = old.restore(TOPIC, generations="Latest", consumerGroups=[GROUP])

    assert [as_text(kafka.java.dump(topic)) for topic in (first, second)] == expected["generations"]
    assert topic_config(kafka, second)["retention.ms"] == "-1"
    unread = {record.key for record in read(kafka, second, group=GROUP)}
    assert {b"4", b"5"} <= unread
    assert not unread & {b"1", b"3"}


def test_it_is_purged_and_refreshed(old, segmentry, kafka, expected, tmp_path):
    archive = old.archive
    (tmp_path / "data").mkdir()
    archive.put("requests/b.csv", ids(10, 100))
    tables = [topic_table(field("customer", "JSON")), offline_table(archive.uri("data/"), plan="STRING")]
    names = ("people", OFFLINE)
    purges = [m.purge(archive.uri("requests/"), name=f"purge-{name}", table=name) for name in names]

    result = old.run(tables, purges, [m.refresh(name=f"refresh-{name}", table=name) for name in names]).ok()

    assert [result[f"purge-{name}"]["recordsPurged"] for name in names] == [2, 1]
    assert [result[name]["staleSegments"] for name in names] == [0, 0]
    assert archive.holding(trace(10)) == []
    assert [(row["userId"], row["plan"]) for row in archive.rows(OFFLINE)] == [(1, "free")]
    restored, _ = old.restore(TOPIC, generations="Latest")
    assert as_text(kafka.java.dump(restored)) == [r for r in expected["generations"][1] if trace(10).hex() not in r]
    segmentry.verify(archive.location).ok()
