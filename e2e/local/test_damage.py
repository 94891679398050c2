"""Each kind of object, harmed in each way: `verify` names it, and nothing gives or copies wrong data."""

import shutil

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.fixture import FIXTURES, OFFLINE, TOPIC, topic_table
from harness.purging import failure, ids
from harness.tables import field

KINDS = [
    f"{TOPIC}/HEAD",
    f"{TOPIC}/segments/1-*-g1.*",
    *(
        f"{TOPIC}/pages/{name}-{level}.*"
        for name in ("segments", "ledger", "gaps", "schemas")
        for level in ("leaf", "branch")
    ),
    f"{TOPIC}/pages/groups.*",
    f"{OFFLINE}/pages/files-leaf.*",
]


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 0x10
    path.write_bytes(data)


HARMS = {
    "flip": lambda path: flip(path, path.stat().st_size // 2),
    "truncate": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "empty": lambda path: path.write_bytes(b""),
    "delete": lambda path: path.unlink(),
}


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(FIXTURES / "format-1" / "archive", tmp_path / "archive")


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("kind", KINDS)
def test_verify_names_the_object_and_a_query_is_right_or_fails(segmentry, root, kind, harm):
    before = {table: segmentry("query", root, table).ok().stdout for table in (TOPIC, OFFLINE)}
    victim = min(root.glob(kind))
    HARMS[harm](victim)

    verified = segmentry.verify(root)

    assert verified.code == 1
    assert str(victim) in verified.output
    for table, rows in before.items():
        result = segmentry("query", root, table)
        if result.code == 0 or not kind.startswith(table):
            assert result.ok().stdout == rows
        else:
            assert result.code == 1
            assert str(victim) in result.stderr


def test_no_flipped_byte_of_a_segment_changes_a_row(segmentry, root):
    query = ("query", root, TOPIC, "--where", "userId BETWEEN 1 AND 9", "-o", "json")
    rows, victim = segmentry(*query).ok().stdout, min(root.glob(f"{TOPIC}/segments/1-*-g1.*"))

    for position in range(0, victim.stat().st_size, 97):
        flip(victim, position)
        result = segmentry(*query)
        assert (result.code, result.stdout) == (0, rows) or (result.code == 1 and rows.startswith(result.stdout))
        assert segmentry.verify(root, TOPIC).code == 1
        flip(victim, position)


@pytest.mark.parametrize("position", [30, -30])
def test_tasks_copy_no_damage_and_go_on_with_the_other_segments(segmentry, root, tmp_path, position):
    archive, victim = Archive(segmentry, tmp_path), min(root.glob(f"{TOPIC}/segments/1-*-g1.*"))
    flip(victim, position)
    damaged, request = victim.read_bytes(), archive.put("requests/b.csv", ids(1, 4))
    tasks = [m.purge(archive.uri("requests/"), table="people"), m.refresh(table="people")]

    result = segmentry.run([archive.storage, topic_table(field("customer", "JSON")), tasks])

    assert victim.name in failure(result, request)
    assert (result["refresh"]["lastRun"]["segmentsFailed"], result["people"]["staleSegments"]) == (1, 1)
    assert result["purge"]["recordsPurged"] == 1
    assert victim.read_bytes() == damaged


def test_a_newer_format_is_refused_and_left_alone(segmentry, root, tmp_path):
    head = root / TOPIC / "HEAD"
    newer = head.read_bytes().replace(b"segmentry 1 ", b"segmentry 99 ", 1)
    head.write_bytes(newer)

    results = [segmentry(command, root, TOPIC) for command in ("segments", "query", "verify", "receipts")]
    results.append(segmentry("recover", root, TOPIC, "--backup", "backup"))
    results.append(segmentry.run([Archive(segmentry, tmp_path).storage, topic_table()]))

    for result in results:
        assert result.code == 1
        assert "format version 99" in result.output
        assert "upgrade Segmentry" in result.output
    assert head.read_bytes() == newer
