"""Which of an OFFLINE table's files are loaded, and when."""

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.proxy import Match
from harness.tables import Offline, columns, json_lines
from harness.waiting import eventually

FIELDS = columns(id="INT")


@pytest.fixture
def table(segmentry, tmp_path):
    return Offline(segmentry, Archive(segmentry, tmp_path))


@pytest.fixture
def watched(segmentry, archive, bucket, proxy):
    return Offline(segmentry, archive, m.s3_storage(bucket, endpoint=proxy.endpoint))


def put(table, name, *ids):
    return table.archive.put(f"input/{name}", json_lines({"id": n, "note": f"note-{n}"} for n in ids))


def test_each_file_is_read_once_whatever_is_edited(watched, proxy):
    first = put(watched, "m.json", 1, 2)
    watched.apply(FIELDS)
    # A late file need not sort last.
    second = put(watched, "a.json", 3)
    proxy.reset()

    status = watched.apply(columns(id="INT", note="STRING"))

    assert (sorted(status["loadedInputFiles"]), status["totalLoadedInputFiles"]) == ([second, first], 2)
    assert (status["rows"], status["segments"], status["staleSegments"]) == (3, 2, 1)
    assert (watched.stored("id"), watched.stored("_offset")) == ([1, 2, 3], [0, 1, 2])
    assert proxy.requests(Match("GET", "/input/m.json")) == []


def test_a_changed_file_replaces_its_segments_even_after_a_refresh(segmentry, any_archive):
    table, wider = Offline(segmentry, any_archive), columns(id="INT", note="STRING")
    put(table, "a.json", 1, 2)
    put(table, "b.json", 3)
    table.apply(FIELDS)
    table.refresh(wider)
    put(table, "a.json", 4, 5, 6)

    status = table.apply(wider)

    assert (status["segments"], status["totalLoadedInputFiles"], sorted(table.stored("id"))) == (2, 2, [3, 4, 5, 6])
    segmentry.verify(any_archive.location).ok()


def test_a_file_that_turns_bad_keeps_its_rows_until_it_is_repaired(table):
    uri = put(table, "a.json", 1)
    table.apply(FIELDS)
    table.archive.put(uri, '{"id": 2}\n{"id"')
    assert (table.run(FIELDS).code, table.stored("id")) == (1, [1])
    put(table, "a.json", 2, 3)

    status = table.apply(FIELDS)

    assert (status["phase"], status["failedInputFiles"], table.stored("id")) == ("Ready", [], [2, 3])


def test_a_removed_file_keeps_its_rows_and_so_does_one_with_no_bytes_but_not_an_empty_list(table):
    removed = put(table, "a.json", 1)
    put(table, "b.json", 2)
    table.apply(FIELDS)
    table.archive.delete(removed)
    put(table, "b.json")
    assert (table.run(FIELDS).code, table.stored("id")) == (1, [1, 2])
    table.archive.put("input/b.json", "[]")

    assert (table.apply(FIELDS)["segments"], table.stored("id")) == (1, [1])


def test_a_purged_row_is_not_loaded_again(table):
    put(table, "a.json", 1)
    table.run(FIELDS, None, m.purge(where="id = 1")).ok()

    assert table.apply(columns(id="LONG"))["rows"] == 0
    assert table.archive.holding(b"note-1") == []


def test_two_loads_at_once_load_a_file_once(segmentry, watched, proxy):
    put(watched, "a.json", 1, 2)
    upload = proxy.hold(Match("PUT", r"\.parquet"))
    with segmentry.start(watched.manifests(FIELDS)) as slow:
        upload.wait()
        watched.apply(FIELDS)
        upload.release()
        slow.wait()

    assert watched.stored("id") == [1, 2]


def test_a_schedule_loads_new_files(segmentry, table):
    put(table, "a.json", 1)
    table.input["schedule"] = "* * * * * ?"

    with segmentry.follow(table.manifests(FIELDS)) as process:
        eventually(lambda: table.stored("id") == [1], "the first file")
        put(table, "b.json", 2)
        eventually(lambda: table.stored("id") == [1, 2], "the second file")
        status = process.terminate().ok()["users"]

    assert (status["rows"], status["totalLoadedInputFiles"]) == (2, 2)
    assert status["nextRunTime"]


def test_input_storage_reads_files_from_another_store(table, bucket, proxy):
    uri = bucket.put("drop/a b+é.json", '{"id": 1}')
    table.input |= {"inputDirURI": bucket.uri("drop"), "inputStorage": "files"}
    bucket.put("drop-other/a.json", '{"id": 2}')

    status = table.run(FIELDS, None, m.s3_storage(bucket, name="files", endpoint=proxy.endpoint)).ok()["users"]

    assert (status["loadedInputFiles"], table.stored("id")) == ([uri], [1])
    assert proxy.requests(Match("GET", "/drop/"))
