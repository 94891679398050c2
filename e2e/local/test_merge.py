"""MergeRollupTask: fewer segments, and the same records."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import manifests as m
from harness.cli import condition
from harness.proxy import Match
from harness.purging import Offline, people
from harness.records import Record
from harness.round_trip import failure
from harness.topics import commit_group, days_ago, filled_topic, ids, numbered, read, without_offsets

WRITE = Match("PUT|POST|DELETE")
# Segments merge within a period, so a test must not straddle two.
ONE_PERIOD = {"bucketTimePeriod": "36500d"}


def merge(trip, topic, *more, **spec):
    """The counts of the run."""
    return trip.run(m.backup(topic), m.merge(**{**ONE_PERIOD, **spec}), more).ok()["merge"]["lastRun"]


def counts(run):
    return run["segmentsMerged"], run["segmentsWritten"]


def codecs(archive, topic):
    files = (pq.ParquetFile(pa.BufferReader(archive.get(segment["uri"]))) for segment in archive.segments(topic))
    return [file.metadata.row_group(0).column(0).compression for file in files]


def test_a_restore_is_the_same_before_and_after(trip, kafka, segmentry):
    topic = kafka.create_topic(partitions=2)
    odd = [
        Record(None, b"tombstone", partition=0),
        Record(b"", b"", [("twice", b"1"), ("twice", None)], partition=0),
        Record(bytes(range(256)), None, partition=1),
    ]
    kafka.java.produce(topic, [*numbered(range(20), partitions=2), *odd, *numbered(range(20, 40), partitions=2)])
    group = commit_group(kafka, topic, 7, 15)
    stored = trip.backup(topic, size=1)["bytes"]
    before = trip.archive.records(topic)

    run = merge(trip, topic)

    segments = trip.archive.segments(topic)
    assert (counts(run), run["bytesBefore"], run["recordsCompacted"]) == ((43, 2), stored, 0)
    assert run["bytesAfter"] == sum(segment["bytes"] for segment in segments) < stored / 5
    assert trip.archive.records(topic) == before == kafka.java.dump(topic)
    assert [uri for uri in trip.archive.objects() if uri.endswith(".parquet")] == sorted(s["uri"] for s in segments)
    segmentry.verify(trip.archive.location).ok()
    target, _ = trip.restore(topic, consumerGroups=[group])
    assert without_offsets(kafka.java.dump(target)) == without_offsets(before)
    assert without_offsets(read(kafka, target, group=group)) == without_offsets(read(kafka, topic, group=group))


def test_new_segments_and_other_periods_are_left_apart(trip, kafka):
    topic = kafka.create_topic()
    noon = days_ago(10) // 86_400_000 * 86_400_000 + 43_200_000
    kafka.produce(topic, [Record.of({"id": n}, timestamp=noon + n // 3 * 86_400_000) for n in range(9)])
    trip.backup(topic, size=1)

    assert counts(merge(trip, topic, bufferTimePeriod=None, bucketTimePeriod=None)) == (0, 0)
    assert counts(merge(trip, topic, bucketTimePeriod=None)) == (9, 3)

    assert [segment["rows"] for segment in trip.archive.segments(topic)] == [3, 3, 3]


def test_segments_grow_to_the_target_and_no_further(trip, kafka):
    topic, noise = kafka.create_topic(), random.Random(1)
    kafka.produce(topic, [Record(noise.randbytes(20_000)) for _ in range(50)])
    trip.backup(topic, size=1)

    merge(trip, topic, targetSize="256 KiB")

    *full, last = [segment["bytes"] for segment in trip.archive.segments(topic)]
    assert len(full) >= 3
    assert all(200 * 1024 < size <= 256 * 1024 for size in full), full
    assert last <= 256 * 1024
    assert trip.archive.records(topic) == kafka.java.dump(topic)


def test_merged_segments_are_at_the_current_definition(trip, kafka):
    topic = filled_topic(kafka, 6)
    trip.backup(topic, size=1)
    table = m.table(topic, {"id": "INT"}, inverted=["id"])

    result = trip.run(m.backup(topic), table, m.merge(table="users", **ONE_PERIOD)).ok()

    assert (result["users"]["segments"], result["users"]["staleSegments"]) == (1, 0)
    assert [row["id"] for row in trip.archive.rows(topic)] == list(range(6))
    assert trip.segmentry.count(trip.archive.location, topic, "--where", "id = 4") == 1


def test_a_second_run_writes_nothing(segmentry, bucket, proxy):
    scene = Offline(segmentry, bucket, *(people(n) for n in range(30)))
    task = m.merge(table="users", **ONE_PERIOD)
    assert counts(scene.run(task).ok()["merge"]["lastRun"]) == (30, 1)
    before = scene.contents()

    run = scene.run(task, via=proxy).ok()["merge"]["lastRun"]

    assert (counts(run), scene.contents()) == ((0, 0), before)
    assert [request.path for request in proxy.requests(WRITE) if "/users/" in request.path] == []
    assert len(proxy.requests()) <= 20


def test_a_changed_file_replaces_exactly_its_own_rows(segmentry, tmp_path):
    scene = Offline(segmentry, tmp_path)
    files = [scene.add(people(n, n + 1)) for n in (0, 10, 20)]
    scene.run(m.merge(table="users", **ONE_PERIOD)).ok()
    assert [segment["sourceFiles"] for segment in scene.segments()] == [files]

    scene.archive.put(files[1], json.dumps(people(99)[0]))
    scene.run().ok()

    assert sorted(scene.left()) == [0, 1, 20, 21, 99]
    segmentry.verify(scene.archive.location).ok()


def test_compression_is_applied_once_and_to_large_segments_too(trip, kafka):
    topic = filled_topic(kafka, 2000)
    trip.backup(topic, compression={"algorithm": "gzip"})
    spec = {"targetSize": "1 KiB", "compression": {"algorithm": "zstd", "quality": 9}}
    assert codecs(trip.archive, topic) == ["GZIP"]

    assert counts(merge(trip, topic, **spec)) == (1, 1)
    assert counts(merge(trip, topic, **spec)) == (0, 0)

    assert codecs(trip.archive, topic) == ["ZSTD"]
    assert ids(trip.archive.records(topic)) == list(range(2000))


def test_without_compression_segments_keep_theirs(trip, kafka):
    topic = filled_topic(kafka, 4)
    trip.backup(topic, size=1, compression={"algorithm": "gzip"})

    merge(trip, topic)

    assert codecs(trip.archive, topic) == ["GZIP"]


def test_a_damaged_segment_fails_the_run_and_stays(trip, kafka):
    topic = filled_topic(kafka, 7)
    trip.backup(topic, size=1)
    uri = trip.archive.segments(topic)[3]["uri"]
    trip.archive.put(uri, bytes(len(trip.archive.get(uri))))

    status = failure(trip.run(m.backup(topic), m.merge(**ONE_PERIOD)), "merge")

    assert uri.rsplit("/", 1)[1] in status["message"]
    assert [segment["rows"] for segment in trip.archive.segments(topic)] == [3, 1, 3]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"targetSize": "large"}, "targetSize"),
        ({"bufferTimePeriod": "soon"}, "bufferTimePeriod"),
        ({"bucketTimePeriod": "0s"}, "bucketTimePeriod"),
        ({"compactKeysAfter": "-1d"}, "compactKeysAfter"),
        ({"compression": {"algorithm": "zstd", "quality": 99}}, "quality"),
        ({"backup": "backup"}, "exactly one"),
        ({"topicSelectors": {"matchers": [{"name": {"glob": "*"}}]}}, "topicSelectors"),
    ],
)
def test_a_bad_setting_is_named(segmentry, tmp_path, spec, named):
    result = Offline(segmentry, tmp_path, people(1), people(2)).run(m.merge(table="users", **spec))

    assert result.code != 0
    assert named in result.stderr


@pytest.mark.parametrize("kind", ["rollup", "dedup"])
def test_a_tables_own_task_concatenates_and_says_so(segmentry, tmp_path, kind):
    scene = Offline(segmentry, tmp_path, people(1), people(1), people(2))
    level = {"1day.mergeType": kind, "1day.bucketTimePeriod": "36500d", "1day.bufferTimePeriod": "0s"}
    scene.define({"userId": "LONG"}, config={"task": {"taskTypeConfigsMap": {"MergeRollupTask": level}}})

    result = segmentry.run(scene.manifests(), "--task", "users-merge").ok()

    assert counts(result["users-merge"]["lastRun"]) == (3, 1)
    assert f"{kind} is not applied" in condition(result["users"], "FullySupported")["message"]
    assert scene.left() == [1, 1, 2]
