"""What is left in the store once a file is listed as processed, and what happens when something must stay."""

import re

import pytest

from harness import manifests as m
from harness.proxy import Match
from harness.purging import COLUMNS, Offline, Topic, email, ids, people, person, trace
from harness.records import Record


def test_no_version_of_any_object_keeps_a_trace(segmentry, minio):
    bucket = minio.create_bucket(versioned=True)
    # The smallest and the largest values are the ones that statistics hold.
    users = Offline(segmentry, bucket, people(1, 5, 9), people(9, 5), people(5))
    users.run().ok()
    users.define(COLUMNS, inverted=["email"], index_config={"bloomFilterColumns": ["email"]})
    users.run(m.refresh()).ok()
    old = users.segments()[0]["uri"]
    bucket.put(old, bucket.get(old))
    assert len(bucket.holding(trace(1), prefix="archive/")) >= 2
    users.request(f"email\n{email(1)}\n{email(9)}\n")

    users.purge().ok()

    assert users.archive.holding(trace(1), trace(9)) == []
    assert users.left() == [5, 5, 5]
    stored = [bucket.uri(version.key) for version in bucket.versions("archive/users/segments/")]
    assert sorted(stored) == sorted(segment["uri"] for segment in users.segments())
    assert bucket.unfinished_uploads() == []
    assert segmentry.count(users.archive.location, "users", "--where", f"email = '{email(5)}'") == 3
    segmentry.verify(users.archive.location).ok()


def test_a_purged_segment_equals_one_that_never_had_the_record(segmentry, tmp_path):
    """A search cannot see into a bloom filter or a bitmap, but any difference in them would show here."""

    def purged(secret):
        users = Offline(segmentry, tmp_path / str(secret), people(1, secret, 9))
        indexes = {"bloomFilterColumns": ["email", "userId"], "rangeIndexColumns": ["userId"]}
        users.define(COLUMNS, inverted=["email"], index_config=indexes)
        users.request(ids(secret))
        users.run(m.refresh(), users.task()).ok()
        assert users.left() == [1, 9]
        return users.archive.get(users.segments()[0]["uri"])

    assert purged(4) == purged(70)


def test_time_bounds_and_counts_are_corrected(segmentry, kafka, tmp_path):
    topic = Topic(segmentry, tmp_path, kafka)
    topic.produce(*(Record.of(person(n), timestamp=n) for n in (1, 2, 3)))

    def bounds():
        [segment] = topic.segments()
        return segment["startTime"], segment["endTime"], segment["rows"]

    topic.request(ids(3))
    topic.purge().ok()
    assert bounds() == (1, 2, 2)
    topic.request(ids(1))
    topic.purge().ok()
    assert bounds() == (2, 2, 1)
    assert topic.run(m.table(topic.name, COLUMNS)).ok()["users"]["rows"] == 1


def test_an_emptied_segment_is_removed_and_not_read_again(segmentry, kafka, bucket):
    topic = Topic(segmentry, bucket, kafka)
    topic.produce(2)
    topic.request(ids(2))

    assert topic.purge().ok()["purge"]["lastRun"]["segmentsRewritten"] == 1
    topic.run().ok()
    assert (topic.segments(), bucket.parquet("archive/")) == ([], {})
    topic.produce(3)
    assert topic.run().ok()["backup"]["gaps"] == []
    assert [(record.offset, record.payload) for record in topic.records()] == [(1, person(3))]
    segmentry.verify(topic.archive.location).ok()


def test_an_emptied_offline_file_is_not_loaded_again(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1), people(2), people(3))
    users.request(ids(2))
    users.purge().ok()

    assert users.run().ok()["users"]["rows"] == 2
    assert (users.left(), len(users.segments())) == ([1, 3], 2)
    segmentry.verify(users.archive.location).ok()


def test_surviving_records_are_unchanged_in_the_archive_and_after_a_restore(segmentry, kafka, tmp_path):
    topic = Topic(segmentry, tmp_path, kafka, partitions=2)
    odd = [
        Record(None, key=b"", headers=[("a", b"1"), ("b", None), ("a", b"")], timestamp=5, partition=0),
        Record(b"", timestamp=4_000_000_000_000, partition=0),
        Record(b' {"userId" : 1.0e0,\n"x":"\\u00e9"} ', key=b"\xff\x00", partition=0),
    ]
    # Several row groups, of which only the first and the last hold a match.
    bulk = [Record.of(person(n, padding="x" * 10_000), partition=0) for n in range(100, 450)]
    erased = Record.of(person(2), partition=0)
    topic.produce(erased, *odd, *bulk, erased, *odd, Record.of(person(3), partition=1))
    table = m.table(topic.name, COLUMNS, inverted=["userId"])
    topic.run(table, m.refresh()).ok()
    rows, untouched = topic.archive.rows(topic.name), topic.segments()[-1]
    topic.request(ids(2))
    target = f"{topic.name}-restored"

    topic.run(table, topic.task(), m.restore({topic.name: target})).ok()

    def content(name):
        return [(r.partition, r.timestamp, r.key, r.value, r.headers) for r in kafka.java.dump(name)]

    assert topic.archive.rows(topic.name) == [row for row in rows if row["_value"] != erased.value]
    assert topic.segments()[-1] == untouched
    assert content(target) == [record for record in content(topic.name) if record[3] != erased.value]
    found = segmentry.query(topic.archive.location, topic.name, "--where", "userId IN (2, 100, 300, 449)")
    assert found == people(100, 300, 449)


def assert_unprocessed(users, result, cause):
    status = result["purge"]
    assert (result.code, status["processedInputFiles"], users.receipts()) == (1, [], [])
    assert re.search(cause, f"{status['message']} {status['failedInputFiles']}"), status


@pytest.mark.parametrize("lock", ["retention", "legal-hold"])
def test_object_lock_leaves_the_file_unprocessed_until_it_is_lifted(segmentry, minio, lock):
    bucket = minio.create_bucket(object_lock=True, retention_days=int(lock == "retention"))
    users = Offline(segmentry, bucket, people(1, 2))
    users.run().ok()
    [version] = bucket.versions("archive/users/segments/")
    segment = {"Bucket": bucket.name, "Key": version.key, "VersionId": version.id}
    if lock == "legal-hold":
        bucket.client.put_object_legal_hold(**segment, LegalHold={"Status": "ON"})
    uri = users.request(ids(2))

    for _ in range(2):
        assert_unprocessed(users, users.purge(), "WORM|Object Lock")

    if lock == "legal-hold":
        bucket.client.put_object_legal_hold(**segment, LegalHold={"Status": "OFF"})
    else:
        for stored in bucket.versions("archive/"):
            locked = {"Bucket": bucket.name, "Key": stored.key, "VersionId": stored.id}
            bucket.client.put_object_retention(**locked, Retention={}, BypassGovernanceRetention=True)
        bucket.client.put_object_lock_configuration(
            Bucket=bucket.name, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled"}
        )
    status = users.purge().ok()["purge"]
    assert (status["processedInputFiles"], status["recordsPurged"]) == ([uri], 1)
    assert users.archive.holding(trace(2)) == []


@pytest.mark.parametrize("denied", [Match("DELETE", "/segments/"), Match("GET", r"\?versions")], ids=["delete", "list"])
def test_a_denied_request_leaves_the_file_unprocessed(segmentry, minio, proxy, denied):
    users = Offline(segmentry, minio.create_bucket(versioned=True), people(1, 2))
    users.run().ok()
    uri = users.request(ids(2))
    denial = proxy.reject(denied)

    assert_unprocessed(users, users.purge(via=proxy, deleteProcessedFiles=True), "AccessDenied")

    denial.release()
    assert users.purge(via=proxy).ok()["purge"]["processedInputFiles"] == [uri]
    assert (users.archive.holding(trace(2)), users.receipts()[0]["recordsPurged"]) == ([], 1)


def test_a_damaged_segment_is_not_taken_as_clean(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2))
    users.run().ok()
    [segment] = users.segments()
    data = users.archive.get(segment["uri"])
    users.archive.put(segment["uri"], data[:4] + bytes(len(data) // 2) + data[4 + len(data) // 2 :])
    users.request(ids(2))

    assert_unprocessed(users, users.purge(), "CRC|checksum|damaged")
