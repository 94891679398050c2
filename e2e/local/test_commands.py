"""Each command, and the plain case of each kind of resource under `run`."""

import csv
import io
import json
import os
import pty
import subprocess
import zlib
from contextlib import suppress

import duckdb
import pyarrow.parquet as pq
import pytest
import yaml

from harness import manifests as m
from harness.proxy import Match
from harness.records import Record
from harness.settings import BINARY, REPO

COLUMNS = {"userId": "LONG", "firstName": "STRING", "lastName": "STRING"}
PEOPLE = [
    {"userId": 1, "firstName": "Ann", "lastName": "Lee", "city": "Oslo"},
    {"userId": 2, "firstName": "Ann", "lastName": "Kim", "city": "Lima"},
    {"userId": 3, "firstName": "Bob", "lastName": "Lee", "city": "Kyiv"},
    {"userId": 4, "firstName": "Cyd", "lastName": "Day", "city": "Pune"},
    {"userId": 5, "firstName": "Dee", "lastName": "", "city": "Riga"},
    {"userId": 6, "firstName": "Eve", "lastName": "Fox", "city": "Baku"},
]
EPOCH = 1_700_000_000_000
USER_ID_INDEX = {"column": "userId", "type": "inverted"}


def project(rows, columns=COLUMNS):
    return [{column: row[column] for column in columns} for row in rows]


def indexes(archive, table):
    return [
        [{**index, "type": index["type"].lower()} for index in segment["indexes"]]
        for segment in archive.segments(table)
    ]


@pytest.fixture
def topic(kafka):
    """The first three of PEOPLE in partition 0, and the rest in partition 1."""
    name = kafka.create_topic(partitions=2)
    kafka.produce(name, [Record.of(person, partition=n // 3, timestamp=EPOCH + n) for n, person in enumerate(PEOPLE)])
    return name


@pytest.fixture
def backup(kafka, archive, topic):
    return [m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic)]


def test_run_archives_the_envelope_and_the_typed_columns(segmentry, kafka, any_archive, topic):
    result = segmentry.run(
        [m.event_hub(kafka.bootstrap), any_archive.storage, m.backup(topic), m.table(topic, COLUMNS)]
    ).ok()

    status = result["backup"]
    assert (status["phase"], status["records"], status["segments"], status["lag"]) == ("Succeeded", 6, 2, 0)
    assert (result["users"]["phase"], result["users"]["rows"]) == ("Ready", 6)
    assert all(set(item) == {"apiVersion", "kind", "metadata", "status"} for item in result.json())
    assert "Secret" not in {item["kind"] for item in result.json()}
    assert any_archive.records(topic) == kafka.java.dump(topic)
    assert project(any_archive.rows(topic)) == project(PEOPLE)


def test_an_unchanged_second_run_does_no_work(segmentry, kafka, archive, bucket, proxy, topic):
    archive.put("requests/a.csv", "userId\n2\n")
    archive.put("input/a.csv", "userId\n7\n")
    manifests = [
        m.event_hub(kafka.bootstrap),
        m.s3_storage(bucket, endpoint=proxy.endpoint),
        m.backup(topic),
        m.table(topic, COLUMNS, inverted=["userId"]),
        m.offline_table(archive.uri("input/"), "CSV", COLUMNS, name="loaded"),
        m.purge(archive.uri("requests/")),
        m.refresh(),
    ]
    segmentry.run(manifests).ok()
    before = segmentry.segments(archive.location)
    assert sum(segment["rows"] for segment in before) == 6
    proxy.reset()

    again = segmentry.run(manifests).ok()

    assert segmentry.segments(archive.location) == before
    assert proxy.requests(Match(path=r"\.parquet")) == []
    assert (again["purge"]["recordsPurged"], again["purge"]["lastRun"]["recordsPurged"]) == (1, 0)
    assert again["refresh"]["lastRun"]["segmentsRefreshed"] == 0


def test_run_shows_progress_on_a_terminal_only(segmentry, kafka, bucket, proxy, topic):
    manifests = [m.event_hub(kafka.bootstrap), m.s3_storage(bucket, endpoint=proxy.endpoint), m.backup(topic)]
    proxy.delay(0.5, Match("PUT", "/segments/"))
    screen, terminal = pty.openpty()
    command = [BINARY, "run", "-f", segmentry.write(manifests)]
    environment = {**segmentry.environment, "TERM": "xterm"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with EIO.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)

    assert process.returncode == 0, shown
    assert b"\x1b[2K" in shown, "no line was redrawn"
    assert "\x1b" not in segmentry.run(manifests, env={"TERM": "xterm"}).ok().output


def test_segments_describes_the_objects(segmentry, archive, topic, backup):
    segmentry.run([backup, m.table(topic, COLUMNS)]).ok()

    segments = segmentry.segments(archive.location)

    assert [segment["partition"] for segment in segments] == [0, 1]
    for segment in segments:
        data = archive.get(segment["uri"])
        expected = {
            "table": topic,
            "firstOffset": 0,
            "lastOffset": 2,
            "rows": 3,
            "bytes": len(data),
            "crc": zlib.crc32(data),
            "lastRefreshTime": None,
            "startTime": EPOCH + 3 * segment["partition"],
            "endTime": EPOCH + 3 * segment["partition"] + 2,
            "indexes": [],
        }
        assert {field: segment[field] for field in expected} == expected
        assert segment["createdAt"] > EPOCH
    assert topic in segmentry("segments", archive.location).ok().stdout


def test_query(segmentry, archive, topic, backup):
    eager = {"createInvertedIndexDuringSegmentGeneration": True}
    segmentry.run([backup, m.table(topic, COLUMNS, inverted=["userId"], index_config=eager)]).ok()
    where = archive.location

    assert indexes(archive, topic) == [[USER_ID_INDEX]] * 2
    assert segmentry.query(where, topic) == project(PEOPLE)
    assert segmentry.query(where, "users_REALTIME", "--limit", "4") == project(PEOPLE[:4])
    assert segmentry.query(where, topic, "--where", "userId = 4", "--columns", "lastName") == [{"lastName": "Day"}]
    assert segmentry.count(where, topic, "--where", "lastName = 'Lee'") == 2
    assert segmentry.count(where, topic, "--where", "userId = 99") == 0
    assert "inverted" in segmentry("query", where, topic, "--where", "userId = 4", "--explain").ok().output.lower()
    as_csv = segmentry("query", where, topic, "--limit", "1", "-o", "csv").ok().stdout
    assert list(csv.reader(io.StringIO(as_csv))) == [list(COLUMNS), ["1", "Ann", "Lee"]]
    misspelt = segmentry("query", where, topic, "--where", "usrId = 4")
    assert misspelt.code == 1
    assert "usrId" in misspelt.stderr


def test_query_without_a_table_gives_the_envelope(segmentry, archive, topic, backup):
    segmentry.run(backup).ok()

    rows = segmentry.query(archive.location, topic)

    assert [json.loads(bytes.fromhex(row["_value"])) for row in rows] == PEOPLE
    assert [row["_offset"] for row in rows] == [0, 1, 2, 0, 1, 2]


@pytest.mark.parametrize("command", ["segments", "query", "verify", "receipts"])
def test_a_missing_archive_or_table_is_an_error(segmentry, archive, bucket, backup, tmp_path, command):
    segmentry.run(backup).ok()

    for location, named in [
        (archive.location, "absent"),
        (bucket.uri("nowhere"), "nowhere"),
        (tmp_path / "nowhere", "nowhere"),
    ]:
        result = segmentry(command, location, "absent")
        assert (result.code, result.stdout) == (1, "")
        assert named in result.stderr
    assert not (tmp_path / "nowhere").exists()


@pytest.mark.parametrize("damage", ["flipped", "truncated", "missing"])
def test_verify_names_the_damaged_segment(segmentry, archive, topic, backup, damage):
    segmentry.run(backup).ok()
    segmentry.verify(archive.location).ok()
    uri = archive.segments(topic)[1]["uri"]
    data = bytearray(archive.get(uri))
    if damage == "missing":
        archive.delete(uri)
    elif damage == "truncated":
        archive.put(uri, bytes(data[:-1]))
    else:
        data[40] ^= 1
        archive.put(uri, bytes(data))

    result = segmentry.verify(archive.location, "-o", "json")

    assert result.code == 1
    assert uri.rsplit("/", 1)[1] in json.dumps(result.json())


@pytest.mark.parametrize("input_format", ["CSV", "JSON"])
def test_offline_table_loads_files_in_order(segmentry, any_archive, input_format):
    def file(people):
        if input_format == "JSON":
            return "".join(json.dumps(person) + "\n" for person in people)
        return "".join(",".join(map(str, row)) + "\n" for row in [people[0], *(p.values() for p in people)])

    second = any_archive.put("input/b/part", file(PEOPLE[2:4]))
    first = any_archive.put("input/a", file(PEOPLE[:2]))
    any_archive.put("input/_SUCCESS", "not data")
    table = m.offline_table(any_archive.uri("input/"), input_format, COLUMNS)

    status = segmentry.run([any_archive.storage, table]).ok()["users"]

    assert (status["phase"], status["rows"], status["segments"]) == ("Ready", 4, 2)
    assert sorted(status["loadedInputFiles"]) == [first, second]
    rows = any_archive.rows("users")
    assert project(rows) == project(PEOPLE[:4])
    assert [(row["_partition"], row["_offset"]) for row in rows] == [(0, 0), (0, 1), (0, 2), (0, 3)]


def test_purge_erases_records_that_equal_a_whole_row(segmentry, kafka, any_archive, topic):
    base = [m.event_hub(kafka.bootstrap), any_archive.storage, m.backup(topic), m.table(topic, COLUMNS)]
    segmentry.run(base).ok()
    before, replaced = any_archive.records(topic), {segment["uri"] for segment in any_archive.segments(topic)}
    erased = b'"city": "Oslo"', b'"city": "Pune"'
    assert len(any_archive.holding(*erased)) == 2
    files = [
        any_archive.put("requests/ids.csv", "userId\n4\n99\nnull\n"),
        any_archive.put("requests/names.csv", "firstName,lastName\nAnn,Lee\nDee,\n"),
    ]

    status = segmentry.run([base, m.purge(any_archive.uri("requests/"))]).ok()["purge"]

    assert (status["phase"], status["recordsPurged"], status["lastRun"]["rowsSkipped"]) == ("Succeeded", 2, 2)
    assert (sorted(status["processedInputFiles"]), status["processingInputFiles"]) == (files, [])
    assert any_archive.records(topic) == [record for record in before if record.payload["userId"] not in (1, 4)]
    assert replaced.isdisjoint(any_archive.objects())
    assert any_archive.holding(*erased) == []
    assert len(segmentry.receipts(any_archive.location, topic)) == 2
    segmentry.verify(any_archive.location).ok()


def test_refresh_builds_an_index_that_ingestion_left_out(segmentry, archive, topic, backup):
    base = [backup, m.table(topic, COLUMNS, inverted=["userId"])]
    assert segmentry.run(base).ok()["users"]["staleSegments"] == 2
    assert indexes(archive, topic) == [[], []]

    result = segmentry.run([base, m.refresh()]).ok()

    assert (result["refresh"]["lastRun"]["segmentsRefreshed"], result["users"]["staleSegments"]) == (2, 0)
    assert indexes(archive, topic) == [[USER_ID_INDEX]] * 2
    assert project(archive.rows(topic)) == project(PEOPLE)


def test_refresh_fills_a_new_column_from_history(segmentry, archive, bucket, topic, backup):
    segmentry.run([backup, m.table(topic, COLUMNS)]).ok()
    records, before = archive.records(topic), archive.segments(topic)
    edited = [backup, m.table(topic, {**COLUMNS, "city": "STRING"}), m.refresh()]

    assert segmentry.run(edited).ok()["refresh"]["lastRun"]["segmentsRefreshed"] == 2

    after = archive.segments(topic)
    assert project(archive.rows(topic), PEOPLE[0]) == PEOPLE
    assert archive.records(topic) == records
    assert [segment["createdAt"] for segment in after] == [segment["createdAt"] for segment in before]
    assert all(segment["lastRefreshTime"] for segment in after)
    assert len(bucket.parquet(archive.location)) == 2
    last_run = segmentry.run(edited).ok()["refresh"]["lastRun"]
    assert (last_run["segmentsRefreshed"], last_run["segmentsUnchanged"]) == (0, 0)


def test_crds_prints_what_the_chart_installs(segmentry):
    printed = [crd for crd in yaml.safe_load_all(segmentry("crds").ok().stdout) if crd]

    files = {path.stem: yaml.safe_load(path.read_text()) for path in (REPO / "crds").glob("*.yaml")}
    assert len(files) == 9
    assert {crd["spec"]["names"]["plural"]: crd for crd in printed} == files


def test_demo_leaves_an_archive_that_other_tools_read(segmentry, tmp_path):
    directory = tmp_path / "demo"

    story = segmentry("demo", "--dir", directory).ok().output.lower()

    assert [
        word
        for word in ("size", "timeout", "export", "dry run", "redacted", "receipts are verified", "refresh")
        if word not in story
    ] == []
    segmentry.verify(directory).ok()
    segments = segmentry.segments(directory, "events")
    assert len(segments) > 1
    assert all(segment["lastRefreshTime"] for segment in segments)
    assert segmentry.receipts(directory, "events")
    files = [str(path) for path in (directory / "events/segments").glob("*.parquet")]
    rows = segmentry.count(directory, "events")
    assert rows == sum(pq.read_table(file).num_rows for file in files) > 0
    assert duckdb.read_parquet(files).count("*").fetchall() == [(rows,)]
