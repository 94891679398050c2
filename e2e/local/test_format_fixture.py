"""Every archive that a release wrote stays readable, and open to purge, refresh and restore."""

import json
import shutil
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import fixture_tables as tables
from harness import manifests as m
from harness.archive import Archive
from harness.bucket import read_parquet
from harness.fixture import FIXTURES, GROUP, OFFLINE, TOPIC, as_text, offline_table, topic_table
from harness.fixture_contents import Contents, RegistryWithRules, as_restored, described, files, registered, uploaded
from harness.iceberg import Lake, published
from harness.keys import Key, openssl
from harness.purging import ids, trace
from harness.records import Record
from harness.round_trip import RoundTrip
from harness.server import unique
from harness.tables import field
from harness.topics import read, topic_config

FORMAT_2 = FIXTURES / "format-2"


@pytest.fixture
def expected(tmp_path):
    shutil.copytree(FIXTURES / "format-1/archive", tmp_path / "archive")
    return json.loads((FIXTURES / "format-1/expected.json").read_text())


@pytest.fixture
def old(segmentry, kafka, tmp_path, expected):
    return RoundTrip(segmentry, kafka, Archive(segmentry, tmp_path))


def test_format_1_opens_whole(old, segmentry, expected):
    location = old.archive.location

    reports = {report["table"]: report for report in segmentry.verify(location, "-o", "json").ok().json()}

    assert [(gap["firstOffset"], gap["lastOffset"]) for gap in reports[TOPIC]["gaps"]] == [(34, 34)]
    for table, rows in expected["rows"].items():
        assert segmentry.query(location, table) == [json.loads(row) for row in rows]
    assert [receipt["recordsPurged"] for receipt in segmentry.receipts(location)] == [2]
    for where in ("tags = 'tag-11'", "userId BETWEEN 11 AND 11", "email = 'user-11@example.com'"):
        assert [row["userId"] for row in segmentry.query(location, TOPIC, "--where", where)] == [11]
    assert len(old.archive.rows(TOPIC)) == sum(map(len, expected["generations"]))


def test_format_1_restores(old, kafka, expected):
    first, _ = old.restore(TOPIC, {"generation": 1})
    second, _ = old.restore(TOPIC, generations="Latest", consumerGroups=[GROUP])

    assert [as_text(kafka.java.dump(topic)) for topic in (first, second)] == expected["generations"]
    assert topic_config(kafka, second)["retention.ms"] == "-1"
    unread = {record.key for record in read(kafka, second, group=GROUP)}
    assert {b"4", b"5"} <= unread
    assert not unread & {b"1", b"3"}


def test_format_1_is_purged_and_refreshed(old, segmentry, kafka, expected, tmp_path):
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


@pytest.fixture
def contents():
    return Contents.load(FORMAT_2)


@pytest.fixture(scope="class")
def bucket(shared_minio):
    """It makes `archive` and `trip` a copy of format 2. A test outside a class has its own."""
    shared_minio.start()
    with uploaded(FORMAT_2, shared_minio) as copy:
        yield copy


def stored(segmentry, archive, topics):
    """What pyarrow finds in the live segments, in the form of `Contents.records`."""
    found = {topic: [] for topic in topics}
    segments = [segment for segment in segmentry.segments(archive.location) if segment["table"] in found]
    for segment in sorted(segments, key=lambda segment: segment["generation"]):
        for row in read_parquet(archive.get(segment["uri"])).to_pylist():
            record = Record.from_row(row, segment["partition"])
            found[segment["table"]].append({"generation": segment["generation"], **described(record)})
    return found


def like(wanted, found):
    """`found`, with only the fields that `wanted` states. A release may add others."""
    return [{name: item[name] for name in wanted[0]} for item in found] if wanted else found


def outcome(receipt):
    traces = {table["table"]: table["traces"] for table in receipt["tables"] if table.get("traces")}
    return receipt | {"traces": traces}


class TestFormat2Unchanged:
    """These only read, so they share a copy."""

    def test_it_opens_whole(self, segmentry, archive, bucket, contents):
        location = archive.location

        reports = {report["table"]: report for report in segmentry.verify(location, "-o", "json").ok().json()}
        usage = segmentry("usage", location, "-o", "json").ok().json()

        counts = {table: len(items) for table, items in (contents.rows | contents.records).items()}
        assert {table: report["rows"] for table, report in reports.items()} == counts | dict.fromkeys(contents.empty, 0)
        assert {table["table"]: table["rows"] for table in usage if table["rows"]} == counts
        for table, report in reports.items():
            gaps = contents.gaps.get(table, [])
            assert like(gaps, report["gaps"]) == gaps, table
        assert stored(segmentry, archive, contents.records) == contents.records
        for table, rows in contents.rows.items():
            assert like(rows, segmentry.query(location, table)) == rows, table
        assert {key: bucket.get(key) for key in bucket.sizes()} == files(FORMAT_2), "reading changed the archive"

    def test_it_opens_as_a_directory(self, segmentry, contents, tmp_path):
        shutil.copytree(FORMAT_2 / "archive", tmp_path / "archive")
        archive = Archive(segmentry, tmp_path)

        segmentry.verify(archive.location).ok()

        assert stored(segmentry, archive, contents.records) == contents.records

    def test_it_has_indexes_that_still_skip(self, segmentry, archive):
        for (column, kind), where in tables.INDEXED.items():
            plan = (
                segmentry("query", archive.location, "people", "--where", where, "--explain", "-o", "json").ok().json()
            )

            assert (plan["rows"], plan["indexes"]) == (1, [{"column": column, "type": kind}]), where
            assert plan["rowGroups"]["read"] < plan["rowGroups"]["total"], where

    def test_it_knows_which_field_is_encrypted(self, segmentry, archive, tmp_path):
        (tmp_path / "a.csv").write_text("card\n4111\n")

        result = segmentry("find", archive.location, "--request", tmp_path / "a.csv")

        assert result.code == 1
        assert "encrypt" in result.stderr

    def test_it_is_read_through_iceberg(self, segmentry, archive, contents):
        for table in contents.published:
            rows = Lake(segmentry, archive, table).check()

            assert len(rows) == len((contents.records | contents.rows)[table]), table

    def test_it_has_its_receipts_and_drill(self, segmentry, archive, contents, tmp_path):
        public = FORMAT_2 / "public.pem"

        receipts = segmentry.receipts(archive.location, "--all")

        assert sorted(like(contents.requests, map(outcome, receipts)), key=str) == sorted(contents.requests, key=str)
        segmentry("receipts", archive.location, "--task", "gdpr", "--verify", public).ok()
        assert segmentry("receipts", archive.location, "--task", "gdpr", "--verify", Key(tmp_path).public).code == 1
        [report] = [json.loads(archive.get(uri)) for uri in archive.objects() if "/~archive/drills/" in uri]
        assert {name: sum(topic[name] for topic in report["topics"]) for name in contents.drill} == contents.drill
        [receipt] = [receipt for receipt in receipts if receipt["task"] == "gdpr"]
        for signed in (receipt["signed"], report["signed"]):
            for part in ("payload", "signature"):
                (tmp_path / part).write_bytes(b64decode(signed[part]))
            parts = ("-in", tmp_path / "payload", "-sigfile", tmp_path / "signature")
            openssl("pkeyutl", "-verify", "-pubin", "-inkey", public, "-rawin", *parts)

    def test_it_restores(self, segmentry, kafka, archive, contents):
        targets, first = {topic: unique(topic) for topic in contents.records}, unique("first")
        config = {"generations": "Latest", "consumerGroups": [GROUP], "schemas": "Import"}
        latest = m.restore(targets, name=unique("restore"), waitForPurges=False, **config)
        earlier = m.restore({"people": first}, name=first)
        earlier["spec"]["config"]["topics"][0]["generation"] = 1

        with RegistryWithRules() as registry:
            hub = m.event_hub(kafka.bootstrap, schemaRegistry={"url": registry.url})
            segmentry.run([hub, archive.storage, latest, earlier]).ok()

        wanted = {targets[topic]: records for topic, records in contents.records.items()}
        wanted |= {first: contents.generation("people", 1), targets["people"]: contents.generation("people", 2)}
        with ThreadPoolExecutor(3) as pool:
            for target, dump in zip(wanted, pool.map(kafka.java.dump, wanted), strict=True):
                assert as_restored(map(described, dump)) == as_restored(wanted[target]), target
        assert as_restored(map(described, read(kafka, targets["people"], group=GROUP))) == as_restored(contents.unread)
        for topic, config in contents.configs.items():
            assert like([config], [topic_config(kafka, targets[topic])]) == [config], topic
        imported = registered(registry)
        assert {subject: imported.get(subject) for subject in contents.registry} == contents.registry


def test_format_2_is_purged_refreshed_and_merged(segmentry, archive, contents, tmp_path):
    key, tasks = Key(tmp_path), {"people": "gdpr", "accounts": "accounts"}
    definitions = [tables.people_now(field("padding", "STRING")), tables.accounts(field("tier", "STRING"))]
    # User 1 is in both generations, and in a merged segment. User 10 needs a saved schema.
    archive.put("requests/new/a.csv", ids(1, 10))
    spec = {"signingKeyFrom": key.reference}
    purges = [m.purge(tables.requests("new"), name=task, table=table, **spec) for table, task in tasks.items()]
    # Only their tags say that these values are a date and a time.
    archive.put("requests/tagged/a.csv", "day,hour\n1990-05-17,09:30:00\n")
    purges.append(m.purge(tables.requests("tagged"), name="tagged", table="births"))
    upkeep = [*(m.refresh(name=f"refresh-{table}", table=table) for table in tasks), m.merge(table="people")]
    storage = published(archive.storage, **tables.ICEBERG)

    result = segmentry.run([storage, key.secret, definitions, tables.births(), purges, upkeep]).ok()

    statuses = [result[f"SegmentPurgeTask/{task}"] for task in (*tasks.values(), "tagged")]
    assert [status["lastRun"]["recordsPurged"] for status in statuses] == [3, 2, 1]
    assert [result[f"Table/{table}"]["staleSegments"] for table in tasks] == [0, 0]
    assert result["merge"]["lastRun"]["segmentsMerged"] > 1
    assert [uri for uri in archive.holding(trace(1), trace(10)) if "/people/" in uri] == []
    contents.records["people"] = [record for record in contents.records["people"] if record["key"] not in ("1", "10")]
    assert stored(segmentry, archive, contents.records) == contents.records
    for table in (*tasks, "births"):
        rows = [row for row in contents.rows[table] if row["userId"] not in (1, 10)]
        assert like(rows, Lake(segmentry, archive, table).check()) == rows, table
    keys = ("--verify", FORMAT_2 / "public.pem", "--verify", key.public)
    assert sorted(receipt["number"] for receipt in segmentry.receipts(archive.location, "--task", "gdpr", *keys)) == [
        1,
        2,
    ]
    segmentry.verify(archive.location).ok()


def test_format_2_has_its_unfinished_work_finished(trip, segmentry, kafka, archive, contents):
    [request] = [request for request in contents.requests if request["state"] == "WaitingForBackup"]
    assert "is in progress" in trip.run(m.restore({"waiting": unique("early")}))["restore"]["message"]
    backups = [m.backup(topic, name=topic, onTopicRecreated="NewGeneration") for topic in ("killed", "uncommitted")]
    for topic in ("killed", "uncommitted"):
        kafka.produce(kafka.create_topic(topic), [Record.of({"userId": 8})])
        contents.records[topic] += [{"generation": 2, **described(record)} for record in kafka.java.dump(topic)]
    # User 7 is in a segment that was never committed.
    archive.put("requests/new/a.csv", ids(7))

    def purge(name, topics):
        chosen = {"matchers": [{"name": {"regex": topics}}]}
        return m.purge(tables.requests(name), name=name, storage="sink", topicSelectors=chosen)

    result = trip.run(backups, purge("waiting", "waiting"), purge("new", "killed|uncommitted|unswept")).ok()

    [receipt] = segmentry.receipts(archive.location, "--task", "waiting")
    assert like([request], [outcome(receipt)]) == [request | {"state": "Processed"}]
    assert result["new"]["recordsPurged"] == 0
    assert [uri for uri in archive.objects() if "/uploads/" in uri or "/unswept/segments/" in uri] == []
    assert [uri for uri in archive.holding(trace(7)) if "/uncommitted/" in uri] == []
    assert stored(segmentry, archive, contents.records) == contents.records
    segmentry.verify(archive.location).ok()
