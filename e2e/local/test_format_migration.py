"""A table of format 1 is left alone by readers, and gets format 2 with its first commit, which changes only HEAD."""

import shutil

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.fixture import FIXTURES, OFFLINE, TOPIC, offline_table, topic_table
from harness.purging import ids
from harness.round_trip import RoundTrip

TABLES = (TOPIC, OFFLINE)


@pytest.fixture
def old(segmentry, tmp_path):
    shutil.copytree(FIXTURES / "format-1/archive", tmp_path / "archive")
    (tmp_path / "data").mkdir()
    return Archive(segmentry, tmp_path)


def contents(archive):
    return {uri: archive.get(uri) for uri in archive.objects()}


def formats(archive):
    return [archive.get(f"{archive.location}/{table}/HEAD")[: len("segmentry 1 ")] for table in TABLES]


def answers(segmentry, archive):
    """What the read-only commands print."""
    commands = [["segments"], ["receipts"], ["verify"], *(["query", table] for table in TABLES)]
    commands += [["query", TOPIC, "--where", "tags = 'tag-11'", option] for option in ("--count", "--explain")]
    return {
        (name, *args, form): segmentry(name, archive.location, *args, "-o", form).ok().stdout
        for name, *args in commands
        for form in ("text", "json")
    }


def test_reading_changes_no_byte(old, segmentry, kafka):
    before = contents(old)

    answers(segmentry, old)
    _, restored = RoundTrip(segmentry, kafka, old).restore(TOPIC, generations="Latest")
    refused = segmentry("recover", old.location, OFFLINE)

    assert restored["recordsRestored"] > 0
    assert (refused.code, "is sound" in refused.stderr) == (1, True)
    assert formats(old) == [b"segmentry 1 ", b"segmentry 1 "]
    assert contents(old) == before


def test_the_first_commit_raises_the_format_and_loses_nothing(old, segmentry):
    segments = {uri: data for uri, data in contents(old).items() if uri.endswith(".parquet")}
    before = answers(segmentry, old)
    [receipt] = segmentry.receipts(old.location)
    # A request that matches nobody is committed to the ledger, and touches no segment.
    request = old.put("requests/nobody.csv", ids(999))

    def commit(table):
        purge = m.purge(old.uri("requests/"), table=table["metadata"]["name"])
        segmentry.run([old.storage, table, purge]).ok()

    commit(topic_table())
    assert formats(old) == [b"segmentry 2 ", b"segmentry 1 "]
    commit(offline_table(old.uri("data/")))
    assert formats(old) == [b"segmentry 2 ", b"segmentry 2 "]

    assert {uri: data for uri, data in contents(old).items() if uri.endswith(".parquet")} == segments
    earlier, added = segmentry.receipts(old.location)
    assert (earlier, added["file"], added["recordsPurged"]) == (receipt, request, 0)
    changed = {command[0] for command, printed in answers(segmentry, old).items() if printed != before[command]}
    assert changed == {"receipts"}
