"""With nothing set, a purge erases only when asked, passes no request by, and keeps nothing that names a person."""

import hashlib
import shutil

import pyarrow as pa
import pytest

from harness import manifests as m
from harness.fixture import FIXTURES, TOPIC
from harness.purging import Offline, failure, ids, json_lines, people, trace


@pytest.fixture
def table(segmentry, tmp_path):
    return Offline(segmentry, tmp_path, people(1, 2, 3))


def test_run_leaves_a_suspended_task_alone_unless_it_is_named(segmentry, table):
    table.request(ids(2))

    left_alone = table.purge(suspend=True).ok()["purge"]

    assert (table.left(), "--task purge" in left_alone["message"]) == ([1, 2, 3], True)
    segmentry.run(table.manifests(table.task(suspend=True)), "--task", "purge").ok()
    assert table.left() == [1, 3]


def unpacked(uri, data):
    return pa.CompressedInputStream(pa.BufferReader(data), "zstd").read() if uri.endswith(".zst") else data


@pytest.mark.parametrize("kind", ["versioned bucket", "directory"])
def test_nothing_confirms_a_guess_at_a_request_that_is_gone(segmentry, minio, tmp_path, kind):
    place = tmp_path if kind == "directory" else minio.create_bucket(versioned=True)
    table, guess = Offline(segmentry, place, people(1, 2)), ids(2).encode()
    table.request(guess)

    result = table.purge(deleteProcessedFiles=True).ok()

    stored = table.contents().items() if kind == "directory" else ((v.key, place.get(v)) for v in place.versions())
    shown = [result.output, str(table.receipts("--all")), segmentry("receipts", table.archive.location).stdout]
    everything = b"".join(unpacked(*item) for item in stored) + "".join(shown).encode()
    assert table.left() == [1]
    for digest in (hashlib.sha256(guess), hashlib.md5(guess)):
        assert digest.hexdigest()[:12].encode() not in everything


def test_the_ledger_of_the_first_release_loses_its_digests(segmentry, tmp_path):
    root = shutil.copytree(FIXTURES / "format-1" / "archive", tmp_path / "archive")

    def with_digests():
        files = (path for path in (root / TOPIC).rglob("*") if path.name == "HEAD" or path.name.startswith("ledger"))
        return [path.name for path in files if b'"sha256"' in unpacked(path.name, path.read_bytes())]

    receipts = segmentry.receipts(root, TOPIC)
    assert with_digests()
    (tmp_path / "requests").mkdir()

    table = m.table(TOPIC, {"userId": "LONG"}, takeOverFrom="people")
    segmentry.run([m.directory_storage(root), table, m.purge(f"file://{tmp_path}/requests/")]).ok()

    assert (with_digests(), segmentry.receipts(root, TOPIC)) == ([], receipts)


@pytest.mark.parametrize("text", ["userId,email\n2,\n3,\n", "userId,email\n2,null\n,a@example.com\n"])
def test_a_request_whose_every_row_is_skipped_fails(table, text):
    uri = table.request(text)

    assert "names nobody" in failure(table.purge(), uri)
    assert table.receipts() == []


@pytest.mark.parametrize("order", [1, -1], ids=["more", "fewer"])
def test_a_json_request_whose_rows_differ_fails(table, order):
    uri = table.request(json_lines([{"userId": 1}, *people(2)][::order]), "a.json")

    assert "differ" in failure(table.purge(inputFormat="JSON"), uri)


def test_only_writers_markers_are_passed_by(table):
    uris = [table.request(ids(1), "_urgent.csv"), table.request(ids(2), "_legal/a.csv")]
    for marker in ("_SUCCESS", ".a.csv.crc", "_temporary/0/part-0.csv", "b.csv.part", "~$a.csv"):
        table.request(ids(3), marker)

    status = table.purge().ok()["purge"]

    assert (sorted(status["processedInputFiles"]), table.left()) == (sorted(uris), [3])


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_a_request_in_another_encoding(segmentry, tmp_path, encoding):
    table = Offline(segmentry, tmp_path, [{"userId": 1, "email": "zoë@example.com"}, *people(2)])
    table.request("email\r\nzoë@example.com\r\n".encode(encoding))

    table.purge(encoding=None if encoding == "utf-16" else encoding).ok()

    assert table.left() == [2]


@pytest.mark.parametrize("moved", ["file", "bucket"])
def test_a_loaded_file_that_moves_brings_nobody_back(segmentry, minio, moved):
    old = minio.create_bucket()
    table = Offline(segmentry, old, people(1, 2))
    table.request(ids(2))
    table.purge().ok()
    if moved == "file":
        old.put("data/done/0000.json", old.get("data/0000.json"))
        old.delete("data/0000.json")
    else:
        new = minio.create_bucket()
        for key in old.keys():  # noqa: SIM118
            new.put(key, old.get(key))
        table = Offline(segmentry, new)

    table.run().ok()

    assert (table.left(), table.archive.holding(trace(2))) == ([1], [])


def test_equal_files_that_are_present_together_all_load(segmentry, tmp_path):
    table = Offline(segmentry, tmp_path, people(1), people(1))
    table.run().ok()
    table.add(people(1))

    table.run().ok()

    assert table.left() == [1, 1, 1]
