"""Segments that are missing, corrupt, or replaced while a Restore runs."""

import re
import time

import pytest

from harness import manifests as m
from harness.cli import condition
from harness.proxy import Match
from harness.round_trip import failure, holds
from harness.server import unique
from harness.topics import ids, numbered, read


def names_offsets(text, first, last):
    return re.search(rf"\b{first}\b\D{{1,20}}\b{last}\b", text)


@pytest.mark.parametrize("damage", ["missing", "flipped", "truncated"])
def test_a_damaged_segment_is_named_by_its_offsets(trip, segmentry, kafka, archive, damage):
    topic, target = kafka.create_topic(), unique("restored")
    for numbers in (range(17), range(17, 43), range(43, 50)):
        kafka.produce(topic, numbered(numbers))
        trip.backup(topic)
    uri = archive.segments(topic)[1]["uri"]
    whole = archive.get(uri)
    if damage == "missing":
        archive.delete(uri)
    else:
        archive.put(uri, whole[:-9] if damage == "truncated" else whole[:60] + bytes([whole[60] ^ 1]) + whole[61:])

    status = failure(trip.run(m.restore({topic: target})), "restore")
    verified = segmentry.verify(archive.location)

    assert holds(status, "Failed")
    assert topic in status["message"]
    assert names_offsets(status["message"], 17, 42), status["message"]
    assert verified.code == 1
    assert names_offsets(verified.output, 17, 42), verified.output
    written = ids(read(kafka, target))
    assert written == list(range(17))[: len(written)]

    rest, _ = trip.restore(topic, {"partitions": [{"number": 0, "restoreFromOffset": 43}]})
    assert ids(read(kafka, rest)) == list(range(43, 50))
    archive.put(uri, whole)
    trip.run(m.restore({topic: target})).ok()
    assert ids(read(kafka, target)) == list(range(50))


@pytest.fixture
def restore_during(trip, segmentry, kafka, bucket, proxy):
    """Runs resources while a Restore is fetching the first of 12 one-record segments, all but the last a year old."""
    topic, target = kafka.create_topic(), unique("restored")
    kafka.produce(topic, numbered(range(11), timestamp=int(time.time() - 365 * 86_400) * 1000) + numbered([11]))
    trip.backup(topic, size=1)

    def run(resources):
        download = proxy.hold(Match("GET", "/segments/.*parquet"), times=None)
        storage = m.s3_storage(bucket, endpoint=proxy.endpoint)
        with segmentry.start([m.event_hub(kafka.bootstrap), storage, m.restore({topic: target})]) as restore:
            download.wait()
            trip.run(resources(topic)).ok()
            download.release()
            return restore.wait().ok()["restore"], ids(read(kafka, target))

    return run


def test_ranges_that_retention_removes_meanwhile_are_reported(restore_during):
    status, restored = restore_during(lambda topic: m.backup(topic, retention={"deleteAfter": "30d"}))

    assert (restored, status["recordsRestored"]) == ([11], 1)
    assert holds(status, "RangesRemoved")
    assert names_offsets(condition(status, "RangesRemoved")["message"], 0, 10)


def test_records_purged_meanwhile_do_not_come_back(restore_during, archive):
    archive.put("requests/a.csv", "id\n0\n7\n")

    status, restored = restore_during(
        lambda topic: [m.backup(topic), m.purge(archive.uri("requests/"), backup="backup")]
    )

    assert restored == [1, 2, 3, 4, 5, 6, 8, 9, 10, 11]
    assert not holds(status, "RangesRemoved")


def test_segments_refreshed_meanwhile_are_restored_once(restore_during):
    status, restored = restore_during(lambda topic: [m.table(topic, {"id": "LONG"}), m.refresh()])

    assert restored == list(range(12))
    assert not holds(status, "RangesRemoved")
