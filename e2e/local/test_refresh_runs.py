"""Which segments a refresh takes, what it moves over the network, and what it reports."""

import time
from datetime import datetime

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.cli import condition
from harness.proxy import Match
from harness.tables import Offline, columns, counts, field, ingestion, schema
from harness.waiting import eventually

OLD = columns(id="INT")
NEW = columns(id="INT", city="STRING")
EPOCH = 1_700_000_000_000
FILES = [[{"id": n, "city": f"c{n}", "at": EPOCH + n, "seen": EPOCH - n} for n in (k, k + 1)] for k in (0, 2, 4)]
CITIES = [f"c{n}" for n in range(6)]
UPLOAD = Match("PUT|POST", r"\.parquet")


@pytest.fixture
def table(segmentry, tmp_path):
    table = Offline(segmentry, Archive(segmentry, tmp_path))
    table.put(*FILES)
    return table


@pytest.fixture
def watched(segmentry, archive, bucket, proxy):
    """The table on S3, behind the proxy."""
    table = Offline(segmentry, archive, m.s3_storage(bucket, endpoint=proxy.endpoint))
    table.put(*FILES)
    table.apply(OLD)
    proxy.reset()
    return table


def next_second():
    """Times in status are whole seconds."""
    time.sleep(1.05 - time.time() % 1)


def described(table, *fields):
    return [tuple(segment[name] for name in fields) for segment in table.segments()]


def test_table_status_counts_stale_segments_and_dates_each_change(table):
    def changed(status):
        return status["schemaChangedTime"], status["configChangedTime"]

    first = table.apply(OLD)
    next_second()
    same = table.apply(OLD)
    assert (first["staleSegments"], same["staleSegments"], changed(same)) == (0, 0, changed(first))

    second = table.apply(NEW)
    assert (second["staleSegments"], second["configChangedTime"]) == (3, first["configChangedTime"])
    assert second["schemaChangedTime"] > first["schemaChangedTime"]

    next_second()
    result = table.run(NEW, {"tableIndexConfig": {"noDictionaryColumns": ["id"]}}, m.refresh()).ok()
    third = result["users"]
    assert (third["staleSegments"], third["schemaChangedTime"]) == (0, second["schemaChangedTime"])
    assert third["configChangedTime"] > second["configChangedTime"]


def test_status_describes_the_run(table):
    table.apply(OLD)

    status = table.refresh(NEW)

    last = status["lastRun"]
    assert (status["phase"], condition(status, "Complete")["status"]) == ("Succeeded", "True")
    assert (status["staleSegments"], last["segmentsStale"], counts(status)) == (0, 3, (3, 0, 0))
    assert (last["incompleteRows"], last["droppedRows"], last["sanitizedRows"], last["trigger"]) == (0, 0, 0, "run")
    start, end = (datetime.fromisoformat(last[name]) for name in ("startTime", "completionTime"))
    assert last["durationSeconds"] == (end - start).total_seconds()


def test_creation_time_stays_and_the_range_follows_the_time_column(table):
    times = [field(name, "LONG", format="EPOCH", granularity="1:SECONDS") for name in ("at", "seen")]
    table.apply(schema(times=times), {"segmentsConfig": {"timeColumnName": "at"}})
    created = described(table, "createdAt")
    ranges = [(EPOCH + k, EPOCH + k + 1) for k in (0, 2, 4)]
    assert described(table, "startTime", "endTime") == ranges

    table.refresh(schema(field("id", "INT"), times=times), {"segmentsConfig": {"timeColumnName": "at"}})
    assert described(table, "startTime", "endTime") == ranges

    table.refresh(schema(field("id", "INT"), times=times), {"segmentsConfig": {"timeColumnName": "seen"}})
    assert described(table, "startTime", "endTime") == [(EPOCH - k - 1, EPOCH - k) for k in (0, 2, 4)]
    assert described(table, "createdAt") == created


@pytest.mark.parametrize(
    ("fields", "config"),
    [(schema(field("id", "INT", defaultNullValue=-1)), None), (OLD, ingestion({"id": "at * 0"}))],
    ids=["default", "transform"],
)
def test_an_equal_result_is_not_uploaded(watched, proxy, fields, config):
    """Every row has an `id`, so neither edit changes a value."""
    before = described(watched, "uri", "crc", "createdAt")

    status = watched.refresh(fields, config)

    assert (counts(status), status["staleSegments"]) == ((0, 3, 0), 0)
    assert proxy.requests(UPLOAD) == []
    assert described(watched, "uri", "crc", "createdAt") == before
    assert all(segment["lastRefreshTime"] for segment in watched.segments())


@pytest.mark.parametrize(
    ("fields", "config"),
    [
        (OLD, {"tenants": {"broker": "other"}}),
        (OLD, ingestion(continueOnError=True)),
        (schema(field("id", "INT", description="The key")), None),
    ],
    ids=["tenants", "continueOnError", "description"],
)
def test_an_edit_that_cannot_affect_the_bytes_downloads_nothing(watched, proxy, fields, config):
    status = watched.refresh(fields, config)

    assert (counts(status), status["staleSegments"]) == ((0, 3, 0), 0)
    assert proxy.requests(Match(path=r"\.parquet")) == []


def test_max_segments_per_run_leaves_the_rest_for_the_next(table):
    table.apply(OLD)

    runs = [table.refresh(NEW, maxSegmentsPerRun=2) for _ in range(3)]

    assert [(counts(run)[0], run["staleSegments"], run["phase"]) for run in runs] == [
        (2, 1, "Succeeded"),
        (1, 0, "Succeeded"),
        (0, 0, "Succeeded"),
    ]
    assert table.stored("city") == CITIES


def test_a_segment_that_always_fails_does_not_starve_the_others(segmentry, tmp_path):
    table = Offline(segmentry, Archive(segmentry, tmp_path))
    table.put([{"x": 2**31}], [{"x": 1}], [{"x": 2**31}])
    table.apply(columns(x="LONG"))

    runs = [table.run(columns(x="INT"), None, m.refresh(maxSegmentsPerRun=1))["refresh"] for _ in range(3)]

    assert runs[-1]["staleSegments"] == 2


def test_an_edit_during_a_run_is_caught_by_the_next(segmentry, watched, proxy):
    newest = columns(id="INT", city="STRING", at="LONG")
    upload = proxy.hold(Match("PUT", r"\.parquet"), times=None)
    with segmentry.start([watched.manifests(NEW), m.refresh()]) as first:
        upload.wait()
        watched.apply(newest)
        upload.release()
        first.wait()

    assert list(watched.query()[0]) == ["id", "city", "at"], "the older definition came back"
    assert watched.refresh(newest)["staleSegments"] == 0
    assert (watched.stored("city"), watched.stored("at")) == (CITIES, [EPOCH + n for n in range(6)])


def test_two_runs_at_once_replace_each_segment_once(segmentry, watched, proxy, bucket):
    upload = proxy.hold(Match("PUT", r"\.parquet"))
    with segmentry.start([watched.manifests(NEW), m.refresh(name="slow")]) as slow:
        upload.wait()
        quick = watched.refresh(NEW)
        upload.release()
        slow_status = slow.wait().ok()["slow"]

    assert counts(quick)[0] + counts(slow_status)[0] == 3
    assert watched.stored("city") == CITIES
    segmentry.verify(watched.archive.location).ok()


def test_a_killed_run_leaves_the_table_whole_and_the_next_finishes(segmentry, watched, proxy):
    records = watched.archive.records("users")
    completed = proxy.hold(Match("POST", r"\.parquet.*uploadId"), applied=True)
    with segmentry.start([watched.manifests(NEW), m.refresh()]) as process:
        completed.wait()
        process.kill()
    proxy.reset()
    assert watched.archive.records("users") == records

    assert watched.refresh(NEW)["staleSegments"] == 0

    assert (watched.stored("city"), watched.archive.records("users")) == (CITIES, records)


def test_a_damaged_segment_is_not_copied_and_stops_no_other(table):
    table.apply(OLD)
    uri = table.segments()[1]["uri"]
    data = bytearray(table.archive.get(uri))
    data[20] ^= 1
    table.archive.put(uri, bytes(data))

    result = table.run(NEW, None, m.refresh())

    assert (result.code, counts(result["refresh"])) == (1, (2, 0, 1))
    assert table.segments()[1]["uri"] == uri


def test_queries_and_purges_are_right_on_a_half_refreshed_table(table):
    table.refresh(schema(field("id", "INT"), field("city", "STRING", maxLength=1)), indexed("city"))
    edit = columns(id="STRING", city="STRING", twice="LONG"), {**indexed("city"), **ingestion({"twice": "id * 2"})}
    assert table.refresh(*edit, maxSegmentsPerRun=1)["staleSegments"] == 2

    assert table.query() == [{"id": str(n), "city": f"c{n}", "twice": 2 * n} for n in range(6)]
    assert table.select("id", "city IN ('c0', 'c3', 'c5')") == ["0", "3", "5"]
    assert table.select("id", "city = 'c'") == []
    assert table.select("id", "twice BETWEEN 2 AND 8") == ["1", "2", "3", "4"]

    table.archive.put("requests/a.csv", "city\nc0\nc3\nc5\nc\n")
    assert table.run(*edit, m.purge(table.archive.uri("requests/"))).ok()["purge"]["recordsPurged"] == 3
    assert table.archive.holding(b'"c0"', b'"c3"', b'"c5"') == []
    table.refresh(*edit)
    assert (table.stored("city"), table.stored("twice")) == (["c1", "c2", "c4"], [2, 4, 8])


def indexed(column):
    return {"tableIndexConfig": {"invertedIndexColumns": [column]}}


def test_a_scheduled_refresh_runs_under_follow(segmentry, table):
    table.apply(OLD)
    table.input["schedule"] = "* * * * * ?"
    fields = NEW, indexed("city")

    def indexes():
        return [len(segment["indexes"]) for segment in table.segments()]

    with segmentry.follow([table.manifests(*fields), m.refresh(schedule="* * * * * ?")]) as process:
        eventually(lambda: indexes() == [1, 1, 1], "the first refresh")
        table.archive.put("input/later.json", '{"id": 6, "city": "c6"}\n')
        eventually(lambda: indexes() == [1, 1, 1, 1], "the new file to be loaded and indexed")
        status = process.terminate().ok()["refresh"]

    assert status["lastRun"]["trigger"] == "schedule"
    assert status["nextRunTime"] >= status["lastRun"]["startTime"]
